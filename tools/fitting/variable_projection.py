"""Separate a template's linear constants, which the fitter solves exactly, from the nonlinear ones."""

from collections.abc import Iterable

from lawsmith.tools.equation.operators import BRACKET, NAMED
from lawsmith.tools.equation.tape import Factor, Term, Terms, walk_terms


def list_named_constants(terms: Terms) -> list[int]:
    """Return the index of each occurrence of a named constant in `terms`, outermost first."""
    return [factor.index for term in walk_terms(terms) for factor in term.factors if factor.kind == NAMED]


def _find_dependent_factors(term: Term, constant: int) -> list[Factor]:
    """Return the factors of `term` in which `constant` occurs."""
    dependent = []
    for factor in term.factors:
        if factor.kind == NAMED and factor.index == constant:
            dependent.append(factor)
        for inner in factor.argument:
            if _find_dependent_factors(inner, constant):
                dependent.append(factor)
                break
    return dependent


def _split_linear(terms: Terms, constant: int) -> tuple[Terms, Terms] | None:
    """Return (u, v) such that `terms` equals constant * u + v, or None if it is not linear in `constant`."""
    multiplicand, remainder = [], []
    for term in terms:
        dependent = _find_dependent_factors(term, constant)
        if not dependent:
            remainder.append(term)
            continue
        factor = dependent[0]
        if len(dependent) > 1 or factor.exponent != 1 or factor.kind > BRACKET:
            return None
        others = tuple(other for other in term.factors if other is not factor)
        if factor.kind == NAMED:
            multiplicand.append(Term(term.coefficient, others))
        elif inner_split := _split_linear(factor.argument, constant):
            for destination, inner in zip((multiplicand, remainder), inner_split, strict=True):
                if inner:
                    destination.append(Term(term.coefficient, (*others, Factor(BRACKET, argument=inner))))
        else:
            return None
    return tuple(multiplicand), tuple(remainder)


def separate_linear_constants(terms: Terms, bounded: Iterable[int] = ()) -> tuple[dict[int, Terms], Terms]:
    """Return what each linear constant of `terms` multiplies, and the remainder. Neither contains a linear constant.

    An exact solution ignores bounds, so the constants in `bounded` are treated as nonlinear.
    """
    linear: dict[int, Terms] = {}
    nonlinear = set(bounded)
    for constant in dict.fromkeys(list_named_constants(terms)):
        if constant not in nonlinear and (split := _split_linear(terms, constant)):
            linear[constant], terms = split
            nonlinear.update(list_named_constants(linear[constant]))
    return linear, terms
