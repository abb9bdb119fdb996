"""Find two laws from their tables alone, with no model and no network. `make demo` runs this."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from lawsmith.cli import main


def simulate_damped_spring(row_count: int = 1000, noise: float = 0.01) -> pd.DataFrame:
    """Return the position x of a mass m on a spring k, a time t after its release from A."""
    rng = np.random.default_rng(0)
    A, k, m, t = (rng.uniform(low, high, row_count) for low, high in [(0.5, 2), (1, 4), (0.5, 2), (0, 4)])
    x = A * np.exp(-0.3 * t / m) * np.cos(np.sqrt(k / m) * t)
    return pd.DataFrame({"A": A, "k": k, "m": m, "t": t, "x": x + noise * x.std() * rng.normal(size=row_count)})


def show_discovery(title: str, file: Path, target: str, run_directory: Path) -> None:
    print(f"\n{title}\n$ lawsmith discover {file.name} --target {target!r}\n", flush=True)
    if status := main(["discover", str(file), "--target", target, "--out", str(run_directory)]):
        raise SystemExit(status)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        show_discovery(
            "1. The planets' published orbits. Kepler found that the period goes as the distance to the power 3/2.",
            Path(__file__).parent / "planets.csv",
            "period (days)",
            directory / "planets",
        )
        simulate_damped_spring().to_csv(directory / "spring.csv", index=False)
        show_discovery(
            "2. A damped spring, generated from x = A*exp(-0.3*t/m)*cos(t*sqrt(k/m)) with 1% noise.",
            directory / "spring.csv",
            "x",
            directory / "spring",
        )
