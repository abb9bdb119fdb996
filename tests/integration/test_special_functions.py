import numpy as np
import pytest
import sympy
from scipy import special

import lawsmith
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import EquationError, parse
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian

X = np.linspace(0.1, 6, 60)
VALUES = {"a": 2.0, "b": 1.3, "c": 0.7}
LAWS = {
    "a*erf((x - b)/c)": lambda x, a, b, c: a * special.erf((x - b) / c),
    "a*erfc(c*x) + b": lambda x, a, b, c: a * special.erfc(c * x) + b,
    "a*gamma(c*x + b)": lambda x, a, b, c: a * special.gamma(c * x + b),
    "a*lgamma(c*x) + b": lambda x, a, b, c: a * special.gammaln(c * x) + b,
    "a*j0(b*x) + c": lambda x, a, b, c: a * special.j0(b * x) + c,
    "a*j1(b*x)/x + c": lambda x, a, b, c: a * special.j1(b * x) / x + c,
    "a*lambertw(b*exp(-c*x))": lambda x, a, b, c: a * special.lambertw(b * np.exp(-c * x)).real,
    "a*asinh(b*x) + c": lambda x, a, b, c: a * np.arcsinh(b * x) + c,
    "voigt(x - a, b, c)": lambda x, a, b, c: special.voigt_profile(x - a, b, c),
    "where(x < b, c, c + a*sqrt(x - b))": lambda x, a, b, c: c + a * np.sqrt(np.maximum(x - b + 0j, 0)).real,
}


@pytest.mark.parametrize("text", LAWS)
def test_value_text_and_both_jacobians_agree_with_scipy(text):
    template, law = parse(text, ["x"]), LAWS[text]
    assert parse(template.text(), ["x"]).text() == template.text()
    y, names = law(X + 0.013, **VALUES), template.constants
    problem = Problem({"x": X + 0.013}, y)
    fit = fit_constants(template, problem, start={name: 1.02 * value for name, value in VALUES.items()})
    assert fit.values == pytest.approx(VALUES, rel=1e-8)
    values, jacobian = evaluate_with_jacobian(template, problem.inputs | VALUES, names)
    np.testing.assert_allclose(values, y, rtol=1e-13)
    for name, column in zip(names, jacobian, strict=True):
        above, below = (law(X + 0.013, **VALUES | {name: VALUES[name] + step}) for step in (1e-6, -1e-6))
        np.testing.assert_allclose(column, (above - below) / 2e-6, rtol=1e-5, atol=1e-8)
        np.testing.assert_allclose(fit.jacobian[name], column, rtol=1e-6, atol=1e-9)
    at_point = fit.equation.to_sympy().subs(sympy.Symbol("x"), 2.5).evalf()
    assert float(at_point) == pytest.approx(law(np.float64(2.5), **VALUES))


@pytest.mark.parametrize(("sigma", "gamma"), [(1e-6, 0.5), (1e-3, 0.5), (0.5, 1e-3), (0.3, 0.0)])
def test_the_compiled_voigt_profile_holds_near_its_gaussian_and_lorentzian_limits(sigma, gamma):
    problem = Problem({"x": X}, special.voigt_profile(X - 3, sigma, gamma))
    fit = fit_constants(parse(f"a*voigt(x - m, {sigma}, {gamma})", ["x"]), problem, start={"a": 2, "m": 3.1})
    assert fit.values == pytest.approx({"a": 1, "m": 3}, rel=1e-10)
    assert fit.loss < 1e-20


@pytest.mark.parametrize("comparison", ["x < 2", "x <= 2", "x > 2", "x >= 2", "2 > x", "2*x - 1 >= x + 1"])
def test_where_follows_numpy_at_its_threshold(comparison):
    x = np.arange(5.0)
    equation = parse(f"where({comparison}, x + 10, -x)", ["x"])
    np.testing.assert_array_equal(equation({"x": x}), np.where(eval(comparison), x + 10, -x))


@pytest.mark.parametrize("text", ["where(x, 1, 2)", "where(x == 1, 1, 2)", "where(0 < x < 1, 1, 2)", "where(x < 1, 2)"])
def test_where_needs_one_inequality_and_two_values(text):
    with pytest.raises(EquationError, match="one comparison"):
        parse(text, ["x"])


def test_the_arguments_of_a_ternary_function_survive_substitution():
    template, values = parse("voigt(x, a*x, b)", ["x"]).substitute({"a": 0.5, "b": 2.0}).extract_constants()
    shifted = template.substitute({"x": parse("x + 1", ["x"])}).substitute(values)
    np.testing.assert_allclose(shifted({"x": X}), special.voigt_profile(X + 1, 0.5 * (X + 1), 2))


def test_the_name_of_an_optional_function_can_be_a_column_or_a_constant():
    result = lawsmith.fit({"gamma": X, "y": 3 * special.gamma(X) * X}, "y", "j0*gamma*gamma(gamma)")
    assert result.constants["j0"].value == pytest.approx(3)


@pytest.mark.parametrize(
    ("law", "name"), [("1 + 2*erf(0.6*x)", "erf"), ("3*j0(1.7*x)", "j0"), ("5*voigt(x - 3, 0.4, 0.3)", "voigt")]
)
def test_the_search_uses_a_function_that_operators_names(law, name):
    table = {"x": X, "y": parse(law, ["x"])({"x": X})}
    result = lawsmith.discover(table, "y", operators=[name], rounds=3, time=None, jobs=1, named_laws=False)
    assert (result.verdict, result.equation.text(4)) == ("exact", law)


def test_the_search_uses_no_optional_function_by_default():
    result = lawsmith.discover({"x": X, "y": special.erf(0.6 * X)}, "y", rounds=1, time=None, jobs=1, named_laws=False)
    assert not any("erf" in entry["equation"] for entry in result.to_dict()["front"])
