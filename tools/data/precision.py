"""The typical magnitude of a column, and the precision to which it was stored."""

import numpy as np

from lawsmith.tools.array_types import Array

ARITHMETIC_PRECISION = 3e-12  # the relative error that rounding in its evaluation and its fit leaves to an exact law
EXACT_DIGIT_COUNTS = range(7, 13)  # rounding to fewer significant digits is treated as noise
ROUNDING_AMPLIFICATION = 5  # the inputs' rounding errors add to the target's


def compute_typical_magnitude(column: Array) -> float:
    """Return the median magnitude of the nonzero values of `column`, negated if it has only values <= 0."""
    magnitudes = np.abs(column[column != 0])
    return (float(np.median(magnitudes)) if len(magnitudes) else 1.0) * (-1 if column.min() < 0 >= column.max() else 1)


def estimate_precision(y: Array) -> float:
    """Return the relative error of the target `y`, which may have been stored as float32 or to a fixed digit count."""
    y = np.abs(y[y != 0])
    with np.errstate(over="ignore"):
        is_float32 = bool((y.astype(np.float32) == y).all())
    mantissas = y / 10.0 ** np.floor(np.log10(y))

    def is_rounded_to(digits: int) -> bool:
        shifted = mantissas * 10.0 ** (digits - 1)
        return bool((np.abs(shifted - np.rint(shifted)) < 1e-3).all())

    if is_rounded_to(EXACT_DIGIT_COUNTS[0] - 1):
        return ARITHMETIC_PRECISION
    if is_float32:
        rounding = 2.0**-25
    else:
        rounding = next((10.0**-digits for digits in EXACT_DIGIT_COUNTS if is_rounded_to(digits)), 0.0)
    return max(ROUNDING_AMPLIFICATION * rounding, ARITHMETIC_PRECISION)
