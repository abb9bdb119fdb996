"""Profile intervals, derived quantities, inverse prediction, errors in inputs, implicit equations and conventions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import lawsmith
from lawsmith.cli import main
from lawsmith.toolkit import Toolkit, Workspace
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.grouped.global_fit import build_global_model
from lawsmith.tools.inference.conventions import choose_conventional_values
from lawsmith.tools.inference.user_fit import complete_fit
from lawsmith.tools.statistics.joint_fit import JointFit, JointProblem
from lawsmith.tools.statistics.likelihood import Likelihood
from lawsmith.tools.statistics.noise_model import CONSTANT_NOISE

X = np.linspace(0.2, 6, 20)
NOISE = np.random.default_rng(0).normal(size=20)
DECAY = {"t (h)": X, "c (mg/L)": 5 * np.exp(-0.6 * X) + 0.3 * NOISE}
LINE = {"x": X, "y": 1 + 2 * X + 0.2 * NOISE}


def get_values(result):
    return {name: estimate.value for name, estimate in result.estimates.items()}


def get_limits(estimate):
    return [estimate.low, estimate.high]


def test_profile_limits_are_where_the_f_test_rejects():
    result, y = lawsmith.fit(DECAY, "c", "a*exp(-k*t)"), DECAY["c (mg/L)"]
    k = result.estimates["k"]
    for limit in get_limits(k):
        rss = np.linalg.lstsq(np.exp(-limit * X)[:, None], y)[1][0]
        assert (rss / result.rss - 1) * 18 == pytest.approx(stats.f.ppf(0.95, 1, 18), rel=3e-3)
    assert k.high - k.value > 1.05 * (k.value - k.low)


def test_a_limit_that_the_data_does_not_give_is_open():
    result = lawsmith.fit({"S": X, "v": 3 * X / (40 + X) + 0.03 * NOISE}, "v", "V*S/(K + S)")
    assert 0 < result.estimates["K"].low < 40 and result.estimates["K"].high is None


def test_intervals_near_the_limit_of_precision_are_finite():
    for noise in (1e-7, 1e-9, 1e-11, 1e-14):
        table = {"x": X, "y": 2 * X + noise * NOISE}
        root = lawsmith.fit(table, "y", "a*x + b", quantities={"root": "-b/a"}).quantities["root"]
        assert -2 * noise < root.low <= root.value <= root.high < 2 * noise


def test_quantities_have_units_and_intervals_that_do_not_depend_on_the_parametrisation():
    quantities = {"half": "log(2)/k", "again": "solve(c, c(0)/2)", "auc": "area(c, 0, inf)", "ratio": "auc/a"}
    result = lawsmith.fit(DECAY, "c", "a*exp(-k*t)", quantities=quantities)
    k, derived = result.estimates["k"], result.quantities
    for name, factor in (("half", np.log(2)), ("again", np.log(2)), ("ratio", 1)):
        expected = factor / np.array([k.value, k.high, k.low])
        assert [derived[name].value, *get_limits(derived[name])] == pytest.approx(expected, rel=1e-3), name
    assert (derived["half"].unit, derived["auc"].unit) == ("h", "h*mg/l")
    assert result.to_dict()["quantities"]["half"]["low"] == derived["half"].low


def test_a_discovered_law_gives_its_maximum_and_position():
    table = {"T (°C)": 10 * X, "y": 8 * X * np.exp(-X / 2) + 0.02 * NOISE}
    quantities = {"top": "max(y)", "at": "argmax(y)", "end": "argmin(y)", "invalid": "2*nothing"}
    result = lawsmith.discover(
        table, "y", hints=["T*exp(-k*T)"], quantities=quantities, rounds=0, jobs=1, named_laws=False
    )
    top, position = result.quantities["top"], result.quantities["at"]
    assert top.low < 16 / np.e < top.high < 5.95 and position.low < 20 < position.high < 20.2
    assert result.quantities["end"].value is None
    assert any("'nothing' is not one of" in note for note in result.notes)


def test_quantities_compare_groups():
    table = {"g": np.repeat(["wild type", "mutant"], 20), "x": np.tile(X, 2), "y": np.append(2 * X, 6 * X)}
    table["y"] += 0.1 * np.append(NOISE, NOISE[::-1])
    quantities = {"slope": "y(1)", "ratio": "slope[mutant]/slope[wild type]"}
    derived = lawsmith.discover(
        table, "y", group="g", quantities=quantities, rounds=0, jobs=1, named_laws=False
    ).law.details.quantities
    assert list(derived) == ["slope[wild type]", "slope[mutant]", "ratio"]
    assert 2.9 < derived["ratio"].low < 3 < derived["ratio"].high < 3.1


def test_a_global_fit_takes_errors_in_inputs_quantities_and_inverse_predictions():
    table = {"g": np.tile(["a", "b"], 20), "x": np.repeat(X + 0.1 * NOISE, 2), "sd": np.full(40, 0.1)}
    table["y"] = np.repeat(X, 2) * np.tile([2, 6], 20) + 0.1 * np.append(NOISE[::-1], -NOISE)
    options = {"group": "g", "sigma": "sd", "input_sigma": {"x": 0.1}, "quantities": {"ratio": "k[b]/k[a]"}}
    result = lawsmith.fit(table, "y", "k*x", **options)
    assert 2.8 < result.quantities["ratio"].low < 3 < result.quantities["ratio"].high < 3.2
    assert result.solve_for("x", {"g": ["b", "a"], "y": [6, 6]}).values == pytest.approx([1, 3], rel=0.03)


def test_a_product_of_non_identifiable_constants_has_an_interval():
    result = lawsmith.fit(LINE, "y", "a*b*x + c", quantities={"slope": "a*b", "double": "2*a"})
    expected = get_limits(lawsmith.fit(LINE, "y", "a*x + c").estimates["a"])
    assert get_limits(result.quantities["slope"]) == pytest.approx(expected, rel=3e-3)
    assert result.quantities["double"].low is None


@pytest.mark.parametrize("text", ["a*", "q/a", "a*x", "area(y, 1)", "a[b]", "__import__('os')"])
def test_an_invalid_quantity_is_rejected(text):
    with pytest.raises(lawsmith.InputError, match="quantity"):
        lawsmith.fit(LINE, "y", "a*x + b", quantities={"value": text})


def test_inverse_prediction_inverts_the_prediction_interval():
    result = lawsmith.fit(DECAY, "c", "a*exp(-k*t)")
    solution = result.solve_for("t", {"c (ug/L)": [2000, 9000, 100, -1000, np.nan]})
    assert result.predict({"t": solution.values[:3]}) == pytest.approx([2, 9, 0.1])
    assert result.intervals({"t": solution.low[:1]}).low == pytest.approx(2)
    assert result.intervals({"t": solution.high[:1]}).high == pytest.approx(2)
    assert solution.high[2] == np.inf and np.isnan(solution.values[3:]).all()
    assert solution.outside.tolist()[:2] == [False, True]


def test_inverse_prediction_does_not_choose_between_two_solutions():
    solution = lawsmith.fit({"x": X, "y": (X - 3) ** 2 + 0.1 * NOISE}, "y", "(x - c)**2").solve_for("x", {"y": [4]})
    assert np.isnan(solution.values[0]) and solution.ambiguous[0]


def test_solve_for_from_the_command_line(tmp_path, capsys):
    pd.DataFrame(LINE).to_csv(tmp_path / "standards.csv", index=False)
    (tmp_path / "unknowns.csv").write_text("sample,y\na,5\nb,9\n")
    lawsmith.discover(tmp_path / "standards.csv", "y", rounds=0, out=tmp_path / "run")
    assert main(["predict", str(tmp_path / "run"), str(tmp_path / "unknowns.csv"), "--solve-for=x", "--json"]) == 0
    fields = json.loads(capsys.readouterr().out)
    assert fields["predictions"] == pytest.approx([2, 4], abs=0.1) and fields["low"][0] < 2 < fields["high"][0]


def test_quantities_and_solve_for_through_the_tools():
    tools = {
        tool.name: tool for tool in Toolkit(workspace=Workspace({"data": LINE, "unknowns": {"y": [5, 9]}})).get_tools()
    }
    reply = tools["fit_constants"].invoke(
        {"table": "data", "target": "y", "template": "a*x + b", "quantities": {"root": "-b/a"}}
    )
    assert "root" in reply
    assert "x = 1.9" in (text := tools["predict_target"].invoke({"at": {"y": 4.9}, "solve_for": "x"})), text
    assert "x_low" in tools["predict_target"].invoke({"table": "unknowns", "solve_for": "x"})


def test_errors_in_an_input_give_deming_regression():
    x, y = X + 0.5 * NOISE[::-1], 1 + 2 * X + 0.5 * NOISE
    table = {"x (m)": x, "dx (cm)": np.full(20, 50), "y": y, "dy": np.full(20, 0.5)}
    direction = np.linalg.eigh(np.cov(x, y))[1][:, 1]
    for source in ("dx", 0.5):
        result = lawsmith.fit(table, "y", "a*x + b", sigma="dy", input_sigma={"x": source})
        assert result.estimates["a"].value == pytest.approx(direction[1] / direction[0], rel=1e-5)
    without_sigma = lawsmith.fit(table, "y", "a*x + b", input_sigma={"x": "dx"}).estimates["a"]
    assert lawsmith.fit(table, "y", "a*x + b").estimates["a"].value < without_sigma.value
    assert without_sigma.low < 2 < without_sigma.high


def test_a_discovered_law_allows_for_errors_in_a_converted_input():
    angle = 14 * X + 2 * NOISE[::-1]
    table = {"angle (deg)": angle, "F": 3 * np.sin(np.radians(14 * X)) + 0.01 * NOISE, "sd": np.full(20, 0.01)}
    options = {"sigma": "sd", "input_sigma": {"angle": 2}}
    discovered = lawsmith.discover(
        table, "F", hints=["a*sin(angle_rad)"], rounds=0, jobs=1, named_laws=False, **options
    )
    expected = lawsmith.fit(table, "F", "a*sin(angle_rad)", **options).estimates["a"]
    [actual] = discovered.uncertainty.constants.values()
    assert discovered.verdict == "supported"
    assert [actual.value, *get_limits(actual)] == pytest.approx([expected.value, *get_limits(expected)], rel=1e-5)
    assert discovered.predict({"angle": [90]}) == pytest.approx(expected.value)


def test_an_equation_with_its_target_on_both_sides_is_solved(tmp_path):
    volts = np.linspace(0.3, 0.9, 20)
    current = 0.04 / 5 * special.lambertw(1e-9 * 5 / 0.04 * np.exp((volts + 5e-9) / 0.04)).real - 1e-9
    table = {"v": volts, "i": current * (1 + 0.01 * NOISE), "sd": 0.01 * current}
    result = lawsmith.fit(table, "i", "i0*(exp((v - i*R)/u) - 1)", sigma="sd")
    assert all(
        result.estimates[name].low < value < result.estimates[name].high for name, value in (("R", 5), ("u", 0.04))
    )
    i0, resistance, u = (get_values(result)[name] for name in ("i0", "R", "u"))
    expected = optimize.brentq(lambda i: i - i0 * np.expm1((1.2 - i * resistance) / u), 0, 1, xtol=1e-15)
    assert result.predict({"v": [1.2]}) == pytest.approx(expected)
    intervals = result.intervals({"v": [0.8]})
    at_point = lawsmith.fit(table, "i", result.template, sigma="sd", quantities={"at": "i(0.8)"}).quantities["at"]
    assert [*intervals.curve_low, *intervals.curve_high] == pytest.approx(get_limits(at_point), rel=1e-3)
    assert "right_side" in lawsmith.write_report(result, table, tmp_path / "report.html").read_text()


def test_peaks_of_a_user_function_have_positive_widths_and_ascending_positions():
    x = np.linspace(0, 10, 100)
    y = 2 / (1 + ((x - 3) / 0.4) ** 2) + 5 / (1 + ((x - 7) / 0.6) ** 2)
    functions, equation = {"peak(u, w)": "1/(1 + (u/w)**2)"}, "a1*peak(x - c1, w1) + a2*peak(x - c2, w2)"
    quantities = {"first": "area(a1*peak(x - c1, w1), -inf, inf)"}
    for seed in range(3):
        result = lawsmith.fit({"x": x, "y": y}, "y", equation, functions=functions, quantities=quantities, seed=seed)
        assert result.quantities["first"].value == pytest.approx(np.pi * 2 * 0.4)
        assert get_values(result) == pytest.approx({"a1": 2, "c1": 3, "w1": 0.4, "a2": 5, "c2": 7, "w2": 0.6})


@pytest.mark.parametrize(
    ("equation", "unconventional", "expected"),
    [
        ("bottom + (top - bottom)/(1 + (c/x)**n)", [9, 1, 2, 3], [1, 9, 2, -3]),
        ("A*sin(w*x + p)", [-2, 3, 7], [2, 3, 7 - 3 * np.pi]),
        ("A*sin(w*x + p)", [2, -3, 1], [2, 3, np.pi - 1]),
    ],
)
def test_equivalent_constants_are_made_conventional(equation, unconventional, expected):
    template = parse(equation, ("x",))
    values = choose_conventional_values(template, dict(zip(template.constants, unconventional, strict=True)), {"x": X})
    assert list(values.values()) == pytest.approx(expected)


def test_groups_get_the_same_conventional_signs():
    widths, x = np.repeat([0.5, 1.0], 20), np.tile(X, 2)
    problem = Problem({"x": x}, 1 / (1 + (x / widths) ** 2) + 0.01 * np.tile(NOISE, 2))
    joint_problem = JointProblem.from_rows(problem, Likelihood(problem.y, CONSTANT_NOISE), np.repeat([0, 1], 20))
    fit = JointFit(joint_problem, ParametricModel((parse("1/(1 + (x/w)**2)", ("x",)),), {"w": np.array([0.5, -1])}))
    assert complete_fit(fit, build_global_model(fit, problem, ("a", "b")), {}).model.parameters.vector.tolist() == [
        0.5,
        1,
    ]


def test_the_search_tries_a_user_function_that_operators_name():
    functions = {"bump(u, c, w)": "tanh((u - c)/w)**2"}
    table = {"x": X, "y": 3 * np.tanh((X - 2.5) / 0.7) ** 2}
    assert (
        lawsmith.discover(
            table, "y", functions=functions, operators=["bump"], rounds=1, jobs=1, named_laws=False
        ).verdict
        == "exact"
    )


def test_a_fit_that_explains_nothing_has_no_error_bars_but_a_zero_slope_has():
    failed = lawsmith.fit({"x": X, "y": np.sin(2.3 * X)}, "y", "sin(a*x)", bounds={"a": (5, 6)})
    assert failed.estimates["a"].stderr is None and any("explains nothing" in note for note in failed.notes)
    slope = lawsmith.fit({"x": X, "y": NOISE}, "y", "a*x + b").estimates["a"]
    assert slope.low < slope.value < slope.high
