"""A result's equations as code to paste."""

import itertools
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lawsmith.agent.result.run_result import RunResult
from lawsmith.report.formatting import list_equations
from lawsmith.report.symbols import Typesetter
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.header_units import UNCERTAIN_MARK
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation.export.source_code import (
    ExportedFunction,
    format_c,
    format_cell_reference,
    format_python,
    format_spreadsheet_formula,
)
from lawsmith.tools.errors import InputError


class CodeListing(NamedTuple):
    language: str
    text: str
    remark: str


def build_exported_functions(result: RunResult) -> list[ExportedFunction]:
    """Return a function per equation of `result`. Several are told apart by their target, or else by number."""
    equations, functions = list_equations(result), []
    for number, (law, fitted) in enumerate(equations, 1):
        suffix = law.target if fitted.group is None and law.target.isascii() else number
        stem = "right_side" if law.is_implicit else "predict"
        name = f"{stem}_{suffix}" if len(equations) > 1 else stem
        functions.append(ExportedFunction(name, fitted.equation, _describe_inputs(result)))
    return functions


def build_code_listings(result: RunResult, table: Table, typesetter: Typesetter) -> list[CodeListing]:
    """Return `result` in each language, with cell references into `table` and the symbols of `typesetter`."""
    equations, functions = list_equations(result), build_exported_functions(result)
    labels = [
        result.get_output_name(law) + ("" if fitted.group is None else f" ({fitted.group})")
        for law, fitted in equations
    ]
    order = f"for {', '.join(labels)}, in that order" if len(equations) > 1 else ""
    latex = [typesetter.format_latex(fitted.rounded, law.target, result.time, law.order) for law, fitted in equations]
    listings = [
        CodeListing("Python", format_python(*functions), order),
        CodeListing("LaTeX", " \\\\\n".join(latex), order),
    ]
    # A language that lacks one of the equation's functions is omitted.
    with suppress(InputError):
        listings.append(CodeListing("C", format_c(*functions), order))
    with suppress(InputError):
        listings.append(_build_spreadsheet_listing(result, table, order))
    return listings


def _describe_inputs(result: RunResult) -> dict[str, str]:
    """Return a sentence that defines each variable whose name is not simply its header."""
    descriptions = {}
    for name, header in result.variables.items():
        spec = result.column_specs.get(name, ColumnSpec(header=header))
        unit = spec.unit and spec.unit.removesuffix(UNCERTAIN_MARK)
        unit_clause = f", in {unit}" if unit and unit not in header else ""
        if encoding := spec.describe_encoding(name):
            descriptions[name] = encoding
        elif name != header or unit_clause:
            descriptions[name] = f"{name} is the column {header!r}{unit_clause}."
    for law in (law for law in result.laws if law.is_implicit):
        descriptions[law.target] = f"The law is implicit: solve for the {law.target} that equals this right side."
    return descriptions


def _build_spreadsheet_listing(result: RunResult, table: Table, order: str) -> CodeListing:
    """The formulas are for the first row of data. An input whose cell is not its value gets a spare column."""
    # A table that is not from a file numbers its rows from 1, and in a spreadsheet its headers take that row.
    has_headers = bool(table.positional_names)
    row_number = max(int(table.row_numbers[0]), 1 + has_headers)
    spare_indices = itertools.count(max([len(table.names) - 1, *table.column_indices.values()]) + 2)
    cells, locations, instructions, descriptions = {}, [], [], _describe_inputs(result)
    for name in dict.fromkeys(name for _, fitted in list_equations(result) for name in fitted.equation.used_variables):
        if (column_index := _find_source_column(result, table, name)) is not None:
            cells[name] = format_cell_reference(column_index, row_number)
            locations.append(f"{result.variables[name]} in {cells[name]}")
        else:
            cells[name] = format_cell_reference(next(spare_indices), row_number)
            instructions.append(f"Put {name} in {cells[name]}, as a number. {descriptions.get(name, '')}".strip())
    formulas = [format_spreadsheet_formula(fitted.equation, cells) for _, fitted in list_equations(result)]
    remark = "; ".join(filter(None, [order, f"with {', '.join(locations)}" if locations else ""]))
    return CodeListing("Spreadsheet", "\n".join(formulas), ". ".join(filter(None, [remark, " ".join(instructions)])))


def _find_source_column(result: RunResult, table: Table, name: str) -> int | None:
    """Return the index of the source's column whose cells are the values of the variable `name`, if there is one."""
    spec = result.get_column_spec(table, name)
    header = table.find_source_header(spec.header)
    if name == result.law.target and result.law.is_implicit:
        return None
    if spec.kind != "number" or not np.allclose(table.read_column(spec), table.get_numbers(header), 1e-12, 0, True):
        return None
    return table.column_indices.get(header)
