"""Whether `form_probability` is calibrated, and how often 95% intervals cover when the form is unknown.

The tables have 10 to 500 rows, and constant or proportional noise of 0.1% to 10%. Tune on `textbook`, and report on
`textbook-aside`.
"""

import itertools
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lawsmith.evals.benchmarks.helpers import (
    add_search_arguments,
    add_trial_arguments,
    compute_coverage,
    format_outcomes,
    generate_noisy_trials,
    log_progress,
    run_search,
)
from lawsmith.evals.datasets.noisy_trials import NoiseCondition, NoisyTrial
from lawsmith.evals.harness.comparison import compute_wilson_interval
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import Row, format_table
from lawsmith.result import Result

ROW_COUNTS = (10, 30, 100, 500)
NOISE_LEVELS = (0.001, 0.01, 0.03, 0.1)
CONDITIONS = [
    NoiseCondition(row_count, kind, level)
    for row_count, level in itertools.product(ROW_COUNTS, NOISE_LEVELS)
    for kind in ("constant", "proportional")
]
CONFIDENT_PROBABILITY = 0.9
BIN_EDGES = (0, 0.2, 0.5, 0.7, 0.9, 0.99, 1)
COVERAGE_COLUMNS = ("law, inside", "measurement, inside", "law, beyond", "measurement, beyond")


class Outcome(NamedTuple):
    condition: NoiseCondition
    probability: float
    is_exact: bool
    coverage: dict[str, float]  # by COVERAGE_COLUMNS


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser, seed_count=2)
    add_search_arguments(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the calibration curve (.png, .svg or .pdf)")


def run(args: Namespace) -> str:
    outcomes, rng = [], np.random.default_rng(0)
    for case, seed, trial in generate_noisy_trials(args, CONDITIONS):
        result = run_search(trial.train, args, seed)
        probability, exact = result.to_dict().get("form_probability") or 0.0, is_exact(result.record.equation, case)
        outcomes.append(Outcome(trial.condition, probability, exact, _measure_coverage(result, trial, rng)))
        coverage = " ".join(f"{fraction:.2f}" for fraction in outcomes[-1].coverage.values())
        log_progress(
            f"{case.name} {seed} {tuple(trial.condition)}: {'exact' if exact else 'miss'}, p = {probability:.2f}, "
            f"{result.verdict}, coverage {coverage}, {result.record.rounded} for {case.law}",
            case,
        )
    bins = _split_by_probability(outcomes)
    if args.plot:
        _plot_calibration(bins, args.plot)
    bin_rows = [
        {
            "form_probability": label,
            "mean": f"{fmean(outcome.probability for outcome in members):.2f}",
            "true form": format_outcomes(outcome.is_exact for outcome in members),
        }
        for label, members in bins.items()
    ]
    subsets = list(_split_by_condition(outcomes))
    sections = {
        "Calibration": bin_rows,
        "Confident answers": [{"tables": label} | _summarise_confidence(members) for label, members in subsets],
        "Coverage of 95% intervals": [{"tables": label} | _summarise_coverage(members) for label, members in subsets],
    }
    return "\n\n".join(f"## {title}\n\n{format_table(rows)}" for title, rows in sections.items())


def _measure_coverage(result: Result, trial: NoisyTrial, rng: np.random.Generator) -> dict[str, float]:
    coverage = {}
    for region, rows in (("inside", trial.test), ("beyond", trial.beyond)):
        if rows.rows:
            intervals, measurements = result.intervals(rows.inputs), trial.draw_measurements(rows.y, rng)
            coverage[f"law, {region}"] = compute_coverage(intervals.curve_low, intervals.curve_high, rows.y)
            coverage[f"measurement, {region}"] = compute_coverage(intervals.low, intervals.high, measurements)
    return coverage


def _split_by_probability(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    indices = np.digitize([outcome.probability for outcome in outcomes], BIN_EDGES[1:-1])
    return {
        f"{BIN_EDGES[index]} to {BIN_EDGES[index + 1]}": list(itertools.compress(outcomes, indices == index))
        for index in np.unique(indices)
    }


def _split_by_condition(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, Sequence[Outcome]]]:
    for row_count in sorted({outcome.condition.row_count for outcome in outcomes}):
        yield f"{row_count} rows", [outcome for outcome in outcomes if outcome.condition.row_count == row_count]
    for level in sorted({outcome.condition.level for outcome in outcomes}):
        yield f"{100 * level:g}% noise", [outcome for outcome in outcomes if outcome.condition.level == level]
    yield "all", outcomes


def _summarise_confidence(outcomes: Sequence[Outcome]) -> Row:
    pairs = [(outcome.is_exact, outcome.probability >= CONFIDENT_PROBABILITY) for outcome in outcomes]
    return {
        "true form": format_outcomes(exact for exact, _ in pairs),
        f"true, of those at {CONFIDENT_PROBABILITY}": format_outcomes(exact for exact, confident in pairs if confident),
        f"at {CONFIDENT_PROBABILITY}, of the true": format_outcomes(confident for exact, confident in pairs if exact),
    }


def _summarise_coverage(outcomes: Sequence[Outcome]) -> Row:
    row = {}
    for column in COVERAGE_COLUMNS:
        fractions = [outcome.coverage[column] for outcome in outcomes if column in outcome.coverage]
        row[column] = f"{fmean(fractions):.1%}" if fractions else "-"
    return row


def _plot_calibration(bins: dict[str, list[Outcome]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="form_probability", ylabel="fraction with the true form", aspect="equal")
    axes.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    for members in bins.values():
        x, y = fmean(outcome.probability for outcome in members), fmean(outcome.is_exact for outcome in members)
        axes.plot([x, x], compute_wilson_interval(y, len(members)), color="C0", linewidth=1)
        axes.plot(x, y, "o", color="C0")
        axes.annotate(str(len(members)), (x, y), xytext=(-5, 4), textcoords="offset points", ha="right", fontsize=8)
    figure.savefig(path, dpi=120)
