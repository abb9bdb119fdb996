"""What the benchmarks of statistical reliability share: their trials, and one search in this process."""

import hashlib
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from lawsmith.agent.config import RunConfig
from lawsmith.agent.storage.run_store import NullRunStore
from lawsmith.api import run_discovery
from lawsmith.evals.arguments import add_shared_options, get_time_limit
from lawsmith.evals.datasets.case import Case, to_table
from lawsmith.evals.datasets.noisy_trials import NoiseCondition, NoisyTrial, draw_noisy_trial
from lawsmith.evals.datasets.suites import is_held_out, load_suite
from lawsmith.evals.harness.search_cache import SearchCache
from lawsmith.result import Result, Study
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem


def add_trial_arguments(parser: ArgumentParser, default_suite: str = "textbook", seed_count: int = 1) -> None:
    """Declare on `parser` the arguments that `list_trials` reads. The other parameters are their defaults."""
    parser.add_argument("suite", nargs="?", default=default_suite, metavar="SUITE", help="(default: %(default)s)")
    add_shared_options(parser.add_argument, "every", seeds=seed_count)


def add_search_arguments(parser: ArgumentParser) -> None:
    """Declare on `parser` the arguments that `run_search` and `run_study` read."""
    add_shared_options(parser.add_argument, "time", "rounds", "cache", "no_named_laws")


def list_trials(args: Namespace) -> list[tuple[Case, int]]:
    """Return each case of `args.suite` with each seed."""
    cases = load_suite(args.suite)[:: args.every]
    return [(case, seed) for seed in range(args.seeds) for case in cases]


def generate_noisy_trials(
    args: Namespace, conditions: Sequence[NoiseCondition]
) -> Iterator[tuple[Case, int, NoisyTrial]]:
    """Yield each case of `args.suite` with each seed and its trial. The trials cycle through shuffled `conditions`."""
    cases = load_suite(args.suite)
    for seed in range(args.seeds):
        order = np.resize(np.random.default_rng(seed).permutation(len(conditions)), len(cases)).tolist()
        for case, index in list(zip(cases, order, strict=True))[:: args.every]:
            if trial := draw_noisy_trial(case, conditions[index], seed):
                yield case, seed, trial


def run_search(problem: Problem, args: Namespace, seed: int = 0, **options: Any) -> Result:
    """Search `problem` on one core, within the limits in `args`. `seed` and `options` are those of `discover`."""
    return cast(Result, _run_discovery(to_table(problem), args, {"target": problem.target, "seed": seed} | options))


def run_study(table: dict[str, Any], args: Namespace, seed: int = 0, **options: Any) -> Study:
    """Do what `run_search` does, for a `table` with groups or trajectories."""
    return cast(Study, _run_discovery(table, args, {"seed": seed} | options))


def _run_discovery(table: dict[str, Any], args: Namespace, options: dict[str, Any]) -> Result | Study:
    options = {"time": get_time_limit(args), "rounds": args.rounds, "named_laws": args.named_laws, "jobs": 1} | options
    store = NullRunStore()
    if args.cache:  # a search's own key covers its rows, and this directory covers its options
        store = SearchCache(args.cache / hashlib.sha256(repr(sorted(options.items())).encode()).hexdigest()[:12])
    return run_discovery(table, RunConfig.from_options("discover", options), store)


def compute_coverage(low: Array, high: Array, values: Array) -> float:
    """Return the fraction of `values` between `low` and `high`. An interval with a NaN end covers nothing."""
    return float(np.mean((low <= values) & (values <= high)))


def log_progress(line: str, case: Case | None = None) -> None:
    """Print `line` to stderr, unless it describes a `case` of the held-out suite."""
    if case is None or not is_held_out(case.suite):
        print(line, file=sys.stderr)


def format_fraction(count: float, total: int) -> str:
    """Format `count` out of `total`, with its percentage."""
    return f"{count:g} of {total} ({count / max(total, 1):.0%})"


def format_outcomes(outcomes: Iterable[object]) -> str:
    """Format how many of `outcomes` are true."""
    values = [bool(outcome) for outcome in outcomes]
    return format_fraction(sum(values), len(values))
