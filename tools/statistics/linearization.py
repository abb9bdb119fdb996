"""An equation linearized in its constants, from which its covariance and its cross-validation follow."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.statistics.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Linearization:
    template: Equation
    values: dict[str, float]
    problem: Problem  # the inliers
    predicted: Array
    noise_scale: Array  # each row's standard deviation, up to the factor `noise_std`
    covariance: Covariance  # for a `noise_std` of 1
    basis: Array  # orthonormal rows that span the weighted Jacobian
    min_std: float  # the `residual_std` at the precision of the data
    has_known_scale: bool  # whether `noise_scale` is absolute
    raw_residual: Array | None = None  # replaces the weighted residual, for discrete data

    @staticmethod
    def from_template(
        template: Equation,
        values: dict[str, float],
        problem: Problem,
        noise_scale: Array,
        precision: float,
        is_absolute: bool,
    ) -> "Linearization":
        """Linearize a template at the values of its constants.

        Args:
            template: with named constants.
            values: of those.
            problem: the inliers.
            noise_scale: of each row.
            precision: the relative error of the target's stored values.
            is_absolute: whether `noise_scale` is known, and not only up to a factor.
        """
        predicted, jacobian = evaluate_with_jacobian(template, {**problem.inputs, **values}, list(values))
        covariance = Covariance.from_jacobian(jacobian := jacobian / noise_scale)
        basis, min_std = covariance.factor @ jacobian, precision * math.sqrt(np.mean((problem.y / noise_scale) ** 2))
        return Linearization(template, values, problem, predicted, noise_scale, covariance, basis, min_std, is_absolute)

    @property
    def degrees_of_freedom(self) -> int:
        return self.problem.rows - len(self.basis)

    @cached_property
    def residual(self) -> Array:
        """The weighted residual at the least-squares constants of these rows."""
        residual = (self.problem.y - self.predicted) / self.noise_scale
        residual = residual if self.raw_residual is None else self.raw_residual
        projected: Array = residual - (self.basis @ residual) @ self.basis
        return projected

    @cached_property
    def residual_std(self) -> float:
        """The residual standard error."""
        return max(math.sqrt(self.residual @ self.residual / max(self.degrees_of_freedom, 1)), self.min_std)

    @property
    def noise_std(self) -> float:
        """The factor that makes `noise_scale` absolute."""
        return 1.0 if self.has_known_scale else self.residual_std
