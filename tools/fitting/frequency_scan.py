"""The dominant frequency of a residual along any quantity, which a local fit cannot reach from far away."""

import math

import numpy as np

from lawsmith.tools.equation.operators import COS, SIN, apply_operator
from lawsmith.tools.runtime.jit import KernelArray, reduction_kernel

SCAN_ROW_COUNT = 4


@reduction_kernel
def find_dominant_frequency(
    values: KernelArray, step_radians: float, step_count: int, rows: KernelArray
) -> tuple[float, float]:
    """Return the angular frequency and the phase of the strongest sine of `values` in a signal, or zeros.

    Args:
        values: the quantity along which the signal may oscillate.
        step_radians: the spacing of the frequencies, in radians over the range of `values`.
        step_count: the number of frequencies.
        rows: a matrix of SCAN_ROW_COUNT rows. The first holds the signal, and all are overwritten.
    """
    real, imag, step_cos, step_sin = rows[0], rows[1], rows[2], rows[3]
    low, high = np.inf, -np.inf
    for i in range(len(real)):
        low, high = min(low, values[i]), max(high, values[i])
    frequency_step = step_radians / (high - low)
    for i in range(len(real)):
        imag[i] = frequency_step * values[i]
    apply_operator(COS, step_cos, imag)
    apply_operator(SIN, step_sin, imag)
    for i in range(len(real)):
        real[i], imag[i] = math.copysign(abs(real[i]) ** 0.5, real[i]), 0.0  # so that a few large rows do not dominate
    frequency, max_power, phase = 0.0, 0.0, 0.0
    for k in range(1, step_count):  # each step rotates the signal, so that its sums are successive Fourier coefficients
        cos_sum, sin_sum = 0.0, 0.0
        for i in range(len(real)):
            real[i], imag[i] = (
                real[i] * step_cos[i] - imag[i] * step_sin[i],
                imag[i] * step_cos[i] + real[i] * step_sin[i],
            )
            cos_sum, sin_sum = cos_sum + real[i], sin_sum + imag[i]
        power = cos_sum * cos_sum + sin_sum * sin_sum
        if power > max_power:
            frequency, max_power, phase = k * frequency_step, power, math.atan2(cos_sum, sin_sum)
    return frequency, phase
