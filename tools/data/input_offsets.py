"""Offsets for inputs far from zero, such as years or timestamps, which enter a law by their distance from an origin."""

import math
from typing import NamedTuple

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem

# Relative ranges (range over smallest magnitude).
MAX_SHIFTED_RANGE = 0.05  # below this, the shifted input is offered in addition to the input
MAX_REPLACED_RANGE = 1e-3  # below this, only the shifted input is offered
MAX_PLAUSIBLE_EXPONENT = 8  # a steeper power law suggests an offset


class InputOffset(NamedTuple):
    value: float
    replaces_input: bool  # whether the unshifted input is removed from the search


def find_input_offsets(problem: Problem) -> dict[str, InputOffset]:
    """Return name -> offset for the inputs of `problem` that vary too little for a plausible power to explain `y`."""
    limit = min(MAX_SHIFTED_RANGE, _compute_relative_range(problem.y) / MAX_PLAUSIBLE_EXPONENT)
    ranges = {name: _compute_relative_range(column) for name, column in problem.inputs.items()}
    return {
        name: InputOffset(_choose_origin(problem.inputs[name]), relative_range < MAX_REPLACED_RANGE)
        for name, relative_range in ranges.items()
        if 0 < relative_range < limit
    }


def _compute_relative_range(column: Array) -> float:
    low, high = float(column.min()), float(column.max())
    return (high - low) / min(abs(low), abs(high)) if low > 0 or high < 0 else math.inf


def _choose_origin(column: Array) -> float:
    """Return a round number just below the column's minimum if there is one, or else about the minimum."""
    low, span = float(column.min()), float(column.max() - column.min())
    decade = math.floor(math.log10(span))

    def round_down(exponent: int) -> float:
        nearest = round(low, -exponent)
        return nearest if nearest <= low else round(nearest - 10.0**exponent, -exponent)

    return round_down(decade + 2) if low - round_down(decade + 2) < span / 4 else round_down(decade - 3)
