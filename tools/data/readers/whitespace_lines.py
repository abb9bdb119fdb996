"""Splitting of whitespace-separated lines, where a header or a sentence need not have one word per column."""

import re
from collections.abc import Sequence
from itertools import pairwise

from lawsmith.tools.data.readers.cell_grid import COMMENT_MARK
from lawsmith.tools.data.readers.numerals import NUMBER
from lawsmith.tools.data.readers.prose import is_prose

SAMPLE_CELL_COUNT = 12  # cells per line that are tested for numbers
MIN_PADDING = 3  # spaces before a word that show deliberate alignment

is_number = re.compile(rf"\s*(?:{NUMBER})\s*", re.IGNORECASE).fullmatch

_WORD = re.compile(r'"([^"]*)"|(\S+(?: ± \S+)?)')
_WORD_WITH_UNIT = re.compile(r"(?:[^\s[]+ ?)?\[[^][]{0,40}\]|\S+(?: \([^()]{0,40}\)| / \S+)?")
_PREFIXED_LINE = re.compile(rf"\s*(?:({COMMENT_MARK})|\w+:(?=\s))?(.*)", re.DOTALL)  # `# ...` or `Data: ...`


def split_words(line: str) -> list[str]:
    """Split `line` at whitespace, without a trailing comment. A quoted text and `4.2 ± 0.1` are one word each."""
    if "#" in line and not line.lstrip().startswith("#"):
        line = re.split(r"\s#(?:\s|[a-z])", line)[0]
    return [quoted or bare for quoted, bare in _WORD.findall(line)] if '"' in line or "±" in line else line.split()


def split_line(line: str, width: int, data_lines: Sequence[str], is_header_row: bool) -> list[str]:
    """Split `line` into `width` cells, or return it as one cell if it is neither a data row nor a header.

    Args:
        line: The line, which is not blank.
        width: The number of columns.
        data_lines: The first few lines of numbers, to compare a header with.
        is_header_row: Whether the user has named this line as the header, so that it is not tested.
    """
    words = split_words(line)
    match = _PREFIXED_LINE.match(line)
    assert match
    mark, text = match[1], match[2].strip()
    has_numbers = not mark and any(map(is_number, words[:SAMPLE_CELL_COUNT]))
    if has_numbers:
        text = line.strip()  # the label of `Mean: 1.5 2.5` must stay in its row

    candidates = [words] if words[0] != mark or _is_first_column_counter(data_lines) else []  # `#` can head a counter
    if not candidates or len(words) != width:
        for cells in (split_words(text), _WORD_WITH_UNIT.findall(text), re.split(r"\s{2,}|\t", text)):
            candidates.append([f"{mark} {cells[0]}", *cells[1:]] if mark and cells else cells)
        if re.fullmatch(r'(?:"[^"]*"\s*)+', text):  # R writes no header above its row names
            candidates.append(["", *split_words(text)])
    for cells in (cells for cells in candidates if len(cells) == width):
        if has_numbers or is_header_row:
            return cells
        if mark != "@" and not is_prose(cells, text, bool(mark)) and not _is_misaligned(line, cells, data_lines):
            return cells
    # The parentheses keep a lone number from being read as a value of the first column.
    return [line.strip() if mark else f"({line.strip()})"]


def _is_first_column_counter(data_lines: Sequence[str]) -> bool:
    first_cells = [line.split()[0] for line in data_lines]
    if not first_cells or not all(cell.isascii() and cell.isdigit() and len(cell) < 9 for cell in first_cells):
        return False
    counts = list(map(int, first_cells))
    return counts[0] <= 1 and all(later == earlier + 1 for earlier, later in pairwise(counts))


def _is_misaligned(line: str, cells: list[str], data_lines: Sequence[str]) -> bool:
    """Return True if `line` is padded to the width of the data, and a cell stands over a later column than its own."""
    if not data_lines or "\t" in line + data_lines[0]:
        return False
    spans = [match.span() for match in re.finditer(r"\S+", data_lines[0])]
    if not spans[-1][0] < len(line.rstrip()) <= spans[-1][1] + MIN_PADDING:
        return False
    end = 0
    for cell, (next_column_start, _) in zip(cells, spans[1:], strict=False):
        text = re.sub(rf"^{COMMENT_MARK} ", "", cell)
        start = line.find(text, end)
        end = start + len(text)
        if start >= next_column_start and line[:start].endswith(" " * MIN_PADDING):
            return True
    return False
