"""A test that an equation stays finite, and near the measured values, over the ranges of its inputs."""

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.tape import walk_terms
from lawsmith.tools.selection.predictors import hyperparameters as hp

PROBE_COUNT = 2048


def draw_range_probes(problem: Problem) -> dict[str, Array]:
    """Return rows of `problem` in each of which one input is redrawn from its extended range.

    Redrawing all inputs at once would leave the region that correlated inputs can reach.
    """
    rng, probes = np.random.default_rng(0), {}
    rows, changed = rng.integers(problem.rows, size=PROBE_COUNT), rng.integers(len(problem.inputs), size=PROBE_COUNT)
    for index, (name, x) in enumerate(problem.inputs.items()):
        low, high, margin = x.min(), x.max(), hp.RANGE_MARGIN * np.ptp(x)
        if ((x == low) | (x == high)).all():  # an indicator has no values in between
            values = rng.choice([low, high], PROBE_COUNT)
        else:
            low = max(low - margin, hp.MIN_DISTANCE_TO_ZERO * low) if low >= 0 else low - margin
            high = min(high + margin, hp.MIN_DISTANCE_TO_ZERO * high) if high <= 0 else high + margin
            values = np.clip(rng.uniform(low - 2 * margin, high + 2 * margin, PROBE_COUNT), low, high)  # hits the ends
        probes[name] = np.where(changed == index, values, x[rows])
    return probes


def is_bounded(equation: Equation, probes: dict[str, Array], reference: Array, max_excursion: float) -> bool:
    """Return True if `equation` on `probes` stays within `max_excursion` spans of the range of `reference`."""
    if any(abs(factor.exponent) > hp.MAX_EXPONENT for term in walk_terms(equation.terms) for factor in term.factors):
        return False
    values, margin = equation(probes), max_excursion * np.ptp(reference)
    return bool(reference.min() - margin <= values.min() and values.max() <= reference.max() + margin < np.inf)
