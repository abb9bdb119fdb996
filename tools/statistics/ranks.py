"""Rank transforms, which make a statistic independent of units and of a few extreme values."""

import numpy as np

from lawsmith.tools.array_types import Array, Indices

NEIGHBOR_COUNT = 3


def compute_centered_ranks(values: Array) -> Array:
    """Return the ranks of `values`, scaled to the range -1 to 1. Ties get their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (2 * counts.cumsum() - counts)[inverse] / len(values) - 1
    return ranks


def compute_rank_scores(values: Array) -> Array:
    """Return the ordinal ranks of `values`, with mean 0 and variance 1."""
    ranks = values.argsort().argsort() - (len(values) - 1) / 2
    scores: Array = ranks / ranks.std()
    return scores


def find_nearest_neighbors(inputs: Array) -> Indices:
    """Return the indices of each row's nearest neighbors in rank space, for `inputs` of shape (input, row)."""
    ranks = inputs.argsort(axis=1, kind="stable").argsort(axis=1).astype(np.float32)
    squared_norms = (ranks**2).sum(axis=0)
    distances = squared_norms[:, None] + squared_norms - 2 * ranks.T @ ranks
    np.fill_diagonal(distances, np.inf)
    count = min(NEIGHBOR_COUNT, len(distances) - 1)
    return np.argpartition(distances, count - 1, axis=1)[:, :count]
