"""Compare the user's equations that were fitted to the same rows."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.statistics.fit_tests import ROUNDING_LOSS, HypothesisTest, compare_nested_fits, is_rounding_only
from lawsmith.tools.statistics.joint_fit import JointFit

NESTING_TOLERANCE = 1e-6  # relative to the residual sum of squares


class CandidateFit(NamedTuple):
    fit: JointFit
    refit_to_values: Callable[[Array], float]  # as the method of `JointFit`, but from several starts if it can


class FitScore(NamedTuple):
    fit_index: int  # into the compared fits
    aicc: float  # infinite if there are too few rows for the constants
    probability: float  # the Akaike weight
    nested_index: int | None  # of the largest fit that is a special case of this one
    test: HypothesisTest | None  # against that one


def rank_candidate_fits(candidates: Sequence[CandidateFit]) -> list[FitScore]:
    """Return the scores of each of `candidates`, lowest AICc first."""
    fits = [candidate.fit for candidate in candidates]
    criteria = np.array([compute_aicc(fit) for fit in fits])
    weights = np.exp((criteria.min() - criteria) / 2) if np.isfinite(criteria).any() else np.ones(len(fits))
    largest_first = sorted(range(len(fits)), key=lambda index: (fits[index].degrees_of_freedom, criteria[index]))
    scores = []
    for index, candidate in enumerate(candidates):
        nested = next((other for other in largest_first if _is_special_case(fits[other], candidate)), None)
        test = None if nested is None else compare_nested_fits(fits[nested], candidate.fit)
        scores.append(FitScore(index, float(criteria[index]), float(weights[index] / weights.sum()), nested, test))
    return sorted(scores, key=lambda score: (score.aicc, -fits[score.fit_index].degrees_of_freedom))


def compute_aicc(fit: JointFit) -> float:
    """Return -2 log L + 2k + 2k(k + 1)/(n - k - 1) for `fit`, where k counts the constants and estimated variances."""
    row_count, deviance, count = len(fit.predicted), fit.deviance, len(fit.model.vector)
    if not fit.problem.likelihood.has_known_scale:
        count += fit.problem.variance_count
        if is_rounding_only(fit):  # all exact fits tie, and the fewest constants win
            min_rss = ROUNDING_LOSS * float(np.sum((fit.problem.likelihood.y / fit.row_scale) ** 2))
            deviance += row_count * (math.log(min_rss / row_count) - math.log(fit.rss / row_count + 1e-300))
    return deviance + 2 * count * row_count / (row_count - count - 1) if row_count > count + 1 else math.inf


def _is_special_case(smaller: JointFit, larger: CandidateFit) -> bool:
    """Nesting is tested numerically, which is independent of the parametrisation: `larger` must reproduce the curve."""
    if smaller.degrees_of_freedom <= larger.fit.degrees_of_freedom or larger.fit.deviance > smaller.deviance + 1e-3:
        return False
    return larger.refit_to_values(smaller.predicted) <= NESTING_TOLERANCE * larger.fit.rss
