"""Random expressions as text, and their values by Python itself, which shares no code with the product."""

import numpy as np

VARIABLES = ("x", "t", "p")
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "sinh", "cosh", "abs")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
}
EXPONENTS = ("2", "3", "-1", "-2", "0.5", "1.5", "-0.5", "(1/3)", "1.37")


def expression(rng, depth, constants=()):
    def choose(options):
        return options[rng.integers(len(options))]

    def inner():
        return expression(rng, depth - 1, constants)

    if depth == 0:
        return choose((*VARIABLES, *VARIABLES, *constants, *constants, "2", "0.7", "(-1.3)"))
    match choose("+-**//^ffpe"):
        case "f":
            return f"{choose(list(FUNCTIONS))}({inner()})"
        case "^":
            return f"({inner()})**{choose(EXPONENTS)}"
        case "p":
            return f"({inner()})**{choose((*VARIABLES, *constants))}"
        case "e":
            return expression(rng, 0, constants)
        case operation:
            return f"({inner()} {operation} {inner()})"


def columns(rng, rows=64):
    """Both signs, since most faults of an algebra hide where everything is positive."""
    return {"x": rng.uniform(-2, 2, rows), "t": rng.uniform(-1, 1, rows), "p": rng.uniform(0.2, 3, rows)}


def by_python(text, values):
    """Only for text that a test wrote, or that was printed from it."""
    rows = max(np.size(value) for value in values.values())
    with np.errstate(all="ignore"):
        try:
            result = eval(text, {"__builtins__": {}}, FUNCTIONS | values)
        except (ZeroDivisionError, OverflowError):
            result = np.nan
    return np.broadcast_to(np.nan if np.iscomplexobj(result) else result, rows)


def well_conditioned(text, values):
    """The rows at which the value is moderate, and a change in the inputs' last digits does not move it."""
    value = by_python(text, values)
    nudged = by_python(text, {name: v * (1 + 1e-12 * (i + 1)) for i, (name, v) in enumerate(values.items())})
    with np.errstate(all="ignore"):
        return (np.abs(value) < 1e6) & (np.abs(nudged - value) <= 1e-8 * np.abs(value))
