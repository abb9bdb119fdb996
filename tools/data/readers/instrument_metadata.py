"""Column definitions that instruments and programs write outside the header row."""

import re
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from lawsmith.tools.data.readers.cell_grid import CellGrid, match_cells
from lawsmith.tools.data.readers.numerals import CellKind, classify_cells

MAX_PREAMBLE_ROWS = 100

_GRACE_DIRECTIVE = re.compile(r'^@\s*([xy]axis|s\d+)\s+(?:label|legend)\s+"(.*)"', re.MULTILINE)


class TimeAxis(NamedTuple):
    """Uniform sampling, in seconds."""

    start: float
    increment: float


def parse_grace_headers(text: str, width: int) -> list[str]:
    """Return the `width` headers that the Grace (.xvg) directives in `text` declare, or none if any is missing."""
    labels = dict(_GRACE_DIRECTIVE.findall(text)) if "@" in text else {}
    y_label = labels.get("yaxis", "")
    y_unit = re.fullmatch(r"[^(]*(\([^()]+\))", y_label)  # a label that lists several units gives none
    legends = [labels.get(f"s{index}", "") for index in range(width - 1)]
    series = [f"{legend} {y_unit[1]}" if legend and y_unit and "(" not in legend else legend for legend in legends]
    headers = [labels.get("xaxis", ""), *([y_label] if series == [""] else series)]
    return headers if all(headers) else []


def extract_time_axis(grid: CellGrid) -> tuple[CellGrid, TimeAxis | None]:
    """Find an oscilloscope's columns `Start` and `Increment`, which hold one value each.

    Returns:
        `grid` with those two columns emptied, and the axis that they define; or `grid` unchanged and None.
    """
    for index in range(1, len(grid.columns) - 1):
        start, increment = _get_single_value(grid, index, "start"), _get_single_value(grid, index + 1, "increment")
        if start is not None and increment is not None:
            empty = pa.repeat("", len(grid.row_numbers))
            columns = [*grid.columns[:index], empty, empty, *grid.columns[index + 2 :]]
            return replace(grid, columns=columns), TimeAxis(start, increment)
    return grid, None


def _get_single_value(grid: CellGrid, column_index: int, header: str) -> float | None:
    """Return the number below `header`, if the column holds nothing else."""
    column = grid.columns[column_index]
    if not match_cells(column[:MAX_PREAMBLE_ROWS], header).any():
        return None
    cells = column.filter(classify_cells(column) != CellKind.EMPTY)
    is_plain_number = len(cells) == 2 and re.fullmatch(r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?", cells[1].as_py())
    return float(cells[1].as_py().replace(",", ".")) if is_plain_number else None
