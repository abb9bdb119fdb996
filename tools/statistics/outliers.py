"""Outlier detection. Outliers are few, distant and scattered; distant rows that are adjacent show a lack of fit."""

import math
from collections.abc import Sequence

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.noise_model import estimate_noise_scale, list_noise_models, stack_noise_scales

NORMAL_MEDIAN_ERROR = 0.6745  # the median absolute value of a standard normal variable


def compute_robust_z_scores(y: Array, predicted: Array, noise_scale: Array | None) -> Array:
    """Return each absolute error over a median-based standard deviation.

    Args:
        y: the target, of typical magnitude 1.
        predicted: the fitted values.
        noise_scale: of each row, up to a factor. If None, the noise model is selected by a robust likelihood.
    """
    scales = stack_noise_scales(list_noise_models(y), predicted) if noise_scale is None else noise_scale[None]
    with np.errstate(over="ignore"):
        errors = np.abs(y - predicted) / scales
        factors = np.median(errors, axis=1, keepdims=True) / NORMAL_MEDIAN_ERROR + 1e-30
        z_scores = np.minimum(errors / factors, 1e100)
    cutoff = thresholds.OUTLIER_CANDIDATE_Z_SCORE
    costs = np.minimum(z_scores, cutoff) ** 2 + 2 * np.log(np.maximum(z_scores, cutoff) * factors * scales)
    best: Array = z_scores[costs.sum(axis=1).argmin()]
    return best


def find_distant_rows(z_scores: Array, cutoff: float) -> Mask:
    """Return the rows whose `z_scores` exceed `cutoff`, limited to the largest allowed fraction of outliers."""
    max_count = int(thresholds.MAX_OUTLIER_FRACTION * len(z_scores))
    is_distant = z_scores > cutoff
    if is_distant.sum() > max_count:
        is_distant = z_scores > np.partition(z_scores, -max_count - 1)[-max_count - 1]
    return is_distant


def find_outliers(z_scores: Array, orderings: Sequence[Array], require_gap: bool = False) -> Mask:
    """Return the outlier mask.

    Args:
        z_scores: each row's absolute error in standard deviations.
        orderings: quantities along which the outliers must be scattered.
        require_gap: also require a gap between the outliers and the other errors, for when those are not noise.
    """
    is_distant = find_distant_rows(z_scores, math.sqrt(2 * math.log(len(z_scores)) + thresholds.OUTLIER_PENALTY + 1))
    if not is_distant.any():
        return is_distant
    descending = np.append(np.sort(z_scores[is_distant])[::-1], z_scores[~is_distant].max())
    is_cutoff = descending[:-1] > thresholds.OUTLIER_GAP_RATIO * descending[1:]
    is_cutoff[-1] |= not require_gap
    permutations = [np.argsort(ordering, kind="stable") for ordering in orderings]
    for cutoff in descending[:-1][is_cutoff][::-1]:
        mask: Mask = z_scores >= cutoff
        if not any(_is_clustered(mask[order], len(orderings)) for order in permutations):
            return mask
    return np.zeros(len(z_scores), bool)


def find_curve_inliers(
    y: Array, predicted: Array, noise_scale: Array | None = None, orderings: Sequence[Array] = ()
) -> Mask:
    """Return the inlier mask about a curve with many parameters: a spline, a trajectory or a grouped fit.

    Args:
        y: the measurements, in any unit.
        predicted: the curve at each measurement.
        noise_scale: of each row, up to a factor. If None, the noise model is selected by a robust likelihood.
        orderings: quantities along which the outliers must be scattered.
    """
    magnitude = float(np.abs(y).mean()) or 1.0
    relative_scale = None if noise_scale is None else noise_scale / np.median(noise_scale)
    z_scores = compute_robust_z_scores(y / magnitude, predicted / magnitude, relative_scale)
    z_scores *= np.abs(y - predicted) > thresholds.MIN_OUTLIER_STD_FRACTION * y.std()
    return ~find_outliers(z_scores / (1 + thresholds.OVERFITTED_ROW_COUNT / len(y)), orderings)


def estimate_curve_noise(
    y: Array,
    predicted: Array,
    given_sigma: Array | None,
    current_scale: Array | None,
    noise: str,
    orderings: Sequence[Array] = (),
) -> tuple[Array, Mask]:
    """Return the noise scale, up to a factor, and the inlier mask about a spline or a trajectory.

    Args:
        y: the measurements, in any unit.
        predicted: the curve at each measurement.
        given_sigma: the user's uncertainties, which are returned as the scale. If None, it is estimated on the inliers.
        current_scale: under which the outliers are found. If None, it is selected by a robust likelihood.
        noise: the user's option.
        orderings: quantities along which the outliers must be scattered.
    """
    inlier_mask = find_curve_inliers(y, predicted, current_scale, orderings)
    scale = estimate_noise_scale(y, predicted, inlier_mask, noise)[1] if given_sigma is None else given_sigma
    return scale, inlier_mask


def compute_outlier_cost(residual: Array, row_count: int) -> float:
    """Return the deviance of encoding the outliers' `residual` and their indices among `row_count` rows."""
    return float((2 * np.log(np.abs(residual) + 1e-300) + 2 * math.log(row_count) + thresholds.OUTLIER_PENALTY).sum())


def compute_quantile_deviance(errors: Array, row_count: float) -> float:
    """Return a deviance of `row_count` rows that ignores the largest absolute `errors`, and so the outliers."""
    return 2 * row_count * float(np.log(np.quantile(errors, 1 - thresholds.MAX_OUTLIER_FRACTION) + 1e-300))


def _is_clustered(mask: Mask, test_count: int) -> bool:
    """Return True if most rows in `mask` are adjacent to another, and that is significant among `test_count` tests."""
    count, pair_count = int(mask.sum()), int((mask[1:] & mask[:-1]).sum())
    if not pair_count or 2 * pair_count < count:
        return False
    log_p_value = pair_count * math.log(count * (count - 1) / len(mask)) - math.lgamma(pair_count + 1)
    return log_p_value < math.log(thresholds.OUTLIER_CLUSTER_SIGNIFICANCE / test_count)
