"""The rounding of a column, which bounds its noise from below."""

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.statistics import thresholds

MAX_DIGITS = 12
SAMPLE_ROW_COUNT = 512


def compute_rounding_steps(y: Array) -> Array:
    """Return the place value of each last digit if `y` was rounded to fixed digits or decimals, or else zeros."""
    magnitudes = np.abs(y[y != 0])[:SAMPLE_ROW_COUNT]
    if not len(magnitudes):
        return np.zeros(len(y))
    exponents = np.floor(np.log10(magnitudes))
    shifted = magnitudes / 10.0**exponents * 10.0 ** np.arange(MAX_DIGITS)[:, None]
    is_integer = np.abs(shifted - np.rint(shifted)) < 1e-14 * shifted
    if not is_integer.any(axis=0).all():
        return np.zeros(len(y))
    mantissa_decimals = is_integer.argmax(axis=0)
    last_digit_exponents = np.floor(np.log10(np.maximum(np.abs(y), magnitudes.min()))) - mantissa_decimals.max()
    steps: Array = 10.0 ** np.maximum(last_digit_exponents, (exponents - mantissa_decimals).min())
    return steps


def is_rounding_error(residual: Array, steps: Array) -> bool:
    """Return True if rounding to `steps` explains `residual`. On a grid, rounding errors look like a lack of fit."""
    is_within_step = (np.abs(residual) < steps).all()
    return bool(is_within_step and np.mean((residual / steps) ** 2) < thresholds.MAX_ROUNDING_MEAN_SQUARE)
