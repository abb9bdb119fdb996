"""A search that never terminates by itself, for the benchmarks of long runs."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

LAWSMITH_COMMAND = [sys.executable, "-m", "lawsmith"]
ROW_COUNT = 500
DETERMINISTIC_KEYS = ("equation", "front", "rounds", "fits")


def write_table(directory: Path, seed: int, noise: float = 0.0) -> Path:
    """Write into `directory` a CSV file whose `y` exceeds the search's maximum complexity, with relative `noise`."""
    rng = np.random.default_rng(seed)
    x, t, p = rng.uniform(0.5, 3, (3, ROW_COUNT))
    y = 2 * x * np.sin(3.1 * t * p) + np.exp(-x * t) / (0.3 + np.cos(2 * p) ** 2)
    y += np.atan(4 * (x - t)) * np.log(p + x) + np.cos(x * p + np.sin(2 * t)) / (1 + np.abs(np.sin(x + t * p)))
    path = directory / f"table-{seed}.csv"
    pd.DataFrame({"x": x, "t": t, "p": p, "y": y * rng.normal(1, noise, ROW_COUNT)}).to_csv(path, index=False)
    return path


def are_results_equal(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Return whether the result dictionaries `first` and `second` agree on everything that a seed determines."""
    return all(first[key] == second[key] for key in DETERMINISTIC_KEYS)
