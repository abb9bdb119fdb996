"""Alignment of blocks that repeat a table's header, with the columns in another order or in other units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lawsmith.tools.data.column_names import extract_header_units, split_unit
from lawsmith.tools.data.readers.headers import TableHeader, TextRow, are_units, parse_header, strip_unit_brackets
from lawsmith.tools.data.readers.row_classes import RowClasses
from lawsmith.tools.data.readers.row_layout import RowLayout
from lawsmith.tools.errors import InputError


class Block(NamedTuple):
    """Consecutive rows of the body that share one header."""

    start: int  # an index into the body
    header_row: int
    source_indices: list[int]  # for each column of the table, the grid column that holds it in this block
    units: list[str]  # for each column of the table; "" if it has none


def align_blocks(rows: RowClasses, layout: RowLayout, header: TableHeader) -> list[Block]:
    """Split the body of `layout` where a later header changes the order or the units of `header`'s columns.

    Args:
        rows: The classified rows.
        layout: The location of the table.
        header: The table's first header.

    Raises:
        InputError: If a row inside the body could be the header of another table.
    """
    leading_rows = [rows.get_text_row(index).strip_comment_mark() for index in layout.leading_indices]
    names = _get_stems(next((row.cells for row in leading_rows if row.row_number == header.header_row), []))
    identity = list(range(len(header.headers)))
    blocks = [Block(0, header.header_row, identity, _get_units(header))]
    for start, gap in _find_gaps(rows, layout).items():
        orders = [_find_column_order(names, _get_stems(row.cells)) for row in gap]
        index, order = next(((index, order) for index, order in enumerate(orders) if order), (None, identity))
        if index is not None:
            units = _get_units(parse_header(gap[index:], 0, rows.numeric_indices))
        elif header.units_row and are_units([gap[-1].cells[column] for column in rows.numeric_indices]):
            index, order, units = -1, blocks[-1].source_indices, list(map(strip_unit_brackets, gap[-1].cells))
        else:
            _check_remarks([row for row in gap if all(row.cells != r.cells for r in leading_rows)], rows, header)
            continue
        units = [units[source] or first_unit for source, first_unit in zip(order, blocks[0].units, strict=True)]
        if (order, units) != (blocks[-1].source_indices, blocks[-1].units):
            blocks.append(Block(start, gap[index].row_number, order, units))
    return blocks


def _find_gaps(rows: RowClasses, layout: RowLayout) -> dict[int, list[TextRow]]:
    """Return body index -> the text rows and comments directly before it, if one of them fills every column."""
    is_gap = rows.is_text | rows.is_comment
    is_gap[layout.body_indices] = False
    indices = np.flatnonzero(is_gap)
    starts = np.searchsorted(layout.body_indices, indices)
    is_selected = (starts > 0) & (starts < len(layout.body_indices)) & np.isin(starts, starts[rows.is_full[indices]])
    gaps: dict[int, list[TextRow]] = {}
    for start, index in zip(starts[is_selected].tolist(), indices[is_selected].tolist(), strict=True):
        gaps.setdefault(start, []).append(rows.get_text_row(index).strip_comment_mark())
    return gaps


def _get_stems(cells: Sequence[str]) -> list[str]:
    return [split_unit(" ".join(cell.split()))[0] for cell in cells]


def _get_units(header: TableHeader) -> list[str]:
    header_units = extract_header_units(header.headers)
    return [unit or header_units.get(text, "") for text, unit in zip(header.headers, header.units, strict=True)]


def _find_column_order(names: list[str], block_names: list[str]) -> list[int] | None:
    """Return the index of each of `names` in `block_names`, or None if they are no unique permutation."""
    if names == block_names:
        return list(range(len(names)))
    filled = list(filter(None, names))
    if sorted(names) != sorted(block_names) or len(set(filled)) < len(filled):
        return None
    return [block_names.index(name) if name else index for index, name in enumerate(names)]


def _check_remarks(remarks: list[TextRow], rows: RowClasses, header: TableHeader) -> None:
    """Reject a row that could head another table, whose rows would otherwise be merged into this one."""
    names = set(filter(None, _get_stems(header.headers)))
    for remark in remarks:
        cells = [remark.cells[column] for column in rows.numeric_indices]
        could_be_header = all(cells) and len(set(cells)) == len(cells)
        shares_name = not names.isdisjoint(_get_stems(remark.cells))
        if could_be_header and (shares_name or (len(cells) > 1 and not remark.is_comment)):
            raise InputError(
                f"Row {remark.row_number} looks like a header with other columns than row {header.header_row}. Choose "
                f"one table with --header-row {header.header_row} or --header-row {remark.row_number}, "
                "or delete the row if it is a remark."
            )
