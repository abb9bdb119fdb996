"""Rewrite an equation from the shortest form, which the search keeps, into the equivalent conventional form."""

import math

from lawsmith.tools.equation.equation import Equation
from lawsmith.tools.equation.operators import ABS, BRACKET, CBRT, INPUT, KIND_DEGREE, RAMP, SIGN, VOIGT
from lawsmith.tools.equation.tape import Factor, Term, Terms, split_arguments


def rewrite_for_display(equation: Equation) -> Equation:
    """Return `equation` with x/(x + k) for 1/(1 + k/x), and the like. The rewritten forms are also defined at x = 0."""
    terms = []
    for term in map(_rewrite_as_sign, map(_invert_reciprocal_abs, _rewrite_abs_as_ramp(equation.terms))):
        for factor in term.factors:
            if factor.kind == BRACKET and factor.exponent in (-2, -1, 1, 2) and not factor.free:
                term = _clear_denominator(term, factor)
        terms.append(term)
    return Equation.from_terms(tuple(map(_normalise_argument_scale, terms)), equation.variables)


def _rewrite_abs_as_ramp(terms: Terms) -> Terms:
    """Replace abs(u) by 2*max(u, 0) - u if another term then cancels: (x + z + abs(x - z))/2 becomes max(x, z)."""
    for term in terms:
        if [(factor.kind, factor.exponent) for factor in term.factors] != [(ABS, 1)]:
            continue
        argument = term.factors[0].argument
        other_terms = {other.factors: other for other in terms if other is not term}
        for sign in (1, -1):
            remainder = {inner.factors: -sign * term.coefficient * inner.coefficient for inner in argument}
            shared = remainder.keys() & other_terms.keys()
            cancelled = {key for key in shared if math.isclose(other_terms[key].coefficient, -remainder[key])}
            if cancelled:
                signed_argument = tuple(inner._replace(coefficient=sign * inner.coefficient) for inner in argument)
                ramp = Term(2 * term.coefficient, (Factor(RAMP, argument=signed_argument),), True)
                addends = [*other_terms.values(), *(Term(value, key, True) for key, value in remainder.items())]
                return (ramp, *(addend for addend in addends if addend.factors not in cancelled))
    return terms


def _get_abs_operand(factor: Factor) -> Factor | None:
    """Return x if `factor` is a power of abs(c*x) for a single factor x."""
    if factor.kind == ABS and len(factor.argument) == len(factor.argument[0].factors) == 1:
        return factor.argument[0].factors[0]
    return None


def _invert_reciprocal_abs(term: Term) -> Term:
    """Replace 1/sqrt(abs(1/x)) by sqrt(abs(x))."""
    factors = list(term.factors)
    for index, factor in enumerate(factors):
        operand = _get_abs_operand(factor)
        if operand and operand.exponent == -1 and factor.argument[0].coefficient == 1:
            argument = factor.argument[0]._replace(factors=(operand._replace(exponent=1.0),))
            factors[index] = factor._replace(exponent=-factor.exponent, argument=(argument,))
    return term._replace(factors=tuple(factors))


def _rewrite_as_sign(term: Term) -> Term:
    """Replace abs(x)/x, x/abs(x) and 1/sign(x) by sign(x), which is also defined at 0."""
    factors = [
        factor._replace(exponent=1.0) if factor.kind == SIGN and factor.exponent == -1 else factor
        for factor in term.factors
    ]
    for factor in term.factors:
        operand = _get_abs_operand(factor)
        if not operand or operand.exponent != 1 or abs(factor.exponent) != 1:
            continue
        if (reciprocal := operand._replace(exponent=-factor.exponent)) in factors:
            factors.remove(reciprocal)
            factors[factors.index(factor)] = factor._replace(kind=SIGN, exponent=1.0)
    return term._replace(factors=tuple(factors))


def _normalise_argument_scale(term: Term) -> Term:
    """Replace max(2*x - 6, 0) by 2*max(x - 3, 0), as in cbrt, sign and voigt, so that an offset is a position."""
    coefficient, factors = term.coefficient, []
    for factor in term.factors:
        argument = tuple(map(_normalise_argument_scale, factor.argument))
        leading_term = next((inner for inner in split_arguments(argument)[0] if inner.factors), None)
        if factor.kind in (CBRT, SIGN, RAMP, VOIGT) and leading_term and term.free:
            scale = abs(leading_term.coefficient)
            argument = tuple(
                Term(inner.coefficient / scale, inner.factors, inner is not leading_term) for inner in argument
            )
            coefficient *= scale ** float(KIND_DEGREE[factor.kind] * factor.exponent)
        factors.append(factor._replace(argument=argument))
    return Term(coefficient, tuple(factors), term.free)


def _clear_denominator(term: Term, bracket: Factor) -> Term:
    """Move the only divisor of `bracket` out of it, unless that leaves a divisor in `term`."""
    divisors = [
        (inner, factor)
        for inner in bracket.argument
        for factor in inner.factors
        if factor.kind == INPUT and factor.exponent < 0
    ]
    if len(divisors) != 1 or len(bracket.argument) < 2 or divisors[0][1].free:
        return term
    divided_term, divisor = divisors[0]
    moved = divisor._replace(exponent=divisor.exponent * bracket.exponent)
    outer_exponent = sum(
        factor.exponent for factor in term.factors if (factor.kind, factor.index) == (INPUT, moved.index)
    )
    if moved.exponent + outer_exponent < 0:
        return term
    undivided_terms = (inner for inner in bracket.argument if inner is not divided_term)
    leading_term = min(undivided_terms, key=lambda inner: len(inner.factors))
    multiplier = divisor._replace(exponent=-divisor.exponent)
    argument = tuple(
        Term(inner.coefficient / leading_term.coefficient, (*inner.factors, multiplier), inner is not leading_term)
        for inner in bracket.argument
    )
    other_factors = (factor for factor in term.factors if factor is not bracket)
    coefficient = term.coefficient * leading_term.coefficient**bracket.exponent
    return Term(coefficient, (*other_factors, moved, bracket._replace(argument=argument)), True)
