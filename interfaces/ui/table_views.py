"""A table as the page shows it, and the tables that the page loads."""

import re
import tempfile
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from lawsmith.tools.data.column_names import get_short_name
from lawsmith.tools.data.input_selection import find_default_inputs, find_malformed_columns
from lawsmith.tools.data.table import NonNumericColumnError, Table, read_table
from lawsmith.tools.errors import InputError

PREVIEW_ROW_COUNT = 12
PREVIEW_DIGITS = 6
MIN_GROUP_ROWS = 4  # on average, for a text column to be offered as the groups
MIN_TIME_SERIES_ROWS = 20
MIN_INCREASING_FRACTION = 0.9  # of the steps of a time column, which restarts with each trajectory
TIME_NAME = re.compile(r"t|(?i:time|days?|years?)")


def build_table_view(table: Table) -> dict[str, Any]:
    """Return the first rows of `table`, how each column can be used, and options that the table suggests."""
    rows = table.cells.head(PREVIEW_ROW_COUNT).astype(object).fillna("").to_numpy().tolist()
    input_headers = _find_default_headers(table)
    columns = [_describe_column(table, header, input_headers) for header in table.names]
    return {
        "row_count": len(table.cells),
        "preview": [[f"{c:.{PREVIEW_DIGITS}g}" if isinstance(c, float) else str(c) for c in row] for row in rows],
        "columns": columns,
        "notes": [*table.notes, *(column["note"] for column in columns if column["note"])],
        "suggestions": [suggestion for column in columns if (suggestion := _suggest_option(table, column))],
    }


def read_upload(contents: bytes, file_name: str, **table_options: Any) -> Table:
    """Read the table in `contents` with the `table_options` of `read_table`. Errors name `file_name`."""
    suffix = PurePath(file_name).suffix
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "upload" + (suffix if suffix[1:].isalnum() else ""))
        file.write_bytes(contents)
        try:
            return read_table(file, **table_options)
        except InputError as error:
            raise InputError(str(error).replace(str(file), file_name)) from None


def create_example_table() -> Table:
    """Return simulated periods of a pendulum, with 0.5% noise."""
    rng = np.random.default_rng(0)
    length, mass = rng.uniform([0.1, 0.05], [2.0, 0.5], (40, 2)).round(3).T
    period = 2 * np.pi * np.sqrt(length / 9.81) * rng.normal(1, 0.005, len(length))
    return read_table(pd.DataFrame({"L [m]": length, "m [kg]": mass, "T [s]": period.round(4)}))


def _find_default_headers(table: Table) -> set[str]:
    """Return the columns that are checked at first. One of them will be the target, so one alone is not enough."""
    malformed, any_target = find_malformed_columns(table, table.names), np.zeros(len(table.cells))
    headers = {spec.header for spec in find_default_inputs(table, malformed, "", any_target)[0].values()}
    if len(headers) == 1:
        headers |= {
            spec.header for spec in find_default_inputs(table, {*malformed, *headers}, "", any_target)[0].values()
        }
    return headers


def _describe_column(table: Table, header: str, inputs: Collection[str]) -> dict[str, Any]:
    """Classify the column `header` as "input" if it is among the default `inputs`, or else by why it is not."""
    name = table.names[header]
    column = {"name": name, "header": header, "note": ""}
    try:
        variables = table.find_variables(header)
        spec = next(iter(variables.values()))
        values = table.read_column(spec)
    except NonNumericColumnError:
        return column | {"kind": "text"}
    except InputError as error:
        return column | {"kind": "invalid", "note": f"Left out: {error}"}
    finite = values[np.isfinite(values)]
    if not header or not len(finite) or finite.min() == finite.max():
        return column | {"kind": "constant"}
    renaming = f"In an equation, {header!r} is written {', '.join(variables)}." if [header] != list(variables) else ""
    return column | {
        "kind": "input" if header in inputs else "optional",  # such as a row counter or an uncertainty
        "encoding": spec.kind,
        "note": renaming,
        "range": f"{name}, from {finite.min():.3g} to {finite.max():.3g}" if spec.kind == "number" else name,
    }


def _suggest_option(table: Table, column: dict[str, Any]) -> dict[str, str] | None:
    header, row_count, encoding = column["header"], len(table.cells), column.get("encoding")
    has_labels = column["kind"] == "text" or encoding == "indicator"
    if has_labels and 2 <= table.cells[header].nunique() <= row_count / MIN_GROUP_ROWS:
        return {"option": "group", "value": column["name"], "label": f"Fit each {header} with its own constants"}
    is_time = encoding == "time" or (encoding == "number" and TIME_NAME.fullmatch(get_short_name(header)))
    if not is_time or row_count < MIN_TIME_SERIES_ROWS:
        return None
    if np.mean(np.diff(table.read_column(table.find_column(header))) > 0) > MIN_INCREASING_FRACTION:
        return {"option": "ode", "value": column["name"], "label": f"Find rates of change over {header}"}
    return None
