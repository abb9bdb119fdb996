"""Decide whether a target in °C or °F follows its law on the absolute scale, as T = a*P**(1/4) does in kelvin.

The target may instead be a temperature difference, or follow a law with an offset of its own. Converting those would
leave a spurious 273.15 in the equation. A short search under each interpretation decides.
"""

import numpy as np

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit, fit_constants
from lawsmith.tools.fitting.parameters import free_constants
from lawsmith.tools.preparation.pilot_search import PILOT_ROW_COUNT, run_pilot_search
from lawsmith.tools.statistics.description_length import compute_description_length

MIN_NMSE = 1e-20  # below this, fits differ by rounding error only

# In twice the log likelihood.
MIN_OFFSET_DEVIANCE = 9.0  # three standard errors
MIN_DESCRIPTION_LENGTH_GAIN = 2.0  # in a tie the target stays as it is


def is_absolute_scale_supported(absolute: Problem, unconverted: Problem, offset: float) -> bool:
    """Return whether the data favours the absolute scale for the target.

    Args:
        absolute: the problem with the target in kelvin.
        unconverted: the same problem with the target as it is.
        offset: the kelvin that the conversion added.
    """
    absolute, unconverted = absolute.sample_rows(PILOT_ROW_COUNT, 0), unconverted.sample_rows(PILOT_ROW_COUNT, 0)
    if (pilot := _fit_pilot_equation(absolute)) is None:
        return False
    fit, length = pilot
    # A form with an additive constant, or one like a*x**0.003, fits any offset, so it is no evidence for this one.
    if _compute_offset_deviance(fit, offset) < MIN_OFFSET_DEVIANCE:
        return False
    alternative = _fit_pilot_equation(unconverted)
    return alternative is None or length + MIN_DESCRIPTION_LENGTH_GAIN < alternative[1]


def _fit_pilot_equation(problem: Problem) -> tuple[Fit, float] | None:
    """Return the best equation, refitted, and a description length that ignores the target's scale and offset."""
    if (candidate := run_pilot_search(problem)) is None:
        return None
    template, values = free_constants(candidate.equation).extract_constants()
    weights = np.ones(problem.rows) if problem.sigma is None else problem.sigma**-2
    try:
        fit = fit_constants(template, problem, start=values, weights=weights)
    except InputError:
        return None
    loss = max(fit.rss / _compute_total_sum_of_squares(fit), MIN_NMSE)
    return fit, float(compute_description_length(loss, problem.rows, candidate.constant_count, candidate.prior_cost))


def _compute_offset_deviance(fit: Fit, offset: float) -> float:
    """Return the deviance that adding `offset` to the target would cost after a linearised refit."""
    shift = offset * np.sqrt(fit.weights)
    if fit.jacobian:
        jacobian = np.column_stack([column / (np.linalg.norm(column) or 1.0) for column in fit.jacobian.values()])
        shift -= jacobian @ np.linalg.lstsq(jacobian, shift)[0]
    return float(shift @ shift) * fit.problem.rows / max(fit.rss, MIN_NMSE * _compute_total_sum_of_squares(fit))


def _compute_total_sum_of_squares(fit: Fit) -> float:
    return float(fit.weights @ (fit.problem.y - np.average(fit.problem.y, weights=fit.weights)) ** 2)
