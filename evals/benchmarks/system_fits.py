"""How often `fit --ode` reaches the minimum with no starting values, and how often its intervals hold the truth.

The data is from SciPy's `solve_ivp`, with Gaussian noise of 3% of each state's standard deviation. A fit counts as
reaching the minimum if its residuals are no larger than those of the true constants.
"""

import time
from argparse import ArgumentParser, Namespace
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

from lawsmith.api import fit
from lawsmith.evals.arguments import POSITIVE_INTEGER
from lawsmith.evals.benchmarks.helpers import log_progress
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import parse
from lawsmith.tools.runtime.kernel_loading import ensure_kernels

ROW_COUNT = 40
NOISE_FRACTION = 0.03
NMSE_TOLERANCE = 1.05  # the fit minimises the product of the states' errors, and not their mean


class SystemCase(NamedTuple):
    rates: dict[str, str]
    constants: dict[str, float]
    initial_values: dict[str, float]
    duration: float
    measured: tuple[str, ...]
    known_initial_values: tuple[str, ...] = ()


CASES = {
    "Michaelis-Menten": SystemCase({"S": "-V*S/(K + S)"}, {"V": 0.04, "K": 3}, {"S": 10}, 600, ("S",)),
    "oral dose, gut unmeasured": SystemCase(
        {"G": "-ka*G", "C": "ka*G/20 - ke*C"}, {"ka": 1.5, "ke": 0.12}, {"G": 500, "C": 0}, 24, ("C",), ("G", "C")
    ),
    "two compartments, one measured": SystemCase(
        {"A": "-(k + p)*A + q*B", "B": "p*A - q*B"},
        {"k": 0.3, "p": 0.8, "q": 0.25},
        {"A": 40, "B": 0},
        12,
        ("A",),
        ("B",),
    ),
    "SIR, cases only": SystemCase(
        {"S": "-b*S*I", "I": "b*S*I - g*I"}, {"b": 0.0022, "g": 0.45}, {"S": 762, "I": 1}, 14, ("I",), ("S",)
    ),
    "Lotka-Volterra": SystemCase(
        {"x": "a*x - b*x*y", "y": "c*x*y - d*y"},
        {"a": 0.55, "b": 0.028, "c": 0.024, "d": 0.8},
        {"x": 33, "y": 6},
        30,
        ("x", "y"),
    ),
    "pendulum, angle only": SystemCase(
        {"x": "v", "v": "-w*sin(x) - c*v"}, {"w": 9.8, "c": 0.2}, {"x": 2, "v": 0}, 10, ("x",)
    ),
    "van der Pol, position only": SystemCase(
        {"x": "v", "v": "m*(1 - x**2)*v - w*x"}, {"m": 1.5, "w": 1}, {"x": 0.5, "v": 0}, 16, ("x",)
    ),
    "Monod, both measured": SystemCase(
        {"X": "m*X*S/(K + S)", "S": "-m*X*S/(K + S)/Y"},
        {"m": 0.5, "K": 2, "Y": 0.4},
        {"X": 0.1, "S": 10},
        14,
        ("X", "S"),
    ),
    "FitzHugh-Nagumo, voltage only": SystemCase(
        {"V": "c*(V - V**3/3 + R)", "R": "-(V - a + b*R)/c"},
        {"a": 0.2, "b": 0.2, "c": 3},
        {"V": -1, "R": 1},
        20,
        ("V",),
    ),
    "stiff enzyme, product only": SystemCase(
        {"S": "-50*S*(0.1 - C) + r*C", "C": "50*S*(0.1 - C) - (r + k)*C", "P": "k*C"},
        {"r": 80, "k": 5},
        {"S": 5, "C": 0, "P": 0},
        25,
        ("P",),
        ("S", "C", "P"),
    ),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seeds", type=POSITIVE_INTEGER, default=3, help="(default: %(default)s)")
    parser.add_argument("--only", default="", metavar="TEXT", help="the systems whose name contains it")


def run(args: Namespace) -> str:
    ensure_kernels()
    rows = []
    for name, case in CASES.items():
        if args.only in name:
            reached, covered, seconds = np.sum([_fit_case(case, seed) for seed in range(args.seeds)], axis=0)
            rows.append(
                {
                    "system": name,
                    "at the minimum": f"{reached:g} of {args.seeds}",
                    "intervals with the truth": f"{covered:g} of {args.seeds * len(case.constants)}",
                    "mean CPU seconds": f"{seconds / args.seeds:.1f}",
                }
            )
            log_progress(", ".join(rows[-1].values()))
    return format_table(rows)


def _fit_case(case: SystemCase, seed: int) -> tuple[bool, int, float]:
    """Return whether the minimum was reached, the number of intervals that hold the truth, and the CPU time."""
    rates = [parse(text, list(case.rates)).substitute(case.constants) for text in case.rates.values()]

    def compute_rates(_: float, state: Array) -> list[float]:
        return [float(rate(dict(zip(case.rates, state, strict=True)))) for rate in rates]

    times, rng = np.linspace(0, case.duration, ROW_COUNT), np.random.default_rng(seed)
    start = list(case.initial_values.values())
    states = solve_ivp(compute_rates, (0, case.duration), start, "LSODA", times, rtol=1e-9, atol=1e-11).y
    truth = {name: values for name, values in zip(case.rates, states, strict=True) if name in case.measured}
    table = {name: values + rng.normal(0, NOISE_FRACTION * values.std(), ROW_COUNT) for name, values in truth.items()}
    true_nmse = np.mean([np.mean((table[name] - truth[name]) ** 2) / table[name].var() for name in truth])
    statements = [f"d{name}/dt = {text}" for name, text in case.rates.items()]
    statements += [f"{name}(0) = {case.initial_values[name]}" for name in case.known_initial_values]

    started = time.process_time()
    fields = fit({"t": times, **table}, equation="; ".join(statements), ode="t", seed=seed).to_dict()
    seconds, covered_count = time.process_time() - started, 0
    for name, value in case.constants.items():
        low, high = fields["intervals"][name]
        covered_count += (low is None or low <= value) and (high is None or value <= high)
    error = np.mean([form["nmse"] for form in fields["forms"] if form["target"] in case.measured])
    return bool(error <= NMSE_TOLERANCE * true_nmse), covered_count, seconds
