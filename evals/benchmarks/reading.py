"""Time and memory to read a large table in each format, and a text file at the size limit."""

import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv, parquet

from lawsmith.evals.arguments import POSITIVE_INTEGER
from lawsmith.evals.harness.report import format_table

POLL_INTERVAL_SECONDS = 0.005
READER_SCRIPT = """
import sys, time
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import read_table
start = time.perf_counter()
print(load_dataset(read_table(sys.argv[1]), "x0").problem.rows, time.perf_counter() - start)
"""


def _write_decimal_comma_csv(table: pa.Table, path: Path) -> None:
    csv.write_csv(table, path, csv.WriteOptions(delimiter=";"))
    path.write_bytes(path.read_bytes().replace(b".", b","))


def _write_quoted_csv(table: pa.Table, path: Path) -> None:
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="all_valid"))


def _write_json_records(table: pa.Table, path: Path) -> None:
    table.to_pandas().to_json(path, orient="records")


FORMATS: list[tuple[str, int, Callable[[pa.Table, Path], None]]] = [  # name, column count, writer
    ("CSV", 4, csv.write_csv),
    ("CSV, decimal commas", 4, _write_decimal_comma_csv),
    ("CSV, every cell quoted", 4, _write_quoted_csv),
    ("Parquet", 4, parquet.write_table),
    ("JSON records", 4, _write_json_records),
    ("CSV", 19, csv.write_csv),
]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=POSITIVE_INTEGER, default=1_000_000, metavar="N", help="(default: %(default)s)")


def run(args: Namespace) -> str:
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table")
        for name, column_count, write_file in FORMATS:
            write_file(pa.table({f"x{index}": rng.uniform(1, 5, args.rows) for index in range(column_count)}), path)
            row = {"format": name, "columns": str(column_count), "file, MB": f"{path.stat().st_size / 1e6:.0f}"}
            rows.append(row | _measure_reading(path))
    return format_table(rows)


def _measure_reading(path: Path) -> dict[str, str]:
    peak_bytes = 0
    with psutil.Popen([sys.executable, "-c", READER_SCRIPT, path], stdout=subprocess.PIPE) as reader:
        while reader.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, reader.memory_info().rss)
            time.sleep(POLL_INTERVAL_SECONDS)
        row_count, seconds = reader.stdout.read().split()
    return {
        "rows": f"{int(row_count):,}",
        "seconds": f"{float(seconds):.1f}",
        "peak memory, MB": f"{peak_bytes / 1e6:.0f}",
    }
