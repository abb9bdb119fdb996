"""The evidence on a fitted model, in the same terms for every workflow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Indices, Mask
from lawsmith.tools.statistics.assessment import Outlier, ValidationCheck
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.residual_tests import BiasedRange, exceeds_given_sigma
from lawsmith.tools.statistics.thresholds import Workflow

MAX_LISTED_OUTLIERS = 100


class NullComparison(NamedTuple):
    """A model against its null model, which is a constant for each group. The defaults mean that it wins."""

    gain: float = math.inf  # in description length
    explained_fraction: float = 1.0  # of the null model's sum of squares
    may_be_drift: bool = False  # whether a constant with autocorrelated errors is at least as probable


@dataclass(frozen=True, eq=False)
class Diagnostics:
    workflow: Workflow  # selects the thresholds and the wording
    null_comparison: NullComparison
    is_exact: bool  # on the inliers
    is_noise_negligible: bool  # the residual is at the resolution of the data, though not exact
    lack_of_fit: BiasedRange | bool  # True if there is one that has no location
    checks: Sequence[ValidationCheck]
    outlier_rows: Indices  # as the user's table numbers them
    outliers: list[Outlier]  # the most distant of them
    sigma_ratio: float | None  # the residual standard error over the given uncertainties
    exceeds_sigma: bool
    autocorrelation: float  # of the errors in time
    is_predictor: bool = False  # selected for its accuracy, with no claim on its form
    disagreement: Mapping[str, float] | None = None  # a point in the data's range at which probable equations differ


def diagnose_model(
    model: FittedModel,
    workflow: Workflow,
    null_comparison: NullComparison,
    *,
    is_exact: bool = False,
    is_noise_negligible: bool = False,
    lack_of_fit: BiasedRange | bool = False,
    checks: Sequence[ValidationCheck] = (),
    outlier_mask: Mask | None = None,
) -> Diagnostics:
    """Run the tests that need only the model, and add those that its workflow ran with its own fitter.

    Args:
        model: the selected model.
        workflow: that fitted it.
        null_comparison: see `NullComparison`.
        is_exact: whether the inliers match to the precision of the data.
        is_noise_negligible: whether the residual is at the resolution of the data.
        lack_of_fit: the result of the residual tests.
        checks: the results of cross-validation.
        outlier_mask: the outliers, if they are not simply the rows that the fit excluded.
    """
    problem, degrees_of_freedom = model.problem, model.degrees_of_freedom
    indices = np.flatnonzero(~model.inlier_mask if outlier_mask is None else outlier_mask)
    has_sigma = problem.sigma is not None and model.has_known_scale
    with np.errstate(all="ignore"):
        distances = np.abs(problem.y[indices] - model.predicted[indices]) / model.noise_scale[indices]
        sum_of_squares = float(np.sum(model.standardized_residual**2)) if has_sigma else None
    listed = np.sort(indices[np.argsort(-distances)[:MAX_LISTED_OUTLIERS]])
    columns = (values[listed].tolist() for values in (problem.source_rows, problem.y, model.predicted))
    sigma_ratio = None if sum_of_squares is None else math.sqrt(sum_of_squares / max(degrees_of_freedom, 1))
    return Diagnostics(
        workflow=workflow,
        null_comparison=null_comparison,
        is_exact=is_exact,
        is_noise_negligible=is_noise_negligible,
        lack_of_fit=lack_of_fit,
        checks=checks,
        outlier_rows=problem.source_rows[indices],
        outliers=list(map(Outlier, *columns)),
        sigma_ratio=sigma_ratio,
        exceeds_sigma=sigma_ratio is not None and exceeds_given_sigma(sigma_ratio, degrees_of_freedom),
        autocorrelation=model.noise_models[0].autocorrelation,
    )
