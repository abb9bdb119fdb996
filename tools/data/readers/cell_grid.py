"""The types that the readers share, and operations on columns of text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lawsmith.tools.array_types import Indices, Mask
from lawsmith.tools.data.censoring import DetectionLimit
from lawsmith.tools.data.limits import HEADER_ROW_ALLOWANCE, check_table_size

Texts: TypeAlias = Any  # an Arrow array of strings: a tenth of the memory of Python strings, and searched in C
NumberedRows = Iterator[tuple[int, list[str]]]  # (row number, cells)
RowBatch: TypeAlias = tuple[Indices, Any]  # (row numbers, an Arrow array with one list of cells per row)

COMMENT_MARK = r"(?:#+|%+\B|//|[!;@])"  # `%RH` is a header, not a comment
BATCH_ROW_COUNT = 500  # bounds the number of cells that exist as Python objects at one time
MAX_LISTED_RANGES = 5


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`, which documents them."""

    sheet: str | None = None
    header_row: int | None = None
    skip_rows: int = 0
    keep_all_rows: bool = False

    @property
    def last_skipped_row(self) -> int:
        return max(self.skip_rows, (self.header_row or 0) - 1)

    def is_skipped(self, row_number: int) -> bool:
        """Return True if `skip_rows` or `header_row` excludes the row with the 1-based `row_number`."""
        return row_number <= self.last_skipped_row and row_number != self.header_row


@dataclass(frozen=True, eq=False)
class CellGrid:
    """All cells of a file or a sheet as text, before table detection."""

    columns: Sequence[Texts]  # trimmed, with "" where a row has no cell
    row_numbers: Indices  # 1-based, as an editor or a spreadsheet shows them
    cell_counts: Indices  # per row, before padding
    suggests_decimal_comma: bool = False
    column_offset: int = 0  # the number of empty sheet columns to the left of the grid
    declared_headers: Sequence[str] = ()  # from plotting directives, for a file that has no header row

    def get_row(self, index: int) -> list[str]:
        """Return the cells of the row at the 0-based `index`."""
        return [column[index].as_py() for column in self.columns]


@dataclass(frozen=True, eq=False)
class RawTable:
    """The table that a reader found. `Table` documents the fields."""

    cells: pd.DataFrame
    row_numbers: Indices | None = None  # None if the rows count from 1
    units: dict[str, str] = field(default_factory=dict)  # only those that are not part of a header
    notes: tuple[str, ...] = ()
    column_indices: dict[str, int] | None = None  # None if the columns count from 0
    label_texts: dict[str, Texts] = field(default_factory=dict)
    detection_limits: dict[str, dict[int, DetectionLimit]] = field(default_factory=dict)


def batch_rows(rows: NumberedRows) -> Iterator[RowBatch]:
    """Convert `rows` to Arrow batches, checking the column limit."""
    while batch := list(islice(rows, BATCH_ROW_COUNT)):
        row_numbers, cells = zip(*batch, strict=True)
        check_table_size(0, max(map(len, cells)))
        yield np.array(row_numbers), pa.array(cells, pa.list_(pa.string()))


def build_grid(batches: Iterable[RowBatch]) -> CellGrid:
    """Concatenate `batches` into a rectangular grid, checking the size limits as it grows."""
    row_numbers, cell_counts = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    columns: list[list[Texts]] = []
    row_count = 0
    for batch_row_numbers, rows in batches:
        offsets, lengths = rows.offsets.to_numpy()[:-1], rows.value_lengths().to_numpy()
        check_table_size(row_count + len(rows) - HEADER_ROW_ALLOWANCE, max(len(columns), lengths.max()))
        columns += [[pa.repeat("", row_count)] for _ in range(len(columns), lengths.max())]
        for index, chunks in enumerate(columns):
            chunks.append(trim_texts(rows.values.take(pa.array(offsets + index, mask=lengths <= index))))
        row_numbers.append(batch_row_numbers)
        cell_counts.append(lengths)
        row_count += len(rows)
    for index, chunks in enumerate(columns):
        columns[index] = pa.concat_arrays(chunks)  # one column at a time, so that the text is never held twice
    return CellGrid(columns, np.concatenate(row_numbers), np.concatenate(cell_counts))


def trim_texts(texts: Texts) -> Texts:
    """Strip whitespace from `texts`, and replace null by ""."""
    return pc.utf8_trim_whitespace(texts.fill_null(""))


def match_cells(texts: Texts, pattern: str) -> Mask:
    """Return the mask of `texts` that match the regular expression `pattern` in full, ignoring case."""
    return np.asarray(pc.match_substring_regex(texts, f"(?i)^(?:{pattern})$"), dtype=bool)


def format_row_numbers(row_numbers: Indices) -> str:
    """Format the sorted `row_numbers` as `row 4` or `rows 1-3, 7, ...`."""
    gaps = np.flatnonzero(np.diff(row_numbers) != 1)[: MAX_LISTED_RANGES + 1]
    firsts, lasts = row_numbers[np.r_[0, gaps + 1]], row_numbers[np.r_[gaps, -1]]
    ranges = [f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)]
    ellipsis = ", ..." * (len(ranges) > MAX_LISTED_RANGES)
    return f"row{'s' * (len(row_numbers) > 1)} {', '.join(ranges[:MAX_LISTED_RANGES])}{ellipsis}"
