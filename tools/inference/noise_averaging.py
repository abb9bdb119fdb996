"""Intervals of the constants that allow for the choice of the noise model, which a small table leaves open."""

from collections.abc import Mapping

import numpy as np

from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.intervals import compute_critical_value, find_mixture_limits
from lawsmith.tools.statistics.noise_model import NoiseModel

LEVEL = 0.95


def compute_averaged_limits(
    model: FittedModel, other_noise_models: Mapping[NoiseModel, float]
) -> dict[str, tuple[float, float]]:
    """Return the limits of each constant of `model` over its own and `other_noise_models`, with their probabilities.

    The model is refitted under each by one Gauss-Newton step. A constant with no finite limits is left out.
    """
    problem, values, rows = model.problem, model.parameters.get_group_values(0), model.inlier_mask
    predicted, jacobian = evaluate_with_jacobian(model.template, {**problem.inputs, **values}, list(values))
    means, standard_errors = [np.array(list(values.values()))], [model.covariance.standard_errors]
    with np.errstate(all="ignore"):
        for noise_model in other_noise_models:
            scale = noise_model.compute_scale(predicted[rows])
            weighted, residual = jacobian[:, rows] / scale, (problem.y - predicted)[rows] / scale
            covariance = Covariance.from_jacobian(weighted)
            step = covariance.factor.T @ (covariance.factor @ (weighted @ residual))
            means.append(means[0] + step)
            noise_std = np.linalg.norm(residual - step @ weighted) / np.sqrt(model.degrees_of_freedom)
            standard_errors.append(covariance.standard_errors * noise_std)
        margins = compute_critical_value(LEVEL, model.degrees_of_freedom) * np.array(standard_errors)
        weights = [1 - sum(other_noise_models.values()), *other_noise_models.values()]
        lows, highs = find_mixture_limits(np.array(means), margins, weights, LEVEL)
    limits = zip(values, lows.tolist(), highs.tolist(), strict=True)
    return {name: (low, high) for name, low, high in limits if np.isfinite(high - low)}
