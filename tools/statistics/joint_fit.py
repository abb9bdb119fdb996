"""Maximum-likelihood fit of constants that are shared by all groups or differ by group, for any way of predicting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting.gauss_newton import NormalEquations, minimize_with_damping
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.likelihood import Likelihood, LikelihoodFit
from lawsmith.tools.statistics.noise_model import CONSTANT_NOISE

MAX_TRIAL_STEPS = 150
TOLERANCE = 1e-5  # in -2 log L: the constants are then within a hundredth of a standard error

# Returns each row's predicted mean, and its derivatives of shape (constant name, row).
Predictor: TypeAlias = Callable[[ParametricModel], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class JointProblem:
    predict: Predictor
    likelihood: Likelihood
    group_indices: Indices  # of each row, in ascending order
    variance_count: int = 1  # estimated from the residuals, unless the likelihood has a known scale

    @staticmethod
    def from_rows(problem: Problem, likelihood: Likelihood, group_indices: Indices | None = None) -> "JointProblem":
        """Return a problem whose rows are predicted by evaluating a model's template.

        Args:
            problem: gives the inputs.
            likelihood: of its rows.
            group_indices: of each row, in ascending order. By default the rows form one group.
        """
        indices = np.zeros(problem.rows, np.intp) if group_indices is None else group_indices

        def predict(model: ParametricModel) -> tuple[Array, Array]:
            columns = {**problem.inputs, **model.get_row_values(indices)}
            predicted, jacobian = evaluate_with_jacobian(model.templates[0], columns, list(model.values))
            shape = (len(jacobian), problem.rows)  # a template without inputs gives scalars
            return np.broadcast_to(predicted, problem.rows), np.broadcast_to(jacobian, shape)

        return JointProblem(predict, likelihood, indices)

    @property
    def group_count(self) -> int:
        return int(self.group_indices[-1]) + 1


class JointFit:
    """A `model` evaluated on a `problem`."""

    pending_gain = 0.0

    def __init__(self, problem: JointProblem, model: ParametricModel) -> None:
        self.problem, self.model, likelihood = problem, model, problem.likelihood
        self.predicted, self._jacobian = problem.predict(model)
        self.rss = likelihood.compute_deviance(self.predicted)  # the weighted sum of squares, for Gaussian noise
        self.degrees_of_freedom = len(self.predicted) - len(model.vector)
        self.deviance = np.inf  # -2 log L
        if self.rss < np.inf:
            self.deviance = LikelihoodFit(
                likelihood, {}, self.predicted, self._jacobian, self.rss
            ).negative_log_likelihood

    @cached_property
    def row_scale(self) -> Array:
        """Each row's standard deviation at a dispersion of 1."""
        return self.problem.likelihood.compute_scale(self.predicted)

    @cached_property
    def residual(self) -> Array:
        """Predicted minus measured, over `row_scale`."""
        return (self.predicted - self.problem.likelihood.y) / self.row_scale

    @cached_property
    def jacobian(self) -> Array:
        """Of `residual`, with the shape (constant name, row)."""
        return self._jacobian / self.row_scale

    @cached_property
    def normal_equations(self) -> NormalEquations:
        edges = np.searchsorted(self.problem.group_indices, np.arange(self.problem.group_count + 1))
        return NormalEquations.from_jacobian(self.model, self.jacobian, self.residual, edges)

    @property
    def noise_std(self) -> float:
        """The square root of the dispersion: 1 if it is known, and infinite if no row is left to estimate it."""
        if self.problem.likelihood.has_known_scale:
            return 1.0
        count = self.degrees_of_freedom
        return float(np.sqrt(self.residual @ self.residual / count)) if count > 0 else np.inf

    def compute_covariance(self) -> Covariance:
        """Return the covariance of `model.vector`."""
        if not np.isfinite(self.noise_std):
            return Covariance.create_unknown(len(self.model.vector))
        return Covariance.from_normal_matrix(self.normal_equations.matrix).scale_noise(self.noise_std)

    def refit_model(self, model: ParametricModel, **_: object) -> "JointFit | None":
        """Fit another `model` to the same rows, or return None if it is undefined there."""
        return fit_jointly(self.problem, model)

    def refit_to_values(self, values: Array) -> float:
        """Return the weighted sum of squares that remains when the model is refitted to other target `values`."""
        likelihood = Likelihood(values, CONSTANT_NOISE, self.row_scale)
        fit = fit_jointly(replace(self.problem, likelihood=likelihood), self.model)
        return np.inf if fit is None else fit.rss


def fit_jointly(problem: JointProblem, model: ParametricModel) -> JointFit | None:
    """Return the local optimum for `problem` from the values of `model`, or None if it is undefined there."""
    with np.errstate(all="ignore"):
        start = JointFit(problem, model)
        if not np.isfinite(start.deviance):
            return None
        return minimize_with_damping(start, partial(JointFit, problem), MAX_TRIAL_STEPS, TOLERANCE)
