"""The paper's s_fit, which decides whether an improvement is stored (RESTART, section 4.3 and appendix B.1)."""

import math

MIN_IMPROVEMENT_SCORE = 40.0  # the paper's alpha
SENSITIVITY = 3.0  # the paper's k, whose value it omits; its best score of 95 is 100*(1 - exp(-3))
ABSOLUTE_WEIGHTS = ((10.0, 0.7), (1.0, 0.5), (0.01, 0.2))  # (minimum absolute decrease, w_a); below them all, w_a is 0


def compute_improvement_score(base_loss: float, new_loss: float) -> float:
    """Score the decrease from `base_loss` to `new_loss` from 0 to 100, by a weighted mean of relative and absolute."""
    decrease = base_loss - new_loss
    if not 0 < decrease < math.inf:
        return 0.0
    relative = 1 - math.exp(-SENSITIVITY * decrease / base_loss)
    absolute = 1 - 1 / (1 + decrease)
    weight = next((weight for threshold, weight in ABSOLUTE_WEIGHTS if decrease >= threshold), 0.0)
    return 100 * ((1 - weight) * relative + weight * absolute)
