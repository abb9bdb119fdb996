"""State the law in the user's terms: with converted and derived columns, known constants, the template and units."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from lawsmith.tools.constraints.column_transform import ColumnTransform
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.constraints.template_fit import express_in_template
from lawsmith.tools.constraints.unit_inference import infer_constant_units
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.equation.parser import normalise_source
from lawsmith.tools.preparation.known_constants import factor_out_known_constants, substitute_known_constants
from lawsmith.tools.statistics.assessment import Uncertainty

STATEMENT_DIGITS = 6


@dataclass(frozen=True)
class Statement:
    """Stored with a run, so the field names are part of the result format."""

    law: str
    where: list[str] = field(default_factory=list)  # the definition of each name in the law that is not a column
    units: dict[str, str] = field(default_factory=dict)  # of the fitted constants, omitting pure numbers


def compose_statement(
    equation: Equation,
    uncertainty: Uncertainty | None,
    searched: Problem,
    symbols: SymbolTable,
    transform: ColumnTransform,
    template_text: str | None,
) -> Statement:
    """Return the statement of a law.

    Args:
        equation: the selected equation, over the searched inputs.
        uncertainty: its constants and their errors, if they are known.
        searched: the problem that was searched.
        symbols: supplies the definitions, known constants and units.
        transform: supplies the allowed sinusoid.
        template_text: the user's template as it was written, if there is one.
    """
    law = transform.rewrite_sinusoids(substitute_known_constants(equation, uncertainty, symbols)).text(STATEMENT_DIGITS)
    bindings = _format_template_bindings(equation, searched, symbols, transform) if template_text else []
    if template_text and bindings:
        law = normalise_source(template_text).rpartition("=")[2].strip()
    lines = [f"{searched.target} = {law}", *bindings]
    for name, definition in reversed(symbols.definitions.items()):  # a definition may use earlier ones
        if any(name in re.findall(r"\w+", line) for line in lines):
            lines.append(definition)
    units = {}
    if uncertainty:
        uncertainty = factor_out_known_constants(uncertainty, searched, symbols)
        values = {name: estimate.value for name, estimate in uncertainty.constants.items()}
        known = [name for name in symbols.known_constants if name in values and symbols.has_strict_units]
        units = _format_units(parse(uncertainty.template, (*searched.variables, *known)), values, symbols)
        units |= {name: str(symbols.units[name]) for name in known}
    return Statement(lines[0], lines[1:], units)


def _format_template_bindings(
    equation: Equation, searched: Problem, symbols: SymbolTable, transform: ColumnTransform
) -> list[str]:
    """Return a line for each placeholder and each constant of the user's template."""
    template = searched.constraints and searched.constraints.template
    if not template or not (template_fit := express_in_template(equation, searched)):
        return []
    values, lines = template_fit.fit.values, []
    for name, inputs in template.placeholders.items():
        binding = transform.rewrite_sinusoids(template_fit.bindings[name].substitute(values))
        lines.append(f"{name}({', '.join(inputs)}) = {binding.text(STATEMENT_DIGITS)}")
    units = _format_units(template_fit.fit.template, values, symbols)
    constants = (name for name in template.constants if name in values)
    return lines + [f"{name} = {values[name]:.{STATEMENT_DIGITS}g} {units.get(name, '')}".strip() for name in constants]


def _format_units(template: Equation, values: Mapping[str, float], symbols: SymbolTable) -> dict[str, str]:
    units = symbols.effective_units
    inferred = infer_constant_units(template, units, units.get(symbols.target.name), values) if symbols.units else {}
    return {name: str(unit) for name, unit in inferred.items() if str(unit)}
