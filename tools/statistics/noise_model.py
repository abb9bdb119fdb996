"""Noise models, which set the weights of every fit.

To add a Gaussian one, name it in `NoiseKind`, compute and describe it in `NoiseModel`, and return it from
`list_noise_models`. Another distribution also needs its deviance, in `likelihood.py`.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.data.precision import compute_typical_magnitude
from lawsmith.tools.statistics import thresholds

NoiseKind: TypeAlias = Literal["given", "constant", "proportional", "mixed", "poisson", "binomial"]

MIXED_CROSSOVERS = 10.0 ** np.arange(-2.5, 2, 0.5)  # in units of a typical target
MIN_MEAN = 1e-6  # bounds the weight of a count or a probability near 0
MIN_CROSSOVER = 1e-100  # below it, squared weights overflow


@dataclass(frozen=True)
class NoiseModel:
    """How the variance of a measurement depends on its mean. The fields are keys of the stored result.

    Gaussian noise has the standard deviation hypot(constant, proportional*mean). For the kind `given`, the two parts
    approximate the given uncertainties, and apply to new rows.
    """

    kind: NoiseKind
    constant: float
    proportional: float
    dispersion: float = 1.0  # multiplies the variance of the kinds `poisson` and `binomial`
    autocorrelation: float = 0.0  # of the errors of successive rows

    @staticmethod
    def from_crossover(crossover: float) -> "NoiseModel":
        """Return the model that is constant below the magnitude `crossover` and proportional above it."""
        is_proportional = crossover <= thresholds.MAX_PROPORTIONAL_CROSSOVER
        return NoiseModel("proportional" if is_proportional else "mixed", crossover, 1.0)

    @property
    def is_gaussian(self) -> bool:
        return self.kind not in ("poisson", "binomial")

    @property
    def penalty(self) -> float:
        """The prior cost of the model, in deviance."""
        return thresholds.NOISE_MODEL_COSTS.get(self.kind, 0.0)

    @property
    def support(self) -> tuple[float, float]:
        """The range of possible values."""
        return (-math.inf, math.inf) if self.is_gaussian else (0.0, math.inf if self.kind == "poisson" else 1.0)

    def compute_scale(self, predicted: Array) -> Array:
        """Return the standard deviation for each of the `predicted` values."""
        if self.is_gaussian:
            return np.hypot(self.constant, self.proportional * predicted)
        variance = predicted if self.kind == "poisson" else predicted * (1 - predicted)
        return np.sqrt(self.dispersion * np.maximum(variance, MIN_MEAN))

    def rescale(self, factor: float, unit: float = 1.0) -> "NoiseModel":
        """Return the model with `factor` times the noise, for a target that is multiplied by `unit`."""
        if not self.is_gaussian:
            return replace(self, dispersion=self.dispersion * factor**2)
        return replace(self, constant=factor * self.constant * abs(unit), proportional=factor * self.proportional)

    def describe_size(self) -> str:
        """Return the size of the noise, as a phrase."""
        if not self.is_gaussian:
            excess = "" if self.dispersion == 1 else f", with {self.dispersion:.2g} times its variance"
            return f"{'Poisson' if self.kind == 'poisson' else 'binomial'}{excess}"
        constant, percentage = f"{self.constant:.2g}", f"{float(f'{100 * self.proportional:.2g}'):g}% of the value"
        if not self.proportional:
            return f"about {constant} throughout"
        return f"about {percentage}" if self.kind == "proportional" else f"about {percentage}, and at least {constant}"


CONSTANT_NOISE = NoiseModel("constant", 1.0, 0.0)
GIVEN_NOISE = NoiseModel("given", 1.0, 0.0)
POISSON_NOISE = NoiseModel("poisson", 0.0, 0.0)
BINOMIAL_NOISE = NoiseModel("binomial", 0.0, 0.0)


def list_noise_models(y: Array) -> list[NoiseModel]:
    """Return the competing models for a target `y` of typical magnitude 1: constant, proportional, then the others."""
    largest = thresholds.MAX_PROPORTIONAL_CROSSOVER
    smallest = float(np.clip(y.min() / 2, MIN_CROSSOVER, largest)) if y.min() > 0 else largest
    crossovers = [smallest, *MIXED_CROSSOVERS.tolist()]
    if (y == 0).any():  # an exact 0 is a blank or a detection limit, and not a precise measurement
        crossovers = [crossover for crossover in crossovers if crossover >= thresholds.MIN_CROSSOVER_WITH_ZEROS]
    return [CONSTANT_NOISE, *map(NoiseModel.from_crossover, crossovers)]


def stack_noise_scales(models: list[NoiseModel], predicted: Array) -> Array:
    """Return the standard deviations of the `predicted` values under each of `models`, as (model, row)."""
    return np.array([model.compute_scale(predicted) for model in models])


def select_noise_model(y: Array, predicted: Array) -> NoiseModel:
    """Return the model with the least penalized deviance, for `y` and `predicted` of typical magnitude 1."""
    models = list_noise_models(y)
    deviances = compute_deviance(y - predicted, stack_noise_scales(models, predicted))
    return models[int((deviances + [model.penalty for model in models]).argmin())]


def is_binomial(y: Array, noise: str) -> bool:
    """Return whether the target `y` is binomial under the option `noise`."""
    return noise == "binomial" or (noise == "auto" and bool(np.isin(y, (0, 1)).all()))


def may_be_counts(y: Array, noise: str) -> bool:
    """Return whether Poisson noise competes for the target `y` under the option `noise`."""
    return noise == "poisson" or (noise == "auto" and bool(0 <= y.min() <= y.max() < 1e12 and (y == np.rint(y)).all()))


def estimate_noise_scale(y: Array, predicted: Array, inlier_mask: Mask, noise: str) -> tuple[NoiseModel, Array]:
    """Return the best model for the rows of `y` in `inlier_mask`, in any unit, and its scale at each of `predicted`.

    Both are up to a common factor. Reweighting by a count's scale converges to its maximum likelihood, and that factor
    is then the root of its dispersion. `noise` is the user's option.
    """
    magnitude = float(np.abs(y).mean()) or 1.0
    model = select_noise_model(y[inlier_mask] / magnitude, predicted[inlier_mask] / magnitude)
    scale = model.compute_scale(predicted / magnitude)
    median = float(np.median(scale))
    model, scale = model.rescale(1 / median, magnitude), magnitude * scale / median
    if not (is_binomial(y, noise) or may_be_counts(y, noise)):
        return model, scale
    family = BINOMIAL_NOISE if is_binomial(y, noise) else POISSON_NOISE
    family_scale = family.compute_scale(predicted)
    family_scale = np.maximum(family_scale, thresholds.MIN_COUNT_SCALE_FRACTION * family_scale.mean())
    deviances = compute_deviance((y - predicted)[inlier_mask], np.array([scale, family_scale])[:, inlier_mask])
    is_gaussian = family is POISSON_NOISE and noise == "auto" and deviances[0] + model.penalty < deviances[1]
    return (model, scale) if is_gaussian else (family, family_scale)


def fit_noise_model_to_sigma(sigma: Array, predicted: Array) -> NoiseModel:
    """Return the model that best describes how the given uncertainties `sigma` depend on `predicted`."""
    unit = abs(compute_typical_magnitude(predicted))
    models = list_noise_models(predicted / unit)
    scales = stack_noise_scales(models, predicted / unit)
    best = int(compute_deviance(sigma / unit, scales).argmin())
    factor = math.sqrt(np.mean((sigma / unit / scales[best]) ** 2))
    return replace(models[best].rescale(factor, unit), kind="given")


def create_initial_noise_model(y: Array) -> NoiseModel:
    """Return the model to use before a residual of `y` is known. Relative errors show a law's form best."""
    if y.min() <= 0:
        return NoiseModel.from_crossover(thresholds.SIGNED_TARGET_CROSSOVER)
    return NoiseModel.from_crossover(max(float(np.quantile(y, thresholds.INITIAL_CROSSOVER_QUANTILE)), MIN_CROSSOVER))


def compute_initial_noise_scale(y: Array) -> Array:
    """Return the noise scale of each row of `y` under the initial noise model."""
    return create_initial_noise_model(y).compute_scale(y)


def compute_sqrt_weights(y: Array, noise_scale: Array) -> tuple[Array, float]:
    """Return residual multipliers that give the best constant for `y` a loss of 1, and the loss of predicting 0.

    They are inversely proportional to `noise_scale`.
    """
    sqrt_weights = noise_scale.min() / noise_scale  # never squared alone, which could underflow
    weighted, mean = sqrt_weights * y, sqrt_weights @ (sqrt_weights * y) / (sqrt_weights @ sqrt_weights)
    sum_of_squares = float(weighted @ weighted) or 1.0
    variance = max(float(((weighted - sqrt_weights * mean) ** 2).sum()), 1e-30 * sum_of_squares)
    return sqrt_weights / np.sqrt(variance), sum_of_squares / variance


def compute_deviance(residual: Array, noise_scale: Array) -> Array:
    """Return -2 log likelihood of `residual`, up to a constant, with the common factor of `noise_scale` profiled out.

    A `noise_scale` of shape (model, row) gives one deviance per model.
    """
    with np.errstate(over="ignore"):
        mean_square = ((residual / noise_scale) ** 2).mean(axis=-1)
    deviance: Array = len(residual) * np.log(mean_square + 1e-300) + 2 * np.log(noise_scale).sum(axis=-1)
    return deviance
