"""Inverse prediction: the value of an input at which a law gives a measured target, as for a calibration curve."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lawsmith.agent.result.law import FittedEquation, Law
from lawsmith.agent.result.prediction import (
    DEFAULT_LEVEL,
    check_interval_level,
    compute_law_intervals,
    convert_to_json_list,
    format_row_warning,
    split_by_group,
)
from lawsmith.agent.result.run_result import RunResult
from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.data.column_names import get_short_name
from lawsmith.tools.data.table import Table
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.roots import bisect_brackets, build_search_grid, find_roots

GRID_POINT_COUNT = 129
ZERO_TOLERANCE = 1e-15  # relative to the data's range
MAX_BLOCK_ROWS = 512  # solved at once, which bounds the memory of the grid


class InversePrediction(NamedTuple):
    """One element per row. The interval holds the inputs whose prediction interval holds the measured target."""

    name: str  # of the input
    values: Array  # NaN where the law never gives the target, or does so at several inputs within the data's range
    low: Array  # infinite where the data gives no limit, as near a plateau
    high: Array
    outside: Mask  # whether the solution is outside the range of the data
    ambiguous: Mask  # whether there are several solutions

    def to_columns(self) -> dict[str, Array]:
        return {self.name: self.values, f"{self.name}_low": self.low, f"{self.name}_high": self.high}

    def to_dict(self) -> dict[str, Any]:
        """Return what `predict --solve-for --json` prints."""
        arrays = {"predictions": self.values, "low": self.low, "high": self.high}
        fields = {key: convert_to_json_list(array) for key, array in arrays.items()}
        return {
            "solved_for": self.name,
            **fields,
            "outside": self.outside.tolist(),
            "ambiguous": self.ambiguous.tolist(),
        }

    def format_warnings(self, table: Table) -> list[str]:
        """Describe the rows of `table` whose solution is missing or unreliable."""
        causes = {
            "have no solution: a value is missing, the group is new or the law never reaches the target": (
                np.isnan(self.values) & ~self.ambiguous
            ),
            f"have several solutions for {self.name} within the range of the data": self.ambiguous,
            "have a solution outside the range of the data": self.outside,
            "have an interval that is open at one end": np.isinf(self.low) | np.isinf(self.high),
        }
        return [format_row_warning(table, mask, cause) for cause, mask in causes.items() if mask.any()]


def solve_for_input(result: RunResult, column: str, table: Table, level: float = DEFAULT_LEVEL) -> InversePrediction:
    """Solve a law for one of its inputs, in each row of a table.

    Args:
        result: has one law, which is not a rate.
        column: the input, by its name or its header.
        table: holds the measured target, the other inputs and any group.
        level: the probability of the intervals. Each row counts as one new measurement.

    Raises:
        InputError: if the law does not use `column` as a number, or `table` lacks a column.
    """
    law = result.law
    if len(result.laws) > 1 or result.time is not None:
        raise InputError("Only a result with one target, and no ODE, can be solved for an input.")
    check_interval_level(level)
    name = find_input_name(result, column)
    other_names = [law.target, *(other for other in law.input_names if other != name)]
    estimates, flags = np.full((3, len(table.cells)), np.nan), np.zeros((2, len(table.cells)), bool)
    for fitted, row_mask, columns in split_by_group(result, law, table, other_names):
        data_range, rows = _get_data_range(result, fitted, name), np.flatnonzero(row_mask)
        for start in range(0, len(rows), MAX_BLOCK_ROWS):
            block = slice(start, start + MAX_BLOCK_ROWS)
            block_columns = {key: values[block] for key, values in columns.items()}
            estimates[:, rows[block]], flags[:, rows[block]] = _solve_rows(
                law, fitted, name, block_columns, data_range, level
            )
    return InversePrediction(name, *estimates, *flags)


def find_input_name(result: RunResult, column: str) -> str:
    """Return the name of the numeric input of the law of `result` that `column` refers to."""
    for name in result.law.input_names:
        header, spec = result.variables[name], result.column_specs.get(name)
        if column in (name, header, get_short_name(header)) and (spec is None or spec.kind in ("number", "time")):
            return name
    raise InputError(
        f"Cannot solve for {column!r}: the law's inputs are {', '.join(result.law.input_names) or 'none'}."
    )


def _get_data_range(result: RunResult, fitted: FittedEquation, name: str) -> tuple[float, float]:
    spec = result.column_specs.get(name)
    if data_range := (fitted.uncertainty and fitted.uncertainty.ranges.get(name)) or (spec and spec.fitted_range):
        return data_range
    raise InputError(f"This result did not store the range of {name}. Find or fit the equation again.")


def _solve_rows(
    law: Law,
    fitted: FittedEquation,
    name: str,
    columns: Mapping[str, Array],
    data_range: tuple[float, float],
    level: float,
) -> tuple[list[Array], list[Mask]]:
    measured = columns[law.target]

    def build_inputs(x: Array) -> dict[str, Array]:
        others = {key: np.broadcast_to(values, x.shape).ravel() for key, values in columns.items() if key != law.target}
        return others | {name: x.ravel()}

    def compute_error(x: Array) -> Array:
        return law.evaluate_equation(fitted, build_inputs(x)).reshape(x.shape) - measured

    def compute_exclusion(x: Array) -> Array:
        """Positive where the prediction interval at `x` excludes the measurement, or is undefined."""
        intervals = compute_law_intervals(law, fitted, build_inputs(x), level)
        low, high = intervals.low.reshape(x.shape), intervals.high.reshape(x.shape)
        return np.nan_to_num(np.maximum(low - measured, measured - high), nan=1.0)

    roots = find_roots(compute_error, *data_range, len(measured), GRID_POINT_COUNT)
    is_ambiguous = roots.inside_counts > 1
    values = np.where(is_ambiguous, np.nan, roots.values)
    with np.errstate(all="ignore"):
        low, high = _find_limits(compute_exclusion, values, build_search_grid(*data_range, GRID_POINT_COUNT))
    # A limit at the end of the law's domain is found a rounding error beyond it.
    low, high = (np.where(np.abs(limit) < ZERO_TOLERANCE * np.ptp(data_range), 0.0, limit) for limit in (low, high))
    return [values, low, high], [(values < data_range[0]) | (values > data_range[1]), is_ambiguous]


def _find_limits(compute_exclusion: Callable[[Array], Array], values: Array, grid: Array) -> list[Array]:
    """Return the nearest points below and above each of `values` that are excluded; infinite if none in `grid` is."""
    is_excluded = compute_exclusion(np.broadcast_to(grid[:, None], (len(grid), len(values)))) > 0
    limits = []
    for sign in (-1, 1):
        offsets = sign * (grid[:, None] - values)
        distances = np.where(is_excluded & (offsets > 0), offsets, np.inf)
        limit = bisect_brackets(compute_exclusion, grid[distances.argmin(axis=0)], values, np.ones(len(values), bool))
        limits.append(np.where(np.isfinite(distances.min(axis=0)) | np.isnan(values), limit, sign * np.inf))
    return limits
