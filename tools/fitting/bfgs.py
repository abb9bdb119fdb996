"""The paper's fitter, for its presets and as the baseline that `fit_constants` is measured against."""

from collections.abc import Callable

import numpy as np

from lawsmith.tools.array_types import Array

MAX_BFGS_CONSTANTS = 10


def minimize_bfgs(compute_loss: Callable[[Array], float], constant_count: int) -> Array:
    """Minimize `compute_loss` over `constant_count` constants by BFGS, starting from all ones."""
    from scipy.optimize import minimize

    with np.errstate(all="ignore"):
        return minimize(compute_loss, np.ones(constant_count), method="BFGS").x if constant_count else np.ones(0)
