"""Encoding of dates, timestamps and durations as the time elapsed since an origin."""

import datetime
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.column_names import split_unit
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.dates import DATE, AmbiguousDateError, detect_day_first, parse_date
from lawsmith.tools.data.readers.cell_grid import Texts, match_cells
from lawsmith.tools.data.readers.numerals import MISSING_MARKER, format_first_cell
from lawsmith.tools.errors import InputError

SECONDS_PER_UNIT = {"day": 86_400, "h": 3600, "min": 60, "s": 1}
SECONDS_PER_DAY = SECONDS_PER_UNIT["day"]
MIN_SPAN_IN_UNITS = 3  # the default unit is the largest of which the column spans this many

_CLOCK = (
    r"(?P<sign>-)?(?P<first>\d{1,6}):(?P<second>[0-5]\d(?:[.,]\d+)?)(?::(?P<third>[0-6]\d(?:[.,]\d+)?))?"
    r"(?:[ \x{202f}]?(?P<meridiem>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt|(?P<zone_sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = rf"(?:{_WEEKDAY}(?P<date>{DATE})|(?P<days>-?\d+) ?d(?:ays?)?)?(?:(?:^|[T_]|,? +\+?){_CLOCK})?"
_COMPACT_DATE = r"^(\d{4})(\d\d)(\d\d)"


class _Times(NamedTuple):
    """A parsed column. Days and seconds are separate, so that fractions of a second keep their precision."""

    days: Array  # the ordinal of the date, or the days of a duration; NaN for a missing cell
    seconds: Array  # since local midnight
    utc_offsets: Array  # in seconds; NaN where the cell names no time zone
    has_dates: bool
    day_first: bool | None
    is_scale_known: bool  # False for 12:30, which is h:mm or m:ss and was read as h:mm


def match_times(texts: Texts) -> Mask:
    """Return the mask of `texts` that are a date, a timestamp, a time of day or a duration."""
    return match_cells(texts, _TIME) & ~match_cells(texts, r"|-?\d+ ?d")  # 3d is a label


def is_time_column(texts: Texts) -> bool:
    """Return True if most of the filled cells of `texts` are dates or times."""
    return bool(2 * match_times(texts).sum() > (~_match_missing(texts)).sum())


def expand_compact_dates(texts: Texts) -> Texts:
    """Rewrite the cells of `texts` that are like 20240131 or 202401311200 in ISO 8601."""
    texts = pc.replace_substring_regex(texts, rf"{_COMPACT_DATE}[T_ ]?(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3 \4:\5:\6")
    texts = pc.replace_substring_regex(texts, rf"{_COMPACT_DATE}[T_ ]?(\d\d)(\d\d)$", r"\1-\2-\3 \4:\5")
    return pc.replace_substring_regex(texts, rf"{_COMPACT_DATE}$", r"\1-\2-\3")


def infer_time_spec(header: str, texts: Texts, row_numbers: Indices, unit: str | None) -> ColumnSpec:
    """Choose the origin and the unit of a time column. The origin of dates is the earliest one.

    Args:
        header: The column's header.
        texts: The column's cells.
        row_numbers: The row number of each cell, for messages.
        unit: The column's unit or format as the user wrote it. It is used if it is one of SECONDS_PER_UNIT.
    """
    times = _parse_times(header, texts, row_numbers, unit, day_first=None)
    origin = _find_origin(times) if times.has_dates else None
    span = np.nanmax(np.abs(_compute_elapsed_seconds(times, origin)))
    if not times.is_scale_known:
        unit = None
    elif unit not in SECONDS_PER_UNIT:
        has_whole_days = not np.nan_to_num(times.seconds).any()
        units = (name for name, size in SECONDS_PER_UNIT.items() if has_whole_days or span >= MIN_SPAN_IN_UNITS * size)
        unit = next(units, "s")
    origin_text = origin.isoformat(sep=" ").removesuffix(" 00:00:00") if origin else None
    return ColumnSpec(header=header, unit=unit, kind="time", time_origin=origin_text, day_first=times.day_first)


def compute_elapsed_time(spec: ColumnSpec, header: str, texts: Texts, row_numbers: Indices, unit: str | None) -> Array:
    """Return the time since `spec.time_origin` in `spec.unit`, with NaN for a missing cell.

    The other parameters are those of `infer_time_spec`, for the column that is read.
    """
    times = _parse_times(header, texts, row_numbers, unit, spec.day_first)
    if np.isnan(times.days).all():
        return times.days
    if times.has_dates != (spec.time_origin is not None) or times.is_scale_known != (spec.unit is not None):
        expected = "dates" if spec.time_origin else "durations like 1:30:00" if spec.unit else "times like 12:30"
        example = format_first_cell(texts, np.isfinite(times.days), row_numbers)
        raise InputError(f"Column {header!r} has {example}, but the law was fitted to {expected}.")
    origin = datetime.datetime.fromisoformat(spec.time_origin) if spec.time_origin else None
    return _compute_elapsed_seconds(times, origin) / SECONDS_PER_UNIT[spec.unit or "h"]


def check_midnight(header: str, elapsed: Array, unit: str | None, row_numbers: Indices) -> None:
    """Reject a log of times of day that passes midnight, because its elapsed time would jump back.

    Args:
        header: The column's header, for the message.
        elapsed: The result of `compute_elapsed_time` for a column without dates.
        unit: The unit of `elapsed`.
        row_numbers: The row number of each value, for the message.
    """
    is_filled = np.isfinite(elapsed)
    seconds = elapsed[is_filled] * SECONDS_PER_UNIT[unit or "h"]
    steps = np.diff(seconds)
    if seconds[0] == 0 or seconds.max() >= SECONDS_PER_DAY or not (steps < 0).any():
        return
    if steps[steps < 0].max() + SECONDS_PER_DAY <= min(3 * steps.max(), SECONDS_PER_DAY / 2):
        row_number = row_numbers[is_filled][1:][steps < 0][0]
        raise InputError(
            f"Column {header!r} passes midnight in row {row_number}. "
            "Write the date before each time, or add the column of dates to --inputs."
        )


def _match_missing(texts: Texts) -> Mask:
    return match_cells(texts, f"|nat|{MISSING_MARKER}")


def _parse_times(header: str, texts: Texts, row_numbers: Indices, unit: str | None, day_first: bool | None) -> _Times:
    is_time = match_times(texts)
    fields = pc.extract_regex(texts, f"(?i)^{_TIME}$")

    def get_field(name: str) -> Texts:
        return pc.utf8_lower(pc.struct_field(fields, name).fill_null(""))

    def parse_field(name: str) -> Array:
        numerals = pc.replace_substring(get_field(name), ",", ".")
        return np.array(pc.if_else(pc.equal(numerals, ""), "0", numerals).cast(pa.float64()))

    has_date = ~match_cells(get_field("date"), "")
    is_invalid = ~(has_date if has_date.any() else is_time) & ~_match_missing(texts)
    if is_invalid.any():
        raise InputError(
            f"Column {header!r} has {format_first_cell(texts, is_invalid, row_numbers)}, which is not a "
            f"{'date' if has_date.any() else 'date or a time'}. Correct that cell, or empty it."
        )
    days = parse_field("days")
    stated_format = f"{header} {unit or ''}"
    if has_date.any():
        dates = pc.struct_field(fields, "date").filter(has_date)
        days[has_date], day_first = _parse_dates(header, dates, row_numbers[has_date], stated_format, day_first)

    hours, meridiem = parse_field("first"), get_field("meridiem")
    has_meridiem = ~match_cells(meridiem, "")
    hours = np.where(has_meridiem, hours % 12 + 12 * match_cells(meridiem, "p"), hours)
    seconds = 3600 * hours + 60 * parse_field("second") + parse_field("third")
    seconds[match_cells(get_field("sign"), "-")] *= -1
    has_two_fields = match_cells(texts, r"-?\d+:[\d.,]+")
    is_scale_known = True
    if has_two_fields.any():
        stated_unit = unit or split_unit(header)[1]
        if re.match(r"(?i)m", stated_unit) or match_cells(texts, r"-?\d+:\d+[.,]\d+").any():
            seconds[has_two_fields] /= 60
        elif not re.match(r"(?i)h", stated_unit):
            is_scale_known = False
            if (is_time & ~has_two_fields).any():
                example = format_first_cell(texts, has_two_fields, row_numbers)
                raise InputError(f"Column {header!r} has {example}, which could be h:mm or m:ss. Write h:mm:ss.")

    offsets = 3600 * parse_field("zone_hours") + 60 * parse_field("zone_minutes")
    offsets[match_cells(get_field("zone_sign"), "-")] *= -1
    offsets[match_cells(get_field("zone"), "")] = np.nan
    return _Times(np.where(is_time, days, np.nan), seconds, offsets, bool(has_date.any()), day_first, is_scale_known)


def _parse_dates(
    header: str, dates: Texts, row_numbers: Indices, stated_format: str, day_first: bool | None
) -> tuple[Array, bool | None]:
    """Return the ordinal of each date, and the order of day and month. Each distinct date is parsed once."""
    encoded = dates.dictionary_encode()
    distinct_dates = encoded.dictionary.to_pylist()

    def format_date(date: str) -> str:
        return f"Column {header!r} has {format_first_cell(dates, np.asarray(pc.equal(dates, date)), row_numbers)}"

    try:
        day_first = detect_day_first(distinct_dates, stated_format, day_first)
    except AmbiguousDateError as error:
        raise InputError(
            f"{format_date(error.args[0])}, where the order of day, month and year is ambiguous. Write dates like "
            "2024-01-31, or put (dd/mm/yyyy) or (mm/dd/yyyy) after the header."
        ) from None
    ordinals = []
    for date in distinct_dates:
        try:
            ordinals.append(parse_date(date, day_first).toordinal())
        except ValueError:
            raise InputError(f"{format_date(date)}, which is no valid date in the order of the others.") from None
    return np.array(ordinals, float)[encoded.indices.to_numpy()], day_first


def _find_origin(times: _Times) -> datetime.datetime:
    index = np.nanargmin(times.days * SECONDS_PER_DAY + times.seconds - np.nan_to_num(times.utc_offsets))
    origin = datetime.datetime.fromordinal(int(times.days[index])) + datetime.timedelta(seconds=times.seconds[index])
    if np.isnan(offset := times.utc_offsets[index]):
        return origin
    return origin.replace(tzinfo=datetime.timezone(datetime.timedelta(seconds=offset)))


def _compute_elapsed_seconds(times: _Times, origin: datetime.datetime | None) -> Array:
    """Time zones count only where both the cell and `origin` have one."""
    if origin is None:
        return times.days * SECONDS_PER_DAY + times.seconds
    origin_seconds = (origin - origin.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds()
    elapsed = (times.days - origin.toordinal()) * SECONDS_PER_DAY + (times.seconds - origin_seconds)
    if (origin_offset := origin.utcoffset()) is not None:
        elapsed -= np.nan_to_num(times.utc_offsets - origin_offset.total_seconds())
    return elapsed
