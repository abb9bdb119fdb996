"""Seeded fuzzing of the equation parser. LAWSMITH_FUZZ=100 runs a hundred times as many trials."""

import os
import random
import re

import pytest

from lawsmith.tools.equation import EquationError, parse

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TRIAL_FACTOR = int(os.environ.get("LAWSMITH_FUZZ", 1))

ATOMS = ["x", "t", "a", "pi", "0", "1", "-1", "2", "0.5", "1e308", "1e-320", "1e19", "params[1]", "X[:, 0]", "(x-x)"]
FORMS = [
    *(f"(@{sign}@)" for sign in ["+", "-", "*", "*", "/", "**", "^"]),
    *(f"{name}(@)" for name in ["sin", "exp", "log", "sqrt", "abs", "tanh", "asin", "np.log1p", "cbrt", "sign", "-"]),
    *["min(@, @)", "max(@, @)", "pow(@, @)", "params[@]", "(@, @)", "(@ if @ else @)"],
]
PROGRAMS = ["@", "@", "y = @", "u = @\nu *= @\nu + @", "def f(X, params):\n a, b = params[@:@]\n if @ > @:\n  return @"]


def test_any_program_is_rejected_or_survives_a_text_round_trip():
    outcomes = set()
    for seed in range(400 * TRIAL_FACTOR):
        rng = random.Random(seed)
        text = rng.choice(PROGRAMS)
        for fragments in [*[FORMS + ATOMS] * rng.randint(1, 5), ATOMS]:
            text = re.sub("@", lambda _: rng.choice(fragments), text)  # noqa: B023
        try:
            equation = parse(text, ["x", "t"])
        except EquationError as error:
            outcomes.add(error.cause)
            continue
        assert equation.latex(), text
        assert set(parse(equation.text(), ["x", "t"]).used_variables) <= set(equation.used_variables), text
        outcomes.add("parsed")
    assert outcomes >= {"parsed", "syntax", "forbidden", "undefined"}
