"""Solve many scalar equations at once: bracket each root on a grid, then bisect."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array, Indices

# Maps candidate values of shape (point, equation) to the equations' values there, of the same shape.
GridFunction: TypeAlias = Callable[[Array], Array]

PRECISION_BITS = 60
MAX_BITS_PER_CALL = 6
POINTS_PER_CALL = 1024
OUTER_POINT_COUNT = 40  # on each side of a range, at distances that double from a hundredth of it
ZERO_APPROACH_COUNT = 30  # between a range and zero, where many laws stop being defined
MAX_ROOT_RESIDUAL = 1e-3  # relative to the values at the bracket's ends; a pole or a step leaves more


class Roots(NamedTuple):
    """One element per equation."""

    values: Array  # the root nearest to the range, or NaN
    inside_counts: Indices  # the number of sign changes within the range


def build_search_grid(low: float, high: float, point_count: int) -> Array:
    """Return `point_count` points from `low` to `high`, and others that reach far beyond on both sides, sorted."""
    distances = 0.01 * ((high - low) or abs(low) or 1.0) * 2.0 ** np.arange(OUTER_POINT_COUNT)
    nearest_to_zero = min(low, high, key=abs) if low > 0 or high < 0 else 0.0
    spacing = np.geomspace if low > 0 and high > 100 * low else np.linspace
    towards_zero = nearest_to_zero * 0.25 ** np.arange(1, ZERO_APPROACH_COUNT)
    return np.unique(np.concatenate([spacing(low, high, point_count), low - distances, high + distances, towards_zero]))


def find_roots(function: GridFunction, low: float, high: float, equation_count: int, point_count: int = 129) -> Roots:
    """Return the root of each equation that is in the range from `low` to `high`, or else nearest to it.

    Args:
        function: the equations.
        low: the lower end of the range.
        high: its upper end.
        equation_count: the number of equations.
        point_count: the number of grid points in the range. Two roots between adjacent ones are missed.
    """
    grid = build_search_grid(low, high, point_count)
    with np.errstate(all="ignore"):
        values = function(np.broadcast_to(grid[:, None], (len(grid), equation_count)))
        has_crossing = ((values[:-1] <= 0) & (values[1:] > 0)) | ((values[:-1] > 0) & (values[1:] <= 0))
        is_inside = (grid[:-1] >= low) & (grid[1:] <= high)
        distances = np.where(is_inside, 0.0, np.abs((grid[:-1] + grid[1:]) / 2 - (low + high) / 2))
        nearest = np.where(has_crossing, distances[:, None], np.inf).argmin(axis=0)
        columns = np.arange(equation_count)
        start_values, end_values = values[nearest, columns], values[nearest + 1, columns]
        roots = bisect_brackets(function, grid[nearest], grid[nearest + 1], start_values > 0)
        tolerance = MAX_ROOT_RESIDUAL * np.maximum(np.abs(start_values), np.abs(end_values))
        is_root = has_crossing.any(axis=0) & (np.abs(function(roots[None])[0]) <= tolerance)
    return Roots(np.where(is_root, roots, np.nan), has_crossing[is_inside].sum(axis=0))


def bisect_brackets(function: GridFunction, start: Array, end: Array, is_start_positive: Array) -> Array:
    """Return where `function` changes sign from `start` to `end`, given where it `is_start_positive`."""
    # For few equations a call costs the same at many points, so each divides the brackets into more than two parts.
    bits_per_call = int(np.clip(math.log2(POINTS_PER_CALL / max(len(start), 1)), 1, MAX_BITS_PER_CALL))
    fractions, columns = np.linspace(0, 1, 2**bits_per_call + 1)[:, None], np.arange(len(start))
    for _ in range(math.ceil(PRECISION_BITS / bits_per_call)):
        points = start + (end - start) * fractions
        is_like_start = (function(points[1:-1]) > 0) == is_start_positive
        index = np.logical_and.accumulate(is_like_start).sum(axis=0)
        start, end = points[index, columns], points[index + 1, columns]
    return (start + end) / 2
