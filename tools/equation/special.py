"""Scalar kernels for the special functions that numba does not provide."""

import math

import numpy as np

from lawsmith.tools.runtime.jit import elementwise_kernel, kernel

BESSEL_ASYMPTOTIC_START = 25.0  # from here on, Hankel's series reaches float64 precision before it diverges
BESSEL_NODE_COUNT = 32  # the trapezoidal rule's error is about J_64(25), which is 1e-20
FADDEEVA_TERM_COUNT = 36  # a relative error of about 1e-14
FADDEEVA_SCALE = math.sqrt(FADDEEVA_TERM_COUNT / math.sqrt(2))
LORENTZIAN_RATIO = 1e4  # this many standard deviations from the center or wider, a Voigt profile is expanded in sigma


def _compute_faddeeva_coefficients() -> tuple[float, ...]:
    """Return the Fourier coefficients of (L**2 + t**2) * exp(-t**2), with t = L*tan(angle/2), highest first."""
    sample_count = 4 * FADDEEVA_TERM_COUNT
    angles = np.pi * np.arange(1 - sample_count, sample_count) / sample_count
    t = FADDEEVA_SCALE * np.tan(angles / 2)
    values = (FADDEEVA_SCALE**2 + t**2) * np.exp(-(t**2))
    return tuple(float(values @ np.cos(n * angles)) / (2 * sample_count) for n in range(FADDEEVA_TERM_COUNT, 0, -1))


FADDEEVA_COEFFICIENTS = _compute_faddeeva_coefficients()


@kernel
def compute_digamma(x: float) -> float:
    total = 0.0
    if x < 0.5:  # the reflection formula
        total, x = -math.pi / math.tan(math.pi * (x - np.rint(x))), 1 - x
    while x < 15:
        total, x = total - 1 / x, x + 1
    r = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))


@kernel
def compute_bessel_j(order: int, x: float) -> float:
    """Return the Bessel function of the first kind, of `order` 0 or 1."""
    magnitude = abs(x)
    if magnitude < BESSEL_ASYMPTOTIC_START:
        # Bessel's integral has a periodic integrand, on which the trapezoidal rule converges exponentially.
        total = 0.0
        for node in range(BESSEL_NODE_COUNT // 2):
            sine = math.sin(math.pi * (node + 0.5) / BESSEL_NODE_COUNT)
            total += sine * math.sin(x * sine) if order else math.cos(x * sine)
        return total / (BESSEL_NODE_COUNT // 2)
    cos_series, sin_series, term = 1.0, 0.0, 1.0
    for k in range(1, 20, 2):
        term *= (4 * order**2 - (2 * k - 1) ** 2) / (8 * k * magnitude)
        sin_series += term
        term *= -(4 * order**2 - (2 * k + 1) ** 2) / (8 * (k + 1) * magnitude)
        cos_series += term
    phase = magnitude - (2 * order + 1) * math.pi / 4
    value = math.sqrt(2 / (math.pi * magnitude)) * (cos_series * math.cos(phase) - sin_series * math.sin(phase))
    return -value if order and x < 0 else value


@kernel
def compute_lambert_w(x: float) -> float:
    """Return the principal branch of the solution of w * exp(w) = x, which is real for x >= -1/e."""
    if x == 0 or not x < np.inf:
        return x
    distance = math.sqrt(2 * (math.e * x + 1))  # from the branch point; NaN beyond it
    w = -1 + distance * (1 - distance / 3) if x < -0.25 else math.log(1 + x) if x < 3 else math.log(x / math.log(x))
    for _ in range(0 if distance < 1e-5 else 5):  # Halley's method, divided by exp(w) so that nothing overflows
        error = w - x * math.exp(-w)
        w -= error / (w + 1 - (w + 2) * error / (2 * w + 2))
    return w


@elementwise_kernel
def compute_faddeeva(x: float, y: float) -> tuple[float, float]:
    """Return the real and imaginary parts of w(z) = exp(-z**2) * erfc(-i*z), at z = x + i*y with y >= 0.

    This is Weideman's rational series in (L + i*z) / (L - i*z).
    """
    norm = 1 / ((FADDEEVA_SCALE + y) ** 2 + x * x)
    inverse_real, inverse_imag = (FADDEEVA_SCALE + y) * norm, x * norm  # of L - i*z
    ratio_real, ratio_imag = 2 * FADDEEVA_SCALE * inverse_real - 1, 2 * FADDEEVA_SCALE * inverse_imag
    # Real coefficients allow synthetic division by the ratio's real quadratic, at half the cost of Horner's rule.
    trace, determinant, high, low = 2 * ratio_real, ratio_real**2 + ratio_imag**2, 0.0, 0.0
    for coefficient in FADDEEVA_COEFFICIENTS:
        high, low = low + trace * high, coefficient - determinant * high
    series_real, series_imag = high * ratio_real + low, high * ratio_imag
    real = 2 * (series_real * inverse_real - series_imag * inverse_imag) + 1 / math.sqrt(math.pi)
    imag = 2 * (series_real * inverse_imag + series_imag * inverse_real)
    return real * inverse_real - imag * inverse_imag, real * inverse_imag + imag * inverse_real


@elementwise_kernel
def compute_voigt(x: float, sigma: float, gamma: float, derivative: int) -> float:
    """Return the Voigt profile of unit area, or NaN for a negative width.

    `sigma` is the Gaussian's standard deviation, and `gamma` the Lorentzian's half width at half maximum. With a
    `derivative` of 1, 2 or 3, return instead the derivative by that argument.
    """
    scale = 1 / (sigma * math.sqrt(2))
    u, v, height = x * scale, gamma * scale, scale * (1 / math.sqrt(math.pi))
    real, imag = compute_faddeeva(u, v)
    by_u, by_v = -2 * (u * real - v * imag), 2 * (u * imag + v * real) - 2 / math.sqrt(math.pi)
    # Where sigma is negligible those derivatives lose their digits, so the Lorentzian is expanded in it.
    inverse = 1 / (x * x + gamma * gamma)
    lorentzian = inverse * (1 / math.pi)
    curvature = 2 * gamma * (3 * x * x - gamma * gamma) * lorentzian * inverse * inverse
    if derivative == 0:
        exact, expanded = real, gamma * lorentzian + 0.5 * sigma * sigma * curvature
    elif derivative == 1:
        exact, expanded = scale * by_u, -2 * x * gamma * lorentzian * inverse
    elif derivative == 2:
        exact, expanded = -(real + u * by_u + v * by_v) * scale * math.sqrt(2), sigma * curvature
    else:
        exact, expanded = scale * by_v, (x * x - gamma * gamma) * lorentzian * inverse
    value = expanded if (LORENTZIAN_RATIO * sigma) ** 2 * inverse <= 1 else height * exact
    return np.nan if sigma < 0 or gamma < 0 else value
