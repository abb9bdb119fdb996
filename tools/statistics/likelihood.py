"""The likelihood of a column of measurements, and maximum-likelihood fits by Fisher scoring.

Every likelihood has the form -2 log L = deviance / dispersion + n log dispersion + normalizer.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.fit import Bounds
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.statistics.noise_model import MIN_MEAN, NoiseModel

MAX_ITERATIONS = 50
DAMPINGS = (1e-14, 1e-8, 1e-5, 1e-3, 1e-1, 1e1)  # tried in turn, on a unit diagonal


@dataclass(frozen=True, eq=False)
class Likelihood:
    y: Array
    noise_model: NoiseModel
    row_scale: Array | float = 1.0  # multiplies the standard deviation: sigma, or 1/sqrt of a weight or of the trials

    @cached_property
    def has_known_scale(self) -> bool:
        """Whether the model fixes the dispersion at 1. Proportions without their trials do not."""
        if self.noise_model.kind == "binomial":
            successes = self.y / np.square(self.row_scale)
            return bool(np.abs(successes - np.rint(successes)).max() < 0.01)
        return not self.noise_model.is_gaussian or self.noise_model.kind == "given"

    def compute_scale(self, predicted: Array) -> Array:
        """Return each row's standard deviation at dispersion 1, for the means `predicted`."""
        return self.noise_model.compute_scale(predicted) * self.row_scale

    def compute_deviance(self, predicted: Array, scale: Array | None = None) -> float:
        """Return the deviance of `predicted`, or infinity if a mean is impossible.

        For Gaussian noise it is the sum of squares over `scale`, which by default follows `predicted`.
        """
        with np.errstate(all="ignore"):
            if self.noise_model.is_gaussian:
                terms = ((self.y - predicted) / (self.compute_scale(predicted) if scale is None else scale)) ** 2
            else:
                terms = _compute_poisson_terms(self.y, predicted)
                if self.noise_model.kind == "binomial":
                    terms += _compute_poisson_terms(1 - self.y, 1 - predicted)
                terms /= np.square(self.row_scale)
            deviance = float(terms.sum())
        return deviance if math.isfinite(deviance) else math.inf

    def compute_normalizers(self, predicted: Array) -> Array:
        """Return each row's part of -2 log L that does not depend on its residual, for the means `predicted`."""
        if self.noise_model.is_gaussian:
            return np.asarray(2 * np.log(self.compute_scale(predicted)) + math.log(2 * math.pi))
        from scipy.special import gammaln, xlogy

        def compute_saturated_terms(counts: Array) -> Array:
            return np.asarray(2 * (gammaln(counts + 1) + counts - xlogy(counts, counts)))

        trials = np.broadcast_to(1 / np.square(self.row_scale), self.y.shape)
        terms = compute_saturated_terms(self.y * trials)
        if self.noise_model.kind == "binomial":
            terms += compute_saturated_terms((1 - self.y) * trials) - compute_saturated_terms(trials)
        return terms

    def compute_residuals(self, predicted: Array) -> Array:
        """Return residuals that are normal if `predicted` is right: for counts, randomized quantile residuals."""
        from scipy.special import bdtr, ndtri, pdtr

        trials = np.broadcast_to(1 / np.square(self.row_scale), self.y.shape)
        counts = np.rint(self.y * trials)
        if self.noise_model.is_gaussian or np.abs(counts - self.y * trials).max() > 0.01:
            return np.asarray((self.y - predicted) / self.compute_scale(predicted))
        if self.noise_model.kind == "poisson":
            below, up_to = (
                pdtr(np.maximum(count, 0), np.maximum(predicted, 0) * trials) for count in (counts - 1, counts)
            )
        else:
            sizes, probabilities = np.rint(trials).astype(int), predicted.clip(0, 1)
            below, up_to = (bdtr(np.maximum(count, 0), sizes, probabilities) for count in (counts - 1, counts))
        quantiles = up_to - np.random.default_rng(0).random(len(counts)) * (up_to - below * (counts > 0))
        return np.asarray(ndtri(quantiles.clip(1e-15, 1 - 1e-15)))


class LikelihoodFit(NamedTuple):
    likelihood: Likelihood
    values: dict[str, float]  # of the constants that were fitted
    predicted: Array
    jacobian: Array  # unweighted, of shape (constant, row)
    deviance: float

    @property
    def negative_log_likelihood(self) -> float:
        """-2 log L, at the maximum-likelihood dispersion unless that is known."""
        normalizer, row_count = float(self.likelihood.compute_normalizers(self.predicted).sum()), len(self.predicted)
        if self.likelihood.has_known_scale:
            return self.deviance + normalizer
        return row_count * (1 + math.log(self.deviance / row_count + 1e-300)) + normalizer


def maximize_likelihood(
    template: Equation,
    problem: Problem,
    likelihood: Likelihood,
    start: Mapping[str, float],
    *,
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    tolerance: float = 1e-8,
    max_iterations: int = MAX_ITERATIONS,
) -> LikelihoodFit:
    """Return the local optimum from a start. Its deviance is infinite if the template is undefined there.

    Args:
        template: with named constants.
        problem: gives the inputs.
        likelihood: of the problem's target.
        start: a value for every constant that is not fixed.
        fixed: the values of the constants that are held.
        bounds: of the constants.
        tolerance: the predicted gain in -2 log L at which the descent ends.
        max_iterations: 0 only evaluates `start`.
    """
    columns, names = {**problem.inputs, **(fixed or {})}, [name for name in start if name not in (fixed or ())]
    limits = np.array([(bounds or {}).get(name, (None, None)) for name in names], dtype=float).reshape(-1, 2)
    low, high = np.nan_to_num(limits[:, 0], nan=-np.inf), np.nan_to_num(limits[:, 1], nan=np.inf)

    def evaluate_fit(vector: Array, scale: Array | None = None) -> LikelihoodFit:
        values = dict(zip(names, vector.tolist(), strict=True))
        predicted, jacobian = evaluate_with_jacobian(template, columns | values, names)
        return LikelihoodFit(likelihood, values, predicted, jacobian, likelihood.compute_deviance(predicted, scale))

    vector = np.array([start[name] for name in names], dtype=float)
    fit = evaluate_fit(vector)
    with np.errstate(all="ignore"):
        for _ in range(max_iterations if names and fit.deviance < math.inf else 0):
            scale = likelihood.compute_scale(fit.predicted)
            jacobian, residual = fit.jacobian / scale, (likelihood.y - fit.predicted) / scale
            gradient = jacobian @ residual
            jacobian[((vector <= low) & (gradient < 0)) | ((vector >= high) & (gradient > 0))] = 0
            norms = np.abs(jacobian).max(axis=1) + 1e-300
            if not np.isfinite(norms).all():
                break
            left, singular_values, right = np.linalg.svd(jacobian / norms[:, None], full_matrices=False)
            projection = right @ residual * (singular_values > 1e-9 * singular_values[0])
            if projection @ projection <= tolerance * fit.deviance / len(residual):
                break
            for damping in DAMPINGS:
                step = left @ (projection * singular_values / (singular_values**2 + damping)) / norms
                trial = evaluate_fit(trial_vector := np.clip(vector + step, low, high), scale)
                if trial.deviance < fit.deviance:
                    vector, fit = trial_vector, trial._replace(deviance=likelihood.compute_deviance(trial.predicted))
                    break
            else:
                break
    return fit


def _compute_poisson_terms(y: Array, mean: Array) -> Array:
    """Return each row's Poisson deviance, which is infinite for a negative mean."""
    positive = np.maximum(mean, 1e-300)
    terms = 2 * (np.where(y > 0, y * np.log(y / positive), 0.0) - (y - positive))
    return np.where(mean >= -MIN_MEAN, terms, np.inf)
