"""NumPy, SymPy and torch forms of an equation. Each evaluates the printed text, so what is printed is what runs."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation.operators import OPERATORS, Operator
from lawsmith.tools.equation.syntax import fold_arithmetic, parse_expression
from lawsmith.tools.errors import InputError, require_extra

OPERATORS_BY_NAME = {operator.name: operator for operator in OPERATORS.values()}


def list_operators(tree: ast.expr) -> list[Operator]:
    """Return the functions that `tree` calls, sorted by name."""
    names = {node.func.id for node in ast.walk(tree) if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
    return [OPERATORS_BY_NAME[name] for name in sorted(names)]


def evaluate_with_numpy(tree: ast.expr, columns: Mapping[str, Any]) -> Array:
    """Return the value of `tree` for each row of `columns`, which are converted to floats."""

    def get_column(name: str) -> Array:
        if name not in columns:
            raise InputError(f"The equation needs a value for {name!r}.")
        return np.asarray(columns[name], dtype=float)

    with np.errstate(all="ignore"):
        values = _evaluate_tree(
            tree, get_column, lambda node: np.float64(node.value), lambda operator: operator.evaluate
        )
    if np.ndim(values) == 0:  # a constant equation still gives one value per row
        values = np.full(np.broadcast_shapes(*(np.shape(columns[name]) for name in columns)), values)
    return np.array(values, dtype=float)


def convert_to_sympy(tree: ast.expr) -> Any:
    """Return `tree` as a SymPy expression. Every name is a plain symbol, even one that SymPy reserves."""
    import sympy

    def convert_number(node: ast.Constant) -> Any:
        return sympy.Integer(node.value) if isinstance(node.value, int) else sympy.Float(node.value)

    def get_function(operator: Operator) -> Any:
        if operator.expansion:
            return None
        return getattr(sympy, operator.sympy) if isinstance(operator.sympy, str) else partial(operator.sympy, sympy)

    return _evaluate_tree(tree, sympy.Symbol, convert_number, get_function)


def convert_to_torch(tree: ast.expr, variables: Sequence[str], constants: Sequence[str]) -> Any:
    """Return `tree` as a torch module.

    Args:
        tree: the equation's syntax tree. Its decimal numbers become parameters.
        variables: the names along the last axis of the module's input.
        constants: the named constants, which become parameters with the initial value 1.
    """
    require_extra("neural", "torch")
    import torch

    for operator in list_operators(tree):
        if operator.scipy and not hasattr(torch.special, operator.scipy):
            raise InputError(f"torch has no differentiable {operator.name}(). Use to_numpy() or to_sympy().")
    numbers = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, float)]

    def get_function(operator: Operator) -> Any:
        if operator.scipy:
            return getattr(torch.special, operator.scipy)
        return None if operator.expansion else getattr(torch, operator.numpy)

    class EquationModule(torch.nn.Module):
        """Maps a tensor whose last axis is the variables to the target."""

        def __init__(self) -> None:
            super().__init__()
            initial_values = [1.0] * len(constants) + [node.value for node in numbers]
            self.constants = torch.nn.Parameter(torch.tensor(initial_values, dtype=torch.float64))

        def forward(self, inputs: Any) -> Any:
            values: dict[Any, Any] = dict(zip([*constants, *numbers], self.constants, strict=True))
            values.update(zip(variables, inputs.to(self.constants.dtype).unbind(-1), strict=True))

            def get_number(node: ast.Constant) -> Any:
                return values[node] if node in values else self.constants.new_tensor(node.value)

            return _evaluate_tree(tree, values.__getitem__, get_number, get_function).expand(inputs.shape[:-1])

    return EquationModule()


def _evaluate_tree(
    tree: ast.expr,
    get_name: Callable[[str], Any],
    get_number: Callable[[Any], Any],
    get_function: Callable[[Operator], Any],
) -> Any:
    """Evaluate `tree` in one back end. Where `get_function` returns None, the operator's expansion is evaluated."""

    def evaluate_operand(node: Any) -> Any:
        match node:
            case ast.Call(ast.Name(function_name), argument_nodes):
                operator = OPERATORS_BY_NAME[function_name]
                arguments = [fold_arithmetic(argument, evaluate_operand) for argument in argument_nodes]
                if function := get_function(operator):
                    return function(*arguments)
                expansion = parse_expression(operator.expansion)
                return _evaluate_tree(expansion, lambda _: arguments[0], get_number, get_function)
            case ast.Compare(left, [comparison], [right]):
                a, b = fold_arithmetic(left, evaluate_operand), fold_arithmetic(right, evaluate_operand)
                return a < b if isinstance(comparison, ast.Lt) else a > b
            case ast.Name(name):
                return get_name(name)
        return get_number(node)

    return fold_arithmetic(tree, evaluate_operand)
