"""Kills the command line at random times and resumes it, then compares the result with an uninterrupted run's."""

import json
import re
import subprocess
import tempfile
import threading
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lawsmith.agent.storage.run_directory import MANIFEST_FILE_NAME
from lawsmith.evals.arguments import POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.benchmarks.workload import LAWSMITH_COMMAND, are_results_equal, write_table

KILL_WINDOW_SECONDS = 7.0  # a kill falls in the start-up or in this much of the search
NOISE_LEVELS = (0.0, 0.01)
PROGRESS_LINE = re.compile(r"\s*([\d.]+) s\s")  # printed when the search begins, and for each new best equation


class ProgressEvent(NamedTuple):
    timestamp: float  # by `time.monotonic` in this process
    search_seconds: float


@dataclass
class ProcessOutcome:
    events: list[ProgressEvent] = field(default_factory=list)
    search_seconds_at_kill: float | None = None  # None if the search had not begun
    result: dict[str, Any] | None = None  # None if the process was killed


@dataclass
class TrialOutcome:
    kill_count: int = 0
    early_kill_count: int = 0  # before the run directory existed
    lost_seconds: list[float] = field(default_factory=list)  # for each kill during the search
    matches_reference: bool = False


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--kills", type=POSITIVE_INTEGER, default=50, metavar="N", help="(default: %(default)s)")
    add_shared_options(parser.add_argument, "jobs", rounds=44)


def run(args: Namespace) -> str:
    trials: list[TrialOutcome] = []
    while remaining_kills := args.kills - sum(trial.kill_count for trial in trials):
        trials.append(_run_trial(len(trials), remaining_kills, args.rounds, args.jobs))
    matching_count, early_count = np.sum(
        [(trial.matches_reference, trial.early_kill_count) for trial in trials], axis=0
    )
    lines = [
        f"{args.kills} kills of {len(trials)} runs, of which {matching_count} ended as the uninterrupted run did.",
        f"{early_count} came before the run directory existed, so the command was repeated.",
    ]
    if losses := [seconds for trial in trials for seconds in trial.lost_seconds]:
        median_loss, max_loss = np.median(losses), max(losses)
        lines.append(
            f"{len(losses)} fell in the search, and lost a median of {median_loss:.1f} s, at most {max_loss:.1f}."
        )
    return "\n".join(lines)


def _run_trial(seed: int, max_kills: int, round_count: int, job_count: int) -> TrialOutcome:
    """Kill and resume one run until it completes."""
    rng, trial = np.random.default_rng(seed), TrialOutcome()
    with tempfile.TemporaryDirectory() as directory:
        table = write_table(Path(directory), seed, NOISE_LEVELS[seed % len(NOISE_LEVELS)])
        run_directory = Path(directory, "run")
        manifest = run_directory / MANIFEST_FILE_NAME
        discover = ["discover", str(table), "--target", "y", "--seed", str(seed), "--jobs", str(job_count)]
        discover += ["--rounds", str(round_count), "--time", "3600", "--out"]
        start = time.monotonic()
        reference = _run_process([*discover, str(Path(directory, "reference"))], None)
        start_up_seconds = reference.events[0].timestamp - start
        outcome, seconds_at_last_kill = ProcessOutcome(), None
        while outcome.result is None:
            kill_delay = (
                rng.uniform(0, start_up_seconds + KILL_WINDOW_SECONDS) if trial.kill_count < max_kills else None
            )
            outcome = _run_process([*(["resume"] if manifest.exists() else discover), str(run_directory)], kill_delay)
            if outcome.events:
                if seconds_at_last_kill is not None:
                    trial.lost_seconds.append(seconds_at_last_kill - outcome.events[0].search_seconds)
                seconds_at_last_kill = outcome.search_seconds_at_kill
            trial.kill_count += outcome.result is None
            trial.early_kill_count += not manifest.exists()
    assert reference.result is not None
    trial.matches_reference = are_results_equal(outcome.result, reference.result)
    return trial


def _run_process(arguments: list[str], kill_delay: float | None) -> ProcessOutcome:
    """Run lawsmith with `arguments`, and kill it after `kill_delay` seconds unless that is None."""
    outcome, stderr_lines, kill_times = ProcessOutcome(), [], list[float]()
    command = [*LAWSMITH_COMMAND, *arguments, "--json"]
    with tempfile.TemporaryFile() as stdout:
        with subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE) as process:

            def kill_process() -> None:
                kill_times.append(time.monotonic())
                process.kill()

            timer = threading.Timer(threading.TIMEOUT_MAX if kill_delay is None else kill_delay, kill_process)
            timer.start()
            for line in process.stderr or ():
                stderr_lines.append(line.decode())
                if match := PROGRESS_LINE.match(stderr_lines[-1]):
                    outcome.events.append(ProgressEvent(time.monotonic(), float(match[1])))
            process.wait()
            timer.cancel()
        stdout.seek(0)
        if process.returncode == 0:
            outcome.result = json.load(stdout)
        elif not kill_times:
            raise RuntimeError(f"lawsmith {' '.join(arguments)} failed:\n{''.join(stderr_lines)}")
        elif outcome.events:
            last_event = outcome.events[-1]
            outcome.search_seconds_at_kill = last_event.search_seconds + kill_times[0] - last_event.timestamp
    return outcome
