"""The units of the parameters of a grouped or ODE law."""

from collections.abc import Mapping
from dataclasses import replace

from lawsmith.agent.result.law import Law
from lawsmith.tools.data.units import parse_units
from lawsmith.tools.equation import Equation
from lawsmith.tools.preparation import format_constant_units

OUTPUT_NAME = "the output"  # not an identifier, so it is no variable's name


def add_parameter_units(law: Law, template: Equation, units: Mapping[str, str], output_unit: str | None) -> Law:
    """Return `law` with the unit of each parameter that has the same one in every group.

    Args:
        law: whose parameters have no units yet.
        template: its form. An exponent that differs by group gives a constant another unit in each group.
        units: of the variables, by name.
        output_unit: of the template's value: the target, or for an ODE its rate.
    """
    parsed_units = parse_units({**units, **({OUTPUT_NAME: output_unit} if output_unit else {})})
    units_by_group = {}
    for group in {parameter.group for parameter in law.parameters} - {None} or {None}:
        values = {item.name: item.estimate.value for item in law.parameters if item.group in (None, group)}
        units_by_group[group] = format_constant_units(template, OUTPUT_NAME, parsed_units, values)
    parameters = []
    for parameter in law.parameters:
        groups = [group for group in units_by_group if parameter.group in (None, group)]
        distinct_units = {units_by_group[group].get(parameter.name, "") for group in groups}
        parameters.append(replace(parameter, unit=distinct_units.pop() if len(distinct_units) == 1 else ""))
    return replace(law, parameters=parameters)
