"""Profile-likelihood intervals of constants, and of any function of them.

An interval holds each value that the function takes at some constants whose deviance is within a threshold of the
minimum. Unlike the estimate plus or minus its standard errors, it follows the asymmetry of a nonlinear model.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.inference.objective import (
    Evaluation,
    Objective,
    VectorBounds,
    create_evaluation,
    minimize_objective,
)
from lawsmith.tools.statistics.assessment import Estimate
from lawsmith.tools.statistics.fitted_model import CONFIDENCE_LEVEL, FittedModel
from lawsmith.tools.statistics.intervals import compute_critical_value

# Maps a vector of constants to a quantity and its gradient.
DifferentiableQuantity: TypeAlias = Callable[[Array], tuple[float, Array]]

MAX_PROFILE_POINTS = 45  # for one limit
MAX_ZERO_APPROACH_POINTS = 15
ZERO_APPROACH_FRACTION = 0.9  # of the remaining way
QUADRATIC_TOLERANCE = 0.3  # relative
MAX_DESCENT_STEPS = 60  # for one point
DEVIANCE_TOLERANCE = 1e-5
CRITICAL_VALUE_TOLERANCE = 1e-3  # relative
MAX_DISTANCE_GROWTH = 4.0  # from one point to the next
MAX_DISTANCE = 1e5  # in standard errors: a limit beyond this is reported as open
PENALTY_WEIGHT = 30.0  # a deviation of one step from the requested value costs the square of this in deviance
MIN_PROGRESS = 1e-3  # a smaller fraction of the requested step means that the quantity is at the end of its range
MIN_RELATIVE_ERROR = 1e-6  # below it the model is linear over the interval, and rounding would dominate a profile
MIN_RELATIVE_NOISE = 1e-10  # likewise, for the largest noise against the largest target
IDENTIFIABILITY_TOLERANCE = 1e-4


class _ProfilePoint(NamedTuple):
    distance: float  # of the quantity from its estimate, in standard errors
    z_score: float  # the root of the increase in deviance
    evaluation: Evaluation


@dataclass(frozen=True, eq=False)
class ProfileLikelihood:
    """The intervals of one model. Without an `objective` they are those of the delta method."""

    model: FittedModel
    objective: Objective | None
    bounds: VectorBounds

    def estimate_constant(self, index: int) -> Estimate:
        """Return the element at `index` of the model's vector of constants, with its interval."""
        gradient = np.eye(1, len(self._vector), index)[0]
        estimate = self._estimate_interval(lambda vector: (float(vector[index]), gradient))
        lower, upper = float(self.bounds.lower[index]), float(self.bounds.upper[index])
        low, high = (_clip_limit(limit, lower, upper) for limit in (estimate.low, estimate.high))
        return Estimate(estimate.value, estimate.stderr, low, high)

    def estimate_quantity(self, function: Callable[[Array], float], indices: Sequence[int]) -> Estimate:
        """Return `function` of the vector of constants, which depends only on those at `indices`, with its interval."""
        errors = self.model.covariance.standard_errors

        def differentiate(vector: Array) -> tuple[float, Array]:
            gradient = np.zeros(len(vector))
            for index in indices:
                step = np.eye(1, len(vector), index)[0] * _choose_difference_step(vector[index], errors[index])
                gradient[index] = (function(vector + step) - function(vector - step)) / (2 * step[index])
            return function(vector), gradient

        return self._estimate_interval(differentiate)

    @cached_property
    def _vector(self) -> Array:
        return self.model.parameters.vector

    @cached_property
    def _minimum(self) -> Evaluation | None:
        noise_scale, y = self.model.noise_scale[self.model.inlier_mask], self.model.problem.y
        if self.objective is None or not noise_scale.max() > MIN_RELATIVE_NOISE * np.abs(y).max():
            return None
        start = self.objective(self._vector)
        if not math.isfinite(start.deviance):
            return None
        return minimize_objective(self.objective, start, self.bounds, DEVIANCE_TOLERANCE, MAX_DESCENT_STEPS)

    def _estimate_interval(self, quantity: DifferentiableQuantity) -> Estimate:
        model = self.model
        with np.errstate(all="ignore"):
            value, gradient = quantity(self._vector)
            stderr = float(np.linalg.norm(model.covariance.factor @ gradient))
            critical_value = compute_critical_value(
                CONFIDENCE_LEVEL, None if model.has_known_scale else model.degrees_of_freedom
            )
            if not (math.isfinite(stderr * critical_value) and self._is_identifiable(gradient)):
                return Estimate(value, None, None, None)
            symmetric = Estimate(value, stderr, value - critical_value * stderr, value + critical_value * stderr)
            if stderr <= MIN_RELATIVE_ERROR * abs(value) or self._minimum is None:
                return symmetric
            # The model's errors may exceed the objective's, as they do for correlated noise. The threshold follows.
            objective_stderr = float(np.sqrt(gradient @ self._minimum.normal_equations.inverse @ gradient))
            if not 0 < objective_stderr < math.inf:
                return symmetric
            z_score = critical_value * max(stderr / objective_stderr, 1.0)
            low, high = (self._find_limit(quantity, sign * objective_stderr, z_score) for sign in (-1, 1))
        return Estimate(
            value, stderr, None if low is None else min(low, value), None if high is None else max(high, value)
        )

    def _is_identifiable(self, gradient: Array) -> bool:
        """Return whether `gradient` is orthogonal to every direction that leaves the fit unchanged."""
        if not self.model.covariance.null_space[:, gradient != 0].any():
            return True
        if self._minimum is None or not len(self.model.covariance.factor):
            return False
        matrix, factor = self._minimum.normal_equations.matrix, self.model.covariance.factor
        scales = np.sqrt(matrix.diagonal()) + np.finfo(float).tiny
        projection = matrix @ factor.T @ factor @ gradient
        return bool(
            np.allclose(
                projection / scales, gradient / scales, 0, IDENTIFIABILITY_TOLERANCE * np.abs(gradient / scales).max()
            )
        )

    def _find_limit(self, quantity: DifferentiableQuantity, unit: float, z_score: float) -> float | None:
        """Return the value of `quantity` at which the profile reaches `z_score`.

        `unit` is its standard error, negated for the lower limit. Distances are multiples of it.
        """
        assert self._minimum is not None
        center = quantity(self._minimum.vector)[0]
        inside = previous = _ProfilePoint(0.0, 0.0, self._minimum)
        outside: _ProfilePoint | None = None
        distance = z_score
        for point_count in range(MAX_PROFILE_POINTS):
            # A constant that has run far out along a flat valley fits as well with the opposite sign, so a step across
            # zero could miss the limit. It is approached gradually, until the profile is seen to be quadratic.
            is_quadratic = inside.distance > 0 and math.isclose(
                inside.z_score, inside.distance, rel_tol=QUADRATIC_TOLERANCE
            )
            if inside.distance < -center / unit and not is_quadratic and point_count < MAX_ZERO_APPROACH_POINTS:
                distance = min(distance, inside.distance + ZERO_APPROACH_FRACTION * (-center / unit - inside.distance))
            step = distance - inside.distance
            if not abs(step * unit) > 0:  # the deviance jumps here, or the points have met within rounding
                return center + unit * inside.distance
            evaluation = self._minimize_at(quantity, center + distance * unit, abs(step * unit), inside.evaluation)
            increase = max(evaluation.deviance - self._minimum.deviance, 0.0)
            point = _ProfilePoint((quantity(evaluation.vector)[0] - center) / unit, math.sqrt(increase), evaluation)
            if abs(point.z_score - z_score) < CRITICAL_VALUE_TOLERANCE * z_score:
                return center + unit * point.distance * z_score / point.z_score
            if not math.isfinite(point.distance):
                return None
            if point.z_score > z_score:
                outside = point
            elif point.distance - inside.distance <= MIN_PROGRESS * step:
                return center + unit * inside.distance if inside.distance or self._is_at_bound(inside) else None
            else:
                previous, inside = inside, point
            if inside.distance > MAX_DISTANCE:
                return None
            distance = _choose_next_distance(previous, inside, outside, z_score, point_count)
        return None if outside is None else center + unit * distance

    def _is_at_bound(self, point: _ProfilePoint) -> bool:
        vector = point.evaluation.vector
        return bool((np.isclose(vector, self.bounds.lower) | np.isclose(vector, self.bounds.upper)).any())

    def _minimize_at(
        self, quantity: DifferentiableQuantity, value: float, step: float, start: Evaluation
    ) -> Evaluation:
        """Return the best constants with `quantity` near `value`. A minimum with any penalty lies on the profile."""
        objective, weight = self.objective, PENALTY_WEIGHT / step
        assert objective is not None
        unpenalized: dict[int, Evaluation] = {}

        def add_penalty(evaluation: Evaluation) -> Evaluation:
            actual, gradient = quantity(evaluation.vector)
            violation, row, equations = weight * (actual - value), weight * gradient, evaluation.normal_equations
            unpenalized[id(evaluation.vector)] = evaluation
            matrix, gradient = equations.matrix + np.outer(row, row), equations.gradient + row * violation
            return create_evaluation(evaluation.vector, evaluation.deviance + violation * violation, matrix, gradient)

        best = minimize_objective(
            lambda vector: add_penalty(objective(vector)),
            add_penalty(start),
            self.bounds,
            DEVIANCE_TOLERANCE,
            MAX_DESCENT_STEPS,
        )
        return unpenalized[id(best.vector)]


def _choose_next_distance(
    previous: _ProfilePoint, inside: _ProfilePoint, outside: _ProfilePoint | None, z_score: float, point_count: int
) -> float:
    """Extrapolate from the last two points inside the interval, or interpolate once a point is outside it."""
    if outside is None:
        slope = (inside.z_score - previous.z_score) / (inside.distance - previous.distance)
        # A flattening profile makes the secant fall short, so it is overshot after a few points.
        step = (z_score - inside.z_score) / slope * (1 if point_count < 2 else 2) if slope > 0 else math.inf
        return min(inside.distance + step, max(MAX_DISTANCE_GROWTH * inside.distance, z_score))
    fraction = (z_score - inside.z_score) / (outside.z_score - inside.z_score)
    fraction = 0.5 if point_count % 3 == 2 and not 0.1 < fraction < 0.9 else fraction  # regula falsi can stall
    return inside.distance + fraction * (outside.distance - inside.distance)


def _clip_limit(limit: float | None, lower: float, upper: float) -> float | None:
    """Return `limit` within [lower, upper], and exactly the bound from which it differs only by rounding."""
    if limit is None:
        return None
    clipped = min(max(limit, lower), upper)
    return next((bound for bound in (lower, upper) if math.isclose(clipped, bound, rel_tol=1e-12)), clipped)


def _choose_difference_step(value: float, stderr: float) -> float:
    """Return a step that is small against both the constant's `stderr` and its `value`, and above its rounding."""
    if not 0 < stderr < math.inf:
        return 1e-6 * (abs(value) or 1.0)
    return max(min(0.02 * stderr, 1e-5 * (abs(value) + stderr)), 1e-8 * abs(value))
