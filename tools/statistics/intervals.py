"""Prediction and confidence intervals from the mixture over forms, each by the delta method."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.assessment import Uncertainty
from lawsmith.tools.statistics.covariance import compute_column_norms
from lawsmith.tools.statistics.noise_model import NoiseModel

MAX_QUANTILE_STEPS = 60
QUANTILE_TOLERANCE = 1e-2  # of the probability outside the interval, before the last step


class Intervals(NamedTuple):
    """One value per row. The limits are NaN where the equation is undefined or the noise is unknown."""

    low: Array  # the prediction interval of a new measurement
    high: Array
    curve_low: Array  # the confidence interval of the law itself
    curve_high: Array
    outside: Mask  # whether some input is outside the range of the data
    across_pole: Mask  # whether a pole lies between the row and all of the data


class PredictionErrors(NamedTuple):
    predicted: Array
    curve_std: Array  # from the covariance of the constants
    noise_std: Array  # of a new measurement


def compute_critical_value(level: float, degrees_of_freedom: int | None) -> float:
    """Return the two-sided quantile at `level` of Student's t, or of the normal if `degrees_of_freedom` is None.

    It is NaN with no degree of freedom.
    """
    from scipy.special import ndtri, stdtrit

    probability = (1 + level) / 2
    return float(ndtri(probability) if degrees_of_freedom is None else stdtrit(degrees_of_freedom, probability))


def compute_prediction_errors(
    template: Equation,
    values: Mapping[str, float],
    covariance_factor: Array,
    noise_model: NoiseModel,
    columns: Mapping[str, Array],
) -> PredictionErrors:
    """Return predictions with their standard deviations.

    Args:
        template: the equation, with named constants.
        values: the constants, in the order of the columns of `covariance_factor`.
        covariance_factor: see `Covariance.factor`.
        noise_model: of a new measurement.
        columns: the inputs at which to predict.
    """
    predicted, jacobian = evaluate_with_jacobian(template, {**columns, **values}, list(values))
    with np.errstate(all="ignore"):
        curve_std = compute_column_norms(covariance_factor @ jacobian)
        return PredictionErrors(predicted, curve_std, noise_model.compute_scale(predicted))


def compute_intervals(uncertainty: Uncertainty, columns: Mapping[str, Array], level: float) -> Intervals:
    """Return the intervals at confidence `level` for the inputs in `columns`, from a stored `uncertainty`."""
    variables, noise = tuple(uncertainty.ranges), uncertainty.noise
    values = {name: estimate.value for name, estimate in uncertainty.constants.items()}
    selected = _predict_stored(uncertainty.template, variables, values, uncertainty.shifts, noise, columns)
    distance, across_pole = np.zeros(len(selected.predicted)), np.zeros(len(selected.predicted), bool)
    for name, (least, most) in uncertainty.ranges.items():  # beyond the data, in units of its range
        distance = np.fmax(distance, np.maximum(least - columns[name], columns[name] - most) / (most - least or 1.0))
    for text, is_positive in uncertainty.divisors.items():
        divisor = parse(text, variables)({**columns, **values})
        across_pole |= divisor <= 0 if is_positive else divisor >= 0

    # A form whose inputs are not all given counts as unseen. Those forms are the selected one with a wider error.
    known = [other for other in uncertainty.components if columns.keys() >= set(other.inputs)]
    errors = [_predict_stored(c.template, c.inputs, c.values, c.covariance_factor, c.noise, columns) for c in known]
    weights = [other.probability for other in known]
    selected_weight = 1 - uncertainty.unseen_probability - sum(other.probability for other in uncertainty.components)
    if (unseen_weight := 1 - selected_weight - sum(weights)) > 1e-3:
        inflation = thresholds.UNSEEN_ERROR_FACTOR + thresholds.UNSEEN_EXTRAPOLATION_FACTOR * distance
        errors.append(selected._replace(curve_std=selected.curve_std * inflation))
        weights.append(unseen_weight)
    means, curve_stds, noise_stds = (np.array(part) for part in zip(selected, *errors, strict=True))
    weights.insert(0, max(selected_weight, 0.0))

    center = np.where(np.isfinite(selected.predicted), selected.predicted, np.nan)
    critical_value = compute_critical_value(level, uncertainty.freedom)
    with np.errstate(all="ignore"):
        low, high = find_mixture_limits(means, critical_value * np.hypot(curve_stds, noise_stds), weights, level)
        curve_low, curve_high = find_mixture_limits(means, critical_value * curve_stds, weights, level)
    if noise.kind == "poisson":  # Cornish and Fisher's correction for skewness
        shift = noise.dispersion * (critical_value**2 - 1) / 6
        low, high = low + shift * (low > 0), high + shift
    limits = (
        np.minimum(low, center),
        np.maximum(high, center),
        np.minimum(curve_low, center),
        np.maximum(curve_high, center),
    )
    low, high, curve_low, curve_high = (np.clip(limit, *noise.support) for limit in limits)
    return Intervals(low, high, curve_low, curve_high, distance > 0, across_pole)


def _predict_stored(
    template: str,
    variables: Sequence[str],
    values: Mapping[str, float],
    covariance_factor: list[list[float]],
    noise_model: NoiseModel,
    columns: Mapping[str, Array],
) -> PredictionErrors:
    factor = np.reshape(covariance_factor, (len(covariance_factor), len(values)))
    return compute_prediction_errors(parse(template, variables), values, factor, noise_model, columns)


def find_mixture_limits(means: Array, margins: Array, weights: Sequence[float], level: float) -> tuple[Array, Array]:
    """Return the central interval of a mixture of normals, whose own are the (component, row) `means` +- `margins`."""
    if len(weights) == 1:
        return means[0] - margins[0], means[0] + margins[0]
    is_defined = np.isfinite(means + margins)  # elsewhere the first component stands in
    means, margins = np.where(is_defined, means, means[0]), np.where(is_defined, margins, margins[0])
    unit = np.where(margins[0] > 0, margins[0], margins.max(axis=0) + 1e-300)
    offsets, stds = (means - means[0]) / unit, margins / unit / compute_critical_value(level, None) + 1e-12
    low, high = (_find_mixture_quantile(sign * offsets, stds, np.asarray(weights), level) for sign in (-1, 1))
    return means[0] - unit * low, means[0] + unit * high


def _find_mixture_quantile(means: Array, stds: Array, weights: Array, level: float) -> Array:
    """Return the upper limit at `level` by Newton's method, with bisection wherever a step leaves the bracket."""
    from scipy.special import ndtr

    own_limits = means + compute_critical_value(level, None) * stds
    limits: Array = own_limits[weights.argmax()].copy()
    rows, below, above = np.arange(len(limits)), own_limits.min(axis=0), own_limits.max(axis=0)
    for _ in range(MAX_QUANTILE_STEPS):
        current = limits[rows]
        z_scores = (current - means[:, rows]) / stds[:, rows]
        excess = weights @ ndtr(z_scores) - (1 + level) / 2
        density = weights @ (np.exp(-(z_scores**2) / 2) / stds[:, rows]) / math.sqrt(2 * math.pi)
        below, above = np.where(excess > 0, below, current), np.where(excess > 0, current, above)
        newton = current - excess / density
        middle = np.sinh((np.arcsinh(below) + np.arcsinh(above)) / 2)  # one component may be very far away
        is_open = (np.abs(excess) > QUANTILE_TOLERANCE * (1 - level)) & (above - below > 1e-7 * np.abs(current))
        limits[rows] = np.where((below <= newton) & (newton <= above), newton, np.where(is_open, middle, current))
        rows, below, above = rows[is_open], below[is_open], above[is_open]
        if not len(rows):
            break
    return limits
