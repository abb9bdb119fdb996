import numpy as np
import pytest
from repository import EXAMPLES
from scipy import stats

import lawsmith
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.selection.snapping import find_simple_number
from lawsmith.tools.statistics.cross_validation import assign_holdout_rows
from lawsmith.tools.statistics.periodogram import remove_aliasing


def discover(columns, rounds=1, **options):
    return lawsmith.discover(columns, "y", time=None, rounds=rounds, jobs=1, named_laws=False, **options)


def select_given_form(form, columns, **options):
    """Return a result whose only candidates are `form`, a constant and a straight line."""
    return discover(columns, rounds=0, start_from=[form], initialiser=False, **options)


def draw_noise(rows, seed=0):
    return np.random.default_rng(seed).standard_normal(rows)


def join_remarks(result):
    return " ".join(result.record.assessment.remarks)


def list_outlier_rows(result):
    return [outlier.row for outlier in result.record.assessment.outliers]


X = np.linspace(1, 9, 40)


@pytest.mark.parametrize(("noise", "factor"), [(0, 10), (0, -1), (0.01, 0.1), (0.01, 1e6)])
def test_outliers_are_reported_and_do_not_bias_the_law(noise, factor):
    y = 3.7 * X / (2.3 + X) * (1 + noise * draw_noise(40))
    y[[6, 30]] *= factor
    result = discover({"x": X, "y": y})
    assert (result.verdict, list_outlier_rows(result)) == ("supported", [7, 31])
    assert parse(result.record.rounded, ["x"]).complexity == parse("3.7*x/(x + 2.3)", ["x"]).complexity
    np.testing.assert_allclose(result.predict({"x": X}), 3.7 * X / (2.3 + X), rtol=noise + 1e-9)
    assert "Rows 7 and 31 are outliers" in join_remarks(result)


def test_outliers_outside_the_compared_sample_are_excluded():
    x = np.random.default_rng(0).uniform(1, 5, 30_000)
    y = 2.37 * x**2 + 0.1 * draw_noise(30_000, 1)
    y[::3000] = 1e9
    result = discover({"x": x, "y": y}, rounds=0)
    assert list_outlier_rows(result) == list(range(1, 30_000, 3000))
    assert result.uncertainty.constants["c0"].stderr == pytest.approx(0.1 / np.linalg.norm(x**2), rel=0.05)
    assert result.uncertainty.constants["c0"].value == pytest.approx(2.37, abs=2e-4)


def test_adjacent_distant_rows_are_a_lack_of_fit():
    x = np.linspace(0, 10, 200)
    result = select_given_form("1.0*x", {"x": x, "y": 2.3 * x + 9 * (abs(x - 4) < 0.2) + 0.05 * draw_noise(200)})
    assert (result.verdict, list_outlier_rows(result)) == ("approximate", [])


def test_a_lack_of_fit_is_located():
    x = np.linspace(0, 10, 300)
    result = select_given_form("1.0*x", {"x": x, "y": 2.3 * x + 0.4 * (abs(x - 7) < 0.3) + 0.1 * draw_noise(300)})
    low, high = map(float, result.record.reason.rstrip(".").partition("too low where x is from ")[2].split(" to "))
    assert result.verdict == "approximate"
    assert 6.2 < low < high < 7.8


@pytest.mark.parametrize(("kind", "sizes"), [("constant", 0.8), ("proportional", 0.03 * 2.37 * X**2)])
def test_the_noise_model_and_its_scale_are_estimated(kind, sizes):
    noise = select_given_form("1.0*x**2", {"x": X, "y": 2.37 * X**2 + sizes * draw_noise(40)}).uncertainty.noise
    assert noise.kind == kind
    np.testing.assert_allclose(np.hypot(noise.constant, noise.proportional * 2.37 * X**2), sizes, rtol=0.3)


def test_known_uncertainties_set_the_weights_the_error_bars_and_the_verdict():
    sigma = np.resize([0.01, 3], 40)
    columns = {"x": X, "s": sigma, "y": 2.37 * X + sigma * draw_noise(40)}
    result = discover(columns, sigma="s")
    slope = result.uncertainty.constants["c0"]
    assert (result.verdict, result.uncertainty.template, list_outlier_rows(result)) == ("supported", "c0*x", [])
    assert slope.value == pytest.approx(np.sum(X * columns["y"] / sigma**2) / np.sum((X / sigma) ** 2))
    assert slope.stderr == pytest.approx(1 / np.linalg.norm(X / sigma))
    understated = select_given_form("1.0*x", columns | {"s": sigma / 3}, sigma="s")
    assert understated.verdict == "approximate"
    assert "times the given uncertainties" in understated.record.reason


def test_a_new_rows_uncertainty_follows_the_value_as_the_given_ones_do():
    law = 2.37 * X**2
    columns = {"x": X, "s": 0.03 * law, "y": law * (1 + 0.03 * draw_noise(40))}
    for result in select_given_form("1.0*x**2", columns, sigma="s"), lawsmith.fit(columns, "y", "a*x**2", sigma="s"):
        intervals = result.intervals({"x": X})
        np.testing.assert_allclose((intervals.high - intervals.low) / 2, 1.96 * 0.03 * law, rtol=0.03)


def test_short_front_entries_are_fitted_unweighted():
    x = np.random.default_rng(0).uniform(0.01, 1, 200)
    y = x / (x + 0.03) * (1 + 0.002 * draw_noise(200))
    y = y * (1 - 0.5 * (z := np.random.default_rng(1).random(200)))
    front = discover({"x": x, "z": z, "y": y}).record.front
    assert front[0].nmse == pytest.approx(1)


def test_six_rows_of_one_input_give_their_trend():
    x = np.array([1.0, 2, 4, 7, 11, 16])
    result = discover({"x": x, "y": 30 * x**0.3 * (1 + 0.05 * draw_noise(6))})
    np.testing.assert_allclose(result.predict({"x": x}), 30 * x**0.3, rtol=0.1)


def test_intervals_are_those_of_linear_regression():
    y = 1.37 * X + 7.3 + 0.3 * draw_noise(40)
    line, new = stats.linregress(X, y), np.array([5.0, 20.0])
    residual_std = np.std(y - line.slope * X - line.intercept, ddof=2)
    margin = stats.t.ppf(0.95, 38) * residual_std * np.sqrt(1 + 1 / 40 + (new - X.mean()) ** 2 / (40 * X.var()))
    for result in select_given_form("1.0*x + 1.5", {"x": X, "y": y}), lawsmith.fit({"x": X, "y": y}, "y", "c0 + c1*x"):
        intervals = result.intervals({"x": new}, 0.9)
        assert result.uncertainty.constants["c1"].stderr == pytest.approx(line.stderr, rel=1e-6)
        expected = line.slope * new + line.intercept + margin
        if result.verdict == "fitted":
            np.testing.assert_allclose(intervals.high, expected, rtol=1e-6)
        else:  # the form is not quite certain, which matters more beyond the data
            assert (expected < intervals.high).all() and (intervals.high < expected + [0.1, 0.5] * margin).all()
        assert intervals.outside.tolist() == [False, True]


def test_a_prediction_across_a_pole_is_flagged():
    result = select_given_form("1.0/(11.0 - x)", {"x": X, "y": 4.3 / (10.7 - X) * (1 + 0.01 * draw_noise(40))})
    assert result.intervals({"x": [-5, 5, 10, 12]}).across_pole.tolist() == [False, False, False, True]


def test_non_identifiable_constants_are_grouped():
    columns = {"x": X, "y": 2.37 * X + 0.1 * draw_noise(40)}
    assert lawsmith.fit(columns, "y", "a*b*x + c").uncertainty.inseparable == [["a", "b"]]
    assert lawsmith.fit(columns, "y", "v*x/(k + x)").uncertainty.inseparable == [["v", "k"]]
    assert lawsmith.fit(columns, "y", "a*x + c").uncertainty.inseparable == []


def test_fit_reports_heteroscedasticity_and_outliers():
    y = 2.37 * X**3
    assert (
        "grow with the value" in lawsmith.fit({"x": X, "y": y * (1 + 0.05 * draw_noise(40))}, "y", "a*x**3").notes[-1]
    )
    assert not lawsmith.fit({"x": X, "y": y + draw_noise(40)}, "y", "a*x**3").notes
    y[4] += 500
    assert "Row 5 is an outlier" in lawsmith.fit({"x": X, "y": y + draw_noise(40)}, "y", "a*x**3").notes[-1]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.5012, 0.001, "1/2"),
        (0.5032, 0.001, None),
        (0.51, 0.05, None),
        (6.281, 0.002, "2*pi"),
        (4.1889, 0.0001, "4*pi/3"),
        (9.81, 0.2, None),
    ],
)
def test_a_snap_needs_a_narrow_interval_that_contains_the_number(value, error, text):
    assert getattr(find_simple_number(value, error), "text", None) == text


def test_a_snapped_constant_keeps_its_error_bar():
    result = select_given_form("1.0*sqrt(x)", {"x": X, "y": 2 * np.pi * np.sqrt(X) + 0.01 * draw_noise(40)})
    constant = result.uncertainty.constants["c0"]
    assert result.equation.terms[0].coefficient == constant.value == 2 * np.pi
    assert constant.low < constant.value < constant.high
    assert "c0 to 2*pi" in join_remarks(result)


def test_alternatives_fit_equally_well_and_differ_at_the_next_measurement():
    x = np.linspace(2, 4, 30)
    result = discover({"x": x, "y": 3.7 * x / (2.3 + x) + 0.02 * draw_noise(30)})
    alternatives, measurement = result.record.assessment.rivals, result.record.assessment.next_measurement
    equations = [result.equation, *(parse(alternative.equation, ["x"]) for alternative in alternatives)]
    assert len(equations) > 1
    assert all(np.abs(equation({"x": x}) - result.predict({"x": x})).max() < 0.06 for equation in equations)
    assert measurement.predicted == pytest.approx([float(equation(measurement.inputs)) for equation in equations])
    assert measurement.outside
    assert np.ptp(measurement.predicted) > 0.06


@pytest.mark.parametrize(("levels", "undetermined"), [([2, 5], True), ([1, 2, 4, 8], False)])
def test_an_input_with_too_few_levels_is_reported(levels, undetermined):
    level = np.resize(levels, 40).astype(float)
    result = select_given_form(
        "1.0*x*T**2", {"x": X, "T": level, "y": 2.37 * X * level**2 * (1 + 0.01 * draw_noise(40))}
    )
    assert [check.input for check in result.record.assessment.checks] == [None, "T"]
    assert ("The form in T is undetermined" in join_remarks(result)) == undetermined


def test_disagreement_in_a_gap_of_the_data_is_not_supported():
    x = np.append(np.linspace(1, 1.02, 15), np.linspace(9, 9.02, 15))
    result = discover({"x": x, "y": 1.3 + 0.37 * x + 0.05 * draw_noise(30)})
    assert result.verdict == "approximate"
    assert 1.5 < float(result.record.reason.rstrip(".").partition("near x = ")[2]) < 8.5


def test_replicates_are_held_out_together_and_never_sampled():
    problem = assign_holdout_rows(Problem({"x": np.tile(X, 3)}, draw_noise(120)), seed=0)
    held_out, searched = set(problem.inputs["x"][problem.holdout_mask]), set(problem.sample_rows(500, 0).inputs["x"])
    assert (len(held_out), len(searched)) == (5, 35)
    assert searched == set(X) - held_out >= {1, 9}


@pytest.mark.parametrize(("rows", "kind"), [(19, "one out"), (20, "unseen")])
def test_a_small_table_is_validated_by_leave_one_out(rows, kind):
    result = select_given_form("1.0*x", {"x": X[:rows], "y": 2.37 * X[:rows] + 0.1 * draw_noise(rows)})
    assert (result.verdict, result.record.assessment.checks[0].kind) == ("supported", kind)


def test_a_timestamp_gives_the_law_in_the_time_elapsed():
    t = np.arange(0, 3600, 60.0)
    result = discover({"t": 1712345678 + t, "y": 21 + 64 * np.exp(-t / 1500)}, rounds=3)
    assert result.verdict == "exact"
    assert result.predict({"t": [1712345678 + 9000]}) == pytest.approx(21 + 64 * np.exp(-6))


def test_rounding_is_neither_a_lack_of_fit_nor_an_outlier():
    x = np.arange(1.0, 121)
    result = discover({"x": x, "y": [float(f"{value:.4g}") for value in 2.5 * x**2]})
    assert (result.verdict, result.equation.text(3), list_outlier_rows(result)) == ("supported", "2.5*x**2", [])


def test_a_sinusoid_of_many_cycles_is_recovered():
    t = np.arange(300.0)
    result = discover({"t": t, "y": 3 * np.sin(1.9 * t + 0.4) + 0.03 * draw_noise(300)})
    assert result.equation.text(2) == "3*sin(1.9*t + 0.4)"


def test_aliases_reduce_to_the_lowest_frequency():
    t = {"t": 0.13 + 0.5 * np.arange(30)}
    alias = parse(f"2.0*sin({1.1 + 8 * np.pi}*t)", ["t"])
    np.testing.assert_allclose(remove_aliasing(alias, t)(t), alias(t), atol=1e-9)
    assert "1.1*t" in remove_aliasing(alias, t).text(6)
    assert remove_aliasing(alias, {"t": draw_noise(30)}) == alias


def test_no_alternative_has_a_pole_between_the_rows():
    result = lawsmith.discover(EXAMPLES / "assay.csv", "v", rounds=6, jobs=1)
    low, high = result.uncertainty.ranges["S"]
    for alternative in result.record.assessment.rivals:
        assert np.abs(parse(alternative.equation, ["S"])({"S": np.linspace(low, high, 100_000)})).max() < 10
    assert result.verdict == "supported"
