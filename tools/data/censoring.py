"""Censored values: cells such as `<0.01`, which give a detection limit in place of a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lawsmith.tools.array_types import Array, Indices, Mask


class DetectionLimit(NamedTuple):
    value: float
    is_below: bool  # whether the measurement is below `value`, as opposed to above


@dataclass(frozen=True, eq=False)
class CensoredRows:
    """Rows that have all their inputs, and a limit in place of the target."""

    inputs: Mapping[str, Array]
    limits: Array
    is_below: Mask
    row_numbers: Indices
    group_labels: NDArray[np.str_] | None = None

    def select_rows(self, mask: Mask) -> "CensoredRows":
        """Return the rows that `mask` selects."""
        inputs = {name: column[mask] for name, column in self.inputs.items()}
        labels = None if self.group_labels is None else self.group_labels[mask]
        return CensoredRows(inputs, self.limits[mask], self.is_below[mask], self.row_numbers[mask], labels)
