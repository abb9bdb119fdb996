"""The stored description of how a variable's values are read from a table."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class ColumnSpec(BaseModel):
    """How one variable is computed from one column. A result stores it, so that prediction reads new rows alike.

    Attributes:
        header: The column's header as the user wrote it.
        unit: The unit of the variable's values, if it is known.
        kind: "number" is the cell's value. "time" is the time in `unit` that has elapsed since `time_origin`.
            "indicator" is 1 where the cell is `level`, and 0 where it is another of `levels`. "boolean" is 1 for
            yes or true, and 0 for no or false.
        time_origin: An ISO 8601 date or timestamp. None for durations, which count from 0:00:00.
        day_first: Whether 01/02/2024 is the first of February. None if the column had no such dates.
        level: The label that an indicator selects.
        levels: All labels of an indicator's column.
        fitted_range: The least and the greatest fitted value. It shows whether temperatures in another unit are
            absolute or differences, and where to solve for an input.
    """

    model_config = ConfigDict(frozen=True)

    header: str
    unit: str | None = None
    kind: Literal["number", "time", "indicator", "boolean"] = "number"
    time_origin: str | None = None
    day_first: bool | None = None
    level: str | None = None
    levels: tuple[str, ...] = ()
    fitted_range: tuple[float, float] | None = None

    def describe_encoding(self, name: str) -> str | None:
        """Return a sentence that defines the variable `name`, or None if it is the number in the cell."""
        if self.kind == "indicator":
            return f"{name} is 1 where {self.header!r} is {self.level!r}, and 0 elsewhere."
        if self.kind == "boolean":
            return f"{name} is 1 where {self.header!r} is {self.levels[1]!r}, and 0 where it is {self.levels[0]!r}."
        if self.kind == "number":
            return None
        unit = self.unit or "the unit of its first field (hours for h:mm, minutes for m:ss)"
        order = {True: " Its dates have the day first.", False: " Its dates have the month first.", None: ""}
        return f"{name} is the time since {self.time_origin or 'zero'}, in {unit}.{order[self.day_first]}"
