"""The tools inside a host application: latency, concurrent calls and cancellation."""

import asyncio
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import numpy as np

from lawsmith.evals.arguments import POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.benchmarks import run_benchmark
from lawsmith.toolkit import Toolkit, Workspace
from lawsmith.toolkit.search_tools import discover_equation
from lawsmith.tools.array_types import Array

T = TypeVar("T")

TEMPLATES = ("a*x**n", "a*x/(k + x) + b*t", "a*exp(-b*t)*cos(w*t + phase) + c")
CANCELLATIONS = ((1000, 2), (1000, 45), (1_000_000, 12))  # row count and round; rounds grow until the fortieth
TIMED_FIT_COUNT = 50
CONCURRENT_CALL_COUNT = 16
POLL_INTERVAL_SECONDS = 0.01
IDLE_SECONDS = 0.25  # without CPU use, after which the process counts as idle


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--concurrency", type=POSITIVE_INTEGER, help="the toolkit's limit on concurrent discoveries")
    add_shared_options(parser.add_argument, rounds=12)  # a run opens its library in round 10


def run(args: Namespace) -> str:
    Toolkit().compile()
    lines = [_measure_fit_latency(template) for template in TEMPLATES]
    lines += [asyncio.run(_measure_cancellation(*scenario)) for scenario in CANCELLATIONS]
    return "\n".join([*lines, asyncio.run(_measure_concurrency(args.rounds, args.concurrency))])


def _create_workspace(row_count: int, seed: int = 0) -> Workspace:
    """Its table's law is too complex to be found, so that no run terminates by itself."""
    x, t, p = np.random.default_rng(seed).uniform(0.5, 3, (3, row_count))
    y = 2 * x * np.sin(3.1 * t * p) + np.exp(-x * t) / (0.3 + np.cos(2 * p) ** 2) + np.atan(4 * (x - t)) * np.log(p + x)
    return Workspace({"data": {"x": x, "t": t, "p": p, "y": y}})


def _measure_fit_latency(template: str) -> str:
    workspace = _create_workspace(1000)
    tool = next(tool for tool in Toolkit(workspace=workspace).get_tools() if tool.name == "fit_constants")
    durations = []
    for _ in range(1 + TIMED_FIT_COUNT):
        start = _read_clocks()
        tool.invoke({"table": "data", "target": "y", "template": template})
        durations.append(_read_clocks() - start)
    assert len(workspace.results) == len(durations), "a call failed"
    wall, cpu = 1000 * np.median(durations[1:], axis=0)
    return f"fit_constants of {template} on 1,000 rows: median {wall:.1f} ms, {cpu:.1f} ms of CPU"


async def _measure_concurrency(round_count: int, concurrency: int | None) -> str:
    toolkit, seeds = Toolkit(time=3600, concurrency=concurrency), range(CONCURRENT_CALL_COUNT)

    async def discover_front(seed: int) -> Any:
        arguments = {"table": "data", "target": "y", "rounds": round_count, "seed": seed}
        reply = await toolkit.arun(discover_equation, _create_workspace(200, seed), arguments)
        return reply.artifact["front"]

    serial_fronts = [await discover_front(seed) for seed in seeds]
    concurrent_fronts, delays = await _measure_loop_delays(asyncio.gather(*map(discover_front, seeds)))
    equal_count = sum(first == second for first, second in zip(serial_fronts, concurrent_fronts, strict=True))
    median, percentile_99, maximum = 1000 * np.quantile(delays, [0.5, 0.99, 1])
    return (
        f"{len(seeds)} concurrent calls of {round_count} rounds: {equal_count} gave their serial front\n"
        f"the event loop's delay: median {median:.1f} ms, 99% under {percentile_99:.0f} ms, maximum {maximum:.0f} ms"
    )


async def _measure_cancellation(row_count: int, round_count: int) -> str:
    events: list[Any] = []
    workspace, arguments = _create_workspace(row_count), {"table": "data", "target": "y"}
    task = asyncio.create_task(Toolkit(time=3600).arun(discover_equation, workspace, arguments, events.append))
    await _wait_until(lambda: len(events) > round_count or task.done())
    await asyncio.sleep(2 * POLL_INTERVAL_SECONDS)  # the worst case: a round has just begun
    assert task.cancel(), "the run had already ended"
    cancelled_at = last_busy_at = _read_clocks()
    while (_read_clocks() - last_busy_at)[0] < IDLE_SECONDS:
        cpu_start = time.process_time()
        await asyncio.sleep(POLL_INTERVAL_SECONDS)
        if time.process_time() - cpu_start > POLL_INTERVAL_SECONDS / 10:
            last_busy_at = _read_clocks()
    wall, cpu = last_busy_at - cancelled_at
    return f"cancelled after {round_count} rounds on {row_count:,} rows: idle in {wall:.2f} s, {cpu:.2f} s of CPU"


def _read_clocks() -> Array:
    """Return the wall time and the CPU time."""
    return np.array([time.perf_counter(), time.process_time()])


async def _wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(POLL_INTERVAL_SECONDS)


async def _measure_loop_delays(work: Awaitable[T]) -> tuple[T, list[float]]:
    """Return the result of `work`, and the seconds by which each short sleep overran while it ran."""
    future, delays = asyncio.ensure_future(work), []
    while not future.done():
        start = time.perf_counter()
        await asyncio.sleep(POLL_INTERVAL_SECONDS)
        delays.append(time.perf_counter() - start - POLL_INTERVAL_SECONDS)
    return future.result(), delays


if __name__ == "__main__":
    run_benchmark("embedding")
