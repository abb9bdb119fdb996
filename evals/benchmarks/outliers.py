"""Laws found with 5% outliers and without them, and how many of the outliers are reported."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace

import numpy as np

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.helpers import (
    add_search_arguments,
    add_trial_arguments,
    format_fraction,
    list_trials,
    log_progress,
    run_search,
)
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array

OUTLIER_FRACTION = 0.05


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser)
    add_shared_options(parser.add_argument, "rows", "noise")
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    counters: dict[str, Counter[str]] = {"none": Counter(), f"{OUTLIER_FRACTION:.0%}": Counter()}
    trials = list_trials(args)
    for index, (case, seed) in enumerate(trials):
        train = case.tables(args.rows, args.noise, seed).train
        targets = (train.y, set[int]()), _inject_outliers(train.y, np.random.default_rng(index))
        for (condition, counter), (y, injected) in zip(counters.items(), targets, strict=True):
            record = run_search(replace(train, y=y), args, seed).record
            assert record.assessment is not None
            reported, exact = {outlier.row for outlier in record.assessment.outliers}, is_exact(record.equation, case)
            counter.update(
                exact=exact, injected=len(injected), true=len(reported & injected), false=len(reported - injected)
            )
            outcome = "exact" if exact else "miss"
            log_progress(f"{case.name}, {condition}: {outcome}, {len(reported)} outliers, {record.rounded}")
    return format_table(
        [
            {
                "outliers": condition,
                "laws found": format_fraction(counter["exact"], len(trials)),
                "true positives": format_fraction(counter["true"], counter["injected"]) if counter["injected"] else "",
                "false positives": str(counter["false"]),
            }
            for condition, counter in counters.items()
        ]
    )


def _inject_outliers(y: Array, rng: np.random.Generator) -> tuple[Array, set[int]]:
    """Return a copy of `y` with outliers, and their row numbers from 1.

    An outlier is a misplaced decimal point, a wrong sign, or an offset of 3 to 10 standard deviations.
    """
    indices = rng.choice(len(y), max(1, round(OUTLIER_FRACTION * len(y))), replace=False)
    offsets = rng.choice([-1, 1], len(y)) * rng.uniform(3, 10, len(y)) * y.std()
    corruptions, y = np.array([10 * y, y / 10, -y, y + offsets]), y.copy()
    y[indices] = corruptions[rng.integers(len(corruptions), size=len(indices)), indices]
    return y, set((indices + 1).tolist())
