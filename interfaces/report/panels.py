"""The data of one plot, independent of how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.errors import InputError

MAX_POINTS = 2000  # more would only hide one another
GRID_POINT_COUNT = 400

# By default an axis is logarithmic if its largest value exceeds both of these multiples.
LOG_RATIO_TO_MINIMUM = 50
LOG_RATIO_TO_MEDIAN = 6

# An axis with zeros is logarithmic by default only if its other values look like a dilution series.
MIN_DILUTION_RATIO = 200
MAX_DILUTION_LEVELS = 30

PREDICTION_BAND_LABEL = "95% prediction"
CONFIDENCE_BAND_LABEL = "95% confidence"

ScaleOption = Literal["auto", "linear", "log"]


@dataclass(frozen=True, eq=False)
class Axis:
    label: str
    values: Array
    scale_option: ScaleOption = "auto"

    @property
    def is_logarithmic(self) -> bool:
        """By default, whether the values span decades and would be crowded at the low end of a linear axis."""
        positive = self.values[self.values > 0]
        if self.scale_option != "auto" or not len(positive) or self.values.min() < 0:
            return self.scale_option == "log" and bool(self.values.any())
        low, median, high = np.quantile(positive, [0, 0.5, 1])
        is_dilution_series = high > MIN_DILUTION_RATIO * low and len(np.unique(positive)) <= MAX_DILUTION_LEVELS
        spans_decades = high > LOG_RATIO_TO_MINIMUM * low and high > LOG_RATIO_TO_MEDIAN * median
        return bool(spans_decades and (len(positive) == len(self.values) or is_dilution_series))

    @property
    def linear_threshold(self) -> float | None:
        """The power of ten below which a logarithmic axis is linear, to make room for zero. None if it needs none."""
        if not self.is_logarithmic or self.values.min() > 0:
            return None
        return float(10 ** np.floor(np.log10(np.abs(self.values[self.values != 0]).min())))

    def transform(self, values: Array) -> Array:
        """Return positions for `values` that are about evenly spaced on the axis."""
        if (threshold := self.linear_threshold) is not None:
            return np.arcsinh(values / threshold)
        return np.log(values) if self.is_logarithmic else values

    def create_grid(self) -> Array:
        """Return values across the axis that are about evenly spaced on it."""
        low, high = self.values.min(), self.values.max()
        if (threshold := self.linear_threshold) is not None:
            start, stop = self.transform(np.array([low, high]))
            return np.asarray(threshold * np.sinh(np.linspace(start, stop, GRID_POINT_COUNT)))
        return (np.geomspace if self.is_logarithmic else np.linspace)(low, high, GRID_POINT_COUNT)


class Curve(NamedTuple):
    x: Array
    y: Array


class Band(NamedTuple):
    x: Array
    low: Array
    high: Array
    label: str
    series_index: int | None = None


@dataclass(frozen=True, eq=False)
class Panel:
    x: Axis
    y: Axis
    curves: Sequence[Curve] = ()  # one, or one per series
    curve_label: str = ""
    bands: Sequence[Band] = ()
    series_labels: Sequence[str] = ()
    is_residual: bool = False

    # One element per point, or one value for all.
    series_indices: Indices | int = 0
    outlier_mask: Mask | bool = False
    censoring: Indices | int = 0  # -1 if y is a detection limit that the value is below, 1 if above
    errors: Array | None = None
    x_errors: Array | None = None

    def select_drawable_points(self) -> "Panel":
        """Return the panel with its finite points, sampled down to `MAX_POINTS` plus the outliers."""
        indices = np.flatnonzero(np.isfinite(self.x.values) & np.isfinite(self.y.values))
        if not len(indices):
            raise InputError(f"No row has both {self.x.label!r} and {self.y.label!r}.")
        if len(indices) > MAX_POINTS:
            outliers = indices[np.broadcast_to(self.outlier_mask, len(self.x.values))[indices]]
            indices = np.union1d(np.random.default_rng(0).choice(indices, MAX_POINTS, replace=False), outliers)
        names = ("series_indices", "outlier_mask", "censoring", "errors", "x_errors")
        per_point: dict[str, Any] = {name: getattr(self, name) for name in names}
        return replace(
            self,
            x=replace(self.x, values=self.x.values[indices]),
            y=replace(self.y, values=self.y.values[indices]),
            **{name: values[indices] for name, values in per_point.items() if np.ndim(values)},
        )
