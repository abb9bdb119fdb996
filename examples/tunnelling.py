"""The speed of photons inside a potential step, from 46 SIMULATED points: the first case study of the RESTART paper.

Sharoglazova et al. (Nature 643, 67, 2025) measured v = sqrt(2*abs(Delta)/m), where Delta is the energy above the step.
These are not their measurements. They are drawn from that law, in the experiment's units, with 5% noise.
"""

import numpy as np

import lawsmith

MASS = 6.95e-36  # kg: a photon's effective mass in the cavity
JOULES_PER_MEV = 1.602176634e-22

energy = np.linspace(-0.4, 0.4, 46)
speed = np.sqrt(2 * np.abs(energy) * JOULES_PER_MEV / MASS) / 1000
table = {"Delta (meV)": energy, "v (km/s)": speed * (1 + 0.05 * np.random.default_rng(0).normal(size=len(speed)))}
print("46 simulated points. The law is v_km_s = 6790*sqrt(abs(Delta_meV)).")

unconstrained = lawsmith.discover(table, "v (km/s)", rounds=3, time=None)
print(f"From the table alone: v_km_s = {unconstrained.record.rounded} ({unconstrained.verdict})")

# Given the mass, the units must balance. What is left to fit is a pure number: the root of 2.
known = {"m": f"{MASS} kg"}
constrained = lawsmith.discover(table, "v (km/s)", rounds=3, time=None, constants=known, dimensionless_constants=True)
print(f"Given the mass: {constrained.record.statement.law} ({constrained.verdict})")
