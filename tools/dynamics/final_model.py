"""Refine the selected system, integrate it, and diagnose each of its equations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.readers.cell_grid import format_row_numbers
from lawsmith.tools.dynamics.collocation import CollocationGrid
from lawsmith.tools.dynamics.integration import IntegrationSegment, integrate_fit
from lawsmith.tools.dynamics.proposed_rates import RateProposals, adopt_proposals, list_proposal_outcomes
from lawsmith.tools.dynamics.search_problems import build_rate_problem
from lawsmith.tools.dynamics.term_selection import TermSelection
from lawsmith.tools.dynamics.trajectory_fit import TrajectoryFit
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.fitting.gauss_newton import StopCondition
from lawsmith.tools.fitting.metrics import evaluate_nmse, nmse
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.selection.diagnostics import Diagnostics, NullComparison, diagnose_model
from lawsmith.tools.selection.messages import format_sharing_message
from lawsmith.tools.selection.parameter_tying import tie_parameters
from lawsmith.tools.selection.pareto import build_pareto_front
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.noise_model import CONSTANT_NOISE
from lawsmith.tools.statistics.residual_tests import has_autocorrelation, has_sign_bias

NOISE_FREE_REFINEMENT = 6  # times as many steps, so that the discretization error is below the precision of the data
RATE_NOISE = CONSTANT_NOISE.rescale(0.0)  # a rate is not measured


class SystemSelection(NamedTuple):
    selections: list[ModelSelection]  # one for each target
    segments: list[IntegrationSegment]
    remarks: list[str]


def finalize_system(
    selection: TermSelection, group_column: str | None, proposals: Sequence[RateProposals]
) -> SystemSelection:
    """Return the final models of `selection`, given each target's `proposals`. `group_column` may label the runs."""
    fit, adopted = adopt_proposals(selection.fit, proposals)
    fit = _refine_fit(fit, selection.context.should_stop)
    system, covariance = fit.apply_step()[0], Covariance.from_normal_matrix(fit.normal_equations.matrix)
    solution, segments = integrate_fit(fit, not fit.unexplained_targets, selection.context.should_stop)
    selections = []
    for target in range(fit.target_count):
        model = _build_fitted_model(fit, system, covariance, target, solution)
        diagnostics, error = _diagnose_equation(fit, model, target, len(segments))
        rates = build_rate_problem(model.problem, selection.fit.grid, target, model.problem.variables)
        equations = (model.get_equation(), *selection.search_equations[target])
        selected, *others = (Scored(item, evaluate_nmse(item, rates), item.complexity) for item in equations)
        form_probability, alternatives = selection.find_alternatives(target, bool(diagnostics.lack_of_fit))
        result = ModelSelection(
            model=model,
            diagnostics=diagnostics,
            selected=selected,
            pareto_front=build_pareto_front(selected, others, "dynamics"),
            alternatives=alternatives,
            form_probability=form_probability,
            nmse=error,
            display_digits=model.count_significant_digits(),
            proposal=adopted.get(target),
        )
        outcomes = list_proposal_outcomes(selection, target, proposals[target], result)
        selections.append(replace(result, proposal_outcomes=outcomes))
    return SystemSelection(selections, segments, _list_remarks(fit, len(segments), group_column))


def _refine_fit(fit: TrajectoryFit, should_stop: StopCondition) -> TrajectoryFit:
    """Remove unneeded process noise, simplify the constants, and refine the grid for noise-free data."""
    unexplained = fit.unexplained_targets
    fit = (
        fit.replace_process_noise([target for target in range(fit.target_count) if target not in unexplained], 1.0)
        or fit
    )
    if not should_stop():
        fit = tie_parameters(fit.refit_model(fit.model, should_stop=should_stop) or fit, should_stop)
    measured_states = [fit.grid.trajectories.get_measured_state(target) for target in range(fit.target_count)]
    if not unexplained and fit.noise.is_negligible[measured_states].all() and not should_stop():
        grid = CollocationGrid.from_trajectories(fit.grid.trajectories, fit.grid.smoothed, NOISE_FREE_REFINEMENT)
        fit = fit.refit_on_grid(grid, should_stop) or fit
    return fit.refit_model(fit.apply_step()[0].renumber_constants(), should_stop=should_stop) or fit


def _build_fitted_model(
    fit: TrajectoryFit, system: ParametricModel, covariance: Covariance, target: int, solution: Array
) -> FittedModel:
    trajectories, template = fit.grid.trajectories, system.templates[target]
    values = {name: value for name, value in system.values.items() if name in template.constants}
    indices = np.array([index for name in values for index in system.vector_indices[name]], np.intp)
    name, state = trajectories.measured_targets[target], trajectories.get_measured_state(target)
    sigma, noise_scale = trajectories.sigma, fit.noise.sigma[:, state]
    if sigma is not None:  # it sets the errors, in place of the scale that the fit estimated
        covariance = covariance.scale_noise(float(np.median(sigma / noise_scale)))
    columns, fitted_count = trajectories.columns, len(indices) + len(trajectories.labels)
    return FittedModel(
        parameters=ParametricModel((template,), values, system.user_constants),
        covariance=covariance.select_constants(indices),
        noise_models=(RATE_NOISE,) * len(trajectories.labels),
        degrees_of_freedom=max(len(solution) - fitted_count, 1),
        problem=Problem(columns, columns[name], name, sigma=sigma, row_numbers=trajectories.source_rows),
        predicted=solution[:, state],
        noise_scale=noise_scale if sigma is None else sigma,
        has_known_scale=sigma is not None,
        inlier_mask=fit.noise.inlier_mask[:, state],
        group_labels=trajectories.labels,
    )


def _diagnose_equation(
    fit: TrajectoryFit, model: FittedModel, target: int, segment_count: int
) -> tuple[Diagnostics, float]:
    """Return the diagnostics, and the NMSE of the solution about each run's mean, which its initial state explains."""
    trajectories, y, inlier_mask = fit.grid.trajectories, model.problem.y, model.inlier_mask
    run_means = (np.bincount(trajectories.run_indices, y) / np.diff(trajectories.edges))[trajectories.run_indices]
    error = nmse((y - run_means)[inlier_mask], (model.predicted - run_means)[inlier_mask])
    explained_fraction, is_explained = 1 - error, target not in fit.unexplained_targets
    if not is_explained:  # a rough equation can explain the rates although its solution drifts away
        nodes = fit.grid.row_nodes
        rate_error = nmse(fit.grid.smoothed_rates[nodes, target], fit.defects.rates[nodes, target])
        explained_fraction = 1 - min(error, rate_error)
    is_solution = is_explained and bool(model.template.terms)
    has_long_segments = (
        segment_count == len(trajectories.labels) or len(y) >= thresholds.MIN_SEGMENT_ROW_COUNT * segment_count
    )
    state = trajectories.get_measured_state(target)
    residual = ((y - model.predicted) / fit.noise.sigma[:, state])[inlier_mask]
    is_biased = not fit.noise.is_negligible[state] and (has_autocorrelation(residual) or has_sign_bias(residual))
    diagnostics = diagnose_model(
        model,
        "dynamics",
        NullComparison(explained_fraction=explained_fraction),
        is_exact=is_solution and error < thresholds.EXACT_TRAJECTORY_NMSE,
        is_noise_negligible=bool(fit.noise.is_negligible[state]),
        lack_of_fit=is_biased or not (is_solution and has_long_segments),
    )
    return diagnostics, error


def _list_remarks(fit: TrajectoryFit, segment_count: int, group_column: str | None) -> list[str]:
    trajectories, run_count, remarks = fit.grid.trajectories, len(fit.grid.trajectories.labels), []
    if run_count > 1 and group_column is None:
        remarks.append(f"{run_count} runs were told apart where {trajectories.time} goes back.")
    elif run_count > 1 and group_column is not None:
        remarks.append(format_sharing_message(fit.model, group_column))
    if segment_count > run_count:
        remarks.append(f"Small differences grow, as under chaos, so it was integrated in {segment_count} segments.")
    for name, inlier_mask in zip(trajectories.state_names, fit.noise.inlier_mask.T, strict=True):
        if name not in trajectories.velocities.values() and not inlier_mask.all():
            rows = format_row_numbers(np.sort(trajectories.source_rows[~inlier_mask]))
            remarks.append(f"{name}: left out as outliers: {rows}.")
    if fit.unexplained_targets:
        advice = "" if trajectories.positions else " If it is the speed beside a position, add --order 2."
        remarks.append(f"A quantity that was not measured may drive the system.{advice}")
    return remarks
