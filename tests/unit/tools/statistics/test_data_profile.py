import numpy as np
import pytest

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.statistics.data_profile import compute_binned_means, fit_power_law, profile_inputs

X, T, IRRELEVANT = np.random.default_rng(0).uniform(1, 5, (3, 400))
INPUTS = {"x": X, "t": T, "irrelevant": IRRELEVANT}


@pytest.mark.parametrize(
    ("y", "trend"),
    [(np.exp(5 * X), "rises"), (1 / X, "falls"), (np.exp(-((X - 3) ** 2)), "peaks"), (np.abs(X - 2.6), "dips")],
)
def test_a_trend_is_classified_and_has_no_period(y, trend):
    assert {name: (profile.trend, profile.period) for name, profile in profile_inputs(INPUTS, y).items()} == {
        "x": (trend, None)
    }


@pytest.mark.parametrize("unit", [1e-20, 1.0, 1e20])
def test_a_period_is_found_beside_a_trend_in_any_unit(unit):
    profiles = profile_inputs({"x": X, "t": unit * T}, unit * (3 * X + np.sin(9 * T)))
    assert profiles["t"].period == pytest.approx(unit * 2 * np.pi / 9, rel=0.02)
    assert profiles["x"].period is None


@pytest.mark.parametrize("rows", [3, 20, 400])
def test_noise_has_no_trend_or_period(rows):
    rng = np.random.default_rng(1)
    assert not any(profile_inputs({"x": X[:rows], "t": T[:rows]}, rng.normal(size=rows)) for _ in range(10))


def test_a_power_law_has_its_slopes_and_needs_one_sign():
    slopes, share = fit_power_law(Problem(INPUTS, -2 * X**1.5 / T))
    assert (slopes, share) == (pytest.approx({"x": 1.5, "t": -1, "irrelevant": 0}, abs=1e-9), pytest.approx(1))
    assert fit_power_law(Problem(INPUTS, X - T)) is None


def test_a_rise_to_a_noisy_plateau_has_no_peak():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 60)
    profiles = (profile_inputs({"x": x}, np.tanh(x / 1.5) + rng.normal(0, 0.03, 60)) for _ in range(40))
    assert {profile["x"].trend for profile in profiles if profile} == {"rises"}


def test_no_binned_mean_covers_fewer_than_three_rows():
    x = np.array([1.0, 1, 1, 1, 1, 1, 1, 2, 3])
    assert compute_binned_means(x, 10 * x) == [(1, 10)]
