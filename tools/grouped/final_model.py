"""Fit the selected form to all groups, and diagnose it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.precision import estimate_precision
from lawsmith.tools.data.readers.cell_grid import format_row_numbers
from lawsmith.tools.equation import parse
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.fitting.metrics import count_display_digits, nmse
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.grouped.form_selection import COMPARED_ROW_COUNT, FormSelection
from lawsmith.tools.grouped.grouped_data import GroupedData
from lawsmith.tools.grouped.grouped_fit import FIT_PRECISION, GroupedFit, fit_groups, fit_unshared
from lawsmith.tools.selection.alternatives import (
    AlternativeModel,
    RunnerUp,
    compute_form_probability,
    select_alternatives,
)
from lawsmith.tools.selection.diagnostics import Diagnostics, NullComparison, diagnose_model
from lawsmith.tools.selection.messages import format_sharing_message
from lawsmith.tools.selection.parameter_tying import tie_parameters
from lawsmith.tools.selection.pareto import build_pareto_front
from lawsmith.tools.selection.proposal import Proposal, ProposalOutcome
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.description_length import compute_per_group_cost
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.noise_model import fit_noise_model_to_sigma
from lawsmith.tools.statistics.residual_tests import find_lack_of_fit
from lawsmith.tools.statistics.rounding import compute_rounding_steps, is_rounding_error

TYING_ROW_COUNT = 20_000  # what is shared is decided on every group, but on at most this many rows


def finalize_form(
    data: GroupedData, selection: FormSelection, group_column: str, proposals: Sequence[Proposal] = ()
) -> ModelSelection:
    """Fit the best form of `selection`, which was given `proposals`, to `data` by `group_column`, and diagnose it."""
    fit = _fit_all_groups(data, selection)
    fit = GroupedFit(fit.data, fit.model.renumber_constants())
    model, diagnostics = diagnose_grouped_fit(fit)
    selected, others = _score_fit(fit), [_score_fit(other) for other in selection.unshared_fits.values() if other]
    remarks = [format_sharing_message(fit.model, group_column)]
    if diagnostics.outliers:
        remarks.append(f"left out as outliers: {format_row_numbers(np.sort(diagnostics.outlier_rows))}.")
    proposal_by_text = {proposal.text: proposal for proposal in reversed(proposals)}
    form_probability, alternatives = _find_alternatives(selection, proposal_by_text, bool(diagnostics.lack_of_fit))
    selected_proposal = proposal_by_text.get(fit.model.proposal_text or "")
    probabilities = {other.proposal: other.probability for other in alternatives} | {
        selected_proposal: form_probability
    }
    samples = {group: data.group_problems[group].sample_rows(COMPARED_ROW_COUNT, 0) for group in (0, -1)}
    return ModelSelection(
        model=model,
        diagnostics=diagnostics,
        selected=selected,
        pareto_front=build_pareto_front(selected, others, "grouped"),
        alternatives=alternatives,
        form_probability=form_probability,
        proposal=selected_proposal,
        proposal_outcomes=[
            _compare_proposal(item, item is selected_proposal, probabilities.get(item), selection) for item in proposals
        ],
        remarks=remarks,
        nmse=selected.loss,
        display_digits=max(count_display_digits(model.get_equation(group), rows) for group, rows in samples.items()),
    )


def diagnose_grouped_fit(fit: GroupedFit) -> tuple[FittedModel, Diagnostics]:
    """Return the model of `fit` and its diagnostics."""
    data, model, y, inlier_mask = fit.data, _build_fitted_model(fit), fit.data.problem.y, fit.data.inlier_mask
    null_fit = fit.refit_model(_create_constant_model(data).resize_constants(data.group_count))
    assert null_fit is not None
    null_comparison = NullComparison(
        null_fit.description_length - fit.description_length - null_fit.prior_cost,
        1 - fit.loss / null_fit.loss,
    )
    is_exact = bool(np.sqrt(fit.loss) <= max(estimate_precision(y), FIT_PRECISION))
    is_rounding = is_rounding_error((y - fit.predicted)[inlier_mask], compute_rounding_steps(y)[inlier_mask] + 1e-300)
    # A lack of fit can be common to all groups, or within each.
    inputs = {name: column[inlier_mask] for name, column in data.problem.inputs.items()}
    ranks_within_groups = {
        f"{name} by group": np.lexsort((column, data.group_indices)).argsort()[inlier_mask].astype(np.float64)
        for name, column in data.problem.inputs.items()
    }
    lack_of_fit = not (is_exact or is_rounding) and bool(
        find_lack_of_fit(model.standardized_residual, inputs, ranks_within_groups)
    )
    return model, diagnose_model(
        model, "grouped", null_comparison, is_exact=is_exact, is_noise_negligible=is_rounding, lack_of_fit=lack_of_fit
    )


def _fit_all_groups(data: GroupedData, selection: FormSelection) -> GroupedFit:
    """Return the fit of the best form that is defined on every row."""
    if data.problem.rows == selection.data.problem.rows:
        return selection.ranked_fits[0]
    context, tied_fits = selection.context, selection.tied_fits
    sample = data.sample_groups(data.group_count, TYING_ROW_COUNT // data.group_count, context.seed)
    keys = sorted(tied_fits, key=lambda key: selection.ranked_fits.index(tied_fits[key]))
    unshared = [fit.model for key in keys if (fit := selection.unshared_fits[key])]
    models = [
        item.resize_constants(1) if item.proposal_text else context.build_model(item.get_equations())
        for item in unshared
    ]
    for model in filter(None, [*models, _create_constant_model(data)]):
        fit = fit_unshared(sample, model, context.seed, context.should_stop)
        fit = fit and fit_groups(fit.trim_outliers(context.should_stop).reestimate_noise(), fit.model)
        fit = fit and fit_groups(data, tie_parameters(fit, variance_inflation=fit.variance_inflation).model)
        if fit := fit and fit_groups(fit.reestimate_noise(), fit.model):
            return fit
    raise AssertionError("a constant is defined on every row")


def _create_constant_model(data: GroupedData) -> ParametricModel:
    return ParametricModel.from_equations([1.0 * parse("1", data.problem.variables)])


def _build_fitted_model(fit: GroupedFit) -> FittedModel:
    data, varies_by_group = fit.data, bool(fit.model.per_group_names)
    noise_std = fit.residual_std / float((data.sqrt_weights * data.noise_scale).max())
    covariance, has_sigma = Covariance.from_normal_matrix(fit.normal_equations.matrix), data.problem.sigma is not None
    noise_scale = data.noise_scale if has_sigma else noise_std * data.noise_scale
    if has_sigma:
        covariance = covariance.scale_noise(1 / noise_std)
        edges = data.edges[1:-1].tolist() if varies_by_group else 1
        noise_models = list(map(fit_noise_model_to_sigma, np.split(noise_scale, edges), np.split(fit.predicted, edges)))
    else:
        noise_models = [noise_model.rescale(noise_std) for noise_model in data.noise_models]
        if not varies_by_group:  # one equation serves every group, with the noise of the median one
            noise_models = [sorted(noise_models, key=lambda noise_model: noise_model.constant)[data.group_count // 2]]
    if fit.autocorrelation:
        covariance = covariance.scale_noise(math.sqrt(fit.variance_inflation))
        noise_models = [replace(noise_model, autocorrelation=fit.autocorrelation) for noise_model in noise_models]
    return FittedModel(
        parameters=fit.model,
        covariance=covariance,
        has_known_scale=has_sigma,
        noise_models=tuple(noise_models),
        degrees_of_freedom=max(fit.degrees_of_freedom, 1),
        problem=data.problem,
        predicted=fit.predicted,
        noise_scale=noise_scale,
        inlier_mask=data.inlier_mask,
        group_labels=data.labels,
        group_indices=data.group_indices,
    )


def _compare_proposal(
    proposal: Proposal, is_selected: bool, probability: float | None, selection: FormSelection
) -> ProposalOutcome:
    if (fit := selection.unshared_fits.get(proposal.template.structure_hash)) is None:
        return ProposalOutcome(proposal, "invalid")
    max_deviance = selection.ranked_fits[0].deviance + compute_per_group_cost(selection.data.group_count)
    return ProposalOutcome.from_comparison(
        proposal,
        fit.model.get_equations()[0],
        probability or 0.0,
        is_refuted=not (is_selected or probability) and fit.deviance > max_deviance,
        is_selected=is_selected,
        is_alternative=bool(probability),
    )


def _score_fit(fit: GroupedFit) -> Scored:
    equation = fit.model.get_equations()[0]
    return Scored(equation, nmse(fit.data.problem.y, fit.predicted), equation.complexity)


def _find_alternatives(
    selection: FormSelection, proposal_by_text: Mapping[str, Proposal], has_lack_of_fit: bool
) -> tuple[float, list[AlternativeModel]]:
    best, *others = selection.ranked_fits

    def are_distinct(first: Array, second: Array) -> bool:
        sum_of_squares = float(np.sum(((first - second) * selection.data.sqrt_weights) ** 2))
        return sum_of_squares * best.degrees_of_freedom > thresholds.DISTINCT_GROUPED_CHI_SQUARE * best.loss

    runners_up, predictions = [], [best.predicted]
    for fit in others:
        if all(are_distinct(fit.predicted, known) for known in predictions):  # otherwise it is an equivalent form
            equation, excess_length = fit.model.get_equations()[0], fit.description_length - best.description_length
            proposal = proposal_by_text.get(fit.model.proposal_text or "")
            runners_up.append(RunnerUp(equation, equation.complexity, fit.predicted.copy, excess_length, proposal))
            predictions.append(fit.predicted)
    precision = (best.model_cost - best.prior_cost) / max(len(best.model.values), 1)
    form_probability = compute_form_probability(runners_up, best.prior_cost, precision, has_lack_of_fit)
    return form_probability, select_alternatives(runners_up, form_probability, best.predicted, are_distinct)
