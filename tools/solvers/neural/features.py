"""The networks' input features: transforms of each value, and the residuals of polynomial regressions on the inputs.

A small network would spend most of its capacity on learning to regress. Given the residuals, it can use their shapes.
Trained weights depend on the order of the features.
"""

import math

import torch
from torch import Tensor

from lawsmith.tools.solvers.neural.tokens import MAX_INPUTS

DEGREES = (1, 2, 4)  # of the additive polynomials, which are fitted both in linear space and in log space
COSINE_COUNT = 16  # coefficients in the cosine transform of a residual along an input
POINT_FEATURE_COUNT = 128
INPUT_FEATURE_COUNT = 8 * COSINE_COUNT + 2 * MAX_INPUTS + 20
MIN_RESIDUAL_RMS = 1e-7  # the rounding error of float32


def compute_features(tables: Tensor) -> tuple[Tensor, Tensor]:
    """Return the features of each point and of each input, for `tables` of problems x (MAX_INPUTS + 1) x points."""
    is_present = (tables != 0).any(-1, keepdim=True)
    logs = (tables.abs() + 1e-6).log() * is_present
    # problems x spaces (linear, log) x columns x points
    standardised = torch.stack([_compute_z_scores(tables.double()), _compute_z_scores(logs.double())], 1)
    coefficients, residuals = _fit_polynomials(standardised)
    residual_rms = residuals.square().mean(-1, keepdim=True).sqrt() + MIN_RESIDUAL_RMS
    standardised, residuals = standardised.float(), (residuals / residual_rms).float().asinh()
    points = _compute_point_features(tables, logs, standardised, residuals, residual_rms.float(), is_present)
    statistics = _compute_input_statistics(tables[:, :-1], logs, standardised, coefficients.float())
    inputs = torch.cat([_compute_residual_profiles(tables[:, :-1], standardised, residuals), *statistics], -1)
    return points, inputs * is_present[:, :-1]


def _compute_z_scores(values: Tensor) -> Tensor:
    return (values - values.mean(-1, keepdim=True)) / (values.std(-1, keepdim=True) + 1e-9)


def _fit_polynomials(columns: Tensor) -> tuple[Tensor, Tensor]:
    """Return the linear coefficients and each degree's residuals. The nested fits share one factorisation."""
    x, y = columns[:, :, :-1], columns[:, :, -1:]
    design = torch.cat([torch.ones_like(y), *(x**power for power in range(1, max(DEGREES) + 1))], 2)
    gram = design @ design.mT
    gram = gram + torch.diag_embed(1e-9 * gram.diagonal(dim1=-2, dim2=-1) + 1e-7)
    cholesky = torch.linalg.cholesky_ex(gram).L
    basis = torch.linalg.solve_triangular(cholesky, design, upper=False)
    projections = basis @ y.mT
    ends = [1 + MAX_INPUTS * degree for degree in DEGREES]
    residuals = torch.cat([y - projections[:, :, :end].mT @ basis[:, :, :end] for end in ends], 2)
    linear = slice(ends[0])
    coefficients = torch.linalg.solve_triangular(
        cholesky[:, :, linear, linear].mT, projections[:, :, linear], upper=True
    )
    return coefficients[:, :, 1:].nan_to_num(), residuals.flatten(1, 2).nan_to_num()


def _compute_sinusoids(values: Tensor, *frequencies: float) -> list[Tensor]:
    return [function(frequency * values) for frequency in frequencies for function in (torch.sin, torch.cos)]


def _compute_point_features(
    tables: Tensor, logs: Tensor, standardised: Tensor, residuals: Tensor, residual_rms: Tensor, is_present: Tensor
) -> Tensor:
    z, z_log = standardised.unbind(1)
    transforms = [tables.asinh(), tables.sign(), logs / 2, z.asinh(), z_log.asinh()]
    transforms += [*_compute_sinusoids(z, 3.0), (9 * z).sin(), (4 * z_log).sin()]
    values = [transform * is_present for transform in transforms]
    features = torch.cat([*values, 2 * residuals, (residual_rms.log() / 4).expand_as(residuals)], 1)
    return torch.nn.functional.pad(features.mT, (0, POINT_FEATURE_COUNT - features.shape[1]))


def _compute_residual_profiles(x: Tensor, standardised: Tensor, residuals: Tensor) -> Tensor:
    """For each input: cosine transforms along it of the target and residuals, and its pairwise interactions."""
    low, high = x.amin(-1, keepdim=True), x.amax(-1, keepdim=True)
    positions = (x - low) / (high - low + 1e-9)
    frequencies = math.pi * torch.arange(1, COSINE_COUNT + 1, device=x.device)[:, None]
    linear, quadratic, quartic = (residuals[:, index :: len(DEGREES)] for index in range(len(DEGREES)))
    signals = torch.cat([standardised[:, :, -1].asinh(), linear, linear.abs() - 0.7, quartic], 1)
    profiles = (frequencies * positions[:, :, None]).cos().flatten(1, 2) @ signals.mT
    inputs = standardised[:, :, :-1].asinh()
    interactions = ((inputs * quadratic[:, :, None]) @ inputs.mT).transpose(1, 2).flatten(2)
    return torch.cat([profiles.reshape(len(x), MAX_INPUTS, -1), interactions], -1) * (6 / x.shape[-1])


def _compute_input_statistics(x: Tensor, logs: Tensor, standardised: Tensor, coefficients: Tensor) -> list[Tensor]:
    """For each input: its power-law exponent, regression coefficients, range and moments."""
    low, high, log_std = x.amin(-1, keepdim=True), x.amax(-1, keepdim=True), logs.std(-1, keepdim=True)
    exponent = coefficients[:, 1] * log_std[:, -1:] / (log_std[:, :-1] + 1e-6)
    skewness = standardised[:, 0, :-1].pow(3).mean(-1, keepdim=True)
    return [
        exponent.asinh(),
        *_compute_sinusoids(exponent, 2 * math.pi, math.pi, math.pi / 2, math.pi / 4),
        *((scale * coefficients[:, space]).asinh() for space in (0, 1) for scale in (1, 30)),
        *(low.asinh(), high.asinh(), x.mean(-1, keepdim=True).asinh(), (log_std[:, :-1] + 1e-3).log()),
        *((low < 0).to(x.dtype), skewness.asinh(), torch.ones_like(low)),
    ]
