"""Tests of whether a residual is noise."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.duplicates import hash_rows
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.ranks import compute_rank_scores, find_nearest_neighbors

BIN_COUNTS = (3, 6, 16, 48)
MIN_ROWS_PER_BIN = 3
MAX_NEIGHBOR_ROWS = 512  # the neighbor search is quadratic


class BiasedRange(NamedTuple):
    """The range of a column in which the residual is most one-sided."""

    column: str
    low: float
    high: float
    is_underestimate: bool


def find_lack_of_fit(
    residual: Array, inputs: Mapping[str, Array], others: Mapping[str, Array], constant_count: int | None = None
) -> BiasedRange | None:
    """Return where the weighted `residual` is most biased, or None if it looks like noise.

    Its ranks are compared between bins of each of the `inputs` and `others`, and between neighbors in the `inputs`.
    Given the fit's `constant_count`, replicates are compared with their pure error too.
    """
    scores, row_count = compute_rank_scores(residual), len(residual)
    bin_counts = [count for count in BIN_COUNTS if count * MIN_ROWS_PER_BIN <= row_count] or [2]
    tests = []
    for name, column in {**inputs, **others}.items():
        ranks = np.searchsorted(np.sort(column), column)  # equal values share a bin
        tests += [_compare_bins(scores, name, column, ranks * count // row_count) for count in bin_counts]
    p_value, biased_range = min(tests)
    if p_value * len(tests) < thresholds.LACK_OF_FIT_SIGNIFICANCE:
        return biased_range
    if constant_count is not None and _exceeds_pure_error(residual, inputs, constant_count):
        return biased_range
    sample = np.linspace(0, row_count - 1, min(row_count, MAX_NEIGHBOR_ROWS)).astype(int)
    neighbors = find_nearest_neighbors(np.array([column[sample] for column in inputs.values()]))
    return biased_range if has_neighbor_correlation(residual[sample], neighbors) else None


def has_neighbor_correlation(residual: Array, neighbors: Indices) -> bool:
    """Return True if the rank of each row's `residual` is significantly correlated with those of its `neighbors`."""
    scores = compute_rank_scores(residual)
    z_score = (scores[:, None] * scores[neighbors]).mean() * np.sqrt(neighbors.size / 2)
    return bool(z_score > thresholds.NEIGHBOR_CORRELATION_Z_SCORE)


def has_autocorrelation(residual: Array) -> bool:
    """Return True if successive values of `residual` are significantly correlated."""
    z_score = residual[1:] @ residual[:-1] / (residual @ residual + 1e-300) * np.sqrt(len(residual))
    return not z_score < thresholds.AUTOCORRELATION_Z_SCORE


def has_sign_bias(residual: Array) -> bool:
    """Return True if significantly more of `residual` has one sign than the other."""
    return bool(abs(np.sign(residual).sum()) > thresholds.AUTOCORRELATION_Z_SCORE * np.sqrt(len(residual)))


def has_heavy_tails(residual: Array) -> bool:
    """Return True if a few rows hold nearly all of `residual`, as they do near a pole that an equation lacks."""
    errors = np.abs(residual)
    return bool(errors.max() > thresholds.HEAVY_TAIL_RATIO * np.median(errors))


def exceeds_given_sigma(sigma_ratio: float, degrees_of_freedom: int) -> bool:
    """Return True if errors of `sigma_ratio` times the given sigma fail a chi-square test on `degrees_of_freedom`."""
    from scipy.special import chdtrc

    count = max(degrees_of_freedom, 1)
    is_significant = chdtrc(count, count * sigma_ratio * sigma_ratio) < thresholds.SIGMA_SIGNIFICANCE
    return bool(sigma_ratio > thresholds.MAX_SIGMA_RATIO and is_significant)


def _exceeds_pure_error(residual: Array, inputs: Mapping[str, Array], constant_count: int) -> bool:
    """Return True if the means of replicates miss the curve by more than their own scatter allows (an F-test)."""
    from scipy.special import fdtrc

    _, points, sizes = np.unique(hash_rows(inputs.values()), return_inverse=True, return_counts=True)
    means = np.bincount(points, residual) / sizes
    misfit_count, pure_count = len(sizes) - constant_count, len(residual) - len(sizes)
    pure_squares = float(np.sum((residual - means[points]) ** 2))
    if misfit_count < 1 or pure_count < 2 or not pure_squares:
        return False
    f_statistic = float(sizes @ means**2) / misfit_count / (pure_squares / pure_count)
    return bool(fdtrc(misfit_count, pure_count, f_statistic) < thresholds.LACK_OF_FIT_SIGNIFICANCE)


def _compare_bins(scores: Array, name: str, column: Array, bins: Indices) -> tuple[float, BiasedRange]:
    """Return the p-value of a one-way analysis of variance of `scores` across `bins`, and the most biased bin."""
    from scipy.special import fdtrc

    sizes = np.bincount(bins)
    biases = np.bincount(bins, scores) / np.sqrt(np.maximum(sizes, 1))
    between_squares, between_count = float(biases @ biases), int(np.count_nonzero(sizes)) - 1
    within_squares, within_count = len(scores) - between_squares, len(scores) - between_count - 1
    p_value = 1.0
    if between_count and within_count and within_squares > 0:
        f_statistic = between_squares / between_count / (within_squares / within_count)
        p_value = float(fdtrc(between_count, within_count, f_statistic))
    worst_bin = np.where(sizes, np.abs(biases), -math.inf).argmax()
    values = column[bins == worst_bin]
    return p_value, BiasedRange(name, float(values.min()), float(values.max()), bool(biases[worst_bin] > 0))
