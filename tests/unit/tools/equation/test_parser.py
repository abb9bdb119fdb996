import warnings

import numpy as np
import pytest

from lawsmith.tools.equation import EquationError, parse

VARIABLES = ("x", "t")


@pytest.mark.parametrize(
    ("typed", "python"),
    [
        ("a*x^2", "a*x**2"),
        ("-x^2", "-(x**2)"),
        ("2^x^t", "2**(x**t)"),
        ("ln(x)", "log(x)"),
        ("y = a*x", "a*x"),
        ("a\u00d7x² \u2212 t÷2", "a*x**2 - t/2"),
        ("np.arctan(x) + math.pow(t, 3) + np.square(x)", "atan(x) + t**3 + x**2"),
        ("2*π*x", "2*pi*x"),
        ("  a*x +\n  t", "a*x + t"),
    ],
)
def test_typographic_and_numpy_spellings_parse_like_python(typed, python):
    assert parse(typed, VARIABLES) == parse(python, VARIABLES)


def test_log10_log2_and_pi_are_evaluated():
    assert parse("log10(x) + log2(t) + cos(pi)", VARIABLES)({"x": 1000.0, "t": 32.0}) == pytest.approx(7)


def test_any_other_name_is_a_constant():
    assert parse("E*x + gamma*e + lambda", VARIABLES).constants == ("E", "gamma", "e", "lambda_")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a*e^(-b*t)", "a*exp(-b*t)"), ("e**x + e", "exp(x) + e"), ("x*e^-t", "x*exp(-t)"), ("e = x\ne**t", "x**t")],
)
def test_e_to_a_variable_power_is_the_exponential(text, expected):
    assert parse(text, VARIABLES) == parse(expected, VARIABLES)


def test_e_stays_a_column_or_a_squared_constant():
    assert parse("e**x", ("e", "x")).used_variables == ("e", "x")
    assert parse("x*(1 - e**2)", VARIABLES).constants == ("e",)


def test_parsing_emits_no_warning_and_leaves_the_warning_filters_alone(monkeypatch):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        monkeypatch.setattr(warnings, "catch_warnings", None)
        parse(MULTI_STATEMENT_FUNCTION, VARIABLES)
        with pytest.raises(EquationError):
            parse("1if x else 2", VARIABLES)
        monkeypatch.undo()
    assert not caught


def test_a_column_may_share_a_name_with_a_function_that_is_not_reserved():
    assert parse("power(power, 2)", ("power",)).text() == "power**2"


MULTI_STATEMENT_FUNCTION = '''
import numpy as np

def drag-law(x: np.ndarray, t: np.ndarray, params: np.ndarray
) ->
    np.ndarray:
    """Drag, with a \\dot{x} in its docstring."""
    # centimetres to metres
    metres = x * 1e-2
    force = np.sqrt(3 * np.abs(metres) / t)
    force *= params[0]
    force += params[1] * np.tanh(0.2 + force)
    if len(params) > 4:
        force += params[4] * np.log(1 + np
            .abs(t))
    else:
        force = 0
    return force -
        params[2]
'''


def test_function_with_assignments_and_a_condition_on_params():
    template = parse(MULTI_STATEMENT_FUNCTION, VARIABLES)
    first = 2 * np.sqrt(3 * 0.5 / 4)
    expected = first + 3 * np.tanh(0.2 + first) + 7 * np.log(5) - 5
    assert sorted(template.constants) == ["c0", "c1", "c2", "c4"]
    assert template({"x": -50.0, "t": 4.0, "c0": 2, "c1": 3, "c2": 5, "c4": 7}) == pytest.approx(expected)


@pytest.mark.parametrize(
    "body",
    [
        "(x, t, params):\n  gain, rate, unused = params\n  return gain * x * np.exp(-rate * t)",
        "(t, x, params):\n  gain, rate = params[:2]\n  return gain * x * np.exp(-rate * t)",
        "(length, time, p):\n  return p[0] * length * np.exp(-p[1] * time)",
        "(X, params):\n  return params[0] * X[:, 0] * np.exp(-params[1] * X[:, 1])",
        "(X, params):\n  u, v = X.T\n  return params[0] * u * np.exp(-params[1] * v)",
    ],
)
def test_function_signatures_bind_inputs_and_params(body):
    assert parse(f"def equation_v3{body}", VARIABLES).text() == "c0*x*exp(-c1*t)"


def test_x_is_the_matrix_even_when_it_has_one_column():
    assert parse("def equation(X, params):\n  return params[0] * X[:, 0]**2", ("r",)).text() == "c0*r**2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import os\nx", "forbidden"),
        ("from os import system\nx", "forbidden"),
        ("def f(x, t, params):\n  return x\n  import os", "forbidden"),
        ("x.__class__.__mro__", "forbidden"),
        ("np.linalg.norm(x)", "forbidden"),
        ("__import__('os').getcwd()", "forbidden"),
        ("def f(x, t, params):\n  for i in range(3):\n    x += 1\n  return x", "forbidden"),
        ("def f(x, t, params):\n  while True:\n    pass", "forbidden"),
        ("sum([x for i in t])", "forbidden"),
        ("x if t > 0 else t", "forbidden"),
        ("def f(x, t, params):\n  if x > 0:\n    return x\n  return t", "forbidden"),
        ("'x'*3", "forbidden"),
        ("x % 2", "forbidden"),
        ("2j*x", "forbidden"),
        ("eval('x')", "unknown"),
        ("np.roll(x, 1)", "unknown"),
        ("a(x + 1)", "unknown"),
        ("X[:, 2]", "unknown"),
        ("def f(x, z, w, params):\n  return z", "unknown"),
        ("", "syntax"),
        ("2x", "syntax"),
        ("(x + ", "syntax"),
        ("sin*x", "syntax"),
        ("x, t", "syntax"),
        ("x\0", "syntax"),
        ("def f(x, t, params):\n  x += 1", "syntax"),
        ("x/0", "undefined"),
        ("x/(t - t)", "undefined"),
        ("log(-1)*x", "undefined"),
        ("9**9**9**9", "undefined"),
        ("log(x - x) + x", "undefined"),
        ("pow(sin(x - x), t)", "undefined"),
        ("x/asin(x - x)", "undefined"),
        ("sin(" * 31 + "x" + ")" * 31, "size"),
        ("u = x\n" + "u = 1/(1 + u)\n" * 31 + "u", "size"),
        ("-" * 19_000 + "x", "size"),
        ("(" * 5000 + "x" + ")" * 5000, "syntax"),
        ("1e999*x", "undefined"),
        ("1" + "0" * 400, "undefined"),
        ("u = x\n" + "u = sin(u) + cos(u)\n" * 100 + "u", "size"),
        ("u = (x, x)\n" + "u = (u, u)\n" * 100 + "u", "syntax"),
        (" + ".join(f"sin({i}*x)" for i in range(1, 200)), "size"),
        ("+".join(["x"] * 5000), "size"),
        ("x" * 30_000, "size"),
        ("params[10**9]*x", "size"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_invalid_text_is_rejected_with_its_cause(text, cause):
    with pytest.raises(EquationError) as raised:
        parse(text, VARIABLES)
    assert raised.value.cause == cause


def test_text_is_never_executed(tmp_path):
    marker_file = tmp_path / "marker_file"
    call = f"open({str(marker_file)!r}, 'w')"
    for text in (call, f"{call}\nx", f"def f(x, t, params):\n  u = {call}\n  return x"):
        with pytest.raises(EquationError):
            parse(text, VARIABLES)
    assert parse(f"@{call}\ndef f(x, t, params={call}):\n  return x", VARIABLES).text() == "x"
    assert not marker_file.exists()


def test_mutated_text_parses_or_raises_equation_error():
    rng = np.random.default_rng(0)
    fragments = [*"()[],.:=*-/^ \n", "", "params", "X", "np.", "0", "-1", "None", "len"]
    outcomes = set()
    for _ in range(1500):
        index = rng.integers(len(MULTI_STATEMENT_FUNCTION))
        text = (
            MULTI_STATEMENT_FUNCTION[:index]
            + fragments[rng.integers(len(fragments))]
            + MULTI_STATEMENT_FUNCTION[index + rng.integers(8) :]
        )
        try:
            parse(text, VARIABLES)
            outcomes.add("parsed")
        except EquationError as error:
            outcomes.add(error.cause)
    assert outcomes >= {"parsed", "syntax", "forbidden", "unknown"}
