"""Exemplars, and the Boltzmann sampling that draws them from an island (RESTART, appendix B.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.solvers import Correction, Scored

START_TEMPERATURE = 0.1  # the paper's T0
COOLING_PERIOD = 30_000  # the paper's N


@dataclass(frozen=True)
class Exemplar:
    """A scored equation, with its correction if its subproblem has been solved."""

    scored: Scored
    correction: Correction | None = None


def sample_members(
    members: Sequence[Scored], count: int, hypothesis_count: int, rng: np.random.Generator, raw: bool = False
) -> list[Scored]:
    """Draw distinct members: first a cluster of equal loss, then one of its equations, preferring short ones.

    Args:
        members: an island's equations.
        count: the most to draw.
        hypothesis_count: the hypotheses so far. The temperature falls with it, from exploration to exploitation.
        rng: the source of randomness.
        raw: apply the temperature to the losses themselves, as in the paper, and not to their normalized logarithms.
    """
    if not members:
        return []
    losses, cluster_indices = np.unique([member.loss for member in members], return_inverse=True)
    temperature = START_TEMPERATURE * (1 - hypothesis_count % COOLING_PERIOD / COOLING_PERIOD)
    # Losses span many decades, so on a linear scale all but the worst would be indistinguishable.
    log_loss = np.log(np.maximum(losses, np.finfo(float).tiny))
    drawn = []
    for cluster in _draw_softmax_order(-(losses if raw else _normalize_range(log_loss)) / temperature, rng)[:count]:
        cluster_members = [members[i] for i in np.flatnonzero(cluster_indices == cluster).tolist()]
        complexities = np.array([member.complexity for member in cluster_members], dtype=float)
        drawn.append(cluster_members[_draw_softmax_order(-_normalize_range(complexities), rng)[0]])
    return drawn


def _draw_softmax_order(logits: Array, rng: np.random.Generator) -> list[int]:
    """Return indices in the order of softmax draws without replacement, by the Gumbel trick, which cannot underflow."""
    return [int(i) for i in np.argsort(-(logits + rng.gumbel(size=len(logits))))]


def _normalize_range(values: Array) -> Array:
    return (values - float(values.min())) / (float(np.ptp(values)) or 1.0)
