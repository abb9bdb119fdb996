"""Verdicts on random walks in time, which have trends and cycles but no law."""

from argparse import ArgumentParser, Namespace

import numpy as np

from lawsmith.evals.arguments import HALVES, POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.benchmarks.helpers import add_search_arguments, format_outcomes, log_progress, run_search
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.data.problem import Problem

ROW_COUNTS = (30, 100)


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "half")
    parser.add_argument("--tables", type=POSITIVE_INTEGER, default=20, metavar="N", help="of each size (default: 20)")
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    rows = []
    for row_count in ROW_COUNTS:
        verdicts = []
        for index in range(args.tables):
            rng = np.random.default_rng([index, row_count, HALVES.index(args.half)])
            y = rng.choice([0, 50]) + rng.normal(size=row_count).cumsum()
            record = run_search(Problem({"t": np.arange(1.0, row_count + 1)}, y), args, index).record
            log_progress(f"{row_count} rows, {index}: {record.verdict}, {record.rounded}")
            verdicts.append(record.verdict)
        rows.append(
            {
                "rows": str(row_count),
                "`supported` or `exact`": format_outcomes(verdict in ("supported", "exact") for verdict in verdicts),
                "`none`": format_outcomes(verdict == "none" for verdict in verdicts),
            }
        )
    return format_table(rows)
