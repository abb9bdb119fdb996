"""Selection by evidence: the likelihoods, the null models, proposals, and the posterior over forms."""

import numpy as np
import pytest
from scipy import stats

import lawsmith
from lawsmith import InputError

X = np.linspace(1, 9, 30)


def discover(columns, rounds=0, **options):
    return lawsmith.discover(columns, "y", time=None, rounds=rounds, jobs=1, named_laws=False, **options)


def draw_noise(row_count, seed=0):
    return np.random.default_rng(seed).standard_normal(row_count)


def test_counts_get_the_poisson_likelihood_and_its_errors():
    y = np.random.default_rng(0).poisson(40 * np.exp(-0.6 * X))
    results = discover({"x": X, "y": y}), lawsmith.fit({"x": X, "y": y}, "y", "c0*exp(-c1*x)", noise="poisson")
    for result in results:
        mean = result.predict({"x": X})
        design = np.array([np.ones(30), X])
        assert (result.uncertainty.template, result.uncertainty.noise.kind) == ("c0*exp(-c1*x)", "poisson")
        assert design @ (y - mean) == pytest.approx([0, 0], abs=0.5)  # the score equations
        expected = np.linalg.inv(design * mean @ design.T)[1, 1] ** 0.5
        assert result.uncertainty.constants["c1"].stderr == pytest.approx(expected, rel=0.01)
        assert result.intervals({"x": X}).low.min() == 0


def test_binary_outcomes_get_probabilities():
    x = np.linspace(-4, 4, 120)
    columns = {"x": x, "y": 1.0 * (np.random.default_rng(0).random(120) < stats.logistic.cdf(1.5 * x - 0.5))}
    result, fit = discover(columns), lawsmith.fit(columns, "y", "1/(1 + exp(-(a + b*x)))")
    assert (result.verdict, result.uncertainty.noise.kind) == ("supported", "binomial")
    np.testing.assert_allclose(result.predict({"x": x}), stats.logistic.cdf(1.5 * x - 0.5), atol=0.15)
    assert np.array([np.ones(120), x]) @ (columns["y"] - fit.predict({"x": x})) == pytest.approx([0, 0], abs=1e-2)


@pytest.mark.parametrize(("noise", "message"), [("poisson", "needs counts"), ("binomial", "from 0 to 1")])
def test_a_likelihood_that_the_target_cannot_have_is_rejected(noise, message):
    with pytest.raises(InputError, match=message):
        discover({"x": X, "y": X - 3}, noise=noise)


def test_a_table_pasted_twice_gives_the_answer_of_one_copy():
    columns = {"x": X[::3], "y": 2.37 * X[::3] + 0.3 * draw_noise(10)}
    once, twice = discover(columns), discover({name: np.tile(values, 2) for name, values in columns.items()})
    assert twice.uncertainty == once.uncertainty
    assert "exact copies" in " ".join(twice.record.notes)


def test_mostly_zero_noise_and_a_random_walk_support_no_law():
    assert discover({"x": X, "y": np.where(np.arange(30) % 7 == 3, draw_noise(30), 0)}).verdict == "none"
    assert discover({"t": X, "y": draw_noise(30, 1).cumsum()}).verdict in ("none", "approximate")


def test_errors_that_are_correlated_in_time_widen_the_error_bars():
    t, errors = np.arange(200.0), draw_noise(200)
    for row in range(1, 200):
        errors[row] += 0.8 * errors[row - 1]
    uncertainty = lawsmith.fit({"t": t, "y": 0.37 * t + errors}, "y", "a*t + b").uncertainty
    inflation = uncertainty.constants["a"].stderr / stats.linregress(t, errors).stderr
    assert uncertainty.noise.autocorrelation == pytest.approx(0.8, abs=0.1)
    assert inflation == pytest.approx(3, rel=0.3)  # sqrt((1 + 0.8)/(1 - 0.8))


def test_a_hint_is_selected_with_its_names_unless_the_data_refutes_it():
    y = 4.2 * (1 - np.exp(-0.31 * X)) * (1 + 0.01 * draw_noise(30))
    result = discover({"x": X, "y": y}, hints=["top*(1 - exp(-rate*x))", "slope*sqrt(x)"])
    assert set(result.uncertainty.constants) == {"top", "rate"}
    assert [proposal["fate"] for proposal in result.to_dict()["proposals"]] == ["selected", "refuted by the data"]


def test_an_unsettled_form_has_alternatives_and_wider_intervals_beyond_the_data():
    x = np.linspace(2, 4, 12)
    columns = {"x": x, "y": 3.7 * x / (2.3 + x) + 0.03 * draw_noise(12)}
    result = discover(columns, rounds=1)
    fields, far = result.to_dict(), result.intervals({"x": [8.0]})
    known_form = lawsmith.fit(columns, "y", result.uncertainty.template).intervals({"x": [8.0]})
    assert fields["form_probability"] < 0.7
    assert 0.3 < fields["form_probability"] + sum(other["probability"] for other in fields["alternatives"]) < 1
    assert far.curve_low < 3.7 * 8 / 10.3 < far.curve_high
    assert far.curve_high - far.curve_low > 1.5 * (known_form.curve_high - known_form.curve_low)


def test_a_narrow_peak_is_not_dropped_as_outliers():
    x = np.linspace(0, 10, 60)
    y = 1 + 0.3 * x + 3 * np.exp(-46 * (x - 6) ** 2) + 0.05 * draw_noise(60)
    result = discover({"x": x, "y": y}, start_from=["1.1 + 0.3*x"], initialiser=False)
    assert (result.verdict, result.record.assessment.outliers) == ("approximate", [])


@pytest.mark.parametrize(("exponent", "expected"), [(0, "none"), (2, "supported")])
def test_skewed_noise_gives_no_law_and_hides_none(exponent, expected):
    rng = np.random.default_rng(4)
    x, z = rng.uniform(1, 5, (2, 60))
    table = {"x": x, "z": z, "y": x**exponent * rng.lognormal(size=60)}
    assert lawsmith.discover(table, "y", rounds=1, jobs=1, named_laws=False).verdict == expected


def test_the_interval_of_a_constant_covers_both_fits_while_the_noise_model_is_open():
    x = np.geomspace(1, 4, 8)
    table = {"x": x, "y": 2.37 * x + 0.1 * np.sqrt(x) * draw_noise(8)}
    (estimate,) = discover(table).uncertainty.constants.values()
    assert estimate.high - estimate.low > 1.02 * 2 * stats.t.ppf(0.975, 7) * estimate.stderr
    for weights in np.ones(8), x**-2:
        assert estimate.low < (weights * x) @ table["y"] / (weights @ x**2) < estimate.high
