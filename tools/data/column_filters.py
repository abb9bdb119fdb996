"""Detection of numeric columns that are probably not inputs. It applies only if the user has not chosen the inputs."""

import re
from collections.abc import Iterable

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_names import split_unit

MIN_SERIAL_DATE = 25_000  # 1968, in a spreadsheet's days since 1900
MAX_SERIAL_DATE = 60_000  # 2064
COPY_TOLERANCE = 1e-7  # the fraction of variance that rounding leaves unexplained in a linear copy of the target
MIN_UNIT_STEP_FRACTION = 0.8  # in a row counter, which has gaps where rows were left out

_UNNAMED_HEADER = re.compile(r"(?i)|unnamed(?:_|: )\d+")
_COUNTER_HEADER = re.compile(r"(?i)#|№|id|idx|index|row(?:[ _]?(?:id|names|number))?|n[or]\.?|.*[ _](?:id|no\.?|#)")
_IDENTIFIER_HEADER = re.compile(r"id|ID|.*[ _](?i:id)|.*[a-z]I[Dd]")  # Id is a drain current
_DATE_HEADER = re.compile(r"(?i)(?:.*[ _])?(?:date(?:[ _/]?time)?|datum|fecha|timestamp)(?:[ _].*)?")
_POSSIBLE_DATE_HEADER = re.compile(r"(?i)day|data|time")
_UNCERTAINTY = r"(?:err|s\.?d\.?|std?[._ ]*(?:dev|err(?:or)?)\.?|std|sem|unc|uncertainty|±|\+/-)"
_POSSIBLE_UNCERTAINTY = f"(?:{_UNCERTAINTY}|error|sigma|\u03c3)"  # or a controller's error, or a stress
_UNCERTAINTY_AFFIX = rf"(?:{_POSSIBLE_UNCERTAINTY}|s\.?e\.?|sig|ci(?:95)?)"  # only with a separator: dose is not do_se


def get_exclusion_reason(header: str, column: Array, target: str, headers: Iterable[str]) -> str | None:
    """Return the reason why a column is not used as an input by default, or None if it is used.

    Args:
        header: The column's header.
        column: Its values in the rows that have a target.
        target: The target's header.
        headers: All headers of the table.
    """
    values = column[np.isfinite(column)]
    if not len(values):
        return "empty"
    if 2 * len(values) < len(column):
        return "empty in most rows, which would be lost (--inputs can choose it)"
    if values.min() == values.max():
        return "constant"
    stem = split_unit(header)[0]
    if values.min() >= 0 and _is_uncertainty_header(header, target):
        return "the target's uncertainty (name it with --sigma to weigh the rows)"
    if values.min() >= 0 and re.fullmatch(_UNCERTAINTY, stem, re.IGNORECASE):
        return "an uncertainty (--sigma weighs the rows by it, and --inputs can choose it)"
    if (values.min() >= 0 or stem.endswith("_err")) and re.search(_UNCERTAINTY_AFFIX, stem, re.IGNORECASE):
        for other in headers:
            if _is_uncertainty_header(header, other):
                return f"the uncertainty of column {other!r} (--inputs can choose it)"
    are_integers = (values == np.round(values)).all()
    if are_integers and _UNNAMED_HEADER.fullmatch(header) and len(np.unique(values)) == len(values):
        return "an index with no header"
    if _COUNTER_HEADER.fullmatch(header) and _is_row_counter(values):
        return "a row counter (--inputs can choose it)"
    if are_integers and _IDENTIFIER_HEADER.fullmatch(header):
        return "labels, by its header (--inputs can choose it)"
    if _DATE_HEADER.fullmatch(stem) and _are_serial_dates(values):
        return "dates, as a spreadsheet counts days from 1900 (--inputs can choose it)"
    return None


def get_input_warning(header: str, x: Array, target: str, y: Array, other_headers: Iterable[str]) -> str | None:
    """Return a warning about a column that is used as an input by default, or None.

    Args:
        header: The column's header.
        x: Its values.
        target: The target's header.
        y: The target's values.
        other_headers: The headers of the other inputs.
    """
    stem, other_headers = split_unit(header)[0], list(other_headers)
    remedy = "If so, leave it out with --ignore."
    if np.array_equal(x, y) or (other_headers and _is_linear_copy(x, y)):
        return f"Column {header!r} may be a copy of the target, perhaps in other units. {remedy}"
    if other_headers and _is_row_counter(x):
        return f"Column {header!r} rises by 1 in each row, so it may be a row counter. {remedy}"
    if _POSSIBLE_DATE_HEADER.fullmatch(header) and _are_serial_dates(x):
        return f"Column {header!r} may be dates, as a spreadsheet counts days from 1900. {remedy}"
    if not other_headers or x.min() <= 0:
        return None
    measured = re.fullmatch(r"(?:[dsuΔδ]|delta)[ _]?\(?(.+?)\)?", stem)  # dx, u(x), delta_x
    if re.fullmatch(f"(?i:{_POSSIBLE_UNCERTAINTY})", stem) or (measured and measured[1] == split_unit(target)[0]):
        return f"Column {header!r} is an input, and may be the target's uncertainty. If so, name it with --sigma."
    for other in other_headers:
        if measured and measured[1] == split_unit(other)[0]:
            return f"Column {header!r} is an input, and may be the uncertainty of column {other!r}. {remedy}"
    return None


def is_compact_date_column(header: str, column: Array) -> bool:
    """Return True if `header` suggests dates and `column` holds integers like 20240131 or 202401311200."""
    stem = split_unit(header)[0]
    if not (_DATE_HEADER.fullmatch(stem) or _POSSIBLE_DATE_HEADER.fullmatch(stem)):
        return False
    values = column[np.isfinite(column)]
    if not len(values) or (values != np.round(values)).any():
        return False
    dates = values // next((scale for scale in (1e6, 1e4) if values.min() > 1e7 * scale), 1)  # without hhmm[ss]
    year, month, day = dates // 10_000, dates // 100 % 100, dates % 100
    return bool(((year > 1800) & (year < 2200) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _is_uncertainty_header(header: str, measured_header: str) -> bool:
    """Return True if `header` is like se_x, x_err, xerr or SD(x), for the `measured_header` x."""
    measured, affix = re.escape(split_unit(measured_header)[0]), f"(?i:{_UNCERTAINTY_AFFIX})"
    pattern = rf"{affix}(?:[ _.]{measured}|\({measured}\))|{measured}(?:[ _.]{affix}|(?i:{_POSSIBLE_UNCERTAINTY}))"
    return any(re.fullmatch(pattern, form) for form in (header, split_unit(header)[0]))


def _is_row_counter(values: Array) -> bool:
    steps = np.diff(values)
    are_integers = (values == np.round(values)).all()
    return bool(are_integers and steps.min() >= 1 and np.mean(steps == 1) >= MIN_UNIT_STEP_FRACTION)


def _is_linear_copy(x: Array, y: Array) -> bool:
    with np.errstate(all="ignore"):
        return bool(1 - np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1] ** 2 < COPY_TOLERANCE)


def _are_serial_dates(values: Array) -> bool:
    return bool(values.min() > MIN_SERIAL_DATE and values.max() < MAX_SERIAL_DATE)
