import numpy as np
import pytest

from lawsmith.evals import Case, is_exact, load_suite
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.sources import SampledSource
from lawsmith.tools.errors import InputError


def make_case(law, **inputs):
    return Case("test", "case", SampledSource(law=law, inputs=inputs or {"x": (0.5, 4), "z": (1, 3)}), names=True)


@pytest.mark.parametrize(
    ("law", "answer"),
    [
        ("3.4*x**0.75", "3.37*x**0.752"),
        ("x*z/(x + z)", "1/(1/x + 1/z)"),
        ("x*z/(x + z)", "0.99*x*z/(1.02*x + z)"),
        ("sqrt(x)/z**2", "1.01*x^0.497*z^-2.01"),
        ("x*sin(2.5*z)", "0.98*x*cos(2.49*z - 1.55)"),
        ("log(x*z)", "1.01*log(x) + 0.99*log(z) + 0.003"),
        ("x*z", "abs(x)*z"),
        ("x/(z - 2.2)", "1.01*x/(z - 2.23)"),  # the pole is inside the range, and starts at the wrong position
        ("sqrt(16 - x**2)", "sqrt(15.5 - 1.01*x**2)"),  # starts with no value near x = 4
        ("asin(x/4)", "asin(0.256*x)"),
        ("2*(x - 2)**2", "2.03*(x - 1.98)**2.0"),  # a float exponent on a negative base
        ("abs(x - 2)**1.5", "abs(1.01*x - 2.05)**1.48"),
    ],
)
def test_correct_form_is_exact(law, answer):
    assert is_exact(answer, make_case(law))


@pytest.mark.parametrize(
    ("law", "answer"),
    [
        ("x/(1 + x)", "0.9*tanh(0.8*x)"),
        ("x/(1 + x)", "0.85*(1 - exp(-0.9*x))"),
        ("x + 0.0001*x**2", "1.0003*x"),
        ("x*z + 0.001*z", "1.0*x*z + 0.002"),
        ("x**1.99", "1.0*x**2"),  # an integer is part of the form
        ("sin(0.2*x)", "0.2*x - 0.00133*x**3"),
        ("log(1 + x)", "1.0*x/(1.0 + 0.6*x)**0.78"),
        ("x*z", "1.0*x*x"),
        ("x - 2", "abs(x - 2.0)"),
        ("x - 1", "sqrt(x - 1)**2"),  # right wherever it has a value, which is not everywhere
        ("x", "x/0"),
        ("x", "2.5"),
        ("x", "1e999*x"),
        ("x", "10**10**10"),
        ("x", "w"),
        ("x", ""),
    ],
)
def test_similar_form_is_not_exact(law, answer):
    assert not is_exact(answer, make_case(law))


def test_extreme_scales_do_not_affect_equivalence():
    planck = make_case("1.191e-16/(w**5*(exp(0.014388/(w*T)) - 1))", w={"log": (4e-7, 1e-5)}, T=(1500, 6000))
    assert is_exact("1.3e-16*w**-4.99/(exp(0.0146/(w*T)) - 0.97)", planck)
    assert not is_exact("1.191e-16*w**-5.0*exp(-0.014388/(w*T))", planck)


def test_a_tiny_target_is_not_matched_by_zero():
    assert not is_exact("1e-40*z", make_case("1e-30*x"))


def test_a_series_fails_by_its_size_alone():
    series = "1.0 + 1.0*x + 0.5*x**2 + 0.1667*x**3 + 0.0417*x**4"
    assert not is_exact(series, make_case("exp(x)", x=(0, 0.1)))
    assert is_exact(series, make_case("exp(x)*(sin(x)**2 + cos(x)**2)", x=(0, 0.1)))


def test_a_form_that_holds_only_along_the_trajectory_fails():
    (collinear,) = [c for c in load_suite("lsr-synth", names=True) if c.name == "MatSci9"]
    along = collinear.law.replace("T", "(273.0 + 500.0*epsilon)")
    train = collinear.tables().train
    np.testing.assert_allclose(parse_formula(along, collinear.variables)(train.inputs), train.y, atol=1e-9)
    assert not is_exact(along, collinear)


@pytest.mark.parametrize(
    ("text", "size"),
    [("x", 1), ("1.0*x", 1), ("2*pi*x", 3), ("2.0*(3.0*x)*z", 4), ("sqrt(x)", 3), ("x**0.5", 3), ("exp(x + 1.5)", 4)],
)
def test_node_count_folds_numbers(text, size):
    assert parse_formula(text, ["x", "z"]).count_nodes() == size


@pytest.mark.parametrize(
    "text", ["__import__('os')", "x.real", "[x]", "x if x else 1", "'x'", "x % 2", "exp(x, x)", "x" + "+x" * 500]
)
def test_parser_rejects_anything_but_arithmetic(text):
    with pytest.raises(InputError):
        parse_formula(text, ["x"])
