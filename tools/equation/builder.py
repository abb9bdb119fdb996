"""Arithmetic on expression trees that are not yet canonical: how the parser and Python code build an equation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lawsmith.tools.equation.operators import ARGUMENT_MARKERS, BRACKET, EXP, LOG, MAX, MIN, OPERATORS, RAMP, SQRT
from lawsmith.tools.equation.tape import MAX_NODES, Factor, Term, Terms
from lawsmith.tools.errors import InputError

# Canonicalisation removes many nodes, so MAX_NODES itself is checked after it.
MAX_BUILDER_NODES = 4 * MAX_NODES


class EquationError(InputError):
    """The text or tree is not a valid equation. `cause` is one of: syntax, forbidden, unknown, size, undefined."""

    def __init__(self, message: str, cause: str = "syntax") -> None:
        super().__init__(message)
        self.cause = cause


def make_size_error() -> EquationError:
    return EquationError(f"The equation is too large: expanded, it may have at most {MAX_NODES} nodes.", "size")


def make_undefined_error() -> EquationError:
    return EquationError("The equation holds a number that is infinite or undefined, such as 1/0.", "undefined")


@dataclass(frozen=True, slots=True)
class ExpressionBuilder:
    """A sum of terms with arithmetic operators. Operations on numbers are evaluated at once."""

    terms: Terms
    node_count: int  # with shared subtrees expanded, so that nested assignments cannot grow exponentially

    def __post_init__(self) -> None:
        if self.node_count > MAX_BUILDER_NODES:
            raise make_size_error()

    @staticmethod
    def from_number(value: float, free: bool = False) -> "ExpressionBuilder":
        """Return the number `value`; `free` marks it as fitted rather than part of the form."""
        if not math.isfinite(value):
            raise make_undefined_error()
        return ExpressionBuilder((Term(float(value), (), free),), 1)

    @staticmethod
    def from_leaf(kind: int, index: int) -> "ExpressionBuilder":
        """Return the input (`kind` INPUT) or the named constant (`kind` NAMED) at `index`."""
        return ExpressionBuilder((Term(1.0, (Factor(kind, index),)),), 2)

    @property
    def value(self) -> float | None:
        """The numeric value, or None if the expression holds an input or a named constant."""
        if any(term.factors for term in self.terms):
            return None
        return sum((term.coefficient for term in self.terms), 0.0)

    @property
    def is_free(self) -> bool:
        return any(term.free for term in self.terms)

    def __add__(self, other: "ExpressionBuilder") -> "ExpressionBuilder":
        return ExpressionBuilder(self.terms + other.terms, self.node_count + other.node_count)

    def __neg__(self) -> "ExpressionBuilder":
        negated = tuple(term._replace(coefficient=-term.coefficient) for term in self.terms)
        return ExpressionBuilder(negated, self.node_count)

    def __sub__(self, other: "ExpressionBuilder") -> "ExpressionBuilder":
        return self + -other

    def __mul__(self, other: "ExpressionBuilder") -> "ExpressionBuilder":
        left, right = self._to_single_term(), other._to_single_term()
        a, b = left.terms[0], right.terms[0]
        product = Term(a.coefficient * b.coefficient, a.factors + b.factors, a.free or b.free)
        return ExpressionBuilder((product,), left.node_count + right.node_count - 1)

    def __truediv__(self, other: "ExpressionBuilder") -> "ExpressionBuilder":
        return self * other.raise_to_power(-1.0)

    def __pow__(self, other: "ExpressionBuilder") -> "ExpressionBuilder":
        if (exponent := other.value) is None:
            return (other * self.apply_function(LOG)).apply_function(EXP)
        return self.raise_to_power(exponent, other.is_free)

    def raise_to_power(self, exponent: float, free: bool = False) -> "ExpressionBuilder":
        """Return the expression to the power `exponent`; `free` marks the exponent as fitted."""
        if (value := self.value) is not None:
            return self._fold_constant(lambda base: np.float64(base) ** exponent, value)
        return self if exponent == 1 and not free else self._wrap_in_factor(BRACKET, exponent, free)

    def apply_function(self, kind: int) -> "ExpressionBuilder":
        """Return the operator `kind` applied to the expression."""
        if kind == BRACKET:
            return self
        if (value := self.value) is not None and kind not in ARGUMENT_MARKERS and OPERATORS[kind].arity == 1:
            function, bound = OPERATORS[kind].evaluate, OPERATORS[kind].bound
            return self._fold_constant(function if bound is None else partial(function, bound), value)
        return self.raise_to_power(0.5) if kind == SQRT else self._wrap_in_factor(kind)

    def apply_ternary(self, second: "ExpressionBuilder", third: "ExpressionBuilder", kind: int) -> "ExpressionBuilder":
        """Return the operator `kind` of this expression, `second` and `third`."""
        total = self
        for argument, marker in zip((second, third), ARGUMENT_MARKERS, strict=True):
            marked = tuple(term._replace(factors=(*term.factors, Factor(marker))) for term in argument.terms)
            total += ExpressionBuilder(marked, argument.node_count + len(marked))
        return total.apply_function(kind)

    def take_maximum(self, other: "ExpressionBuilder") -> "ExpressionBuilder":
        """Return max(self, other) in terms of the unary operators max(u, 0), min(u, 1) and max(u, 1)."""
        if self.value is not None and other.value is None:
            return other.take_maximum(self)
        if other.value == 0:
            return self.apply_function(RAMP)
        if other.value is None:
            return other + (self - other).apply_function(RAMP)
        return other * (self / other).apply_function(MAX if other.value > 0 else MIN)

    def take_minimum(self, other: "ExpressionBuilder") -> "ExpressionBuilder":
        """Return min(self, other)."""
        return -(-self).take_maximum(-other)

    def _wrap_in_factor(self, kind: int, exponent: float = 1.0, free: bool = False) -> "ExpressionBuilder":
        return ExpressionBuilder((Term(1.0, (Factor(kind, 0, exponent, free, self.terms),)),), self.node_count + 2)

    def _fold_constant(self, function: Callable[[float], float], value: float) -> "ExpressionBuilder":
        with np.errstate(all="ignore"):
            return ExpressionBuilder.from_number(function(value), self.is_free)

    def _to_single_term(self) -> "ExpressionBuilder":
        if len(self.terms) == 1:
            return self
        if (value := self.value) is None:
            return self._wrap_in_factor(BRACKET)
        return ExpressionBuilder.from_number(value, self.is_free)


def rebuild_expression(
    terms: Terms,
    build_leaf: Callable[[Factor], ExpressionBuilder],
    build_fitted_number: Callable[[float], ExpressionBuilder] | None = None,
) -> ExpressionBuilder:
    """Return a copy of an expression tree with its leaves replaced.

    Args:
        terms: the tree.
        build_leaf: returns the replacement for an input or a named constant.
        build_fitted_number: returns the replacement for a fitted coefficient or exponent. By default they are kept.
    """

    def build_number(value: float, free: bool) -> ExpressionBuilder:
        if free and build_fitted_number:
            return build_fitted_number(value)
        return ExpressionBuilder.from_number(value, free)

    def build_factor(factor: Factor) -> ExpressionBuilder:
        if factor.kind < BRACKET:
            base = build_leaf(factor)
        else:
            base = rebuild_expression(factor.argument, build_leaf, build_fitted_number).apply_function(factor.kind)
        return base if factor.exponent == 1 and not factor.free else base ** build_number(factor.exponent, factor.free)

    total = ExpressionBuilder((), 0)
    for term in terms:
        product = build_number(term.coefficient, term.free)
        for factor in term.factors:
            product *= build_factor(factor)
        total += product
    return total
