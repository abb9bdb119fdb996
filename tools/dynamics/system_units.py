"""The units of the constants of a given system of ODEs."""

from collections.abc import Mapping

from lawsmith.tools.constraints.unit_inference import format_constant_units, infer_expression_unit
from lawsmith.tools.data.units import parse_units
from lawsmith.tools.dynamics.ode_system import OdeSystem

OUTPUT_NAME = "the output"  # not an identifier, so it is no variable's name


def format_system_units(
    system: OdeSystem, time: str, column_units: Mapping[str, str], values: Mapping[str, float]
) -> dict[str, str]:
    """Return the unit of each constant for which one of the equations determines it.

    Args:
        system: its equations and initial values.
        time: the name of the time column.
        column_units: by name.
        values: of the constants.
    """
    state_units = add_velocity_units(column_units, system.velocities, time)
    for state, value in system.initial_values.items():
        if value.used_variables and not value.constants:
            state_units.setdefault(state, str(infer_expression_unit(value, parse_units(state_units)) or ""))
    # A unit that does not depend on those of the unmeasured states is the same whichever they are taken to have.
    state_units = {name: unit for name, unit in state_units.items() if unit}
    first, second = (
        _infer_units(system, time, dict.fromkeys(system.rates, default) | state_units, values)
        for default in ("A", "cd")
    )
    return {name: unit for name, unit in first.items() if second.get(name) == unit}


def _infer_units(
    system: OdeSystem, time: str, state_units: Mapping[str, str], values: Mapping[str, float]
) -> dict[str, str]:
    units: dict[str, str] = {}
    for state, rate in system.rates.items():
        rate_unit = format_rate_unit(state_units, state, time)
        for template, unit in ((rate, rate_unit), (system.initial_values[state], state_units.get(state))):
            parsed_units = parse_units({**state_units, **({OUTPUT_NAME: unit} if unit else {})})
            units = format_constant_units(template, OUTPUT_NAME, parsed_units, values) | units
    return units


def format_rate_unit(units: Mapping[str, str], state: str, time: str) -> str | None:
    """Return the unit of the derivative of `state` by `time`, if both have `units`."""
    return f"({units[state]})/({units[time]})" if {state, time} <= units.keys() else None


def add_velocity_units(units: Mapping[str, str], velocities: Mapping[str, str], time: str) -> dict[str, str]:
    """Return `units` with those of the `velocities` (position -> velocity) by `time`."""
    rate_units = {velocity: format_rate_unit(units, position, time) for position, velocity in velocities.items()}
    return {**units, **{name: unit for name, unit in rate_units.items() if unit}}
