"""Recognise the user's known constants in an equation's numbers: 2.006*sqrt(L) is 6.283*sqrt(L/g).

The search fits every coefficient, so it uses known constants only to balance units.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

from lawsmith.tools.constraints.dimensions import compute_dimension_vectors, find_products
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.constraints.unit_inference import infer_constant_units
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.units import Unit
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.statistics.assessment import Estimate, Uncertainty

MATCH_Z_SCORE = 3  # a product matches a fitted number within so many standard errors
MIN_RELATIVE_TOLERANCE = 1e-8
UNIQUENESS_FACTOR = 3  # no second match may lie within this multiple of the tolerance
CANDIDATE_EXPONENTS = (1.0, -1.0, 0.5, -0.5, 2.0, -2.0)
SIMPLE_NUMBERS = (
    *(1.0, math.pi, 1 / math.pi),
    *(number**sign for integer in (2, 3, 4) for number in (integer, integer * math.pi) for sign in (1, -1)),
)


def substitute_known_constants(equation: Equation, uncertainty: Uncertainty | None, symbols: SymbolTable) -> Equation:
    """Return `equation` with each known constant where its unit is needed, or else where it leaves a simple number.

    Args:
        equation: over the searched inputs.
        uncertainty: the standard errors of its numbers, which set the tolerance of a match by value.
        symbols: supplies the known constants and the units.
    """
    known = {name: value for name, value in symbols.known_constants.items() if value}
    if not known:
        return equation
    variables = (*equation.variables, *known)
    freed = Equation.from_terms(_free_coefficients(equation.terms), equation.variables)
    template, values = freed.extract_constants(generate_unused_names(variables))
    units = symbols.effective_units
    required_units = infer_constant_units(template, units, units.get(symbols.target.name), values)
    known_units = {name: units[name] for name in known if name in units}
    replacements: dict[str, Equation] = {}
    for name, value in values.items():
        exponents = _match_by_unit(required_units[name], known_units) if name in required_units else None
        if exponents is None:
            candidates = {key: known[key] for key in known if name not in required_units or key not in units}
            exponents = _match_by_value(value, _get_relative_tolerance(value, uncertainty), candidates)
        if any(known[key] < 0 and not exponent.is_integer() for key, exponent in exponents.items()):
            exponents = {}
        replacements[name] = _parse_product(repr(value / _evaluate_product(exponents, known)), exponents, variables)
    return template.substitute(replacements, variables)


def factor_out_known_constants(uncertainty: Uncertainty, searched: Problem, symbols: SymbolTable) -> Uncertainty:
    """Return `uncertainty` with dimensionless fitted constants, under strict units: c0*L becomes c0*L/g.

    Args:
        uncertainty: of an equation over the searched inputs. The known constants are added to it with no error.
        searched: the problem that was searched.
        symbols: supplies the known constants and the units.
    """
    units, known = symbols.effective_units, symbols.known_constants
    known_units = {name: units[name] for name, value in known.items() if value > 0 and name in units}
    # A named law may have a parameter of the same name, as the pendulum has g.
    if not (symbols.has_strict_units and known_units) or known.keys() & uncertainty.constants.keys():
        return uncertainty
    template = parse(uncertainty.template, searched.variables)
    values = {name: estimate.value for name, estimate in uncertainty.constants.items()}
    user_template = searched.constraints and searched.constraints.template
    replacements, estimates, scales = {}, dict(uncertainty.constants), dict.fromkeys(values, 1.0)
    for name, unit in infer_constant_units(template, units, units.get(symbols.target.name), values).items():
        if user_template and name in user_template.constants:
            continue
        if exponents := _match_by_unit(unit, known_units):
            replacements[name] = _parse_product(name, exponents, ())
            scales[name] = _evaluate_product(exponents, known)
            estimates[name] = Estimate(*(number and number / scales[name] for number in astuple(estimates[name])))
            estimates |= {key: Estimate(known[key], 0.0, known[key], known[key]) for key in exponents}
    rows = [[entry / scale for entry, scale in zip(row, scales.values(), strict=True)] for row in uncertainty.shifts]
    return replace(
        uncertainty,
        template=template.substitute(replacements).text(),
        constants=estimates,
        shifts=[row + [0.0] * (len(estimates) - len(row)) for row in rows],
        divisors={
            parse(text, searched.variables).substitute(replacements).text(): is_positive
            for text, is_positive in uncertainty.divisors.items()
        },
    )


def _parse_product(coefficient: str, exponents: Mapping[str, float], variables: Sequence[str]) -> Equation:
    return parse("*".join([coefficient, *(f"{name}**{exponent!r}" for name, exponent in exponents.items())]), variables)


def _evaluate_product(exponents: Mapping[str, float], values: Mapping[str, float]) -> float:
    return float(math.prod(values[name] ** exponent for name, exponent in exponents.items()))


def _free_coefficients(terms: Terms) -> Terms:
    """Mark every coefficient but 1 as fitted, since a snapped one may hold a known constant too. No exponent does."""
    return tuple(
        term._replace(
            factors=tuple(
                factor._replace(free=False, argument=_free_coefficients(factor.argument)) for factor in term.factors
            ),
            free=term.free or abs(term.coefficient) != 1,
        )
        for term in terms
    )


def _match_by_unit(required_unit: Unit, known_units: Mapping[str, Unit]) -> dict[str, float] | None:
    vectors = compute_dimension_vectors({**known_units, "": required_unit})
    return next(find_products(vectors.pop(""), vectors), None) or None


def _match_by_value(value: float, tolerance: float, known: Mapping[str, float]) -> dict[str, float]:
    """Return the exponents of the only product of one or two `known` constants that is a simple multiple of `value`."""
    magnitudes = {name: math.log(abs(number)) for name, number in known.items()}
    for size in (1, 2):
        matches = []
        for names in itertools.combinations(known, size):
            for exponents in itertools.product(CANDIDATE_EXPONENTS, repeat=size):
                log_product = sum(exponent * magnitudes[name] for name, exponent in zip(names, exponents, strict=True))
                matches += [
                    (abs(math.log(value / simple) - log_product), names, exponents) for simple in SIMPLE_NUMBERS
                ]
        matches.sort()
        if matches and matches[0][0] < tolerance < matches[1][0] / UNIQUENESS_FACTOR:
            return dict(zip(*matches[0][1:], strict=True))
    return {}


def _get_relative_tolerance(value: float, uncertainty: Uncertainty | None) -> float:
    estimates = uncertainty.constants.values() if uncertainty else ()
    errors = [estimate.stderr or 0.0 for estimate in estimates if math.isclose(abs(estimate.value), value)]
    return max(MIN_RELATIVE_TOLERANCE, MATCH_Z_SCORE * max(errors, default=0.0) / value)
