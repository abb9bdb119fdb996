"""Confidence intervals for a recovery rate, and for the difference between two contenders on the same cases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

from lawsmith.evals.harness.records import EvalRecord

Z = NormalDist().inv_cdf(0.975)  # the critical value of a 95% interval


class PairedDifference(NamedTuple):
    case_count: int
    wins: int
    losses: int
    mean: float
    low: float
    high: float


def compute_recovery_rates(records: Iterable[EvalRecord]) -> list[float]:
    """Return, for each case in `records` with a known law, the fraction of its seeds that found the law."""
    outcomes = defaultdict(list)
    for record in records:
        if record.score.exact is not None:
            outcomes[record.case].append(record.score.exact)
    return [fmean(outcomes[case]) for case in sorted(outcomes)]


def compute_wilson_interval(rate: float, case_count: int) -> tuple[float, float]:
    """Return Wilson's interval for `rate` over `case_count` cases, which has a width even at 0% and 100%."""
    centre = (rate * case_count + Z**2 / 2) / (case_count + Z**2)
    half_width = Z * (rate * (1 - rate) * case_count + Z**2 / 4) ** 0.5 / (case_count + Z**2)
    return max(0.0, centre - half_width), min(1.0, centre + half_width)


def compute_paired_difference(records: Sequence[EvalRecord], baseline: Sequence[EvalRecord]) -> PairedDifference | None:
    """Return the recovery rate of `records` minus that of `baseline` on their common trials, or None without any."""
    common = {(record.case, record.seed) for record in records} & {(record.case, record.seed) for record in baseline}
    rates, baseline_rates = (
        compute_recovery_rates(record for record in side if (record.case, record.seed) in common)
        for side in (records, baseline)
    )
    differences = [rate - baseline_rate for rate, baseline_rate in zip(rates, baseline_rates, strict=True)]
    if not differences:
        return None
    # Bonett and Price's interval adds one win and one loss, so that a few unanimous cases are not significant.
    padded = [*differences, 1.0, -1.0]
    centre = fmean(padded)
    half_width = Z * (fmean((value - centre) ** 2 for value in padded) / len(padded)) ** 0.5
    wins, losses = sum(value > 0 for value in differences), sum(value < 0 for value in differences)
    low, high = max(-1.0, centre - half_width), min(1.0, centre + half_width)
    return PairedDifference(len(differences), wins, losses, fmean(differences), low, high)
