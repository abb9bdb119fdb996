"""Rank forms by description length: their evidence under the best noise model, plus their prior cost."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Mask
from lawsmith.tools.equation import Equation, EquationError, parse
from lawsmith.tools.fitting.candidate import Candidate, Scored
from lawsmith.tools.search.hyperparameters import UNEVEN_WEIGHT_RATIO
from lawsmith.tools.selection.forms import Form, fit_proposal, generate_logistic_equations, generate_simple_equations
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.description_length import combine_lengths
from lawsmith.tools.statistics.evidence import Evidence, Observations
from lawsmith.tools.statistics.likelihood import maximize_likelihood
from lawsmith.tools.statistics.outliers import compute_outlier_cost
from lawsmith.tools.statistics.prior import compute_behavior_cost, compute_form_prior, stays_within_unit_interval
from lawsmith.tools.statistics.residual_tests import BiasedRange, find_lack_of_fit
from lawsmith.tools.statistics.robust_fit import RobustFitter
from lawsmith.tools.statistics.rounding import is_rounding_error

MAX_SHORTLISTED = 16  # of the search's forms, and as many named laws
SHORTLIST_MARGIN = 35.0  # in estimated description length
MAX_RESIDUAL_TESTS = 6
SCREENING_ROW_COUNT = 1024
SCREENING_LOSS_RATIO = 1.1  # fitting k constants to the sample raises the loss by about k/SCREENING_ROW_COUNT
SCORING_TOLERANCE = 0.01
MAX_SCORING_ITERATIONS = 12
EXACT_LENGTH_PER_ROW = -1e4  # below that of any inexact fit


class FormRanking:
    """`laws` holds the shortlisted forms, most probable first, and `null` the constant."""

    def __init__(
        self,
        fitter: RobustFitter,
        candidates: Sequence[Candidate],
        proposals: Sequence[Proposal],
        input_names: Sequence[str],
    ) -> None:
        """Rank `candidates` (best first) and `proposals`. Residuals are tested along `input_names`."""
        problem = fitter.problem
        self.fitter, self._input_names, self._all_rows = fitter, input_names, Observations(problem)
        self._weights = fitter.fit_best_candidate(candidates)
        if self._weights.outlier_mask.any() and self._has_biased_inliers():
            self.fitter = replace(fitter, require_outlier_gap=True)
            self._weights = self.fitter.fit_best_candidate(candidates)
        outlier_mask = self._weights.outlier_mask
        self._inliers = Observations(problem.select_rows(~outlier_mask)) if outlier_mask.any() else self._all_rows
        self._least_squares = self.fitter.create_constrained_fitter(self._weights.sqrt_weights)

        self.search_forms = [
            self._score_form(Form(self._least_squares.refit_constants(item.equation), item.complexity, item.prior_cost))
            for item in candidates
        ]
        self.proposal_forms = {proposal: self._fit_proposal(proposal) for proposal in proposals}
        constant = float(problem.y.mean() or np.abs(problem.y).mean()) * parse("1", problem.variables)
        self.null = self._score_form(Form(constant, constant.complexity))
        self._compute_evidence(self.null)
        self.null.prior_cost = thresholds.NULL_PRIOR_COST
        self.laws = self._shortlist_forms()
        for form in self.laws:
            self._compute_evidence(form)
        self.laws = [form for form in self.laws if form.evidence_length < math.inf]
        self._assign_priors()
        for _ in range(MAX_RESIDUAL_TESTS):  # a form that fails is penalised, and the next is tested
            self.laws.sort(key=lambda form: form.length)
            if self.laws:
                self.test_residual(self.laws[0])
        self.laws.sort(key=lambda form: form.length)

    def test_residual(self, form: Form) -> BiasedRange | bool:
        """Return the lack of fit of `form`, along the inputs that it uses or were searched, and its prediction."""
        if form.lack_of_fit is None and not form.is_exact:
            evidence, observations = form.evidences[0], self.get_observations(form)
            problem, fit, used = observations.problem, evidence.fit, form.equation.used_variables
            form.lack_of_fit = False
            if not is_rounding_error(problem.y - fit.predicted, observations.rounding_steps):
                inputs = {name: problem.inputs[name] for name in (*used, *self._input_names)}
                others = {problem.target: fit.predicted} if len(used) > 1 else {}
                residual = fit.likelihood.compute_residuals(fit.predicted)
                form.lack_of_fit = find_lack_of_fit(residual, inputs, others, len(fit.values)) or False
        return form.lack_of_fit or False

    def get_observations(self, form: Form) -> Observations:
        """Return the rows that `form` was fitted to."""
        return self._inliers if form.outlier_mask is not None and form.outlier_mask.any() else self._all_rows

    def score_for_front(self, excluded: Form) -> list[Scored]:
        """Return the search's forms but `excluded`. Under uneven weights each is also refitted unweighted.

        The unweighted losses are scaled to be comparable in likelihood.
        """
        forms = [form for form in self.search_forms if form is not excluded]
        scored = [Scored(form.equation, form.loss, form.complexity) for form in forms]
        inlier_mask, tolerance = ~self._weights.outlier_mask, self._weights.loss_tolerance
        sqrt_weights = self._weights.sqrt_weights[inlier_mask]
        if self.fitter.problem.sigma is not None or sqrt_weights.max() < UNEVEN_WEIGHT_RATIO * sqrt_weights.min():
            return scored
        unweighted = self.fitter.create_constrained_fitter(inlier_mask * np.exp(np.log(sqrt_weights + 1e-300).mean()))
        scored = [member for member in scored if member.loss < thresholds.MAX_WEIGHTED_FRONT_LOSS]
        for form in forms:
            equation = unweighted.refit_constants(form.equation)
            scored.append(Scored(equation, max(unweighted.compute_loss(equation), tolerance), form.complexity))
        return scored

    def _has_biased_inliers(self) -> bool:
        fitter, fit, rows = self.fitter, self._weights, ~self._weights.outlier_mask
        residual, used = (fitter.y - fit.predicted)[rows], fit.equation.used_variables
        if fit.is_exact or is_rounding_error(residual, fitter.rounding_steps[rows]):
            return False
        inputs = {name: fitter.problem.inputs[name][rows] for name in (*used, *self._input_names)}
        return bool(find_lack_of_fit(residual / fit.noise_scale[rows], inputs, {"": fit.predicted[rows]}))

    def _fit_proposal(self, proposal: Proposal) -> Form | None:
        """On a large table a named law is fitted to a sample, and to all rows only if it comes near the best form."""
        problem, sqrt_weights = self.fitter.problem, self._weights.sqrt_weights
        if proposal.source == "named_law" and problem.rows > 4 * SCREENING_ROW_COUNT:
            rows = np.random.default_rng(0).integers(problem.rows, size=SCREENING_ROW_COUNT)
            form = fit_proposal(proposal, problem.select_rows(rows), sqrt_weights[rows])
            max_loss = SCREENING_LOSS_RATIO * min((other.loss for other in self.search_forms), default=math.inf)
            if form and max_loss < self._score_form(form).loss < math.inf:
                return form
        form = fit_proposal(proposal, problem, sqrt_weights)
        return form and self._score_form(form)

    def _score_form(self, form: Form) -> Form:
        form.loss = max(self._least_squares.compute_loss(form.equation), self._weights.loss_tolerance)
        spare_count = self._inliers.informative_count - form.constant_count
        min_spare_count = thresholds.MIN_SPARE_WITH_TIES if self._inliers.has_inflated_mode else 1
        is_testable = spare_count >= max(min_spare_count, thresholds.EXACT_SPARE_FRACTION * form.constant_count)
        form.is_exact = form.loss <= self._weights.loss_tolerance and is_testable
        return form

    def _shortlist_forms(self) -> list[Form]:
        """Return the forms whose evidence is worth computing, by an estimate from their loss."""
        problem, row_count = self.fitter.problem, self._inliers.problem.rows
        searched = [form for form in self.search_forms if form.equation.used_variables and form.loss < math.inf]
        proposed = [form for form in self.proposal_forms.values() if form and form.loss < math.inf]
        if any(form.is_exact for form in searched + proposed):
            exact = sorted((form for form in searched if form.is_exact), key=lambda form: form.search_cost)
            return exact[:MAX_SHORTLISTED] + [form for form in proposed if form.is_exact]

        # An inexact equation with a lower loss than this is fitting the rounding errors.
        rounding_loss = float(np.sum((self._weights.sqrt_weights * self.fitter.rounding_steps) ** 2)) / 12

        def estimate_length(form: Form) -> float:
            prior_cost = form.proposal.prior_cost if form.proposal else _compute_search_prior(form)
            constant_count = min(form.constant_count, row_count - 1)
            return (
                (row_count - constant_count) * math.log(max(form.loss, rounding_loss))
                + constant_count * math.log(4 * row_count)
                + prior_cost
            )

        lengths = {form: estimate_length(form) for form in searched + proposed}
        best_equations = [form.equation for form in sorted(searched, key=lengths.__getitem__)[:3]]
        derived, known_hashes = [], {form.equation.structure_hash for form in searched}
        for equation in generate_simple_equations(problem, best_equations):
            if equation.structure_hash not in known_hashes:
                derived.append(self._create_derived_form(self._least_squares.refit_constants(equation)))
        max_length = min(lengths.values(), default=0.0) + SHORTLIST_MARGIN
        shortlist = [form for form in proposed if form.proposal and form.proposal.source != "named_law"]
        for forms in searched, [form for form in proposed if form not in shortlist]:
            ranked = sorted(forms, key=lengths.__getitem__)
            shortlist += [
                form for rank, form in enumerate(ranked[:MAX_SHORTLISTED]) if rank < 3 or lengths[form] < max_length
            ]
        if self._all_rows.is_binomial:
            short = [form.equation for form in shortlist if not form.proposal][:6]
            derived += map(self._create_derived_form, generate_logistic_equations(problem, short))
        return shortlist + [form for form in derived if form.loss < math.inf and form.equation.used_variables]

    def _create_derived_form(self, equation: Equation) -> Form:
        search_cost = thresholds.DERIVED_COST_PER_COMPLEXITY * equation.complexity
        return self._score_form(Form(equation, equation.complexity, search_cost))

    def _compute_evidence(self, form: Form) -> None:
        """Fit `form` under each noise model, with and without the outliers, and keep the better of those two."""
        problem, outlier_mask = self.fitter.problem, self._weights.outlier_mask
        if form.is_exact:
            form.evidence_length = EXACT_LENGTH_PER_ROW * self._inliers.problem.rows
            form.outlier_mask = outlier_mask
            return
        for mask in [outlier_mask, np.zeros_like(outlier_mask)] if outlier_mask.any() else [outlier_mask]:
            evidences = sorted(self._fit_likelihoods(form, mask), key=lambda evidence: evidence.length)
            length = combine_lengths([evidence.length for evidence in evidences])
            if length < form.evidence_length:
                form.evidences, form.evidence_length, form.outlier_mask = evidences, length, mask
        if form.evidences and form.template:
            with suppress(EquationError):
                form.equation = form.template.substitute(form.evidences[0].fit.values, problem.variables)
                form.values = form.evidences[0].fit.values

    def _fit_likelihoods(self, form: Form, outlier_mask: Mask) -> list[Evidence]:
        problem, observations = self.fitter.problem, self._inliers if outlier_mask.any() else self._all_rows
        template, bounds = form.extract_template(problem) if form is not self.null else self._extract_null()
        evidences, arguments = [], (template, observations.problem)
        for likelihood in observations.list_likelihoods(form.equation(observations.problem.inputs)):
            fit = maximize_likelihood(
                *arguments,
                likelihood,
                form.values,
                bounds=bounds,
                tolerance=SCORING_TOLERANCE,
                max_iterations=MAX_SCORING_ITERATIONS,
            )
            if problem.constraints and form is not self.null and not self._allows_values(template, fit.values):
                fit = maximize_likelihood(*arguments, likelihood, form.values, max_iterations=0)
            evidence = observations.compute_evidence(fit)
            if outlier_mask.any() and evidence.length < math.inf:
                predicted = template({**problem.inputs, **fit.values})[outlier_mask]
                noise = np.median(likelihood.compute_scale(fit.predicted)) * math.sqrt(evidence.dispersion)
                errors = np.fmax(np.abs(problem.y[outlier_mask] - predicted), 3 * noise)
                evidence = evidence._replace(length=evidence.length + compute_outlier_cost(errors, problem.rows))
            evidences.append(evidence)
        return evidences

    def _extract_null(self) -> tuple[Equation, dict[str, tuple[float, float]]]:
        self.null.template, self.null.values = self.null.equation.extract_constants()
        return self.null.template, {}

    def _allows_values(self, template: Equation, values: dict[str, float]) -> bool:
        with suppress(EquationError):
            return self.fitter.problem.allows_equation(template.substitute(values, self.fitter.problem.variables))
        return False

    def _assign_priors(self) -> None:
        """A proposal has the cost that its source gives it, unless another form fits significantly better."""
        inputs, searched = self.fitter.problem.inputs, [form for form in self.laws if not form.proposal]
        for form in self.laws:
            behavior_cost = 0.0 if form.is_exact else compute_behavior_cost(form.equation, inputs)
            if self._all_rows.is_binomial and not stays_within_unit_interval(form.equation, inputs):
                behavior_cost += thresholds.BEHAVIOR_COSTS["pole"]
            form.prior_cost = behavior_cost + _compute_search_prior(form)
            if form.proposal and form.proposal.copied_fraction < 1:
                own_cost, copied_cost = thresholds.SOURCE_COSTS[form.proposal.source], form.prior_cost - behavior_cost
                source_cost = form.proposal.prior_cost + own_cost
                source_cost += form.proposal.copied_fraction * (copied_cost - own_cost)
                form.prior_cost = min(behavior_cost, thresholds.BEHAVIOR_COSTS["pole"]) + source_cost
                if form.is_exact:  # any form that contains the law is exact too
                    min_count = min(other.constant_count for other in self.laws)
                    form.prior_cost += thresholds.EXACT_CONSTANT_COST * (form.constant_count - min_count)
        if not self.laws or self.laws[0].is_exact:
            return
        max_length = thresholds.REFUTATION_MARGIN + min(
            form.evidence_length + thresholds.REFUTATION_PRIOR_WEIGHT * max(form.prior_cost, 0) for form in self.laws
        )
        best_searched_length = min((form.length for form in searched), default=-math.inf)
        for form in (form for form in self.laws if form.proposal):
            form.is_refuted = form.evidence_length - form.evidences[0].constant_cost > max_length
            if form.is_refuted:
                form.prior_cost = max(
                    form.prior_cost, best_searched_length - form.evidence_length + thresholds.REFUTATION_MARGIN
                )


def _compute_search_prior(form: Form) -> float:
    """Among exact forms, the search's searched prior prefers the simplest of equivalent ones."""
    return form.search_cost if form.is_exact else compute_form_prior(form.equation, form.search_cost)
