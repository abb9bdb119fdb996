"""Orthogonal distance regression: least squares where the inputs have known standard deviations too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.implicit import ImplicitTarget, predict_with_jacobian
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.inference.objective import Evaluation, create_evaluation
from lawsmith.tools.statistics.joint_fit import Predictor

MAX_PROJECTION_STEPS = 40
PROJECTION_TOLERANCE = 1e-7  # in standard deviations of an input


class Projection(NamedTuple):
    """Each row's nearest point on the curve, in the metric of its standard deviations."""

    residual: Array  # the signed distance
    jacobian: Array  # of `residual` by the constants
    effective_sigma: Array  # of the target, with the inputs' errors propagated to it


@dataclass(frozen=True, eq=False)
class OrthogonalDistance:
    """The objective of a template. With no `input_sigma` it is the ordinary weighted sum of squares."""

    template: Equation
    constants: Sequence[str]  # in the order of the vector
    problem: Problem
    sigma: Array  # of the target
    input_sigma: Mapping[str, Array]
    implicit: ImplicitTarget | None

    def __call__(self, vector: Array) -> Evaluation:
        residual, jacobian, _ = self.project_rows(dict(zip(self.constants, vector, strict=True)))
        return create_evaluation(vector, float(residual @ residual), jacobian @ jacobian.T, jacobian @ residual)

    def create_predictor(self, group_indices: Indices) -> Predictor:
        """Return a predictor for rows in `group_indices`, whose errors over `sigma` are the orthogonal distances."""

        def predict(model: ParametricModel) -> tuple[Array, Array]:
            residual, jacobian, _ = self.project_rows(model.get_row_values(group_indices))
            return self.problem.y + residual * self.sigma, jacobian * self.sigma

        return predict

    def project_rows(self, values: Mapping[str, Array]) -> Projection:
        """Return the projections onto the curve with the constants `values`, by damped Gauss-Newton steps per row."""
        constants, names, columns = self.constants, list(self.input_sigma), {**self.problem.inputs, **values}
        sigmas = np.reshape([self.input_sigma[name] for name in names], (len(names), self.problem.rows))

        def evaluate_shifted(shifts: Array) -> tuple[Array, Array, Array]:
            """Return the errors, the Jacobian and the squared distances, with inputs shifted by so many sigmas."""
            shifted = {name: columns[name] + shift for name, shift in zip(names, shifts * sigmas, strict=True)}
            predicted, jacobian = predict_with_jacobian(
                self.template, columns | shifted, [*constants, *names], self.implicit
            )
            errors = predicted - self.problem.y
            return errors, jacobian, (errors / self.sigma) ** 2 + (shifts**2).sum(axis=0)

        shifts, step_sizes = np.zeros_like(sigmas), np.ones(self.problem.rows)
        with np.errstate(all="ignore"):
            errors, jacobian, distances = evaluate_shifted(shifts)
            for _ in range(MAX_PROJECTION_STEPS):
                derivatives = jacobian[len(constants) :] * sigmas
                effective_sigma = np.sqrt(self.sigma**2 + (derivatives**2).sum(axis=0))
                residual = (errors - (derivatives * shifts).sum(axis=0)) / effective_sigma
                steps = step_sizes * (-derivatives * residual / effective_sigma - shifts)
                if not (np.abs(steps) > PROJECTION_TOLERANCE).any():
                    break
                trial = evaluate_shifted(shifts + steps)
                is_better = trial[2] <= distances
                shifts, step_sizes = shifts + steps * is_better, np.where(is_better, step_sizes, step_sizes / 2)
                errors, jacobian, distances = (
                    np.where(is_better, new, old) for new, old in zip(trial, (errors, jacobian, distances), strict=True)
                )
            return Projection(residual, jacobian[: len(constants)] / effective_sigma, effective_sigma)
