"""Goodness of fit: NMSE, accuracy, and the digits that preserve them."""

import math

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError, parse

MAX_NMSE = 100.0
MAX_DIGITS = 17
DISPLAY_DIGITS_ROW_COUNT = 512  # a sample of this size is enough for `count_display_digits`


def nmse(y: Array, predicted: Array) -> float:
    """Return the mean squared error of `predicted` over the variance of `y`: MAX_NMSE if larger or not finite."""
    with np.errstate(all="ignore"):
        scale = np.abs(y).max() or 1.0  # squares of very large or small targets would overflow
        error = np.mean(((predicted - y) / scale) ** 2)
        ratio = 0.0 if error == 0 else float(error / np.var(y / scale))
    return ratio if ratio < MAX_NMSE else MAX_NMSE


def evaluate_nmse(equation: Equation, problem: Problem) -> float:
    """Return the NMSE of `equation` on `problem`."""
    return nmse(problem.y, equation(problem.inputs))


def is_accurate(y: Array, predicted: Array, tolerance: float, trim: float = 0.0) -> bool:
    """Return True if `predicted` is finite, and within the relative `tolerance` of `y` on all but a fraction `trim`."""
    with np.errstate(all="ignore"):
        miss_count = np.count_nonzero(np.abs(predicted - y) > tolerance * np.abs(y))
    return bool(np.isfinite(predicted).all() and miss_count <= math.floor(trim * len(y) + 1e-9))


def count_display_digits(equation: Equation, problem: Problem) -> int:
    """Return the fewest significant digits that change the NMSE of `equation` on `problem` by at most 1%."""
    full_nmse = evaluate_nmse(equation, problem)
    tolerance = 0.01 * full_nmse + 1e-28  # the second term is floating-point rounding
    min_digits = int(-math.log10(tolerance) / 2) - 2  # fewer suffice only for round numbers, which print short anyway
    for digits in range(max(2, min_digits), MAX_DIGITS):
        try:
            if abs(evaluate_nmse(parse(equation.text(digits), equation.variables), problem) - full_nmse) <= tolerance:
                return digits
        except EquationError:  # rounding has made two numbers cancel in a divisor
            continue
    return MAX_DIGITS
