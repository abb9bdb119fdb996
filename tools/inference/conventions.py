"""Choose the conventional one among sets of constants that give the same curve.

A squared width has either sign, a logistic's plateaus can swap, a phase has a period, and peaks can be renumbered.
"""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.operators import COS, NAMED, SIN
from lawsmith.tools.equation.tape import walk_terms

Values: TypeAlias = dict[str, float]

MAX_COMPARED_ROWS = 64
EQUALITY_TOLERANCE = 1e-9  # relative to the largest value of the curve
MAX_SWAPPED_CONSTANTS = 6  # with more, trying every swap with every change of sign is too slow

_UPPER_NAME = re.compile(r"(?i).*(top|max|upper|high|hi)")
_LOWER_NAME = re.compile(r"(?i).*(bottom|bot|min|lower|low|lo|base|baseline)")
_NUMBERED_NAME = re.compile(r"(.*?)(\d+)")


def choose_conventional_values(
    template: Equation, values: Mapping[str, float], inputs: Mapping[str, Array], fixed_names: Collection[str] = ()
) -> Values:
    """Return constants that give the same curve as `values`, in their conventional signs, ranges and order.

    In order of priority: a `top` is above a `bottom`, constants are positive, phases are within half a period of 0, and
    numbered components (a1, c1; a2, c2) are in ascending order of position.

    Args:
        template: the equation.
        values: its constants.
        inputs: the columns at which curves are compared.
        fixed_names: constants that keep their values, because the user gave them a start, bounds or a value.
    """
    columns = {name: x[:: max(len(x) // MAX_COMPARED_ROWS, 1)] for name, x in inputs.items()}
    expected, best = template({**columns, **values}), dict(values)
    tolerance = EQUALITY_TOLERANCE * np.abs(expected).max()
    phases, order_keys = _find_phases(template), _find_order_keys(template)

    def rank_values(candidate: Values) -> tuple[int, ...]:
        uppers, lowers = (filter(pattern.fullmatch, candidate) for pattern in (_UPPER_NAME, _LOWER_NAME))
        return (
            sum(candidate[upper] < candidate[lower] for upper, lower in itertools.product(uppers, lowers)),
            sum(value < 0 for name, value in candidate.items() if name not in phases),
            sum(abs(candidate[name]) > math.pi for name in phases),
            sum(candidate[first] > candidate[second] for first, second in itertools.combinations(order_keys, 2)),
        )

    def is_improvement(changes: Values) -> bool:
        if any(name in fixed_names and changes[name] != best[name] for name in changes):
            return False
        if rank_values(best | changes) >= rank_values(best):
            return False
        return bool(np.abs(template({**columns, **best, **changes}) - expected).max() <= tolerance)

    while any(rank_values(best)) and (changes := next(filter(is_improvement, _list_moves(best, phases)), None)):
        best |= changes
    return best


def _list_moves(values: Values, phases: Collection[str]) -> Iterator[Values]:
    """Yield the changes that are symmetries of common forms."""
    flips = [{name: -value} for name, value in values.items()]
    negative_flips = [flip for flip in flips if max(flip.values()) > 0]
    yield from negative_flips
    yield from (first | second for first, second in itertools.product(negative_flips, flips))
    for phase in phases:
        for sign, turn in itertools.product((1, -1), (0.0, math.pi)):
            shift = {phase: math.remainder(sign * values[phase] + turn, math.tau)}
            yield from (flip | shift for flip in ({}, *negative_flips))
    if len(values) <= MAX_SWAPPED_CONSTANTS:
        for first, second in itertools.combinations(values, 2):
            yield from (flip | {first: values[second], second: values[first]} for flip in flips)
    components: dict[str, dict[str, str]] = {}
    for match in filter(None, map(_NUMBERED_NAME.fullmatch, values)):
        components.setdefault(match[2], {})[match[1]] = match[0]
    for a, b in itertools.combinations(components.values(), 2):
        pairs = [(a[stem], b[stem]) for stem in a.keys() & b.keys()]
        yield {name: values[other] for pair in pairs for name, other in (pair, pair[::-1])}


def _list_inner_constants(template: Equation) -> Iterator[tuple[str, int, bool]]:
    """Yield each constant inside a bracket or function, with that parent's kind and whether it is a whole term."""
    for parent in (factor for term in walk_terms(template.terms) for factor in term.factors):
        for term in parent.argument:
            for factor in (factor for factor in term.factors if factor.kind == NAMED):
                yield template.constants[factor.index], parent.kind, len(term.factors) == 1 and factor.exponent == 1


def _find_phases(template: Equation) -> set[str]:
    return {name for name, kind, is_term in _list_inner_constants(template) if is_term and kind in (SIN, COS)}


def _find_order_keys(template: Equation) -> list[str]:
    """Return the numbered constants by which components are ordered: their positions, or else a rate or frequency."""
    stems: dict[tuple[bool, str], dict[int, str]] = {}
    for name, kind, is_term in _list_inner_constants(template):
        if (match := _NUMBERED_NAME.fullmatch(name)) and not (is_term and kind in (SIN, COS)):
            stems.setdefault((not is_term, match[1]), {})[int(match[2])] = name
    names = next((stems[key] for key in sorted(stems) if len(stems[key]) > 1), {})
    return [names[number] for number in sorted(names)]
