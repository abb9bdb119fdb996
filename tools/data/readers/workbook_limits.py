"""Size checks of a zipped workbook. They precede calamine, which allocates every cell up to the furthest one."""

import re
from collections.abc import Iterator
from zipfile import ZipFile

import numpy as np

from lawsmith.tools.data.limits import HEADER_ROW_ALLOWANCE, MAX_OBJECT_CELLS, MAX_UNPACKED_MB, check_byte_count
from lawsmith.tools.errors import InputError

CHUNK_BYTES = 1 << 22

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,80}>')
_SHARED_STRING_INDEX = re.compile(rb't="s"[^>]{0,80}>\s*<(?:\w+:)?v>(\d{1,9})')
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)")
_ODS_REPEATS = re.compile(rb'-repeated="(\d{1,18})"')


def check_archive(archive: ZipFile) -> None:
    """Raise InputError if the xlsx or ods `archive` exceeds a limit when it is unpacked."""
    byte_count, parts = sum(part.file_size for part in archive.infolist()), archive.namelist()
    check_byte_count(byte_count, MAX_UNPACKED_MB, "Unpacked, the workbook")
    if "xl/workbook.bin" in parts:
        raise InputError("It is a binary workbook. Save it as xlsx.")
    if "content.xml" in parts:
        _check_ods(archive)
    # A shared string is stored once, and is expanded into each of its cells.
    shared_strings = archive.read("xl/sharedStrings.xml") if "xl/sharedStrings.xml" in parts else b""
    lengths = np.diff([0, *(end.end() for end in re.finditer(rb"</(?:\w+:)?si>", shared_strings)), len(shared_strings)])
    for part in parts:
        if part.startswith("xl/worksheets/") and part.endswith(".xml"):
            row_count = column_count = text_byte_count = 0
            for chunk in _iter_chunks(archive, part):
                if cells := _FILLED_CELL.findall(chunk):
                    row_count = max(row_count, int(cells[-1][1]))
                    column_count = max(column_count, *map(_parse_column_letters, {letters for letters, _ in cells}))
                _check_extent(row_count, column_count)
                text_byte_count += int(
                    lengths.take(list(map(int, _SHARED_STRING_INDEX.findall(chunk))), mode="clip").sum()
                )
                check_byte_count(text_byte_count, MAX_UNPACKED_MB, "Unpacked, the workbook")


def _check_ods(archive: ZipFile) -> None:
    """In ods, cells have no addresses, and equal neighbours are stored once with a repeat count."""
    row = column = column_count = 0
    for chunk in _iter_chunks(archive, "content.xml"):
        for tag, attributes in _ODS_TAG.findall(chunk):
            count = int(repeats[1]) if (repeats := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = column_count = 0
            elif tag == b"table-row":
                row, column = row + count, 0
            else:
                column += count
                if b"value" in attributes:
                    _check_extent(row, column_count := max(column_count, column))


def _iter_chunks(archive: ZipFile, part: str) -> Iterator[bytes]:
    with archive.open(part) as xml:
        while chunk := xml.read(CHUNK_BYTES):
            yield chunk


def _check_extent(row_count: int, column_count: int) -> None:
    if (row_count - HEADER_ROW_ALLOWANCE) * column_count > MAX_OBJECT_CELLS:
        raise InputError(
            f"A sheet reaches row {row_count:,} and column {column_count:,}, and the limit is "
            f"{MAX_OBJECT_CELLS:,} cells. Delete any stray cell, or save the table as CSV."
        )


def _parse_column_letters(letters: bytes) -> int:
    return int(sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))))
