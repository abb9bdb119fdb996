"""An equation as nested closures, for an integrator that evaluates it many thousands of times on a few numbers."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from lawsmith.tools.equation.export.callables import OPERATORS_BY_NAME
from lawsmith.tools.equation.syntax import ARITHMETIC_OPERATIONS

Evaluator: TypeAlias = Callable[[Mapping[str, Any]], Any]


def compile_evaluator(node: Any) -> Evaluator:
    """Return a function that evaluates the syntax tree `node` on NumPy values, without walking it or any check."""
    function: Callable[..., Any]
    match node:
        case ast.Name(name):
            return operator.itemgetter(name)
        case ast.UnaryOp(ast.USub(), operand):
            function, children = np.negative, [operand]
        case ast.BinOp(left, operation, right):
            function, children = ARITHMETIC_OPERATIONS[type(operation)], [left, right]
        case ast.Compare(left, [comparison], [right]):
            function, children = operator.lt if isinstance(comparison, ast.Lt) else operator.gt, [left, right]
        case ast.Call(ast.Name(name), children):
            function = OPERATORS_BY_NAME[name].evaluate
        case _:
            number = np.float64(node.value)
            return lambda values: number
    operands = [compile_evaluator(child) for child in children]
    if len(operands) == 2:
        first, second = operands
        return lambda values: function(first(values), second(values))
    return lambda values: function(*[operand(values) for operand in operands])
