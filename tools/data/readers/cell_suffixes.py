"""Splitting of cells that hold more than a number: `12 %`, `4.2 ± 0.1`, `4.20(5)`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lawsmith.tools.data.column_names import split_unit
from lawsmith.tools.data.header_units import is_unit
from lawsmith.tools.data.readers.cell_grid import Texts, match_cells, trim_texts
from lawsmith.tools.data.readers.numerals import NUMBER, CellKind, classify_cells
from lawsmith.tools.data.readers.text_column import TextColumn
from lawsmith.tools.data.units import convert_values
from lawsmith.tools.errors import InputError

MAX_UNITS_PER_COLUMN = 12

_PLUS_MINUS = r" ?(?:±|\+/?-) ?"
_WITH_UNIT = rf"(?P<number>(?:{NUMBER})(?:{_PLUS_MINUS}(?:{NUMBER}))?)(?P<suffix>[\s\xa0]*[\pL%°]\S{{0,20}})"
_WITH_PLUS_MINUS = f"(?P<number>{NUMBER}){_PLUS_MINUS}(?P<suffix>{NUMBER})"
_WITH_LAST_DIGITS = r"(?P<number>[-+]?\d*[.,]\d+)\((?P<suffix>\d{1,2})\)"  # the concise notation, 4.20(5)


class _SplitCells(NamedTuple):
    numbers: Texts
    suffixes: Texts


def split_suffixes(columns: list[TextColumn]) -> list[str]:
    """Move units out of the cells of `columns`, and append a column for each one's uncertainties. Returns notes."""
    notes = []
    for column in list(columns):
        if (parts := _split_cells(column, _WITH_UNIT)) and _assign_units(column, parts.suffixes):
            _replace_texts(column, parts.numbers)
            if not column.other_units:  # the conversion of mixed units has its own note
                notes.append(f"Column {column.header!r} has its unit, {column.unit}, beside each number.")
        error_header = f"{split_unit(column.header)[0]}_err"
        if all(other.header != error_header for other in columns) and (parts := _split_uncertainties(column)):
            columns.append(replace(column, header=error_header, is_uncertainty=True))
            _replace_texts(columns[-1], parts.suffixes)
            _replace_texts(column, parts.numbers)
            notes.append(
                f"Column {column.header!r} has an uncertainty beside each number, which is now column {error_header!r}."
            )
    return notes


def _replace_texts(column: TextColumn, texts: Texts) -> None:
    column.texts, column.kinds, column.source_index = texts, classify_cells(texts), None


def _split_cells(column: TextColumn, pattern: str) -> _SplitCells | None:
    """Split the cells by `pattern`, provided that it matches every cell that is not missing."""
    text_indices, pattern = np.flatnonzero(column.kinds == CellKind.TEXT), f"(?i)^{pattern}$"
    if not len(text_indices) or (column.kinds == CellKind.NUMBER).any():
        return None
    if not pc.extract_regex(column.texts[text_indices[0]], pattern).is_valid:  # rejects most columns cheaply
        return None
    fields = pc.extract_regex(column.texts, pattern)
    if fields.take(text_indices).null_count:
        return None
    numbers = pc.coalesce(pc.struct_field(fields, "number"), column.texts)
    return _SplitCells(numbers, trim_texts(pc.struct_field(fields, "suffix")))


def _assign_units(column: TextColumn, suffixes: Texts) -> bool:
    """Set the column's units and return True, if `suffixes` are units of one quantity."""
    counts = {entry["values"]: entry["counts"] for entry in suffixes.value_counts().to_pylist() if entry["values"]}
    could_be_labels = not match_cells(column.texts, r".*(?:[\s\xa0%°]|[.,]\d).*").any()  # such as 1A and 2A
    if len(counts) > MAX_UNITS_PER_COLUMN or (could_be_labels and len(counts) == 1) or not all(map(is_unit, counts)):
        return False
    # The unit in the header is preferred, so that the column's name stays true.
    for unit in filter(None, (column.unit, max(counts, key=counts.__getitem__))):
        if _can_convert(counts, unit):
            column.unit = unit
            column.other_units = {other: np.asarray(pc.equal(suffixes, other)) for other in counts if other != unit}
            return True
    return False


def _can_convert(units: Iterable[str], target_unit: str) -> bool:
    try:
        for unit in units:
            convert_values(np.zeros(0), unit, target_unit)
    except InputError:
        return False
    return True


def _split_uncertainties(column: TextColumn) -> _SplitCells | None:
    if not (parts := _split_cells(column, _WITH_LAST_DIGITS)):
        return _split_cells(column, _WITH_PLUS_MINUS)
    decimal_counts = pc.utf8_length(pc.replace_substring_regex(parts.numbers, ".*[.,]", "")).cast(pa.string())
    errors = pc.binary_join_element_wise(parts.suffixes, decimal_counts, "e-")
    return _SplitCells(parts.numbers, pc.if_else(pc.equal(parts.suffixes, ""), "", errors))
