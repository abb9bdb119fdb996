"""The statistics of a result, as plain values. Their field names are keys of the stored result and of `--json`."""

from dataclasses import dataclass, field
from typing import Literal

from lawsmith.tools.statistics.noise_model import NoiseModel

Verdict = Literal["exact", "supported", "approximate", "none", "fitted"]


@dataclass(frozen=True)
class Estimate:
    """A fitted constant with its 95% confidence interval. All but `value` are None if it is not identifiable."""

    value: float
    stderr: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class MixtureComponent:
    """Another probable form, or the selected one under another noise model."""

    probability: float
    template: str
    inputs: list[str]
    values: dict[str, float]
    covariance_factor: list[list[float]]
    noise: NoiseModel


@dataclass(frozen=True)
class Uncertainty:
    """Everything that a prediction interval needs. The intervals of the constants assume that the form is right."""

    template: str  # the equation, with a name for each fitted constant
    constants: dict[str, Estimate]
    inseparable: list[list[str]]  # groups of constants that are identifiable only jointly
    shifts: list[list[float]]  # the covariance factor: shifts' shifts is the covariance of `constants`
    freedom: int | None  # the degrees of freedom of the noise estimate; None if the uncertainties were given
    noise: NoiseModel
    ranges: dict[str, tuple[float, float]]  # of each input that the equation uses
    divisors: dict[str, bool]  # the divisors that have one sign on all rows -> whether that sign is positive
    components: list[MixtureComponent] = field(default_factory=list)
    unseen_probability: float = 0.0  # that the form is none of those


@dataclass(frozen=True)
class Outlier:
    row: int  # the row number in the user's table
    value: float
    predicted: float


@dataclass(frozen=True)
class ValidationCheck:
    """How well the equation predicts rows that its constants were not fitted to."""

    kind: Literal["unseen", "one out", "levels"]  # held-out rows, leave-one-out, leave-one-level-out
    input: str | None  # for the kind `levels`
    rows: int
    ratio: float | None  # the prediction error over the noise; None if the other rows cannot predict these
    passed: bool


@dataclass(frozen=True)
class Alternative:
    """Another equation that fits about as well, as text."""

    equation: str
    rounded: str
    complexity: int
    odds: float  # relative to the selected equation: 0.2 is a fifth as probable
    probability: float | None = None  # posterior
    law_name: str | None = None


@dataclass(frozen=True)
class SuggestedMeasurement:
    """The point at which the selected equation and its alternatives differ most."""

    inputs: dict[str, float]
    predicted: list[float]  # by the selected equation, then by each alternative
    deviations: float  # the largest difference from the selected equation, in standard deviations
    outside: bool  # whether the point is outside the range of the data


@dataclass(frozen=True)
class Assessment:
    uncertainty: Uncertainty
    outliers: list[Outlier]  # the most distant of the rows that were excluded from the fit, in row order
    checks: list[ValidationCheck]
    rivals: list[Alternative]
    next_measurement: SuggestedMeasurement | None
    remarks: list[str]  # sentences on everything above except the constants and the alternatives
