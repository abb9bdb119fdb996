"""Convert the user's list of allowed operators into a bit mask of forbidden ones."""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce

from lawsmith.tools.constraints.checks import ADDITION, DIVISION, IS_EXPLICIT, POWER, SINUSOID
from lawsmith.tools.equation.operators import COS, LOG, OPERATORS, SIN, SQRT
from lawsmith.tools.errors import InputError

_ARITHMETIC_MASKS = {"+": 1 << ADDITION, "-": 1 << ADDITION, "*": 0, "/": 1 << DIVISION}
_ALIASES = {"add": "+", "sub": "-", "mul": "*", "div": "/", "inv": "/", "^": "pow", "**": "pow", "power": "pow"}
_ALIASES |= {function.numpy: function.name for function in OPERATORS.values() if function.numpy}
_FUNCTION_MASKS = {
    function.name: sum(1 << kind for kind in OPERATORS if OPERATORS[kind].name == function.name)
    for function in OPERATORS.values()
}
_OPERATOR_MASKS = {
    **_FUNCTION_MASKS,
    "sin": 1 << SIN | 1 << SINUSOID,
    "cos": 1 << COS | 1 << SINUSOID,
    "pow": 1 << POWER | 1 << SQRT,
    "ln": 1 << LOG,
    "log10": 1 << LOG,
    "square": 0,
    "cube": 0,
    "neg": 0,
    **_ARITHMETIC_MASKS,
}


def compute_forbidden_operators(allowed: Sequence[str] | None) -> int:
    """Return the bit mask of the operators that are not in `allowed`; None allows all.

    A list that names no arithmetic allows all of it. Products and integer powers are always allowed.
    """
    if allowed is None:
        return 0
    names = {_ALIASES.get(name, name) for name in map(str.lower, allowed)}
    if unknown := sorted(names - _OPERATOR_MASKS.keys()):
        choices = " ".join([*_ARITHMETIC_MASKS, "pow", *_FUNCTION_MASKS])
        raise InputError(f"There is no operator {unknown[0]!r}. Choose from: {choices}.")
    if names.isdisjoint(_ARITHMETIC_MASKS):
        names |= _ARITHMETIC_MASKS.keys()
    return _combine_masks(_OPERATOR_MASKS) & ~_combine_masks(names) | 1 << IS_EXPLICIT


def get_only_allowed_sinusoid(forbidden_operators: int) -> str | None:
    """Return "sin" or "cos" if the mask `forbidden_operators` forbids the other one only."""
    return {1 << COS: "sin", 1 << SIN: "cos"}.get(forbidden_operators & (1 << SIN | 1 << COS))


def _combine_masks(names: Iterable[str]) -> int:
    return reduce(operator.or_, (_OPERATOR_MASKS[name] for name in names), 0)
