"""Validate a unit that the user typed, and convert a column to the unit in which it is needed."""

import difflib
import re

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_names import split_unit
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.header_units import TEMPERATURE, UNCERTAIN_MARK, interpret_header_unit
from lawsmith.tools.data.unit_symbols import UNIT_SYMBOLS, UNIT_WORDS
from lawsmith.tools.data.units import convert_values, is_non_convertible_unit, parse_unit
from lawsmith.tools.errors import InputError

# Temperatures within this of the fitted range are plausible. It exceeds the 18 K between 0 °C and 0 °F.
PLAUSIBLE_MARGIN_KELVIN = 40.0

_DIFFERENCE_NAME = re.compile(
    r"^[dD]_?T(?![a-z]{2})|[Δ∆]|(?i:delta|(?<![a-z])(?:diff\w*|rise|change|increase|decrease|drop|excess|anomaly|shift"
    r"|depression|elevation|range|err(?:or)?|sd)(?![a-z]))"
)


def validate_typed_unit(quantity: str, text: str) -> str:
    """Return the unit `text` that the user typed for the column or constant `quantity`.

    Symbols have their SI meaning, except that `C` and `F` for a temperature are scales of temperature.

    Raises:
        InputError: if the unit is unknown or ambiguous.
    """
    text = text.strip()
    if text in ("C", "F") and (interpretation := interpret_header_unit(quantity, text)).startswith("°"):
        return interpretation
    if is_non_convertible_unit(text) or parse_unit(text):
        return text
    if "=" in text:
        advice = "Separate several units with commas, as in t=s,x=m."
    elif suggestions := difflib.get_close_matches(text, [*UNIT_WORDS, *UNIT_SYMBOLS], n=1, cutoff=0.8):
        advice = f"Did you mean {suggestions[0]!r}?"
    else:
        advice = (
            "Write it like m/s^2 or J/(mol*K), or by its full name; 1 is a pure number, and a.u. an arbitrary unit."
        )
    raise InputError(f"The unit {text!r} of {quantity} is unknown or ambiguous. {advice}")


def convert_column(values: Array, header: str, unit: str, spec: ColumnSpec) -> Array:
    """Return `values`, which are the column `header` in `unit`, in the unit of `spec`.

    Raises:
        InputError: if the units are not convertible, or it is unclear whether temperatures are differences.
    """
    assert spec.unit is not None
    try:
        absolute = convert_values(values, unit, spec.unit)
    except InputError as error:
        raise InputError(f"Column {header!r} must be in the unit of the fitted data. {error}") from None
    difference = convert_values(values, unit, spec.unit, is_difference=True)
    quantity = split_unit(header)[0]
    if np.array_equal(absolute, difference, equal_nan=True) or _DIFFERENCE_NAME.search(quantity):
        return difference
    may_be_absolute, may_be_difference = _is_plausible(absolute, spec), _is_plausible(difference, spec)
    if TEMPERATURE.search(quantity) and (may_be_absolute or not may_be_difference):
        return absolute
    if not TEMPERATURE.search(quantity) and may_be_absolute != may_be_difference:
        return absolute if may_be_absolute else difference
    raise InputError(
        f"Column {header!r} is in {unit} and the fitted data was in {spec.unit}, but it could hold temperatures or "
        f"differences of them, which convert differently. Convert it to {spec.unit}."
    )


def convert_sigma(sigma: Array, sigma_spec: ColumnSpec, y: Array, target_spec: ColumnSpec) -> tuple[Array, str | None]:
    """Return standard deviations in the target's unit, with a note if they were converted.

    Args:
        sigma: the values of the column `sigma_spec`. Percentages are relative, unless the target is in percent too.
        sigma_spec: their column. Without a unit they are in the target's.
        y: the values of the target.
        target_spec: its column.

    Raises:
        InputError: if `sigma` is the target itself, or its unit is not convertible.
    """
    name, unit, target_unit = sigma_spec.header, sigma_spec.unit, target_spec.unit
    if np.array_equal(sigma, y):
        raise InputError(f"sigma must be the target's standard deviation, but {name!r} holds the target itself.")
    if unit is None or unit == target_unit:
        return sigma, None
    if unit == "%" and not _is_percentage(target_unit):
        return np.abs(y) * sigma / 100, f"Read {name!r} as a percentage of {target_spec.header!r}."
    if target_unit is None:
        return sigma, None
    if unit.endswith(UNCERTAIN_MARK):  # the name `sd` does not settle what C is, but the target's name may
        unit = interpret_header_unit(split_unit(target_spec.header)[0], unit.removesuffix(UNCERTAIN_MARK))
    try:
        converted = convert_values(sigma, unit, target_unit, is_difference=True)
    except InputError as error:
        raise InputError(f"sigma {name!r} must be in the unit of the target {target_spec.header!r}. {error}") from None
    return converted, None if np.array_equal(converted, sigma) else f"Converted {name!r} from {unit} to {target_unit}."


def _is_percentage(unit: str | None) -> bool:
    return unit is not None and ("%" in unit or unit.lower() in ("percent", "pct"))


def _is_plausible(temperatures: Array, spec: ColumnSpec) -> bool:
    """Return whether the median of `temperatures` is near the fitted range. Without a range, anything is."""
    unit = parse_unit(spec.unit or "")
    if spec.fitted_range is None or unit is None:
        return True
    low, high = spec.fitted_range
    margin = max((high - low) / 2, PLAUSIBLE_MARGIN_KELVIN / unit.scale)
    return bool(low - margin <= np.nanmedian(temperatures) <= high + margin)
