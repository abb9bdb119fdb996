"""Laws found from timestamps near 1.7e9, from values rounded to four digits, and from evenly sampled oscillations."""

import itertools
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lawsmith.evals.benchmarks.helpers import (
    add_search_arguments,
    add_trial_arguments,
    format_fraction,
    list_trials,
    log_progress,
    run_search,
)
from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.sources import SampledSource
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse

NOISE_LEVELS = (0.0, 0.01)  # relative to the target's standard deviation
ROUNDED_ROW_COUNT = 100
SIGNIFICANT_DIGITS = 4


class TimeSeries(NamedTuple):
    law: str  # in the time t since the first row
    duration: float
    row_count: int
    origin: float = 0.0  # the first row's timestamp


TIME_SERIES = (
    TimeSeries("20.5 + 0.003*t", 3600, 61, origin=1.7e9),
    TimeSeries("80*exp(-t/900)", 3600, 61, origin=1.7e9),
    TimeSeries("21 + 64*exp(-t/1500)", 7200, 121, origin=1712345678),
    TimeSeries("4.9*t**2", 30, 31, origin=1712345678),
    TimeSeries("0.02*sqrt(t)", 1e6, 101, origin=1.7e9),
    TimeSeries("15 + 6*sin(2*pi*t/86400 + 1)", 432000, 241, origin=1.7e9),
    TimeSeries("900/(1 + 40*exp(-t/4e5))", 3.5e6, 81, origin=1698765432),
    TimeSeries("3*exp(t/9e6)", 3e7, 53, origin=1.7e9),
    TimeSeries("2.5*sin(3*t)", 10, 101),
    TimeSeries("1.2*cos(2*pi*t/12 + 0.5) + 7", 119, 120),
    TimeSeries("3*sin(2*pi*t/7.3)", 199, 200),
    TimeSeries("0.8*sin(2*pi*50*t + 1)", 0.999, 1000),
    TimeSeries("4*sin(2.2*t + 0.3)", 59, 60),
    TimeSeries("5*exp(-0.3*t)*cos(4*t)", 10, 201),
    TimeSeries("2*exp(-0.02*t)*sin(1.9*t + 0.4)", 100, 301),
    TimeSeries("sin(1.3*t) + 0.5*sin(4.1*t)", 40, 401),
    TimeSeries("0.05*t + sin(2.6*t)", 80, 161),
)


def add_arguments(parser: ArgumentParser) -> None:
    add_trial_arguments(parser)
    add_search_arguments(parser)


def run(args: Namespace) -> str:
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for index, (series, noise, seed) in enumerate(itertools.product(TIME_SERIES, NOISE_LEVELS, range(args.seeds))):
        kind = f"{'timestamps' if series.origin else 'oscillations'}, {f'{noise:.0%} noise' if noise else 'clean'}"
        result = run_search(_sample_series(series, noise, seed), args, index)
        equation = result.equation
        if series.origin:
            equation = equation.substitute({"t": parse(f"t + {series.origin}", ["t"])})
        source = SampledSource(law=series.law, inputs={"t": (0, series.duration)})
        outcomes[kind].append(exact := is_exact(equation.text(), Case(kind, series.law, source, names=True)))
        log_progress(f"{kind}, {series.law}: {'exact' if exact else 'miss'}, {result.verdict}, {equation.text(4)}")
    for case, seed in list_trials(args):
        train = case.tables(ROUNDED_ROW_COUNT, seed=seed).train
        inputs = {name: _round_column(x) for name, x in train.inputs.items()}
        record = run_search(replace(train, inputs=inputs, y=_round_column(train.y)), args, seed).record
        outcomes["every column in four digits"].append(exact := is_exact(record.equation, case))
        log_progress(f"{case.name}: {'exact' if exact else 'miss'}, {record.verdict}, {record.rounded}")
    return format_table(
        [{"rows": kind, "laws found": format_fraction(sum(found), len(found))} for kind, found in outcomes.items()]
    )


def _sample_series(series: TimeSeries, noise: float, seed: int) -> Problem:
    t = np.linspace(0, series.duration, series.row_count)
    y = parse_formula(series.law, ["t"])({"t": t})
    errors = noise * y.std() * np.random.default_rng([seed, series.row_count]).standard_normal(series.row_count)
    return Problem({"t": t + series.origin}, y + errors)


def _round_column(column: Array) -> Array:
    return np.array([float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in column])
