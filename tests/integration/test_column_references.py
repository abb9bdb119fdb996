"""A misspelled column in a user's equation is resolved or rejected, and never fitted as a constant."""

import numpy as np
import pytest

import lawsmith

TIME, X = np.random.default_rng(0).uniform([[0], [1]], [[5], [4]], (2, 40))
ANGLE = 17 * TIME
DECAY = {"time": TIME, "x": X, "y": 3 * np.exp(-0.7 * TIME) + X}


def fit_values(table, equation, **options):
    result = lawsmith.fit(table, list(table)[-1], equation, **options)
    return {name: estimate.value for name, estimate in result.estimates.items()}


def test_fit_converts_degrees_and_celsius_under_their_suffixed_names():
    table = {"angle (deg)": ANGLE, "T (°F)": 32 + 18 * X, "F (N)": 3 * np.sin(np.radians(ANGLE)) * (273.15 + 10 * X)}
    result = lawsmith.fit(table, "F", "a*sin(angle_rad)*T_K")
    assert (result.estimates["a"].value, result.units) == (pytest.approx(3), {"a": "N/K"})
    assert result.predict(table) == pytest.approx(table["F (N)"])


@pytest.mark.parametrize("equation", ["a*load + b*time", "a*LOAD + b*Time", "a*col2 + b*col1"])
def test_fit_matches_a_word_in_any_case_and_a_positional_name(equation):
    table = {"TIME (S)": TIME, "LOAD (N)": X, "STRETCH (MM)": 2 * X + 3 * TIME}
    assert fit_values(table, equation) == pytest.approx({"a": 2, "b": 3})


def test_euler_number_in_fit_and_in_a_template():
    assert fit_values(DECAY, "a*e^(-b*time) + x") == pytest.approx({"a": 3, "b": 0.7})
    result = lawsmith.discover(DECAY, "y", template="a*e^(-b*time) + f(x)", rounds=0, jobs=1)
    assert result.uncertainty.constants["b"].value == pytest.approx(0.7) and "e" not in result.uncertainty.constants


@pytest.mark.parametrize("typo", ["tme", "tiem", "times", "t", "time_s"])
@pytest.mark.parametrize("option", ["equation", "template", "hints", "derived"])
def test_a_misspelled_column_is_rejected_in_every_option(typo, option):
    text = f"a*exp(-b*{typo}) + x"
    with pytest.raises(lawsmith.InputError, match=rf"'{typo}' is not a column\. Did you mean 'time'"):
        if option == "equation":
            lawsmith.fit(DECAY, "y", text)
        else:
            value = {"template": f"{text}*f(x)", "hints": [text], "derived": {"u": f"x*exp({typo})"}}[option]
            lawsmith.discover(DECAY, "y", rounds=0, **{option: value})


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("a*sin(2*angle)", "Did you mean 'angle_rad'"),
        ("a*T + b*angle", "Did you mean 't'"),
        ("a*sin(PI*t)", "Did you mean 'pi'"),
        ("y + a*t", "no unique solution"),
    ],
)
def test_fit_rejects_other_probable_mistakes(equation, message):
    with pytest.raises(lawsmith.InputError, match=message):
        lawsmith.fit({"angle (deg)": ANGLE, "t (s)": X, "y (m)": TIME}, "y", equation)


@pytest.mark.parametrize(
    "equation",
    ["a*exp(-rate*(time - time0))", "A*sin(2*pi*t/T)", "Vmax*t/(K_m + t)", "a*d*t/(d + t) + const", "beta*t + e"],
)
def test_constants_that_only_resemble_columns_are_fitted(equation):
    table = {"date": X, "time": TIME, "t (s)": X, "A0 (m)": X, "age": X, "count": X, "betas": X, "v (m/s)": 1 + TIME}
    assert fit_values(table, equation)


def test_a_declared_constant_is_never_a_typo():
    assert fit_values(DECAY, "times*exp(-b*time) + x", start={"times": 1})["times"] == pytest.approx(3)
