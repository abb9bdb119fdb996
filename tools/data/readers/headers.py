"""Parsing of the rows above a table's numbers as its headers and units."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lawsmith.tools.data.column_names import split_unit
from lawsmith.tools.data.header_units import is_unit
from lawsmith.tools.data.readers.cell_grid import COMMENT_MARK
from lawsmith.tools.data.readers.numerals import PLACEHOLDER

MAX_TESTED_UNITS = 20  # cells of a row that are looked up as units
MAX_HEADER_HEIGHT = 3  # rows of units and remarks that may follow the row of names

_DIMENSIONLESS = re.compile(
    rf"|[1#]|{PLACEHOLDER}|NA|(?i:a\.? ?u\.|arb\.?(?: units?| u\.)?|none|n/a|unitless|dimensionless)"
)
_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)")


class TextRow(NamedTuple):
    """A row that is not data."""

    row_number: int
    cells: list[str]
    is_comment: bool = False

    def strip_comment_mark(self) -> "TextRow":
        """Return the row without a leading comment mark. A mark that is a whole cell, such as `#`, is a header."""
        first_cell = re.sub(rf"^{COMMENT_MARK}\s*", "", self.cells[0]) or self.cells[0]
        return self._replace(cells=[first_cell, *self.cells[1:]])


class TableHeader(NamedTuple):
    headers: list[str]  # "" for a column that has none
    units: list[str]  # from the units row; "" for a column that has none
    header_row: int
    units_row: int | None
    used_rows: list[int]


def detect_header(rows: Sequence[TextRow], numeric_indices: Sequence[int]) -> TableHeader | None:
    """Find the header among `rows`, which precede the data. `numeric_indices` are the columns that hold numbers."""
    rows = [row for row in rows if not _is_setting(row.cells)]
    # A header may be a comment, as NumPy writes it, but a plain row is preferred.
    plain_rows = [row for row in rows if not row.is_comment]
    for candidates in (plain_rows, [row.strip_comment_mark() for row in rows]):
        if (index := _find_header_index(candidates, numeric_indices)) is not None:
            return parse_header(candidates, index, numeric_indices)
    return None


def parse_header(rows: Sequence[TextRow], index: int, numeric_indices: Sequence[int]) -> TableHeader:
    """Parse `rows[index]` as the header, with any units below it and any group labels above it.

    Args:
        rows: The rows that precede the data.
        index: The index of the row of names.
        numeric_indices: The columns that hold numbers.
    """
    row = rows[index]
    headers, units, used_rows, units_row = row.cells, [""] * len(row.cells), [row.row_number], None
    if index + 1 < len(rows) and _is_units_row(row, rows[index + 1], numeric_indices):
        units_row = rows[index + 1].row_number
        units, used_rows = list(map(strip_unit_brackets, rows[index + 1].cells)), [*used_rows, units_row]
    has_row_above = index and rows[index - 1].row_number == row.row_number - 1
    if has_row_above and (joined := _join_group_labels(rows[index - 1].cells, headers, numeric_indices)):
        headers, used_rows = joined, [row.row_number - 1, *used_rows]
    return TableHeader([" ".join(header.split()) for header in headers], units, row.row_number, units_row, used_rows)


def are_units(cells: Sequence[str]) -> bool:
    """Return True if at least half of the filled `cells` are units."""
    filled = [cell for cell in cells if cell][:MAX_TESTED_UNITS]
    count = sum(bool(_BRACKETED.fullmatch(cell) or _DIMENSIONLESS.fullmatch(cell) or is_unit(cell)) for cell in filled)
    return 0 < len(filled) <= 2 * count


def strip_unit_brackets(cell: str) -> str:
    """Return the unit in a `cell` of the units row, or "" if it marks a dimensionless column."""
    match = _BRACKETED.fullmatch(cell)
    if match and not re.search(r"[][()]", inner := match[1] or match[2] or ""):
        cell = inner.strip()
    return "" if _DIMENSIONLESS.fullmatch(cell) else cell


def deduplicate_headers(headers: Sequence[str]) -> list[str]:
    """Number the empty and the repeated `headers`. Every copy is numbered, so that the bare name matches none."""
    counts, taken, result = Counter(headers), set(headers), []
    for position, header in enumerate(headers, 1):
        if not header or counts[header] > 1:
            stem, unit = split_unit(header or "unnamed")
            suffix = headers[:position].count(header) if header else position
            while (header := f"{stem}_{suffix}" + (f" [{unit}]" if unit else "")) in taken:
                suffix += 1
            taken.add(header)
        result.append(header)
    return result


def _is_setting(cells: list[str]) -> bool:
    """Return True for a row such as `Model: a.mph`."""
    are_keys = [cell.endswith((":", "=")) for cell in cells if cell]
    return are_keys[:1] == [True] and not all(are_keys)


def _find_header_index(rows: Sequence[TextRow], numeric_indices: Sequence[int]) -> int | None:
    candidates = [index for index, row in enumerate(rows) if _could_name_columns(row, numeric_indices)]
    if not candidates:
        return None
    index = candidates[-1]
    for upper in reversed(candidates[-MAX_HEADER_HEIGHT:-1]):
        is_near = rows[index].row_number - rows[upper].row_number <= MAX_HEADER_HEIGHT
        if is_near and _is_units_row(rows[upper], rows[upper + 1], numeric_indices):
            index = upper
            break
    has_row_below = index + 1 < len(rows) and rows[index + 1].row_number == rows[index].row_number + 1
    return index + 1 if has_row_below and _fills_header_gaps(rows[index], rows[index + 1], numeric_indices) else index


def _could_name_columns(row: TextRow, numeric_indices: Sequence[int]) -> bool:
    """Return False for a title, which fills only the first cells."""
    filled_count = sum(bool(row.cells[index]) for index in numeric_indices)
    return 2 * filled_count > len(numeric_indices) or (filled_count > 0 and any(row.cells[numeric_indices[-1] :]))


def _fills_header_gaps(upper: TextRow, lower: TextRow, numeric_indices: Sequence[int]) -> bool:
    """Return True if `lower` names columns under a merged cell of `upper`."""
    fills_gap = any(lower.cells[index] and not upper.cells[index] for index in numeric_indices)
    return fills_gap and not _is_units_row(upper, lower, numeric_indices)


def _is_units_row(upper: TextRow, lower: TextRow, numeric_indices: Sequence[int]) -> bool:
    """Return True if `lower` holds the units of the names in `upper`."""
    names, units = ([row.cells[index] for index in numeric_indices] for row in (upper, lower))
    if lower.row_number > upper.row_number + 2 or upper.is_comment > lower.is_comment:
        return False
    if all(_BRACKETED.fullmatch(unit) for unit in units if unit) and any(units):
        return True
    # Names such as T and V are units too. A title or a row of group labels above them has gaps.
    return lower.row_number == upper.row_number + 1 and all(names) and are_units(units)


def _join_group_labels(labels: list[str], headers: list[str], numeric_indices: Sequence[int]) -> list[str] | None:
    """Complete missing or repeated `headers` from the `labels` above them, where a merged cell spans its group."""
    counts = Counter(headers)
    if sum(map(bool, labels)) < 2 or all(headers[index] and counts[headers[index]] == 1 for index in numeric_indices):
        return None
    joined, group = [], ""
    for label, header in zip(labels, headers, strict=True):
        group = label or group
        joined.append(f"{group} {header}".strip() if header and counts[header] > 1 else header or label)
    return joined
