import numpy as np
import pytest
from law_tables import make_table

import lawsmith
from lawsmith.evals import is_exact, load_suite
from lawsmith.tools.equation import parse
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import RoundScheduler
from lawsmith.tools.search.termination import get_termination_reason


def run_discovery(columns, rounds=20, **options):
    return lawsmith.discover(columns, "y", time=None, rounds=rounds, named_laws=False, jobs=1, **options)


def test_recovery_rate_does_not_regress():
    """The bound is three below the measured count, since another processor rounds, and so searches, differently."""
    recovered = 0
    for suite, stride in [("textbook", 12), ("lsr-transform", 14), ("lsr-synth", 22), ("strogatz", 4)]:
        for case in load_suite(suite)[::stride]:
            population = Population.from_problem(case.tables(200).train, 0)
            while population.round_count < 4 and not get_termination_reason(population):
                population, _ = RoundScheduler().run_round(population)
            recovered += population.is_exact and is_exact(population.best_candidate.equation.text(), case)
    assert recovered >= 22


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("x*z/(x + 3*z)", {"x": (1, 5), "z": (1, 5)}),
        ("2*sqrt(-x)/z", {"x": (-9, -1), "z": (1, 5)}),
        ("x**3/z - 2*x", {"x": (-3, 3), "z": (-5, -1)}),
        ("4.1e-21*x*exp(-3.3e9*z)", {"x": (1e15, 9e15), "z": (1e-10, 1e-9)}),
        ("0.7*sin(23*x) + x", {"x": (0, 3)}),
    ],
)
def test_a_noise_free_law_is_exact_and_predicts_new_rows(law, ranges):
    result = run_discovery(make_table(law, **ranges))
    new_rows = make_table(law, seed=1, **ranges)
    assert result.verdict == "exact"
    assert result.record.complexity <= parse(law, list(ranges)).complexity + 1
    np.testing.assert_allclose(result.predict(new_rows), new_rows["y"], rtol=1e-8)


def test_law_and_unit_coefficients_are_recovered_under_additive_and_relative_noise():
    columns = make_table("3*(x - z)**2", x=(1, 9), z=(1, 9))
    errors = np.random.default_rng(1).normal(size=200)
    for y in (columns["y"] * (1 + 0.02 * errors), columns["y"] + 0.5 * errors):
        result = run_discovery(columns | {"y": y}, rounds=3)
        assert result.verdict == "supported"
        assert result.equation.text(2) in ("3*(x - z)**2", "3*(z - x)**2")


@pytest.mark.parametrize("law", ["3*x*z/(x + 2)", "5*x**2/(x**2 + 7)", "2*x*z/((x + 4)*(z + 3))", "2*x*z/(x**2 + 3)"])
def test_a_saturation_law_has_its_conventional_form(law):
    found = run_discovery(make_table(law, x=(0.5, 9), z=(1, 5))).record.rounded
    assert parse(found, ["x", "z"]) == parse(law, ["x", "z"])


def test_a_law_defined_at_zero_is_not_rewritten_with_a_division_by_zero():
    result = run_discovery(make_table("3*x**0.96*(x - 2) + x", x=(0.1, 4)))
    assert (result.verdict, result.predict({"x": [0.0]})[0]) == ("exact", 0)


def test_float32_data_can_be_exact():
    columns = make_table("2.5*x*exp(-0.4*z)", x=(1, 5), z=(0, 5))
    result = run_discovery({name: column.astype(np.float32) for name, column in columns.items()})
    assert (result.verdict, result.equation.text(5)) == ("exact", "2.5*x*exp(-0.4*z)")


@pytest.mark.parametrize("rows", [8, 20, 60])
def test_pure_noise_has_no_law(rows):
    rng = np.random.default_rng(rows)
    assert run_discovery({name: rng.normal(size=rows) for name in "xzy"}, rounds=3).verdict == "none"


def test_a_target_that_varies_on_one_row_has_no_law():
    assert run_discovery({"x": np.linspace(1, 2, 30), "y": np.eye(30)[11]}, rounds=3).verdict == "none"


@pytest.mark.parametrize("zero_share", [0.5, 0.97])
def test_a_target_that_is_mostly_zero_does_not_stall_a_round(zero_share):
    x = np.linspace(0, 1, 400)
    assert run_discovery({"x": x, "y": np.maximum(x - zero_share, 0)}, rounds=6).record.nmse < 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rate", "noise"), [(-50, 0), (50, 0.01)])
def test_a_target_spanning_two_hundred_decades_is_fitted(rate, noise):
    x = np.random.default_rng(3).uniform(0, 10, 200)
    y = np.exp(rate * x) * np.random.default_rng(4).normal(1, noise, 200)
    np.testing.assert_allclose(run_discovery({"x": x, "y": y}, rounds=6).predict({"x": x}), np.exp(rate * x), rtol=0.01)


def test_rows_outside_the_search_sample_affect_the_constants_and_the_verdict():
    columns = make_table("2.37*x*z", rows=20_000, x=(1, 5), z=(1, 5))
    noisy = columns["y"] * (1 + 0.05 * np.random.default_rng(1).normal(size=20_000))
    expected = np.mean(noisy / (columns["x"] * columns["z"]))
    assert run_discovery(columns | {"y": noisy}, rounds=2).equation.terms[0].coefficient == pytest.approx(
        expected, rel=1e-5
    )
    columns["y"][-1] *= 1.001
    assert run_discovery(columns, rounds=2).verdict != "exact"


def test_three_relevant_inputs_are_found_among_forty():
    columns = make_table("a3*a17/(1 + 2*a31)", **{f"a{k}": (1, 4) for k in range(40)})
    assert run_discovery(columns).equation.used_variables == ("a3", "a17", "a31")


def test_without_accepts_the_names_of_removed_components(hard):
    expected = run_discovery(hard, rounds=0).equation
    assert run_discovery(hard, rounds=0, without=["kicks", "relax"]).equation == expected
