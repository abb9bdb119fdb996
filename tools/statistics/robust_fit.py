"""Iteratively reweighted least squares: fit an equation, select the noise model and the outliers, and refit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.constraints.constrained_fit import ConstrainedFitter
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.candidate import Candidate
from lawsmith.tools.fitting.gauss_newton import StopCondition, is_never_stopped
from lawsmith.tools.statistics import outliers, thresholds
from lawsmith.tools.statistics.description_length import compute_description_length
from lawsmith.tools.statistics.noise_model import (
    CONSTANT_NOISE,
    NoiseModel,
    compute_sqrt_weights,
    create_initial_noise_model,
    list_noise_models,
    select_noise_model,
)
from lawsmith.tools.statistics.rounding import compute_rounding_steps

MAX_REWEIGHTINGS = 4
MAX_SORTED_CELLS = 200_000  # in a larger table, outliers are tested for clustering only along the inputs in use

FitT = TypeVar("FitT")
WeightsT = TypeVar("WeightsT")


def iterate_reweighting(
    fit: FitT,
    estimate_weights: Callable[[FitT], WeightsT | None],
    refit: Callable[[FitT, WeightsT], FitT | None],
    should_stop: StopCondition = is_never_stopped,
) -> FitT:
    """Estimate the weights and refit in turn, at most MAX_REWEIGHTINGS times, and return the last fit.

    Args:
        fit: the starting point.
        estimate_weights: returns the noise and outliers that a fit shows, or None if they have converged.
        refit: returns a fit under new weights, or None if that fails.
        should_stop: checked before each iteration.
    """
    for _ in range(MAX_REWEIGHTINGS):
        weights = None if should_stop() else estimate_weights(fit)
        if weights is None or (refitted := refit(fit, weights)) is None:
            break
        fit = refitted
    return fit


@dataclass(frozen=True, eq=False)
class RobustFit:
    """An equation with its weights. The arrays cover every row, in units of the fitter's `target_scale`."""

    equation: Equation
    predicted: Array
    noise_model: NoiseModel  # up to a factor
    noise_scale: Array  # up to the same factor
    outlier_mask: Mask
    sqrt_weights: Array  # residual multipliers that give a constant the loss 1; 0 for an outlier
    loss_tolerance: float  # the loss at the precision of the data
    loss: float

    @property
    def is_exact(self) -> bool:
        return self.loss <= self.loss_tolerance


@dataclass(frozen=True, eq=False)
class RobustFitter:
    """Fits equations to one problem."""

    problem: Problem
    target_scale: float  # the typical magnitude of the target
    precision: float  # the relative error of the target's stored values
    is_noise_free: bool = False  # use the initial noise model, whatever the residual shows
    require_outlier_gap: bool = False  # see `find_outliers`

    @cached_property
    def y(self) -> Array:
        return self.problem.y / self.target_scale

    @cached_property
    def rounding_steps(self) -> Array:
        return compute_rounding_steps(self.problem.y) / abs(self.target_scale)

    def create_constrained_fitter(self, sqrt_weights: Array) -> ConstrainedFitter:
        """Return a least-squares fitter with the fixed `sqrt_weights` of a `RobustFit`."""
        return ConstrainedFitter(self.problem, sqrt_weights / abs(self.target_scale))

    def fit_best_candidate(self, candidates: Sequence[Candidate]) -> RobustFit:
        """Return the fit whose noise model and outliers give the shortest description. `candidates` are best first."""
        predictions = {item: item.equation(self.problem.inputs) / self.target_scale for item in candidates}
        defined = [candidate for candidate, predicted in predictions.items() if np.isfinite(predicted).all()]
        best_fit = self.fit_candidate(defined[0] if defined else candidates[0])

        def estimate_robust_length(candidate: Candidate) -> float:
            errors = np.abs(self.y - predictions[candidate]) / best_fit.noise_scale
            return outliers.compute_quantile_deviance(errors, len(errors)) + candidate.prior_cost

        shorter = [candidate for candidate in defined if candidate.complexity < defined[0].complexity]
        challengers = sorted(shorter, key=estimate_robust_length)[: thresholds.SHORTER_CANDIDATE_COUNT]
        if self._is_noise_model_uncertain:
            challengers += defined[1 : thresholds.SMALL_SAMPLE_CANDIDATE_COUNT]
        differing = [
            (candidate, fit)
            for candidate in dict.fromkeys(challengers)
            if not _has_weights(fit := self.fit_candidate(candidate), best_fit.noise_model, best_fit.outlier_mask)
        ]
        if not differing:
            return best_fit
        return min([(defined[0], best_fit), *differing], key=lambda pair: self._compute_length(*pair))[1]

    def fit_candidate(self, candidate: Candidate) -> RobustFit:
        """Return `candidate` refitted under the noise model and the outliers that its own residual shows."""
        fit = self._iterate_weights(candidate)
        if not self._is_noise_model_uncertain or fit.is_exact:
            return fit
        # A fit favours the weights that it was made with, so start again from the opposite noise model.
        constant, proportional = list_noise_models(self.y[~fit.outlier_mask])[:2]
        opposite = proportional if fit.noise_model == constant else constant
        restart = self._refit_with_weights(fit.equation, fit.predicted, opposite, fit.outlier_mask)
        restart = self._reweight_fit(restart.equation, restart.predicted, fit.outlier_mask)
        return min(fit, restart, key=lambda option: self._compute_length(candidate, option))

    def is_exact_on_all_rows(self, sample_fit: RobustFit, noise_scale: Array) -> bool:
        """Return True if `sample_fit`, made on a sample, is exact on all rows under `noise_scale`."""
        if not sample_fit.is_exact or sample_fit.outlier_mask.any():
            return False
        predicted = sample_fit.equation(self.problem.inputs) / self.target_scale
        with np.errstate(all="ignore"):
            scale = noise_scale / noise_scale.min()
            error, magnitude = (np.linalg.norm(values / scale) for values in (predicted - self.y, self.y))
        return bool(error <= self.precision * magnitude)

    def extend_fit(self, equation: Equation, noise_scale: Array, allows_outliers: bool) -> RobustFit:
        """Refit `equation` to all rows under `noise_scale`, in one pass, and without outliers if `allows_outliers`."""
        predicted = self._predict_target(equation)
        robust_std = np.median(np.abs(self.y - predicted) / noise_scale) / outliers.NORMAL_MEDIAN_ERROR
        is_distant = self._compute_errors(predicted) / noise_scale > thresholds.OUTLIER_CANDIDATE_Z_SCORE * robust_std
        outlier_mask = self._confirm_outliers(equation, predicted, noise_scale, is_distant) & allows_outliers
        return self.refit_with_scale(equation, noise_scale, outlier_mask)

    def refit_with_scale(
        self, equation: Equation, noise_scale: Array, outlier_mask: Mask, noise_model: NoiseModel = CONSTANT_NOISE
    ) -> RobustFit:
        """Refit `equation` without `outlier_mask`, under a fixed `noise_scale` that came from `noise_model`."""
        sqrt_weights = np.zeros(len(self.y))
        sqrt_weights[~outlier_mask], zero_loss = compute_sqrt_weights(self.y[~outlier_mask], noise_scale[~outlier_mask])
        fitter, tolerance = self.create_constrained_fitter(sqrt_weights), zero_loss * self.precision**2
        refitted = fitter.refit_constants(equation)
        loss = fitter.compute_loss(refitted)
        if loss == np.inf:
            refitted, loss = equation, fitter.compute_loss(equation)
        predicted, loss = self._predict_target(refitted), max(loss, tolerance)
        return RobustFit(refitted, predicted, noise_model, noise_scale, outlier_mask, sqrt_weights, tolerance, loss)

    @property
    def _is_noise_model_uncertain(self) -> bool:
        is_small = len(self.y) < thresholds.SMALL_SAMPLE_ROW_COUNT
        return is_small and self.problem.sigma is None and not self.is_noise_free

    def _iterate_weights(self, candidate: Candidate) -> RobustFit:
        """Exclude all outlier candidates until the weights converge, then readmit those that are not confirmed."""
        predicted = self._predict_target(candidate.equation)
        fit = self._reweight_fit(candidate.equation, predicted, self._find_outlier_candidates(predicted))
        fit = iterate_reweighting(
            fit,
            self._estimate_weights,
            lambda fit, weights: self._refit_with_weights(fit.equation, fit.predicted, *weights),
        )
        if not fit.outlier_mask.any():
            return fit
        outlier_mask = self._confirm_outliers(fit.equation, fit.predicted, fit.noise_scale, fit.outlier_mask)
        if (outlier_mask != fit.outlier_mask).any():
            fit = self._reweight_fit(fit.equation, fit.predicted, outlier_mask)
        if not outlier_mask.any():
            return fit
        inclusive_fit = fit
        for _ in range(2):  # the first pass selects its noise model with a fit that excluded the outliers
            inclusive_fit = self._reweight_fit(
                inclusive_fit.equation, inclusive_fit.predicted, np.zeros_like(outlier_mask)
            )
        return min(inclusive_fit, fit, key=lambda option: self._compute_length(candidate, option))

    def _estimate_weights(self, fit: RobustFit) -> tuple[NoiseModel, Mask] | None:
        """Return the noise model and the outlier candidates that `fit` shows, or None if it already uses them."""
        is_distant = self._find_outlier_candidates(fit.predicted)
        noise_model = self._select_noise_model(fit.predicted, is_distant)
        return None if _has_weights(fit, noise_model, is_distant) else (noise_model, is_distant)

    def _reweight_fit(self, equation: Equation, predicted: Array, outlier_mask: Mask) -> RobustFit:
        noise_model = self._select_noise_model(predicted, outlier_mask)
        return self._refit_with_weights(equation, predicted, noise_model, outlier_mask)

    def _refit_with_weights(
        self, equation: Equation, predicted: Array, noise_model: NoiseModel, outlier_mask: Mask
    ) -> RobustFit:
        return self.refit_with_scale(
            equation, self._compute_noise_scale(predicted, noise_model), outlier_mask, noise_model
        )

    def _predict_target(self, equation: Equation) -> Array:
        """Substitute the target where `equation` is undefined: its loss is infinite anyway."""
        predicted = equation(self.problem.inputs) / self.target_scale
        return np.where(np.isfinite(predicted), predicted, self.y)

    def _select_noise_model(self, predicted: Array, outlier_mask: Mask) -> NoiseModel:
        if self.problem.sigma is not None:
            return CONSTANT_NOISE  # unused, since `sigma` sets the scale
        y = self.y[~outlier_mask]
        return create_initial_noise_model(y) if self.is_noise_free else select_noise_model(y, predicted[~outlier_mask])

    def _compute_noise_scale(self, predicted: Array, noise_model: NoiseModel) -> Array:
        if self.problem.sigma is not None:
            return self.problem.sigma / abs(self.target_scale)
        return noise_model.compute_scale(self.y if self.is_noise_free else predicted)

    def _compute_errors(self, predicted: Array) -> Array:
        """Return the absolute errors, with 0 for those that rounding could explain."""
        errors = np.abs(self.y - predicted)
        magnitudes = np.minimum(np.abs(self.y) + np.abs(predicted), np.ptp(predicted))
        negligible = np.maximum(2 * self.rounding_steps, thresholds.MIN_OUTLIER_RELATIVE_ERROR * magnitudes)
        return np.where(errors > negligible, errors, 0.0)

    def _find_outlier_candidates(self, predicted: Array) -> Mask:
        sigma = None if self.problem.sigma is None else self.problem.sigma / abs(self.target_scale)
        z_scores = outliers.compute_robust_z_scores(self.y, predicted, sigma)
        z_scores = np.where(self._compute_errors(predicted) > 0, z_scores, 0.0)
        return outliers.find_distant_rows(z_scores, thresholds.OUTLIER_CANDIDATE_Z_SCORE)

    def _confirm_outliers(self, equation: Equation, predicted: Array, noise_scale: Array, is_distant: Mask) -> Mask:
        problem, residual = self.problem, ((self.y - predicted) / noise_scale)[~is_distant]
        std = math.sqrt(residual @ residual / max(len(residual) - int(np.count_nonzero(equation.tape["free"])), 1))
        if problem.sigma is not None:
            std = max(std, 1.0)
        names = problem.variables if problem.rows * len(problem.inputs) < MAX_SORTED_CELLS else equation.used_variables
        orderings = [problem.inputs[name] for name in names]
        if len(equation.used_variables) > 1 or not names:
            orderings.append(predicted)
        with np.errstate(over="ignore"):
            z_scores = self._compute_errors(predicted) / noise_scale / (std + 1e-30)
            outlier_mask = outliers.find_outliers(z_scores, orderings, self.require_outlier_gap)
        # Where many rows are 0, the few others are the signal.
        is_few = outlier_mask.sum() <= thresholds.MAX_OUTLIER_FRACTION * np.count_nonzero(self.y)
        return outlier_mask if is_few else np.zeros_like(outlier_mask)

    def _compute_length(self, candidate: Candidate, fit: RobustFit) -> float:
        """Return the description length of all rows, outliers included, which is comparable across weights."""
        sqrt_weights = fit.sqrt_weights[~fit.outlier_mask]
        row_count = len(sqrt_weights)
        length = compute_description_length(fit.loss, row_count, candidate.constant_count, candidate.prior_cost)
        null_deviance = row_count * math.log(2 * math.pi * math.e / row_count) - 2 * np.log(sqrt_weights + 1e-300).sum()
        outlier_cost = outliers.compute_outlier_cost((self.y - fit.predicted)[fit.outlier_mask], len(self.y))
        return float(length + null_deviance + outlier_cost + (0.0 if self.is_noise_free else fit.noise_model.penalty))


def _has_weights(fit: RobustFit, noise_model: NoiseModel, outlier_mask: Mask) -> bool:
    return fit.noise_model == noise_model and bool((fit.outlier_mask == outlier_mask).all())
