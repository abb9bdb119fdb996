"""Gauss-Newton descent in NumPy, for grouped and ODE fits, whose structure the compiled fitter does not cover."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.fitting.parameters import ParametricModel

RIDGE = 1e-13  # added to the unit diagonal, so that a constant which is not identifiable does not move
INITIAL_DAMPING = 1e-8
MIN_RAISED_DAMPING = 1e-6
DAMPING_FACTOR = 30

StopCondition: TypeAlias = Callable[[], object]  # true once the deadline has passed or the user has interrupted
DescentStatus: TypeAlias = Literal["converged", "stalled", "unfinished"]


def is_never_stopped() -> bool:
    """The stop condition of a fit without a deadline."""
    return False


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The sum of squares as a quadratic function of a step in a model's vector."""

    matrix: Array  # J J'
    gradient: Array  # J r
    is_free: Mask  # False for a value that the gradient pushes against its bound

    @staticmethod
    def from_jacobian(model: ParametricModel, jacobian: Array, residual: Array, edges: Indices) -> "NormalEquations":
        """Accumulate the normal equations.

        Args:
            model: says which constants are shared.
            jacobian: weighted, of shape (constant name, row).
            residual: weighted.
            edges: the rows of group k are edges[k]:edges[k + 1].
        """
        if not model.per_group_names:
            gradient = jacobian @ residual
            return NormalEquations(jacobian @ jacobian.T, gradient, model.find_free_values(gradient))
        size = len(model.vector)
        matrix, gradient = np.zeros((size, size)), np.zeros(size)
        indices = np.array([np.resize(indices, len(edges) - 1) for indices in model.vector_indices.values()]).T
        blocks = [(jacobian[:, start:end], residual[start:end]) for start, end in pairwise(edges)]
        np.add.at(matrix, (indices[:, :, None], indices[:, None, :]), [block @ block.T for block, _ in blocks])
        np.add.at(gradient, indices, [block @ block_residual for block, block_residual in blocks])
        return NormalEquations(matrix, gradient, model.find_free_values(gradient))

    def solve_step(self, damping: float = 0.0) -> Array:
        """Return the Levenberg-Marquardt step for `damping`; 0 gives the Gauss-Newton step."""
        step, free = np.zeros(len(self.gradient)), np.flatnonzero(self.is_free)
        step[free] = -np.linalg.solve(
            self._scale_matrix(damping)[np.ix_(free, free)], (self.gradient / self._scales)[free]
        )
        return step / self._scales

    @cached_property
    def inverse(self) -> Array:
        """The regularized inverse of `matrix`, which predicts the deviance of a constraint on the constants."""
        return np.linalg.inv(self._scale_matrix(0.0)) / np.outer(self._scales, self._scales)

    @cached_property
    def _scales(self) -> Array:
        scales = np.sqrt(self.matrix.diagonal())
        return np.where(scales > 0, scales, 1.0)

    def _scale_matrix(self, damping: float) -> Array:
        return self.matrix / np.outer(self._scales, self._scales) + (damping + RIDGE) * np.eye(len(self._scales))


class ParametricFit(Protocol):
    """A grouped fit or a trajectory fit."""

    @property
    def model(self) -> ParametricModel: ...

    @property
    def deviance(self) -> float: ...

    @property
    def pending_gain(self) -> float:
        """The part of the next step's gain that `deviance` already includes."""

    @property
    def normal_equations(self) -> NormalEquations: ...

    def refit_model(self, model: ParametricModel, *, should_stop: StopCondition) -> Self | None:
        """Fit another `model` to the same data until `should_stop`, or return None if it is undefined there."""


FitT = TypeVar("FitT", bound=ParametricFit)


def minimize_deviance(
    fit: FitT,
    take_step: Callable[[FitT], FitT | None],
    max_iterations: int,
    tolerance: float,
    should_stop: StopCondition,
) -> tuple[FitT, DescentStatus]:
    """Return the last fit of a descent, and why it ended.

    Args:
        fit: the starting point.
        take_step: returns the fit after an acceptable step, or None if it finds none.
        max_iterations: the limit on steps.
        tolerance: the change in deviance at which the descent has converged.
        should_stop: checked after each step.
    """
    for _ in range(max_iterations):
        previous, stepped = fit, take_step(fit)
        if stepped is None:
            return fit, "stalled"
        fit = stepped
        if abs(fit.deviance - previous.deviance) < tolerance and fit.pending_gain < tolerance:
            return fit, "converged"
        if should_stop():
            break
    return fit, "unfinished"


def minimize_with_damping(
    fit: FitT,
    evaluate_model: Callable[[ParametricModel], FitT],
    max_trials: int,
    tolerance: float,
    should_stop: StopCondition = is_never_stopped,
) -> FitT:
    """Return the result of a Levenberg-Marquardt descent.

    Args:
        fit: the starting point.
        evaluate_model: returns the fit at the values of a model.
        max_trials: the limit on steps, rejected ones included.
        tolerance: the change in deviance at which the descent has converged.
        should_stop: checked after each step.
    """
    damping, trial_numbers = INITIAL_DAMPING, iter(range(max_trials))

    def take_damped_step(fit: FitT) -> FitT | None:
        nonlocal damping
        for _ in trial_numbers:
            trial = evaluate_model(fit.model.apply_step(fit.normal_equations.solve_step(damping)))
            if trial.deviance < fit.deviance:
                damping /= DAMPING_FACTOR
                return trial
            if trial.deviance - fit.deviance < tolerance:
                break
            damping = max(DAMPING_FACTOR * damping, MIN_RAISED_DAMPING)
        return None

    return minimize_deviance(fit, take_damped_step, max_trials, tolerance, should_stop)[0]
