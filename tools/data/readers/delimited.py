"""Splitting of delimited text into a `CellGrid`."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lawsmith.tools.data.limits import MAX_LINE_LENGTH, check_table_size
from lawsmith.tools.data.readers.cell_grid import (
    CellGrid,
    NumberedRows,
    ReadOptions,
    RowBatch,
    batch_rows,
    build_grid,
    trim_texts,
)
from lawsmith.tools.data.readers.instrument_metadata import parse_grace_headers
from lawsmith.tools.data.readers.prose import has_clause
from lawsmith.tools.data.readers.separator_detection import (
    SAMPLE_LINE_COUNT,
    SEPARATOR_NAMES,
    Dialect,
    create_csv_reader,
    detect_dialect,
    strip_row_terminators,
)
from lawsmith.tools.data.readers.whitespace_lines import split_line, split_words
from lawsmith.tools.errors import InputError

CHUNK_LENGTH = 1 << 20  # characters that are split at a time
MAX_QUOTED_LINES = 500  # by which a chunk is extended to close a quoted cell

_INVISIBLE_CHARACTER = re.compile("[\u200b\u200e\u200f\ufeff]")  # from pasting, and from concatenated files
_TRAILING_COMMENT = re.compile(r"(?<=\d) +# .*")


def read_delimited(data: bytes, options: ReadOptions) -> tuple[CellGrid, str]:
    """Return the grid of the UTF-8 `data`, without the rows that `options` skips, and the name of its separator."""
    chunks = _iter_chunks(data, options)
    first_chunk = next(chunks, "")
    dialect = detect_dialect(first_chunk.split("\n"))
    # An estimate, so that an oversized file is rejected before it is split.
    line_count = max(data.count(b"\n"), data.count(b"\r")) - options.last_skipped_row
    check_table_size(line_count - SAMPLE_LINE_COUNT, dialect.width)
    grid = replace(
        build_grid(_iter_batches(chain([first_chunk], chunks), dialect, options.header_row)),
        suggests_decimal_comma=dialect.separator == ";",
        declared_headers=parse_grace_headers(first_chunk, dialect.width),
    )
    return grid, SEPARATOR_NAMES[dialect.separator]


def _iter_chunks(data: bytes, options: ReadOptions) -> Iterator[str]:
    """Yield runs of whole lines that end outside any quoted cell. Skipped lines are blank, to keep the numbering."""
    stream = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")
    opening_lines = zip(range(1, options.last_skipped_row + 1), stream, strict=False)
    prefix = "".join("\n" if options.is_skipped(row_number) else line for row_number, line in opening_lines)
    while chunk := prefix + stream.read(CHUNK_LENGTH):
        prefix, parts = "", [chunk, stream.readline(MAX_LINE_LENGTH + 1)]
        quote_count = "".join(parts).count('"')
        while quote_count % 2 and len(parts) < MAX_QUOTED_LINES:
            parts.append(stream.readline(MAX_LINE_LENGTH + 1))
            quote_count += parts[-1].count('"')
        chunk = "".join(parts).removesuffix("\n")
        if max(map(len, chunk.split("\n"))) > MAX_LINE_LENGTH:
            raise InputError(f"A line is longer than the limit of {MAX_LINE_LENGTH:,} characters.")
        yield chunk if chunk.isascii() else _INVISIBLE_CHARACTER.sub("", chunk)


def _iter_batches(chunks: Iterable[str], dialect: Dialect, header_row: int | None) -> Iterator[RowBatch]:
    first_row, separator = 1, dialect.separator
    for chunk in (strip_row_terminators(chunk, separator) for chunk in chunks):
        lines = pc.split_pattern(pa.array([chunk]), "\n").values
        cells = pc.utf8_split_whitespace(trim_texts(lines)) if separator == " " else pc.split_pattern(lines, separator)
        # Most of a long file is rows of one width with no quote or comment, which Arrow splits ten times faster.
        is_regular = '"' not in chunk and "#" not in chunk and (cells.value_lengths().to_numpy() == dialect.width).all()
        if is_regular and (separator != " " or first_row > 1 or dialect.width == 1):  # a first line may be prose
            yield np.arange(first_row, first_row + len(lines)), cells
        elif separator == " ":
            yield from batch_rows(_split_at_whitespace(io.StringIO(chunk), first_row, dialect, header_row))
        else:
            yield from batch_rows(_split_at_separator(io.StringIO(chunk), first_row, dialect, header_row))
        first_row += len(lines)


def _split_at_whitespace(
    lines: Iterable[str], first_row: int, dialect: Dialect, header_row: int | None
) -> NumberedRows:
    for row_number, line in enumerate(lines, first_row):
        words = split_words(line)
        if not words:
            if dialect.width == 1:  # in a single column, a blank line is an empty cell
                yield row_number, [""]
        elif not dialect.width or (len(words) == dialect.width and words[0][:1].isdigit()):
            yield row_number, words
        else:
            yield row_number, split_line(line, dialect.width, dialect.data_lines, row_number == header_row)


def _split_at_separator(lines: Iterable[str], first_row: int, dialect: Dialect, header_row: int | None) -> NumberedRows:
    separator = dialect.separator
    lines = (_TRAILING_COMMENT.sub("", line) if "#" in line and '"' not in line else line for line in lines)
    reader, row_number = create_csv_reader(lines, separator), first_row
    embedded_row = re.compile(rf"\n.*\d *{re.escape(separator)} *[-+.\d]")
    try:
        for cells in reader:
            if first_row + reader.line_num > row_number + 1 and any(embedded_row.search(cell) for cell in cells):
                raise InputError(f"A quotation mark in row {row_number} is not closed in that row. Remove or close it.")
            is_comment = bool(cells) and cells[0].startswith("# ") and row_number != header_row
            if is_comment and (len(cells) > dialect.width > 0 or has_clause(cells)):
                cells = [separator.join(cells)]  # the commas of a sentence separate no cells
            if cells:
                yield row_number, cells
            row_number = first_row + reader.line_num
    except csv.Error:
        raise InputError(f"A quotation mark in row {row_number} is never closed. Remove or close it.") from None
