import numpy as np
import pytest

import lawsmith
from lawsmith.evals.datasets.curve_fits import FAMILIES, generate_curve_fits
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.thorough_fit import fit_thoroughly


def fit_text(text, x, y, **options):
    return fit_thoroughly(parse(text, ["x"]), Problem({"x": x}, y), **options)


def draw_noise(size, scale, seed=0):
    return scale * np.random.default_rng(seed).normal(size=size)


def test_every_family_of_curves_reaches_its_minimum_with_no_start():
    for case in generate_curve_fits(2 * len(FAMILIES), seed=7):
        expected = fit_constants(case.template, case.problem, start=case.true_values).rss
        assert fit_thoroughly(case.template, case.problem).rss <= 1.001 * expected, case.formula


@pytest.mark.parametrize("seed", range(10))
def test_the_frequency_of_many_cycles_is_found_and_is_not_an_alias(seed):
    x, frequency = 5 + 0.1 * np.arange(300), 3 + 2.5 * seed
    fit = fit_text("a*cos(w*x + p) + b", x, np.cos(frequency * x + seed) + 0.5 + draw_noise(300, 0.2, seed))
    assert abs(fit.values["w"]) == pytest.approx(frequency, abs=0.01)


def test_a_start_that_explains_nothing_is_replaced():
    x = np.linspace(0, 40, 120)
    result = lawsmith.fit({"x": x, "y": np.sin(2.3 * x)}, "y", "sin(a*x)", start={"a": 2})
    assert result.constants["a"].value == pytest.approx(2.3)
    assert any("starting values" in note for note in result.notes)


def test_a_start_keeps_the_peak_that_it_selects_and_a_better_minimum_is_named():
    x = np.linspace(0, 10, 200)
    y = 2 * np.exp(-4 * (x - 3) ** 2) + 1.5 * np.exp(-4 * (x - 7) ** 2)
    fit = fit_text("a*exp(-k*(x - m)**2)", x, y, start={"a": 1, "k": 3, "m": 7.2})
    assert fit.values["m"] == pytest.approx(7, abs=1e-3)
    assert "local minimum" in fit.notes[0] and "m = 3" in fit.notes[0]
    assert fit_text("a*exp(-k*(x - m)**2)", x, y, start={"a": 1, "k": 3, "m": 3.2}).notes == ()


@pytest.mark.parametrize(
    ("text", "law"), [("a*x**n", "40*x**-0.5"), ("a + b/x", "1 + 9/x"), ("a*log(b*x)", "log(3*x)")]
)
def test_a_row_at_which_the_best_equation_is_undefined_is_left_out_and_named(text, law):
    x = 10.0 * np.arange(12)
    y = np.append(0, parse(law, ["x"])({"x": x[1:]}))
    result = lawsmith.fit({"x": x, "y": y}, "y", text)
    np.testing.assert_allclose(result.predict({"x": x[1:]}), y[1:])
    assert any("row 1 (x = 0)" in note for note in result.notes)


@pytest.mark.parametrize("text", ["a*x**n", "a*x**n/(k**n + x**n)"])
def test_a_row_at_zero_is_kept_where_the_equation_is_defined(text):
    x = np.arange(12.0)
    result = lawsmith.fit({"x": x, "y": 5 * x**1.5 / (8 + x**1.5) + draw_noise(12, 0.02)}, "y", text)
    assert result.to_dict()["rows"] == 12


@pytest.mark.parametrize("text", ["where(x < c, a, b)", "a + b*sign(x - c)"])
def test_a_step_is_placed_between_the_right_rows_of_a_long_table(text):
    x = np.linspace(0, 10, 3001)
    fit = fit_text(text, x, np.where(x < 6.2345, 1, 3) + draw_noise(3001, 0.1))
    assert x[1870] < fit.values["c"] <= x[1871]


def test_a_constant_that_scales_two_terms_by_different_powers_is_found_in_si_units():
    x = np.linspace(3e-10, 9e-10, 40)
    fit = fit_text("4*d*((s/x)**12 - (s/x)**6)", x, 6.6e-21 * ((3.4e-10 / x) ** 12 - (3.4e-10 / x) ** 6))
    assert abs(fit.values["s"]) == pytest.approx(3.4e-10, rel=1e-9, abs=0)
