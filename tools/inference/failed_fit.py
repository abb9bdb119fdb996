"""Recognise a fit that explains nothing, whose standard errors would describe a meaningless local minimum."""

import math

import numpy as np

from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.statistics.fitted_model import FittedModel

MIN_FAILED_NMSE = 0.8  # a better fit explains something, however few the rows
# Far below the usual 5%, since the best of many local minima explains a part of pure noise.
SIGNIFICANCE_LEVEL = 1e-4
MIN_EXCESS_DEVIANCE = 9.0  # over that of the mean, at which a linear form is refuted


def describe_failed_fit(model: FittedModel) -> str | None:
    """Return why `model` explains nothing, or None. A slope that is zero within its error is a valid result."""
    noise_scale, y = model.noise_scale[model.inlier_mask], model.problem.y[model.inlier_mask]
    if not (noise_scale > 0).all() or model.degrees_of_freedom < 1 or not len(model.parameters.vector):
        return None
    weights = (noise_scale.min() / noise_scale) ** 2
    residual = y - model.predicted[model.inlier_mask]
    nmse = float(weights @ residual**2 / (weights @ (y - np.average(y, weights=weights)) ** 2))
    if not nmse > MIN_FAILED_NMSE:
        return None
    from scipy.special import fdtrc

    added_count = max(len(model.parameters.vector) - 1, 1)
    p_value = fdtrc(
        added_count, model.degrees_of_freedom, max(1 / nmse - 1, 0) * model.degrees_of_freedom / added_count
    )
    if len(y) * math.log(nmse) < MIN_EXCESS_DEVIANCE and (p_value < SIGNIFICANCE_LEVEL or _is_linear(model)):
        return None
    return (
        f"This fit explains nothing: it is {'worse' if nmse > 1 else 'no better'} than the mean of {model.target}, so "
        "its constants have no error bars. Check the equation, and any starting values and bounds."
    )


def _is_linear(model: FittedModel) -> bool:
    values = model.parameters.get_group_values(0)
    first, second = (
        evaluate_with_jacobian(model.template, {**model.problem.inputs, **point}, list(values))[1]
        for point in (values, {name: 1.1 * value + 0.1 for name, value in values.items()})
    )
    return bool(np.allclose(first, second, rtol=1e-9, atol=0))
