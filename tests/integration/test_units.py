"""Units: read, converted, carried by constants, and enforced."""

import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scripted import ScriptedModel

import lawsmith
from lawsmith.cli import main
from lawsmith.tools.data.units import parse_unit
from lawsmith.tools.equation import parse
from lawsmith.tools.solvers import Scored
from lawsmith.tools.statistics.intervals import compute_critical_value, compute_intervals

U, V, W = np.random.default_rng(0).uniform(size=(3, 60))
NOISE = np.random.default_rng(1).normal(size=60)
CELSIUS = 10 + 80 * U


def discover_last_column(table, rounds=0, **options):
    return lawsmith.discover(
        table, list(table)[-1], rounds=rounds, time=None, jobs=1, **{"named_laws": False} | options
    )


@pytest.mark.parametrize(
    ("header", "column", "conversion"),
    [
        ("T [°C]", CELSIUS, "T_K = T_C + 273.15"),
        ("T [°F]", 1.8 * CELSIUS + 32, "T_K = 0.5555555556*T_F + 255.3722222"),
    ],
)
def test_any_scale_of_temperature_gives_the_law_in_kelvin(header, column, conversion):
    table = {header: column, "V [m^3]": 1 + V, "p [Pa]": 8.314 * (CELSIUS + 273.15) / (1 + V)}
    result = discover_last_column(table)
    statement = result.record.statement
    assert (result.verdict, statement.law, statement.where) == ("exact", "p_Pa = 8.314*T_K/V_m_3", [conversion])
    assert any(conversion in note for note in result.record.notes)
    assert parse_unit(statement.units["c0"]).dimension == parse_unit("J/K").dimension
    assert result.predict(table) == pytest.approx(table["p [Pa]"])


def test_a_target_in_celsius_is_predicted_in_celsius():
    table = {"P": 100 + 800 * U, "T": 64.8 * (100 + 800 * U) ** 0.25 - 273.15}
    result = discover_last_column(table, units={"P": "W", "T": "degC"})
    assert result.record.statement.law == "T_K = 64.8*P**(1/4)"
    assert result.predict(table) == pytest.approx(table["T"])
    assert result.intervals(table).low == pytest.approx(table["T"], abs=1e-5)


@pytest.mark.parametrize(("header", "scale", "is_strict"), [("dT (°C)", 1, False), ("x (°F)", 1.8, True)])
def test_an_input_that_is_a_temperature_difference_gets_no_offset(header, scale, is_strict):
    table = {"m (kg)": 1 + 4 * V, header: scale * CELSIUS, "Q (J)": 4180 * (1 + 4 * V) * CELSIUS * (1 + 0.01 * NOISE)}
    options = {"dimensionless_constants": True, "constants": {"c": "4180 J/kg K"}} if is_strict else {}
    result = discover_last_column(table, 1, **options)
    assert len(result.equation.terms) == 1 and "+" not in result.record.equation
    assert result.predict({"m": [2], header: [10 * scale]}) == pytest.approx(83_600, rel=0.01)


@pytest.mark.parametrize(
    "compute_rise", [np.sqrt, lambda power: 40 * power / (300 + power)], ids=["root", "saturation"]
)
def test_a_target_that_is_a_temperature_difference_gets_no_offset(compute_rise):
    power = 100 + 800 * U
    result = discover_last_column(
        {"P (W)": power, "y (°C)": compute_rise(power) * (1 + 0.005 * NOISE)}, named_laws=True
    )
    assert result.record.statement.law.startswith("y_C = ")
    assert result.predict({"P": [0]}) == 0


def test_a_form_that_absorbs_any_offset_is_no_evidence_for_kelvin():
    rng = np.random.default_rng(1)
    power = 1 + 50 * rng.uniform(size=(2, 25))[0]
    result = discover_last_column({"P": power, "y (°C)": 5 * np.log(power) + 20 + 0.3 * rng.normal(size=25)})
    assert result.record.statement.law.startswith("y_C = ")


def test_the_intercept_of_a_line_is_at_zero_celsius():
    result = discover_last_column({"T (°C)": CELSIUS, "R": 100 + 0.385 * CELSIUS + 0.1 * NOISE}, start_from=["T_K - 5"])
    assert result.uncertainty.template == "c0 + c1*T_C"


def test_a_noisy_target_is_absolute_where_the_data_determines_absolute_zero():
    pressure = 90 + 40 * U
    result = discover_last_column({"p (kPa)": pressure, "T (°C)": 2.9 * pressure - 273.15 + 0.5 * NOISE})
    assert result.record.statement.law.startswith("T_K = 2.")
    assert result.predict({"p": [0]}) == pytest.approx(-273.15)


def test_a_template_describes_a_celsius_target_as_it_is_in_the_table():
    table = {"t": 5 * U, "x": 1 + V, "T (°C)": 30 * np.exp(-3.5 * U) * (1 + V)}
    result = discover_last_column(table, 1, template="a*exp(-b*t)*f(x)")
    assert result.verdict == "exact" and result.uncertainty.constants["b"].value == pytest.approx(0.7)


@pytest.mark.parametrize("options", [{"units": {"t": "metrs"}}, {"constants": {"g": "9.81 m/ss"}}])
def test_a_typed_unit_that_is_not_understood_is_rejected(options):
    with pytest.raises(lawsmith.InputError, match="unknown or ambiguous"):
        discover_last_column({"t": 1 + U, "x": 1 + V}, **options)


def test_fit_converts_sigma_to_the_unit_of_the_target():
    table = {"t": U, "U (V)": 2 * U + 0.005 * NOISE}
    in_millivolts = lawsmith.fit(table | {"err (mV)": np.full(60, 5)}, "U", "a*t", sigma="err")
    in_volts = lawsmith.fit(table | {"err (V)": np.full(60, 0.005)}, "U", "a*t", sigma="err")
    assert in_millivolts.estimates["a"].stderr == pytest.approx(in_volts.estimates["a"].stderr)


def test_degrees_a_known_constant_and_strict_units_from_the_command_line(tmp_path, capsys):
    angle, speed = 5 + 80 * U, 5 + 25 * V
    table = {"angle [deg]": angle, "v": 3.6 * speed, "R": speed**2 * np.sin(2 * np.radians(angle)) / 9.81}
    pd.DataFrame(table).to_csv(tmp_path / "throws.csv", index=False)
    flags = ["--units=v=km/h,R=m", "--dimensionless-constants", "--constant=g=9.81 m/s^2", f"--out={tmp_path / 'run'}"]
    assert main(["discover", str(tmp_path / "throws.csv"), "--target=R", "--rounds=2", "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["statement"]["law"] == "R = v_SI**2*sin(2*angle_rad)/g"


def test_under_strict_units_the_error_bars_are_of_pure_numbers():
    table = {"L [cm]": 20 + 100 * U, "T [s]": 2 * np.pi * np.sqrt((0.2 + U) / 9.81) * (1 + 0.01 * NOISE)}
    result = discover_last_column(table, dimensionless_constants=True, constants={"g": "9.81 m/s^2"})
    number = result.uncertainty.constants["c0"]
    assert 6.2 < number.low < 2 * np.pi < number.high < 6.35
    assert result.record.statement.units == {"g": "m/s**2"}
    given_the_form = replace(result.uncertainty, components=[], unseen_probability=0.0)
    intervals = compute_intervals(given_the_form, {"L_SI": 0.2 + U}, 0.95)
    assert (intervals.curve_high - intervals.curve_low) / result.predict(table) == pytest.approx(
        2 * compute_critical_value(0.95, result.uncertainty.freedom) * number.stderr / number.value, rel=1e-3
    )


def test_coordinates_suggest_a_distance():
    q, x1, y1, x2, y2 = np.random.default_rng(2).uniform(1, 3, (5, 100))
    table = {"q": q, "x1": x1, "y1": y1, "x2": x2, "y2": y2, "V": 9e9 * q / np.hypot(x1 - x2, y1 - y2)}
    result = discover_last_column(table, units=dict.fromkeys(table, "m") | {"q": "C", "V": "V"})
    assert result.verdict == "exact"
    assert result.predict({"q": [1], "x1": [30], "y1": [0], "x2": [0], "y2": [40]}) == pytest.approx(9e9 / 50)


def test_an_unknown_unit_is_reported_and_left_out():
    result = discover_last_column({"t [s]": 1 + U, "w [blorps]": 1 + V, "x [m]": 3 * (1 + U) * (1 + V)})
    assert "Left out the unit of w_blorps: 'blorps' is not one that is known." in result.record.notes
    assert (result.verdict, result.record.statement.units) == ("exact", {})


def test_fitted_constants_carry_units():
    table = {"t [s]": 5 * U, "x [mm]": 3 * np.exp(-3.5 * U) + 0.01 * NOISE}
    assert lawsmith.fit(table, "x", "a*exp(-b*t)").units == {"a": "mm", "b": "1/s"}
    table = {"T [°C]": CELSIUS, "k": np.exp(-900 / (CELSIUS + 273.15)) * (CELSIUS - 5)}
    assert lawsmith.fit(table, "k", "exp(-E/(T + 273.15))*(T - T0)").units == {"E": "K", "T0": "°C"}


class UnbalancedSolver:
    def solve(self, problem, seed):
        return [Scored(1.0 * parse("2*L + t", problem.variables), 0.0, 6)]


@pytest.mark.parametrize(
    "source",
    [
        {"solver": UnbalancedSolver(), "named_laws": True},
        {"hints": ["a*L + b*t"], "model": ScriptedModel(script=lambda _: "a*t + b*v")},
    ],
    ids=["solver and named laws", "search, hint and model"],
)
def test_no_reported_equation_violates_strict_units(source):
    inputs = {"L": 1 + U, "t": 1 + V, "v": 1 + W}
    table = {**inputs, "x": 2 * inputs["L"] + inputs["t"] + 0.01 * NOISE}
    units = {"L": "m", "t": "s", "v": "m/s", "x": "m"}
    record = discover_last_column(table, 1, units=units, dimensionless_constants=True, **source).record
    assert len(record.front) > 1
    for entry in (*record.front, *record.assessment.rivals, *record.history):
        equation = parse(entry.equation, tuple(inputs))
        in_other_units = {"L": 4 * inputs["L"], "t": 8 * inputs["t"], "v": inputs["v"] / 2}
        assert equation(in_other_units) == pytest.approx(4 * equation(inputs)), entry.equation


@pytest.mark.parametrize(
    ("units", "message"), [({}, "need units"), ({"L": "m", "T": "s"}, "No product of the inputs has the unit of T")]
)
def test_infeasible_strict_units_are_rejected(units, message):
    with pytest.raises(lawsmith.InputError, match=message):
        discover_last_column({"L": 1 + U, "T": np.sqrt(1 + U)}, units=units, dimensionless_constants=True)


def test_groups_in_celsius_keep_absolute_zero():
    rate = np.repeat([2e5, 3e5], 30) * np.exp(-4000 / (CELSIUS + 273.15)) * (1 + 0.01 * NOISE)
    table = {"enzyme": np.repeat(["a", "b"], 30), "T [°C]": CELSIUS, "k": rate}
    assert (
        discover_last_column(table, 0, group="enzyme", hints=["a*exp(-b/T_K)"]).record.forms[0].template
        == "c0*exp(-c1/(T_C + 273.15))"
    )


def test_a_table_with_no_units_does_not_import_pint(monkeypatch):
    monkeypatch.setitem(sys.modules, "pint", None)  # importing it now raises
    table = {"x": [1, 2, 3, 4, 5], "y": [2, 8, 18, 32, 50]}
    assert discover_last_column(table, positive=True, named_laws=True).predict({"x": [6]}) == pytest.approx(72)
    assert not any("pint" in vars(module) for name, module in list(sys.modules.items()) if name.startswith("lawsmith"))
