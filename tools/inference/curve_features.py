"""Numerical features of a curve of one variable: its area, its extremes, and where it reaches a level."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.fitting.roots import find_roots

Curve: TypeAlias = Callable[[Array], Array]

PANEL_COUNT = 128  # of eight-point Gauss-Legendre quadrature, in each piece of a range
AREA_TOLERANCE = 1e-3  # relative: a larger change with half of the panels means that the integral diverges
GRID_POINT_COUNT = 1025
ZOOM_POINT_COUNT = 33
ZOOM_COUNT = 2

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


def integrate_curve(curve: Curve, low: float, high: float, data_range: tuple[float, float]) -> float:
    """Return the integral of `curve` from `low` to `high`, which may be infinite; NaN if it does not converge.

    The `data_range` is resolved finely, and sets the scale of the tails.
    """
    if low > high:
        return -integrate_curve(curve, high, low, data_range)
    edges, width = sorted({low, high, *(min(max(end, low), high) for end in data_range)}), data_range[1] - data_range[0]
    areas, magnitude = np.zeros(2), 0.0
    for index, panel_count in enumerate((PANEL_COUNT, PANEL_COUNT // 2)):
        t = ((np.arange(panel_count)[:, None] + (_NODES + 1) / 2) / panel_count).ravel()
        for start, end in pairwise(edges):
            # u crowds the nodes towards the ends of a piece, where a curve may be steep.
            u, du = t * t * (3 - 2 * t), 6 * t * (1 - t) * np.tile(_WEIGHTS, panel_count) / (2 * panel_count)
            if math.isinf(start) or math.isinf(end):
                tail = width * u / (1 - u)
                x, dx = end - tail if math.isinf(start) else start + tail, width / (1 - u) ** 2 * du
            else:
                x, dx = start + (end - start) * u, (end - start) * du
            terms = curve(x) * dx
            areas[index], magnitude = areas[index] + terms.sum(), magnitude + np.abs(terms).sum()
    return float(areas[0]) if abs(areas[0] - areas[1]) <= AREA_TOLERANCE * magnitude else math.nan


def find_maximum(curve: Curve, low: float, high: float) -> tuple[float, float]:
    """Return the position, which is NaN at an end, and the value of the maximum of `curve` from `low` to `high`."""
    if not math.isfinite(high - low):
        return math.nan, math.nan
    spacing = np.geomspace if low > 0 and high > 100 * low else np.linspace
    x = spacing(low, high, GRID_POINT_COUNT)
    for zoom in range(ZOOM_COUNT + 1):
        y = curve(x)
        if np.isnan(y).all():
            return math.nan, math.nan
        best = int(np.nanargmax(y))
        if zoom < ZOOM_COUNT:
            x = np.linspace(x[max(best - 1, 0)], x[min(best + 1, len(x) - 1)], ZOOM_POINT_COUNT)
    if best in (0, len(x) - 1):
        return math.nan, float(y[best])
    # The vertex of a parabola varies smoothly with the constants, which a grid point does not.
    left, middle, right = y[best - 1 : best + 2]
    position = x[best] + (x[1] - x[0]) * (left - right) / (2 * (left - 2 * middle + right))
    return float(position), float(curve(np.array([position]))[0])


def find_level(curve: Curve, level: float, low: float, high: float) -> float:
    """Return the first position from `low` to `high` where `curve` is `level`, else the nearest beyond, or NaN."""
    if not math.isfinite(high - low):
        return math.nan
    return float(find_roots(lambda x: curve(x) - level, low, high, 1).values[0])
