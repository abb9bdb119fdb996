"""Errors in the inputs of a search: forms are compared by effective variance, and the selected one is then refitted."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.column_transform import ColumnTransform
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting.fit import Bounds, validate_values_and_bounds
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.grouped.global_fit import build_global_model
from lawsmith.tools.inference.objective import Objective, build_joint_objective
from lawsmith.tools.inference.refit import refit_by_orthogonal_distance
from lawsmith.tools.preparation.pilot_search import run_pilot_search
from lawsmith.tools.selection.messages import SNAP_REMARK_PREFIX
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics.joint_fit import JointFit, JointProblem
from lawsmith.tools.statistics.likelihood import Likelihood
from lawsmith.tools.statistics.noise_model import CONSTANT_NOISE, GIVEN_NOISE


def propagate_input_errors(problem: Problem, input_sigma: Mapping[str, Array]) -> Problem:
    """Return `problem` with `input_sigma` added to its sigma, through the derivatives that a pilot search finds.

    Without a sigma the search estimates the total noise itself.
    """
    if not input_sigma or problem.sigma is None or (pilot := run_pilot_search(replace(problem, sigma=None))) is None:
        return problem
    derivatives = evaluate_with_jacobian(pilot.equation, problem.inputs, list(input_sigma))[1]
    return replace(
        problem, sigma=np.hypot.reduce([problem.sigma, *(derivatives * np.array(list(input_sigma.values())))])
    )


def refit_selection(
    selection: ModelSelection,
    problem: Problem,
    transform: ColumnTransform,
    input_sigma: Mapping[str, Array],
    bounds: Bounds,
) -> tuple[ModelSelection, Objective | None]:
    """Return a search's selection refitted by orthogonal distance, and that objective; None if nothing changes.

    Args:
        selection: over the searched columns.
        problem: over the user's columns, with the target's own sigma if it has one.
        transform: between the two.
        input_sigma: the standard deviations of the user's inputs, by name.
        bounds: of a template's constants.
    """
    model, rows = selection.model, selection.model.inlier_mask
    template = transform.restore_equation(model.template)
    if input_sigma.keys().isdisjoint(template.used_variables) or not template.constants or selection.verdict == "exact":
        return selection, None
    inliers = problem.select_rows(rows)
    noise = (CONSTANT_NOISE, 1.0) if inliers.sigma is None else (GIVEN_NOISE, inliers.sigma)
    own_bounds = {name: bounds[name] for name in bounds if name in template.constants}
    start = replace(
        model.parameters, templates=(template,), bounds=validate_values_and_bounds(template.constants, {}, own_bounds)
    )
    ordinary = JointFit(JointProblem.from_rows(inliers, Likelihood(inliers.y, *noise)), start)
    fit, _ = refit_by_orthogonal_distance(ordinary, inliers, {name: sigma[rows] for name, sigma in input_sigma.items()})

    refitted, values = build_global_model(fit, inliers, ("",)), fit.model.get_group_values(0)
    model = replace(
        model,
        parameters=replace(model.parameters, values=fit.model.values),
        covariance=refitted.covariance,
        noise_models=(refitted.noise_models[0].rescale(1.0, transform.scale),),
        has_known_scale=refitted.has_known_scale,
        predicted=model.template({**model.problem.inputs, **values}),
        snapped_values={},
        # The other forms were not refitted, so they only widen the selected one's intervals.
        components=(),
        unseen_probability=model.unseen_probability + sum(other.probability for other in model.components),
    )
    selected = replace(selection.selected, equation=model.get_equation())
    remarks = [remark for remark in selection.remarks if not remark.startswith(SNAP_REMARK_PREFIX)]
    selection = replace(
        selection,
        model=model,
        selected=selected,
        pareto_front=[selected if entry == selection.selected else entry for entry in selection.pareto_front],
        remarks=[*remarks, "The selected equation allows for the errors in its inputs, by orthogonal distance."],
    )
    return selection, build_joint_objective(fit.problem, fit.model, fit.noise_std**2)
