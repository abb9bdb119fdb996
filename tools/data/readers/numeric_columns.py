"""Conversion of a table's text columns to numbers, with a note for each decision."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.readers.cell_grid import Texts, format_row_numbers, match_cells
from lawsmith.tools.data.readers.numerals import (
    AMBIGUOUS_POINT,
    DETECTION_LIMIT,
    CellKind,
    DecimalMark,
    detect_decimal_mark,
    format_first_cell,
    parse_detection_limits,
    parse_numbers,
)
from lawsmith.tools.data.readers.text_column import TextColumn
from lawsmith.tools.data.units import convert_values
from lawsmith.tools.errors import InputError

# What loggers write for a missing reading, meters for an overload, and NetCDF for a gap.
SENTINELS: tuple[float, ...] = (-99.99, -999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -99999.0, -9.9e37)
SENTINELS += (9999.0, 9999.9, 99999.0, 9.9e37, 9.91e37, 9.96921e36)
LABEL_SAMPLE_SIZE = 2000  # a column could be labels if at most half of this many rows are distinct


def parse_numeric_columns(columns: list[TextColumn], row_numbers: Indices, suggests_decimal_comma: bool) -> list[str]:
    """Set the `values` of those `columns` that are numbers, and return notes.

    Args:
        columns: The columns of one table.
        row_numbers: The row number of each cell, for messages.
        suggests_decimal_comma: Whether the file's format makes a comma the default decimal mark.
    """
    candidates = [column for column in columns if not (column.kinds == CellKind.TEXT).any()]
    mark = detect_decimal_mark((column.texts for column in candidates), "," if suggests_decimal_comma else None)
    notes = ["Commas mark decimals."] * (mark == ",")
    for column in candidates:
        if mark == "," or suggests_decimal_comma:
            notes += _check_points(column, row_numbers, has_decimal_commas=mark == ",")
        notes += _parse_column(column, row_numbers, mark)
    for column in (column for column in columns if column.other_units):
        notes += _convert_units(column, row_numbers)
    return notes


def get_label_texts(column: TextColumn) -> Texts | None:
    """Return the cells of `column` if it could be labels that its values do not spell, such as 007 or 1.10."""
    if column.values is None or column.source_index is None:
        return None
    if 2 * len(column.texts[:LABEL_SAMPLE_SIZE].unique()) > LABEL_SAMPLE_SIZE:
        return None
    texts = pc.if_else(np.isfinite(column.values), pc.replace_substring(column.texts, ",", "."), "")
    if not match_cells(texts, r"|\d+(?:\.\d+)?").all() or not match_cells(texts, r"0\d.*|.*\.\d+0").any():
        return None
    first_index = int(np.isfinite(column.values).argmax())
    has_same_value = float(texts[first_index].as_py()) == column.values[first_index]  # 1,200 may be 1200
    return texts if has_same_value else None


def _parse_column(column: TextColumn, row_numbers: Indices, mark: DecimalMark | None) -> Iterator[str]:
    try:
        values = parse_numbers(column.header, column.texts, column.kinds, row_numbers, mark)
    except InputError:
        return  # it stays text, and `Table.get_numbers` raises the same error if the column is used
    if (np.abs(values) > 2**53).any() and match_cells(column.texts, r"-?\d{17,}").any():
        yield f"Column {column.header!r} has long integers, which count to 16 digits in an equation."
        return  # as text, labels keep every digit
    missing = np.flatnonzero(column.kinds == CellKind.MISSING)
    if len(limits := missing[match_cells(column.texts.take(missing), DETECTION_LIMIT)]):
        yield f"Column {column.header!r} gives a limit and no value in {format_row_numbers(row_numbers[limits])}."
        if not column.other_units:
            texts = column.texts.take(limits)
            column.detection_limits = parse_detection_limits(texts, row_numbers[limits], column.unit, mark)
    yield from _mask_sentinels(column.header, values, row_numbers)
    column.values = values


def _mask_sentinels(header: str, values: Array, row_numbers: Indices) -> Iterator[str]:
    """Replace by NaN the sentinels that lie far beyond the other `values`."""
    is_sentinel = np.isin(values, SENTINELS)
    others = values[~is_sentinel]
    for sentinel in np.unique(values[is_sentinel]) if len(others) else ():
        if not (others / sentinel > 0.5).any():
            mask = values == sentinel
            values[mask] = np.nan
            rows = format_row_numbers(row_numbers[mask])
            yield f"Column {header!r} has {sentinel:g}, taken as a mark for a missing value, in {rows}."


def _check_points(column: TextColumn, row_numbers: Indices, has_decimal_commas: bool) -> Iterator[str]:
    """In a file where commas may mark decimals, 1.200 may be 1200, and 12.30 a time of day."""
    texts = column.texts
    has_point = np.asarray(pc.match_substring(texts, "."))
    if not has_point.any() or pc.any(pc.match_substring(texts, ",")).as_py() or match_cells(texts, r".*\..*\..*").any():
        return
    subject = f"Column {column.header!r} has {format_first_cell(texts, has_point, row_numbers)}"
    if not match_cells(texts.filter(has_point), AMBIGUOUS_POINT).all():
        if has_decimal_commas:
            yield f"{subject}, read with a decimal point, though other columns have decimal commas."
        return
    has_hundreds = match_cells(texts, r"[-+]?[1-9]\d\d").any()  # as in 950, 1.200
    if has_decimal_commas != has_hundreds:
        raise InputError(f"{subject}, where the point could mark decimals or thousands. Write 1,234 or 1234.")
    yield f"{subject}, where the point was taken to mark {'thousands' if has_decimal_commas else 'decimals'}."


def _convert_units(column: TextColumn, row_numbers: Indices) -> Iterator[str]:
    if column.values is None:  # its text would be parsed later without the conversion
        parse_numbers(column.header, column.texts, column.kinds, row_numbers)
        raise InputError(f"Column {column.header!r} is written in several units. Write it in one.")
    for unit, mask in column.other_units.items():
        rows = format_row_numbers(row_numbers[mask])
        if not column.unit:
            raise InputError(f"Column {column.header!r} is in {unit} in {rows}, and has no unit above. Give it one.")
        try:
            column.values[mask] = convert_values(
                column.values[mask], unit, column.unit, is_difference=column.is_uncertainty
            )
        except InputError as error:
            raise InputError(f"Column {column.header!r} changes its unit in {rows}. {error}") from None
        yield f"Converted column {column.header!r} from {unit} to {column.unit} in {rows}."
