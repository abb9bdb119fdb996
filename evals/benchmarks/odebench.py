"""ODEBench: a system is learned from one noisy trajectory, and integrated from that start and from another.

The protocol is that of d'Ascoli et al. (2024): 150 even times from 0 to 10, and noise proportional to each value. A
solution succeeds if its variance-weighted R² against the true one exceeds 0.9.
"""

from argparse import ArgumentParser, Namespace

import numpy as np

from lawsmith.evals.arguments import HALVES, add_shared_options
from lawsmith.evals.benchmarks.helpers import add_search_arguments, format_outcomes, log_progress, run_study
from lawsmith.evals.datasets.ode_systems import OdeSystem, load_odebench, simulate_measurements
from lawsmith.evals.harness.report import format_table
from lawsmith.result import Study
from lawsmith.tools.errors import InputError

MIN_R2 = 0.9
COLUMNS = ("same start", "other start")


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "half", "every", "seeds", noise=0.05)
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    systems = list(load_odebench().items())[HALVES.index(args.half) :: len(HALVES)][:: args.every]
    outcomes = []
    for seed in range(args.seeds):
        for name, system in systems:
            table = simulate_measurements(system._replace(starts=system.starts[:1]), args.noise, seed, relative=True)
            try:
                study = run_study(table, args, seed, ode="t")
                r2_values, description = [_compute_r2(study, system, index) for index in range(2)], repr(study)
            except InputError as error:
                r2_values, description = [np.nan] * 2, str(error)
            log_progress(
                f"{name}: R² {r2_values[0]:.3g} and {r2_values[1]:.3g}, {description} for {dict(system.rates)}"
            )
            outcomes.append((len(system.rates), np.greater(r2_values, MIN_R2)))
    subsets = {str(count): [row for size, row in outcomes if size == count] for count in sorted(dict(outcomes))}
    return format_table(
        [
            {"states": label} | dict(zip(COLUMNS, map(format_outcomes, np.transpose(rows)), strict=True))
            for label, rows in (subsets | {"all": [row for _, row in outcomes]}).items()
        ]
    )


def _compute_r2(study: Study, system: OdeSystem, start_index: int) -> float:
    """A solution that diverges gives NaN."""
    start = system.starts[start_index]
    expected = simulate_measurements(system._replace(starts=[start]), 0.0, 0)
    actual = study.integrate(dict(zip(system.rates, start, strict=True)), expected["t"])
    with np.errstate(over="ignore"):
        squared_error = sum(np.mean((actual[name] - expected[name]) ** 2) for name in system.rates)
    return float(1 - squared_error / sum(expected[name].var() for name in system.rates))
