"""Extraction of the table from a grid, with a note for everything that was decided or left out."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.column_names import extract_header_units
from lawsmith.tools.data.readers.aggregate_rows import find_aggregate_rows
from lawsmith.tools.data.readers.cell_grid import (
    CellGrid,
    RawTable,
    ReadOptions,
    Texts,
    batch_rows,
    build_grid,
    format_row_numbers,
)
from lawsmith.tools.data.readers.cell_suffixes import split_suffixes
from lawsmith.tools.data.readers.headers import TableHeader, deduplicate_headers, detect_header, parse_header
from lawsmith.tools.data.readers.instrument_metadata import TimeAxis, extract_time_axis
from lawsmith.tools.data.readers.numerals import CellKind, CellKinds, classify_cells
from lawsmith.tools.data.readers.numeric_columns import get_label_texts, parse_numeric_columns
from lawsmith.tools.data.readers.repeated_blocks import Block, align_blocks
from lawsmith.tools.data.readers.row_classes import RowClasses, classify_rows
from lawsmith.tools.data.readers.row_layout import ABOVE_TABLE, BELOW_TABLE, SUMMARY, RowLayout, find_row_layout
from lawsmith.tools.data.readers.text_column import TextColumn
from lawsmith.tools.errors import InputError


def detect_table(grid: CellGrid, options: ReadOptions) -> RawTable:
    """Find the table in `grid`, from which the rows that `options` skips are already absent.

    Raises:
        InputError: If there is no table, or it could be misread.
    """
    grid, time_axis = extract_time_axis(grid)
    kinds = np.array([classify_cells(column) for column in grid.columns], np.int8)
    if options.header_row and not (kinds.size and kinds[:, grid.row_numbers == options.header_row].any()):
        raise InputError(f"Row {options.header_row}, which --header-row names, is empty or past the end.")
    if options.header_row is None and _is_transposed(grid, kinds):
        return _detect_transposed_table(grid, options)
    rows = classify_rows(grid, kinds, options.header_row) if kinds.any() else None
    layout = find_row_layout(rows, options) if rows else None
    if rows is None or layout is None or not (len(layout.leading_indices) or len(layout.body_indices)):
        raise InputError(f"It is empty{f' after row {options.skip_rows}' * bool(options.skip_rows)}.")

    row_numbers = grid.row_numbers[layout.body_indices]
    header = _read_header(rows, layout, options.header_row)
    columns, notes = _build_columns(rows, layout, header, options.header_row)
    notes += split_suffixes(columns)
    notes += parse_numeric_columns(columns, row_numbers, grid.suggests_decimal_comma)
    is_aggregate = np.zeros(len(row_numbers), bool)
    if time_axis:
        notes.append(_insert_time_column(columns, time_axis))
    elif not options.keep_all_rows:
        label_columns = [column.texts for column in columns if column.values is None]
        numeric_columns = [column.values for column in columns if column.values is not None]
        is_aggregate = find_aggregate_rows(label_columns, numeric_columns, row_numbers)
    notes += _describe_skipped_rows(grid, layout, header, row_numbers[is_aggregate], options)
    return _build_raw_table(columns, ~is_aggregate, row_numbers, notes)


def _is_transposed(grid: CellGrid, kinds: CellKinds) -> bool:
    """Return True if the grid is a few long rows that each start with a distinct name."""
    width, height = kinds.shape if kinds.size else (0, 0)
    if not 2 <= height < width - 1 or not (kinds[0] == CellKind.TEXT).all() or (kinds[1:] == CellKind.TEXT).any():
        return False
    return len(grid.columns[0].unique()) == height and bool(kinds[-1].any())


def _detect_transposed_table(grid: CellGrid, options: ReadOptions) -> RawTable:
    transposed = build_grid(batch_rows(enumerate((texts.to_pylist() for texts in grid.columns), 1)))
    table = detect_table(transposed, ReadOptions(keep_all_rows=options.keep_all_rows))
    note = "Each line holds one variable, so rows are counted across."
    return replace(table, notes=(note, *table.notes), column_indices={})


def _read_header(rows: RowClasses, layout: RowLayout, header_row: int | None) -> TableHeader | None:
    leading_rows = [rows.get_text_row(index) for index in layout.leading_indices]
    if header_row is None:
        header = detect_header(leading_rows, rows.numeric_indices)
    elif header_row:
        header = parse_header([row.strip_comment_mark() for row in leading_rows], 0, rows.numeric_indices)
    else:
        header = None
    if header:
        _check_cell_counts(rows, layout.body_indices, header)
    return header


def _check_cell_counts(rows: RowClasses, body_indices: Indices, header: TableHeader) -> None:
    """Reject a row with more numbers than the header has cells, since nothing tells which are shifted."""
    grid = rows.grid
    header_length = grid.cell_counts[np.isin(grid.row_numbers, header.used_rows)].max()
    too_long = body_indices[(rows.kinds[header_length:, body_indices] == CellKind.NUMBER).any(axis=0)]
    if len(too_long):
        raise InputError(
            f"Row {grid.row_numbers[too_long[0]]} has {grid.cell_counts[too_long[0]]} cells, and the header in row "
            f"{header.header_row} has {header_length}. Give each column a header, and quote any cell that holds a "
            "separator. --header-row names another row as the header, and --header-row 0 none."
        )


def _build_columns(
    rows: RowClasses, layout: RowLayout, header: TableHeader | None, header_row: int | None
) -> tuple[list[TextColumn], list[str]]:
    """Return the columns that have a header or a cell, and notes on their headers."""
    grid, body = rows.grid, layout.body_indices
    all_indices = list(range(len(grid.columns)))
    if header:
        written, blocks = header.headers, align_blocks(rows, layout, header)
    else:
        declared = grid.declared_headers if header_row is None else ()
        written = [*declared, *(f"col{index + 1}" for index in all_indices[len(declared) :])]
        header_units = extract_header_units(written)
        blocks = [Block(0, 0, all_indices, [header_units.get(text, "") for text in written])]
    indices = [index for index in all_indices if rows.kinds[index, body].any() or (header and written[index])]
    written = [written[index] for index in indices]
    columns = [
        _build_column(rows, body, blocks, index, unique_header)
        for index, unique_header in zip(indices, deduplicate_headers(written), strict=True)
    ]

    if header is None:
        return columns, [_describe_missing_header(grid, layout, written, header_row)]
    notes = []
    if header.units_row:
        notes.append(f"The headers are in row {header.header_row}, and the units in row {header.units_row}.")
    elif header.header_row > 1:
        notes.append(f"The headers are in row {header.header_row}.")
    for text in dict.fromkeys(text for text in written if text and written.count(text) > 1):
        notes.append(f"The {written.count(text)} columns headed {text!r} were numbered.")
    if reordered := [block.header_row for block in blocks if block.source_indices != all_indices]:
        notes.append(f"The header has another order in {format_row_numbers(np.array(reordered))}; aligned by name.")
    return columns, notes


def _build_column(rows: RowClasses, body: Indices, blocks: list[Block], index: int, header: str) -> TextColumn:
    """Collect the column `index` of the table from all `blocks`."""
    parts = list(zip(blocks, np.split(body, [block.start for block in blocks[1:]]), strict=True))
    chunks = [_take_rows(rows.grid.columns[block.source_indices[index]], part) for block, part in parts]
    texts = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    kinds = np.concatenate([rows.kinds[block.source_indices[index], part] for block, part in parts])
    # With keep_all_rows the body includes remarks and summaries, whose text stands for a missing value.
    is_remark = (rows.is_text | rows.is_summary)[body] & (kinds == CellKind.TEXT)
    if index in rows.numeric_indices and rows.is_data.any() and is_remark.any():
        texts, kinds[is_remark] = pc.if_else(is_remark, "", texts), CellKind.EMPTY
    column = TextColumn(header, texts, kinds, rows.grid.column_offset + index, blocks[0].units[index])
    if (kinds == CellKind.NUMBER).any():
        block_lengths = [len(part) for _, part in parts]
        for unit in {block.units[index] for block in blocks} - {column.unit}:
            column.other_units[unit] = np.repeat([block.units[index] == unit for block in blocks], block_lengths)
    return column


def _take_rows(texts: Texts, indices: Indices) -> Texts:
    is_contiguous = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    return texts[indices[0] : indices[-1] + 1] if is_contiguous else texts.take(indices)  # a slice copies nothing


def _insert_time_column(columns: list[TextColumn], axis: TimeAxis) -> str:
    """Put the sampling times first in `columns`, in place of any column of sample numbers. Returns a note."""
    sample_numbers: Array = np.arange(len(columns[0].texts), dtype=float)
    if columns[0].unit.casefold() == "sequence" and (first_values := columns[0].values) is not None:
        sample_numbers = first_values
        del columns[0]
    header = deduplicate_headers(["time", *(column.header for column in columns)])[0]
    no_texts = pa.repeat("", len(sample_numbers))
    times = axis.start + axis.increment * sample_numbers
    columns.insert(0, TextColumn(header, no_texts, classify_cells(no_texts), None, "s", values=times))
    return f"Column {header!r} is computed from Start and Increment, which are taken to be in seconds."


def _describe_missing_header(grid: CellGrid, layout: RowLayout, headers: list[str], header_row: int | None) -> str:
    if header_row is None and grid.declared_headers:
        return "The headers are those of the axis labels and legends."
    listed = ", ".join([*headers[:3], "and so on"][: len(headers)])
    if header_row == 0:
        return f"The columns are called {listed}."
    finding = "There is no header"
    if len(layout.leading_indices):
        finding = f"Row {grid.row_numbers[layout.leading_indices[-1]]} does not name the {len(headers)} columns"
    return f"{finding}, so the columns are called {listed}. If a row holds the headers, name it with --header-row."


def _describe_skipped_rows(
    grid: CellGrid, layout: RowLayout, header: TableHeader | None, aggregate_rows: Indices, options: ReadOptions
) -> list[str]:
    skipped = {reason: grid.row_numbers[indices] for reason, indices in layout.skipped_indices.items()}
    unused_leading_rows = np.setdiff1d(grid.row_numbers[layout.leading_indices], header.used_rows if header else [])
    for reason, row_numbers in ((ABOVE_TABLE, unused_leading_rows), (SUMMARY, aggregate_rows)):
        skipped[reason] = np.union1d(skipped.get(reason, []), row_numbers).astype(np.intp)
    notes = []
    if len(by_option := np.setdiff1d(np.arange(1, options.last_skipped_row + 1), [options.header_row or 0])):
        notes.append(f"Skipped {format_row_numbers(by_option)}.")
    for reason, row_numbers in skipped.items():
        if len(row_numbers):
            surrounds_header = header and row_numbers[0] < header.header_row < row_numbers[-1]
            if reason in (ABOVE_TABLE, BELOW_TABLE) and not surrounds_header:  # one range, with its blank rows
                row_numbers = np.arange(row_numbers[0], row_numbers[-1] + 1)
            notes.append(f"Left out {format_row_numbers(row_numbers)}: {reason}.")
    return notes


def _build_raw_table(columns: list[TextColumn], is_kept: Mask, row_numbers: Indices, notes: list[str]) -> RawTable:
    cells = pd.DataFrame({column.header: _get_cells(column) for column in columns}, copy=False)
    label_texts = {column.header: get_label_texts(column) for column in columns}
    return RawTable(
        cells=cells if is_kept.all() else cells[is_kept].reset_index(drop=True),
        row_numbers=row_numbers[is_kept],
        units={column.header: column.unit for column in columns if column.unit},
        notes=tuple(notes),
        column_indices={column.header: column.source_index for column in columns if column.source_index is not None},
        label_texts={header: texts.filter(is_kept) for header, texts in label_texts.items() if texts is not None},
        detection_limits={column.header: column.detection_limits for column in columns if column.detection_limits},
    )


def _get_cells(column: TextColumn) -> Any:
    if column.values is not None:
        return column.values
    return pc.if_else(pc.equal(column.texts, ""), None, column.texts).to_pandas()
