"""A global fit: one given template for all groups, with the constants that the user names shared."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit, fit_constants
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.grouped.grouped_data import GroupedData
from lawsmith.tools.grouped.grouped_fit import fit_one_group
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.joint_fit import JointFit, JointProblem, fit_jointly
from lawsmith.tools.statistics.likelihood import Likelihood
from lawsmith.tools.statistics.noise_model import fit_noise_model_to_sigma

THOROUGH_GROUP_COUNT = 2  # the largest groups, whose group_fit best constants are starts for all the others


def fit_globally(
    pooled: Fit,
    data: GroupedData,
    likelihood: Likelihood,
    shared_names: Collection[str],
    bounds: Mapping[str, tuple[float, float]],
    seed: int,
) -> JointFit:
    """Return the best joint fit, from the pooled constants and from each group's group_fit.

    Args:
        pooled: the template fitted to all rows of `data` at once, with every constant shared.
        data: the groups.
        likelihood: of the rows of `data`.
        shared_names: the constants that stay shared.
        bounds: of the constants, for every group.
        seed: of the random starts.
    """
    values = {name: pooled.values[name] for name in pooled.jacobian}  # the others are fixed, or integer exponents
    template = pooled.template.substitute({name: value for name, value in pooled.values.items() if name not in values})
    bounds = {name: interval for name, interval in bounds.items() if name in values}
    model = replace(ParametricModel.from_values(template, values), bounds=bounds)
    group_weights = np.split(pooled.weights, data.edges[1:-1])
    groups = list(zip(data.group_problems, group_weights, strict=True))

    # The pooled constants can be far from every group's, as they are for waves of different frequencies.
    starts = [values]
    for problem, weights in sorted(groups, key=lambda pair: -pair[0].rows)[:THOROUGH_GROUP_COUNT]:
        with suppress(InputError):  # too few rows
            group_fit = fit_constants(template, problem, bounds=bounds, weights=weights, seed=seed, thorough=True)
            starts.append(dict(group_fit.values))

    joint_problem, fits = JointProblem.from_rows(data.problem, likelihood, data.group_indices), []
    for index, start in enumerate(starts):
        separate_values = [fit_one_group(template, *group, start, seed, bounds=bounds) for group in groups]
        for group_values in [separate_values] if index else [separate_values, [values] * len(groups)]:
            arrays = {name: np.array([item[name] for item in group_values]) for name in values}
            arrays |= {name: np.median(arrays[name], keepdims=True) for name in values if name in shared_names}
            fits.append(fit_jointly(joint_problem, replace(model, values=arrays)))
    best = None
    for fit in filter(None, fits):  # ties go to the pooled start, which keeps equivalent constants alike across groups
        best = fit if best is None or fit.deviance < best.deviance - 1e-3 else best
    if best is None:
        raise InputError(f"{template} has no finite likelihood at any start that was tried. Give starting values.")
    return best


def build_global_model(fit: JointFit, problem: Problem, group_labels: tuple[str, ...]) -> FittedModel:
    """Return the model of `fit`, which is of one template to the rows of `problem`, in groups with `group_labels`."""
    likelihood, group_indices = fit.problem.likelihood, fit.problem.group_indices
    noise_std = fit.noise_std if math.isfinite(fit.noise_std) else 0.0
    if problem.sigma is None:
        noise_model = likelihood.noise_model.rescale(noise_std * float(np.median(likelihood.row_scale)))
    else:
        noise_model = fit_noise_model_to_sigma(problem.sigma, fit.predicted)
    return FittedModel(
        parameters=fit.model,
        covariance=fit.compute_covariance(),
        noise_models=(noise_model,) * len(group_labels),
        degrees_of_freedom=fit.degrees_of_freedom,
        problem=problem,
        predicted=fit.predicted,
        noise_scale=noise_std * fit.row_scale,
        inlier_mask=np.ones(problem.rows, bool),
        has_known_scale=likelihood.has_known_scale,
        group_labels=group_labels,
        group_indices=group_indices,
    )
