"""The end of a search: rank its forms and the proposals, fit the best to all rows, and diagnose it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Mask
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation.rewriting import rewrite_for_display
from lawsmith.tools.fitting.candidate import Candidate, Scored
from lawsmith.tools.search.population import Population
from lawsmith.tools.selection import messages
from lawsmith.tools.selection.diagnostics import NullComparison, diagnose_model
from lawsmith.tools.selection.final_fit import (
    FinalFit,
    fit_selected_form,
    list_mixture_components,
    list_other_noise_models,
)
from lawsmith.tools.selection.form_classes import FormClass, merge_equivalent_forms
from lawsmith.tools.selection.model_comparison import ModelComparison, draw_probes, find_crossed_divisors
from lawsmith.tools.selection.null_gain import compute_null_gain
from lawsmith.tools.selection.pareto import build_pareto_front
from lawsmith.tools.selection.proposal import Proposal, ProposalOutcome
from lawsmith.tools.selection.ranking import FormRanking
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics import cross_validation, thresholds
from lawsmith.tools.statistics.evidence import compute_weighted_spread
from lawsmith.tools.statistics.periodogram import remove_aliasing
from lawsmith.tools.statistics.robust_fit import RobustFitter

COMPARED_ROW_COUNT = 8192  # forms are compared on a sample of this size, and only the best is fitted to all rows
RUNNER_UP_COUNT = 32


def select_model(problem: Problem, population: Population, proposals: Sequence[Proposal] = ()) -> ModelSelection:
    """Select an equation for `problem` from the `population` of a finished search, and from `proposals`."""
    scaled = population.scaled_problem
    rows = cross_validation.sample_validation_rows(problem, COMPARED_ROW_COUNT, population.seed)
    sample = problem.select_rows(rows)
    fitter = RobustFitter(sample, scaled.target_scale, scaled.precision, population.is_noise_free)
    input_names = [problem.variables[index] for index in scaled.screened_inputs]
    with np.errstate(all="ignore"):
        ranking = FormRanking(fitter, _list_candidates(population, sample), proposals, input_names)
        probes = draw_probes(sample)
        classes = merge_equivalent_forms(ranking.laws, probes)
        null_gain = compute_null_gain(ranking)
    # A series that a random drift describes as well may still follow a good law, but is no evidence for it.
    may_be_drift = bool(classes) and null_gain <= 0 < ranking.null.evidences[0].autocorrelation
    if may_be_drift and classes[0].representative.loss < thresholds.MAX_DRIFT_LAW_LOSS:
        null_gain = np.inf
    if not classes or (null_gain <= 0 and problem.allows_equation(ranking.null.equation)):
        classes.insert(0, FormClass(ranking.null, [ranking.null], [ranking.null.length]))
    while True:  # an equation can be undefined on a row outside the sample
        form = classes[0].representative
        final = fit_selected_form(form, ranking.fitter, problem, rows)
        if final.loss < np.inf or len(classes) == 1:
            break
        del classes[0]

    model, linearization = final.model, final.linearization
    levels = cross_validation.find_discrete_levels(linearization.problem, final.equation.used_variables)
    null_squares = compute_weighted_spread(linearization.problem.y, linearization.noise_scale) ** 2
    errors = (linearization.problem.y - linearization.predicted) / linearization.noise_scale
    explained_fraction = 1 - float(errors @ errors) / null_squares if null_squares else 0.0
    if explained_fraction < min(thresholds.MIN_EXPLAINED_ROWS / len(errors), 0.4):
        null_gain = min(null_gain, 0.0)
    diagnostics = diagnose_model(
        model,
        "single",
        NullComparison(null_gain, explained_fraction, may_be_drift),
        is_exact=form.is_exact and final.is_exact,
        lack_of_fit=ranking.test_residual(form),
        checks=cross_validation.run_validation_checks(linearization, levels),
    )
    removed_complexity = max(form.equation.complexity - final.equation.complexity, 0)
    # A law's complexity must not depend on which of its spellings was selected, or the front would list it twice.
    complexities = [member.complexity for member in classes[0].members if member.is_exact or form.proposal]
    selected = Scored(final.equation, final.loss, min([form.complexity - removed_complexity, *complexities]))
    front = build_pareto_front(selected, ranking.score_for_front(form), "single", form.loss)
    outlier_rows = diagnostics.outlier_rows.tolist()
    remarks = [messages.format_outlier_message(outlier_rows)] if outlier_rows else []
    selection = ModelSelection(model, diagnostics, selected, front, remarks=remarks, proposal=form.proposal)

    comparison = ModelComparison(model, linearization.problem, classes, probes, diagnostics)
    selection = replace(selection, form_probability=comparison.form_probability)
    if selection.verdict == "none":  # a law that falls just short of the evidence that it needs is worth knowing of
        alternatives = [other for other in comparison.find_alternatives() if other.odds == 1]
        selection = replace(selection, alternatives=alternatives if form is ranking.null else ())
    else:
        if selection.verdict == "supported" and not diagnostics.is_exact:
            diagnostics = replace(diagnostics, disagreement=comparison.find_disagreement())
        alternatives = comparison.find_alternatives()
        selection = replace(
            selection,
            model=replace(model, **list_mixture_components(classes, comparison.probabilities)._asdict()),
            other_noise_models=list_other_noise_models(form),
            diagnostics=diagnostics,
            alternatives=alternatives,
            next_measurement=comparison.suggest_measurement(alternatives),
        )
        selection = replace(selection, remarks=[*remarks, *_generate_remarks(selection, final, comparison, levels)])
    outcomes = [_compare_proposal(proposal, ranking, comparison.probabilities, selection) for proposal in proposals]
    return replace(selection, proposal_outcomes=outcomes)


def _list_candidates(population: Population, problem: Problem) -> list[Candidate]:
    """Return the candidates in their conventional forms, where the constraints allow those."""
    candidates = []
    for candidate in population.list_candidates(RUNNER_UP_COUNT, include_unweighted=True):
        equation = remove_aliasing(candidate.equation, problem.inputs)
        equation = rewrite_for_display(problem.constraints.absorb_shifts(equation) if problem.constraints else equation)
        is_allowed = population.scaled_problem.sample.allows_equation(equation)
        candidates.append(replace(candidate, equation=equation) if is_allowed else candidate)
    return candidates


def _compare_proposal(
    proposal: Proposal, ranking: FormRanking, probabilities: Mapping[FormClass, float], selection: ModelSelection
) -> ProposalOutcome:
    form = ranking.proposal_forms[proposal]
    if form is None or form.loss == np.inf:
        return ProposalOutcome(proposal, "invalid")
    form_class = next((form_class for form_class in probabilities if form in form_class.members), None)
    is_best = form_class is next(iter(probabilities))
    alternatives = [other.equation for other in selection.alternatives]
    return ProposalOutcome.from_comparison(
        proposal,
        form.equation,
        probabilities[form_class] if form_class else 0.0,
        is_refuted=form_class is None or form.is_refuted,
        is_selected=is_best and proposal is selection.proposal,
        is_equivalent=is_best,
        is_alternative=form_class is not None and form_class.representative.equation in alternatives,
    )


def _generate_remarks(
    selection: ModelSelection, final: FinalFit, comparison: ModelComparison, levels: Mapping[str, Sequence[Mask]]
) -> Iterator[str]:
    model, diagnostics, linearization = selection.model, selection.diagnostics, final.linearization
    if not diagnostics.is_exact:
        check = diagnostics.checks[0] if selection.verdict == "supported" else None
        yield messages.format_noise_message(model.noise_models[0], diagnostics.sigma_ratio, check)
    for name, masks in levels.items():
        is_tested = cross_validation.has_spare_levels(linearization, masks, 1 if diagnostics.is_exact else 2)
        is_indicator = np.isin(linearization.problem.inputs[name], (0, 1)).all()
        if not is_indicator and (
            not is_tested or comparison.has_disagreement_between_levels(name, selection.alternatives)
        ):
            yield f"The form in {name} is undetermined: its {len(masks)} levels are too few to test it."
    for names in model.find_non_identifiable_groups():
        yield f"The data fixes {messages.join_words(names)} only together."
    if final.snaps and not diagnostics.is_exact:
        snaps = messages.join_words([f"{name} to {number.text}" for name, number in final.snaps.items()])
        yield f"{messages.SNAP_REMARK_PREFIX} {snaps}."
    if divisors := find_crossed_divisors(final.equation, linearization.problem.inputs):
        yield f"It has a pole within the data's range, where {divisors[0].text(3)} is 0."
    if selection.next_measurement:
        yield messages.format_measurement_message(selection.next_measurement)
