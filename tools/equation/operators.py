"""The operator table: each function's names, cost, value and derivative. A new function is added in this file alone."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lawsmith.tools.equation import elementary, special
from lawsmith.tools.equation.instructions import ONE, ZERO, emit_instruction, emit_product, emit_quotient, emit_ternary
from lawsmith.tools.runtime.jit import KernelArray, Struct, Tape, kernel

# Node kinds. An input and a named constant are leaves; the argument of a bracket or a function is a sum of terms.
# Stored structure embeddings hash these codes, so a new kind goes at the end.
TERM, NAMED, INPUT, BRACKET, ABS, EXP, LOG, SIN, COS, TAN, TANH, SINH, COSH, ASIN, ACOS, ATAN = range(16)
SQRT = 16  # an instruction only: an equation represents it as the exponent 1/2
# RAMP is max(u, 0), MIN is min(u, 1) and MAX is max(u, 1); any min or max reduces to these.
CBRT, SIGN, RAMP, MIN, MAX = range(17, 22)
ERF, ERFC, GAMMA, LGAMMA, J0, J1, LAMBERTW, ASINH = range(22, 30)
# A function of three arguments also holds a single sum. The terms of its second and third arguments each have a marker
# as a factor. A marker has the value 1, so that every transformation of a tree leaves it valid.
VOIGT, WHERE, SECOND_ARGUMENT, THIRD_ARGUMENT = range(30, 34)
ARGUMENT_MARKERS = (SECOND_ARGUMENT, THIRD_ARGUMENT)
# Instructions only: derivatives.
DIGAMMA, VOIGT_BY_X, VOIGT_BY_SIGMA, VOIGT_BY_GAMMA, KIND_COUNT = range(34, 39)


class Operator(NamedTuple):
    name: str  # in equation text
    numpy: str  # its name in NumPy, or empty
    sympy: str | Callable[..., Any]  # its name in SymPy, or a function of that module and the arguments
    cost: int = 0  # added to the complexity; higher for functions that are rarer in scientific laws
    parity: int = 0  # f(-u) = parity * f(u), or 0 if f is neither even nor odd
    degree: float = math.nan  # f(c*u) = c**degree * f(u) for c > 0. Only a homogeneous f accepts a dimensioned u
    bound: float | None = None  # the fixed second argument of min or max
    arity: int = 1
    scipy: str = ""  # its name in scipy.special, if NumPy lacks it
    # The search introduces an optional function only if `operators` names it, and its name is not reserved.
    is_optional: bool = False
    # For exports. An empty string stands for a call of `name`, and None for a language that lacks the function.
    c_code: str | None = ""  # a format string of the arguments
    spreadsheet: str | None = ""  # a format string of the arguments
    python_code: str = ""  # the callable, as a format string of the modules `np` and `special`
    typeset_name: str = ""
    expansion: str = ""  # f(u) in other operators, for a back end that lacks it

    def evaluate(self, *arguments: Any) -> Any:
        """Return the function of the arrays `arguments`, with NaN outside its real domain."""
        if self.numpy:
            return getattr(np, self.numpy)(*arguments)
        import scipy.special

        values = getattr(scipy.special, self.scipy)(*arguments)
        is_defined = values.imag == 0
        for width in arguments[1:]:  # of a Voigt profile
            is_defined &= width >= 0
        return np.where(is_defined, values.real, np.nan)[()]


def _define_special(name: str, scipy: str, sympy: str | Callable[..., Any], **fields: Any) -> Operator:
    return Operator(name, "", sympy, cost=2, scipy=scipy, is_optional=True, **fields)


def _build_sympy_voigt(sympy: Any, x: Any, sigma: Any, gamma: Any) -> Any:
    z = (gamma - sympy.I * x) / (sigma * sympy.sqrt(2))
    return sympy.re(sympy.exp(z**2) * sympy.erfc(z), evaluate=False) / (sigma * sympy.sqrt(2 * sympy.pi))


OPERATORS = {
    ABS: Operator("abs", "abs", "Abs", cost=-2, parity=1, degree=1.0, c_code="fabs({0})"),
    EXP: Operator("exp", "exp", "exp"),
    LOG: Operator("log", "log", "log", spreadsheet="LN({0})", typeset_name="ln"),
    SIN: Operator("sin", "sin", "sin", parity=-1),
    COS: Operator("cos", "cos", "cos", parity=1),
    TAN: Operator("tan", "tan", "tan", cost=1, parity=-1),
    TANH: Operator("tanh", "tanh", "tanh", cost=1, parity=-1),
    SINH: Operator("sinh", "sinh", "sinh", cost=2, parity=-1),
    COSH: Operator("cosh", "cosh", "cosh", cost=2, parity=1),
    ASIN: Operator("asin", "arcsin", "asin", cost=2, parity=-1, typeset_name="arcsin"),
    ACOS: Operator("acos", "arccos", "acos", cost=2, typeset_name="arccos"),
    ATAN: Operator("atan", "arctan", "atan", cost=2, parity=-1, typeset_name="arctan"),
    SQRT: Operator("sqrt", "sqrt", "sqrt"),
    CBRT: Operator("cbrt", "cbrt", "cbrt", parity=-1, degree=1 / 3, expansion="sign(u)*abs(u)**(1/3)"),
    SIGN: Operator(
        "sign",
        "sign",
        "sign",
        cost=-1,
        parity=-1,
        degree=0.0,
        c_code="(double)(({0} > 0) - ({0} < 0))",
        typeset_name="sgn",
    ),
    RAMP: Operator("max", "maximum", "Max", cost=-1, degree=1.0, bound=0.0, c_code="fmax({0}, {1})"),
    MIN: Operator("min", "minimum", "Min", cost=1, bound=1.0, c_code="fmin({0}, {1})"),
    MAX: Operator("max", "maximum", "Max", cost=1, bound=1.0, c_code="fmax({0}, {1})"),
    ERF: _define_special("erf", "erf", "erf", parity=-1),
    ERFC: _define_special("erfc", "erfc", "erfc"),
    GAMMA: _define_special("gamma", "gamma", "gamma", c_code="tgamma({0})", typeset_name="Γ"),
    LGAMMA: _define_special(
        "lgamma", "gammaln", lambda sympy, u: sympy.log(sympy.Abs(sympy.gamma(u))), spreadsheet="GAMMALN({0})"
    ),
    J0: _define_special("j0", "j0", lambda sympy, u: sympy.besselj(0, u), parity=1, spreadsheet="BESSELJ({0}, 0)"),
    J1: _define_special("j1", "j1", lambda sympy, u: sympy.besselj(1, u), parity=-1, spreadsheet="BESSELJ({0}, 1)"),
    LAMBERTW: _define_special(
        "lambertw",
        "lambertw",
        "LambertW",
        c_code=None,
        spreadsheet=None,
        python_code="(lambda u: {np}.where(u >= -1/{np}.e, {special}.lambertw(u).real, {np}.nan))",
        typeset_name="W",
    ),
    ASINH: Operator("asinh", "arcsinh", "asinh", cost=2, parity=-1, is_optional=True, typeset_name="arsinh"),
    VOIGT: _define_special(
        "voigt", "voigt_profile", _build_sympy_voigt, degree=-1.0, arity=3, c_code=None, spreadsheet=None
    ),
    # where(u > 0, a, b). Its first argument is u in the tree, and a comparison in the text.
    WHERE: Operator(
        "where",
        "where",
        lambda sympy, condition, a, b: sympy.Piecewise((a, condition), (b, True)),
        degree=1.0,
        arity=3,
        is_optional=True,
        c_code="({0} ? {1} : {2})",
        spreadsheet="IF({0}, {1}, {2})",
    ),
}


def _evaluate_digamma(u: Any) -> Any:
    from scipy.special import digamma

    return digamma(u)


def _differentiate_voigt(x: Any, sigma: Any, gamma: Any) -> Any:
    """Return the derivative of the complex Voigt profile by x. The profile is an analytic function of x + i*gamma."""
    from scipy.special import wofz

    z = (x + 1j * gamma) / (sigma * math.sqrt(2))
    return (1j / math.sqrt(math.pi) - z * wofz(z)) / (sigma**2 * math.sqrt(math.pi))


# The derivative of each one-argument function in NumPy, given its argument u and its value f.
NUMPY_DERIVATIVES: dict[str, Callable[[Any, Any], Any]] = {
    "abs": lambda u, f: np.sign(u),
    "exp": lambda u, f: f,
    "log": lambda u, f: 1 / u,
    "sin": lambda u, f: np.cos(u),
    "cos": lambda u, f: -np.sin(u),
    "tan": lambda u, f: 1 + f**2,
    "tanh": lambda u, f: np.cosh(u) ** -2,
    "sinh": lambda u, f: np.cosh(u),
    "cosh": lambda u, f: np.sinh(u),
    "asin": lambda u, f: (1 - u**2) ** -0.5,
    "acos": lambda u, f: -((1 - u**2) ** -0.5),
    "atan": lambda u, f: 1 / (1 + u**2),
    "sqrt": lambda u, f: 0.5 / f,
    "cbrt": lambda u, f: f / (3 * u),
    "sign": lambda u, f: 0.0,
    "erf": lambda u, f: 2 / math.sqrt(math.pi) * np.exp(-(u**2)),
    "erfc": lambda u, f: -2 / math.sqrt(math.pi) * np.exp(-(u**2)),
    "gamma": lambda u, f: f * _evaluate_digamma(u),
    "lgamma": lambda u, f: _evaluate_digamma(u),
    "j0": lambda u, f: -OPERATORS[J1].evaluate(u),
    "j1": lambda u, f: OPERATORS[J0].evaluate(u) - np.where(u == 0, 0.5, f / u),
    "lambertw": lambda u, f: 1 / (u + np.exp(f)),
    "asinh": lambda u, f: (1 + u**2) ** -0.5,
}
# For a function of several arguments, its derivative by each, given all of them and its value f.
NUMPY_PARTIAL_DERIVATIVES: dict[str, tuple[Callable[..., Any], ...]] = {
    "min": (lambda a, b, f: 1.0 * (f == a), lambda a, b, f: 1.0 * (f != a)),
    "max": (lambda a, b, f: 1.0 * (f == a), lambda a, b, f: 1.0 * (f != a)),
    "where": (lambda c, a, b, f: 0.0, lambda c, a, b, f: 1.0 * c, lambda c, a, b, f: 1.0 - c),
    "voigt": (
        lambda x, s, g, f: _differentiate_voigt(x, s, g).real,
        lambda x, s, g, f: -(f + ((x + 1j * g) * _differentiate_voigt(x, s, g)).real) / s,  # by Euler's theorem
        lambda x, s, g, f: -_differentiate_voigt(x, s, g).imag,
    ),
}

# One coefficient inside a bracket or abs is redundant, so their negative cost cancels that of one term.
_COSTS = {NAMED: -1, BRACKET: -2} | dict.fromkeys(ARGUMENT_MARKERS, -1)
_COSTS |= {kind: operator.cost for kind, operator in OPERATORS.items()}
KIND_COST = np.array([_COSTS.get(kind, 0) for kind in range(KIND_COUNT)])
KIND_PARITY = np.array([OPERATORS[kind].parity if kind in OPERATORS else 0 for kind in range(KIND_COUNT)])
_DEGREES = dict.fromkeys(ARGUMENT_MARKERS, math.nan) | {kind: operator.degree for kind, operator in OPERATORS.items()}
KIND_DEGREE = np.array([_DEGREES.get(kind, 1.0) for kind in range(KIND_COUNT)])


@kernel
def is_marker(kind: int) -> bool:
    return kind == SECOND_ARGUMENT or kind == THIRD_ARGUMENT


@kernel
def is_ternary(operation: int) -> bool:
    return operation == VOIGT or operation == WHERE or operation >= VOIGT_BY_X


@kernel
def get_argument_index(tape: Tape, term: int) -> int:
    """Return which argument of a ternary function the node `term` belongs to: 0, 1 or 2."""
    factor = term + 1
    while factor < tape[term].end:
        if is_marker(tape[factor].kind):
            return int(tape[factor].kind - SECOND_ARGUMENT + 1)
        factor = tape[factor].end
    return 0


@kernel
def evaluate_scalar(kind: int, u: float) -> float:
    """Return the operator `kind` of `u`, for the operators that are too rare to be worth vectorizing."""
    if kind == ASIN:
        return math.asin(u)
    if kind == ACOS:
        return math.acos(u)
    if kind == ATAN:
        return math.atan(u)
    if kind == ASINH:
        return math.asinh(u)
    if kind == ERF:
        return math.erf(u)
    if kind == ERFC:
        return math.erfc(u)
    if kind == GAMMA:
        return math.gamma(u)
    if kind == LGAMMA:
        return math.lgamma(u)
    if kind == DIGAMMA:
        return special.compute_digamma(u)
    if kind == LAMBERTW:
        return special.compute_lambert_w(u)
    return special.compute_bessel_j(kind - J0, u)


@kernel
def apply_ternary(
    operation: int, out: KernelArray, first: KernelArray, second: KernelArray, third: KernelArray
) -> None:
    """Write `operation` of each element of `first`, `second` and `third` to `out`."""
    if operation == WHERE:
        for i in range(len(out)):
            out[i] = second[i] if first[i] > 0 else third[i]
    else:
        derivative = 0 if operation == VOIGT else operation - VOIGT_BY_X + 1
        for i in range(len(out)):
            out[i] = special.compute_voigt(first[i], second[i], third[i], derivative)


@kernel
def apply_operator(kind: int, out: KernelArray, argument: KernelArray) -> None:
    """Write the operator `kind` of each element of `argument` to `out`."""
    length = len(out)
    if kind == EXP:
        for i in range(length):
            out[i] = elementary.exp(argument[i])
    elif kind == LOG:
        for i in range(length):
            out[i] = elementary.log(argument[i])
    elif kind == SQRT:
        for i in range(length):
            out[i] = math.sqrt(argument[i])
    elif kind == ABS:
        for i in range(length):
            out[i] = abs(argument[i])
    elif kind == SIN or kind == COS:
        half_turns = 0.5 * (kind == COS)
        for i in range(length):
            out[i] = elementary.shift_sine(argument[i], half_turns)
    elif kind == TAN:
        for i in range(length):
            out[i] = elementary.shift_sine(argument[i], 0.0) / elementary.shift_sine(argument[i], 0.5)
    elif kind == TANH:
        for i in range(length):
            out[i] = elementary.tanh(argument[i])
    elif kind == SINH:
        for i in range(length):
            out[i] = elementary.sinh(argument[i])
    elif kind == COSH:
        for i in range(length):
            exponential = elementary.exp(abs(argument[i]))
            out[i] = 0.5 * (exponential + 1 / exponential)
    elif kind == CBRT:
        for i in range(length):
            out[i] = elementary.cbrt(argument[i])
    elif kind == SIGN:
        for i in range(length):
            out[i] = 1.0 if argument[i] > 0 else -1.0 if argument[i] < 0 else argument[i]
    elif kind == RAMP or kind == MIN or kind == MAX:
        low, high = (0.0, np.inf) if kind == RAMP else (-np.inf, 1.0) if kind == MIN else (1.0, np.inf)
        for i in range(length):
            out[i] = low if argument[i] < low else high if argument[i] > high else argument[i]
    else:
        for i in range(length):
            out[i] = evaluate_scalar(kind, argument[i])


@kernel
def emit_derivative(program: Struct, kind: int, argument: int, result: int) -> int:
    """Emit f'(u) for the operator `kind`. The register `argument` holds u, and the register `result` holds f(u)."""
    if kind == EXP:
        return result
    if kind == LOG:
        return emit_quotient(program, ONE, argument)
    if kind == ABS:
        return emit_quotient(program, argument, result)
    if kind == SQRT:
        return emit_quotient(program, ONE, emit_product(program, ZERO, 2.0, result, ONE))
    if kind == SIN:
        return emit_instruction(program, COS, argument)
    if kind == COS:
        return emit_product(program, ZERO, -1.0, emit_instruction(program, SIN, argument), ONE)
    if kind == TAN or kind == TANH:
        return emit_product(program, ONE, 1.0 if kind == TAN else -1.0, result, result)
    if kind == SINH or kind == COSH:
        return emit_instruction(program, SINH + COSH - kind, argument)
    if kind == ATAN:
        return emit_quotient(program, ONE, emit_product(program, ONE, 1.0, argument, argument))
    if kind == CBRT:
        return emit_quotient(program, result, emit_product(program, ZERO, 3.0, argument, ONE))
    if kind == SIGN:
        return ZERO
    if kind == RAMP:
        return emit_instruction(program, SIGN, result)
    if kind == MIN or kind == MAX:
        distance_from_bound = emit_product(program, ONE, -1.0, result, ONE)
        return emit_instruction(program, ABS, emit_instruction(program, SIGN, distance_from_bound))
    if kind == ERF or kind == ERFC:
        gaussian = emit_instruction(program, EXP, emit_product(program, ZERO, -1.0, argument, argument))
        return emit_product(program, ZERO, (2 if kind == ERF else -2) / math.sqrt(math.pi), gaussian, ONE)
    if kind == GAMMA or kind == LGAMMA:
        digamma = emit_instruction(program, DIGAMMA, argument)
        return emit_product(program, ZERO, 1.0, digamma, result if kind == GAMMA else ONE)
    if kind == J0:
        return emit_product(program, ZERO, -1.0, emit_instruction(program, J1, argument), ONE)
    if kind == J1:
        ratio = emit_quotient(program, result, argument)
        return emit_product(program, emit_instruction(program, J0, argument), -1.0, ratio, ONE)
    if kind == LAMBERTW:
        exponential = emit_instruction(program, EXP, result)
        return emit_quotient(program, ONE, emit_product(program, argument, 1.0, exponential, ONE))
    if kind == ASINH:
        return emit_quotient(program, ONE, emit_instruction(program, COSH, result))
    root = emit_instruction(program, SQRT, emit_product(program, ONE, -1.0, argument, argument))
    return emit_quotient(program, ONE, emit_product(program, ZERO, 1.0 if kind == ASIN else -1.0, root, ONE))


@kernel
def emit_partial_derivative(program: Struct, kind: int, index: int, first: int, second: int, third: int) -> int:
    """Emit the derivative of the ternary operator `kind` by its argument `index`, given the arguments' registers."""
    if kind == VOIGT:
        return emit_ternary(program, VOIGT_BY_X + index, first, second, third)
    return (
        emit_ternary(program, WHERE, first, ONE if index == 1 else ZERO, ONE if index == 2 else ZERO) if index else ZERO
    )
