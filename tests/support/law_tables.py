"""Tables generated from a known law."""

import numpy as np

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse


def make_table(law, rows=200, noise=0.0, seed=0, **ranges):
    """Return uniform inputs over `ranges`, and `law` with relative `noise` as the column y."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.uniform(low, high, rows) for name, (low, high) in ranges.items()}
    return columns | {"y": parse(law, list(ranges))(columns) * (1 + noise * rng.normal(size=rows))}


def to_problem(columns):
    return Problem({name: column for name, column in columns.items() if name != "y"}, columns["y"])
