"""Parsing of calendar dates. The order of day and month is taken from evidence, and never guessed."""

import datetime
import re
from collections.abc import Sequence

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:\d{4}|\d{2})"
_YEAR_FIRST = rf"\d{{4}}[-/.](?:\d{{1,2}}|{_MONTH_NAME})[-/.]\d{{1,2}}|\d{{4}}-(?:0[1-9]|1[0-2])"
_YEAR_LAST = rf"\d{{1,2}}[-/.]\d{{1,2}}[-/.]{_YEAR}"
_WITH_MONTH_NAME = rf"{_DAY}\.?[-/ ]?{_MONTH_NAME}[-/ ,]*{_YEAR}|{_MONTH_NAME}(?: {_DAY},?)?[- ]\d{{4}}"
DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_WITH_MONTH_NAME}"

_CENTURY_PIVOT = 69  # as in POSIX strptime: 69 is 1969, and 68 is 2068


class AmbiguousDateError(ValueError):
    """The date in `args[0]` has more than one valid field order."""


def detect_day_first(dates: Sequence[str], header: str, default: bool | None) -> bool | None:
    """Decide whether dates such as 01/02/2024 have the day first.

    Args:
        dates: The distinct dates of one column.
        header: The column's header, which may state the format, as in `date (dd/mm/yyyy)`.
        default: The order of the column that a law was fitted to, if there is one.

    Returns:
        The order, or `default` if no date depends on it.

    Raises:
        AmbiguousDateError: If neither the header, the dates nor `default` decide.
    """
    dates = [date for date in dates if re.fullmatch(_YEAR_LAST, date)]
    if not dates:
        return default
    if stated := re.search(r"(?i)(?<![a-z][-/.])\b(?:(dd?[-/.]mm?)|mm?[-/.]dd?)[-/.]yy", header):
        return bool(stated[1])
    firsts, seconds, years = zip(*(map(int, re.findall(r"\d+", date)) for date in dates), strict=True)
    # In 24-01-05, 24-01-06, ... the field that hardly changes is the year.
    if default is None and max(years) <= 31 and max(seconds) <= 12 and len(set(firsts)) < len(set(years)) > 2:
        raise AmbiguousDateError(dates[0])
    if max(firsts) > 12 or max(seconds) > 12:
        return bool(max(firsts) > 12)
    if firsts != seconds and default is None:
        raise AmbiguousDateError(next(date for date, a, b in zip(dates, firsts, seconds, strict=True) if a != b))
    return default


def parse_date(text: str, day_first: bool | None) -> datetime.date:
    """Parse `text`, which matches DATE, in the order `day_first`. Raises ValueError if there is no such date."""
    fields = re.findall(r"\d+", text)
    numbers = list(map(int, fields))
    month_name = re.search("|".join(_MONTHS), text.lower())
    year = numbers.pop(0 if len(fields[0]) == 4 else -1)
    if month_name:
        month, day = _MONTHS.index(month_name[0]) + 1, numbers[0] if numbers else 1
    elif len(fields[0]) < 4 and day_first:
        day, month = numbers
    else:
        month, day = [*numbers, 1][:2]
    if year < 100:
        year += 1900 if year >= _CENTURY_PIVOT else 2000
    return datetime.date(year, month, day)
