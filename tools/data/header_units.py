"""Interpret a unit that a file gives for a column, where the same symbol means different things in different fields."""

import re

from lawsmith.tools.data.unit_parser import normalise_unit_text, parse_unit_exponents
from lawsmith.tools.data.units import is_non_convertible_unit, parse_unit

# Appended to a unit whose meaning in a file is uncertain, so that `parse_unit` does not give it its SI meaning.
UNCERTAIN_MARK = "?"


def _compile_quantity(words: str, symbols: str = "") -> re.Pattern[str]:
    """Return a pattern for the name of a column that holds one of `words`, or is one of `symbols` with a subscript."""
    word_pattern = rf"(?i:(?<![a-z])(?:{words})s?(?![a-z]))"
    return re.compile(word_pattern + (rf"|^(?:[dΔ]|delta_?)?(?:{symbols})(?:\d*|[_ ].*)$" if symbols else ""))


TEMPERATURE = _compile_quantity(r"\w*temp|temperature|dew ?point|tm(?:in|ax|ean)", r"T[a-z]{0,4}|t|θ|theta")
_TEMPERATURE_WORD = _compile_quantity(r"temp|temperature")
_TIME = _compile_quantity("time|duration|period|delay|lifetime|age", "t|tau|τ")
_TIME_WORD = _compile_quantity("time|duration|period|delay")
_LENGTH_WORDS = (
    "length|wavelength|lambda|distance|dist|height|width|depth|radius|diameter|thickness|position|displacement|spacing"
    "|extension|elongation|stretch|deflection|altitude|elevation|separation|axis|size|rainfall|precipitation"
)
_LENGTH_WORD = _compile_quantity(_LENGTH_WORDS, "λ")
_LENGTH = _compile_quantity(_LENGTH_WORDS, "[xyzrRdDhlLwλ]")
_MASS = _compile_quantity("mass|weight|load|payload|yield|emission|production", "[mMW]")
_FORCE_WORD = _compile_quantity("force|thrust|tension|drag|lift", "F")
_SPEED = _compile_quantity("speed|velocity|vel|wind", "[vu][xyz]?")
_ACCELERATION_WORD = _compile_quantity(r"acc|accel\w*|vibration|shock|rcf|centrifug\w*", "a[xyz]")
_CHARGE = _compile_quantity("charge", "[qQe]")
_CAPACITANCE = _compile_quantity("capacitance|capacitor|capacity", "C")
_CONDUCTANCE = _compile_quantity("conductance|admittance|susceptance|transconductance", "[GgY]")
_INDUCTANCE = _compile_quantity("inductance|inductor", "[LM]")
_MAGNETIC_FIELD = _compile_quantity(r"field|flux|induction|magnet\w*", "[BH][xyz]?|[μu]0H")
_CONCENTRATION_WORD = _compile_quantity("conc|concentration|normality|count|sample|number")
_PRESSURE = _compile_quantity("pressure|stress|strength|modulus", "[pP]")
_DOSE = _compile_quantity("dose")
_STATISTIC_OF_OTHER_QUANTITY = _compile_quantity(
    f"temp|temperature|pressure|humidity|speed|velocity|voltage|current|force|mass|weight|{_LENGTH_WORDS}"
)
_ANY = re.compile("")

# For each symbol, the unit under the first pattern that matches the column's name. None, or no match, is uncertain.
_INTERPRETATIONS: dict[str, dict[re.Pattern[str], str | None]] = {
    "C": {_CHARGE: "C", TEMPERATURE: "°C"},
    "F": {_CAPACITANCE: "F", TEMPERATURE: "°F"},
    "S": {_TIME: "s", _CONDUCTANCE: "S"},
    "MS": {_TIME: "ms"},
    "H": {_TIME: "h", _INDUCTANCE: "H"},
    "T": {_MAGNETIC_FIELD: "T"},
    "G": {_MAGNETIC_FIELD: "G", _ACCELERATION_WORD: "standard_gravity", _MASS: "g"},
    "M": {_LENGTH_WORD: "m", _LENGTH: None, _ANY: "M"},
    "MM": {_LENGTH: "mm"},
    "A": {_LENGTH_WORD: "Å", _LENGTH: None, _ANY: "A"},
    "N": {_CONCENTRATION_WORD: None, _ANY: "N"},
    "m": {_TIME_WORD: None, _CONCENTRATION_WORD: None, _ANY: "m"},
    "g": {_ACCELERATION_WORD: "standard_gravity", _FORCE_WORD: "gf", _ANY: "g"},
    "kg": {_FORCE_WORD: "kgf", _ANY: "kg"},
    "kg/cm2": {_PRESSURE: "kgf/cm2"},
    "t": {_MASS: "t"},
    "in": {_LENGTH: "in"},
    "pc": {_LENGTH: "pc"},
    "mb": {_PRESSURE: "mbar"},
    "min": {_TIME: "min", _STATISTIC_OF_OTHER_QUANTITY: None, _ANY: "min"},
    "rad": {_DOSE: None, _ANY: "rad"},
    **{text: {_FORCE_WORD: "lbf", _MASS: "lb"} for text in ("lb", "lbs")},
    **{text: {_LENGTH: "astronomical_unit"} for text in ("AU", "au")},
    **{text: {_SPEED: "m/s"} for text in ("ms-1", "ms^-1", "M/S")},
    **{text: {_TEMPERATURE_WORD: None, _ANY: text} for text in ("°", "deg", "Deg", "DEG", "degree", "degrees")},
}

# Inside a product the column's name does not settle these symbols: J/g C, G/L, lb/in2.
_UNCERTAIN_IN_PRODUCT = re.compile(r"(?<![^\W\d])(?:[CFGHS]|lbs?)(?![^\W\d])")
_CERTAIN_PRODUCTS = ("N/C", "C/m2", "C/m^2", "C/m3", "C/m^3", "C/kg", "C/mol", "F/m", "H/m", "S/m", "S/cm", "lb/ft3")
# Where a header is all capitals, M may be mega, milli, molar or the metre.
_UNCERTAIN_IN_CAPITALS = re.compile(r"(?!MIN$|RPM$|MPH$).*M.*")
_MIN_CAPITALISED_WORD_LENGTH = 4  # shorter names, such as EMF and ATP, are acronyms


def interpret_header_unit(quantity: str, text: str) -> str:
    """Return the unit as `parse_unit` must read it: `C` is `°C` for a temperature, and `C?` if it could be either.

    Args:
        quantity: the column's header without its unit.
        text: the unit as it is written in the header, the units row or the cells.
    """
    normalised = normalise_unit_text(text)
    if normalised in _INTERPRETATIONS:
        interpretation = next(
            (unit for pattern, unit in _INTERPRETATIONS[normalised].items() if pattern.search(quantity)), None
        )
    else:
        is_capitalised = len(quantity) >= _MIN_CAPITALISED_WORD_LENGTH and quantity.isupper() and text.isupper()
        is_uncertain = (
            parse_unit_exponents(text) is None
            or (_UNCERTAIN_IN_PRODUCT.search(normalised) and normalised not in _CERTAIN_PRODUCTS)
            or (is_capitalised and _UNCERTAIN_IN_CAPITALS.fullmatch(text))
        )
        interpretation = None if is_uncertain else text
    return interpretation or text + UNCERTAIN_MARK * (parse_unit(text) is not None)


def is_unit(text: str) -> bool:
    """Return whether `text` looks like a unit, even if its meaning is ambiguous or it has no conversion to SI."""
    return (
        normalise_unit_text(text) in _INTERPRETATIONS
        or is_non_convertible_unit(text)
        or parse_unit_exponents(text) is not None
    )
