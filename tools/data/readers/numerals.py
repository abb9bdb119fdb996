"""Parsing of cells as numbers: decimal marks, thousands separators and missing-value markers."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.censoring import DetectionLimit
from lawsmith.tools.data.readers.cell_grid import Texts, match_cells
from lawsmith.tools.errors import InputError

DecimalMark = Literal[".", ","]
CellKinds = NDArray[np.int8]

MAX_QUOTED_LENGTH = 40  # characters of a cell in a message
POINT_SAMPLE_SIZE = 1000  # cells per column that are searched for an unambiguous decimal point

_SIGN = "[-+\u2212\u2013]?"  # includes the minus sign and the dash that word processors insert
_DIGIT_SPACER = "[ '\u00a0\u2009\u202f\u2019]"
_TIMES_TEN = r" ?[x*·\xd7] ?10"
_TIMES_TEN_POWER = rf"{_TIMES_TEN}\^|\*\^"  # the second form is Mathematica's
_SUPERSCRIPT_DIGIT = "[⁰¹²³⁴⁵⁶⁷⁸⁹]"


def _build_number_pattern(decimal_mark: str, separator: str) -> str:
    integer = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{separator}[0-9]{{3}})+|(?:{_DIGIT_SPACER}[0-9]{{3}})+))"
    decimal = f"(?:{integer}{decimal_mark}[0-9]*|{decimal_mark}[0-9]+)"
    exponent = f"(?:e|{_TIMES_TEN_POWER}){_SIGN}[0-9]+|{_TIMES_TEN}[⁺⁻]?{_SUPERSCRIPT_DIGIT}+"
    # Fortran writes exponents with a D. Without a decimal mark, 3D5 is more likely a label.
    return f"{_SIGN}(?:{decimal}(?:{exponent}|d{_SIGN}[0-9]+)?|{integer}(?:{exponent})?|inf|infinity)"


_NUMBER_BY_MARK = {".": _build_number_pattern(r"\.", ","), ",": _build_number_pattern(",", r"\.")}
NUMBER = "|".join(_NUMBER_BY_MARK.values())
AMBIGUOUS_POINT = r"[-+]?[1-9]\d{0,2}\.\d{3}"  # 1.350 is 1.35 or 1350
SPREADSHEET_ERROR = r"#(?:[^\s/]/[^\s/]|nv|[^\s#]+[!?])|err:\d+"  # #N/A and #DIV/0!, in any language
DETECTION_LIMIT = rf"(?:[<>]=?|[≤≥]) ?(?:(?:{NUMBER})(?: [^\s\d]\S*)?|[a-z]?d?l|[lu]?lo[dq])|bdl|blq|bql"
PLACEHOLDER = "[-\u2013\u2014.?*_=:+]+"
_PROGRAM_MARKER = r"[-+]?(?:nan(?:\(\w*\))?|1[.,]#[a-z]+0*|∞)|<na>|null|none|\\n|indeterminate|#{3,}"
_TYPED_MARKER = r"n\.?[/ ]?[ad]\.?|n\. ?[bmn]\.|k\. ?a\.|missing|no data|not (?:measured|detected|determined|available)"
MISSING_MARKER = f"{_PROGRAM_MARKER}|{_TYPED_MARKER}|{PLACEHOLDER}|{SPREADSHEET_ERROR}|{DETECTION_LIMIT}"


class CellKind(IntEnum):
    EMPTY = 0
    NUMBER = 1
    MISSING = 2
    TEXT = 3


class NonNumericColumnError(InputError):
    """The column holds labels or dates, as opposed to numbers with a malformed cell."""


def classify_cells(texts: Texts) -> CellKinds:
    """Return the `CellKind` of each cell in `texts`."""
    kinds = match_cells(texts, NUMBER).astype(np.int8)
    others = np.flatnonzero((kinds == CellKind.EMPTY) & np.asarray(pc.not_equal(texts, "")))
    kinds[others] = np.where(match_cells(texts.take(others), MISSING_MARKER), CellKind.MISSING, CellKind.TEXT)
    return kinds


def detect_decimal_mark(columns: Iterable[Texts], default: DecimalMark | None) -> DecimalMark | None:
    """Return the decimal mark that the unambiguous numbers in `columns` use.

    Args:
        columns: The numeric columns of one file.
        default: Returned if the columns contain commas, and their unambiguous numbers use no mark or both.
    """
    columns = list(columns)
    if not any(_contains_text(texts, ",") for texts in columns):
        has_point = any(_find_unambiguous_cells(texts[:POINT_SAMPLE_SIZE])["."].any() for texts in columns)
        return "." if has_point else None
    marks = {mark for texts in columns for mark, mask in _find_unambiguous_cells(texts).items() if mask.any()}
    return marks.pop() if len(marks) == 1 else default


def parse_numbers(
    header: str, texts: Texts, kinds: CellKinds, row_numbers: Indices, file_mark: DecimalMark | None = None
) -> Array:
    """Convert a column to floats, with NaN for an empty or missing cell.

    Args:
        header: The column's header, for messages.
        texts: The column's cells.
        kinds: The result of `classify_cells(texts)`.
        row_numbers: The row number of each cell, for messages.
        file_mark: The decimal mark of the rest of the file, if it is known.

    Raises:
        NonNumericColumnError: If most cells are not numbers.
        InputError: If a cell is text, or the decimal mark is ambiguous.
    """
    is_number, text_indices = kinds == CellKind.NUMBER, np.flatnonzero(kinds == CellKind.TEXT)
    if len(text_indices) and 2 * is_number.sum() < len(texts):  # a column of remarks may include a number
        example = texts[text_indices[-1]].as_py()[:MAX_QUOTED_LENGTH]
        raise NonNumericColumnError(f"Column {header!r} holds text such as {example!r}, not numbers.")
    if len(text_indices):
        raise InputError(
            f"Column {header!r} holds {texts[text_indices[0]].as_py()[:MAX_QUOTED_LENGTH]!r} among its numbers, "
            f"in row {row_numbers[text_indices[0]]}. Correct that cell, empty it, or --ignore the column."
        )
    numerals = texts if is_number.all() else texts.filter(is_number)
    if file_mark == "," or _contains_text(numerals, ",") or _has_repeated_points(numerals):
        mark = _detect_column_mark(header, numerals, row_numbers[is_number], file_mark)
        numerals = pc.replace_substring(pc.replace_substring(numerals, "," if mark == "." else ".", ""), ",", ".")
    elif file_mark is None:
        _check_thousands_points(header, numerals, row_numbers[is_number])
    values = np.full(len(texts), np.nan)
    values[is_number] = _cast_to_floats(numerals)
    return values


def parse_detection_limits(
    texts: Texts, row_numbers: Indices, unit: str, file_mark: DecimalMark | None = None
) -> dict[int, DetectionLimit]:
    """Return row number -> limit, for the cells such as `<0.01` whose number is unambiguous.

    Args:
        texts: The cells of a column.
        row_numbers: The row number of each.
        unit: The column's unit, which a cell may repeat.
        file_mark: The decimal mark of the rest of the file, if it is known.
    """
    fields = pc.extract_regex(texts, rf"(?i)^(?P<sign>[<>≤≥])=? ?(?P<number>{NUMBER})(?: (?P<unit>\S+))?$")
    is_limit = np.asarray(pc.is_in(pc.struct_field(fields, "unit"), pa.array(["", unit])))
    fields, row_numbers = fields.filter(is_limit), row_numbers[is_limit]
    numerals, is_below = pc.struct_field(fields, "number"), match_cells(pc.struct_field(fields, "sign"), "[<≤]")
    try:
        values = parse_numbers("", numerals, classify_cells(numerals), row_numbers, file_mark)
    except InputError:
        return {}
    limits = zip(row_numbers.tolist(), map(DetectionLimit, values.tolist(), is_below.tolist()), strict=True)
    return {row_number: limit for row_number, limit in limits if np.isfinite(limit.value)}


def _cast_to_floats(numerals: Texts) -> Array:
    try:
        return np.asarray(numerals.cast(pa.float64()))
    except pa.ArrowInvalid:  # normalising takes several passes, so it is done only where the plain cast fails
        numerals = pc.utf8_normalize(numerals, "NFKC")  # converts superscript digits
        replacements = {f"(?i){_TIMES_TEN_POWER}|{_TIMES_TEN}|d": "e", _DIGIT_SPACER: "", "[\u2212\u2013]": "-"}
        for pattern, replacement in replacements.items():
            numerals = pc.replace_substring_regex(numerals, pattern, replacement)
        return np.asarray(numerals.cast(pa.float64()))


def _contains_text(texts: Texts, substring: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, substring)).as_py())


def _has_repeated_points(numerals: Texts) -> bool:
    return (pc.max(pc.count_substring(numerals, ".")).as_py() or 0) > 1


def _find_unambiguous_cells(texts: Texts) -> dict[DecimalMark, Mask]:
    """Return, for each decimal mark, the mask of cells that are numbers with that mark only."""
    point, comma = match_cells(texts, _NUMBER_BY_MARK["."]), match_cells(texts, _NUMBER_BY_MARK[","])
    return {".": point & ~comma, ",": comma & ~point}


def format_first_cell(texts: Texts, mask: Mask, row_numbers: Indices) -> str:
    """Quote the first cell of `texts` that `mask` selects, with its entry of `row_numbers`."""
    return f"{texts[mask.argmax()].as_py()[:MAX_QUOTED_LENGTH]!r} in row {row_numbers[mask.argmax()]}"


def _detect_column_mark(
    header: str, numerals: Texts, row_numbers: Indices, file_mark: DecimalMark | None
) -> DecimalMark:
    unambiguous = _find_unambiguous_cells(numerals)
    if unambiguous["."].any() and unambiguous[","].any():
        examples = " and ".join(format_first_cell(numerals, mask, row_numbers) for mask in unambiguous.values())
        raise InputError(
            f"Column {header!r} has both decimal points and decimal commas: {examples}. Use one or the other."
        )
    if unambiguous["."].any() or unambiguous[","].any():
        return "." if unambiguous["."].any() else ","
    has_point, has_comma = match_cells(numerals, r".*\..*"), match_cells(numerals, ".*,.*")
    if file_mark is None or (has_point.any() and has_comma.any()):
        raise InputError(
            f"Column {header!r} has {format_first_cell(numerals, has_comma, row_numbers)}, "
            "where the comma could mark decimals or thousands. Write 1.234 or 1234."
        )
    return file_mark


def _check_thousands_points(header: str, numerals: Texts, row_numbers: Indices) -> None:
    """Reject a column such as 450, 900, 1.350, whose values lie closer together if the point separates thousands."""
    has_point, is_small_integer = match_cells(numerals, AMBIGUOUS_POINT), match_cells(numerals, r"[-+]?\d{1,3}")
    if not has_point.any() or not (has_point | is_small_integer).all():
        return
    magnitudes = np.abs(_cast_to_floats(numerals))
    if largest_integer := magnitudes[is_small_integer].max(initial=0):
        log_ratios = np.log10(magnitudes[has_point] / largest_integer)
        if np.abs(log_ratios + 3).min() < np.abs(log_ratios).min():
            raise InputError(
                f"Column {header!r} has {format_first_cell(numerals, has_point, row_numbers)}, where the point could "
                "mark decimals or thousands. Remove the points, or give the whole numbers a point too, as in 900.0."
            )
