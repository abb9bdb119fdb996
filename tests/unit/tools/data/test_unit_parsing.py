"""A unit means what a scientist means by it, or nothing."""

import numpy as np
import pint
import pytest

from lawsmith.tools.data.header_units import interpret_header_unit, is_unit
from lawsmith.tools.data.unit_symbols import UNIT_SYMBOLS, UNIT_WORDS
from lawsmith.tools.data.units import convert_values, parse_unit
from lawsmith.tools.errors import InputError

REGISTRY = pint.get_application_registry()

# Each expected unit is in pint's unambiguous syntax, and is evaluated by pint alone.
SPELLINGS = {
    "J/(mol*K)": ["J/mol K", "J/mol·K", "J/mol*K", "J/mol.K", "J/mol-K", "J/molK", "J/mol/K", "J mol-1 K-1"],
    "W/(m*K)": ["W/mK", "W/(mK)", "W/m K", "W/m°C", "Wm-1K-1", "W m⁻¹ K⁻¹", "W m^{-1} K^{-1}", "W/m degC"],
    "W/(m**2*K)": ["W/m2K", "W/m²K", "W/(m^2 K)", "W m -2 K -1"],
    "J/(kg*K)": ["J/kgK", "J/kg°C", "J/(kg °C)", "Jkg-1K-1"],
    "N*m": ["Nm", "N m", "N-m", "N.m", "N·m", "newton metres"],
    "mPa*s": ["mPas", "mPa s", "mPa.s", "cP"],
    "Pa*s": ["Pas", "Pa.s", "kg/ms", "Ns/m2", "kg/m*s"],
    "m/s": ["m s-1", "m/sec", "meters per second"],
    "m/s**2": ["ms-2", "m/s2", "m/s²", "m/s^2", "ms⁻²", "m/s/s"],
    "km/hour": ["km h-1", "kmh-1", "kph", "Km/hr", "kmh"],
    "K": ["deg K", "°K", "degrees Kelvin", "Kelvin", "delta_degC", "Δ°C", "delta_degree_Celsius"],
    "g/cm**3": ["gcm-3", "g/cc", "g/ml", "g cm\N{MINUS SIGN}3"],
    "kg*m**2": ["kg·m²", "kgm2"],
    "mol/dm**3": ["moldm-3", "molL-1", "M", "mol/l"],
    "umol/L": ["µmol/L", "μM", "uM"],
    "mg/kg/day": ["mg/kg/d", "mg kg-1 day-1"],
    "ohm*cm": ["Ωcm", "Ohm cm", "ohm-cm"],
    "kohm": ["kΩ", "kOhm", "Kohm"],
    "kPa": ["KPa", "kpa"],
    "mA*hour/g": ["mAh/g", "mAh g-1"],
    "kW*hour": ["kWh"],
    "K/W": ["KW-1", "°C/W"],
    "1/cm": ["cm-1", "1/cm", "/cm", "cm⁻¹"],
    "1/s": ["cts/s", "counts/s", "cps", "s-1", "Hz"],
    "minute": ["min", "mins", "Minutes"],
    "mV/ms": ["mV/ms"],
    "nV/Hz**0.5": ["nV/Hz^0.5", "nV/Hz^(1/2)"],
    "angstrom": ["Å", "\N{ANGSTROM SIGN}", "Angstroms"],
    "mmHg": ["mm Hg", "mmHg"],
    "percent": ["%"],
    "dimensionless": ["1", "cts", "g/g"],
    "furlong/fortnight": ["furlongs/fortnight"],
}


@pytest.mark.parametrize("expected_text", SPELLINGS)
def test_spellings_of_a_unit_have_its_scale_and_dimension(expected_text):
    expected = REGISTRY.Quantity(1.0, expected_text).to_base_units()
    for text in SPELLINGS[expected_text]:
        unit = parse_unit(text)
        assert unit is not None, text
        assert (unit.dimension, unit.offset) == (dict(expected.dimensionality), 0), text
        assert unit.scale == pytest.approx(expected.magnitude, rel=1e-6), text


@pytest.mark.parametrize("text", ["°C", "℃", "degC", "deg C", "deg. C", "oC", "ºC", "Celsius", "degree_Celsius"])
def test_celsius_has_an_offset(text):
    assert parse_unit(text).offset == pytest.approx(273.15)


def test_every_curated_unit_is_defined_by_pint():
    for name in {*UNIT_SYMBOLS.values(), *UNIT_WORDS.values()}:
        assert REGISTRY.get_name(name) == name


def test_unknown_ambiguous_and_non_convertible_text_is_not_parsed():
    texts = "blorps metrs dB dBm AU a.u. mAU pH %RH wt% ppb U/mg ms-1 µV/mK Nm3 m/s*kg kgs mols N2 V1 OD600 mean max nd"
    for text in [*texts.split(), "m**9**9**9", "m^99", "m^0", "((", "1/0", "", "J/mol K-1", "g/100g", "s x=m"]:
        assert parse_unit(text) is None, text


@pytest.mark.parametrize(
    ("quantity", "text", "expected"),
    [
        ("T", "C", "°C"),
        ("Water temp", "F", "°F"),
        ("q", "C", "C"),
        ("C", "F", "F"),
        ("TIME", "S", "s"),
        ("STRETCH", "MM", "mm"),
        ("LENGTH", "M", "m"),
        ("glucose", "M", "M"),
        ("Time", "H", "h"),
        ("wavelength", "A", "Å"),
        ("I", "A", "A"),
        ("accel", "g", "standard_gravity"),
        ("Force", "lb", "lbf"),
        ("v", "ms-1", "m/s"),
        ("distance", "AU", "astronomical_unit"),
        ("B", "T", "T"),
        ("angle", "deg", "deg"),
    ],
)
def test_the_column_name_settles_an_ambiguous_symbol(quantity, text, expected):
    assert interpret_header_unit(quantity, text) == expected


def test_an_unsettled_symbol_in_a_header_has_no_unit():
    headers = """inlet:C, c:J/g C, k:ms-1, A280:AU, Temp:deg, Temp:min, flow:in, Time:m, rho:T, x:t, POWER:MW, CONC:MM,
        conc:N, p:lb/in2, dose:rad, yield:G/L, score:point, fuel:gallon, sample:cup, road:grade"""
    for header in headers.split(","):
        assert parse_unit(interpret_header_unit(*header.strip().split(":"))) is None, header


def test_ambiguous_and_non_convertible_units_still_identify_a_units_row():
    assert all(map(is_unit, ["C", "ms-1", "AU", "pH", "%RH", "dB", "CFU/mL", "MM"]))
    assert not any(map(is_unit, ["x", "mean", "point", "value"]))


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("s", "min", 1),
        ("°C", "K", 333.15),
        ("°C", "°F", 140),
        ("Δ°C", "°F", 108),
        ("rpm", "Hz", 1),
        ("rpm", "rad/s", 2 * np.pi),
        ("deg", "rad", np.pi / 3),
        ("blorps", "blorps", 60),
    ],
)
def test_convert_values(source, target, expected):
    assert convert_values(np.array([60.0]), source, target) == pytest.approx(expected)


@pytest.mark.parametrize(("source", "target"), [("s", "m"), ("rad/s", "Hz"), ("deg", "%"), ("dB", "W"), ("s", "ms-1")])
def test_convert_values_rejects_incompatible_units(source, target):
    with pytest.raises(InputError, match="Cannot convert"):
        convert_values(np.ones(1), source, target)
