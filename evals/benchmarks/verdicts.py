"""By verdict, how often an answer to a noisy law stays within 3 standard deviations of it across the data's range."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict

import numpy as np

from lawsmith.evals.benchmarks.helpers import (
    add_search_arguments,
    add_trial_arguments,
    format_fraction,
    generate_noisy_trials,
    log_progress,
    run_search,
)
from lawsmith.evals.datasets.noisy_trials import NoiseCondition
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import format_table

MAX_Z_SCORE = 3
CONDITIONS = [NoiseCondition(size, kind, 0.02) for size in (15, 30, 100, 300) for kind in ("constant", "proportional")]


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser)
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    outcomes_by_verdict: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for case, seed, trial in generate_noisy_trials(args, CONDITIONS):
        result, test = run_search(trial.train, args, seed), trial.test
        z_scores = np.abs(result.predict(test.inputs) - test.y) / trial.compute_sigma(test.y)
        z_score = np.nan_to_num(z_scores, nan=np.inf).max(initial=0)
        line = f"{case.name}, {trial.train.rows} rows: {result.verdict}, off by {z_score:.2g}, {result.record.rounded}"
        log_progress(line, case)
        outcomes_by_verdict[result.verdict].append(
            (bool(z_score <= MAX_Z_SCORE), is_exact(result.record.equation, case))
        )
    return format_table(
        [
            {
                "verdict": verdict,
                f"within {MAX_Z_SCORE} sigma": format_fraction(sum(close for close, _ in outcomes), len(outcomes)),
                "the law itself": format_fraction(sum(exact for _, exact in outcomes), len(outcomes)),
            }
            for verdict, outcomes in sorted(outcomes_by_verdict.items())
        ]
    )
