"""Measurements along one or several runs of a dynamical system."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.categories import factorize_labels

MIN_RUN_LENGTH = 4  # distinct times


@dataclass(frozen=True, eq=False)
class Trajectories:
    """The rows are sorted by run, and then by time."""

    time: str  # the name of the time column
    targets: tuple[str, ...]
    columns: Mapping[str, Array]  # the time, the targets, and any inputs that drive them
    run_indices: Indices  # of each row
    labels: tuple[str, ...]  # of each run
    source_rows: Indices  # the row numbers in the user's table
    sigma: Array | None = None  # of the only target, or of its position
    # In a second-order system the targets are the velocities of these columns. Their own columns are only estimates.
    positions: tuple[str, ...] = ()
    noise: str = "auto"  # the user's option, for the measured targets

    @staticmethod
    def from_columns(
        time: str,
        targets: tuple[str, ...],
        columns: Mapping[str, Array],
        source_rows: Indices,
        labels: np.ndarray | None = None,
        sigma: Array | None = None,
    ) -> "Trajectories":
        """Sort rows into runs.

        Args:
            time: the name of the time column.
            targets: the names of the columns whose rates are sought.
            columns: by name.
            source_rows: the row numbers in the user's table.
            labels: each row's run. If None, a run ends where the time decreases, unless most runs would be too short.
            sigma: the given uncertainties of the only target.
        """
        times = columns[time]
        if labels is None:
            segments = np.append(0, np.cumsum(np.diff(times) < 0))
            labels = (1 + segments * (np.median(np.bincount(segments)) >= MIN_RUN_LENGTH)).astype(str)
        names, run_indices = factorize_labels(labels)
        unsorted = Trajectories(time, targets, columns, run_indices, names, source_rows, sigma)
        return unsorted.select_rows(np.lexsort((times, run_indices)))

    @property
    def times(self) -> Array:
        return self.columns[self.time]

    @cached_property
    def edges(self) -> Indices:
        """The rows of run k are edges[k]:edges[k + 1]."""
        return np.searchsorted(self.run_indices, np.arange(len(self.labels) + 1))

    @property
    def slices(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(self.edges.tolist())]

    @property
    def solved_names(self) -> tuple[str, ...]:
        """The states that have an equation: the targets, then any positions."""
        return (*self.targets, *self.positions)

    @property
    def measured_targets(self) -> tuple[str, ...]:
        return self.positions or self.targets

    @property
    def velocities(self) -> dict[str, str]:
        """By position."""
        return dict(zip(self.positions, self.targets, strict=False))

    def get_noise_option(self, state: int) -> str:
        """Return the noise option for the state at index `state`. The user's does not apply to a driving input."""
        return self.noise if self.state_names[state] in self.measured_targets else "gaussian"

    def get_measured_state(self, target: int) -> int:
        """Return the index of the state whose measurements test the equation of `target`."""
        return target + len(self.positions)

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """`solved_names`, then the inputs that are measured with noise. A control is constant between most rows."""
        inputs = (name for name in self.columns if name not in (self.time, *self.solved_names))
        return (*self.solved_names, *(name for name in inputs if np.mean(np.diff(self.columns[name]) != 0) > 0.5))

    @cached_property
    def measurements(self) -> Array:
        """Of shape (row, state)."""
        return np.column_stack([self.columns[name] for name in self.state_names])

    def select_rows(self, rows: Indices | Mask) -> "Trajectories":
        """Return only `rows`, without the runs that are then empty."""
        remaining_runs, run_indices = np.unique(self.run_indices[rows], return_inverse=True)
        return replace(
            self,
            columns={name: column[rows] for name, column in self.columns.items()},
            run_indices=run_indices,
            labels=tuple(self.labels[run] for run in remaining_runs),
            source_rows=self.source_rows[rows],
            sigma=None if self.sigma is None else self.sigma[rows],
        )

    def interpolate_column(self, column: Array, times: Array, run_indices: Indices) -> Array:
        """Interpolate `column` linearly to `times`, each within the run that `run_indices` gives."""
        values = np.empty(len(times))
        for run, rows in enumerate(self.slices):
            values[run_indices == run] = np.interp(times[run_indices == run], self.times[rows], column[rows])
        return values
