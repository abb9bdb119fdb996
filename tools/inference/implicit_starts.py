"""Starting values for an implicit equation y = g(x, y).

Fitting g with the measured y on its right side is often enough. But g can then imitate the identity and fit perfectly,
as a diode's does. So g is also fitted with y held at a constant, and each start is scored by the solved curve.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.implicit import predict_target
from lawsmith.tools.inference.input_errors import OrthogonalDistance
from lawsmith.tools.inference.objective import VectorBounds, minimize_objective

SAMPLE_ROW_COUNT = 40
MAX_DESCENT_STEPS = 80
DEVIANCE_TOLERANCE = 1e-8  # relative to the start's
SCANNED_VALUES = np.outer([1, -1], 10.0 ** np.arange(-12, 13)).ravel()  # for a constant that y = 0 removes
MIN_RELATIVE_SCALE = 1e-12  # of the largest target, for relative weights


def find_implicit_start(objective: OrthogonalDistance, vector: Array, bounds: VectorBounds) -> Array:
    """Return the best local minimum of `objective` within `bounds` on a sample, from `vector` and from other starts."""
    rows = np.unique(np.linspace(0, objective.problem.rows - 1, SAMPLE_ROW_COUNT).astype(np.intp))
    problem = objective.problem.select_rows(rows)
    sampled = replace(objective, problem=problem, sigma=objective.sigma[rows], input_sigma={})
    # Relative errors reveal the constants of an exponential, which its small values determine.
    relative = replace(sampled, sigma=np.abs(problem.y) + MIN_RELATIVE_SCALE * np.abs(problem.y).max())

    def find_local_minimum(stage: OrthogonalDistance, start: Array) -> Array:
        evaluation = stage(np.clip(start, *bounds))
        if evaluation.deviance == np.inf:
            return start
        return minimize_objective(
            stage, evaluation, bounds, DEVIANCE_TOLERANCE * evaluation.deviance, MAX_DESCENT_STEPS
        ).vector

    minima = [find_local_minimum(sampled, vector)]
    for stage in (sampled, relative):
        minima += [
            find_local_minimum(sampled, find_local_minimum(stage, start)) for start in _fit_with_constant_target(stage)
        ]
    return min(minima, key=lambda minimum: sampled(minimum).deviance)


def _fit_with_constant_target(objective: OrthogonalDistance) -> Iterator[Array]:
    problem = objective.problem
    for value in (0.0, float(np.median(problem.y))):
        with suppress(InputError):  # the right side is undefined at that value
            explicit = objective.template.substitute({problem.target: value})
            values = fit_constants(explicit, problem, weights=(objective.sigma.min() / objective.sigma) ** 2).values
            yield _scan_missing_constants(objective, values)


def _scan_missing_constants(objective: OrthogonalDistance, fitted: Mapping[str, float]) -> Array:
    missing = [name for name in objective.constants if name not in fitted]
    values = {**fitted, **dict.fromkeys(missing, float(np.abs(SCANNED_VALUES).min()))}
    for name in missing:
        columns = {**objective.problem.inputs, **values, name: SCANNED_VALUES[:, None]}
        errors = (
            predict_target(objective.template, columns, objective.implicit) - objective.problem.y
        ) / objective.sigma
        values[name] = float(SCANNED_VALUES[np.nan_to_num(np.hypot.reduce(errors, axis=1), nan=np.inf).argmin()])
    return np.array([values[name] for name in objective.constants])
