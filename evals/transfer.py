"""Whether a shared library helps: half of a suite fills one, and the other half is solved with and without it."""

import shutil
import statistics
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks import run_benchmark
from lawsmith.evals.benchmarks.helpers import run_search
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.suites import load_suite
from lawsmith.evals.harness.methods import to_answer
from lawsmith.evals.harness.scoring import score_answer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("family", help="a suite or SUITE:GROUP; its cases alternate between the two halves")
    add_shared_options(parser.add_argument, time=5.0, seeds=2)
    parser.set_defaults(rounds=None, cache=None, named_laws=False)


def run(args: Namespace) -> str:
    cases = load_suite(args.family)
    trials = [(case, seed) for case in cases[1::2] for seed in range(args.seeds)]
    seconds_by_condition: dict[str, list[float]] = {"alone": [], "with the library": []}
    with tempfile.TemporaryDirectory() as directory:
        library = Path(directory, "library")
        for case in cases[::2]:
            _measure_time_to_solution(case, 0, args, library)
        for index, (case, seed) in enumerate(trials):
            library_copy = shutil.copytree(library, Path(directory, str(index)))  # no case learns from its own half
            seconds_by_condition["alone"].append(_measure_time_to_solution(case, seed, args, None))
            seconds_by_condition["with the library"].append(_measure_time_to_solution(case, seed, args, library_copy))
    return "\n".join(
        f"{condition}: {sum(value < args.time for value in seconds)} of {len(seconds)} solved, "
        f"{sum(seconds):.1f} s in all, median {statistics.median(seconds):.2f} s"
        for condition, seconds in seconds_by_condition.items()
    )


def _measure_time_to_solution(case: Case, seed: int, args: Namespace, library: Path | None) -> float:
    """Return the seconds after which the best equation stayed exact. A miss counts as the time limit."""
    tables = case.tables(seed=seed)
    answer = to_answer(run_search(tables.train, args, seed, library=library)).model_copy(update={"front": []})
    solved_at = score_answer(answer, case, tables).solved_at
    return float(args.time if solved_at is None else min(solved_at, args.time))


if __name__ == "__main__":
    run_benchmark("transfer")
