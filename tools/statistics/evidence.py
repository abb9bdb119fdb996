"""The evidence for a form: -2 log p(data | form), with its constants and the noise scale integrated out.

Laplace's approximation charges each constant for the range of values that it could have had, over the range that fits.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.precision import compute_typical_magnitude
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.covariance import compute_column_norms
from lawsmith.tools.statistics.likelihood import Likelihood, LikelihoodFit
from lawsmith.tools.statistics.noise_model import (
    BINOMIAL_NOISE,
    GIVEN_NOISE,
    POISSON_NOISE,
    NoiseModel,
    compute_deviance,
    is_binomial,
    list_noise_models,
    may_be_counts,
    stack_noise_scales,
)
from lawsmith.tools.statistics.rounding import compute_rounding_steps, is_rounding_error

TIME_NAME = re.compile(
    r"(?i)(^|[_\W])(t|time\w*|date\w*|(year|month|week|day|hour|minute|second|step)s?|elapsed)($|[_\W])"
    r"|[(\[](ms|s|min|h|yr)[)\]]"
)


class Evidence(NamedTuple):
    fit: LikelihoodFit
    length: float  # -2 log p(data | form, noise model) - 2 log p(noise model)
    constant_cost: float  # the part of it that the constants are charged
    dispersion: float  # of the errors, or with autocorrelation of their innovations
    has_known_scale: bool
    autocorrelation: float = 0.0


def compute_marginal_deviance(
    deviance: float, information: Array, row_count: float, dispersion: float | None, min_dispersion: float = 0.0
) -> tuple[float, float, float]:
    """Return -2 log of the marginal likelihood without its normalizer, the constants' part, and the dispersion.

    Args:
        deviance: at the optimum.
        information: the eigenvalues of the Fisher information at dispersion 1, in units of the constants' prior.
        row_count: the number of independent observations.
        dispersion: None if it is not known.
        min_dispersion: a lower limit on an estimated dispersion.
    """
    scale_cost = 0.0
    if dispersion is None:
        deviance = max(deviance, row_count * min_dispersion)
        rough = max(deviance / row_count, 1e-300)
        degrees_of_freedom = max(row_count - float(np.sum(information / (information + rough))), 0.5)
        dispersion = max(deviance / degrees_of_freedom, rough)
        scale_cost = math.log1p(degrees_of_freedom) + thresholds.UNKNOWN_SCALE_COST
    constant_cost = float(np.sum(np.log(information + dispersion) - math.log(dispersion)))
    constant_cost += thresholds.NON_IDENTIFIABLE_COST * np.count_nonzero(information < 0.1 * dispersion)
    length = deviance / dispersion + row_count * math.log(dispersion) + scale_cost + constant_cost
    return length, constant_cost, dispersion


def compute_prior_widths(values: Array, jacobian_norms: Array, target_spread: float) -> Array:
    """Return the prior standard deviation of each constant, which does not depend on the units.

    It is the larger of its magnitude in `values`, and the change that moves the weighted predictions by
    `target_spread`, given the `jacobian_norms`.
    """
    natural_widths = target_spread / np.where(jacobian_norms > 0, jacobian_norms, np.inf)
    return np.asarray(thresholds.PRIOR_WIDTH_FACTOR * np.maximum(np.abs(values), natural_widths))


def compute_joint_information(model: ParametricModel, normal_matrix: Array, relative_norms: Array) -> Array:
    """Return the eigenvalues of `normal_matrix` in units of the prior of `model`, or infinities if it overflows.

    A constant's values by group are drawn from one distribution, so each group pays for their spread, and not for the
    whole range of the constant. `relative_norms` has, for each value of `model`, the norm of the
    predictions' derivative by it over the spread of the target.
    """
    prior_factor = np.zeros_like(normal_matrix)
    with np.errstate(all="ignore"):
        for name, indices in model.vector_indices.items():
            values, norm = model.values[name], np.linalg.norm(relative_norms[indices], axis=0, keepdims=True)
            width, std = compute_prior_widths(np.abs(values).mean(keepdims=True), norm, 1.0)[0], values.std()
            common = (np.hypot(std, width * np.sqrt(len(values))) - std) / len(values)
            prior_factor[np.ix_(indices, indices)] = std * np.eye(len(values)) + common
        information = prior_factor @ normal_matrix @ prior_factor
    if not np.isfinite(information).all():
        return np.full(len(information), np.inf)
    return np.asarray(np.maximum(np.linalg.eigvalsh(information), 0))


def compute_weighted_spread(y: Array, scale: Array) -> float:
    """Return the norm of `y` about its weighted mean, in units of each row's `scale`."""
    weights = (scale.min() / scale) ** 2
    return float(compute_column_norms((y - weights @ y / weights.sum()) / scale))


def check_noise_option(problem: Problem) -> None:
    """Raise InputError if the target of `problem` cannot have the noise that the user named."""
    y, noise = problem.y, problem.noise
    if noise in ("poisson", "binomial") and problem.sigma is not None:
        raise InputError(f"--noise {noise} sets each row's uncertainty, and so does --sigma. Leave one out.")
    if noise == "poisson" and y.min() < 0:
        raise InputError(f"--noise poisson needs counts, but {problem.target} holds {y.min():g}.")
    if noise == "binomial" and not 0 <= y.min() <= y.max() <= 1:
        raise InputError(
            f"--noise binomial needs outcomes or proportions from 0 to 1, but {problem.target} ranges from "
            f"{y.min():g} to {y.max():g}. Divide the successes by the trials."
        )


@dataclass(frozen=True, eq=False)
class Observations:
    """The rows on which forms are compared, and the noise models that they could have."""

    problem: Problem
    row_scale: Array | float = 1.0  # see `Likelihood`; the problem's sigma replaces it

    @cached_property
    def is_binomial(self) -> bool:
        return self.problem.sigma is None and is_binomial(self.problem.y, self.problem.noise)

    @cached_property
    def may_be_counts(self) -> bool:
        return self.problem.sigma is None and may_be_counts(self.problem.y, self.problem.noise)

    @cached_property
    def informative_count(self) -> int:
        """The number of rows, with all that share the most common value counted once."""
        return self.problem.rows - int(self._value_counts.max()) + 1

    @cached_property
    def has_inflated_mode(self) -> bool:
        """Whether one value of the target, often 0, is far more common than any other."""
        counts = self._value_counts
        is_modal = counts == counts.max()
        return bool(counts.max() > 2 * counts[~is_modal].max(initial=1) and is_modal.sum() == counts.max())

    @cached_property
    def rounding_steps(self) -> Array:
        return compute_rounding_steps(self.problem.y)

    def list_likelihoods(self, predicted: Array) -> list[Likelihood]:
        """Return the competing likelihoods. Of those whose noise grows with the mean, `predicted` selects one."""
        problem, y = self.problem, self.problem.y
        if problem.sigma is not None:
            return [Likelihood(y, GIVEN_NOISE, problem.sigma)]
        if self.is_binomial or problem.noise == "poisson":
            return [Likelihood(y, BINOMIAL_NOISE if self.is_binomial else POISSON_NOISE, self.row_scale)]
        constant, *growing = self._gaussian_models
        with np.errstate(all="ignore"):
            deviances = compute_deviance(y - predicted, stack_noise_scales(growing, predicted) * self.row_scale)
        best = growing[int(np.argmin(deviances + [model.penalty for model in growing]))]
        models = [constant, best, POISSON_NOISE] if self.may_be_counts else [constant, best]
        return [Likelihood(y, model, self.row_scale) for model in models]

    def compute_evidence(self, fit: LikelihoodFit) -> Evidence:
        """Return the evidence for `fit`, under the best hypothesis on the scale and the correlation of its errors."""
        likelihood, y = fit.likelihood, self.problem.y
        if not fit.deviance < math.inf:
            return Evidence(fit, math.inf, 0.0, 1.0, False)
        scale, is_gaussian = likelihood.compute_scale(fit.predicted), likelihood.noise_model.is_gaussian
        jacobian, spread = fit.jacobian / scale, compute_weighted_spread(y, scale)
        widths = compute_prior_widths(np.array(list(fit.values.values())), compute_column_norms(jacobian.T), spread)
        jacobian *= widths[:, None]
        if not np.isfinite(np.square(jacobian).sum()):
            return Evidence(fit, math.inf, 0.0, 1.0, False)
        row_count, information = float(self._row_weights.sum()), np.linalg.svd(jacobian, compute_uv=False) ** 2
        offset = (
            float(self._row_weights @ likelihood.compute_normalizers(fit.predicted)) + likelihood.noise_model.penalty
        )

        # Rounding bounds the variance from below, and counts vary at least as much as their model says.
        min_dispersion = float(np.mean((self.rounding_steps / scale) ** 2)) / 12 if is_gaussian else 0.0
        min_dispersion = max(min_dispersion, 1e-26 * spread**2, float(likelihood.has_known_scale and not is_gaussian))
        options = []
        if likelihood.has_known_scale:
            length, *details = compute_marginal_deviance(fit.deviance, information, row_count, 1.0)
            options.append(Evidence(fit, length + offset, details[0], details[1], True))
            offset += thresholds.OVERDISPERSION_COST
        if not (self.is_binomial and np.isin(y, (0, 1)).all()):  # a binary outcome has no dispersion
            length, *details = compute_marginal_deviance(fit.deviance, information, row_count, None, min_dispersion)
            if is_gaussian:  # the probability of a rounded value cannot exceed 1, however high its density
                peaks = (self.rounding_steps / scale) ** 2 / (2 * math.pi * details[1])
                offset += float(self._row_weights @ np.log(np.maximum(peaks, 1)))
                if is_rounding_error(y - fit.predicted, self.rounding_steps):  # nothing can fit better than that
                    certainty = (
                        2 * float(self._row_weights @ np.log(self.rounding_steps)) + likelihood.noise_model.penalty
                    )
                    options.append(Evidence(fit, certainty + details[0], details[0], details[1], False))
            else:  # large integers with a huge dispersion are measurements, and not counts
                offset += math.log(max(details[1], 1))
            options.append(Evidence(fit, length + offset, details[0], details[1], False))
        if is_gaussian and not likelihood.has_known_scale and self.time_order is not None:
            rows = np.vstack([(y - fit.predicted) / scale, jacobian])[:, self.time_order]
            for rho in _list_autocorrelations(rows[0]):
                whitened = np.hstack([rows[:, :1] * math.sqrt(1 - rho**2), rows[:, 1:] - rho * rows[:, :-1]])
                _, singular_values, basis = np.linalg.svd(whitened[1:], full_matrices=False)
                explained = (basis @ whitened[0]) ** 2 @ (singular_values > 1e-9 * singular_values.max(initial=0))
                deviance = max(float(whitened[0] @ whitened[0] - explained), 0.0)
                length, *details = compute_marginal_deviance(
                    deviance, singular_values**2, row_count, None, min_dispersion
                )
                length += offset - math.log(1 - rho**2) + self._autocorrelation_cost
                options.append(Evidence(fit, length, details[0], details[1], False, rho))
        return min(options, key=lambda evidence: evidence.length)

    @cached_property
    def time_order(self) -> Indices | None:
        """The rows in order of time, if they are one series: by an input that is named as a time, or evenly spaced."""
        if self.problem.rows < thresholds.MIN_SERIES_ROW_COUNT:
            return None
        for name, column in self.problem.inputs.items():
            steps = np.diff(column)
            if self._is_time(name) and len(np.unique(column)) == len(column):
                return np.argsort(column)
            if len(self.problem.inputs) == 1 and steps.min() > 0 and np.quantile(steps, 0.75) < 1.01 * steps.min():
                return np.arange(len(column))
        return None

    @cached_property
    def time_input(self) -> str | None:
        """The first input that is named as a time."""
        return next(filter(self._is_time, self.problem.inputs), None)

    def _is_time(self, name: str) -> bool:
        return any(map(TIME_NAME.search, (name, self.problem.headers.get(name, ""))))

    @cached_property
    def _autocorrelation_cost(self) -> float:
        return thresholds.TIME_AUTOCORRELATION_COST if self.time_input else thresholds.OTHER_AUTOCORRELATION_COST

    @cached_property
    def _gaussian_models(self) -> list[NoiseModel]:
        unit = compute_typical_magnitude(self.problem.y)
        return [model.rescale(1.0, unit) for model in list_noise_models(self.problem.y / unit)]

    @cached_property
    def _value_counts(self) -> Indices:
        """For each row, how many rows have its target value."""
        _, inverse, counts = np.unique(self.problem.y, return_inverse=True, return_counts=True)
        return counts[inverse]

    @cached_property
    def _row_weights(self) -> Array:
        """Continuous noise gives no ties, so an inflated value is one observation."""
        counts = self._value_counts
        if self.has_inflated_mode and not (self.may_be_counts or self.is_binomial):
            return np.where(counts == counts.max(), 1 / counts, 1.0)
        return np.ones(len(counts))


def describe_noise(evidence: Evidence) -> NoiseModel:
    """Return the noise model of `evidence`, with its estimated scale and autocorrelation."""
    variance = evidence.dispersion / (1 - evidence.autocorrelation**2)
    model = evidence.fit.likelihood.noise_model.rescale(math.sqrt(variance))
    return replace(model, autocorrelation=evidence.autocorrelation)


def _list_autocorrelations(residual: Array) -> list[float]:
    """Return the values to try: a fit removes slow errors, so the residual understates their autocorrelation."""
    observed = float(residual[1:] @ residual[:-1] / (residual @ residual + 1e-300))
    limit = 1 - 0.5 / len(residual)  # a random walk
    return [min(observed, limit), min((1 + observed) / 2, limit), limit] if observed > 0.15 else []
