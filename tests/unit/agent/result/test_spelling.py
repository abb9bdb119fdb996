"""A law is printed as its equation was written."""

import numpy as np
import pytest

import lawsmith
from lawsmith.report.formatting import format_equation_lines
from lawsmith.tools.equation import parse

T = np.linspace(0.5, 8, 16)


@pytest.mark.parametrize(
    ("equation", "y", "expected"),
    [
        ("top*(1 - exp(-k*t))", 19 * (1 - np.exp(-0.54 * T)), "19*(1 - exp(-0.54*t_h))"),
        ("a + b*t - c/t", 210 - 2 * T + 3 / T, "210 - 2*t_h + 3/t_h"),
        ("a*exp(-k*t)", -3e-9 * np.exp(0.25 * T), "-3e-09*exp(0.25*t_h)"),
        ("a/(1 + (t/c)^n)", 5 / (1 + (T / 2) ** 1.5), "5/(1 + (t_h/2)**1.5)"),
        ("a*(t - c)^2 + b*pi", 2 * (T + 1) ** 2 - np.pi, "2*(t_h + 1)**2 - 1*pi"),
        ("y = a*t + b*t^2", 2 * T + 3 * T**2, "2*t_h + 3*t_h**2"),
    ],
)
def test_a_fit_keeps_its_spelling_with_signs_merged(equation, y, expected):
    assert lawsmith.fit({"t [h]": T, "y": y}, "y", equation).law.rounded == expected


def test_constants_end_at_the_first_digit_of_their_errors_unless_they_are_correlated():
    y = np.random.default_rng(0).normal(213 * T / (1.64 + T), 2)
    fitted = lawsmith.fit({"t": T, "year": T + 2000, "y": y}, "y", "V*t/(K + t)")
    (v, v_error), (k, k_error) = fitted.constants["V"], fitted.constants["K"]
    assert 1 <= v_error < 10 and 0.01 <= k_error < 0.1
    assert fitted.law.rounded == f"{v:.0f}*t/({k:.2f} + t)"

    table = {"year": T + 2000, "y": np.random.default_rng(0).normal(2.13 * T, 0.1)}
    fitted = lawsmith.fit(table, "y", "a + b*year")
    assert parse(fitted.law.rounded, ["year"])(table) == pytest.approx(fitted.predict(table), abs=0.03)


def test_each_group_keeps_the_spelling():
    table = {"t": np.tile(T, 2), "g": np.repeat(["p", "q"], 16), "y": np.outer([2, 5], 1 - np.exp(-0.5 * T)).ravel()}
    fitted = lawsmith.fit(table, "y", "a*(1 - exp(-k*t))", group="g", share=["k"])
    assert format_equation_lines(fitted) == ["p: y = 2*(1 - exp(-0.5*t))", "q: y = 5*(1 - exp(-0.5*t))"]


def test_a_selected_named_law_keeps_its_spelling_when_it_is_stored(tmp_path):
    y = np.random.default_rng(0).normal(19 * (1 - np.exp(-0.54 * T)), 0.1)
    lawsmith.discover({"time": T, "y": y}, "y", rounds=0, out=tmp_path)
    result = lawsmith.load(tmp_path)
    assert "*(1 - exp(-" in result.record.rounded and "*(1 - exp(-" in result.law.written_template
    assert result.law.front[result.law.selected_index].rounded == result.record.rounded
