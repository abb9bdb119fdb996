"""How often 95% intervals contain the true value when the form is right.

Each search starts from the law and has no rounds, so that many tables are cheap. It must still select the law, identify
the kind of noise and fit the constants. Only answers of the law's own form count.
"""

import itertools
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from statistics import fmean

import numpy as np

import lawsmith
from lawsmith.evals.benchmarks.helpers import add_trial_arguments, compute_coverage, generate_noisy_trials, run_search
from lawsmith.evals.datasets.case import to_table
from lawsmith.evals.datasets.noisy_trials import NoiseCondition, NoisyTrial
from lawsmith.evals.harness.equivalence import EXACT_NMSE
from lawsmith.evals.harness.report import format_table
from lawsmith.result import Result
from lawsmith.tools.equation import parse

ROW_COUNTS = (10, 15, 30, 100, 300)
GAUSSIAN_CONDITIONS = [NoiseCondition(size, kind, 0.02) for size in ROW_COUNTS for kind in ("constant", "proportional")]
POISSON_CONDITIONS = [
    NoiseCondition(size, "poisson", mean) for size, mean in itertools.product(ROW_COUNTS, (5, 30, 300))
]
MIN_TEST_ROWS = 20  # the true constants are fitted to these
INTERVAL_KINDS = ("constants", "the law's value", "a new measurement")


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser)
    parser.add_argument("--counts", action="store_true", help="Poisson counts, instead of 2%% Gaussian noise")
    parser.set_defaults(time=None, rounds=0, cache=None, named_laws=False)


def run(args: Namespace) -> str:
    coverage: dict[tuple[str, str], list[float]] = defaultdict(list)
    rng = np.random.default_rng(0)
    for _, seed, trial in generate_noisy_trials(args, POISSON_CONDITIONS if args.counts else GAUSSIAN_CONDITIONS):
        if trial.test.rows >= MIN_TEST_ROWS:
            result = run_search(trial.train, args, seed, start_from=[trial.law], initialiser=False)
            for kind, fractions in _measure_coverage(result, trial, rng).items():
                coverage[str(trial.train.rows), kind] += fractions
                coverage["all", kind] += fractions
    return format_table(
        [
            {"rows": size, "tables": str(len(coverage[size, INTERVAL_KINDS[1]]))}
            | {kind: f"{fmean(coverage[size, kind]):.1%}" if coverage[size, kind] else "-" for kind in INTERVAL_KINDS}
            for size in (*map(str, ROW_COUNTS), "all")
        ]
    )


def _measure_coverage(result: Result, trial: NoisyTrial, rng: np.random.Generator) -> dict[str, list[float]]:
    """Return the covered fractions by INTERVAL_KINDS, or nothing if `result` does not have the law's form."""
    test, uncertainty = trial.test, result.uncertainty
    assert uncertainty is not None
    if not uncertainty.constants or result.record.complexity > parse(trial.law, test.variables).complexity:
        return {}
    start = {name: estimate.value for name, estimate in uncertainty.constants.items()}
    true_fit = lawsmith.fit(to_table(test), test.target, uncertainty.template, start=start)
    if true_fit.nmse > EXACT_NMSE:
        return {}
    intervals, measurements = result.intervals(test.inputs), trial.draw_measurements(test.y, rng)
    constants = [
        float(estimate.low <= true_fit.constants[name].value <= estimate.high)
        for name, estimate in uncertainty.constants.items()
        if estimate.low is not None and estimate.high is not None
    ]
    curve = compute_coverage(intervals.curve_low, intervals.curve_high, test.y)
    measurement = compute_coverage(intervals.low, intervals.high, measurements)
    return dict(zip(INTERVAL_KINDS, (constants, [curve], [measurement]), strict=True))
