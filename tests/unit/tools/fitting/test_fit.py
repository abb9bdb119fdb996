from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from expressions import VARIABLES, by_python, columns, expression, well_conditioned
from scipy.optimize import curve_fit

from lawsmith import InputError
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import EquationError, parse
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.selection.fixed_form import build_fixed_form_model


def make_problem(text, true_values, x, noise=0.0):
    y = by_python(text, {"x": x} | true_values)
    return Problem({"x": x}, y + noise * y.std() * np.random.default_rng(0).normal(size=len(x)))


def get_standard_errors(result):
    return build_fixed_form_model(result).get_standard_errors()


def fit_text(text, problem, **options):
    return fit_constants(parse(text, problem.variables), problem, **options)


LINE = Problem({"x": np.arange(5.0)}, np.array([1.0, 3.1, 4.9, 7.2, 8.8]))


@pytest.mark.parametrize(
    ("text", "true_values", "low", "high"),
    [
        ("a + b*x + c*x**2", {"a": 1, "b": -2, "c": 0.5}, -3, 3),
        ("a*x**b", {"a": 3e-12, "b": -1.7}, 1e3, 1e5),
        ("a*(1 - exp(-b*x))", {"a": 480, "b": 2e-4}, 100, 9000),
        ("a*x/(k + x)", {"a": 2e-9, "k": 4e-6}, 1e-7, 3e-5),
        ("a*exp(-E/(8.314*x))", {"a": 1e13, "E": 9e4}, 280, 400),
        ("a/(1 + exp(b - c*x))**(1/d)", {"a": 700, "b": 5, "c": 0.8, "d": 1.3}, 1, 15),
        ("a*exp(-(x - m)**2/v) + b", {"a": 5, "m": 430, "v": 200, "b": 1}, 380, 500),
        ("a*exp(-b*x)*cos(w*x)**2", {"a": 2, "b": 0.1, "w": 3.1}, 0, 10),
        ("a*x*(1 - x/a) + log(x + b)", {"a": 12, "b": 3}, 0, 10),
    ],
)
@pytest.mark.parametrize("thorough", [False, True])
def test_constants_of_any_magnitude_are_found_with_no_start(text, true_values, low, high, thorough):
    result = fit_text(text, make_problem(text, true_values, np.linspace(low, high, 300)), thorough=thorough)
    assert {name: abs(value) for name, value in result.values.items()} == pytest.approx(
        {name: abs(value) for name, value in true_values.items()}, rel=1e-7, abs=0
    )
    assert result.nmse < 1e-20


def test_values_and_standard_errors_agree_with_scipy():
    text, x = "a*exp(-b*x) + c", np.linspace(0, 5, 40)
    problem, sigma = make_problem(text, {"a": 3, "b": 0.8, "c": 1}, x, noise=0.05), 1 + x
    values, covariance = curve_fit(
        lambda x, a, b, c: a * np.exp(-b * x) + c, x, problem.y, (3, 1, 1), sigma, xtol=1e-14, ftol=1e-14
    )
    result = fit_text(text, problem, weights=sigma**-2)
    assert list(result.values.values()) == pytest.approx(values, rel=1e-6)
    assert list(get_standard_errors(result).values()) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-5)
    assert result.rss == pytest.approx(np.sum(((result.equation({"x": x}) - problem.y) / sigma) ** 2))


def test_the_jacobian_matches_finite_differences():
    rng, checked_count = np.random.default_rng(0), 0
    while checked_count < 300:
        text, true_values = expression(rng, 4, ("a", "b")), {"a": np.float64(0.6), "b": np.float64(1.4)}
        inputs = columns(rng)
        rows = well_conditioned(text, inputs | true_values)
        try:
            template = parse(text, VARIABLES)
        except EquationError:
            continue
        if rows.sum() < 8 or not template.constants:
            continue
        inputs = {name: column[rows] for name, column in inputs.items()}
        problem = Problem(inputs, by_python(text, inputs | true_values))
        result = fit_constants(template, problem, start={name: true_values[name] for name in template.constants})
        point = inputs | true_values | {name: np.float64(value) for name, value in result.values.items()}
        for name in template.constants:
            fine, coarse = (
                (by_python(text, point | {name: point[name] + h}) - by_python(text, point | {name: point[name] - h}))
                / (2 * h)
                for h in (1e-6, 1e-5)
            )
            is_smooth = np.isclose(fine, coarse, rtol=1e-5, atol=1e-8)
            np.testing.assert_allclose(
                result.jacobian[name][is_smooth], fine[is_smooth], rtol=1e-4, atol=1e-6, err_msg=text
            )
            checked_count += is_smooth.any()


def test_a_start_chooses_among_equal_minima():
    text = "a*exp(-b*x) + c*exp(-d*x)"
    problem = make_problem(text, {"a": 1, "b": 0.3, "c": 2, "d": 4}, np.linspace(0, 6, 50))
    assert fit_text(text, problem, start={"a": 1, "b": 0.5, "c": 1, "d": 3}).values["b"] == pytest.approx(0.3)
    assert fit_text(text, problem, start={"a": 1, "b": 3, "c": 1, "d": 0.5}).values["b"] == pytest.approx(4)


def test_a_fixed_constant_keeps_its_value_and_has_no_error():
    result = fit_text("n*R*x", LINE, fixed={"R": 8.314})
    assert (result.values["R"], list(get_standard_errors(result))) == (8.314, ["n"])
    assert result.values["n"] == pytest.approx(LINE.y @ LINE.inputs["x"] / 30 / 8.314)


def test_constants_that_are_not_identifiable_have_infinite_errors():
    errors = get_standard_errors(fit_text("n*R*x + b", LINE))
    assert errors["n"] == errors["R"] == np.inf
    assert 0 < errors["b"] < 1


def test_a_row_of_zero_weight_is_ignored():
    with_outlier = Problem({"x": np.arange(6.0)}, np.append(LINE.y, 1000))
    with_row = fit_text("a*x + b", with_outlier, weights=np.array([1, 1, 1, 1, 1, 0]))
    assert with_row.values == pytest.approx(fit_text("a*x + b", LINE).values)
    assert get_standard_errors(with_row) == pytest.approx(get_standard_errors(fit_text("a*x + b", LINE)))


def test_an_equation_with_no_constants_is_only_scored():
    result = fit_text("2*x + 1", LINE)
    assert (result.values, result.rss) == ({}, pytest.approx(0.1))


def test_a_power_law_may_pass_through_zero():
    result = fit_text("a*x**b", make_problem("a*x**b", {"a": 2, "b": 1.7}, np.arange(10.0)))
    assert result.values == pytest.approx({"a": 2, "b": 1.7})


def test_the_exponent_of_a_negative_base_is_an_integer_while_others_stay_free():
    text, true_values = "a*x**n + (x + 3)**b", {"a": 2, "n": 3, "b": 1.7}
    assert fit_text(text, make_problem(text, true_values, np.linspace(-2, 2, 30))).values == pytest.approx(true_values)


def test_a_start_must_be_defined_on_rows_outside_the_subsample():
    x = np.append(np.linspace(5, 50, 999), -3)
    y = np.append(np.log(x[:-1] - 4), 0)  # the best shift for the rest is undefined at the last row
    assert fit_text("a*log(x + b) + c", Problem({"x": x}, y)).values["b"] > 3


def test_concurrent_fits_equal_serial_fits():
    text, x = "a*sin(w*x + p)", np.linspace(0, 9, 2000)
    problems = [make_problem(text, {"a": 1, "w": w, "p": 1}, x, noise=0.1) for w in np.linspace(1, 3, 16)]
    with ThreadPoolExecutor(4) as executor:
        concurrent_values = list(executor.map(lambda problem: fit_text(text, problem).values, problems))
    assert concurrent_values == [fit_text(text, problem).values for problem in problems]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a*x", {"start": {"b": 1}}, "'b' is not a constant of the equation. Its constants are: a"),
        ("a*x", {"fixed": {"a": np.nan}}, "finite"),
        ("a*x", {"weights": np.array([1, 1, -1, 1, 1])}, "none negative"),
        ("a*x", {"weights": np.ones(4)}, "5 finite numbers"),
        ("a*log(-1 - x)", {}, "undefined"),
        ("a + b*x + c*x**2 + d*x**3 + e*x**4 + f*x**5", {}, "Too few rows: 5 cannot determine 6"),
    ],
)
def test_an_impossible_fit_raises_an_error_that_names_the_cause(text, options, message):
    with pytest.raises(InputError, match=message):
        fit_text(text, LINE, **options)
