"""The terms that a rate may be a sum of. Each is an equation with the coefficient 1."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement, product
from math import comb

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation, EquationError, Factor, Term, parse
from lawsmith.tools.equation.operators import ABS, BRACKET, INPUT
from lawsmith.tools.fitting.parameters import free_constants

MAX_MONOMIALS = 70
MAX_DEGREE = 3
MAX_SEARCH_TERMS = 60
MAX_TERM_COMPLEXITY = 18
MAX_INNER_CONSTANTS = 3
SATURATING_FORMS = ("{x}/({k} + {x})", "1/({k} + {x})", "{x}**2/({k}**2 + {x}**2)")
MAX_SATURATING_INPUTS = 4  # with more inputs, only the saturating terms that the search finds are used
MIN_ANGLE_RANGE = 1.0  # radians; over less, a polynomial fits as well as a sine does
MAX_ANGLE = 30.0  # radians; a larger input is seldom an angle
MAX_PAIRED_ANGLES = 2
LINEAR_TERM_COMPLEXITY = 3  # of c*x


def split_terms(equation: Equation) -> list[Equation]:
    """Return the top-level terms of `equation`."""
    return [_create_term(term.factors, equation.variables) for term in equation.terms]


def expand_brackets(equation: Equation, fixed_offsets: Mapping[str, float] | None = None) -> Equation:
    """Return `equation` multiplied out and freed but for `fixed_offsets`, so that each term can be selected alone."""

    def expand_term(term: Term) -> Iterator[Term]:
        brackets = (factor for factor in term.factors if factor.kind == BRACKET)
        bracket = next((factor for factor in brackets if factor.exponent == 1 and not factor.free), None)
        if bracket is None:
            yield term
            return
        other_factors = tuple(factor for factor in term.factors if factor is not bracket)
        for inner in bracket.argument:
            yield from expand_term(Term(term.coefficient * inner.coefficient, other_factors + inner.factors, True))

    try:
        terms = tuple(expanded for term in equation.terms for expanded in expand_term(term))
        return free_constants(Equation.from_terms(terms, equation.variables), fixed_offsets)
    except EquationError:
        return free_constants(equation, fixed_offsets)


def remove_redundant_abs(equation: Equation, nonnegative_names: Container[str]) -> Equation:
    """Return `equation` with x for abs(x) if x is in `nonnegative_names`. A fit could use the kink to follow noise."""

    def rewrite_factor(factor: Factor) -> Factor:
        if factor.kind != ABS or len(factor.argument) != 1 or not factor.exponent.is_integer():
            return factor
        inner_factors = factor.argument[0].factors
        if all(inner.kind == INPUT and equation.variables[inner.index] in nonnegative_names for inner in inner_factors):
            return factor._replace(kind=BRACKET)
        return factor

    terms = tuple(term._replace(factors=tuple(map(rewrite_factor, term.factors))) for term in equation.terms)
    try:
        return Equation.from_terms(terms, equation.variables)
    except EquationError:
        return equation


def list_common_terms(columns: Mapping[str, Array], input_names: Sequence[str]) -> list[Equation]:
    """Return monomials, saturating terms and sines of `input_names`, over the variables of `columns`.

    Errors in the smoothed rates can hide even these from the search.
    """
    variables = tuple(columns)
    factors = [Factor(INPUT, variables.index(name)) for name in input_names]
    degrees = [degree for degree in range(MAX_DEGREE + 1) if comb(len(factors) + degree, degree) <= MAX_MONOMIALS]
    monomials = (monomial for degree in degrees for monomial in combinations_with_replacement(factors, degree))
    terms = [_create_term(monomial, variables) for monomial in monomials]
    angle_names = []
    for name in input_names if len(input_names) <= MAX_SATURATING_INPUTS else ():
        if np.abs(columns[name]).max() <= MAX_ANGLE and np.ptp(columns[name]) >= MIN_ANGLE_RANGE:
            angle_names.append(name)
        if (median := float(np.median(columns[name]))) > 0:
            forms = [free_constants(parse(form.format(x=name, k=median), variables)) for form in SATURATING_FORMS]
            terms += [term for form in forms for term in split_terms(form)]
            terms += [_multiply_by_input(forms[0], other) for other in input_names if other != name]
    texts = [f"{function}({name})" for name in angle_names for function in ("sin", "cos")]
    texts += [f"sin({first})*cos({second})" for first, second in product(angle_names[:MAX_PAIRED_ANGLES], repeat=2)]
    terms += [_create_term(parse(text, variables).terms[0].factors, variables) for text in texts]
    return terms


def list_candidate_terms(
    current: Sequence[Equation], common: Sequence[Equation], found: Iterable[Equation]
) -> list[Equation]:
    """Return the terms that may join an equation's `current` ones: the `common` ones, and simple `found` ones.

    A current term that is not common is also offered with one factor more, and with one fewer.
    """
    common_hashes, variants = {term.structure_hash for term in common}, []
    linear_inputs = [term.used_variables[0] for term in common if term.complexity == LINEAR_TERM_COMPLEXITY]
    for term in current:
        if term.structure_hash not in common_hashes or _get_inner_constants(term).size:
            factors = term.terms[0].factors
            variants += [_multiply_by_input(term, name) for name in linear_inputs]
            variants += [_create_term(factors[:k] + factors[k + 1 :], term.variables) for k in range(len(factors))]
    simple = _deduplicate_terms(
        term
        for term in (*variants, *found)
        if term.complexity <= MAX_TERM_COMPLEXITY and len(_get_inner_constants(term)) <= MAX_INNER_CONSTANTS
    )
    return _deduplicate_terms([*current, *common, *simple[:MAX_SEARCH_TERMS]])[len(_deduplicate_terms(current)) :]


@lru_cache(maxsize=1024)
def _create_term(factors: tuple[Factor, ...], variables: tuple[str, ...]) -> Equation:
    # Canonical form expands a lone bracket, so the coefficient is set afterwards.
    equation = Equation.from_terms((Term(1.0, factors, True),), variables)
    return Equation.from_terms((equation.terms[0]._replace(coefficient=1.0),), variables)


def _multiply_by_input(term: Equation, name: str) -> Equation:
    return _create_term((*term.terms[0].factors, Factor(INPUT, term.variables.index(name))), term.variables)


def _get_inner_constants(term: Equation) -> Array:
    values: Array = term.tape["value"][term.tape["free"] != 0][1:]
    return values


def _deduplicate_terms(terms: Iterable[Equation]) -> list[Equation]:
    """Keep the first of the terms that have one structure, and inner constants of the same sign and magnitude."""
    distinct: dict[object, Equation] = {}
    for term in terms:
        constants = _get_inner_constants(term)
        magnitudes = np.round(np.log(np.abs(constants) + 1e-300))
        distinct.setdefault((term.structure_hash, *np.sign(constants), *magnitudes), term)
    return list(distinct.values())
