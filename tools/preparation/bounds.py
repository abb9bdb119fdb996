"""The effect of the bounds on a template's constants on their confidence intervals."""

import math
from collections.abc import Mapping
from dataclasses import replace

from lawsmith.tools.constraints.template_fit import ZERO_BOUND_OFFSET
from lawsmith.tools.statistics.assessment import Assessment

ACTIVE_BOUND_TOLERANCE = 1e-6  # relative


def clip_intervals_to_bounds(
    assessment: Assessment, bounds: Mapping[str, tuple[float | None, float | None]]
) -> Assessment:
    """Return `assessment` with its intervals clipped to `bounds`, and a remark for each constant that is at a bound."""
    estimates, remarks = dict(assessment.uncertainty.constants), []
    for name in (name for name in bounds if name in estimates):
        estimate, (low, high) = estimates[name], bounds[name]
        if estimate.low is not None and estimate.high is not None:
            estimates[name] = replace(
                estimate,
                low=estimate.low if low is None else max(estimate.low, low),
                high=estimate.high if high is None else min(estimate.high, high),
            )
        remarks += [
            f"{name} rests on its bound of {bound:g}, so that is no measurement of it."
            for bound in (low, high)
            if bound is not None
            and math.isclose(estimate.value, bound, rel_tol=ACTIVE_BOUND_TOLERANCE, abs_tol=2 * ZERO_BOUND_OFFSET)
        ]
    uncertainty = replace(assessment.uncertainty, constants=estimates)
    return replace(assessment, uncertainty=uncertainty, remarks=[*remarks, *assessment.remarks])
