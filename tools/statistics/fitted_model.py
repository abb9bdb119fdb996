"""The fitted model of one target, which plain runs, groups, ODEs and `fit` all produce."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.censoring import CensoredRows
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.poles import find_divisors
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.assessment import Estimate, MixtureComponent, Uncertainty
from lawsmith.tools.statistics.covariance import Covariance, compute_column_norms
from lawsmith.tools.statistics.intervals import compute_critical_value
from lawsmith.tools.statistics.noise_model import NoiseModel

CONFIDENCE_LEVEL = 0.95
MIN_DISPLAY_DIGITS = 3
MAX_DISPLAY_DIGITS = 8


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A template with its estimated constants, their covariance, and the data that they were fitted to.

    The workflows differ only in how they predict. For an ODE the template gives the rate of the target, and
    `predicted` holds the integrated target.
    """

    parameters: ParametricModel  # one template, with the least-squares values of its constants
    covariance: Covariance  # of `parameters.vector`
    noise_models: tuple[NoiseModel, ...]  # one for each equation
    degrees_of_freedom: int
    problem: Problem  # all rows
    predicted: Array
    noise_scale: Array  # each row's standard deviation
    inlier_mask: Mask
    has_known_scale: bool = False  # whether `noise_scale` was given, and not estimated from the residual
    snapped_values: Mapping[str, float] = field(default_factory=dict)  # reported in place of the least-squares ones
    group_labels: tuple[str, ...] = ()
    group_indices: Indices | None = None  # each row's group, if each group has its own range of inputs
    components: tuple[MixtureComponent, ...] = ()  # the other probable forms and noise models
    unseen_probability: float = 0.0
    censored_rows: CensoredRows | None = None  # rows with a detection limit, which the estimates allow for

    @property
    def target(self) -> str:
        return self.problem.target

    @property
    def template(self) -> Equation:
        return self.parameters.templates[0]

    @property
    def per_group_names(self) -> list[str]:
        """The constants that have a value for each group."""
        return self.parameters.per_group_names

    @property
    def equation_labels(self) -> tuple[str | None, ...]:
        """The group of each of the model's equations: only None, if all groups share every constant."""
        return self.group_labels if self.per_group_names else (None,)

    @cached_property
    def standardized_residual(self) -> Array:
        """The inliers' residuals in standard deviations."""
        with np.errstate(all="ignore"):
            residual: Array = ((self.problem.y - self.predicted) / self.noise_scale)[self.inlier_mask]
        return residual

    def get_values(self, group: int = 0) -> dict[str, float]:
        """Return the reported value of each constant for the group at index `group`."""
        return {**self.parameters.get_group_values(group), **self.snapped_values}

    def get_equation(self, group: int = 0) -> Equation:
        """Return the template with the reported constants of the group at index `group`."""
        return self.template.substitute(self.get_values(group))

    def get_covariance(self, group: int = 0) -> Covariance:
        """Return the covariance of the constants of the group at index `group`."""
        return self.covariance.select_constants(self.parameters.get_group_indices(group))

    def get_standard_errors(self, group: int = 0) -> dict[str, float]:
        """Return each constant's standard error in the group at index `group`: infinite if it is not identifiable."""
        return dict(zip(self.parameters.values, self.get_covariance(group).standard_errors.tolist(), strict=True))

    def count_significant_digits(self) -> int:
        """Return the digits that reach the first digit of the standard error of each of the first group's constants."""
        pairs = zip(self.get_values().values(), self.get_covariance().standard_errors, strict=True)
        ratios = [abs(value) / error for value, error in pairs if 0 < error < np.inf]
        return int(np.clip(np.ceil(np.log10(max(ratios, default=1) + 1)) + 1, MIN_DISPLAY_DIGITS, MAX_DISPLAY_DIGITS))

    def compute_uncertainty(self, group: int = 0) -> Uncertainty:
        """Return the confidence intervals, and all that prediction intervals need, for the group at index `group`.

        A snapped constant keeps the interval of its least-squares estimate, since a snap is not a measurement.
        """
        estimates, covariance = self.parameters.get_group_values(group), self.get_covariance(group)
        degrees_of_freedom = None if self.has_known_scale else self.degrees_of_freedom
        critical_value, constants = compute_critical_value(CONFIDENCE_LEVEL, degrees_of_freedom), {}
        for (name, estimate), error in zip(estimates.items(), covariance.standard_errors.tolist(), strict=True):
            value, margin = self.snapped_values.get(name, estimate), critical_value * error
            is_known = math.isfinite(margin)
            interval = (error, estimate - margin, estimate + margin) if is_known else (None, None, None)
            constants[name] = Estimate(value, *interval)

        has_own_rows = self.group_indices is not None and self.per_group_names
        rows = self.group_indices == group if has_own_rows else np.s_[:]
        inputs = {name: self.problem.inputs[name][rows] for name in self.template.used_variables}
        inlier_mask = self.inlier_mask[rows]
        divisors = {divisor: divisor({**inputs, **estimates})[inlier_mask] for divisor in find_divisors(self.template)}
        return Uncertainty(
            template=self.template.text(),
            constants=constants,
            inseparable=self.find_non_identifiable_groups(group),
            shifts=covariance.factor.tolist(),
            freedom=degrees_of_freedom,
            noise=self.noise_models[group],
            ranges={name: (float(column.min()), float(column.max())) for name, column in inputs.items()},
            divisors={
                divisor.text(): bool(values.min() > 0)
                for divisor, values in divisors.items()
                if values.min() > 0 or values.max() < 0
            },
            components=list(self.components),
            unseen_probability=self.unseen_probability,
        )

    def find_non_identifiable_groups(self, group: int = 0) -> list[list[str]]:
        """Return the sets of constants that share a null direction, or are imprecise and correlated, in one `group`."""
        values, covariance = self.parameters.get_group_values(group), self.get_covariance(group)
        errors, null_space = covariance.standard_errors, covariance.null_space
        normalized = covariance.factor / (compute_column_norms(covariance.factor) + 1e-300)
        is_correlated = np.abs(normalized.T @ normalized) > thresholds.NON_IDENTIFIABLE_CORRELATION
        max_errors = thresholds.NON_IDENTIFIABLE_RELATIVE_ERROR * np.abs(list(values.values()))
        is_imprecise = np.isfinite(errors) & (errors > max_errors)
        adjacency = (is_correlated & is_imprecise & is_imprecise[:, None]) | null_space.T @ null_space
        for _ in values:  # transitive closure
            adjacency = adjacency @ adjacency
        components = dict.fromkeys(tuple(compress(values, row)) for row in adjacency)
        return [list(names) for names in components if len(names) > 1]
