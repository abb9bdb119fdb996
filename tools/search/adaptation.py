"""Adapt the screened inputs, the weights and the outlier mask to the residual of a new best candidate."""

from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.island import EpochResult, Island
from lawsmith.tools.search.island_data import IslandData
from lawsmith.tools.search.population import Population, create_subsample_island
from lawsmith.tools.statistics.feature_screening import rescreen_inputs
from lawsmith.tools.statistics.noise_model import compute_deviance
from lawsmith.tools.statistics.residual_tests import has_heavy_tails, has_neighbor_correlation
from lawsmith.tools.statistics.robust_fit import RobustFitter
from lawsmith.tools.statistics.rounding import is_rounding_error


def update_main_island(population: Population, result: EpochResult) -> Population:
    """Return `population` with the main island of `result`, adapted if its best candidate has improved."""
    population = replace(
        population,
        main_island=result.island,
        main_emigrants=(*population.main_emigrants, *result.emigrants),
        fit_count=population.fit_count + result.fit_count,
    )
    best = population.best_candidate
    if best is None or best.description_length > population.best_description_length - hp.MIN_DESCRIPTION_LENGTH_GAIN:
        return population
    population = replace(
        population, task_count_at_improvement=population.task_count, best_description_length=best.description_length
    )
    adapted = _update_noise_model(_update_screened_inputs(population))
    # New weights can change the best candidate, whose residual gives another estimate of the noise.
    return adapted if adapted.main_island is population.main_island else _update_noise_model(adapted)


def _update_screened_inputs(population: Population) -> Population:
    """Restore any screened-out input that the best candidate uses, or that its residual depends on."""
    scaled, best = population.scaled_problem, population.best_candidate
    if best is None or len(scaled.screened_inputs) == len(scaled.inputs) or population.is_exact:
        return population
    residual = scaled.y - best.equation(scaled.sample.inputs) / scaled.target_scale
    used_inputs = [scaled.sample.variables.index(name) for name in best.equation.used_variables]
    screened_inputs = rescreen_inputs(scaled.inputs, scaled.screened_inputs, used_inputs, residual)
    return replace(population, scaled_problem=scaled.with_screened_inputs(screened_inputs))


def _update_noise_model(population: Population) -> Population:
    """Estimate the noise scale and the outliers from a robust fit, and reweight the main island if they changed."""
    scaled = population.scaled_problem
    if population.is_exact and not scaled.outlier_mask.any():
        return replace(population, is_noisy=False)
    fitter = RobustFitter(scaled.sample_with_outliers, scaled.target_scale, scaled.precision)
    fit = fitter.fit_best_candidate(population.list_candidates(hp.ADAPTATION_CANDIDATES))
    inlier_mask = ~fit.outlier_mask
    if fit.loss == np.inf or np.ptp(fitter.y[inlier_mask]) == 0:
        return replace(population, is_noisy=False)
    if outliers_changed := bool((fit.outlier_mask != scaled.outlier_mask).any()):
        scaled = scaled.with_outliers(fit.outlier_mask)

    residual, noise_scale = scaled.y - fit.predicted[inlier_mask], fit.noise_scale[inlier_mask]
    is_noisy = (
        fit.loss > fit.loss_tolerance
        and fit.equation.complexity <= hp.MAX_LAW_COMPLEXITY
        and (
            is_rounding_error(residual, fitter.rounding_steps[inlier_mask])
            or not has_neighbor_correlation(residual / noise_scale, scaled.nearest_neighbors)
        )
    )
    has_estimate = (
        (is_noisy or fit.loss >= hp.BIASED_WEIGHTS_LOSS)
        and scaled.sigma is None
        and not has_heavy_tails(residual / noise_scale)
    )
    if not outliers_changed and not (has_estimate and _is_likelier(noise_scale, population, residual)):
        return replace(population, is_noisy=is_noisy)
    updated = replace(
        population,
        scaled_problem=scaled,
        is_noisy=is_noisy,
        estimated_noise_scale=noise_scale if has_estimate else None,
    )
    return _reweight_main_island(updated, outliers_changed) or population


def _is_likelier(noise_scale: Array, population: Population, residual: Array) -> bool:
    """Return True if `noise_scale` explains `residual` clearly better than the population's estimate."""
    current = population.estimated_noise_scale
    return current is None or bool(
        compute_deviance(residual, current) > compute_deviance(residual, noise_scale) + hp.REWEIGHTING_DEVIANCE
    )


def _reweight_main_island(population: Population, outliers_changed: bool) -> Population | None:
    """Refit the main island's best members under the population's noise scale. Return None if none survives."""
    scaled, island = population.scaled_problem, population.main_island
    tapes = [member.tape for member in (*island.get_pareto_front(), *island.rank_members(hp.REWEIGHTING_MEMBERS))]
    empty = Island.from_data(IslandData.from_noise_scale(scaled, population.noise_scale))
    population = replace(
        population, main_island=empty.evolve(scaled, seed=population.merge_seed, migrants=tapes).island
    )
    if outliers_changed:
        population = replace(
            population,
            subsample_island=create_subsample_island(scaled, population.seed),
            unweighted_island=None,
            main_emigrants=tuple(tapes),
        )
    best = population.best_candidate
    return None if best is None else replace(population, best_description_length=best.description_length)
