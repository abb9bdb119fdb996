"""How often the verdict is `none` although a law explains over 70% of the variance, on tables of 8 to 100 rows."""

import itertools
from argparse import ArgumentParser, Namespace
from collections import defaultdict

from lawsmith.evals.benchmarks.helpers import (
    add_search_arguments,
    add_trial_arguments,
    format_outcomes,
    generate_noisy_trials,
    log_progress,
    run_search,
)
from lawsmith.evals.datasets.noisy_trials import NoiseCondition, NoiseKind
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.fitting.metrics import nmse

MIN_R2 = 0.7  # of the true law, on the noisy rows
ROW_COUNTS = (8, 12, 20, 40, 100)
NOISES: tuple[tuple[NoiseKind, float], ...] = (
    *(("constant", 0.1), ("constant", 0.25), ("constant", 0.5)),
    *(("proportional", 0.1), ("proportional", 0.25)),
    *(("poisson", 5), ("poisson", 50)),
)
CONDITIONS = [NoiseCondition(row_count, *noise) for row_count, noise in itertools.product(ROW_COUNTS, NOISES)]


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser, seed_count=2)
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    outcomes: dict[tuple[int, object, str], list[bool]] = defaultdict(list)  # the keys sort into the report's order
    for case, seed, trial in generate_noisy_trials(args, CONDITIONS):
        if (r2 := 1 - nmse(trial.train.y, trial.train_mean)) <= MIN_R2:
            continue
        result, (row_count, kind, _) = run_search(trial.train, args, seed), trial.condition
        log_progress(
            f"{case.name} {seed} {tuple(trial.condition)}, R² {r2:.2f}: {result.verdict}, "
            f"{result.record.rounded} for {case.law}",
            case,
        )
        inputs = "one input" if len(case.variables) == 1 else "several inputs"
        for key in (
            (0, row_count, f"{row_count} rows"),
            (1, kind, f"{kind} noise"),
            (2, inputs, inputs),
            (3, 0, "all"),
        ):
            outcomes[key].append(result.verdict == "none")
    return format_table([{"tables": key[-1], "`none`": format_outcomes(outcomes[key])} for key in sorted(outcomes)])
