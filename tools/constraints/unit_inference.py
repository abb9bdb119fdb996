"""Infer the units that an equation's constants need for it to be dimensionally consistent."""

import math
from collections.abc import Mapping

from lawsmith.tools.data.unit_parser import UnitExponents, multiply_units
from lawsmith.tools.data.units import Unit
from lawsmith.tools.equation import Equation, Factor, Term
from lawsmith.tools.equation.operators import EXP, INPUT, KIND_DEGREE, LOG, NAMED, WHERE
from lawsmith.tools.equation.tape import Terms, split_arguments, walk_terms

# Besides pint's units, a product may hold these prefixes followed by a name.
CONSTANT_PREFIX = "?"  # the unit of a constant, which is solved for
UNKNOWN_PREFIX = "!"  # the unit of a column that has none

CELSIUS_DIFFERENCE = "delta_degree_Celsius"


def format_constant_units(
    template: Equation, target: str, units: Mapping[str, Unit], values: Mapping[str, float]
) -> dict[str, str]:
    """Return the text of each constant's unit, omitting pure numbers and units that cannot be inferred.

    Args:
        template: the equation, with named constants.
        target: the name of the column that it predicts.
        units: the unit of each column that has one.
        values: the constants' values, needed where a constant is the exponent of a quantity with a unit.
    """
    has_units = not units.keys().isdisjoint((target, *template.used_variables))
    inferred = infer_constant_units(template, units, units.get(target), values) if has_units else {}
    # Only a constant that is a whole term of a sum can be a temperature on the Celsius scale. Any other is in kelvin.
    single_factors = (term.factors[0] for term in walk_terms(template.terms) if len(term.factors) == 1)
    additive = {template.constants[factor.index] for factor in single_factors if factor.kind == NAMED}
    texts = {name: str(unit if name in additive else _replace_celsius(unit)) for name, unit in inferred.items()}
    return {name: text for name, text in texts.items() if text}


def infer_constant_units(
    template: Equation, units: Mapping[str, Unit], target_unit: Unit | None, values: Mapping[str, float]
) -> dict[str, Unit]:
    """Return the unit of each constant for which the columns' units determine one.

    Args:
        template: the equation, with named constants.
        units: the unit of each input that has one.
        target_unit: the unit of the equation's value, if it is known.
        values: the constants' values, needed where a constant is the exponent of a quantity with a unit.
    """
    solver = _UnitSolver(template, units, values)
    solver.infer_sum(template.terms, {UNKNOWN_PREFIX: 1.0} if target_unit is None else target_unit.exponents)
    inferred = {name: _to_unit(solver.substitute_solved({CONSTANT_PREFIX + name: 1.0})) for name in template.constants}
    return {name: unit for name, unit in inferred.items() if unit is not None}


def infer_expression_unit(expression: Equation, units: Mapping[str, Unit]) -> Unit | None:
    """Return the unit of `expression`, or None if the inputs' `units` do not determine it."""
    return _to_unit(_UnitSolver(expression, units, {}).infer_sum(expression.terms))


def _replace_celsius(unit: Unit) -> Unit:
    exponent = unit.exponents.get(CELSIUS_DIFFERENCE, 0)
    return Unit(multiply_units((unit.exponents, 1), ({"kelvin": 1, CELSIUS_DIFFERENCE: -1}, exponent)))


def _to_unit(exponents: UnitExponents) -> Unit | None:
    return None if any(name.startswith((CONSTANT_PREFIX, UNKNOWN_PREFIX)) for name in exponents) else Unit(exponents)


class _UnitSolver:
    """Gaussian elimination: each sum and each function equates two units, which determines one constant's unit."""

    def __init__(self, template: Equation, units: Mapping[str, Unit], values: Mapping[str, float]) -> None:
        self.template = template
        self.units = units
        self.values = values
        self.solved: dict[str, UnitExponents] = {}

    def substitute_solved(self, exponents: UnitExponents) -> UnitExponents:
        def expand_name(name: str) -> UnitExponents:
            return self.substitute_solved(self.solved[name]) if name in self.solved else {name: 1.0}

        return multiply_units(*((expand_name(name), exponent) for name, exponent in exponents.items()))

    def infer_sum(self, terms: Terms, expected: UnitExponents | None = None) -> UnitExponents:
        for term in terms:
            unit = multiply_units(*((self._infer_base(factor), factor.exponent) for factor in term.factors))
            expected = unit if expected is None else expected
            self._equate_units(unit, expected)
        return self.substitute_solved(expected or {})

    def _equate_units(self, left: UnitExponents, right: UnitExponents) -> None:
        ratio = dict(self.substitute_solved(multiply_units((left, 1), (right, -1))))
        if name := next((name for name in ratio if name.startswith(CONSTANT_PREFIX)), None):
            exponent = ratio.pop(name)
            self.solved[name] = multiply_units((ratio, -1 / exponent))

    def _infer_base(self, factor: Factor) -> UnitExponents:
        if factor.kind == INPUT:
            name = self.template.variables[factor.index]
            return self.units[name].exponents if name in self.units else {UNKNOWN_PREFIX + name: 1.0}
        if factor.kind == NAMED:
            return {CONSTANT_PREFIX + self.template.constants[factor.index]: 1.0}
        if factor.kind == WHERE:
            condition, a, b = split_arguments(factor.argument)
            self.infer_sum(condition)
            return self.infer_sum(a + b)
        if not math.isnan(KIND_DEGREE[factor.kind]):
            return multiply_units((self.infer_sum(factor.argument), float(KIND_DEGREE[factor.kind])))
        self.infer_sum(factor.argument, {})
        return multiply_units(*((self._infer_power(term), 1) for term in factor.argument if factor.kind == EXP))

    def _infer_power(self, term: Term) -> UnitExponents:
        """Return the unit of exp(`term`), since the tree holds a**b as exp(b*log(a))."""
        logarithm = next((factor for factor in term.factors if factor.kind == LOG and factor.exponent == 1), None)
        if logarithm is None or not (base := self.infer_sum(logarithm.argument)):
            return {}
        cofactor = term._replace(factors=tuple(factor for factor in term.factors if factor is not logarithm))
        exponent = Equation.from_terms((cofactor,), self.template.variables, self.template.constants)
        if exponent.used_variables or not self.values.keys() >= set(exponent.constants):
            return {UNKNOWN_PREFIX: 1.0}
        return multiply_units((base, float(f"{exponent(self.values).item():.4g}")))
