"""Systems of differential equations recovered from noisy trajectories, against PySINDy."""

import json
import shlex
import statistics
import subprocess
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import lawsmith
from lawsmith.evals.arguments import add_shared_options, make_choice_type, make_number_type
from lawsmith.evals.datasets.ode_systems import (
    DEVELOPMENT_SYSTEMS,
    HELD_OUT_SYSTEMS,
    OdeSystem,
    simulate_measurements,
)
from lawsmith.evals.harness import peers
from lawsmith.evals.harness.equivalence import is_recovered
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array
from lawsmith.tools.errors import InputError

ALL_SYSTEMS = DEVELOPMENT_SYSTEMS | HELD_OUT_SYSTEMS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "selection",
        nargs="*",
        type=make_choice_type(["further", "relative", *ALL_SYSTEMS]),
        help="names of systems, or `further` for the held-out ones; `relative` makes the noise proportional",
    )
    parser.add_argument(
        "--noise",
        type=make_number_type(float, 0),
        default=0.02,
        metavar="X",
        help="a fraction of each state's standard deviation (default: %(default)s)",
    )
    add_shared_options(parser.add_argument, "seeds", "rounds", "peer_python", time=60.0)


def run(args: Namespace) -> str:
    named_systems = {name: system for name, system in ALL_SYSTEMS.items() if name in args.selection}
    systems = named_systems or (HELD_OUT_SYSTEMS if "further" in args.selection else DEVELOPMENT_SYSTEMS)
    rows, misses = [], []
    for name, system in systems.items():
        recovered_count, supported_count, cpu_seconds, sindy_outcomes = 0, 0, [], []
        for seed in range(args.seeds):
            table = simulate_measurements(system, args.noise, seed, "relative" in args.selection)
            start = time.process_time()
            result = lawsmith.discover(table, ode="t", time=args.time, rounds=args.rounds, seed=seed, jobs=1)
            cpu_seconds.append(time.process_time() - start)
            supported_count += result.verdict == "supported"
            if is_recovered(system, list(result.to_dict()["equations"].values()), table):
                recovered_count += 1
            else:
                misses.append(f"- {name}, seed {seed}: `{result!r}`")
            if args.peer_python:
                answers = _run_sindy(args.peer_python, system, table)
                sindy_outcomes.append([is_recovered(system, answer, table) for answer in answers])
        row = {
            "system": name,
            "rows": str(len(system.starts) * system.row_count),
            "exact": f"{recovered_count} of {args.seeds}",
            "supported": str(supported_count),
            "median CPU": f"{statistics.median(cpu_seconds):.1f} s",
        }
        if sindy_outcomes:
            row["PySINDy, defaults"] = str(sum(outcomes[0] for outcomes in sindy_outcomes))
            row["any setting"] = str(sum(map(any, sindy_outcomes)))
        rows.append(row)
    return "\n".join([format_table(rows), "", *misses]).strip()


def _run_sindy(peer_python: str, system: OdeSystem, table: Mapping[str, Array]) -> list[list[str]]:
    """Return PySINDy's equations under each of its settings, the defaults first."""
    states = np.column_stack([table[name] for name in system.rates])
    request = {
        "names": list(system.rates),
        "times": [times.tolist() for times in np.split(table["t"], len(system.starts))],
        "states": [trajectory.tolist() for trajectory in np.split(states, len(system.starts))],
    }
    command = [*shlex.split(peer_python), str(Path(peers.__file__).with_name("sindy.py"))]
    try:
        reply = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"PySINDy did not answer: {error} Is it installed where --peer-python points?") from None
    answers: list[list[str]] = json.loads(reply.stdout)
    return answers
