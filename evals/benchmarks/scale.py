"""The cost of a million rows, and of irrelevant columns."""

import statistics
import time
import timeit
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

import lawsmith
from lawsmith.evals.arguments import add_shared_options, make_choice_type
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.sources import SampledSource
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import read_table
from lawsmith.tools.equation import parse


class RangedLaw(NamedTuple):
    text: str
    low: float  # of every input
    high: float


class TableShape(NamedTuple):
    rows: int
    columns: int


LAWS = [
    RangedLaw("2.5*x0*x1/x2**2", 1, 5),
    RangedLaw("x0*x1*x2", -1, 1),
    RangedLaw("x0 + 2*sin(x1*x2)", -2, 2),
    RangedLaw("x0*exp(-0.7*x1)*cos(3*x2)", 0, 3),
    RangedLaw("x0*x1/(0.8 + x1) + 0.05*x2", 0.1, 4),
    RangedLaw("(x0 + x1)/(1 + x0*x1/x2**2)", 1, 5),
]
SHAPES = {
    "rows": [TableShape(10_000, 3), TableShape(1_000_000, 3)],
    "columns": [TableShape(500, 3), TableShape(500, 50)],
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("axes", nargs="*", type=make_choice_type(SHAPES), help="`rows` or `columns` (default: both)")
    # No search should reach the time limit, or the ratio would mean nothing.
    add_shared_options(parser.add_argument, "noise", "seeds", "every", time=60.0)


def run(args: Namespace) -> str:
    lawsmith.discover(_draw_table(LAWS[0], TableShape(100, 3), 0.1, 0), "y", rounds=12, jobs=1)  # warm up the imports
    sections = []
    for axis in args.axes or SHAPES:
        sections += [f"## {axis.capitalize()}", format_table(list(_measure_axis(axis, args)))]
        if axis == "rows":
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                megabytes = pool.submit(_measure_peak_megabytes, args.noise, args.time).result()
            sections.append(f"A new process that searches a million rows peaks at {megabytes} MB.")
    return "\n\n".join(sections)


def _measure_axis(axis: str, args: Namespace) -> Iterator[dict[str, str]]:
    for law in LAWS[:: args.every]:
        row, mean_seconds = {"law": law.text}, []
        for shape in SHAPES[axis]:
            outcomes = [_time_search(law, shape, args.noise, seed, args.time) for seed in range(args.seeds)]
            exact, seconds = zip(*outcomes, strict=True)
            mean_seconds.append(statistics.mean(seconds))
            row[f"{getattr(shape, axis):,} {axis}"] = f"{mean_seconds[-1]:.2f} s, {sum(exact)} of {len(exact)}"
        yield row | {"ratio": f"{mean_seconds[1] / mean_seconds[0]:.1f}"}


def _time_search(law: RangedLaw, shape: TableShape, noise: float, seed: int, time_limit: float) -> tuple[bool, float]:
    """Return whether the law was found, and the seconds of the call excluding the loading of the table."""
    table = _draw_table(law, shape, noise, seed)
    loading_seconds = min(timeit.repeat(lambda: load_dataset(read_table(table), "y"), number=1, repeat=3))
    start = time.perf_counter()
    result = lawsmith.discover(table, "y", time=time_limit, seed=seed, jobs=1)
    seconds = time.perf_counter() - start - loading_seconds
    source = SampledSource(law=law.text, inputs={f"x{index}": (law.low, law.high) for index in range(3)})
    return is_exact(result.to_dict()["equation"], Case("scale", law.text, source)), seconds


def _draw_table(law: RangedLaw, shape: TableShape, noise: float, seed: int) -> dict[str, Array]:
    rng = np.random.default_rng([seed, 1])
    inputs = {f"x{index}": rng.uniform(law.low, law.high, shape.rows) for index in range(shape.columns)}
    y = parse(law.text, list(inputs))(inputs) * (1 + noise * np.random.default_rng([seed, 2]).normal(size=shape.rows))
    return {name: inputs[name] for name in rng.permutation(list(inputs)).tolist()} | {"y": y}


def _measure_peak_megabytes(noise: float, time_limit: float) -> int:
    lawsmith.discover(_draw_table(LAWS[3], SHAPES["rows"][1], noise, 0), "y", time=time_limit, jobs=1)
    with open("/proc/self/status", encoding="utf-8") as status:  # Linux only
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1024
