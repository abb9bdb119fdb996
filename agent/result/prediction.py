"""What a result's laws predict for the rows of a table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lawsmith.agent.result.law import FittedEquation, Law
from lawsmith.agent.result.run_result import RunResult
from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.statistics.assessment import Uncertainty
from lawsmith.tools.statistics.intervals import Intervals, compute_intervals

DEFAULT_LEVEL = 0.95
MAX_LISTED_ROWS = 5

UNDEFINED_WARNING = "have no prediction: an input is missing, the group is new or the equation is not defined there"
FLAG_WARNINGS = {"outside": "are outside the range of the data", "across_pole": "lie across a pole from the data"}


@dataclass(frozen=True)
class Prediction:
    """One law's values and intervals, with one element per row."""

    target: str
    values: Array
    intervals: Intervals | None  # None if the law has no uncertainty

    @property
    def bounds(self) -> dict[str, Array]:
        """The bounds of the prediction interval."""
        return {"low": self.intervals.low, "high": self.intervals.high} if self.intervals else {}

    @property
    def flags(self) -> dict[str, Mask]:
        return {name: getattr(self.intervals, name) for name in FLAG_WARNINGS if self.intervals}

    def to_columns(self, with_bounds: bool) -> dict[str, Array]:
        """Return header -> values, with the interval's two columns if `with_bounds`."""
        bounds = self.bounds if with_bounds else {}
        return {self.target: self.values} | {f"{self.target}_{name}": values for name, values in bounds.items()}

    def to_dict(self, with_bounds: bool) -> dict[str, Any]:
        """Return what `predict --json` prints, with the interval if `with_bounds`."""
        arrays = {"predictions": self.values} | (self.bounds if with_bounds else {})
        fields = {name: convert_to_json_list(array) for name, array in arrays.items()}
        return {"target": self.target, **fields} | {name: mask.tolist() for name, mask in self.flags.items()}


def predict_laws(result: RunResult, table: Table, level: float | None = None) -> list[Prediction]:
    """Predict each law of `result` for `table`, with intervals at `level`.

    With no `level`, the intervals are at 95%, and a law that has no uncertainty gets none instead of an error.
    """
    return [
        Prediction(
            name,
            predict_values(result, law, table),
            predict_intervals(result, law, table, DEFAULT_LEVEL if level is None else level)
            if law.uncertainty or level is not None
            else None,
        )
        for name, law in zip(result.output_names, result.laws, strict=True)
    ]


def predict_values(result: RunResult, law: Law, table: Table) -> Array:
    """Return `law` of `result` at each row of `table`: NaN for a missing input, a new group or no finite value."""
    values = np.full(len(table.cells), np.nan)
    for fitted, row_mask, columns in split_by_group(result, law, table, law.input_names):
        values[row_mask] = law.evaluate_equation(fitted, columns)
    return np.where(np.isfinite(values), values, np.nan)


def predict_intervals(result: RunResult, law: Law, table: Table, level: float) -> Intervals:
    """Return the intervals of `law` of `result` at the probability `level`, for each row of `table`."""
    check_interval_level(level)
    row_count = len(table.cells)
    intervals = Intervals(*np.full((4, row_count), np.nan), *np.zeros((2, row_count), bool))
    for fitted, row_mask, columns in split_by_group(result, law, table, law.input_names):
        for array, values in zip(intervals, compute_law_intervals(law, fitted, columns, level), strict=True):
            array[row_mask] = values
    return intervals


def compute_law_intervals(law: Law, fitted: FittedEquation, columns: Mapping[str, Array], level: float) -> Intervals:
    """Return the intervals at `level` of `fitted`, one of the equations of `law`, at the input values `columns`."""
    if fitted.uncertainty is None:
        raise InputError("This result was made before lawsmith gave intervals. Find or fit the equation again.")
    if law.is_implicit:
        return _compute_implicit_intervals(law, fitted, fitted.uncertainty, columns, level)
    *bounds, outside, across_pole = compute_intervals(
        fitted.uncertainty, law.transform.transform_inputs(columns), level
    )
    low, high, curve_low, curve_high = map(law.transform.restore_target, bounds)
    return Intervals(low, high, curve_low, curve_high, outside, across_pole)


def _compute_implicit_intervals(
    law: Law, fitted: FittedEquation, uncertainty: Uncertainty, columns: Mapping[str, Array], level: float
) -> Intervals:
    """An error in the right side g of y = g(x, y) moves the solution by 1/(1 - dg/dy) times as much."""
    solution = law.evaluate_equation(fitted, columns)
    solved = {**columns, law.target: solution}
    intervals = compute_intervals(uncertainty, solved, level)
    margin, explicit_margin = (intervals.high - intervals.low) / 2, (intervals.curve_high - intervals.curve_low) / 2
    with np.errstate(all="ignore"):
        curve_margin = explicit_margin / np.abs(1 - evaluate_with_jacobian(fitted.equation, solved, [law.target])[1][0])
        margin = np.sqrt(margin**2 - explicit_margin**2 + curve_margin**2)
    return intervals._replace(
        low=solution - margin,
        high=solution + margin,
        curve_low=solution - curve_margin,
        curve_high=solution + curve_margin,
    )


def evaluate_on_table(equation: Equation, table: Table) -> Array:
    """Evaluate `equation`, which is over the column names of `table`, with NaN where it has no finite value."""
    columns = {name: table.read_column(table.find_column(name)) for name in equation.used_variables}
    return evaluate_equation(equation, columns, len(table.cells))


def evaluate_equation(equation: Equation, columns: Mapping[str, Array], row_count: int) -> Array:
    """Return `row_count` values of `equation` at `columns`, with NaN where it has no finite value."""
    values = np.broadcast_to(equation(columns), row_count)
    return np.where(np.isfinite(values), values, np.nan)


def format_prediction_warnings(predictions: list[Prediction], table: Table) -> list[str]:
    """Describe the rows of `table` whose `predictions` are missing or unreliable."""
    causes = [(UNDEFINED_WARNING, np.isnan(prediction.values)) for prediction in predictions]
    causes += [(FLAG_WARNINGS[name], mask) for prediction in predictions for name, mask in prediction.flags.items()]
    return list(dict.fromkeys(format_row_warning(table, mask, cause) for cause, mask in causes if mask.any()))


def split_by_group(
    result: RunResult, law: Law, table: Table, names: Sequence[str]
) -> Iterator[tuple[FittedEquation, Mask, dict[str, Array]]]:
    """Yield each equation of `law` of `result`, with its complete rows of `table` and their columns `names`."""
    columns = {name: result.read_column(table, name) for name in names}
    columns = columns or {"": np.zeros(len(table.cells))}  # gives a constant law its row count
    # A missing input must give NaN even where the arithmetic would absorb it, as in nan**0 or max(nan, 1).
    is_complete: Mask = np.logical_and.reduce([~np.isnan(column) for column in columns.values()])
    labels = result.read_group_labels(table) if law.varies_by_group else None
    for fitted in law.equations:
        row_mask = is_complete if labels is None else is_complete & (labels == fitted.group)
        if row_mask.any():
            yield fitted, row_mask, {name: column[row_mask] for name, column in columns.items()}


def format_row_warning(table: Table, row_mask: Mask, cause: str) -> str:
    """Return the sentence that the rows of `table` in `row_mask` have the property `cause`."""
    numbers = table.row_numbers[row_mask]
    listed = ", ".join(map(str, numbers[:MAX_LISTED_ROWS])) + ", ..." * (len(numbers) > MAX_LISTED_ROWS)
    return f"{len(numbers):,} of {len(row_mask):,} rows {cause} (row{'s' * (len(numbers) > 1)} {listed})."


def check_interval_level(level: float) -> None:
    """Raise InputError unless `level` is a valid probability for an interval."""
    if not 0 < level < 1:
        raise InputError(f"level must be a probability between 0 and 1, such as 0.95, got {level!r}.")


def convert_to_json_list(values: Array) -> list[float | None]:
    """Return `values` as a list, with None for NaN and infinity, which JSON cannot hold."""
    return [value if math.isfinite(value) else None for value in values.tolist()]
