"""Laws and answers as printed text, evaluated by NumPy exactly as written.

The evals bypass the engine's canonical form and kernels, so that a bug there cannot affect the equivalence check, and
so that every method's text is treated alike. Text is walked as a syntax tree and never executed.
"""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation.syntax import parse_expression
from lawsmith.tools.errors import InputError

UNARY_FUNCTIONS = (
    "sqrt",
    "cbrt",
    "exp",
    "log",
    "log10",
    "sin",
    "cos",
    "tan",
    "tanh",
    "sinh",
    "cosh",
    "asin",
    "acos",
    "atan",
)
SPECIAL_FUNCTIONS = ("erf", "erfc")  # from SciPy
FUNCTION_ARITY = dict.fromkeys((*UNARY_FUNCTIONS, *SPECIAL_FUNCTIONS, "abs", "sign"), 1) | {"min": 2, "max": 2}
MAX_DEPTH = 100  # of the tree; the walks over it are recursive
ARITHMETIC: Mapping[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


@dataclass(frozen=True)
class Formula:
    tree: ast.expr
    constant_indices: Mapping[ast.expr, int]  # each float literal's index in `constants`
    constants: Array

    def __call__(self, columns: Mapping[str, Any], constants: Array | None = None) -> Array:
        """Evaluate on `columns`. `constants` replaces the literals; a shape of (k, m, 1) evaluates m sets at once."""
        values = self.constants if constants is None else constants

        def evaluate_node(node: ast.expr) -> Any:
            if node in self.constant_indices:
                return values[self.constant_indices[node]]
            if isinstance(node, ast.Name):
                return columns.get(node.id, np.float64(math.pi))  # the only other valid name is pi
            if isinstance(node, ast.Constant):
                return np.float64(cast(float, node.value))
            return _get_numpy_function(node)(*map(evaluate_node, _get_operands(node)))

        with np.errstate(all="ignore"):
            value: Array = evaluate_node(self.tree) + np.zeros_like(next(iter(columns.values())))
        return value

    def count_nodes(self) -> int:
        """Count the nodes of SymPy's tree, which folds numbers and flattens sums, so equivalent forms count alike."""
        import sympy

        def to_sympy_number(value: Any) -> Any:
            if not isinstance(value, float):
                return value
            return sympy.Integer(int(value)) if value in (-1, 0, 1) else sympy.Float(value)

        def convert_node(node: ast.expr) -> Any:
            if isinstance(node, ast.Name):
                return np.float64(math.pi) if node.id == "pi" else sympy.Symbol(node.id, real=True)
            if isinstance(node, ast.Constant):
                return np.float64(cast(float, node.value))
            operands = [convert_node(operand) for operand in _get_operands(node)]
            if all(isinstance(operand, float) for operand in operands):
                return _get_numpy_function(node)(*operands)
            operands = [to_sympy_number(operand) for operand in operands]
            if isinstance(node, ast.Call):  # left opaque: SymPy would rewrite exp(1.5 + x) and log(2.5*x)
                name = ast.unparse(node.func)
                return operands[0] ** 0.5 if name == "sqrt" else sympy.Function(name)(*operands)
            return _get_numpy_function(node)(*operands)

        with np.errstate(all="ignore"):
            return sum(1 for _ in sympy.preorder_traversal(to_sympy_number(convert_node(self.tree))))


def parse_formula(text: str, variables: Sequence[str]) -> Formula:
    """Parse `text`, which may use `variables`, numbers, pi, arithmetic and the functions in FUNCTION_ARITY."""
    text = text.strip().replace("^", "**")
    try:
        tree = parse_expression(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{text[:80]!r} is not an expression.") from error
    constant_indices: dict[ast.expr, int] = {}
    constants: list[float] = []
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise InputError(f"{text[:80]!r}... is nested more than {MAX_DEPTH} deep.")
        match node:
            case ast.Constant(value=float(value)):
                constant_indices[node] = len(constants)
                constants.append(value)
            case ast.Constant(value=int(value)) if value < 1e308:
                pass
            case ast.Name(id=name) if name in variables or name == "pi":
                pass
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in ARITHMETIC:
                pending += [(operand, depth + 1) for operand in _get_operands(node)]
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if FUNCTION_ARITY.get(name) == len(
                arguments
            ):
                pending += [(argument, depth + 1) for argument in arguments]
            case _:
                raise InputError(
                    f"Cannot read {ast.get_source_segment(text, node)!r:.80}. "
                    f"Use numbers, pi, + - * / **, the inputs {', '.join(variables)} and {', '.join(FUNCTION_ARITY)}."
                )
    return Formula(tree, constant_indices, np.array(constants))


def _get_operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _get_numpy_function(node: ast.expr) -> Callable[..., Any]:
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return ARITHMETIC[type(node.op)]
    assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    module = import_module("scipy.special") if node.func.id in SPECIAL_FUNCTIONS else np
    function: Callable[..., Any] = getattr(module, {"min": "minimum", "max": "maximum"}.get(node.func.id, node.func.id))
    return function
