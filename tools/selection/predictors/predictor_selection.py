"""Decide whether a table has a short law, and if not, replace the selected equation by the best bounded predictor."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.constraints.constrained_fit import ConstrainedFitter
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.search.population import Population
from lawsmith.tools.selection.diagnostics import NullComparison, diagnose_model
from lawsmith.tools.selection.fixed_form import build_fixed_form_model
from lawsmith.tools.selection.messages import format_outlier_message
from lawsmith.tools.selection.pareto import build_pareto_front
from lawsmith.tools.selection.predictors import hyperparameters as hp
from lawsmith.tools.selection.predictors.boundedness import draw_range_probes, is_bounded
from lawsmith.tools.selection.predictors.stepwise import (
    compute_effective_complexity,
    generate_linked_sums,
    generate_sums,
)
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics import thresholds

COMPARED_ROW_COUNT = 4096  # only the selected predictor is fitted to all rows
RUNNER_UP_COUNT = 24
MAX_OUTLIER_FRACTION = 0.01  # more rows than this, or than two, are part of what must be predicted
MIN_EXPLAINED_FRACTION = thresholds.BY_WORKFLOW["single"].min_explained_fraction
LINEAR_TERM_COMPLEXITY = 3
CONSTANT_COMPLEXITY = 2


def lacks_short_law(selection: ModelSelection) -> bool:
    """Return True if `selection`, the posterior's choice, is at best one of many approximations of several inputs."""
    model, diagnostics, input_count = selection.model, selection.diagnostics, len(selection.model.problem.inputs)
    problem, proposal = model.problem, selection.proposal
    if selection.verdict == "exact" or input_count < hp.MIN_INPUTS:
        return False
    # Least squares would overrule what the user knows of the noise or of the form.
    if problem.sigma is not None or problem.noise == "poisson" or model.noise_models[0].kind == "binomial":
        return False
    if problem.constraints and problem.constraints.restricts_search_path:
        return False
    uses_every_input = len(selection.selected.equation.used_variables) == input_count
    if proposal and (
        proposal.source != "named_law" or (uses_every_input and input_count < hp.MIN_INPUTS_AGAINST_NAMED_LAW)
    ):
        return False
    if selection.verdict == "none":
        return problem.rows >= hp.MIN_ROWS_FOR_NONLINEAR_TERMS
    nmse = np.mean((problem.y - model.predicted)[model.inlier_mask] ** 2) / problem.y[model.inlier_mask].var()
    if diagnostics.lack_of_fit or not all(check.passed for check in diagnostics.checks):
        return bool(nmse > hp.MIN_NMSE)
    is_settled = (selection.form_probability or 0) >= thresholds.SETTLED_PROBABILITY
    return bool(
        input_count >= hp.MIN_INPUTS_WITHOUT_LACK_OF_FIT and nmse > hp.MIN_NMSE_WITHOUT_LACK_OF_FIT and not is_settled
    )


def select_predictor(problem: Problem, population: Population, selection: ModelSelection) -> ModelSelection:
    """Return `selection` if `problem` has a short law, and otherwise the best predictor.

    Args:
        problem: The searched problem.
        population: Of the finished search.
        selection: The result of `select_model`. It is kept, with its verdict, unless a predictor clearly beats it.
    """
    if not lacks_short_law(selection):
        return selection
    outlier_count = np.count_nonzero(selection.outlier_mask)
    has_few_outliers = outlier_count <= max(2, MAX_OUTLIER_FRACTION * problem.rows)
    inlier_mask = ~selection.outlier_mask if has_few_outliers else np.ones(problem.rows, bool)
    inliers = replace(problem, holdout_mask=None).select_rows(inlier_mask)
    searched = [candidate.equation for candidate in population.list_candidates(RUNNER_UP_COUNT, True)]
    with np.errstate(all="ignore"):
        candidates = _find_better_predictors(inliers, selection.selected.equation, searched, population.seed)
    null_comparison = selection.diagnostics.null_comparison
    if selection.verdict == "none":
        null_comparison = _compare_with_constant(candidates[0], inliers) if candidates else null_comparison
        if not (null_comparison.gain > 0 and null_comparison.explained_fraction > MIN_EXPLAINED_FRACTION):
            return selection
    if not candidates:
        return replace(selection, lacks_short_law=True)

    template, values = candidates[0].equation.extract_constants()
    fit = fit_constants(template, problem, start=values, weights=inlier_mask.astype(float))
    model = build_fixed_form_model(fit)
    diagnostics = diagnose_model(model, "single", null_comparison)
    selected = replace(candidates[0], equation=fit.equation)
    outlier_rows = diagnostics.outlier_rows.tolist()
    return ModelSelection(
        model,
        replace(diagnostics, is_predictor=True),
        selected,
        build_pareto_front(selected, candidates[1:], "single"),
        remarks=[format_outlier_message(outlier_rows)] if outlier_rows else [],
        proposal_outcomes=[
            outcome._replace(fate="less_probable")
            if outcome.fate in ("selected", "equivalent", "alternative")
            else outcome
            for outcome in selection.proposal_outcomes
        ],
        lacks_short_law=True,
    )


def _compare_with_constant(candidate: Scored, problem: Problem) -> NullComparison:
    """Count only as many rows as share the gain, since a heavy tail lets a few rows make up most of it."""
    gains = (problem.y - problem.y.mean()) ** 2 - (problem.y - candidate.equation(problem.inputs)) ** 2
    squared_z_score = max(gains.sum(), 0) ** 2 / (gains @ gains + 1e-300)
    gain = -_estimate_log_error(candidate, problem.rows) * problem.rows - hp.NULL_REPLACEMENT_MARGIN
    return NullComparison(gain if squared_z_score > hp.MIN_GAIN_Z_SCORE**2 else 0.0, 1 - candidate.loss)


def _find_better_predictors(
    problem: Problem, incumbent: Equation, searched: Sequence[Equation], seed: int
) -> list[Scored]:
    """Return the bounded candidates, best first, or none if `incumbent` should stay."""
    sample, probes = problem.sample_rows(COMPARED_ROW_COUNT, seed), draw_range_probes(problem)
    fitter = ConstrainedFitter(sample, np.full(sample.rows, 1 / (sample.y.std() * math.sqrt(sample.rows))))

    def fit_candidate(equation: Equation) -> Scored:
        equation = fitter.refit_constants(equation)
        return Scored(equation, fitter.compute_loss(equation), equation.complexity)

    def is_admissible(candidate: Scored) -> bool:
        return candidate.loss < math.inf and is_bounded(candidate.equation, probes, problem.y, hp.MAX_EXCURSION)

    def rank_equations(equations: Iterable[Equation]) -> list[Scored]:
        admissible: list[Scored] = []
        with suppress(EquationError):  # the sums have outgrown the size limit of an equation
            admissible.extend(filter(is_admissible, map(fit_candidate, equations)))
        return sorted(admissible, key=lambda candidate: _estimate_log_error(candidate, sample.rows))

    candidates = rank_equations(generate_sums(sample, searched, probes))
    if sample.rows >= hp.MIN_ROWS_FOR_NONLINEAR_TERMS:
        best_sums = [candidate.equation for candidate in candidates[: hp.LINKED_SUM_COUNT]]
        candidates += rank_equations(searched) + rank_equations(generate_linked_sums(sample, best_sums))
        candidates.sort(key=lambda candidate: _estimate_log_error(candidate, sample.rows))
    current = fit_candidate(incumbent)
    is_short = current.complexity <= hp.MAX_UNBOUNDED_COMPLEXITY
    if not candidates or (is_short and candidates[0].loss > hp.MAX_LOSS_RATIO * current.loss):
        return []
    gain = _estimate_log_error(current, sample.rows) - _estimate_log_error(candidates[0], sample.rows)
    return [] if is_admissible(current) and gain * sample.rows < hp.REPLACEMENT_MARGIN else candidates


def _estimate_log_error(candidate: Scored, row_count: int) -> float:
    """Return the log of the estimated held-out NMSE, as in a corrected AIC, with a penalty for size."""
    equation = candidate.equation
    # A link function's terms count as the sum's own would.
    terms = max((factor.argument for term in equation.terms for factor in term.factors), key=len, default=())
    terms = max(equation.terms, terms, key=len)
    linear_complexity = LINEAR_TERM_COMPLEXITY * sum(bool(term.factors) for term in terms) + CONSTANT_COMPLEXITY
    nonlinearity = max(compute_effective_complexity(equation) - linear_complexity, 0)
    penalty = hp.TERM_PENALTY * len(terms) + hp.NONLINEARITY_PENALTY * nonlinearity
    degrees_of_freedom = max(row_count - int(np.count_nonzero(equation.tape["free"])) - 1, 1)
    log_nmse = math.log(max(candidate.loss, 1e-300)) + penalty / degrees_of_freedom
    return 2 * float(np.logaddexp(log_nmse / 2, math.log(hp.SIZE_PENALTY * equation.complexity)))
