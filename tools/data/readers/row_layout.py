"""Location of the table in a grid: which rows are its body, and which precede it."""

from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Indices, Mask
from lawsmith.tools.data.column_names import split_unit
from lawsmith.tools.data.readers.cell_grid import ReadOptions, match_cells
from lawsmith.tools.data.readers.headers import are_units
from lawsmith.tools.data.readers.numerals import NUMBER, CellKind
from lawsmith.tools.data.readers.row_classes import RowClasses
from lawsmith.tools.errors import InputError

MAX_LEADING_ROWS = 30  # how far above the body a header is searched for
MAX_HEADER_CELLS = 10_000  # cells of text rows that are compared to separate tables
FORMAT_SAMPLE_SIZE = 100  # rows whose number format is compared with that of the first row
MIN_COUNTED_ROWS = 3

ABOVE_TABLE = "above the table"
BELOW_TABLE = "below the table"
SUMMARY = "a summary of other rows"


class RowLayout(NamedTuple):
    """Indices into the rows of a grid."""

    leading_indices: Indices  # the rows above the body that may hold its header
    body_indices: Indices
    skipped_indices: dict[str, Indices]  # reason -> the other filled rows


def find_row_layout(rows: RowClasses, options: ReadOptions) -> RowLayout:
    """Locate the table among `rows`: the one under `options.header_row`, or else the longest."""
    if not rows.is_data.any():  # a table of text or dates has no header but its first row
        indices = np.flatnonzero(rows.is_filled & ~rows.is_comment)
        header_count = int(options.header_row != 0)
        return RowLayout(indices[:header_count], indices[header_count:], {})

    first, last = _select_table(rows, options.header_row)
    if options.header_row is None:
        first = _skip_short_rows(rows, _skip_settings(rows, first, last), last)
    leading = np.flatnonzero(rows.is_filled[:first])
    leading = leading if options.header_row else leading[-MAX_LEADING_ROWS:]
    leading = leading[leading > max(leading[rows.is_data[leading]], default=-1)]
    while len(leading) and _is_row_of_missing_values(rows, leading[-1]):
        first, leading = leading[-1], leading[:-1]

    has_header = bool(options.header_row) or (len(leading) > 0 and _fills_most_columns(rows, leading[-1]))
    is_count_line = np.zeros_like(rows.is_data)
    if options.header_row != 0 and rows.is_data[first]:
        if not has_header and _is_count_line(rows, first, last):
            is_count_line[first] = True
            first += 1
        elif _is_numeric_header(rows, first, last, has_header):
            end = first + 1 + int(rows.is_text[first + 1 : first + 2].any())  # includes a row of units
            leading, first = np.r_[leading, first:end], end
    last = _skip_footer(rows, first, last)

    indices = np.arange(len(rows.is_data))
    is_inside = (indices >= first) & (indices <= last)
    is_body = is_inside & rows.is_filled & ~(rows.is_comment | rows.is_text | rows.is_summary)
    if options.keep_all_rows and is_body.any():
        is_body |= _match_rows_without_numbers(rows, leading, is_inside)
        leading = leading[~is_body[leading]]
    is_ragged = np.zeros_like(is_inside)  # `split_line` puts such a line in parentheses
    is_ragged[rows.is_text] = match_cells(rows.grid.columns[0].filter(rows.is_text), rf"\((?:{NUMBER})(?:\s.*)?\)")
    is_ragged &= indices > (leading[-1] if len(leading) else -1)
    masks = {
        ABOVE_TABLE: rows.is_filled & (indices < first) & ~np.isin(indices, leading) & ~is_count_line,
        "the number of rows and columns": is_count_line,
        "comments": is_inside & rows.is_comment,
        SUMMARY: rows.is_summary & (indices >= first),
        "not a row of numbers": is_inside & rows.is_text & ~is_ragged,
        "too few or too many cells": is_ragged,
        BELOW_TABLE: rows.is_filled & (indices > last) & ~rows.is_summary & ~is_ragged,
    }
    skipped = {reason: np.flatnonzero(mask & ~is_body) for reason, mask in masks.items()}
    return RowLayout(leading, np.flatnonzero(is_body), skipped)


def _select_table(rows: RowClasses, header_row: int | None) -> tuple[int, int]:
    """Return the indices of the table's first and last data rows.

    A new header starts a new table. A repeated one, in any order of columns and with any units, continues it.
    """
    grid, numeric_indices = rows.grid, rows.numeric_indices
    starts = [0]
    seen_names: set[frozenset[str]] = set()
    for index in np.flatnonzero(rows.is_text & rows.is_full)[: MAX_HEADER_CELLS // len(numeric_indices)]:
        cells = [grid.columns[column][index].as_py() for column in numeric_indices]
        names = frozenset(split_unit(cell)[0] for cell in cells)
        is_adjacent = index > 0 and grid.row_numbers[index - 1] == grid.row_numbers[index] - 1
        is_units_row = is_adjacent and rows.is_text[index - 1] and rows.is_full[index - 1]
        # Text directly under data may be a remark. `align_blocks` asks the user, who can answer with header_row.
        may_be_remark = is_adjacent and rows.is_data[index - 1] and seen_names and not (header_row and len(cells) > 1)
        if names not in seen_names and len(set(cells)) == len(cells) and not may_be_remark:
            starts += [] if is_units_row else [index]
            seen_names.add(names)
    data_indices = np.flatnonzero(rows.is_data)
    tables = np.searchsorted(starts, data_indices, side="right")
    sizes = np.bincount(tables, ~rows.has_text[data_indices] + 1e-3)  # rows with text only break a tie
    data_indices = data_indices[tables == (tables[0] if header_row else sizes.argmax())]
    return int(data_indices[0]), int(data_indices[-1])


def _skip_settings(rows: RowClasses, first: int, last: int) -> int:
    """Return the first data row after any settings, such as `NPOINTS, 6`, that end with a row of text."""
    clean = first + np.flatnonzero((rows.is_data & ~rows.has_text)[first : last + 1])
    has_settings = len(clean) and rows.is_data[first : clean[0]].sum() > 1 and rows.is_text[clean[0] - 1]
    return int(clean[0]) if has_settings else first


def _skip_short_rows(rows: RowClasses, first: int, last: int) -> int:
    """Return the index of a header such as `time, 400, 410` if only shorter rows precede it, or else `first`."""
    full = first + np.flatnonzero(rows.is_full[first : last + 1])
    is_header = len(full) and rows.is_data[full[0]] and rows.kinds[rows.numeric_indices[0], full[0]] == CellKind.TEXT
    return int(full[0]) if is_header and not (rows.is_text & rows.is_full)[:first].any() else first


def _skip_footer(rows: RowClasses, first: int, last: int) -> int:
    """Return the last data row before any footer, such as `temperature, 25`, that follows a blank line."""
    clean = np.flatnonzero((rows.is_data & ~rows.has_text)[: last + 1])
    if not len(clean) or not first <= clean[-1] < last:
        return last
    following = clean[-1] + np.flatnonzero(rows.is_data[clean[-1] :])[1]
    return int(clean[-1]) if rows.grid.row_numbers[following] > rows.grid.row_numbers[clean[-1]] + 1 else last


def _is_row_of_missing_values(rows: RowClasses, index: int) -> bool:
    has_marker = (rows.kinds[rows.numeric_indices, index] == CellKind.MISSING).any()
    return bool(has_marker and not rows.is_comment[index] and not rows.is_text[index])


def _fills_most_columns(rows: RowClasses, index: int) -> bool:
    return bool(rows.is_text[index] and np.mean(rows.kinds[rows.numeric_indices, index] != CellKind.EMPTY) > 0.5)


def _find_integer_columns(rows: RowClasses, columns: list[int], first: int, last: int) -> list[bool]:
    """Return, for each of `columns`, whether a data row below `first` writes an integer in it."""
    below = first + 1 + np.flatnonzero(rows.is_data[first + 1 : last + 1])[:FORMAT_SAMPLE_SIZE]
    samples = (rows.grid.columns[column].take(below) for column in columns)
    return [not len(below) or bool(match_cells(texts, r"\d+").any()) for texts in samples]


def _is_count_line(rows: RowClasses, first: int, last: int) -> bool:
    """Return True if the row at `first` states the size of the table, as `8 2` does above 8 rows of 2 columns."""
    cells = {column: cell for column, cell in enumerate(rows.grid.get_row(first)) if cell}
    row_count, width = int(rows.is_data[first + 1 : last + 1].sum()), len(rows.numeric_indices)
    others = set(cells.values()) - {str(row_count)}
    if row_count < MIN_COUNTED_ROWS or str(row_count) not in cells.values():
        return False
    if not others <= {str(width), str(width - 1), "0", "1"}:
        return False
    if not rows.is_full[first] or not all(_find_integer_columns(rows, list(cells), first, last)):
        return True
    if others == {str(width)} and len(cells) == 2:
        row_number = rows.grid.row_numbers[first]
        raise InputError(
            f"Row {row_number} could be data, or the number of rows and columns. "
            f"Leave it out with --skip-rows {row_number}, or keep it with --header-row 0."
        )
    return False


def _is_numeric_header(rows: RowClasses, first: int, last: int, has_header: bool) -> bool:
    """Return True if the row at `first` belongs to the header despite its numbers: `nm, 10, 20`, `s, 1` or `, 0, 1`."""
    cells = rows.grid.get_row(first)
    numerals = {column: cell for column, cell in enumerate(cells) if rows.kinds[column, first] == CellKind.NUMBER}
    if rows.has_text[first]:
        numeric_cells = [cells[column] for column in rows.numeric_indices]
        return not has_header or (set(numerals.values()) == {"1"} and are_units(numeric_cells))
    if has_header or not all(map(str.isdigit, numerals.values())):
        return False
    is_range = list(numerals.values()) == list(map(str, range(len(numerals)))) and len(cells) > 2  # from pandas
    has_label = len(numerals) < len(cells)
    return (has_label or is_range) and not any(_find_integer_columns(rows, list(numerals), first, last))


def _match_rows_without_numbers(rows: RowClasses, leading: Indices, is_inside: Mask) -> Mask:
    """Return the mask of rows that prediction keeps in addition to the data, so that its output aligns with the file.

    These are the rows between the header and the end of the table, except comments, rules and repeated headers.
    """
    grid, inside = rows.grid, np.flatnonzero(is_inside)
    data_indices = np.flatnonzero(is_inside & rows.is_data)
    has_all_cells = grid.cell_counts >= grid.cell_counts[data_indices].min(initial=len(grid.columns))
    is_double_spaced = len(data_indices) > 2 and (np.diff(grid.row_numbers[data_indices]) > 1).all()
    is_empty = (rows.kinds == CellKind.EMPTY).all(axis=0) & (not is_double_spaced)
    is_candidate = has_all_cells & (rows.is_filled | is_empty) & ~rows.is_comment & ~rows.is_text & ~rows.is_data

    is_kept: Mask = is_inside & (is_candidate | rows.is_summary | (rows.is_text & ~_match_header_rows(rows, leading)))
    header_indices = leading[(rows.is_text | rows.is_comment)[leading]]
    if len(header_indices):
        between = slice(header_indices[-1] + 1, inside[0])
        is_kept[between] = is_candidate[between] & (np.cumsum(rows.is_data[between]) == 0)
    index = inside[-1] + 1
    while index < len(is_kept) and is_candidate[index] and rows.is_filled[index]:
        if grid.row_numbers[index] > grid.row_numbers[index - 1] + 1:
            break
        is_kept[index] = True
        index += 1
    return is_kept


def _match_header_rows(rows: RowClasses, leading: Indices) -> Mask:
    """Return the mask of text rows that repeat a name from the `leading` rows, and of the text rows under those."""
    names = {split_unit(cell)[0] for index in leading for cell in rows.grid.get_row(index) if cell}
    is_header = np.zeros_like(rows.is_text)
    for index in np.flatnonzero(rows.is_text).tolist():
        has_name = any(split_unit(cell)[0] in names for cell in rows.grid.get_row(index))
        is_header[index] = has_name or (index > 0 and is_header[index - 1])
    return is_header
