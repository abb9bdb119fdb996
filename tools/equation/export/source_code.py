"""Format an equation as Python, C or a spreadsheet formula. Each is written from the printed text, with every digit."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.equation import choose_unused_name, generate_unused_names
from lawsmith.tools.equation.export.callables import OPERATORS_BY_NAME, list_operators
from lawsmith.tools.equation.operators import Operator
from lawsmith.tools.equation.syntax import parse_expression
from lawsmith.tools.errors import InputError

_INFIX_SYMBOLS: dict[type[ast.AST], str] = {ast.Add: " + ", ast.Sub: " - ", ast.Mult: "*", ast.Div: "/"}
_SUM_PRECEDENCE, _PRODUCT_PRECEDENCE, _ATOM_PRECEDENCE = range(3)
_SPREADSHEET_POWER = "POWER({0}, {1})"  # since there -B2^2 is positive

# Keywords of C, and names that its compilers, math.h or the generated code define.
_RESERVED_IN_C = re.compile(
    r"_.*|(M|FP|HUGE|MATH)_.*|NAN|INFINITY|MAXFLOAT|math_errhandling|linux|unix|pow|fabs|fmin|fmax|alignas|alignof|asm"
    r"|auto|bool|case|char|const|constexpr|default|do|double|enum|extern|false|float|goto|inline|int|long|nullptr"
    r"|register|restrict|short|signed|sizeof|static|struct|switch|true|typedef|typeof|union|unsigned|void|volatile"
    r"|isfinite|value|erfc?|[lt]gamma|j[01]|asinh"
)


@dataclass(frozen=True)
class ExportedFunction:
    name: str
    equation: Equation
    descriptions: Mapping[str, str]  # name -> a sentence that defines the input, where its name does not


def format_python(*functions: ExportedFunction) -> str:
    """Return a module that defines `functions`. Each takes numbers or arrays, and gives NaN where it is undefined."""
    called = {op.name: op for function in functions for op in list_operators(function.equation.syntax_tree)}
    reserved = [op for _, op in sorted(called.items()) if not op.is_optional]
    imports = ", ".join(op.name if op.name == op.numpy else f"{op.numpy} as {op.name}" for op in reserved)
    names = [name for function in functions for name in function.equation.used_variables]
    np_alias, special_alias, result = (choose_unused_name(stem, names) for stem in ("np", "special", "value"))
    header = f"import numpy as {np_alias}" + (f"\nfrom numpy import {imports}" if reserved else "")
    blocks = [header + f"\nimport scipy.special as {special_alias}" * any(op.scipy for op in called.values())]

    def qualify_call(match: re.Match[str]) -> str:
        """An input may have the name of an optional function, so that is called through its module."""
        if not (operator := called[match[0]]).is_optional:
            return operator.name
        default = "{special}." + operator.scipy if operator.scipy else "{np}." + operator.numpy
        return (operator.python_code or default).format(np=np_alias, special=special_alias)

    for function in functions:
        inputs, text = function.equation.used_variables, re.sub(r"\w+(?=\()", qualify_call, function.equation.text())
        body = [
            *(f"# {comment}" for comment in _list_comments(function)),
            # Integer arrays overflow silently, and Python's own numbers raise at a division by zero.
            *(f"{name} = {np_alias}.asarray({name}, dtype={np_alias}.float64)" for name in inputs),
            f'with {np_alias}.errstate(all="ignore"):',
            f"    {result} = {text}",
            f"return {np_alias}.where({np_alias}.isfinite({result}), {result}, {np_alias}.nan)[()]",
        ]
        blocks.append("\n    ".join([f"def {function.name}({', '.join(inputs)}):", *body]))
    return "\n\n\n".join(blocks) + "\n"


def format_c(*functions: ExportedFunction) -> str:
    """Return a C source file that defines `functions`, which take doubles and give NaN where they are undefined."""
    blocks = ["#include <math.h>"]
    for function in functions:
        inputs = function.equation.used_variables
        spare_names = generate_unused_names(inputs, "x")
        names = {
            name: name if name.isascii() and not _RESERVED_IN_C.fullmatch(name) else next(spare_names)
            for name in inputs
        }
        parameters = ", ".join(f"double {name}" for name in names.values()) or "void"
        comments = [*(f"{new} is {name}." for name, new in names.items() if new != name), *_list_comments(function)]
        # Every number gets a decimal point, or 1/3 would be 0.
        language = _Language(names, "pow({0}, {1})", _get_c_pattern, lambda number: repr(float(number)))
        body = [
            *(f"// {comment}" for comment in comments),
            f"double value = {language.format_text(function.equation.text())};",
            "return isfinite(value) ? value : NAN;",
        ]
        blocks.append("\n    ".join([f"double {function.name}({parameters})\n{{", *body]) + "\n}")
    return "\n\n".join(blocks) + "\n"


def format_spreadsheet_formula(equation: Equation, cells: Mapping[str, str]) -> str:
    """Return the formula of `equation`, given the address of each input's cell in `cells`, such as B2."""
    language = _Language(cells, _SPREADSHEET_POWER, _get_spreadsheet_pattern, lambda number: repr(number).upper())
    return "=" + language.format_text(equation.text())


def format_cell_reference(column_index: int, row_number: int) -> str:
    """Return the address, such as B2, of the cell at the 0-based `column_index` and the 1-based `row_number`."""
    letters = ""
    while column_index >= 0:
        column_index, letter_index = column_index // 26 - 1, column_index % 26
        letters = chr(ord("A") + letter_index) + letters
    return f"{letters}{row_number}"


def _list_comments(function: ExportedFunction) -> list[str]:
    """Each is one line that ends in a full stop, so that no header can end the comment or continue it."""
    names = (name for name in function.equation.used_variables if name in function.descriptions)
    return [" ".join(function.descriptions[name].split()).removesuffix(".") + "." for name in names]


def _get_c_pattern(operator: Operator) -> str:
    if operator.c_code is None:
        raise InputError(f"C's math library has no {operator.name}(). Export the equation as Python.")
    return operator.c_code or _build_call_pattern(operator.name, operator)


def _get_spreadsheet_pattern(operator: Operator) -> str:
    if operator.spreadsheet is None:
        raise InputError(f"Spreadsheets have no {operator.name}(). Export the equation as Python.")
    if operator.expansion and not operator.spreadsheet:
        language = _Language({"u": "{0}"}, _SPREADSHEET_POWER, _get_spreadsheet_pattern, repr)
        return f"({language.format_text(operator.expansion)})"
    return operator.spreadsheet or _build_call_pattern(operator.name.upper(), operator)


def _build_call_pattern(name: str, operator: Operator) -> str:
    return name + ("({0})" if operator.bound is None else "({0}, {1})")


@dataclass(frozen=True)
class _Language:
    """A language with infix arithmetic. In a pattern, {0} and {1} are the arguments."""

    names: Mapping[str, str]
    power_pattern: str
    get_call_pattern: Callable[[Operator], str]
    format_number: Callable[[float], str]

    def format_text(self, text: str) -> str:
        return self._format_operand(parse_expression(text), _SUM_PRECEDENCE)

    def _format_operand(self, node: ast.expr, min_precedence: int) -> str:
        text, precedence = self._format_node(node)
        return text if precedence >= min_precedence else f"({text})"

    def _format_node(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Name(name):
                return self.names[name], _ATOM_PRECEDENCE
            case ast.UnaryOp(_, operand):
                return f"-{self._format_operand(operand, _PRODUCT_PRECEDENCE)}", _PRODUCT_PRECEDENCE
            case ast.BinOp(base, ast.Pow(), exponent):
                return self._format_call(self.power_pattern, [base, exponent]), _ATOM_PRECEDENCE
            case ast.BinOp(left, operation, right):
                precedence = _SUM_PRECEDENCE if isinstance(operation, ast.Add | ast.Sub) else _PRODUCT_PRECEDENCE
                operands = self._format_operand(left, precedence), self._format_operand(right, precedence + 1)
                return _INFIX_SYMBOLS[type(operation)].join(operands), precedence
            case ast.Compare(left, [comparison], [right]):
                pattern = "{0} < {1}" if isinstance(comparison, ast.Lt) else "{0} > {1}"
                return self._format_call(pattern, [left, right]), _SUM_PRECEDENCE
            case ast.Call(ast.Name(function), arguments):
                return self._format_call(
                    self.get_call_pattern(OPERATORS_BY_NAME[function]), arguments
                ), _ATOM_PRECEDENCE
        return self.format_number(ast.literal_eval(node)), _ATOM_PRECEDENCE

    def _format_call(self, pattern: str, arguments: list[ast.expr]) -> str:
        return pattern.format(*(self._format_operand(argument, _SUM_PRECEDENCE) for argument in arguments))
