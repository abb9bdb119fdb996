"""A result or a table as the contents of a file."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from lawsmith.agent.result.prediction import predict_values
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.storage.result_format import to_record
from lawsmith.report.exported_code import build_exported_functions
from lawsmith.report.figures import FIGURE_SUFFIXES, render_result_figure
from lawsmith.report.formatting import list_equations
from lawsmith.report.html import render_html_report
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation.export.markup import format_latex
from lawsmith.tools.equation.export.source_code import format_c, format_python
from lawsmith.tools.errors import InputError

FORMULA_PREFIXES = ("=", "+", "-", "@")


class ExportFormat(NamedTuple):
    label: str
    encode: Callable[[RunResult, Table], bytes]


def export_result(result: RunResult, table: Table, suffix: str) -> bytes:
    """Return `result`, which was fitted to `table`, as a file whose name ends in `suffix`."""
    if suffix not in EXPORT_FORMATS:
        raise InputError(f"The file's name must end in one of {', '.join(EXPORT_FORMATS)}, got {suffix!r}.")
    return EXPORT_FORMATS[suffix].encode(result, table)


def encode_csv(cells: pd.DataFrame) -> bytes:
    """Return `cells` as a CSV file. Without the byte order mark, Excel would not read it as UTF-8."""
    text = cells.map(_escape_formula).rename(columns=_escape_formula).to_csv(index=False)
    return text.encode("utf-8-sig", errors="replace")


def _escape_formula(cell: object) -> object:
    """Prefix text that a spreadsheet would run as a formula with an apostrophe."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(FORMULA_PREFIXES):
        return cell
    try:
        float(cell)
    except ValueError:
        return f"'{cell}"
    return cell


def _encode_python(result: RunResult, table: Table) -> bytes:
    return format_python(*build_exported_functions(result)).encode()


def _encode_c(result: RunResult, table: Table) -> bytes:
    return format_c(*build_exported_functions(result)).encode()


def _encode_latex(result: RunResult, table: Table) -> bytes:
    equations = [
        format_latex(fitted.rounded, law.target, result.time, law.order) for law, fitted in list_equations(result)
    ]
    return "".join(f"\\[ {equation} \\]\n" for equation in equations).encode()


def _encode_predictions(result: RunResult, table: Table) -> bytes:
    columns = {}
    for law in result.laws:
        if set(law.input_names) & set(result.unmeasured):  # the table cannot give its rate
            continue
        name, predicted = result.get_output_name(law), predict_values(result, law, table)
        columns[f"{name}_predicted"] = predicted
        if result.time is None:  # a rate is not measured
            columns[f"{name}_residual"] = result.read_column(table, law.target) - predicted
    return encode_csv(pd.concat([table.cells, pd.DataFrame(columns)], axis="columns"))


def _encode_json(result: RunResult, table: Table) -> bytes:
    return (json.dumps(to_record(result).to_dict(None), indent=2) + "\n").encode()


EXPORT_FORMATS = {
    ".html": ExportFormat("Report", render_html_report),
    ".py": ExportFormat("Python", _encode_python),
    ".c": ExportFormat("C", _encode_c),
    ".tex": ExportFormat("LaTeX", _encode_latex),
    ".csv": ExportFormat("CSV", _encode_predictions),
    **{
        suffix: ExportFormat(suffix[1:].upper(), partial(render_result_figure, suffix=suffix))
        for suffix in FIGURE_SUFFIXES
    },
    ".json": ExportFormat("JSON", _encode_json),
}
