"""`TextColumn`: one column of a table's body, on its way from text to numbers."""

from dataclasses import dataclass, field

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.data.censoring import DetectionLimit
from lawsmith.tools.data.readers.cell_grid import Texts
from lawsmith.tools.data.readers.numerals import CellKinds


@dataclass(eq=False)
class TextColumn:
    """The steps of table detection update it in place.

    Attributes:
        header: The unique header.
        texts: The cells of the body.
        kinds: The kind of each cell.
        source_index: The 0-based column of the source, or None if its cells do not hold the values themselves.
        unit: The unit of the whole column, or "".
        other_units: Unit -> the mask of rows that are written in it, and must be converted to `unit`.
        is_uncertainty: Whether the values are differences, to which a temperature scale's offset does not apply.
        values: The numbers, once they are parsed. None for a column that stays text.
        detection_limits: Row number -> limit, for the cells such as `<0.01`.
    """

    header: str
    texts: Texts
    kinds: CellKinds
    source_index: int | None
    unit: str = ""
    other_units: dict[str, Mask] = field(default_factory=dict)
    is_uncertainty: bool = False
    values: Array | None = None
    detection_limits: dict[int, DetectionLimit] = field(default_factory=dict)
