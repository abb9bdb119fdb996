"""A named law plus one term that the catalogue does not know, taken from the search's best equations."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lawsmith.tools.equation import Equation, Term, parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.laws import hyperparameters as hp
from lawsmith.tools.laws.law_fit import LawFitter, LawMatch
from lawsmith.tools.laws.matching import LawForm, merge_equivalent_matches
from lawsmith.tools.laws.named_law import LawParameter
from lawsmith.tools.statistics.prior import compute_grammar_cost
from lawsmith.tools.statistics.thresholds import NAMED_LAW_PRIOR_EXPONENT

SIMPLE_TERMS = ("{}", "{}**2", "sqrt({})", "log({})", "1/{}")


class _ScreenedSum(NamedTuple):
    score: float
    form: LawForm
    term: Equation


def match_extended_forms(forms: Sequence[LawForm], equations: Sequence[Equation], fitter: LawFitter) -> list[LawMatch]:
    """Return the sums of one of the likeliest `forms` and one term that `fitter` fits best.

    The terms of `equations` show which forms can serve. They are bent to suit the rest of their equation, so those
    forms are then also tried with simple terms.
    """
    used_names, screened = set(equations[0].used_variables), list[_ScreenedSum]()
    for term in _list_terms(equations):
        other_names = used_names - set(term.used_variables)
        covering = [form for form in forms if other_names <= {column.name for column in form.assignment.columns}]
        screened += _screen_sums(covering[: hp.EXTENDED_FORM_COUNT], term, fitter)
    screened.sort(key=_get_score)
    best_forms = list({id(item.form): item.form for item in screened}.values())[: hp.SIMPLE_TERM_FORM_COUNT]
    known_hashes = {item.term.structure_hash for item in screened}
    for name, text in itertools.product(equations[0].used_variables, SIMPLE_TERMS):
        term = 1.0 * parse(text.format(name), equations[0].variables)
        if term.structure_hash not in known_hashes:
            screened += _screen_sums(best_forms, term, fitter)
    screened.sort(key=_get_score)
    matches = (_fit_sum(form, term, fitter) for _, form, term in screened[: hp.MAX_REFINED_FORMS])
    return merge_equivalent_matches(filter(None, matches))[: hp.EXTENDED_MATCH_COUNT]


def _screen_sums(forms: Sequence[LawForm], term: Equation, fitter: LawFitter) -> Iterator[_ScreenedSum]:
    values, factor = term(fitter.problem.inputs), _compute_term_factor(term)
    for form in forms if np.isfinite(values).all() else ():
        if fit := form.fit_relaxed(fitter, values):
            parameter_count = len(fit.values) + len(term.to_template().constants) - 2  # without the baseline
            deviance = fitter.estimate_deviance(fit, "b")
            yield _ScreenedSum(
                fitter.compute_score(deviance, parameter_count, form.assignment.prior * factor), form, term
            )


def _get_score(item: _ScreenedSum) -> float:
    return item.score


def _compute_term_factor(term: Equation) -> float:
    """The factor of the prior. Only the catalogue's weights are to be raised to the exponent, so this undoes it."""
    return hp.UNKNOWN_TERM_FACTOR * math.exp(-compute_grammar_cost(term) / (2 * NAMED_LAW_PRIOR_EXPONENT))


def _list_terms(equations: Iterable[Equation]) -> list[Equation]:
    terms = (
        Equation.from_terms((Term(1.0, term.factors, True),), equation.variables)
        for equation in equations
        for term in equation.terms
        if term.factors
    )
    distinct: dict[int, Equation] = {}
    for term in terms:
        if term.complexity <= hp.MAX_UNKNOWN_TERM_COMPLEXITY:
            distinct.setdefault(term.structure_hash, term)
    return list(distinct.values())[: hp.UNKNOWN_TERM_COUNT]


def _fit_sum(form: LawForm, term: Equation, fitter: LawFitter) -> LawMatch | None:
    instance = form.create_instance(fitter)
    template, start = term.extract_constants(generate_unused_names([*instance.reserved_names, *instance.parameters]))
    parameters = {name: LawParameter(meaning="constant of the further term") for name in template.constants}
    return fitter.fit_law(
        instance.apply_modification(
            "a further term", f"{instance.expression} + {template}", parameters, _compute_term_factor(term)
        ),
        start,
    )
