"""Find the named laws that could explain a problem: screen every form, then refine and modify the promising ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.fit import Fit
from lawsmith.tools.laws import hyperparameters as hp
from lawsmith.tools.laws.instance import LawInstance
from lawsmith.tools.laws.law_fit import SAME_DEVIANCE, LawFitter, LawMatch, parse_template
from lawsmith.tools.laws.named_law import list_symbols, replace_symbols
from lawsmith.tools.laws.prior import Assignment
from lawsmith.tools.statistics.prior import compute_grammar_cost

MIN_CURVATURE = 1e-3  # a curve's deviation from a line, as a fraction of its range
PERCENT_RANGE = (1.5, 120.0)  # a fraction whose largest value lies in it may be in percent


@dataclass(frozen=True)
class LawForm:
    """The laws that have one expression and signs, under one assignment of columns."""

    assignment: Assignment  # of the likeliest of them, with the sum of their priors
    expression: str  # over x0, x1, ..., with the parameters p0, p1, ...

    def fit_relaxed(self, fitter: LawFitter, further_term: Array | None = None) -> Fit | None:
        """Fit the form with a free scale, a baseline and any `further_term`. Being linear, they cost almost nothing."""
        law, problem = self.assignment.law, fitter.problem
        columns = enumerate(self.assignment.columns)
        inputs = {f"x{index}": problem.inputs[column.name] + column.offset for index, column in columns}
        expression = f"{self.expression} + b" if law.has_amplitude else f"s*({self.expression}) + b"
        if further_term is not None:
            inputs["z"], expression = further_term, f"{expression} + c*z"
        return fitter.fit_template(parse_template(expression, tuple(inputs)), inputs)

    def create_instance(self, fitter: LawFitter) -> LawInstance:
        """Return the form's law in the columns of the problem of `fitter`."""
        return LawInstance.from_assignment(self.assignment, fitter.problem.target, fitter.problem.variables)


def group_by_form(assignments: Iterable[Assignment]) -> list[LawForm]:
    """Merge `assignments`, which come likeliest first, into forms, likeliest first."""
    forms: dict[tuple[object, ...], LawForm] = {}
    for assignment in assignments:
        law = assignment.law
        expression, parameter_names = _anonymize_symbols(law.expression, law.inputs, tuple(law.parameters))
        key = (expression, assignment.columns, *(law.parameters[name].sign for name in parameter_names))
        if known := forms.get(key):
            assignment = known.assignment._replace(prior=known.assignment.prior + assignment.prior)
        forms[key] = LawForm(assignment, expression)
    return sorted(forms.values(), key=lambda form: -form.assignment.prior)


def match_forms(
    forms: Sequence[LawForm], fitter: LawFitter, reference: Equation, is_noise_floor: bool
) -> list[LawMatch]:
    """Return the best matches among `forms`, best first, and last any expected law that is not among them.

    Args:
        forms: likeliest first.
        fitter: for the problem.
        reference: the search's best equation so far. Little is spent on laws that are far worse.
        is_noise_floor: whether its residual is noise, so that no law can fit much better.
    """
    deviance = fitter.compute_equation_deviance(reference)
    constant_count = len(reference.to_template().constants)
    max_score = fitter.compute_score(deviance, constant_count, 1.0) + compute_grammar_cost(reference) + hp.SCORE_MARGIN
    is_noise_floor &= fitter.problem.rows >= hp.MIN_NOISE_FLOOR_ROWS
    screened = _screen_forms(forms, fitter, deviance - hp.NOISE_FLOOR_MARGIN if is_noise_floor else -math.inf)
    matches = [match for form in forms for match in _match_peak_sums(form, fitter)]
    for rank, (relaxed_score, form) in enumerate(screened[: hp.MAX_REFINED_FORMS]):
        max_score = min([max_score, *(match.score + hp.SCORE_MARGIN for match in matches)])
        if rank >= hp.SEED_COUNT and relaxed_score > max_score:
            break
        matches += _match_modifications(form, fitter)
    matches = merge_equivalent_matches(_drop_imitations_of_a_line(matches, fitter))
    matches = [match for match in matches[: hp.MAX_MATCHES] if match.score < matches[0].score + hp.SCORE_MARGIN]
    return [fitter.normalize_parameters(match) for match in _add_expected_match(matches, forms, fitter)]


def _screen_forms(forms: Sequence[LawForm], fitter: LawFitter, min_deviance: float) -> list[tuple[float, LawForm]]:
    """Return `forms`, best first, each with an estimate of its score. Skip those that lose even at `min_deviance`."""
    screened, best_score = [], math.inf
    for form in forms:
        parameter_count, prior = len(form.assignment.law.parameters), form.assignment.prior
        if fitter.compute_score(min_deviance, parameter_count, prior) > best_score + hp.SCREENING_MARGIN:
            continue
        if fit := form.fit_relaxed(fitter):
            deviance, parameter_count = fitter.convert_loss(fit.loss), len(fit.values) - 1
            score = fitter.compute_score(deviance, parameter_count + 1, prior * hp.BASELINE_FACTOR)
            if fitter.compute_score(deviance, parameter_count, prior) < best_score + hp.SCORE_MARGIN:
                score = min(score, fitter.compute_score(fitter.estimate_deviance(fit, "b"), parameter_count, prior))
            screened.append((score, form))
            if score < best_score:
                best_score, min_deviance = score, min(min_deviance, deviance - hp.NOISE_FLOOR_MARGIN)
    return sorted(screened, key=lambda pair: pair[0])


def fit_best_scaling(form: LawForm, fitter: LawFitter) -> LawMatch | None:
    """Return the best fit by `fitter` of `form` as it is or, without an amplitude, in percent or scaled."""
    return _fit_best(_list_scalings(form, fitter), fitter)


def merge_equivalent_matches(matches: Iterable[LawMatch]) -> list[LawMatch]:
    """Merge parametrisations of one curve under the likeliest unmodified name. Return the matches, best first."""
    merged: list[LawMatch] = []
    for match in sorted(
        matches, key=lambda match: (len(match.values), len(match.instance.modifications), -match.instance.prior)
    ):
        index = next((index for index, known in enumerate(merged) if _is_same_curve(known, match)), None)
        if index is None:
            merged.append(match)
        elif len(match.values) == len(merged[index].values):  # otherwise its further parameter is redundant
            known = merged[index]
            instance = replace(known.instance, prior=known.instance.prior + match.instance.prior)
            score = known.score + instance.prior_cost - known.instance.prior_cost
            merged[index] = replace(known, instance=instance, score=score)
    return sorted(merged, key=_get_score)


def _drop_imitations_of_a_line(matches: Sequence[LawMatch], fitter: LawFitter) -> list[LawMatch]:
    """Drop each curved law that is straight over the data, as any law is over a short range of timestamps."""

    def compute_curvature(match: LawMatch, x: Array) -> float:
        with np.errstate(all="ignore"):
            y = match.template({match.instance.inputs[0]: x, **match.values})
            return float(np.abs(y - np.linspace(y[0], y[-1], len(y))).max() / np.ptp(y))

    def is_imitation(match: LawMatch) -> bool:
        if len(match.instance.inputs) > 1 or len(match.values) < 2:
            return False
        x = fitter.problem.inputs[match.instance.inputs[0]]
        data_range, wide_range = np.linspace(x.min(), x.max(), 9), np.linspace(0, 10 * np.abs(x).max(), 9)
        return compute_curvature(match, data_range) < MIN_CURVATURE and not compute_curvature(match, wide_range) < 1e-9

    return [match for match in matches if not is_imitation(match)]


def _is_same_curve(first: LawMatch, second: LawMatch) -> bool:
    return abs(first.deviance - second.deviance) < SAME_DEVIANCE


def _list_scalings(form: LawForm, fitter: LawFitter) -> list[LawInstance]:
    instance = form.create_instance(fitter)
    law = form.assignment.law
    if law.has_amplitude:
        return [instance]
    may_be_percent = (
        law.variables[law.target].quantity == "fraction"
        and PERCENT_RANGE[0] < fitter.problem.y.max() < PERCENT_RANGE[1]
    )
    return [instance, *([instance.convert_to_percent()] if may_be_percent else []), instance.add_scale()]


def _match_modifications(form: LawForm, fitter: LawFitter) -> list[LawMatch]:
    """Return the best scaling of the law itself, and its best modification if that scores better."""
    law = form.assignment.law
    scalings = _list_scalings(form, fitter)
    modified = [scalings[-1].add_baseline()]
    if len(law.inputs) == 1 and not law.is_peak:
        modified.append(scalings[-1].add_input_offset())
    plain, best_modified = (
        match if match and (not law.is_peak or _are_peaks_in_range(match, fitter)) else None
        for match in (_fit_best(scalings, fitter), _fit_best(modified, fitter))
    )
    if plain and best_modified and best_modified.score >= plain.score:
        return [plain]
    return list(filter(None, (plain, best_modified)))


def _match_peak_sums(form: LawForm, fitter: LawFitter) -> Iterator[LawMatch]:
    """Yield a peak on a slope, which screening would miss, and add further peaks while each improves the score."""
    if not form.assignment.law.is_peak:
        return
    peak = form.create_instance(fitter)
    best = fitter.fit_law(peak.add_sloped_baseline())
    if best and _are_peaks_in_range(best, fitter):
        yield best
    for count in range(2, hp.MAX_PEAK_COUNT + 1):
        if best is None:
            return
        peaks = peak.repeat_peak(count)
        previous = {
            f"{name}_1" if count == 2 and name in peak.parameters else name: value
            for name, value in best.values.items()
        }
        template = peaks.add_sloped_baseline()
        previous = {name: value for name, value in previous.items() if name in template.parameters}
        fits = (fitter.fit_law(template, start) for start in (previous, None))
        match = min((fit for fit in fits if fit and _are_peaks_in_range(fit, fitter)), key=_get_score, default=None)
        if match is None or match.score >= best.score:
            return
        best, start = match, {name: match.values[name] for name in peaks.parameters}
        simpler = (fitter.fit_law(instance, start) for instance in (peaks, peaks.add_baseline()))
        yield from (fit for fit in (match, *simpler) if fit and _are_peaks_in_range(fit, fitter))


def _are_peaks_in_range(match: LawMatch, fitter: LawFitter) -> bool:
    """Return False if a peak's centre or width is outside the data, as for a baseline, or too few rows resolve it."""
    (name,) = match.instance.inputs
    positions, parameters = np.unique(fitter.problem.inputs[name]), match.instance.parameters
    centres, widths = (
        [match.values[key] for key, item in parameters.items() if item.dimension == name and item.sign == sign]
        for sign in ("any", "positive")
    )
    return all(
        positions[0] <= centre <= positions[-1]
        and width <= positions[-1] - positions[0]
        and np.count_nonzero(np.abs(positions - centre) < hp.PEAK_REACH_WIDTHS * width) >= hp.MIN_PEAK_POINTS
        for centre, width in zip(centres, widths, strict=False)
    )


def _get_score(match: LawMatch) -> float:
    return match.score


def _fit_best(instances: Iterable[LawInstance], fitter: LawFitter) -> LawMatch | None:
    return min(filter(None, map(fitter.fit_law, instances)), key=_get_score, default=None)


def _add_expected_match(matches: list[LawMatch], forms: Sequence[LawForm], fitter: LawFitter) -> list[LawMatch]:
    """Mark the law that the headers or the description point to, so that its refutation can be reported."""
    form = next((form for form in forms if not form.assignment.law.is_generic), None)
    if (
        form is None
        or form.assignment.prior < hp.MIN_EXPECTED_PRIOR * (1 - hp.GENERIC_SHARE)
        or form.assignment.context_factor < hp.MIN_EXPECTED_FACTOR
    ):
        return matches
    expected = fit_best_scaling(form, fitter)
    if expected is None:
        return matches
    if any(_is_same_curve(match, expected) for match in matches):
        return [replace(match, is_expected=_is_same_curve(match, expected)) for match in matches]
    return [*matches, replace(expected, is_expected=True)]


@lru_cache(maxsize=2048)
def _anonymize_symbols(expression: str, inputs: tuple[str, ...], parameters: tuple[str, ...]) -> tuple[str, list[str]]:
    """Return `expression` over x0, x1, ... and p0, p1, ..., and the `parameters` in that order."""
    ordered = [symbol for symbol in list_symbols(expression) if symbol in parameters]
    names = {
        name: f"{stem}{index}" for stem, group in (("x", inputs), ("p", ordered)) for index, name in enumerate(group)
    }
    return replace_symbols(expression, names), ordered
