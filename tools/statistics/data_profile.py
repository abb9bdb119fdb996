"""How values depend on each input: trends, periods, binned means and power laws. These summaries reveal no row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.periodogram import compute_spectrum
from lawsmith.tools.statistics.ranks import compute_centered_ranks

POLYNOMIAL_DEGREE = 3  # of the trend curve
MIN_CYCLES = 3
MAX_CYCLES = 60
OVERSAMPLING = 8
MIN_TURNING_CHI_SQUARE = 9.0
MAX_BIN_COUNT = 8
MIN_ROWS_PER_BIN = 3  # so that no mean discloses a row

Trend = Literal["rises", "falls", "peaks", "dips", "winds"]


@dataclass(frozen=True)
class InputProfile:
    trend: Trend | None
    share: float  # of the variance of the ranks that the trend explains
    period: float | None


class PowerLaw(NamedTuple):
    slopes: dict[str, float]  # of a multiple regression of log|y| on the logarithms of the positive inputs
    share: float  # of the variance of log|y| that it explains


class Replicates(NamedTuple):
    point_count: int  # distinct combinations of the inputs
    standard_deviation: float  # of the target between rows with the same inputs


def profile_inputs(inputs: Mapping[str, Array], values: Array) -> dict[str, InputProfile]:
    """Return a profile for each of the `inputs` along which the ranks of `values` have a trend or a period."""
    row_count = len(values)
    if row_count < thresholds.MIN_PROFILE_ROW_COUNT or values.min() == values.max():
        return {}
    ranks = compute_centered_ranks(values)
    bases = {name: np.vander(compute_centered_ranks(x), POLYNOMIAL_DEGREE + 1) for name, x in inputs.items()}
    residual = ranks - _project_onto(np.hstack(list(bases.values())), ranks)
    profiles = {}
    for name, x in inputs.items():
        curve = _project_onto(bases[name], ranks)
        share = float(curve.var() / ranks.var())
        is_significant = row_count * share > min(thresholds.MIN_TREND_CHI_SQUARE, 0.75 * row_count)
        trend = _classify_trend(curve[order := x.argsort(kind="stable")], ranks[order]) if is_significant else None
        period = _find_period(x, residual) if residual.var() > 1e-3 * ranks.var() else None
        if trend or period:
            profiles[name] = InputProfile(trend, share, period)
    return profiles


def compute_binned_means(x: Array, values: Array) -> list[tuple[float, float]]:
    """Return the means of `x` and of `values` in quantile bins of `x`. Equal values of `x` share a bin."""
    bin_count = min(MAX_BIN_COUNT, len(x) // MIN_ROWS_PER_BIN)
    bins = np.searchsorted(np.sort(x), x) * bin_count // len(x)
    masks = (bins == index for index in range(bin_count))
    return [(float(x[mask].mean()), float(values[mask].mean())) for mask in masks if mask.sum() >= MIN_ROWS_PER_BIN]


def summarise_replicates(problem: Problem) -> Replicates | None:
    """Return the scatter of `problem`'s target between rows with the same inputs, or None if few rows repeat."""
    points, indices = np.unique(np.transpose(list(problem.inputs.values())), axis=0, return_inverse=True)
    if (degrees_of_freedom := problem.rows - len(points)) < MIN_ROWS_PER_BIN:
        return None
    residual = problem.y - (np.bincount(indices, problem.y) / np.bincount(indices))[indices]
    return Replicates(len(points), float(np.sqrt(residual @ residual / degrees_of_freedom)))


def fit_power_law(problem: Problem) -> PowerLaw | None:
    """Return the log-log regression of `problem`, or None if its target changes sign or the fit is poor."""
    positive = {name: x for name, x in problem.inputs.items() if x.min() > 0}
    if not positive or problem.y.min() <= 0 <= problem.y.max() or problem.rows < 2 * (len(positive) + 1):
        return None
    design, log_y = np.log([*positive.values(), np.full(problem.rows, np.e)]).T, np.log(np.abs(problem.y))
    slopes = np.linalg.lstsq(design, log_y)[0]
    share = float((design @ slopes).var() / (log_y.var() or np.inf))
    power_law = PowerLaw(dict(zip(positive, slopes.tolist(), strict=False)), share)
    return power_law if share > thresholds.MIN_POWER_LAW_FRACTION else None


def _project_onto(basis: Array, values: Array) -> Array:
    projection: Array = basis @ np.linalg.lstsq(basis, values)[0]
    return projection


def _classify_trend(curve: Array, ranks: Array) -> Trend:
    """A polynomial `curve` overshoots a plateau, so it turns only if it fits `ranks` better than a monotone one."""
    from scipy.optimize import isotonic_regression

    rising, falling = (np.var(ranks - isotonic_regression(ranks, increasing=up).x) for up in (True, False))
    margin, ends = thresholds.MIN_TURNING_FRACTION * np.ptp(curve), curve[[0, -1]]
    has_peak, has_dip = curve.max() > ends.max() + margin, curve.min() < ends.min() - margin
    is_turn_significant = np.var(ranks - curve) * (1 + MIN_TURNING_CHI_SQUARE / len(ranks)) < min(rising, falling)
    if (has_peak or has_dip) and is_turn_significant:
        return "winds" if has_peak and has_dip else "peaks" if has_peak else "dips"
    return "rises" if rising < falling else "falls"


def _find_period(x: Array, values: Array) -> float | None:
    """Return the period of the highest peak in the periodogram of `values` along `x`, if it is significant."""
    max_cycles = min(MAX_CYCLES, len(np.unique(x)) / 2)  # higher frequencies are aliases
    if max_cycles <= 1:
        return None
    spectrum = compute_spectrum(x, values, max_cycles, OVERSAMPLING)[OVERSAMPLING:]
    fractions = 2 * np.abs(spectrum) ** 2 / (len(x) * (values @ values))
    span, cycles = float(np.ptp(x)), 1 + int(fractions.argmax()) / OVERSAMPLING
    # The residual of a steep trend peaks at a cycle or two, or in the tail of a skewed input.
    repeats_in_bulk = np.ptp(np.quantile(x, [0.25, 0.75])) * cycles > span * MIN_CYCLES / 2
    min_fraction = max(thresholds.MIN_PERIODIC_FRACTION, 1.2 * thresholds.MIN_TREND_CHI_SQUARE / len(x))
    return span / cycles if repeats_in_bulk and fractions.max() > min_fraction else None
