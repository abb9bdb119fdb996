"""Tools that load and describe tables. The LLM reads their docstrings."""

from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from lawsmith.prompts.render import render_shape_summary
from lawsmith.toolkit.redaction import redact_file_error
from lawsmith.toolkit.tool_call import Call, Reply
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_names import split_unit
from lawsmith.tools.data.dataset import MIN_ROWS, load_dataset
from lawsmith.tools.data.table import Table, read_table
from lawsmith.tools.errors import InputError

MAX_LISTED_COLUMNS = 60  # slightly more than a discovery can use


# It takes no `header_row`: an LLM that could choose the header row could read any row.
def load_table(
    call: Call,
    path: Annotated[str, Field(description="A file under the working directory, or one the user named.")],
    sheet: Annotated[str | None, Field(description="Of a workbook: a name, or a number from 1.")] = None,
) -> Reply:
    """Read a table from a text file, a workbook, Parquet or JSON, and give its handle and its columns."""
    return add_file_table(call, path, sheet=sheet)


def add_file_table(call: Call, path: str, **table_options: Any) -> Reply:
    """Read `path` with `table_options` into the workspace of `call`, if it is allowed and holds measurements."""
    file = call.workspace.paths.resolve_readable(path)
    try:
        table = read_table(file, **table_options)
    except InputError as error:
        raise InputError(redact_file_error(str(error))) from None
    if not _has_measurements(table):
        raise InputError(f"{path} is not a table of measurements: it has too few columns or rows of numbers.")
    return describe_table(call, call.workspace.add_table(file.stem, table))


def describe_table(
    call: Call,
    table: Annotated[str | None, Field(description="A handle. Leave it out to list every table.")] = None,
    target: Annotated[str | None, Field(description="A column, to get its shape against each of the others.")] = None,
) -> Reply:
    """List the tables, or give one table's columns: the name of each in an equation, and its range."""
    if table is None:
        return _list_tables(call)
    source = call.workspace.table(table)
    columns = [_summarise_column(source, header) for header in source.names]
    lines = [f"Table {table!r} has {len(source.cells):,} rows."]
    lines += [_format_column(source, column) for column in columns[:MAX_LISTED_COLUMNS]]
    if len(columns) > MAX_LISTED_COLUMNS:
        lines.append(f"There are {len(columns) - MAX_LISTED_COLUMNS} more columns.")
    if target is not None:
        lines += render_shape_summary(load_dataset(source, target).problem).splitlines()
    artifact = {"table": table, "rows": len(source.cells), "columns": columns, "notes": list(source.notes)}
    return Reply("\n".join([*lines, *source.notes]), artifact)


def _has_measurements(table: Table) -> bool:
    """Return False for prose, settings or credentials, whose first line would reach the LLM as headers."""
    value_counts = [len(_get_finite_values(table, header)) for header in table.names]
    if all(value_counts):  # even a short table, such as points to predict at
        return bool(value_counts)
    numeric_count = sum(count >= MIN_ROWS for count in value_counts)
    label_count = len({spec.header for spec in table.indicators.values()})
    usable_count = numeric_count + label_count + sum(map(table.is_time_column, table.names))
    return numeric_count > 0 and usable_count >= min(2, len(value_counts) / 2)


def _list_tables(call: Call) -> Reply:
    tables = call.workspace.tables
    lines = [
        f"{handle!r}: {len(table.cells):,} rows of {', '.join(list(table.names.values())[:MAX_LISTED_COLUMNS])}"
        for handle, table in tables.items()
    ]
    return Reply("\n".join(lines) or "There are no tables yet.", {"tables": list(tables)})


def _get_finite_values(table: Table, header: str) -> Array:
    with suppress(InputError):
        numbers = table.get_numbers(header)
        return numbers[np.isfinite(numbers)]
    return np.empty(0)


def _summarise_column(table: Table, header: str) -> dict[str, Any]:
    values = _get_finite_values(table, header)
    column: dict[str, Any] = {"name": table.names[header], "header": header, "numeric": bool(len(values))}
    column["unit"] = table.units.get(header, "")
    if len(values):
        column["missing"] = len(table.cells) - len(values)
    if len(values) >= MIN_ROWS:  # the range of fewer values is the values themselves
        column["min"], column["median"], column["max"] = np.quantile(values, [0, 0.5, 1], method="nearest").tolist()
    return column


def _format_column(table: Table, column: dict[str, Any]) -> str:
    header = column["header"]
    name = column["name"] + ("" if header == column["name"] else f" (headed {header!r})")
    if indicators := [indicator for indicator, spec in table.indicators.items() if spec.header == header]:
        return f"{name}: labels, for group or as the indicators {', '.join(indicators)}"
    if not column["numeric"]:
        return f"{name}: {'dates or times' if table.is_time_column(header) else 'not numbers'}"
    missing = f", {column['missing']:,} missing" if column["missing"] else ""
    if "min" not in column:
        return f"{name}: numbers{missing}"
    unit = "" if split_unit(header)[1] else f" {column['unit']}".rstrip()
    return f"{name}: {column['min']:.4g} to {column['max']:.4g}{unit}, median {column['median']:.4g}{missing}"
