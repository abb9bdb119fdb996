"""Random numbers for kernels, from a state that the caller owns. numba's own generator is global to a thread."""

import math

import numpy as np

from lawsmith.tools.runtime.jit import Struct, kernel

RNG_STATE = np.dtype([("state", "i8")], align=True)


@kernel
def draw_uniform(rng: Struct) -> float:
    """Return a number in [0, 1), from the high bits of Knuth's 64-bit linear congruential generator."""
    rng.state = rng.state * 6364136223846793005 + 1442695040888963407
    return float((rng.state >> 11) & (2**53 - 1)) * 2.0**-53


@kernel
def draw_bernoulli(rng: Struct, probability: float) -> bool:
    return draw_uniform(rng) < probability


@kernel
def draw_integer(rng: Struct, stop: int) -> int:
    """Return an integer in [0, `stop`)."""
    return int(draw_uniform(rng) * stop)


@kernel
def draw_sign(rng: Struct) -> float:
    return 1.0 if draw_bernoulli(rng, 0.5) else -1.0


@kernel
def draw_log_uniform(rng: Struct, low: float, high: float) -> float:
    return low * math.exp(draw_uniform(rng) * math.log(high / low))


def derive_rng_state(*seeds: int) -> int:
    """Hash `seeds` into an RNG state, so that adjacent seeds give independent streams."""
    return int(np.random.SeedSequence([seed % 2**64 for seed in seeds]).generate_state(1, np.uint64)[0] >> 1)
