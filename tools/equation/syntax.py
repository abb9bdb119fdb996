"""Python's arithmetic syntax, as the parser and every export read it. Nothing is executed."""

import ast
import operator
import re
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")

ARITHMETIC_OPERATIONS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}

# On Python 3.11, concurrent calls of `ast.parse` share a recursion counter and can raise SystemError.
_PARSE_LOCK = threading.Lock()

_ESCAPE_SEQUENCE = re.compile(r"""\\([\\'"\r\n]?)""")
_NUMBER_BEFORE_KEYWORD = re.compile(r"(?<![\w.])([\d.]+(?:[eE][-+]?\d+)?)(?=and|else|for|i[fns]|not|or)")


def parse_source(source: str) -> ast.Module:
    """Return the syntax tree of the Python statements in `source`. It is thread-safe and emits no warnings."""
    # Python warns of an invalid escape sequence and of `1if`. Both are rewritten here, because suppressing a warning
    # changes the filters of the whole process.
    source = _ESCAPE_SEQUENCE.sub(lambda match: match[0] if match[1] else r"\\", source)
    with _PARSE_LOCK:
        return ast.parse(_NUMBER_BEFORE_KEYWORD.sub(r"\1 ", source))


def parse_expression(source: str) -> ast.expr:
    """Return the syntax tree of `source`, or raise SyntaxError unless it is a single expression."""
    match parse_source(source).body:
        case [ast.Expr(expression)]:
            return expression
    raise SyntaxError("expected a single expression")


def format_expression(node: ast.expr) -> str:
    """Return the source of `node`, with spaces as in `Equation.text`: around + and - only."""
    return ast.unparse(node).replace(" ** ", "**").replace(" * ", "*").replace(" / ", "/")


def fold_arithmetic(node: ast.expr, evaluate_operand: Callable[[ast.expr], T]) -> T:
    """Evaluate the arithmetic in `node`. `evaluate_operand` gives the value of each number, name and call."""
    if isinstance(node, ast.BinOp) and type(node.op) in ARITHMETIC_OPERATIONS:
        left, right = fold_arithmetic(node.left, evaluate_operand), fold_arithmetic(node.right, evaluate_operand)
        return cast(T, ARITHMETIC_OPERATIONS[type(node.op)](left, right))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        value: Any = fold_arithmetic(node.operand, evaluate_operand)
        return cast(T, -value if isinstance(node.op, ast.USub) else value)
    return evaluate_operand(node)
