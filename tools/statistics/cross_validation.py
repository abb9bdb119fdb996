"""Held-out rows, and how well a linearized equation predicts rows that it was not fitted to."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.duplicates import hash_rows
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.assessment import ValidationCheck
from lawsmith.tools.statistics.covariance import compute_column_norms
from lawsmith.tools.statistics.linearization import Linearization

HOLDOUT_SAMPLE_ROW_COUNT = 4096  # the held-out points are chosen among this many rows
MIN_REMAINING_INFORMATION = 1e-6  # of the information on a constant: with less, the other rows do not identify it


def assign_holdout_rows(problem: Problem, seed: int) -> Problem:
    """Return `problem` with a holdout mask drawn from `seed`.

    Replicates are held out together, and the extremes of each input stay in the search.
    """
    points, rng = hash_rows(problem.inputs.values()), np.random.default_rng([seed, 1])
    sample = points[rng.choice(problem.rows, min(problem.rows, HOLDOUT_SAMPLE_ROW_COUNT), False)]
    distinct = sample[np.sort(np.unique(sample, return_index=True)[1])]
    if len(distinct) < thresholds.MIN_HOLDOUT_POINT_COUNT:
        return problem
    interior_first = distinct[np.argsort(np.isin(distinct, points[_find_extreme_rows(problem)]), kind="stable")]
    held_out = interior_first[: max(thresholds.MIN_HELD_OUT_POINTS, len(distinct) // thresholds.HOLDOUT_DIVISOR)]
    return replace(problem, holdout_mask=pd.Index(points).isin(held_out))  # hashes, where NumPy would sort all rows


def sample_validation_rows(problem: Problem, row_count: int, seed: int) -> Indices:
    """Return sorted row indices that include each input's extremes.

    Args:
        problem: whose rows are sampled.
        row_count: the approximate sample size, of which up to a quarter are held-out rows.
        seed: of the sample.
    """
    rng = np.random.default_rng(seed)
    holdout_mask = np.zeros(problem.rows, bool) if problem.holdout_mask is None else problem.holdout_mask
    held_out = rng.permutation(np.flatnonzero(holdout_mask))[: row_count // 4]
    searched = np.flatnonzero(~holdout_mask)
    searched = rng.choice(searched, min(len(searched), row_count - len(held_out)), False)
    return np.union1d(np.append(held_out, _find_extreme_rows(problem)), searched)


def find_discrete_levels(problem: Problem, names: Sequence[str]) -> dict[str, list[Mask]]:
    """Return a row mask for each level of those inputs `names` of `problem` that have few levels."""
    levels = {name: np.unique(problem.inputs[name]) for name in names}
    return {
        name: [problem.inputs[name] == value for value in values]
        for name, values in levels.items()
        if len(values) <= min(thresholds.MAX_DISCRETE_LEVELS, problem.rows // 2)
    }


def has_spare_levels(fit: Linearization, level_masks: Sequence[Mask], count: int) -> bool:
    """Return True if `fit` is identifiable without `count` of the `level_masks`, whose rows then test the form."""
    subsets = itertools.combinations(level_masks, count) if len(level_masks) > count else ()
    return any(_compute_fold_errors(fit, np.logical_or.reduce(subset)) is not None for subset in subsets)


def run_validation_checks(fit: Linearization, levels: Mapping[str, list[Mask]]) -> list[ValidationCheck]:
    """Validate `fit` on the held-out rows, or else by leave-one-out, and then on each input's `levels` in turn."""
    holdout_mask, row_count = fit.problem.holdout_mask, fit.problem.rows
    if holdout_mask is not None and 0 < holdout_mask.sum() < fit.degrees_of_freedom:
        first = ValidationCheck("unseen", None, int(holdout_mask.sum()), *_run_chow_tests(fit, [holdout_mask]))
    else:
        errors = _compute_leave_one_out_errors(fit)
        ratio = _compute_error_ratio(errors[np.isfinite(errors)], fit)
        passed = ratio is None or ratio < thresholds.MAX_LEAVE_ONE_OUT_RATIO
        first = ValidationCheck("one out", None, row_count, ratio, passed)
    by_level = (ValidationCheck("levels", name, row_count, *_run_chow_tests(fit, levels[name])) for name in levels)
    return [first, *by_level]


def _find_extreme_rows(problem: Problem) -> Indices:
    return np.array([row for column in problem.inputs.values() for row in (column.argmin(), column.argmax())], np.intp)


def _compute_leave_one_out_errors(fit: Linearization) -> Array:
    """Return each weighted residual of a fit without its point: infinite if a constant is then not identifiable."""
    points = np.unique(hash_rows(fit.problem.inputs.values()), return_inverse=True)[1]
    sqrt_leverage = compute_column_norms(fit.basis)
    remaining = (1 - np.bincount(points, sqrt_leverage**2))[points]
    influence = sqrt_leverage * np.bincount(points, sqrt_leverage * fit.residual)[points]
    errors = fit.residual + influence / np.maximum(remaining, MIN_REMAINING_INFORMATION)
    return np.where(remaining > MIN_REMAINING_INFORMATION, errors, np.inf)


def _compute_fold_errors(fit: Linearization, fold: Mask) -> Array | None:
    """Return the weighted errors on `fold` of a fit to the other rows, or None if those do not identify it."""
    basis = fit.basis[:, fold]
    remaining = np.eye(len(basis)) - basis @ basis.T
    if len(basis) and np.linalg.eigvalsh(remaining)[0] < MIN_REMAINING_INFORMATION:
        return None
    errors: Array = fit.residual[fold] + np.linalg.solve(remaining, basis @ fit.residual[fold]) @ basis
    return errors


def _run_chow_tests(fit: Linearization, folds: Sequence[Mask]) -> tuple[float | None, bool]:
    """Return the error ratio on `folds`, or on the worst failure, and whether all pass.

    Chow's test allows for the error of the constants."""
    from scipy.special import fdtrc

    failed_ratio, fold_errors, total_squares = 0.0, [], float(fit.residual @ fit.residual)
    for fold in folds:
        errors, row_count = _compute_fold_errors(fit, fold), int(fold.sum())
        remaining_count = fit.degrees_of_freedom - row_count
        if errors is not None and remaining_count > 0:
            fold_errors.append(errors)
            added_squares = float(errors @ fit.residual[fold])
            variance = max((total_squares - added_squares) / remaining_count, fit.min_std**2, 1e-300)
            f_statistic = added_squares / row_count / variance
            p_value = float(fdtrc(row_count, remaining_count, f_statistic)) * len(folds)
            if f_statistic >= thresholds.MAX_VALIDATION_RATIO**2 and p_value <= thresholds.VALIDATION_SIGNIFICANCE:
                failed_ratio = max(failed_ratio, math.sqrt(f_statistic))
    return failed_ratio or _compute_error_ratio(np.concatenate([[], *fold_errors]), fit), not failed_ratio


def _compute_error_ratio(errors: Array, fit: Linearization) -> float | None:
    return math.sqrt(np.mean(errors**2)) / fit.noise_std if len(errors) and fit.noise_std else None
