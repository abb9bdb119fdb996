"""A search on a local Dask cluster of two processes, with and without a killed worker, against `--jobs 2`."""

import logging
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import lawsmith
from lawsmith.agent.dask_executor import logger
from lawsmith.agent.progress import Progress
from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.workload import are_results_equal, write_table
from lawsmith.tools.errors import require_extra
from lawsmith.tools.search.hyperparameters import MAX_RESTART_ISLANDS

MEASURED_ROUND_COUNT = 4  # the last rounds, in which every island is active
TASKS_PER_ROUND = MAX_RESTART_ISLANDS + 2


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "noise", rounds=45)


def run(args: Namespace) -> str:
    require_extra("cluster", "distributed")
    from distributed import LocalCluster

    traffic_log = BufferingHandler(sys.maxsize)
    with (
        tempfile.TemporaryDirectory() as directory,
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        table = write_table(Path(directory), 0, args.noise)

        def run_search(address: str | None, kill_round: int | None = None) -> dict[str, Any]:
            cpu_times = []

            def on_progress(progress: Progress) -> None:
                cpu_times.append(time.process_time())
                if progress.rounds == kill_round:
                    psutil.Process(cluster.workers[0].pid).kill()

            result = lawsmith.discover(
                table, "y", rounds=args.rounds, time=None, jobs=2, cluster=address, on_progress=on_progress
            )
            return result.to_dict() | {"cpu": np.diff(cpu_times)[-MEASURED_ROUND_COUNT:].mean()}

        threaded = run_search(None)
        logger.setLevel(logging.DEBUG)
        logger.addHandler(traffic_log)
        distributed = run_search(cluster.scheduler_address)
        logger.removeHandler(traffic_log)
        degraded = run_search(cluster.scheduler_address, args.rounds // 2)

    lines = [f"--jobs 2: {threaded['rounds']} rounds in {threaded['seconds']:.1f} s."]
    for name, result in [("Two workers", distributed), ("With one killed midway", degraded)]:
        comparison = "the same result" if are_results_equal(result, threaded) else "A DIFFERENT RESULT"
        lines += [f"{name}: {comparison} in {result['seconds']:.1f} s.", *set(result["notes"]) - set(threaded["notes"])]
    byte_counts: list[Any] = [record.args for record in traffic_log.buffer if record.levelno == logging.DEBUG]
    sent, received = np.mean(byte_counts[-MEASURED_ROUND_COUNT * TASKS_PER_ROUND :], axis=0) * TASKS_PER_ROUND / 1e6
    lines += [
        f"A round of {TASKS_PER_ROUND} island tasks sends {sent:.1f} MB and receives {received:.1f} MB.",
        f"It takes {threaded['cpu']:.2f} s of CPU, and {distributed['cpu']:.2f} s in the client and the scheduler.",
    ]
    return "\n".join(lines)
