"""Description length, the score by which models are compared: -2 log p(data | model) - 2 log p(model)."""

from collections.abc import Sequence

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.statistics import thresholds


def compute_description_length(
    loss: Array | float, row_count: float, constant_count: Array | int, prior_cost: Array | float
) -> Array:
    """Return the Gaussian deviance of a least-squares fit, plus the cost of its model.

    Args:
        loss: the weighted sum of squares, in a unit that is the same for all models that are compared.
        row_count: the number of independent rows.
        constant_count: the fitted constants that `prior_cost` does not charge for their degrees of freedom. The
            closer it is to `row_count`, the less a small loss counts.
        prior_cost: -2 log p(model).
    """
    effective_row_count = np.maximum(row_count - 2 * np.square(constant_count) / row_count, 1)
    variance = loss * (row_count - 1) / np.maximum(row_count - constant_count, 1)
    length: Array = effective_row_count * np.log(variance) + prior_cost
    return length


def combine_lengths(lengths: Sequence[float]) -> float:
    """Return the description length of the sum of the probabilities that `lengths` stand for."""
    return -2 * float(np.logaddexp.reduce(np.multiply(lengths, -0.5)))


def compute_per_group_cost(group_count: int) -> float:
    """Return the cost of giving a constant its own value in each of `group_count` groups."""
    from scipy.special import chdtri

    return float(chdtri(group_count - 1, thresholds.PER_GROUP_SIGNIFICANCE))
