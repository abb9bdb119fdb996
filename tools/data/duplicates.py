"""Rows that are copies of other rows, as when a table is pasted twice. A copy is no further evidence."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from lawsmith.tools.array_types import Array, Indices, Mask

MIN_DISTINCT_FRACTION = 0.9  # of the target's values: with so few ties, two measurements do not agree by chance


def hash_rows(columns: Iterable[Array]) -> Indices:
    """Return a hash of each row of `columns`, which equal rows share."""
    hashes = np.zeros(1, np.uint64)
    for column in columns:
        # Adding 0 turns -0.0 into 0.0.
        hashes = (hashes ^ hashes >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15) + (column + 0.0).view(np.uint64)
    return hashes.view(np.intp)


def find_copied_rows(y: Array, cells: pd.DataFrame) -> Mask:
    """Return the rows of `cells` that repeat an earlier row, where the target `y` makes chance implausible.

    Counts and coarsely rounded values often agree by chance, so there only a repetition of all rows is a copy.
    """
    if not pd.Series(y).duplicated().any():
        return np.zeros(len(y), bool)
    codes = pd.util.hash_pandas_object(cells, index=False).reset_index(drop=True)
    is_repeat: Mask = codes.duplicated().to_numpy()
    if not is_repeat.any():
        return is_repeat
    distinct = y[~is_repeat]
    nonzero = distinct[distinct != 0]
    if len(np.unique(nonzero)) >= max(MIN_DISTINCT_FRACTION * len(nonzero), 3):
        return is_repeat
    groups = codes.groupby(codes)
    sizes = groups.transform("size").to_numpy()
    copy_count = np.gcd.reduce(sizes) if len(distinct) >= 8 else 1
    return np.asarray(groups.cumcount().to_numpy() >= sizes // copy_count)
