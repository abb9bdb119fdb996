"""The prior of a form that the search made: a probabilistic grammar, and a cost for implausible behavior."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation, Factor
from lawsmith.tools.equation.operators import BRACKET, COS, EXP, INPUT, OPERATORS, SIN, TAN
from lawsmith.tools.equation.poles import find_divisors
from lawsmith.tools.equation.tape import Terms, walk_terms
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.grammar_counts import GRAMMAR_COUNTS

COMMON_EXPONENTS = (1, -1, 2, -2, 0.5, -0.5, 3)
SIMPLE_FREQUENCIES = (0.5, 1, 2)  # of an input that is an angle


def list_grammar_choices(equation: Equation) -> list[tuple[str, str]]:
    """Return each (context, choice) by which the grammar derives `equation`."""
    return list(_derive_sum(equation.terms, "top, one input" if len(equation.used_variables) == 1 else "top"))


def compute_grammar_cost(equation: Equation) -> float:
    """Return -2 log p of the form of `equation`, under the grammar that was learned from the named laws."""
    cost = sum(_get_choice_cost(context, choice) for context, choice in list_grammar_choices(equation))
    used_count, occurrence_count = len(equation.used_variables), np.count_nonzero(equation.tape["kind"] == INPUT)
    cost += 2 * math.log(math.comb(len(equation.variables), used_count)) + 2 * occurrence_count * math.log(
        used_count or 1
    )
    # Each order of a sum's terms, and of a term's factors, derives the same form.
    terms = list(walk_terms(equation.terms))
    sums = [equation.terms, *(factor.argument for term in terms for factor in term.factors)]
    sizes = [sum(bool(term.factors) for term in members) for members in sums] + [len(term.factors) for term in terms]
    return float(cost - 2 * sum(math.lgamma(size + 1) for size in sizes))


def compute_form_prior(equation: Equation, search_cost: float | None = None) -> float:
    """Return the prior cost of `equation`: the grammar's, blended with the `search_cost` that the search gave it."""
    if search_cost is None:
        search_cost = thresholds.DERIVED_COST_PER_COMPLEXITY * equation.complexity
    return thresholds.GRAMMAR_WEIGHT * compute_grammar_cost(equation) + thresholds.SEARCH_PRIOR_WEIGHT * search_cost


def compute_choice_cost(
    counts: Mapping[str, float], choice: str, pseudo_count: float = thresholds.GRAMMAR_PSEUDO_COUNT
) -> float:
    """Return -2 log p of `choice` in a context whose choices were seen `counts` plus `pseudo_count` times."""
    return -2 * math.log(
        (counts.get(choice, 0) + pseudo_count) / (sum(counts.values()) + max(len(counts), 2) * pseudo_count)
    )


def count_implausible_behaviors(equation: Equation, columns: Mapping[str, Array]) -> Counter[str]:
    """Return how often `equation` shows each of the behaviors in BEHAVIOR_COSTS over the inputs in `columns`."""
    behaviors: Counter[str] = Counter()
    for divisor in find_divisors(equation):
        values = divisor(columns)
        if not (values.min() > 0 or values.max() < 0):
            behaviors["pole"] = 1
        elif len(divisor.terms) > 1 and np.abs(values).min() < thresholds.NEAR_POLE_FRACTION * np.ptp(values):
            behaviors["near_pole"] = 1
    for factor in (factor for term in walk_terms(equation.terms) for factor in term.factors):
        if factor.kind in (INPUT, BRACKET):
            behaviors["steep_power"] += math.ceil(
                math.log2(max(abs(factor.exponent) / thresholds.MAX_PLAUSIBLE_EXPONENT, 1))
            )
        elif factor.kind in (SIN, COS, TAN):
            phases = Equation.from_terms(factor.argument, equation.variables)(columns)
            behaviors["partial_wave"] += bool(np.ptp(phases) < 2 * math.pi and not _has_simple_frequency(factor))
            behaviors["fast_wave"] += bool(np.ptp(phases) > math.pi * len(np.unique(phases)))
    return behaviors


def compute_behavior_cost(equation: Equation, columns: Mapping[str, Array]) -> float:
    """Return the prior cost of what `equation` does over the inputs in `columns`."""
    behaviors = count_implausible_behaviors(equation, columns)
    return sum(thresholds.BEHAVIOR_COSTS[name] * count for name, count in behaviors.items())


def stays_within_unit_interval(equation: Equation, columns: Mapping[str, Array]) -> bool:
    """Return whether `equation` could be a probability, also at twice the distance of `columns` from their means."""
    values = equation({name: 2 * column - column.mean() for name, column in columns.items()})
    return not ((values < 0) | (values > 1)).any()


def _derive_sum(terms: Terms, context: str) -> Iterator[tuple[str, str]]:
    products = [term for term in terms if term.factors]
    yield f"{context}: constant term", "yes" if len(products) < len(terms) else "no"
    yield from _derive_count(len(products), f"{context}: term")
    for term in products:
        yield from _derive_count(len(term.factors), f"{context}: factor")
        for factor in term.factors:
            name = {INPUT: "input", BRACKET: "bracket"}.get(factor.kind) or OPERATORS[factor.kind].name
            kind = name if factor.kind in (INPUT, BRACKET, EXP) else "function"
            is_common = factor.exponent in COMMON_EXPONENTS
            exponent = "fitted" if factor.free else f"{factor.exponent:g}" if is_common else "other"
            yield f"{context}: kind", name
            yield f"{kind}: exponent", exponent
            if factor.argument:
                yield from _derive_sum(factor.argument, kind)


def _derive_count(count: int, context: str) -> Iterator[tuple[str, str]]:
    """Beyond 2, a count is geometric."""
    for position in range(1, count + 1):
        yield f"{context} after {min(position, 2)}", "more" if position < count else "last"


@cache
def _get_choice_cost(context: str, choice: str) -> float:
    # `other` stands for many exponents, of which the search tries the best.
    return compute_choice_cost(GRAMMAR_COUNTS.get(context, {}), choice) + thresholds.RARE_EXPONENT_COST * (
        choice == "other"
    )


def _has_simple_frequency(wave: Factor) -> bool:
    frequencies = [abs(term.coefficient) for term in wave.argument]
    return all(np.isclose(frequency, SIMPLE_FREQUENCIES, rtol=0.05).any() for frequency in frequencies)
