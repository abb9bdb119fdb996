"""Tools that derive a table from a table. The LLM reads their docstrings."""

import ast
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from lawsmith.agent.result.prediction import evaluate_on_table
from lawsmith.toolkit.table_tools import describe_table
from lawsmith.toolkit.tool_call import Call, Reply, TableHandle
from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.table_equation import parse_table_equation
from lawsmith.tools.data.dataset import MIN_ROWS
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation.syntax import parse_expression
from lawsmith.tools.errors import InputError

MAX_CONDITION_LENGTH = 1000
MAX_NAME_LENGTH = 60

_COMPARISONS: dict[type[ast.cmpop], np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_CONDITION_SYNTAX = "Write a condition like: 0 < S <= 2*K and site != 'LABEL'."


def derive_column(
    call: Call,
    table: TableHandle,
    name: Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, description="The new column's name.")],
    expression: Annotated[str, Field(description="In the columns' names, such as T + 273.15.")],
) -> Reply:
    """Make a table with one more column. A later search should leave out columns that were derived from its target."""
    source = call.workspace.table(table)
    if name in (*source.names, *source.names.values()):
        raise InputError(f"There is a column {name!r} already. Choose another name.")
    values = _evaluate_expression(expression, source)
    if np.isnan(values).all():
        raise InputError(f"{expression} is not defined on any row.")
    return describe_table(call, call.workspace.add_table(table, source.with_column(name, values)))


def filter_rows(
    call: Call,
    table: TableHandle,
    condition: Annotated[
        str, Field(max_length=MAX_CONDITION_LENGTH, description="Such as 0 < S <= 5 and site != 'north'.")
    ],
) -> Reply:
    """Make a table of the rows that meet a condition."""
    source = call.workspace.table(table)
    try:
        row_mask = _evaluate_condition(parse_expression(condition.strip()), source)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"The condition does not parse. {_CONDITION_SYNTAX}") from None
    if row_mask.sum() < MIN_ROWS:  # too few to fit
        raise InputError(f"That leaves {row_mask.sum()} of {len(row_mask):,} rows, and {MIN_ROWS} are needed.")
    return describe_table(call, call.workspace.add_table(table, source.select_rows(row_mask)))


def _evaluate_expression(expression: str, table: Table) -> Array:
    equation = parse_table_equation(expression, table).template
    if equation.constants:
        names = ", ".join(table.names.values())
        raise InputError(f"{equation.constants[0]!r} is not a column. The columns are written {names}.")
    return evaluate_on_table(equation, table)


def _evaluate_condition(node: ast.expr, table: Table) -> NDArray[np.bool_]:
    """Interpret the syntax tree without executing it. Each side of a comparison goes through the equation parser."""
    masks: list[Any]
    match node:
        case ast.BoolOp(ast.Or(), parts):
            return np.asarray(np.any([_evaluate_condition(part, table) for part in parts], axis=0))
        case ast.UnaryOp(ast.Not(), part):
            return ~_evaluate_condition(part, table)
        case ast.BoolOp(ast.And(), parts):
            masks = [_evaluate_condition(part, table) for part in parts]
        case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq() as operator], [ast.Constant(str(label))]):
            masks = [(table.get_labels(table.find_header(name)) == label) == isinstance(operator, ast.Eq)]
        case ast.Compare(first, operators, rest) if all(type(operator) in _COMPARISONS for operator in operators):
            sides = [_evaluate_expression(ast.unparse(side), table) for side in (first, *rest)]
            masks = [
                _COMPARISONS[type(operator)](*sides[index : index + 2]) for index, operator in enumerate(operators)
            ]
        case _:
            raise InputError(f"{ast.unparse(node)!r} is not a comparison. {_CONDITION_SYNTAX}")
    return np.asarray(np.all(masks, axis=0))
