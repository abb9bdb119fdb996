"""The limit cycle of a microwave dimer, by gain and phase: the second case study of the RESTART paper.

FILE is one of the two phase diagrams of Salcedo-Gallo et al. (Nature Communications 16, 7193, 2025), which do not ship
with lawsmith: simulated_phase_diagram.csv, or with --measured, experiment_phase_diagram.csv. Without a file, rows are
SIMULATED from their law, with 1% noise.
"""

import argparse

import numpy as np
import pandas as pd

import lawsmith

SEARCHED_ROWS = 200  # the others are the test
THRESHOLD = 1e14  # photons; with fewer the dimer does not oscillate
NOISE_FLOOR = -30  # dBm


def count_photons(gain, phase):
    """The authors' law, above the threshold. The gain is in dB."""
    return 4.98385e14 * 10 ** (gain / 20) * (1 + np.sin(phase / 2)) - 1.55526e15


def simulate_table() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    gain, phase = rng.uniform(4, 8.4, 2000), rng.uniform(0, 2 * np.pi, 2000)
    return pd.DataFrame({"G": gain, "phi": phase, "n": count_photons(gain, phase) * (1 + 0.01 * rng.normal(size=2000))})


def compute_r_squared(truth, predicted) -> float:
    return 1 - np.mean((truth - predicted) ** 2) / np.var(truth)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", metavar="FILE")
parser.add_argument("--measured", action="store_true", help="the third column is a power in dBm, not a photon number")
parser.add_argument("--rounds", type=int, default=12, help="the most rounds of search")
args = parser.parse_args()

table = pd.read_csv(args.file, header=0, usecols=range(3), names=["G", "phi", "n"]) if args.file else simulate_table()
if args.measured != (table.n.max() < THRESHOLD):
    parser.error("--measured goes with the experiment's file, and only with that.")
if args.measured:
    table = table[table.n > NOISE_FLOOR].assign(n=lambda rows: 10 ** (rows.n / 10))  # mW, which goes as the photons
else:
    table = table[table.n > THRESHOLD]
table = table.assign(g=10 ** (table.G / 20))
searched = table.sample(SEARCHED_ROWS, random_state=0)
test = table.drop(searched.index)

print(f"{args.file or 'Simulated rows'}: {len(searched)} are searched, and {len(test):,} test.")
for title, gain in [("With the gain G in dB", "G"), ("With the gain as a ratio, g = 10**(G/20)", "g")]:
    result = lawsmith.discover(searched, "n", inputs=[gain, "phi"], rounds=args.rounds, time=None)
    predicted = result.predict(test)
    print(f"{title}:\n  n = {result.record.rounded} ({result.verdict})")
    print(f"  R2 on the test rows: {compute_r_squared(test.n, predicted):.4f}")
    if not args.measured:
        print(f"  R2 against the authors' law: {compute_r_squared(count_photons(test.G, test.phi), predicted):.4f}")
