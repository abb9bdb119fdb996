import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lawsmith
from lawsmith.cli import main
from lawsmith.tools.equation import parse
from lawsmith.tools.errors import InputError


def generate_table(law, groups=4, rows=15, noise=0.01, **constants):
    rng = np.random.default_rng(0)
    group, x = np.repeat(np.arange(groups), rows), rng.uniform(0.2, 5, groups * rows)
    y = parse(law, ["x"])({"x": x, **{name: np.resize(value, groups)[group] for name, value in constants.items()}})
    labels = [f"s{index}" for index in group]
    return pd.DataFrame({"x": x, "sample": labels, "y": y * (1 + noise * rng.normal(size=len(x)))})


def discover_form(table, target="y", **options):
    return lawsmith.discover(table, target, group="sample", rounds=1, time=None, jobs=1, named_laws=False, **options)


def list_constant_values(study):
    """Return each shared constant's value, and a list for each per-group constant."""
    values = {}
    for constant in study.record.forms[0].constants:
        value = constant.estimate.value
        values[constant.name] = value if constant.group is None else [*values.get(constant.name, []), value]
    return list(values.values())


@pytest.mark.parametrize(
    ("law", "a", "b", "template"),
    [
        ("a*x/(b + x)", 3, [0.4, 1, 2, 3], "c0*x/(c1 + x)"),
        ("a*x**b", 2, [0.5, 1, 1.3, 2], "c0*x**c1"),
        ("a - a*exp(-b*x)", [2, 3, 5, 4], 0.9, "c0 - c0*exp(-c1*x)"),
    ],
)
def test_the_form_and_the_shared_constants_are_recovered(law, a, b, template):
    study = discover_form(generate_table(law, a=a, b=b))
    assert (study.record.forms[0].template, study.verdict) == (template, "supported")
    assert list_constant_values(study) == [pytest.approx(a, rel=0.04), pytest.approx(b, rel=0.04)]


def test_groups_that_do_not_differ_get_one_equation():
    study = discover_form(generate_table("a*x**2", a=2.5, noise=0))
    assert (study.verdict, study.groups) == ("exact", [])
    assert study.predict({"x": [2.0]}) == pytest.approx([10])


def test_noisy_group_means_have_no_law():
    assert discover_form(generate_table("a + 0*x", a=[1, 2, 3, 4], noise=0.1)).verdict == "none"


def test_many_groups_of_three_rows_share_a_constant():
    slopes = np.linspace(1, 9, 20)
    study = discover_form(generate_table("a*x + b", groups=20, rows=3, a=slopes, b=4))
    assert list_constant_values(study) == [pytest.approx(4, rel=0.04), pytest.approx(slopes, rel=0.06)]


def test_a_saved_study_predicts_by_group_and_names_its_outlier(tmp_path, capsys):
    table = generate_table("a*exp(-b*x)", a=[2, 3, 5, 8], b=0.7)
    table.loc[20, "y"] *= 3
    table.to_csv(tmp_path / "decays.csv", index=False)
    options = [
        "--target",
        "y",
        "--group",
        "sample",
        "--rounds",
        "1",
        "--no-named-laws",
        "--out",
        str(tmp_path / "run"),
        "--json",
    ]
    assert main(["discover", str(tmp_path / "decays.csv"), *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["remarks"] == ["y: c0 differs by sample; c1 is shared.", "y: left out as outliers: row 22."]
    assert printed["equation"] in [entry["equation"] for entry in printed["front"]]

    study, new = lawsmith.load(tmp_path / "run"), {"x": [1.0, 9.0, 1.0], "sample": ["s3", "s0", "other"]}
    truth = np.array([8 * np.exp(-0.7), 2 * np.exp(-6.3), np.nan])
    assert study.predict(new) == pytest.approx(truth, rel=0.02, nan_ok=True)
    (intervals,) = study.intervals(new)
    assert (intervals.high - intervals.low)[0] / truth[0] == pytest.approx(0.04, rel=0.3)
    assert intervals.outside.tolist() == [False, True, False]


def test_several_targets_do_not_explain_each_other():
    x = np.linspace(1, 5, 30)
    study = lawsmith.discover({"x": x, "u": 3 * x**2, "v": 6 / x}, ["u", "v"], rounds=1, time=None, jobs=1)
    assert study.verdict == "exact"
    assert study.predict({"x": [2.0]}) == pytest.approx(np.array([[12, 3]]))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"sample": "one"}, {}, "no groups"),
        ({"sample": np.arange(60)}, {}, "60 groups of 60 rows"),
        ({}, {"target": "sample"}, "only one of"),
        ({}, {"points": [{"x": 0, "y": 0}]}, "cannot be combined with --group"),
    ],
)
def test_invalid_input_is_rejected(change, options, message):
    with pytest.raises(InputError, match=message):
        discover_form(generate_table("a*x", a=[1, 2]).assign(**change), **options)


def test_bounds_and_monotonicity_hold_in_every_group():
    x = np.tile(np.linspace(1, 5, 15), 3)
    noise = np.random.default_rng(0).normal(0, 0.02, len(x))
    table = {"x": x, "y": np.repeat([1, 2, 3], 15) * x + np.sqrt(x) + noise, "sample": np.repeat(list("pqr"), 15)}
    options = {"group": "sample", "rounds": 0, "jobs": 1, "named_laws": False}

    bounded = lawsmith.discover(table, "y", template="a*x + f(x)", bounds={"a": [1.5, 2.5]}, **options)
    slopes = [item["estimate"]["value"] for item in bounded.to_dict()["forms"][0]["constants"] if item["name"] == "a"]
    assert slopes
    assert all(1.5 <= slope <= 2.5 for slope in slopes)

    table["y"] = np.repeat([1, 2, 3], 15) * x * np.exp(-0.3 * x) + noise
    study = lawsmith.discover(table, "y", increasing=["x"], **options)
    assert all(np.diff(study.equations_for(group)["y"]({"x": x[:15]})).min() >= -1e-9 for group in "pqr")


def test_given_uncertainties_set_the_errors_and_the_verdict_and_a_hint_keeps_its_names():
    table = generate_table("a*exp(-b*x)", a=[2, 3, 5, 8], b=0.7, noise=0)
    table["y"] += 0.01 * np.random.default_rng(0).normal(size=len(table))
    honest, understated = (
        discover_form(table.assign(s=sigma), sigma="s", hints=["height*exp(-rate*x)"]) for sigma in (0.01, 0.002)
    )
    rates = [next(p.estimate for p in study.law.parameters if p.name == "rate") for study in (honest, understated)]
    assert (honest.verdict, understated.verdict) == ("supported", "approximate")
    assert rates[0].stderr == pytest.approx(5 * rates[1].stderr, rel=0.02)


def test_counts_get_poisson_errors():
    rng = np.random.default_rng(0)
    x, group = np.tile(np.linspace(0, 5, 20), 3), np.repeat([0, 1, 2], 20)
    table = {"x": x, "sample": group, "y": rng.poisson(np.array([200, 400, 800])[group] * np.exp(-0.7 * x))}
    study = discover_form(table, noise="poisson")
    rate = next(constant.estimate for constant in study.record.forms[0].constants if constant.group is None)
    assert rate.value == pytest.approx(0.7, abs=0.03)
    assert rate.stderr == pytest.approx(1 / np.sqrt(table["y"].sum() * 1.36), rel=0.25)  # the variance of x


def test_correlated_errors_within_groups_are_not_fitted_and_widen_the_standard_errors():
    time, group = np.tile(np.linspace(0, 10, 60), 4), np.repeat(np.arange(4), 60)
    errors = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=len(time)))
    standard_errors = []
    for noise in errors, np.random.default_rng(1).permutation(errors):
        study = discover_form({"time": time, "sample": group, "y": 2.3 * time + 5 * group + 7 + 0.1 * noise})
        assert study.record.forms[0].template == "c0 + c1*time"
        standard_errors += [item.estimate.stderr for item in study.record.forms[0].constants if item.group is None]
    assert standard_errors[0] > 1.7 * standard_errors[1]


def test_a_shared_intercept_under_relative_noise_is_not_split_by_its_influential_row():
    rng = np.random.default_rng(0)
    x, group = np.tile(np.linspace(0, 8, 8), 20), np.repeat(np.arange(20), 8)
    y = 7 / (1 + rng.uniform(0.3, 2, 20)[group] * x) * rng.normal(1, 0.02, len(x))
    assert list_constant_values(discover_form({"x": x, "sample": group, "y": y}))[0] == pytest.approx(7, rel=0.02)
