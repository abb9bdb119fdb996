"""Dispatch of a file to the reader of its format, which is recognised by the first bytes."""

import math
import re
import sys
from dataclasses import replace
from pathlib import Path

import charset_normalizer

from lawsmith.tools.data.limits import MAX_FILE_MB, check_byte_count
from lawsmith.tools.data.readers.cell_grid import RawTable, ReadOptions
from lawsmith.tools.data.readers.delimited import read_delimited
from lawsmith.tools.data.readers.json_tables import read_json
from lawsmith.tools.data.readers.table_detection import detect_table
from lawsmith.tools.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference; with no list, short files are taken for East Asian encodings

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_SIGNATURE = b"PAR1\x15"
_MARKUP_START = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)")  # some instruments call it .xls
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*(?:[\[{]|\]\s*$))')  # but not the header `[S], v`


def read_file(path: Path | None, options: ReadOptions) -> RawTable:
    """Read the table in the file at `path`, or in standard input if `path` is None, as `options` specify."""
    name = path or "standard input"
    try:
        return _parse_bytes(_read_bytes(path), options, path.suffix.lower() if path else "")
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
    except InputError as error:
        raise InputError(f"Cannot read {name}. {error}") from None


def _read_bytes(path: Path | None) -> bytes:
    max_byte_count = MAX_FILE_MB * 10**6 + 1  # a pipe has no size to check in advance
    if path is None:
        if sys.stdin.isatty():
            raise InputError("Nothing is piped to it. Name a file, or write `... | lawsmith`.")
        data = sys.stdin.buffer.read(max_byte_count)
    else:
        check_byte_count(path.stat().st_size, MAX_FILE_MB, "It")
        with path.open("rb") as file:
            data = file.read(path.stat().st_size or max_byte_count)
    check_byte_count(len(data), MAX_FILE_MB, "It")
    return data


def _parse_bytes(data: bytes, options: ReadOptions, suffix: str) -> RawTable:
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _read_workbook(data, options)
    if options.sheet is not None:
        raise InputError(f"It is not a workbook, so it has no sheet {options.sheet!r}.")
    if data.startswith(_PARQUET_SIGNATURE):
        from lawsmith.tools.data.readers.parquet import read_parquet

        _reject_row_options(options, "Parquet")
        return _prepend_notes(read_parquet(data), " from Parquet")
    data, notes = _transcode_to_utf8(data)
    if _MARKUP_START.match(data):
        raise InputError("It is HTML or XML. Open it in a spreadsheet, and save it as xlsx.")
    has_row_options = options.header_row is not None or options.skip_rows
    if (suffix in (".json", ".jsonl") and data.strip()) or (_JSON_START.match(data) and not has_row_options):
        _reject_row_options(options, "JSON")
        return _prepend_notes(RawTable(read_json(data)), " from JSON", *notes)
    grid, separator = read_delimited(data, options)
    del data  # its memory is needed for the numbers
    return _prepend_notes(detect_table(grid, options), f", split at {separator}" * (len(grid.columns) > 1), *notes)


def _transcode_to_utf8(data: bytes) -> tuple[bytes, list[str]]:
    """Return `data` in UTF-8, and a note if it had another encoding."""
    if data.isascii():  # it is UTF-8 already, and a large file is not held twice
        return data, []
    # The library's own ranking takes UTF-8 with many symbols (µ, ±, a minus sign) for cp1252, so ENCODINGS ranks.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, or as xlsx.")
    if match.encoding == "utf_8":
        return data, []
    return str(match).encode(), [f"The text was decoded as {match.encoding}."]


def _reject_row_options(options: ReadOptions, format_name: str) -> None:
    if options.header_row is not None or options.skip_rows:
        raise InputError(f"It is {format_name}. --header-row and --skip-rows apply to a text file or a workbook.")


def _prepend_notes(table: RawTable, origin: str, *notes: str) -> RawTable:
    row_count, column_count = table.cells.shape
    size = f"{row_count:,} row{'s' * (row_count != 1)} of {column_count} column{'s' * (column_count != 1)}"
    return replace(table, notes=(f"Read {size}{origin}.", *notes, *table.notes))


def _read_workbook(data: bytes, options: ReadOptions) -> RawTable:
    """Read the chosen sheet, or else the first that has a table of numbers, or else the first that is not empty."""
    from lawsmith.tools.data.readers.workbook import Workbook

    workbook, sheet = Workbook(data), options.sheet
    tables: dict[str, RawTable] = {}
    for name in workbook.visible_sheets if sheet is None else [workbook.find_sheet(sheet)]:
        if (grid := workbook.read_grid(name, options)).columns:
            tables[name] = table = detect_table(grid, options)
            if len(table.cells) > 2 and (table.cells.select_dtypes(float).count() > 2).sum() > 1:
                tables = {name: table}
                break
    if not tables:
        skipped = f" after row {options.last_skipped_row}" * bool(options.last_skipped_row)
        raise InputError(f"It is empty{skipped}." if sheet is None else f"Sheet {sheet!r} is empty{skipped}.")
    name, table = next(iter(tables.items()))
    others = [repr(other) for other in workbook.visible_sheets if other != name and sheet is None]
    notes = [f"The other sheets were not read: {', '.join(others)}. Choose one with --sheet."] if others else []
    return _prepend_notes(table, f" from sheet {name!r}", *notes)
