"""The choice of a problem's inputs, with the reason for every column that is not chosen."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_filters import get_exclusion_reason
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.table import NonNumericColumnError, Table
from lawsmith.tools.errors import InputError

_ZERO_DURATION = re.compile(r"(?:0 days )?0+:00(?::00)?(?:[.,]0+)?")
_TIMES = "dates or times (--inputs can choose it, as elapsed time)"
_CATEGORIES = "text with a few levels (--inputs can choose it, as terms that are 1 or 0)"


def find_named_inputs(table: Table, columns: Sequence[str], ignored: Collection[str]) -> dict[str, ColumnSpec]:
    """Return name -> spec for the `columns` of `table`, except for those whose header is in `ignored`."""
    inputs: dict[str, ColumnSpec] = {}
    for column in columns:
        header = table.indicators[column].header if column in table.indicators else table.find_header(column)
        if header not in ignored:
            variables = list(table.find_variables(column).items())
            inputs.update(variables[1:] if len(variables) == 2 else variables)  # two indicators would be complements
    return inputs


def find_default_inputs(
    table: Table, skipped: Collection[str], target: str, y: Array
) -> tuple[dict[str, ColumnSpec], dict[str, str]]:
    """Choose the inputs when the user has named none.

    These are the numeric columns that pass the filters, and durations that start at zero. Dates and text usually
    identify a row, so they are used only if there is no other input.

    Args:
        table: The table.
        skipped: The headers that have another role or are ignored.
        target: The target's header.
        y: The target's values.

    Returns:
        Name -> spec of the inputs, and header -> reason for the columns that were rejected.
    """
    rows = np.isfinite(y) if np.isfinite(y).any() else slice(None)
    time_headers = [header for header in table.names if table.is_time_column(header)]
    reasons: dict[str, str | None] = {}
    for header in (header for header in table.names if header not in skipped):
        if header in time_headers:
            is_stopwatch = len(time_headers) == 1 and _ZERO_DURATION.fullmatch(str(table.cells[header].iloc[0]))
            reasons[header] = None if is_stopwatch else _TIMES
            continue
        try:
            spec, *_ = table.find_variables(header).values()
        except NonNumericColumnError:
            reasons[header] = "text, not numbers"
            continue
        is_number = spec.kind == "number"
        reasons[header] = (
            get_exclusion_reason(header, table.get_numbers(header)[rows], target, table.names)
            if is_number
            else _CATEGORIES
        )
    chosen = [header for header, reason in reasons.items() if reason is None]
    chosen = chosen or [header for header, reason in reasons.items() if reason in (_TIMES, _CATEGORIES)]
    rejected = {header: reason for header, reason in reasons.items() if reason and header not in chosen}
    return find_named_inputs(table, chosen, ()), rejected


def find_malformed_columns(table: Table, headers: Collection[str]) -> dict[str, str]:
    """Return header -> reason for those `headers` of `table` that are numbers with a malformed cell."""
    reasons = {}
    for header in headers:
        try:
            table.get_numbers(header)
        except NonNumericColumnError:
            continue
        except InputError as error:
            reason = str(error).removeprefix(f"Column {header!r} ")
            reasons[header] = f"it {reason.rpartition('. ')[0]}"  # the last sentence is the remedy
    return reasons


def format_exclusions(reasons: Mapping[str, str]) -> list[str]:
    """Return one sentence for each distinct reason in `reasons` (header -> reason)."""
    headers_by_reason: dict[str, list[str]] = {}
    for header, reason in reasons.items():
        headers_by_reason.setdefault(reason, []).append(header)
    return [
        f"Left out column{'s' * (len(headers) > 1)} {', '.join(map(repr, headers))}: {reason}."
        for reason, headers in headers_by_reason.items()
    ]
