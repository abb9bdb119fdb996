"""Write the simulated tables of this directory. The constants here are the true values."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import odeint


def simulate_inhibition(rng: np.random.Generator) -> pd.DataFrame:
    dose = np.tile(np.repeat([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], 2), 2)
    enzyme, ic50 = np.repeat(["wild", "mutant"], 20), np.repeat([0.4, 3.2], 20)
    activity = rng.normal(100 / (1 + (dose / ic50) ** 1.2), 3)
    return pd.DataFrame({"enzyme": enzyme, "dose [µM]": dose, "activity [%]": activity})


def simulate_plasma(rng: np.random.Generator) -> pd.DataFrame:
    t, subject = np.tile([0.25, 0.5, 1, 2, 3, 5, 8, 12, 24], 4), np.repeat(list("ABCD"), 9)
    scale, ke = np.repeat([10, 12, 9, 14], 9), np.repeat([0.08, 0.12, 0.15, 0.10], 9)
    concentration = rng.normal(scale * (np.exp(-ke * t) - np.exp(-1.5 * t)), 0.15)
    return pd.DataFrame({"subject": subject, "t [h]": t, "C [mg/L]": concentration})


def simulate_spectrum(rng: np.random.Generator) -> pd.DataFrame:
    x = np.arange(480, 581.0)
    peaks = 0.8 * np.exp(-(((x - 515) / 7) ** 2) / 2) + 0.5 * np.exp(-(((x - 538) / 10) ** 2) / 2)
    return pd.DataFrame({"x [nm]": x, "absorbance": rng.normal(0.05 + peaks, 0.01)})


def simulate_decay(rng: np.random.Generator) -> pd.DataFrame:
    t = np.arange(0, 30, 0.5)
    return pd.DataFrame({"t [min]": t, "counts": rng.poisson(120 * np.exp(-np.log(2) * t / 2.55) + 2)})


def simulate_standards(rng: np.random.Generator) -> pd.DataFrame:
    conc = np.repeat([0, 0.125, 0.25, 0.5, 0.75, 1, 1.5, 2], 2)
    return pd.DataFrame({"conc [mg/mL]": conc, "OD": rng.normal(0.08 + 2.4 * conc / (1.6 + conc), 0.012)})


def simulate_unknowns(rng: np.random.Generator) -> pd.DataFrame:
    conc = np.array([0.2, 0.6, 1.3])
    return pd.DataFrame({"sample": list("XYZ"), "OD": rng.normal(0.08 + 2.4 * conc / (1.6 + conc), 0.012)})


def simulate_pendulum(rng: np.random.Generator) -> pd.DataFrame:
    t = np.arange(0, 8, 0.08)
    states = odeint(lambda state, _: [state[1], -12.3 * np.sin(state[0]) - 0.25 * state[1]], [1.4, 0], t)
    return pd.DataFrame({"t [s]": t, "theta [rad]": rng.normal(states[:, 0], 0.02)})


SIMULATIONS = {
    "inhibition.csv": simulate_inhibition,
    "plasma.csv": simulate_plasma,
    "spectrum.csv": simulate_spectrum,
    "decay.csv": simulate_decay,
    "standards.csv": simulate_standards,
    "unknowns.csv": simulate_unknowns,
    "pendulum.csv": simulate_pendulum,
}

if __name__ == "__main__":
    for seed, (name, simulate) in enumerate(SIMULATIONS.items(), 20):
        simulate(np.random.default_rng(seed)).to_csv(Path(__file__).with_name(name), index=False, float_format="%.4g")
