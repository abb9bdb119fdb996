"""Pareto fronts on held-out rows of measured data, against the peers'.

Run it once for each --method. Each run reports all the results in the output directory.
"""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from lawsmith.evals.arguments import add_shared_options
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.sources import CsvSource
from lawsmith.evals.harness.records import EvalRecord, Setup, read_records
from lawsmith.evals.harness.runner import run_cases
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.metrics import nmse

SUITE = "fronts"
TEST_FRACTION = 0.25  # of a table that comes with no split
NODE_COUNTS = range(1, 41)  # the peers stop at 35, by their own count
REPORTED_NODE_COUNTS = (5, 10, 15, 20, 25, 30, 35, 40)
TIE_RATIO = 1.01  # two fits of one form under different weights differ by this much


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        help="a directory with PMLB's nikuradse/nikuradse_{1,2}.csv and llm-sr/stressstrain/{train,test_id}.csv",
    )
    add_shared_options(parser.add_argument, "method", "peer_python", "out", time=30.0)


def run(args: Namespace) -> str:
    if not (args.data / "nikuradse").is_dir():
        raise InputError(f"{args.data} must be a directory that holds nikuradse/ and llm-sr/.")
    output_directory = args.out / SUITE
    output_directory.mkdir(parents=True, exist_ok=True)
    cases, setup = _create_cases(args.data, output_directory), Setup(method=args.method, time=args.time, rows=None)
    list(run_cases(cases, setup, output_directory, peer_python=args.peer_python))
    records = [record for file in sorted(output_directory.glob("*.jsonl")) for record in read_records(file)]
    return "\n".join(_compare_fronts(case, records) for case in cases)


def _create_cases(data_directory: Path, output_directory: Path) -> list[Case]:
    files = {"stressstrain": [data_directory / f"llm-sr/stressstrain/{split}.csv" for split in ("train", "test_id")]}
    for name in ("nikuradse_1", "nikuradse_2"):
        table = pd.read_csv(data_directory / f"nikuradse/{name}.csv")
        is_test = np.random.default_rng(0).permutation(len(table)) < TEST_FRACTION * len(table)
        files[name] = [output_directory / f"{name}.{split}.csv" for split in ("train", "test")]
        for file, mask in zip(files[name], (~is_test, is_test), strict=True):
            table[mask].to_csv(file, index=False)
    cases = []
    for name, (train, test) in files.items():
        *inputs, target = pd.read_csv(train, nrows=0).columns
        cases.append(Case(SUITE, name, CsvSource(target=target, inputs=inputs, train=train, test=test)))
    return cases


def _compute_error_curve(case: Case, front: Iterable[str]) -> dict[int, float]:
    """Return, by node count, the lowest held-out NMSE of the equations on `front` that are no larger."""
    test, points = case.tables(None).test, []
    for text in front:
        try:
            formula = parse_formula(text, case.variables)
        except InputError:
            continue
        points.append((formula.count_nodes(), nmse(test.y, formula(test.inputs))))
    return {limit: min((error for size, error in points if size <= limit), default=math.inf) for limit in NODE_COUNTS}


def _compare_fronts(case: Case, records: Iterable[EvalRecord]) -> str:
    curves = {
        record.setup.method: _compute_error_curve(case, record.answer.front)
        for record in records
        if record.case == case.name and record.answer
    }
    lines = [f"{case.name:14}" + "".join(f"{size:9}" for size in REPORTED_NODE_COUNTS)]
    for method, curve in curves.items():
        lines.append(f"  {method:12}" + "".join(f"{curve[size]:9.4f}" for size in REPORTED_NODE_COUNTS))
    if (own_curve := curves.pop("lawsmith", None)) and curves:
        ratios = {size: own_curve[size] / min(curve[size] for curve in curves.values()) for size in NODE_COUNTS}
        worse = [f"{size} ({ratio:.2f})" for size, ratio in ratios.items() if ratio > TIE_RATIO]
        suffix = f"; above at {', '.join(worse)}" if worse else ""
        lines.append(f"  at or below at {len(NODE_COUNTS) - len(worse)} of {len(NODE_COUNTS)} sizes{suffix}")
    return "\n".join(lines)
