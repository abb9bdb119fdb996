"""Convert a column to kelvin or radians, in which laws are short, or to SI, where constants must be dimensionless."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.units import DEGREE_UNITS, Unit, parse_units

KELVIN_SUFFIX = "K"
RADIAN_SUFFIX = "rad"
SI_SUFFIX = "SI"

# `Unit.scale` is rounded to 14 digits. These factors keep all of theirs, so that an exact law stays exact.
_EXACT_FACTORS = (5 / 9, math.pi / 180)


@dataclass(frozen=True)
class ColumnConversion:
    """Defines the column `name` as scale*source + offset."""

    source: str
    name: str
    scale: float = 1.0
    offset: float = 0.0
    unit: Unit | None = None  # of the converted column
    suffix: str = ""  # one of the suffixes above, for a conversion of units

    @property
    def expression(self) -> str:
        """The converted column in terms of its source, with every digit."""
        return f"{self.scale!r}*{self.source} + {self.offset!r}"

    @property
    def inverse_expression(self) -> str:
        return f"({self.name} - {self.offset!r})/{self.scale!r}"

    def convert_values(self, values: Array) -> Array:
        """Return `values` of the source column as values of the converted one."""
        return self.scale * values + self.offset

    def format_definition(self) -> str:
        scaled = f"{self.scale:.10g}*{self.source}".removeprefix("1*")
        return f"{self.name} = {scaled}" + (f" + {self.offset:.10g}" if self.offset else "")


def find_conversion(source: str, unit: Unit, to_si: bool, make_name: Callable[[str], str]) -> ColumnConversion | None:
    """Return the conversion of a column to kelvin, to SI or to radians, or None if it needs none.

    Args:
        source: the column's name.
        unit: its unit. A temperature is converted as an absolute one only if `unit.offset` is set.
        to_si: whether every unit is converted to SI.
        make_name: returns the name of the converted column, given the suffix for its unit.
    """
    if unit.offset:
        suffix, new_unit = KELVIN_SUFFIX, unit.si_unit
    elif to_si and unit.scale != 1:
        suffix, new_unit = RADIAN_SUFFIX if unit.exponents.keys() <= set(DEGREE_UNITS) else SI_SUFFIX, unit.si_unit
    elif not unit.exponents.keys().isdisjoint(DEGREE_UNITS):
        exponents = {name: exponent for name, exponent in unit.exponents.items() if name not in DEGREE_UNITS}
        suffix, new_unit = RADIAN_SUFFIX, replace(unit, exponents=exponents)
    else:
        return None
    ratio = unit.scale / new_unit.scale
    scale = next((factor for factor in _EXACT_FACTORS if math.isclose(ratio, factor, rel_tol=1e-12)), ratio)
    return ColumnConversion(source, make_name(suffix), scale, unit.offset, new_unit, suffix)


def compute_fixed_offsets(units: Mapping[str, str]) -> dict[str, float]:
    """Return, for each Celsius or Fahrenheit column in `units`, the offset that makes it an absolute temperature.

    In `T + 273.15` the number comes from the conversion to kelvin, so a refit must hold it fixed.
    """
    return {name: unit.offset / unit.scale for name, unit in parse_units(units).items() if unit.offset}
