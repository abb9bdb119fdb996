"""Elementary functions as branch-free polynomials. Calls to the C library would stop a loop from vectorizing."""

import math

import numpy as np

from lawsmith.tools.runtime.jit import elementwise_kernel

# Taylor coefficients, highest degree first, truncated where the next term is under an ulp on the reduced range.
EXPM1_COEFFICIENTS = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
ARTANH_COEFFICIENTS = tuple(1 / n for n in range(21, 0, -2))
SINE_COEFFICIENTS = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10, -1, -1))

# Cody-Waite range reduction: each constant is split so that integer multiples of its leading parts are exact.
LN2_HIGH = 0.6931471803691238
LN2_LOW = 1.9082149292705877e-10
PI_HIGH = 3.1415926218032837
PI_MIDDLE = 3.1786509424591713e-08
PI_LOW = 1.2246467991473532e-16

SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
INTEGER_SHIFT = 1.5 * 2.0**52  # adding it to an integer-valued float puts that integer in the low bits
MAX_ANGLE = 1e15  # beyond it, adjacent floats are too far apart to resolve the phase


@elementwise_kernel
def evaluate_polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Apply Horner's rule to `coefficients`, highest degree first."""
    value = 0.0
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


@elementwise_kernel
def to_bits(x: float) -> int:
    return int(np.float64(x).view(np.int64))


@elementwise_kernel
def from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


@elementwise_kernel
def split_exp(x: float) -> tuple[float, float]:
    """Return (scale, excess) such that exp(x) = scale * (1 + excess) and scale is a power of two."""
    exponent = np.rint(x * (1 / math.log(2)))
    remainder = x - exponent * LN2_HIGH - exponent * LN2_LOW
    scale = from_bits((to_bits(exponent + INTEGER_SHIFT) + 1023) << 52)
    return scale, remainder * evaluate_polynomial(EXPM1_COEFFICIENTS, remainder)


@elementwise_kernel
def exp(x: float) -> float:
    scale, excess = split_exp(x)
    return np.inf if x > 709 else 0.0 if x < -708 else scale + scale * excess


@elementwise_kernel
def expm1(x: float) -> float:
    """Return exp(x) - 1, for x >= 0."""
    scale, excess = split_exp(x)
    return np.inf if x > 709 else scale - 1 + scale * excess


@elementwise_kernel
def log(x: float) -> float:
    is_tiny = x < 2.0**-1000  # a subnormal has no exponent field, so it is scaled up first
    bits = to_bits(x * 2.0**64 if is_tiny else x)
    exponent = (bits - SQRT_HALF_BITS) >> 52
    mantissa = from_bits(bits - (exponent << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    value = float(exponent - 64 * is_tiny) * math.log(2) + 2 * ratio * evaluate_polynomial(
        ARTANH_COEFFICIENTS, ratio * ratio
    )
    return -np.inf if x == 0 else np.nan if x < 0 else value if x < np.inf else x


@elementwise_kernel
def shift_sine(x: float, half_turns: float) -> float:
    """Return sin(x + pi * half_turns)."""
    nearest = np.rint(x * (1 / math.pi) + half_turns)
    multiple = nearest - half_turns
    remainder = x - multiple * PI_HIGH - multiple * PI_MIDDLE - multiple * PI_LOW
    value: float = remainder * evaluate_polynomial(SINE_COEFFICIENTS, remainder * remainder)
    return np.nan if abs(x) > MAX_ANGLE else -value if to_bits(nearest + INTEGER_SHIFT) & 1 else value


@elementwise_kernel
def tanh(x: float) -> float:
    excess = expm1(2 * abs(x))
    return math.copysign(1.0 if excess > 1e18 else excess / (excess + 2), x)


@elementwise_kernel
def sinh(x: float) -> float:
    excess = expm1(abs(x))
    return math.copysign(0.5 * (excess + (1.0 if excess > 1e18 else excess / (excess + 1))), x)


@elementwise_kernel
def cbrt(x: float) -> float:
    magnitude = abs(x)
    root = exp(log(magnitude) / 3)
    root -= (root - magnitude / (root * root)) / 3  # one Newton step restores the digits lost in a large logarithm
    return math.copysign(root, x) if 0 < magnitude < np.inf else x
