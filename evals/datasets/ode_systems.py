"""Systems of differential equations, and noisy, unevenly timed measurements of their solutions."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import parse


class OdeSystem(NamedTuple):
    rates: Mapping[str, str]
    starts: Sequence[Sequence[float]]  # one for each trajectory
    duration: float
    row_count: int  # in each trajectory
    evenly_spaced: bool = False  # otherwise the times are random


DEVELOPMENT_SYSTEMS = {
    "lotka-volterra": OdeSystem({"x": "1.1*x - 0.4*x*y", "y": "0.1*x*y - 0.4*y"}, [(10, 5)], 30, 200),
    "van-der-pol": OdeSystem({"x": "y", "y": "2*y - 2*x**2*y - x"}, [(0.5, 0)], 20, 300),
    "lorenz": OdeSystem({"x": "10*y - 10*x", "y": "28*x - x*z - y", "z": "x*y - 8/3*z"}, [(-8, 7, 27)], 10, 1000),
    "enzyme": OdeSystem({"s": "0.6 - 1.5*s/(0.3 + s)"}, [(0.01,), (1,), (3,)], 5, 40),
    "epidemic": OdeSystem(
        {"S": "-3e-7*S*I", "I": "3e-7*S*I - 0.1*I", "R": "0.1*I"}, [(999_990, 10, 0)], 159, 160, True
    ),
}
HELD_OUT_SYSTEMS = {
    "logistic": OdeSystem({"n": "0.8*n - 0.0016*n**2"}, [(10,)], 12, 30),
    "pendulum": OdeSystem({"a": "w", "w": "-0.25*w - 5*sin(a)"}, [(2.8, 0)], 12, 200),
    "duffing": OdeSystem({"x": "v", "v": "x - x**3 - 0.2*v"}, [(2, 0), (-1, 1.5)], 15, 150),
    "fitzhugh-nagumo": OdeSystem({"v": "v - v**3/3 - w + 0.5", "w": "0.08*v - 0.064*w + 0.056"}, [(-1, 1)], 100, 300),
    "brusselator": OdeSystem({"x": "1 - 4*x + x**2*y", "y": "3*x - x**2*y"}, [(1, 1)], 20, 300),
    "rossler": OdeSystem({"x": "-y - z", "y": "x + 0.2*y", "z": "0.2 + x*z - 5.7*z"}, [(1, -6, 0.02)], 40, 800),
    "reactions": OdeSystem({"a": "-0.9*a", "b": "0.9*a - 0.3*b**2", "c": "0.15*b**2"}, [(2, 0, 0), (1, 1, 0)], 10, 40),
    "holling": OdeSystem(
        {"x": "x - 0.25*x**2 - 1.2*x*y/(1 + x)", "y": "0.6*x*y/(1 + x) - 0.3*y"}, [(3, 0.5), (0.5, 2)], 40, 150
    ),
    "gompertz": OdeSystem({"v": "1.2*v - 0.2*v*log(v)"}, [(2,), (30,)], 25, 40),
    "forced": OdeSystem({"x": "2*sin(1.3*t) - 0.5*x"}, [(3,)], 20, 120),
}


def load_odebench() -> dict[str, OdeSystem]:
    """Return ODEBench's systems by their numbers, with its protocol's sampling."""
    entries = tomllib.loads(Path(__file__).with_name("odebench.toml").read_text(encoding="utf-8"))
    return {name: OdeSystem(**entry, duration=10, row_count=150, evenly_spaced=True) for name, entry in entries.items()}


def simulate_measurements(system: OdeSystem, noise: float, seed: int, relative: bool = False) -> dict[str, Array]:
    """Return a table of the time `t` and the states, with the trajectories one after another.

    Args:
        system: the equations and the sampling.
        noise: the standard deviation, as a fraction of each state's own.
        seed: determines the times and the noise.
        relative: make `noise` a fraction of each value instead.
    """
    rng, names = np.random.default_rng(seed), list(system.rates)
    rates = [parse(text, ["t", *names]).to_numpy() for text in system.rates.values()]
    trajectories = []
    for start in system.starts:
        random_times = np.append(0, np.sort(rng.uniform(0, system.duration, system.row_count - 1)))
        t = np.linspace(0, system.duration, system.row_count) if system.evenly_spaced else random_times
        solution = solve_ivp(
            lambda t, x: [rate(t, *x) for rate in rates], t[[0, -1]], start, "LSODA", t, rtol=1e-10, atol=1e-10
        )
        trajectories.append(np.vstack([t, solution.y]))
    t, *states = np.hstack(trajectories)
    noisy_states = (x + noise * (x if relative else x.std()) * rng.normal(size=len(t)) for x in states)
    return {"t": t, **dict(zip(names, noisy_states, strict=True))}
