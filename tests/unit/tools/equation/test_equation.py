import pickle
import re

import numpy as np
import pytest
import sympy
from expressions import VARIABLES, by_python, columns, expression, well_conditioned

from lawsmith import InputError
from lawsmith.tools.equation import Equation, EquationError, parse


def generate_equations(seed, count, depth=4):
    """Yield `count` triples of a text, its equation, and values for every variable and the constants a and b."""
    rng = np.random.default_rng(seed)
    while count:
        text = expression(rng, depth, ("a", "b"))
        values = columns(rng) | {"a": np.float64(rng.uniform(-2, 2)), "b": np.float64(rng.uniform(0.3, 2))}
        if well_conditioned(text, values).sum() < 8:
            continue
        try:
            equation = parse(text, VARIABLES)
        except EquationError as error:
            assert error.cause == "undefined"  # such as 1/(1/(x - x)), which NumPy takes for 0
            continue
        if re.search(r"\([01]\)", equation.text()):  # a part has cancelled, and may leave 0**x, which has no logarithm
            continue
        count -= 1
        yield text, equation, values


def assert_same_values(actual, text, values):
    rows = well_conditioned(text, values)
    np.testing.assert_allclose(actual[rows], by_python(text, values)[rows], rtol=1e-7, atol=1e-9, err_msg=text)


def test_canonical_form_keeps_every_defined_value():
    for text, equation, values in generate_equations(0, 400):
        assert_same_values(equation(values), text, values)


def test_substituting_fitted_numbers_keeps_the_value():
    for text, template, values in generate_equations(1, 400):
        assert_same_values(template.substitute({"a": values["a"], "b": values["b"]})(values), text, values)


def test_canonical_form_is_idempotent():
    for text, template, values in generate_equations(2, 400):
        for equation in (template, template.substitute({"a": values["a"], "b": values["b"]})):
            recanonicalised = Equation.from_tape(equation.tape, equation.variables, equation.constants)
            assert (recanonicalised.text(12), recanonicalised.structure_hash) == (
                equation.text(12),
                equation.structure_hash,
            ), text


def test_printed_text_is_python_and_parses_back():
    for text, equation, values in generate_equations(3, 400):
        assert_same_values(by_python(equation.text(), values), text, values)
        assert_same_values(parse(equation.text(), VARIABLES)(values), text, values)


@pytest.mark.parametrize(
    "equivalent_texts",
    [
        ("x*t + p", "p + t*x", "p - (-t)*x"),
        ("x**2", "x*x", "x**3/x", "(-x)**2"),
        ("2*x + 2*t", "2*(x + t)", "x + t + t + x"),
        ("exp(x + t)", "exp(x)*exp(t)", "exp(t)/exp(-x)"),
        ("-sin(x)", "sin(-x)"),
        ("cos(x - t)", "cos(t - x)"),
        ("p", "exp(log(p))", "log(exp(p))", "p**(1/3)*p**(2/3)", "p + x - x"),
    ],
)
def test_equivalent_expressions_have_one_canonical_form(equivalent_texts):
    assert len({parse(text, VARIABLES) for text in equivalent_texts}) == 1


def test_a_root_is_not_distributed_over_factors_that_may_be_negative():
    values = {"x": np.array([-2.0]), "t": np.array([-8.0])}
    assert parse("sqrt(x*t)", VARIABLES)(values) == 4
    assert parse("sqrt(x**2)", VARIABLES)(values) == 2


def test_fitted_numbers_change_neither_structure_hash_nor_complexity():
    template = parse("a*x*exp(b*t)", VARIABLES)
    small, large = template.substitute({"a": 1e-20, "b": 0.5}), template.substitute({"a": 1e20, "b": -7.0})
    assert (small.structure_hash, small.complexity) == (large.structure_hash, large.complexity)
    assert small.structure_hash != parse("a*x*exp(b*p)", VARIABLES).substitute({"a": 1e-20, "b": 0.5}).structure_hash
    assert small.to_template().text() == "c0*x*exp(c1*t)"


def test_arithmetic_on_equations():
    x, t = parse("x", VARIABLES), parse("a*t", VARIABLES)
    combined = (2.0 - x) * t / (x + 3.0) + 1.0 / t
    assert combined.constants == ("a",)
    assert combined({"x": 1.0, "t": 2.0, "a": 4.0}) == pytest.approx(2 + 1 / 8)


def test_an_equation_can_be_substituted_for_a_variable():
    g = parse("f**2 + t", ("t", "f"))
    assert g.substitute({"f": parse("sin(x)", VARIABLES)}, VARIABLES) == parse("sin(x)**2 + t", VARIABLES)
    with pytest.raises(EquationError, match="'f' is not one of the variables"):
        g.substitute({}, VARIABLES)


def test_constants_that_cancel_are_dropped():
    assert parse("a*x + b*t - a*x", VARIABLES).constants == ("b",)


def test_a_constant_equation_gives_a_value_for_each_row():
    assert parse("2.5", VARIABLES)({"x": np.zeros(3)}).tolist() == [2.5] * 3


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="'t'"):
        parse("x*t", VARIABLES)({"x": np.ones(3)})


def test_an_equation_survives_pickling():
    equation = parse("a*sin(x)", VARIABLES)
    equation({"x": 1.0, "a": 1.0})
    assert pickle.loads(pickle.dumps(equation)) == equation


def test_numpy_export_takes_arguments_by_position_or_name():
    function = parse("a*x - t", ("x", "t")).to_numpy()
    assert function(np.array([1, 2]), 1, 3).tolist() == function(np.array([1, 2]), a=3, t=1).tolist() == [2, 5]


def test_sympy_export_has_the_same_values():
    for text, equation, values in generate_equations(4, 40, depth=3):
        row = np.flatnonzero(well_conditioned(text, values))[0]
        point = {sympy.Symbol(name): np.broadcast_to(value, 64)[row] for name, value in values.items()}
        assert complex(equation.to_sympy().subs(point)) == pytest.approx(by_python(text, values)[row]), text


def test_names_that_sympy_reserves_stay_plain_symbols():
    names = ("E", "I", "N", "gamma", "lambda_", "Δp")
    exported = parse("E*I**2/N + gamma*lambda*Δp", names).to_sympy()
    assert exported.free_symbols == set(map(sympy.Symbol, names))


def test_latex_export():
    assert parse("2*sqrt(x)/t", VARIABLES).latex() == r"\frac{2 \, \sqrt{x}}{t}"
    assert parse("cbrt(x)*sign(t)", VARIABLES).latex() == r"\sqrt[3]{x} \, \mathrm{sgn} \left(t\right)"
    assert parse("min(x, 8)", VARIABLES).latex() == r"\mathrm{min} \left(x , 8\right)"


def test_torch_export_has_the_same_values_and_a_gradient():
    import torch

    for text, template, values in generate_equations(5, 40, depth=3):
        module = template.substitute({"a": values["a"], "b": values["b"]}).to_torch()
        inputs = torch.tensor(np.column_stack([values[name] for name in VARIABLES]))
        assert_same_values(module(inputs).detach().numpy(), text, values)

    module = parse("a*exp(0.5*x)", ("x",)).to_torch()
    module(torch.tensor([[2.0]])).sum().backward()
    assert module.constants.grad.tolist() == pytest.approx([np.e, 2 * np.e])
