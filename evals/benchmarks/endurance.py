"""Memory and disk use over a long run of the command line, sampled from another process."""

import json
import os
import subprocess
import tempfile
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.benchmarks.workload import LAWSMITH_COMMAND, write_table
from lawsmith.evals.harness.report import format_table

INTERVAL_COUNT = 6  # rows of the report
SAMPLE_INTERVAL_SECONDS = 1.0


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "noise", "jobs", time=1800.0)


def run(args: Namespace) -> str:
    with tempfile.TemporaryDirectory() as directory:
        table = write_table(Path(directory), 0, args.noise)
        run_directory, scratch_directory = Path(directory, "run"), Path(directory, "temporary")
        scratch_directory.mkdir()
        # A new run stops when it stagnates, whereas a resumed run uses all of the added time.
        discover = ["discover", str(table), "--target", "y", "--rounds", "1", "--out", str(run_directory)]
        subprocess.run([*LAWSMITH_COMMAND, *discover], capture_output=True, check=True)
        resume = [*LAWSMITH_COMMAND, "resume", str(run_directory), "--time", str(args.time), "--jobs", str(args.jobs)]
        environment = os.environ | {"TMPDIR": str(scratch_directory)}
        samples, start = [], time.monotonic()
        with psutil.Popen(resume, stdout=subprocess.DEVNULL, env=environment) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    usage = (sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6)
                    sizes = map(_measure_megabytes, (run_directory, scratch_directory))
                    samples.append((time.monotonic() - start, *usage, *sizes))
                time.sleep(SAMPLE_INTERVAL_SECONDS)
        result = json.loads((run_directory / "run.json").read_bytes())

    rows = []
    for interval in np.array_split(np.array(samples), min(INTERVAL_COUNT, len(samples))):
        seconds, cpu_seconds, memory, _, scratch_size = interval.max(axis=0)
        rows.append(
            {
                "until minute": f"{seconds / 60:.0f}",
                "total CPU s": f"{cpu_seconds:.0f}",
                "peak memory, MB": f"{memory:.0f}",
                "median run directory, MB": f"{np.median(interval[:, 3]):.2f}",
                "peak temporary files, MB": f"{scratch_size:.2f}",
            }
        )
    return f"{format_table(rows)}\n\n{result['rounds']:,} rounds in {result['seconds']:.0f} s."


def _measure_megabytes(directory: Path) -> float:
    byte_count = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                byte_count += os.path.getsize(os.path.join(parent, name))
    return byte_count / 1e6
