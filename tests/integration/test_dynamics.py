import json

import numpy as np
import pandas as pd
import pytest

import lawsmith
from lawsmith.cli import main
from lawsmith.evals.datasets.ode_systems import (
    DEVELOPMENT_SYSTEMS,
    HELD_OUT_SYSTEMS,
    OdeSystem,
    simulate_measurements,
)
from lawsmith.evals.harness.equivalence import is_recovered
from lawsmith.tools.errors import InputError

PREY = DEVELOPMENT_SYSTEMS["lotka-volterra"]._replace(row_count=80, duration=20)
DECAY = OdeSystem({"x": "-0.5*x"}, [(4,), (2,), (3,)], 6, 20)


def discover_system(table, target=None, **options):
    return lawsmith.discover(table, target, ode="t", rounds=1, time=None, jobs=1, named_laws=False, **options)


def list_equations(study):
    return [law.equation for law in study.record.laws]


def test_a_noisy_system_is_found_saved_and_integrated(tmp_path, capsys):
    table, clean = pd.DataFrame(simulate_measurements(PREY, 0.02, 0)), simulate_measurements(PREY, 0, 0)
    table.loc[30, "x"] += 5
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "prey.csv", index=False)
    options = ["--ode", "t", "--rounds", "1", "--no-named-laws", "--out", str(tmp_path / "run"), "--json"]
    assert main(["discover", str(tmp_path / "prey.csv"), *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["verdict"] == "supported"
    assert is_recovered(PREY, list(printed["equations"].values()), clean)
    assert printed["remarks"][0].startswith("x: left out as outliers: row")

    study = lawsmith.load(tmp_path / "run")
    assert study.predict({"x": [10.0], "y": [5.0]}) == pytest.approx(np.array([[-9, 3]]), rel=0.03)
    assert study.integrate({"x": 10, "y": 5}, clean["t"])["y"] == pytest.approx(clean["y"], abs=0.25)
    (run,) = study.trajectories(tmp_path / "prey.csv")
    assert run.integrated["x"] == pytest.approx(clean["x"], abs=0.2)


def test_an_epidemic_keeps_its_small_rate_constant():
    table = simulate_measurements(DEVELOPMENT_SYSTEMS["epidemic"], 0, 0)
    study = discover_system(table)
    assert study.verdict == "exact"
    assert [law.rounded for law in study.record.laws] == ["-3e-07*S*I", "3e-07*S*I - 0.1*I", "0.1*I"]


def test_a_count_that_noise_takes_below_zero_gets_no_abs():
    table = simulate_measurements(DEVELOPMENT_SYSTEMS["epidemic"], 0.02, 2)
    study = discover_system(table, seed=2)
    assert table["I"].min() < 0
    assert study.verdict == "supported"
    assert is_recovered(DEVELOPMENT_SYSTEMS["epidemic"], list_equations(study), table)


def test_the_time_is_tried_where_nothing_else_explains_a_rate():
    table = simulate_measurements(HELD_OUT_SYSTEMS["forced"], 0.02, 0)
    study = lawsmith.discover(table, ode="t", rounds=10, time=None, jobs=1, named_laws=False)
    assert study.verdict == "supported"
    assert is_recovered(HELD_OUT_SYSTEMS["forced"], list_equations(study), table)


def test_runs_are_split_where_the_time_decreases():
    table = simulate_measurements(DECAY, 0.02, 0)
    study = discover_system(table | {"t": 1.7e9 + table["t"]})
    assert is_recovered(DECAY, list_equations(study), table)
    assert [start.state["x"] for start in study.record.starts] == pytest.approx([4, 2, 3], rel=0.02)


def test_a_rate_may_differ_by_run():
    t, rates = np.tile(np.linspace(0, 5, 25), 3), np.repeat([0.3, 0.6, 1.2], 25)
    x = 4 * np.exp(-rates * t) + 0.02 * np.random.default_rng(0).normal(size=len(t))
    study = discover_system({"t": t, "x": x, "flask": np.repeat(["a", "b", "c"], 25)}, group="flask")
    assert (study.verdict, study.record.forms[0].template) == ("supported", "-c0*x")
    assert study.predict({"x": [1.0] * 2, "flask": ["c", "a"]}) == pytest.approx([-1.2, -0.3], rel=0.03)


def test_other_columns_drive_a_single_target():
    table = simulate_measurements(PREY, 0.02, 1)
    study = discover_system(table, "y")
    assert study.verdict == "supported"
    assert is_recovered(PREY._replace(rates={"y": PREY.rates["y"]}), list_equations(study), table)


@pytest.mark.parametrize("walk", [False, True])
def test_noise_has_no_law(walk):
    x = np.random.default_rng(0).normal(size=60)
    assert discover_system({"t": np.arange(60.0), "x": x.cumsum() if walk else x}).verdict == "none"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"t": [0, 1, 2, 3], "x": [1, 2, 4, 8]}, {}, "Too few rows"),
        ({"t": [0, 1, 2, 3] * 2, "x": [1] * 4 + [2] * 4}, {}, "does not change"),
        ({"t": range(9), "x": range(9)}, {"target": "t"}, "only one of"),
        ({"t": range(9), "x": range(9), "s": [1] * 9}, {"sigma": "s"}, "one target"),
    ],
)
def test_invalid_input_is_rejected(table, options, message):
    with pytest.raises(InputError, match=message):
        discover_system(table, **options)


def test_a_named_rate_law_gives_its_name_and_parameters():
    growth = OdeSystem({"population": "0.8*population*(1 - population/50)"}, [(2,)], 10, 30)
    table = simulate_measurements(growth, 0.02, 0)
    (form,) = lawsmith.discover(table, "population", ode="t", rounds=0, time=None, jobs=1).record.forms
    assert "logistic" in form.law_name
    assert sorted(constant.estimate.value for constant in form.constants) == pytest.approx([0.8, 50], rel=0.05)


def test_a_hinted_rate_keeps_its_names_and_a_refuted_one_is_reported():
    study = discover_system(
        simulate_measurements(OdeSystem({"x": "-0.5*x"}, [(4,)], 6, 30), 0.02, 0), "x", hints=["-k*x", "-q*x**3"]
    )
    (form,) = study.record.forms
    assert form.template == "-k*x"
    assert [proposal.fate for proposal in form.proposals[:2]] == ["selected", "refuted by the data"]
