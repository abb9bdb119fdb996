"""Verdicts on 100 tables of 10 to 200 rows in which the target is pure noise."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable

import numpy as np

from lawsmith.evals.arguments import HALVES, add_shared_options
from lawsmith.evals.benchmarks.helpers import add_search_arguments, log_progress, run_search
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem

TABLE_COUNT = 100
MIN_ROWS = 10
MAX_ROWS = 200
MAX_INPUTS = 5
DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "about 10": lambda rng, size: rng.normal(10, 1, size),
    "uniform": lambda rng, size: rng.random(size),
    "log-normal": lambda rng, size: rng.lognormal(size=size),
    "Student's t3": lambda rng, size: rng.standard_t(3, size),
    "counts": lambda rng, size: rng.poisson(4, size).astype(float),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "half", "every", "seeds")
    parser.add_argument(
        "--variant",
        choices=["plain", "duplicated", "zero-inflated"],
        default="plain",
        help="`duplicated` repeats each table, and `zero-inflated` sets 30%% to 80%% of the target to 0",
    )
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    verdict_counts: dict[str, Counter[str]] = {name: Counter() for name in (*DISTRIBUTIONS, "all")}
    for index in range(0, TABLE_COUNT * args.seeds, args.every):
        rng, distribution = (
            np.random.default_rng([index, 7 + HALVES.index(args.half)]),
            list(DISTRIBUTIONS)[index // args.every % len(DISTRIBUTIONS)],
        )
        row_count = round(MIN_ROWS * (MAX_ROWS / MIN_ROWS) ** (index % TABLE_COUNT / (TABLE_COUNT - 1)))
        inputs = {
            f"x{column}": rng.normal(size=row_count) if rng.random() < 0.3 else rng.uniform(1, 5, row_count)
            for column in range(rng.integers(1, MAX_INPUTS + 1))
        }
        problem = _apply_variant(Problem(inputs, DISTRIBUTIONS[distribution](rng, row_count)), args.variant, rng)
        record = run_search(problem, args, index).record
        log_progress(f"{distribution}, {row_count} rows: {record.verdict}, {record.rounded}")
        for name in (distribution, "all"):
            verdict_counts[name][record.verdict] += 1
    return format_table(
        [
            {"noise": name, "tables": str(counts.total()), "not `none`": str(counts.total() - counts["none"])}
            for name, counts in verdict_counts.items()
        ]
    )


def _apply_variant(problem: Problem, variant: str, rng: np.random.Generator) -> Problem:
    if variant == "duplicated":
        return Problem({name: np.tile(x, 2) for name, x in problem.inputs.items()}, np.tile(problem.y, 2))
    if variant == "zero-inflated":
        is_zero = rng.permutation(problem.rows) < rng.uniform(0.3, 0.8) * problem.rows
        return Problem(problem.inputs, np.where(is_zero, 0, problem.y))
    return problem
