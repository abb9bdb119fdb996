"""The speed-up of one search on two cores, against that of two separate processes."""

import multiprocessing
import tempfile
from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import lawsmith
from lawsmith.agent.progress import Progress
from lawsmith.agent.run_library import LIBRARY_DELAY_ROUNDS
from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.workload import write_table
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array

WARM_UP_ROUNDS = LIBRARY_DELAY_ROUNDS + 1  # by then every module has been imported


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "noise", "seeds", rounds=50)


def run(args: Namespace) -> str:
    seconds = np.zeros((4, 2))
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(2, spawn) as pool:
        list(pool.map(partial(_time_search, write_table(Path(directory), 0), WARM_UP_ROUNDS), [1, 1]))
        for seed in range(args.seeds):
            search = partial(_time_search, write_table(Path(directory), seed, args.noise), args.rounds)
            seconds += [pool.submit(search, 1).result(), pool.submit(search, 2).result(), *pool.map(search, [1, 1])]
    rows = [
        {
            "rounds": span,
            "one core, s": f"{one_core:.1f}",
            "two cores, s": f"{two_cores:.1f}",
            "speed-up of two cores": f"{one_core / two_cores:.2f}",
            "speed-up of two separate processes": f"{one_core / first + one_core / second:.2f}",
        }
        for span, (one_core, two_cores, first, second) in zip(("all", "the second half"), seconds.T, strict=True)
    ]
    return format_table(rows)


def _time_search(table: Path, round_count: int, job_count: int) -> Array:
    """Return the seconds of the whole search, and of its second half, which is typical of a long run."""
    events: list[Progress] = []
    result = lawsmith.discover(table, "y", rounds=round_count, time=None, jobs=job_count, on_progress=events.append)
    return np.array([result.record.seconds, events[-1].seconds - events[len(events) // 2].seconds])
