"""Fit one law, with its signs, and score it by an approximate description length."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.precision import estimate_precision
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError, parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.fit import Fit, fit_constants
from lawsmith.tools.inference.conventions import choose_conventional_values
from lawsmith.tools.laws.instance import LawInstance
from lawsmith.tools.laws.named_law import list_symbols

SAME_DEVIANCE = 1e-3  # fits that differ by less are one curve
MIN_SPARE_FRACTION = 1e-3  # not 0, so that an infinite deviance stays infinite
MIN_SPARE_ROWS = 2  # beyond the parameters

parse_template = lru_cache(maxsize=2048)(parse)


@dataclass(frozen=True)
class LawMatch:
    """A law and its fitted parameters."""

    instance: LawInstance
    template: Equation
    values: Mapping[str, float]
    deviance: float
    score: float  # an approximate description length, for ranking matches; model selection computes the real one
    is_expected: bool = False  # the headers or the description point to this law, however it fits

    @property
    def equation(self) -> Equation:
        return self.template.substitute(self.values)


class LawFitter:
    """Fits laws to `problem` by least squares, with errors proportional to `noise_scale`."""

    def __init__(self, problem: Problem, noise_scale: Array, seed: int, thorough: bool = False) -> None:
        self.problem, self._seed, self._thorough = problem, seed, thorough
        self._weights = (np.median(noise_scale) / noise_scale) ** 2
        self._loss_unit = float(np.max(self._weights * problem.y**2)) or 1.0  # that of `Fit.loss`
        self._min_loss = problem.rows * estimate_precision(problem.y) ** 2
        constant_residual = problem.y - np.average(problem.y, weights=self._weights)
        self._null_deviance = self.convert_loss(float(self._weights @ constant_residual**2) / self._loss_unit)

    def compute_deviance(self, fit: Fit) -> float:
        """Return -2 log likelihood of `fit`, up to a constant, with the size of the noise profiled out."""
        return self.compute_equation_deviance(fit.template, fit.values)

    def compute_equation_deviance(self, equation: Equation, values: Mapping[str, float] | None = None) -> float:
        """Return the deviance of `equation`, with `values` for any named constants."""
        # By NumPy, because huge terms that cancel can give the kernel a loss of 0.
        with np.errstate(all="ignore"):
            residual = equation({**self.problem.inputs, **(values or {})}) - self.problem.y
            return self.convert_loss(float(self._weights @ residual**2) / self._loss_unit)

    def estimate_deviance(self, fit: Fit, removed_name: str) -> float:
        """Return the deviance of `fit` if its linear constant `removed_name` were 0, to first order in the others."""
        removed = fit.values[removed_name] * fit.jacobian[removed_name]
        others = np.array([column for name, column in fit.jacobian.items() if name != removed_name]).T
        others = np.nan_to_num(others / (np.abs(others).max(axis=0) + 1e-300))
        residual = removed - others @ np.linalg.lstsq(others, removed, rcond=1e-9)[0]
        return self.convert_loss(fit.loss + float(residual @ residual) / self._loss_unit)

    def convert_loss(self, loss: float) -> float:
        """Return the deviance that corresponds to the kernel's `loss`."""
        return self.problem.rows * math.log(max(loss, self._min_loss)) if math.isfinite(loss) else math.inf

    def compute_score(self, deviance: float, parameter_count: int, prior: float) -> float:
        """Return the BIC of a fit with this `deviance` and `parameter_count`, plus the cost of `prior`.

        Only the residual degrees of freedom count, so that interpolation gains nothing.
        """
        row_count = self.problem.rows
        gain = (deviance - self._null_deviance) * max(1 - parameter_count / row_count, MIN_SPARE_FRACTION)
        return gain + parameter_count * math.log(row_count) - 2 * math.log(prior)

    def fit_template(self, template: Equation, inputs: Mapping[str, Array] | None = None, **options: Any) -> Fit | None:
        """Return the fit of `template`, to other `inputs` if given, or None if it is undefined on the rows.

        `options` are those of `fit_constants`.
        """
        problem = self.problem if inputs is None else Problem(inputs, self.problem.y)
        try:
            return fit_constants(
                template, problem, weights=self._weights, seed=self._seed, thorough=self._thorough, **options
            )
        except InputError:
            return None

    def fit_law(self, instance: LawInstance, start: Mapping[str, float] | None = None) -> LawMatch | None:
        """Return the best fit of `instance`, from any `start`, whose parameters have valid signs; or None."""
        if len(instance.parameters) + MIN_SPARE_ROWS > self.problem.rows:
            return None
        template = parse_template(instance.expression, self.problem.variables)
        fit = self.fit_template(template, start=start)
        if fit and not _has_valid_signs(fit, instance):
            # A width or a frequency often fits alike with either sign.
            mirrored = {name: abs(value) if name in instance.bounds else value for name, value in fit.values.items()}
            typical = {
                name: float(np.median(np.abs(self.problem.inputs[parameter.dimension])))
                for name, parameter in instance.parameters.items()
                if parameter.dimension in instance.inputs
            }
            fits = [
                self.fit_template(template, start=mirrored),
                self.fit_template(template, start=typical, bounds=instance.bounds),
            ]
            fit = min(
                (item for item in fits if item and _has_valid_signs(item, instance)),
                key=self.compute_deviance,
                default=None,
            )
        if fit is None:
            return None
        try:
            deviance = self.compute_equation_deviance(fit.equation)
        except EquationError:  # the product of its constants overflows
            return None
        score = self.compute_score(deviance, len(instance.parameters), instance.prior)
        return LawMatch(instance, template, fit.values, deviance, score)

    def normalize_parameters(self, match: LawMatch) -> LawMatch:
        """Return the conventional one of the solutions that are equivalent to `match`."""
        values = choose_conventional_values(match.template, match.values, self.problem.inputs)
        return self._order_parameters(replace(match, values=values))

    def _order_parameters(self, match: LawMatch) -> LawMatch:
        """Give exchangeable parameters, such as a fast and a slow rate, the order of the law's example values."""
        shape_names = [
            name
            for name, parameter in match.instance.parameters.items()
            if match.instance.target not in list_symbols(parameter.dimension or "")
        ]
        for (first, first_spec), (second, second_spec) in itertools.combinations(match.instance.parameters.items(), 2):
            if (
                first_spec.dimension != second_spec.dimension
                or first_spec.example is None
                or second_spec.example is None
            ):
                continue
            direction = first_spec.example - second_spec.example
            if direction * (match.values[first] - match.values[second]) >= 0:
                continue
            # Only the amplitudes are refitted, since they have to follow their rates.
            fixed = {name: match.values[name] for name in shape_names}
            fit = self.fit_template(
                match.template, fixed=fixed | {first: match.values[second], second: match.values[first]}
            )
            if (
                fit
                and _has_valid_signs(fit, match.instance)
                and self.compute_deviance(fit) < match.deviance + SAME_DEVIANCE
                and direction * (fit.values[first] - fit.values[second]) > 0
            ):
                match = replace(match, values=fit.values)
        return match


def _has_valid_signs(fit: Fit, instance: LawInstance) -> bool:
    values, parameters = fit.values, instance.parameters.items()
    is_ordered = all(values[name] > values[item.exceeds] for name, item in parameters if item.exceeds)
    return is_ordered and all(values[name] > 0 for name in instance.bounds)
