"""Every reported equation satisfies the constraints."""

import re

import numpy as np
import pytest
import sympy

import lawsmith
from lawsmith.tools.equation import parse

U, V = np.random.default_rng(0).uniform(size=(2, 60))
NOISE = np.random.default_rng(1).normal(size=60)
SIGNED = 25 * U - 10
T, X = 5 * U, 1 + 3 * V
DECAY = {"t": T, "x": X, "y": 3 * np.exp(-0.7 * T) + 0.5 * X**2 + 0.02 * NOISE}
TEMPLATE = "a*exp(-b*t) + f(x)"


def discover_last_column(table, rounds=1, **options):
    return lawsmith.discover(
        table, list(table)[-1], rounds=rounds, time=None, jobs=1, **{"named_laws": False} | options
    )


def list_reported_equations(result):
    entries = (*result.record.front, *result.record.assessment.rivals)
    return [parse(entry.equation, tuple(result.record.variables)) for entry in entries]


def compute_steps_along_t(equation):
    """Return the changes of `equation` from t = 0 to 1 and from 1 to 2."""
    return np.diff(equation({"t": np.arange(3.0), "x": np.ones(3)}))


@pytest.mark.parametrize("law", ["cbrt(x)", "min(x, 8)", "max(x, 2)", "0.5*x + 2*sign(x)"])
def test_cube_roots_clamps_and_steps_are_recovered(law):
    y = eval(law, {"x": SIGNED, "cbrt": np.cbrt, "min": np.minimum, "max": np.maximum, "sign": np.sign})
    assert discover_last_column({"x": SIGNED, "y": y}, 4).record.rounded == law


def test_cube_roots_clamps_and_steps_are_exported():
    import torch

    equation, x = parse("cbrt(x - 1) + 2*sign(x) + min(x, 2)*max(x, -1)", ("x",)), np.array([-7.0, -0.5, 0, 9])
    expected = np.cbrt(x - 1) + 2 * np.sign(x) + np.minimum(x, 2) * np.maximum(x, -1)
    assert equation.to_numpy()(x) == pytest.approx(expected)
    assert [float(equation.to_sympy().subs(sympy.Symbol("x"), value)) for value in x] == pytest.approx(expected)
    assert equation.to_torch()(torch.tensor(x[:, None])).tolist() == pytest.approx(expected)


def test_only_the_allowed_operators_occur():
    table = {"t": T, "y": np.sin(2 * T) / (1 + T) + 0.01 * NOISE}
    result = discover_last_column(
        table, 1, operators=["+", "*", "cos", "exp"], max_complexity=14, named_laws=True, hints=["a*sin(b*t)/(c + t)"]
    )
    texts = " ".join(equation.text() for equation in list_reported_equations(result))
    assert set(re.findall(r"(\w+)\(", texts)) == {"cos", "exp"}
    assert not re.search(r"/|\*\*(\d+\.|-|\()", texts)
    assert max(entry.complexity for entry in result.record.front) <= 14


def test_a_derived_column_is_searched_and_need_not_be_given_again():
    r = np.hypot(T, X)
    result = discover_last_column({"t": T, "x": X, "y": r * np.exp(-r)}, derived={"r": "sqrt(t**2 + x**2)"})
    assert result.record.statement.law == "y = r*exp(-r)"
    assert result.predict({"t": [3], "x": [4]}) == pytest.approx(5 * np.exp(-5))


def test_a_known_constant_is_named_in_the_law():
    result = discover_last_column({"L": X, "T": 2 * np.pi * np.sqrt(X / 9.81)}, constants={"g": 9.81})
    assert result.record.statement.law == "T = 6.28319*sqrt(L/g)"


def test_template_constants_have_intervals_under_their_names():
    result = discover_last_column(DECAY, template=TEMPLATE, units={"t": "s", "x": "m", "y": "m"})
    a, b = (result.uncertainty.constants[name] for name in "ab")
    assert a.low < 3 < a.high < 3.1 and b.low < 0.7 < b.high < 0.72
    assert result.record.statement.units == {"a": "m", "b": "1/s", "c0": "1/m"}
    assert re.fullmatch(r"f\(x\) = 0\.\d+\*x\*\*2", result.record.statement.where[0])


@pytest.mark.parametrize(("low", "high", "active_bound"), [(0, 0.6, 0.6), (0.8, None, 0.8)])
def test_bounds_hold_on_the_whole_front_and_in_the_error_bars(low, high, active_bound):
    result = discover_last_column(DECAY, 0, template=TEMPLATE, bounds={"b": [low, high]})
    for equation in list_reported_equations(result):
        first, second = compute_steps_along_t(equation)
        assert first == second == 0 or low - 1e-6 <= np.log(first / second) <= (high or np.inf) + 1e-6, equation
    b = result.uncertainty.constants["b"]
    assert b.value == pytest.approx(active_bound) and active_bound in (b.low, b.high)
    assert (
        f"b rests on its bound of {active_bound}, so that is no measurement of it." in result.record.assessment.remarks
    )


def test_a_bound_of_zero_holds_against_the_data():
    result = discover_last_column(
        {"t": T, "x": X, "y": X**2 - 0.3 * T + 0.02 * NOISE}, template="k*t + f(x)", bounds={"k": [0, 9]}
    )
    assert all(compute_steps_along_t(equation)[0] >= 0 for equation in list_reported_equations(result))
    assert "k rests on its bound of 0, so that is no measurement of it." in result.record.assessment.remarks


def test_numbers_in_a_template_are_not_fitted():
    for equation in list_reported_equations(discover_last_column(DECAY, 0, template="a*exp(-0.5*t) + f(x)")):
        assert np.log(np.divide(*compute_steps_along_t(equation))) == pytest.approx(0.5), equation


@pytest.mark.parametrize("fast", "bd")
def test_a_start_selects_between_interchangeable_terms(fast):
    table = {"t": T, "x": X, "y": 3 * np.exp(-4 * T) + 2 * np.exp(-0.3 * T) + X}
    start = {"b": 0.2, "d": 0.2, fast: 5}
    result = discover_last_column(table, template="a*exp(-b*t) + c*exp(-d*t) + f(x)", start=start)
    assert result.uncertainty.constants[fast].value == pytest.approx(4)


def test_shape_constraints_hold_where_the_data_violates_them():
    result = discover_last_column(
        {"t": T, "y": np.sin(0.45 * T) - 0.1 + 0.02 * NOISE},
        2,
        positive=True,
        increasing=["t"],
        points=[{"t": 0, "y": 0}],
    )
    assert result.record.nmse < 0.3
    for equation in list_reported_equations(result):
        values = equation({"t": np.linspace(T.min(), T.max(), 5000)})
        assert values.min() >= 0 and np.diff(values).min() > -1e-9, equation
        assert equation({"t": np.zeros(1)}) == pytest.approx(0, abs=1e-4), equation


def test_grouped_fit_keeps_the_names_and_numbers_of_a_template():
    y = np.repeat([2, 4], 30) * np.exp(-0.7 * T) + 0.5 * X**2 + 0.02 * NOISE
    table = {"site": np.repeat(["north", "east"], 30), "t": T, "x": X, "y": y}
    form = discover_last_column(table, 0, group="site", template="height*exp(-0.7*t) + f(x)").record.forms[0]
    heights = {constant.group: constant.estimate.value for constant in form.constants if constant.name == "height"}
    assert heights == pytest.approx({"north": 2, "east": 4}, rel=0.02)
    assert all("exp(-0.7*t)" in entry.equation for entry in (*form.front, *form.rivals))


def test_ode_keeps_the_names_of_a_template():
    t = np.linspace(0, 8, 60)
    table = {"t": t, "x": 5 / (1 + 9 * np.exp(-t)) + 0.02 * NOISE}
    form = discover_last_column(table, 0, ode="t", template="r*x + f(x)").record.forms[0]
    assert next(constant.estimate.value for constant in form.constants if constant.name == "r") == pytest.approx(
        1, rel=0.03
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"operators": ["zeta"]}, "no operator 'zeta'"),
        ({"max_complexity": 1}, "at least 2"),
        ({"derived": {"r": "log(t - 1)"}}, "has no value in row"),
        ({"derived": {"r": "t*z"}}, "neither an input nor a known constant"),
        ({"constants": {"x": 1}}, "that name is taken"),
        ({"constants": {"g": "fast"}}, "Give a number"),
        ({"template": "a*t"}, "no placeholder"),
        ({"template": "f(z)"}, "cannot use 'z'"),
        ({"template": TEMPLATE, "operators": ["sin"]}, "operator that is not allowed"),
        ({"template": TEMPLATE, "bounds": {"k": [0, 1]}}, "'k' is not a constant"),
        ({"bounds": {"a": [0, 1]}}, "constants of a template"),
        ({"increasing": ["t"], "decreasing": ["t"]}, "both increasing and decreasing"),
        ({"points": [{"t": 0}]}, "needs a finite value for the target"),
    ],
)
def test_invalid_constraints_are_rejected(options, message):
    with pytest.raises(lawsmith.InputError, match=message):
        discover_last_column(DECAY, **options)
