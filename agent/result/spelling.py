"""Prints a law as its equation was written, where the canonical form would expand and reorder it."""

import ast
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from lawsmith.agent.result.law import FittedEquation, Law
from lawsmith.agent.result.run_result import RunResult
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import parse
from lawsmith.tools.equation.parser import normalise_source
from lawsmith.tools.equation.syntax import format_expression, parse_expression
from lawsmith.tools.errors import InputError
from lawsmith.tools.statistics.assessment import Estimate

MAX_DIGITS = 12
MAX_ERROR_DIGITS = 8  # a smaller relative error is that of rounding, and justifies no digits
NEGLIGIBLE_DIFFERENCE = 1e-9
CHECKED_ROW_COUNT = 256
NMSE_TOLERANCE = 0.01  # the error of rounding, relative to the law's own error
MIN_ROUNDING_NMSE = 1e-19

_LEFT_SIDE = re.compile(r"^\w+ *=(?!=) *")


def apply_spellings(result: RunResult, table: Table) -> RunResult:
    """Return `result` with each law that has a `spelling` rounded in it.

    A spelling is dropped unless it gives the law's values on `table`. A fragment of a law, for example, does not.
    """
    laws = []
    for law in result.laws:
        try:
            laws.append(_apply_spelling(result, law, table, law.details.spelling) if law.details.spelling else law)
        except (InputError, SyntaxError):
            laws.append(replace(law, details=law.details.model_copy(update={"spelling": None})))
    return replace(result, laws=laws)


def _apply_spelling(result: RunResult, law: Law, table: Table, text: str) -> Law:
    constant_names = {parameter.name for parameter in (*law.parameters, *law.fixed_parameters)}
    kept_names = {*constant_names, *law.equation.variables, *law.transform.inputs, "pi", "e"}
    spelling = _substitute_names(
        _LEFT_SIDE.sub("", normalise_source(text)),
        lambda name: name if name in kept_names else table.find_variable(name)[0],
    )
    if missing_names := constant_names - set(re.findall(r"\w+", spelling)):
        raise InputError(f"{spelling} lacks {', '.join(missing_names)}.")
    step = 1 + len(table.cells) // CHECKED_ROW_COUNT
    columns = {name: result.read_column(table, name)[::step] for name in law.equation.used_variables}
    equations = [replace(fitted, rounded=_round_equation(law, fitted, spelling, columns)) for fitted in law.equations]
    front = [
        replace(entry, rounded=equations[0].rounded) if index == law.selected_index else entry
        for index, entry in enumerate(law.front)
    ]
    return replace(law, equations=equations, front=front, details=law.details.model_copy(update={"spelling": spelling}))


def _round_equation(law: Law, fitted: FittedEquation, spelling: str, columns: Mapping[str, Array]) -> str:
    """Return `spelling` with the constants of `fitted`: to their errors' first digits, and further if it matters."""
    estimates = {p.name: p.estimate for p in law.parameters if p.group in (None, fitted.group)}
    magnitudes = [abs(estimate.value) for estimate in estimates.values()]
    has_neutral_constant = any(min(size, abs(size - 1)) < NEGLIGIBLE_DIFFERENCE for size in magnitudes)
    known = dict(law.transform.inputs) | {p.name: f"{p.estimate.value:.{MAX_DIGITS}g}" for p in law.fixed_parameters}
    expected = np.atleast_1d(fitted.equation(columns))
    if not (is_defined := np.isfinite(expected)).any():
        raise InputError("The law is defined on none of the rows.")
    with np.errstate(all="ignore"):
        tolerance = (NMSE_TOLERANCE * law.nmse + MIN_ROUNDING_NMSE) * (expected[is_defined].var() or np.inf)
        for digits in range(2, MAX_DIGITS + 1):
            texts = known | {name: _format_value(estimate, digits) for name, estimate in estimates.items()}
            rounded = _substitute_names(spelling, texts.get)
            equation = parse(rounded, fitted.equation.variables)
            if equation.constants or not set(equation.used_variables) <= columns.keys():
                break
            if np.mean((equation(columns) - expected)[is_defined] ** 2) <= tolerance:
                # The canonical form omits an exact term of 0 or factor of 1.
                return fitted.rounded if law.verdict == "exact" and has_neutral_constant else rounded
    raise InputError(f"{spelling} is not the law.")


def _format_value(estimate: Estimate, min_digits: int) -> str:
    value, stderr, digits = estimate.value, estimate.stderr, min_digits
    if value and stderr:
        error_digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(stderr)) + 1
        digits = max(digits, error_digits) if error_digits <= MAX_ERROR_DIGITS else digits
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.{max(digits, 6)}g}"  # 210, and not 2.1e+02


def _substitute_names(text: str, get_replacement: Callable[[str], str | None]) -> str:
    """Return the expression `text` with each name replaced by the text that `get_replacement` gives, if any."""
    return format_expression(_substitute_node(parse_expression(text), get_replacement))


def _substitute_node(node: ast.expr, get_replacement: Callable[[str], str | None]) -> ast.expr:
    def substitute(child: ast.expr) -> ast.expr:
        return _substitute_node(child, get_replacement)

    match node:
        case ast.Name(name):
            text = get_replacement(name) or name
            if not isinstance(replacement := parse_expression(text.removeprefix("-")), ast.Constant):
                return parse_expression(text) if text.startswith("-") else replacement
            number = ast.Name(text.removeprefix("-"))  # as a name, so that its digits are printed as they are
            return _negate_node(number) if text.startswith("-") else number
        case ast.Call(function, arguments):
            return ast.Call(function, list(map(substitute, arguments)), [])
        case ast.Compare(left, operators, others):
            return ast.Compare(substitute(left), operators, list(map(substitute, others)))
        case ast.UnaryOp(sign, operand):
            return _negate_node(substitute(operand)) if isinstance(sign, ast.USub) else substitute(operand)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            left, right = substitute(left), substitute(right)
            if _is_negative(right):
                return ast.BinOp(left, ast.Sub() if isinstance(sign, ast.Add) else ast.Add(), _negate_node(right))
            return ast.BinOp(left, sign, right)
        case ast.BinOp(left, operator, right):
            return ast.BinOp(substitute(left), operator, substitute(right))
    return node


def _is_negative(node: ast.expr) -> bool:
    """Return whether `node` is a product that starts with a minus sign."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        return _is_negative(node.left)
    return isinstance(node, ast.UnaryOp)


def _negate_node(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        return ast.BinOp(_negate_node(node.left), node.op, node.right)
    return node.operand if isinstance(node, ast.UnaryOp) else ast.UnaryOp(ast.USub(), node)
