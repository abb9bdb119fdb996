"""Units of measure and conversions between them. pint does the arithmetic; it is imported on first use, being slow."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.unit_parser import UnitExponents, multiply_units, normalise_unit_text, parse_unit_exponents
from lawsmith.tools.data.unit_symbols import NON_CONVERTIBLE_UNIT
from lawsmith.tools.errors import InputError

DEGREE_UNITS = ("degree", "arcminute", "arcsecond", "grade")
REVOLUTION_UNITS = ("turn", "revolutions_per_minute", "revolutions_per_second")

_OFFSET_SCALES = ("degree_Celsius", "degree_Fahrenheit", "degree_Reaumur")
_MIN_REGISTRY_NAME_LENGTH = 4  # shorter words are symbols, which must be in the curated vocabulary
_LOGARITHMIC_NAME = re.compile(r".*(?:decibel.*|neper|octave|decade)")


@dataclass(frozen=True)
class Unit:
    """A product of powers of pint's units. A value in SI is `scale * value + offset`."""

    exponents: UnitExponents
    offset: float = 0.0  # in kelvin; nonzero only for a Celsius or Fahrenheit temperature

    @cached_property
    def _base_quantity(self) -> Any:
        return _get_registry().Quantity(1.0, _get_registry().UnitsContainer(self.exponents)).to_base_units()

    @property
    def scale(self) -> float:
        """The size of the unit in SI."""
        return float(f"{self._base_quantity.magnitude:.14g}")

    @property
    def dimension(self) -> UnitExponents:
        return dict(self._base_quantity.dimensionality)

    @property
    def si_unit(self) -> "Unit":
        return Unit(dict(self._base_quantity.unit_items()))

    def __str__(self) -> str:
        """Return the unit's symbols, or "" for a pure number."""
        if not self.dimension and self.scale == 1:
            return ""
        return f"{_get_registry().Unit(_get_registry().UnitsContainer(self.exponents)):~C}".replace("Δ", "")


def parse_unit(text: str) -> Unit | None:
    """Return the unit that `text` names, or None if it is unknown, ambiguous or has no linear conversion to SI.

    Symbols come from the curated vocabulary and have their SI meaning, so `C` is the coulomb. Any other unit that pint
    defines can be given by its full name.
    """
    if is_non_convertible_unit(text) or (exponents := parse_unit_exponents(text, _lookup_registry_name)) is None:
        return None
    offset = 0.0
    if any(exponents == {name: 1} for name in _OFFSET_SCALES):
        offset = _get_registry().Quantity(0.0, *exponents).to_base_units().magnitude
    # Inside a product, such as J/°C, a temperature is a difference.
    differences = (({f"delta_{name}" if name in _OFFSET_SCALES else name: 1}, exponents[name]) for name in exponents)
    return Unit(multiply_units(*differences), offset)


def parse_units(texts: Mapping[str, str]) -> dict[str, Unit]:
    """Return `parse_unit` of each of `texts`, under the same keys, omitting those that are None."""
    return {name: unit for name, text in texts.items() if (unit := parse_unit(text))}


def is_non_convertible_unit(text: str) -> bool:
    """Return whether `text` is a logarithmic or arbitrary unit, alone or per another unit: dB, a.u., CFU/mL."""
    numerator, _, denominator = text.strip().replace("\xb5", "u").replace("\u03bc", "u").partition("/")
    if NON_CONVERTIBLE_UNIT.fullmatch(text.strip()) or (not denominator and NON_CONVERTIBLE_UNIT.fullmatch(numerator)):
        return True
    return bool(NON_CONVERTIBLE_UNIT.fullmatch(numerator.strip())) and parse_unit_exponents(denominator) is not None


def is_temperature_difference(text: str) -> bool:
    """Return whether the unit `text` is explicitly a difference, as Δ°C and delta_degF are."""
    return normalise_unit_text(text).startswith("delta_deg")


def compute_conversion_factor(source: Unit, destination: Unit) -> float | None:
    """Return the size of `source` in `destination`, ignoring offsets, or None if they measure different quantities.

    SI treats an angle as a pure number, which would make 60 rpm 6.28 Hz. Here it is 1 Hz, and rad/s does not convert
    to Hz, since the factor may be 1 or 2 pi.
    """
    if source.dimension != destination.dimension:
        return None
    ratio = Unit(multiply_units((source.exponents, 1), (destination.exponents, -1)))
    angle_exponent = ratio.si_unit.exponents.get("radian", 0)
    if angle_exponent != 0 and angle_exponent != sum(ratio.exponents.get(name, 0) for name in REVOLUTION_UNITS):
        return None
    factor = float(ratio._base_quantity.magnitude / math.tau**angle_exponent)
    rounded = float(f"{factor:.10g}")  # pint's chain of products leaves an error in the last digit of 0.001
    return rounded if math.isclose(rounded, factor, rel_tol=1e-14) else factor


def convert_values(values: Array, source_unit: str, target_unit: str, *, is_difference: bool = False) -> Array:
    """Return `values` converted from `source_unit` to `target_unit`.

    Args:
        values: the numbers in `source_unit`.
        source_unit: the text of a unit. One that `parse_unit` does not know converts only to the same text.
        target_unit: the text of the unit to return.
        is_difference: whether temperatures are differences, so that 1 °C is 1 K. They are also if either unit says so.

    Raises:
        InputError: if a unit is unknown, or the two measure different quantities.
    """
    if normalise_unit_text(source_unit) == normalise_unit_text(target_unit):
        return values
    source, target = parse_unit(source_unit), parse_unit(target_unit)
    failure = f"Cannot convert from {source_unit!r} to {target_unit!r}"
    if source is None or target is None:
        raise InputError(f"{failure}: no conversion is known for {source_unit if source is None else target_unit!r}.")
    if (factor := compute_conversion_factor(source, target)) is None:
        raise InputError(f"{failure}: they measure different quantities.")
    if is_difference or is_temperature_difference(source_unit) or is_temperature_difference(target_unit):
        return factor * values
    return factor * values + (source.offset - target.offset) / target.scale


def _lookup_registry_name(word: str) -> str | None:
    """Return pint's name for `word`, if that is a unit's full name with any prefix and plural, and not a symbol."""
    if len(word) < _MIN_REGISTRY_NAME_LENGTH:
        return None
    names = (prefix + name for prefix, name, _ in _get_registry().parse_unit_name(word))
    name = next((name for name in names if word in (name, f"{name}s")), None)
    return None if name is None or _LOGARITHMIC_NAME.fullmatch(name) else name


def _get_registry() -> Any:
    import pint

    return pint.get_application_registry()  # type: ignore[no-untyped-call]
