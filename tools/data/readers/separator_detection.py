"""Detection of the separator and the column count of a text file, from a sample of its lines."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from lawsmith.tools.data.dates import DATE
from lawsmith.tools.data.readers.numerals import NUMBER
from lawsmith.tools.data.readers.whitespace_lines import SAMPLE_CELL_COUNT, is_number, split_words

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference on a tie, because cells that are separated by tabs or semicolons may contain commas.
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", "&": "ampersands", " ": "spaces"}
SAMPLE_LINE_COUNT = 500
DATA_LINE_COUNT = 3
SINGLE_NUMBER_WEIGHT = 0.01  # of a line with one number, which is typical of a preamble of settings
DECIMAL_COMMA_WEIGHT = 0.6  # of the line `1,5` as one number, which is more often two

_NUMBER_SUFFIX = r" ?[%°]\w?| [^\W\d][^\s;|,]*| ?(?:±|\+/?-) ?[\d.,]+"  # a unit or an uncertainty
_CLOCK = r"\d+:[\d:.]+(?: ?[ap]m|z|[-+][\d:]+)?"
_is_quantity = re.compile(rf"(?i)\s*(?:{NUMBER})(?:{_NUMBER_SUFFIX})?\s*").fullmatch
_is_time = re.compile(rf"(?i)\s*(?:(?:{DATE})(?:[T ]{_CLOCK})?|{_CLOCK})\s*").fullmatch
_is_number_list = re.compile(r"\s*[-+.,\deE]+(?:[\s;]+[-+.,\deE]+)+\s*").fullmatch
_is_comment = re.compile(r"(?:#+|[%!]|//) |@").match
_ROW_TERMINATOR = re.compile(r"(?:(?<!;);+|\\\\(?: ?\\hline)?) *$", re.MULTILINE)  # of MATLAB and LaTeX


class Dialect(NamedTuple):
    separator: str
    width: int  # the most common cell count of the lines with numbers; 0 if there are none
    data_lines: list[str]  # the first such lines, if whitespace separates them


class _SeparatorScore(NamedTuple):
    width: int
    has_header: bool  # whether a line with enough names precedes the numbers
    weight: float  # the weighted count of lines of that width with numbers
    unsplit_count: int  # cells that still contain several numbers


def detect_dialect(lines: list[str]) -> Dialect:
    """Return the separator that splits the opening `lines` of a file into the most regular table."""
    start = next((index for index, line in enumerate(lines) if _looks_like_data(line)), 0)  # skips a long preamble
    sample = lines[max(start - SAMPLE_LINE_COUNT // 10, 0) : start + SAMPLE_LINE_COUNT]
    filled_lines = [line for line in sample if line.strip()]
    if len(filled_lines) > 1 and all(map(_is_time, filled_lines[1:])):
        return Dialect("\t", 1, [])  # a single column, whose cells may contain spaces
    scores = {separator: _score_separator(sample, separator) for separator in SEPARATOR_NAMES}
    if not (max_weight := max(score.weight for score in scores.values())):
        first_line = filled_lines[0] if filled_lines else ""
        return Dialect(next((separator for separator in SEPARATOR_NAMES if separator in first_line), "\t"), 0, [])
    ranks = {
        separator: (score.has_header, round(score.weight), -score.unsplit_count)
        for separator, score in scores.items()
        if score.weight >= max_weight / 2
    }
    separator = max(ranks, key=ranks.__getitem__)
    width = scores[separator].width
    data_lines = [line for line in filled_lines if _looks_like_data(line) and len(line.split()) == width]
    return Dialect(separator, width, data_lines[:DATA_LINE_COUNT])


def strip_row_terminators(text: str, separator: str) -> str:
    """Remove MATLAB's `;` and LaTeX's `\\\\` from the ends of the lines of `text`, unless `separator` is `;`."""
    return _ROW_TERMINATOR.sub("", text) if separator != ";" and (";" in text or "\\" in text) else text


def create_csv_reader(lines: Iterable[str], separator: str) -> "Reader":
    """Return the reader that splits `lines` at `separator`."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _looks_like_data(line: str) -> bool:
    return not line.startswith("#") and not _is_comment(line) and bool(re.search(r'\d"?[\s,;|&]+"?[-+.]?\d', line))


def _score_separator(lines: list[str], separator: str) -> _SeparatorScore:
    weights: dict[int, float] = defaultdict(float)
    unsplit_counts: dict[int, int] = defaultdict(int)
    has_header: dict[tuple[int, bool], bool] = {}  # by (width, whether the line has several numbers)
    text_widths: list[int] = []  # of the preceding lines without numbers
    for line in (strip_row_terminators(line, separator) for line in lines):
        cells: list[str] = []
        with suppress(csv.Error):
            cells = split_words(line) if separator == " " else next(create_csv_reader([line], separator))
        width, sample = len(cells), cells[:SAMPLE_CELL_COUNT]
        number_count = sum(bool(_is_quantity(cell) or (separator != " " and _is_time(cell))) for cell in sample)
        if not number_count:
            text_widths += [width] * bool(line.strip())
        elif not _is_comment(line) and (width > 1 or separator == " "):
            has_decimal_comma = width == 1 and re.fullmatch(r"\S*\d,\d\S*", line)
            weights[width] += (
                1 if number_count > 1 else DECIMAL_COMMA_WEIGHT if has_decimal_comma else SINGLE_NUMBER_WEIGHT
            )
            unsplit_counts[width] += sum(bool(_is_number_list(cell) and not is_number(cell)) for cell in sample)
            is_header_wider = separator != " " and max(text_widths[-1:], default=0) > width
            has_header.setdefault((width, number_count > 1), width in text_widths[-3:] or is_header_wider)
    if not weights:
        return _SeparatorScore(0, False, 0, 0)
    width = max(weights, key=weights.__getitem__)
    is_headed = has_header.get((width, True), has_header.get((width, False), False))
    return _SeparatorScore(width, is_headed, weights[width], unsplit_counts[width])
