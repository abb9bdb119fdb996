"""Exact derivatives of an equation in NumPy, by forward-mode differentiation of its printed form.

The search differentiates in compiled code (`autodiff.py`). This version serves every covariance, and the grouped and
ODE fits, which need constants that vary by row and derivatives with respect to inputs.
"""

import ast
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.export.callables import OPERATORS_BY_NAME
from lawsmith.tools.equation.operators import NUMPY_DERIVATIVES, NUMPY_PARTIAL_DERIVATIVES
from lawsmith.tools.equation.syntax import ARITHMETIC_OPERATIONS

_Dual: TypeAlias = tuple[Any, dict[str, Any]]  # a value, and its nonzero partial derivatives by name
_Derivative: TypeAlias = Callable[..., Any]  # of an operation by one operand, given all operands and the result

_ARITHMETIC_DERIVATIVES: dict[type[ast.operator], tuple[_Derivative, _Derivative]] = {
    ast.Add: (lambda a, b, f: 1.0, lambda a, b, f: 1.0),
    ast.Sub: (lambda a, b, f: 1.0, lambda a, b, f: -1.0),
    ast.Mult: (lambda a, b, f: b, lambda a, b, f: a),
    ast.Div: (lambda a, b, f: 1 / b, lambda a, b, f: -f / b),
    ast.Pow: (lambda a, b, f: b * a ** (b - 1), lambda a, b, f: f * np.log(a)),
}


def evaluate_with_jacobian(equation: Equation, columns: Mapping[str, Any], names: Sequence[str]) -> tuple[Array, Array]:
    """Return the values of an equation and its Jacobian, of shape (name, row).

    A derivative that is undefined, as that of a square root is at 0, counts as 0.

    Args:
        equation: an equation or a template.
        columns: a column or a scalar for each input and each named constant.
        names: the inputs and constants by which to differentiate.
    """
    with np.errstate(all="ignore"):
        value, partials = _differentiate_node(equation.syntax_tree, columns, set(names))
    shape = np.shape(value) or np.broadcast_shapes(*map(np.shape, columns.values()))
    jacobian = np.zeros((len(names), *shape))
    for index, name in enumerate(names):
        jacobian[index] = partials.get(name, 0.0)
    jacobian[~np.isfinite(jacobian)] = 0.0
    return np.full(shape, value), jacobian


def _differentiate_node(node: Any, columns: Mapping[str, Any], names: Container[str]) -> _Dual:
    function: Any
    derivatives: Any
    match node:
        case ast.Name(name):
            return np.asarray(columns[name], dtype=float), {name: 1.0} if name in names else {}
        case ast.UnaryOp(ast.USub(), operand):
            value, partials = _differentiate_node(operand, columns, names)
            return -value, {name: -partial for name, partial in partials.items()}
        case ast.BinOp(left, operator, right):
            children = [left, right]
            function, derivatives = ARITHMETIC_OPERATIONS[type(operator)], _ARITHMETIC_DERIVATIVES[type(operator)]
        case ast.Compare(left, [comparison], [right]):
            a, b = (_differentiate_node(side, columns, ())[0] for side in (left, right))
            return a < b if isinstance(comparison, ast.Lt) else a > b, {}
        case ast.Call(ast.Name(name), children):
            function = OPERATORS_BY_NAME[name].evaluate
            derivatives = [NUMPY_DERIVATIVES[name]] if len(children) == 1 else NUMPY_PARTIAL_DERIVATIVES[name]
        case _:
            return np.float64(node.value), {}

    operands = [_differentiate_node(child, columns, names) for child in children]
    arguments = [value for value, _ in operands]
    value, partials = function(*arguments), {}
    for (_, operand_partials), derivative in zip(operands, derivatives, strict=True):
        if operand_partials:
            local = derivative(*arguments, value)
            local = np.where(np.isfinite(local), local, 0.0)  # or it would spoil the other terms of a sum
            for name, partial in operand_partials.items():
                partials[name] = partials[name] + local * partial if name in partials else local * partial
    return value, partials
