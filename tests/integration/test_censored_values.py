"""Values beyond a detection limit enter the likelihood."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm
from table_files import write_file

import lawsmith

X = np.linspace(0, 10, 60)
Y = 0.53 * X - 1.1 + 0.8 * np.random.default_rng(0).normal(size=len(X))
LOW, HIGH = 1.0, 4.0
CELLS = ["<1" if y < LOW else "> 4.0" if y > HIGH else repr(y) for y in Y.tolist()]


def fit_tobit():
    """Return the slope, the intercept and their standard errors, by direct maximum likelihood."""

    def compute_cost(vector):
        mean, sigma = vector[0] * X + vector[1], np.exp(vector[2])
        below, above = norm.logcdf(LOW, mean, sigma), norm.logsf(HIGH, mean, sigma)
        return -np.where(Y < LOW, below, np.where(Y > HIGH, above, norm.logpdf(Y, mean, sigma))).sum()

    best, steps = minimize(compute_cost, [0.5, -1, 0], tol=1e-7).x, 1e-4 * np.eye(3)
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [[sum(s * t * compute_cost(best + s * a + t * b) for s, t in signs) / 4e-8 for a in steps] for b in steps]
    count = np.count_nonzero((Y >= LOW) & (Y <= HIGH))
    return best[:2], np.sqrt(np.diag(np.linalg.inv(hessian))[:2] * count / (count - 2))


def test_fit_matches_tobit_regression(tmp_path):
    path = write_file(
        tmp_path, "x;y\n" + "".join(f"{x};{y}\n" for x, y in zip(X, CELLS, strict=True)).replace(".", ",")
    )
    values, errors = fit_tobit()
    for table in (path, {"x": X, "y": CELLS}):
        result = lawsmith.fit(table, "y", "a*x + b")
        assert [result.constants[name].value for name in "ab"] == pytest.approx(values, rel=1e-3)
        assert [result.constants[name].stderr for name in "ab"] == pytest.approx(errors, rel=1e-2)
        assert result.estimates["a"].low < 0.53 < result.estimates["a"].high
        assert "allow for the detection limit" in " ".join(result.notes)
        assert "Left out" not in " ".join(result.notes)


def test_a_global_fit_uses_the_limits_of_each_group():
    table = {"g": ["p"] * 60 + ["q"] * 60, "x": [*X, *(X + 1)], "y": CELLS * 2}
    (slope, intercept), _ = fit_tobit()
    result = lawsmith.fit(table, "y", "a*x + b", group="g", share=["a"])
    predicted = result.predict({"g": ["p", "q"], "x": [0, 0]}).ravel()
    assert predicted == pytest.approx([intercept, intercept - slope], rel=1e-3)


def test_a_discovered_law_is_refitted_with_the_limits():
    x = np.linspace(0, 10, 60)
    y = 5.3 * np.exp(-0.47 * x) + 0.15 * np.random.default_rng(1).normal(size=len(x))
    table = {"x": x, "y": ["<0.5" if value < 0.5 else repr(value) for value in y.tolist()]}
    result, reference = (
        lawsmith.discover(table, "y", rounds=1, jobs=1, named_laws=False),
        lawsmith.fit(table, "y", "a*exp(-b*x)"),
    )
    np.testing.assert_allclose(result.predict(table), reference.predict(table), rtol=0.01)
    assert "allow for the detection limit" in " ".join(result.remarks)


def test_a_limit_that_contradicts_an_exact_law_is_reported():
    table = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": ["2.5", "5", "7.5", "10", "<0.1", "15", "17.5", "20"]}
    result = lawsmith.discover(table, "y", rounds=1, jobs=1, named_laws=False)
    assert result.predict({"x": [5]}) == pytest.approx(12.5)
    assert "row 5" in " ".join(result.remarks)
