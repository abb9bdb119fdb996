import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lawsmith
from lawsmith import InputError
from lawsmith.cli import main

SATURATION = "V*S/(K + S)"
LABELS = ["wild", "A12", "B7"]


@pytest.fixture
def enzymes():
    """The rows are shuffled, and only K differs between the enzymes."""
    rng = np.random.default_rng(0)
    index, S = np.repeat(range(3), 16), np.tile(np.geomspace(0.1, 10, 8), 6)
    v = rng.normal(3 * S / (np.array([0.4, 1.0, 2.5])[index] + S), 0.05)
    return pd.DataFrame({"enzyme": np.array(LABELS)[index], "S": S, "rate": v, "w": 1.0 + index}).sample(
        frac=1, random_state=1
    )


def fit_with_scipy(table, shared_names, weights=1.0):
    """Return the values of V and then K, their standard errors, and the residual sum of squares."""
    index = table.enzyme.map(LABELS.index).to_numpy()
    counts = [1 if name in shared_names else 3 for name in "VK"]

    def compute_residual(vector):
        V, K = (values[index % len(values)] for values in np.split(vector, counts[:1]))
        return np.sqrt(weights) * (V * table.S / (K + table.S) - table.rate)

    solution = optimize.least_squares(compute_residual, np.ones(sum(counts)), xtol=1e-14, ftol=1e-14)
    variance = 2 * solution.cost / (len(table) - sum(counts))
    return solution.x, np.sqrt(variance * np.linalg.inv(solution.jac.T @ solution.jac).diagonal()), 2 * solution.cost


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_global_fit_agrees_with_scipy(enzymes, weights):
    result = lawsmith.fit(enzymes, "rate", SATURATION, group="enzyme", share=["V"], weights=weights)
    values, errors, rss = fit_with_scipy(enzymes, "V", enzymes.w if weights else 1.0)
    constants = [result.constants[name] for name in ("V", *(f"K[{label}]" for label in LABELS))]
    assert [constant.value for constant in constants] == pytest.approx(values, rel=1e-5)
    assert [constant.stderr for constant in constants] == pytest.approx(errors, rel=1e-3)
    assert result.rss == pytest.approx(rss)


def test_each_constant_is_tested_for_a_difference_between_groups(enzymes):
    tests = lawsmith.fit(enzymes, "rate", SATURATION, group="enzyme", share=["V"]).to_dict()["group_tests"]
    rss = {shared: fit_with_scipy(enzymes, shared)[2] for shared in ("", "V", "VK")}
    for name, reduced, full, count in [("V", "V", "", 42), ("K", "VK", "V", 44)]:
        expected = (rss[reduced] / rss[full] - 1) * count / 2
        assert (tests[name]["value"], tests[name]["degrees_of_freedom"]) == (pytest.approx(expected, 1e-3), [2, count])
        assert tests[name]["p_value"] == pytest.approx(stats.f.sf(expected, 2, count), rel=0.01)
    wrongly_shared = lawsmith.fit(enzymes, "rate", SATURATION, group="enzyme", share=["K"])
    assert "K is shared, but the data shows that it differs by enzyme." in wrongly_shared.remarks


def test_bounds_hold_in_every_group(enzymes):
    result = lawsmith.fit(enzymes, "rate", SATURATION, group="enzyme", fixed={"V": 3}, bounds={"K": (0.5, 2)})
    values = [result.constants[f"K[{label}]"].value for label in LABELS]
    assert values == [0.5, pytest.approx(1, rel=0.05), 2]


def test_groups_with_different_frequencies_are_each_found():
    t, frequencies = np.tile(np.linspace(0, 10, 60), 3), np.repeat([1.3, 2.9, 4.4], 60)
    table = {
        "t": t,
        "run": np.repeat(list("abc"), 60),
        "y": np.random.default_rng(0).normal(2 * np.cos(frequencies * t), 0.1),
    }
    constants = lawsmith.fit(table, "y", "A*cos(w*t)", group="run", share=["A"]).constants
    assert [abs(constants[f"w[{run}]"].value) for run in "abc"] == pytest.approx([1.3, 2.9, 4.4], rel=0.01)


def test_equations_are_ranked_by_aicc_and_nested_ones_are_tested(enzymes):
    table, hill, other = enzymes[enzymes.enzyme == "A12"], "top/(1 + (half/S)^h)", "a*(1 - exp(-b*S))"
    result = lawsmith.fit(table, "rate", [other, hill, SATURATION], start={"h": 1})
    entries = {entry.equation: entry for entry in result.comparison}
    assert list(entries) == [SATURATION, hill, other]
    assert result.constants.keys() == {"V", "K"}
    for entry in entries.values():
        count = entry.parameter_count + 1
        deviance = 16 * (np.log(2 * np.pi * entry.rss / 16) + 1)
        assert entry.aicc == pytest.approx(deviance + 2 * count + 2 * count * (count + 1) / (15 - count))
    odds = np.exp((entries[SATURATION].aicc - entries[hill].aicc) / 2)
    assert entries[hill].probability / entries[SATURATION].probability == pytest.approx(odds)
    f_value = 13 * (entries[SATURATION].rss / entries[hill].rss - 1)
    assert entries[hill].p_value == pytest.approx(stats.f.sf(f_value, 1, 13))
    assert entries[hill].test.endswith(f"against {SATURATION}")
    assert entries[SATURATION].test == entries[other].test == ""


def test_equations_are_compared_on_the_same_rows_and_exact_ones_by_size():
    x, z = np.arange(1.0, 11), np.array([np.nan, *np.random.default_rng(0).normal(size=9)])
    result = lawsmith.fit({"x": x, "z": z, "y": 0.3 * x}, "y", ["a*x + b*z", "a*x"])
    assert (result.template, result.rows) == ("a*x", 9)


def test_replicates_give_the_classical_lack_of_fit_test(enzymes):
    table = enzymes[enzymes.enzyme == "wild"]
    result = lawsmith.fit(table, "rate", "a + b*log(S)")
    pure_error = ((table.rate - table.groupby("S").rate.transform("mean")) ** 2).sum()
    test = result.law.details.residual_tests["lack_of_fit"]
    assert (test.value, test.degrees_of_freedom) == (pytest.approx((result.rss / pure_error - 1) * 8 / 6), (6, 8))
    assert any("does not fit" in remark for remark in result.remarks)


def test_residual_tests_are_calibrated_and_detect_a_drift():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 24)
    fits = [lawsmith.fit({"x": x, "y": x + rng.normal(size=24)}, "y", "a + b*x") for _ in range(100)]
    for name in ("lack_of_fit", "autocorrelation"):
        assert stats.kstest([fit.law.details.residual_tests[name].p_value for fit in fits], "uniform").pvalue > 0.01
    x = np.linspace(0, 1, 100)
    drifting = lawsmith.fit({"x": x, "y": x + rng.normal(size=100).cumsum()}, "y", "a + b*x")
    assert drifting.law.details.residual_tests["autocorrelation"].p_value < 1e-6


@pytest.mark.parametrize("flags", ["", "--group enzyme --share V"])
def test_a_saved_fit_can_be_loaded_predicted_and_reported(enzymes, flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    enzymes.to_csv("table.csv", index=False)
    assert (
        main(f"fit table.csv --target rate --equation V*S/(K+S) --equation a*S --out run --json {flags}".split()) == 0
    )
    fields = json.loads(capsys.readouterr().out)
    assert lawsmith.load("run").to_dict() == lawsmith.resume("run").to_dict() == fields
    assert main(["predict", "run", "table.csv", "--json"]) == 0
    predicted = json.loads(capsys.readouterr().out)["predictions"]
    assert ((predicted - enzymes.rate) ** 2).sum() == pytest.approx(fields["rss"])
    assert main(["report", "run"]) == 0
    assert "Comparison of the equations" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": ["V"]}, "with --group"),
        ({"group": "enzyme", "share": ["Vmax"]}, "'Vmax' is not a constant"),
        ({"equation": [SATURATION, "a*S"], "start": {"b": 1}}, "'b' is not a constant"),
        ({"equation": []}, "Give an equation"),
    ],
)
def test_invalid_options_are_rejected(enzymes, options, message):
    with pytest.raises(InputError, match=message):
        lawsmith.fit(enzymes, "rate", **{"equation": SATURATION} | options)
