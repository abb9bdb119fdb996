"""Refit a user's equation where ordinary least squares does not apply: it is implicit, or its inputs have errors."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.implicit import find_implicit_target, predict_target
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.fitting.roots import bisect_brackets
from lawsmith.tools.inference.implicit_starts import find_implicit_start
from lawsmith.tools.inference.input_errors import OrthogonalDistance
from lawsmith.tools.inference.objective import VectorBounds, build_joint_objective, minimize_objective, replace_vector
from lawsmith.tools.statistics.joint_fit import JointFit

MAX_DESCENT_STEPS = 300
DEVIANCE_TOLERANCE = 1e-10  # relative
MAX_NOISE_ITERATIONS = 8
NOISE_TOLERANCE = 1e-3  # relative
MIN_TARGET_NOISE_FRACTION = 1e-3  # of the scatter, where the inputs' errors alone explain it


def needs_refit(problem: Problem, input_sigma: Mapping[str, Array]) -> bool:
    """Return whether `problem` has its target among its inputs, or `input_sigma` gives errors for any."""
    return bool(input_sigma) or problem.target in problem.inputs


def refit_by_orthogonal_distance(
    fit: JointFit, problem: Problem, input_sigma: Mapping[str, Array]
) -> tuple[JointFit, Array]:
    """Return the fit that minimises the distance of the rows from the solved curve, and that curve at the inputs.

    Without the target's own sigma, its noise is estimated as the part of the scatter that the inputs' errors leave.

    Args:
        fit: the ordinary fit, in which an implicit equation has the measured target on its right side.
        problem: its rows.
        input_sigma: the standard deviations of inputs, by name.

    Raises:
        InputError: if an implicit equation has no solution on some row.
    """
    model, likelihood, groups = fit.model, fit.problem.likelihood, fit.problem.group_indices
    if input_sigma and not likelihood.noise_model.is_gaussian:
        raise InputError(f"input_sigma needs Gaussian noise, not {likelihood.noise_model.kind}. Add --noise gaussian.")
    template, bounds = model.templates[0], VectorBounds.from_model(model)
    implicit = find_implicit_target(problem.target, {name: (x.min(), x.max()) for name, x in problem.inputs.items()})
    distance = OrthogonalDistance(template, list(model.values), problem, fit.row_scale, input_sigma, implicit)
    with np.errstate(all="ignore"):
        if implicit:
            model = _choose_implicit_start(distance, model, fit)
        for _ in range(MAX_NOISE_ITERATIONS):
            _check_solutions(distance, model.get_row_values(groups))
            factor = 1.0
            if input_sigma and not likelihood.has_known_scale:
                factor = _estimate_noise_factor(distance, model.get_row_values(groups), fit)
                likelihood = replace(likelihood, row_scale=factor * likelihood.row_scale)
                distance = replace(distance, sigma=factor * distance.sigma)
            joint_problem = replace(fit.problem, predict=distance.create_predictor(groups), likelihood=likelihood)
            objective = build_joint_objective(joint_problem, model)
            start = objective(model.vector)
            minimum = minimize_objective(
                objective, start, bounds, DEVIANCE_TOLERANCE * start.deviance, MAX_DESCENT_STEPS
            )
            model = replace_vector(model, minimum.vector)
            if math.isclose(factor, 1, rel_tol=NOISE_TOLERANCE):
                break
        curve = predict_target(template, {**problem.inputs, **model.get_row_values(groups)}, implicit)
        return JointFit(joint_problem, model), curve


def _choose_implicit_start(distance: OrthogonalDistance, model: ParametricModel, fit: JointFit) -> ParametricModel:
    """Return the better of `model` and the best constants for all groups together."""
    pooled = replace(model, values={name: value[:1] for name, value in model.values.items()})
    vector = find_implicit_start(distance, pooled.vector, VectorBounds.from_model(pooled))
    values = {name: np.full(len(old), new) for (name, old), new in zip(model.values.items(), vector, strict=True)}
    problem = replace(fit.problem, predict=distance.create_predictor(fit.problem.group_indices))
    return min(replace(model, values=values), model, key=lambda start: JointFit(problem, start).rss)


def _check_solutions(distance: OrthogonalDistance, values: Mapping[str, Array]) -> None:
    problem = distance.problem
    if len(rows := problem.source_rows[~np.isfinite(distance.project_rows(values).residual)]):
        raise InputError(
            f"{problem.target} = {distance.template} has no unique solution in row {rows[0]}. "
            f"If {problem.target} is meant as a constant there, rename it; otherwise give starting values."
        )


def _estimate_noise_factor(distance: OrthogonalDistance, values: Mapping[str, Array], fit: JointFit) -> float:
    """Return the factor on the target's sigma at which the chi-square equals its degrees of freedom."""
    projection, expected = distance.project_rows(values), max(fit.degrees_of_freedom, 1)
    squared_errors = (projection.residual * projection.effective_sigma / distance.sigma) ** 2
    input_variance = np.maximum((projection.effective_sigma / distance.sigma) ** 2 - 1, 0.0)
    scatter = np.array([math.sqrt(squared_errors.sum() / expected) or 1.0])

    def compute_excess(factor: Array) -> Array:
        return np.asarray((squared_errors / (factor**2 + input_variance)).sum(axis=1, keepdims=True) - expected)

    return bisect_brackets(compute_excess, MIN_TARGET_NOISE_FRACTION * scatter, scatter, np.array([True])).item()
