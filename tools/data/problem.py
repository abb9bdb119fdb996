"""`Problem`: the numeric inputs and target that a search or a fit works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask

if TYPE_CHECKING:
    from lawsmith.tools.constraints.constraints import Constraints
    from lawsmith.tools.equation import Equation


@dataclass(frozen=True, eq=False)
class Problem:
    """Finite float64 columns of one length, under names that are Python identifiers."""

    inputs: Mapping[str, Array]
    y: Array
    target: str = "y"
    headers: Mapping[str, str] = field(default_factory=dict)  # name -> the header as the user wrote it
    about: str = ""  # what was measured, in the user's words
    descriptions: Mapping[str, str] = field(default_factory=dict)  # name -> what the column is, with its unit
    sigma: Array | None = None  # each target's known standard deviation, positive
    row_numbers: Indices | None = None  # in the user's table; by default 1, 2, ...
    holdout_mask: Mask | None = None  # the rows that are held out from the search
    constraints: "Constraints | None" = None  # what the law must satisfy
    rate_of: str | None = None  # the input whose rate of change `y` is, in the search of an ODE
    noise: str = "auto"  # the family of the likelihood: auto, gaussian, poisson or binomial

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.inputs)

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def source_rows(self) -> Indices:
        return np.arange(1, self.rows + 1) if self.row_numbers is None else self.row_numbers

    def allows_equation(self, equation: "Equation") -> bool:
        """Return True if `equation` satisfies the constraints."""
        return self.constraints is None or self.constraints.is_satisfied_by(equation)

    def add_derived_columns(self, columns: Mapping[str, Array]) -> dict[str, Array]:
        """Return `columns` with each derived input recomputed from the others."""
        derived = self.constraints.derived_inputs if self.constraints else {}
        return {**columns, **{name: equation(columns) for name, equation in derived.items()}}

    def select_rows(self, rows: Indices | Mask) -> "Problem":
        """Return the problem restricted to `rows`, which are indices or a mask."""
        return replace(
            self,
            inputs={name: column[rows] for name, column in self.inputs.items()},
            y=self.y[rows],
            sigma=None if self.sigma is None else self.sigma[rows],
            row_numbers=self.source_rows[rows],
            holdout_mask=None if self.holdout_mask is None else self.holdout_mask[rows],
        )

    def sample_rows(self, max_row_count: int, seed: int) -> "Problem":
        """Return at most `max_row_count` of the rows that are not held out, drawn at random with `seed`."""
        indices = np.arange(self.rows) if self.holdout_mask is None else np.flatnonzero(~self.holdout_mask)
        if max_row_count < len(indices):
            indices = np.random.default_rng(seed).choice(indices, max_row_count, replace=False)
        return self if len(indices) == self.rows else self.select_rows(indices)
