"""The columns of a result of version 0.2, which stored their headers but not their units."""

import re
from collections.abc import Mapping, Sequence

from lawsmith.tools.data.column_names import get_short_name, split_unit
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.header_units import interpret_header_unit


def infer_legacy_spec(name: str, header: str, typed_units: Mapping[str, str], notes: Sequence[str]) -> ColumnSpec:
    """Return a column's spec, with the unit that the run's options, its notes or the header show.

    Args:
        name: the column's name in equations.
        header: its header.
        typed_units: the run's `units` option, whose keys are any spelling of a column.
        notes: the run's notes, which record a unit that stood in the cells.
    """
    quantity, unit = split_unit(header)
    for spelling in (name, header, quantity, get_short_name(header)):
        if spelling in typed_units:
            return ColumnSpec(header=header, unit=typed_units[spelling])
    cell_note = re.compile(rf"Column {re.escape(repr(header))} has its unit, (.+), beside each number\.")
    unit = next((match[1] for note in notes if (match := cell_note.fullmatch(note))), unit)
    return ColumnSpec(header=header, unit=interpret_header_unit(quantity, unit) if unit else None)


def has_units_row(notes: Sequence[str]) -> bool:
    """Return whether the `notes` of a run say that its table had a row of units, which only that table still has."""
    return any(re.search(r", and the units in row \d", note) for note in notes)
