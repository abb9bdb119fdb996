"""Snapping: replace a fitted constant by 0, 1 or another simple number that the data cannot tell from it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Indices
from lawsmith.tools.constraints.constrained_fit import ConstrainedFitter
from lawsmith.tools.constraints.template_fit import express_in_template
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.equation.operators import TERM
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.covariance import Covariance, compute_column_norms
from lawsmith.tools.statistics.linearization import Linearization
from lawsmith.tools.statistics.robust_fit import RobustFit, RobustFitter

DENOMINATORS = (1, 2, 3, 4, 5, 6, 8)


class SimpleNumber(NamedTuple):
    value: float
    text: str


class SnappedEquation(NamedTuple):
    equation: Equation
    loss: float
    values: dict[str, float]  # of all constants: the others move with those that were snapped
    snaps: dict[str, SimpleNumber]
    linearization: Linearization  # without the terms that snapped to 0, but before the snaps to simple numbers
    covariance: Covariance  # at that linearization


def find_unit_value(value: float, is_exponent: bool = False) -> float | None:
    """Return 1 or -1 if `value` is near it, or a nearby half-integer if `is_exponent`. The caller tests the fit."""
    nearest = round(2 * value) / 2 if is_exponent else math.copysign(1.0, value)
    return nearest if abs(value - nearest) < thresholds.UNIT_SNAP_TOLERANCE * abs(nearest) else None


def find_simple_number(value: float, standard_error: float) -> SimpleNumber | None:
    """Return the simplest fraction or multiple of pi near `value`, if `standard_error` rules out a coincidence."""
    margin, matches = thresholds.SNAP_STANDARD_ERRORS * standard_error, []
    for unit, symbol, penalty in (1.0, "", 1.0), (math.pi, "pi", thresholds.PI_SNAP_PENALTY):
        for denominator in DENOMINATORS:
            fraction = Fraction(round(value / unit * denominator), denominator)
            p_value = margin * penalty * denominator * (denominator + 1) / unit
            if fraction and p_value < thresholds.SNAP_SIGNIFICANCE and abs(float(fraction) * unit - value) <= margin:
                matches.append((p_value, SimpleNumber(float(fraction) * unit, _format_multiple(fraction, symbol))))
    return min(matches)[1] if matches else None


@dataclass(frozen=True, eq=False)
class ConstantSnapper:
    fitter: RobustFitter
    fit: RobustFit  # of the selected equation, by `fitter`
    sample_rows: Indices  # at which to linearize: all, unless the table is large
    has_known_scale: bool

    @property
    def inlier_count(self) -> int:
        return int(np.count_nonzero(~self.fit.outlier_mask))

    def snap_constants(self) -> SnappedEquation:
        """Snap coefficients to 1, then remove insignificant terms, then snap to fractions and multiples of pi."""
        equation, linearization = self._remove_insignificant_terms(self._snap_unit_coefficients(self.fit.equation))
        covariance = self._estimate_covariance(linearization)
        values, snaps = self._snap_simple_numbers(equation, linearization, covariance)
        equation = linearization.template.substitute(values) if snaps else equation
        loss = max(self._least_squares.compute_loss(equation), self.fit.loss_tolerance)
        return SnappedEquation(equation, loss, values, snaps, linearization, covariance)

    def linearize_template(self, template: Equation, values: dict[str, float]) -> SnappedEquation:
        """Return `template` with these `values` of its constants, none of them snapped."""
        linearization, equation = (
            self._linearize_at(template, values),
            template.substitute(values, self.fitter.problem.variables),
        )
        loss = max(self._least_squares.compute_loss(equation), self.fit.loss_tolerance)
        return SnappedEquation(equation, loss, values, {}, linearization, self._estimate_covariance(linearization))

    def _linearize_at(self, template: Equation, values: dict[str, float]) -> Linearization:
        fitter, rows = self.fitter, self.sample_rows[~self.fit.outlier_mask[self.sample_rows]]
        inliers, noise_scale = fitter.problem.select_rows(rows), self.fit.noise_scale[rows] * abs(fitter.target_scale)
        return Linearization.from_template(
            template, values, inliers, noise_scale, fitter.precision, self.has_known_scale
        )

    @cached_property
    def _least_squares(self) -> ConstrainedFitter:
        return self.fitter.create_constrained_fitter(self.fit.sqrt_weights)

    def _snap_unit_coefficients(self, equation: Equation) -> Equation:
        """Turn x - 1.0002*y into x - y. A template keeps its own constants."""
        problem, least_squares = self.fitter.problem, self._least_squares
        refitted = least_squares.refit_constants(equation) if problem.constraints else equation
        if problem.constraints and problem.constraints.template:
            return refitted
        tape = refitted.tape
        max_loss = least_squares.fit_tape(tape) * math.exp(thresholds.MAX_UNIT_SNAP_DEVIANCE / problem.rows)
        max_loss, original_values = max(max_loss, self.fit.loss_tolerance), tape["value"].copy()
        if not max_loss < math.inf:
            return equation
        coefficients = np.flatnonzero((tape["kind"] == TERM) & (tape["free"] != 0))
        for node in sorted(coefficients, key=lambda node: abs(abs(original_values[node]) - 1)):
            if unit_value := find_unit_value(original_values[node]):
                trial = tape.copy()
                trial["value"][node], trial["free"][node] = unit_value, 0
                fits_as_well = least_squares.fit_tape(trial) <= max_loss
                if fits_as_well and problem.allows_equation(Equation.from_tape(trial, equation.variables)):
                    tape = trial
        snapped = Equation.from_tape(tape, equation.variables)
        return snapped if problem.allows_equation(snapped) else equation

    def _remove_insignificant_terms(self, equation: Equation) -> tuple[Equation, Linearization]:
        """Set each constant to 0 whose interval contains 0, if the equation fits as well without it."""
        if matched := express_in_template(equation, self.fitter.problem):  # with the user's names, perhaps repeated
            linearization = self._linearize_at(matched.fit.template, dict(matched.fit.values))
        else:
            model = ParametricModel.from_equations([equation]).renumber_constants()
            linearization = self._linearize_at(model.templates[0], model.get_group_values(0))
        margins = thresholds.SNAP_STANDARD_ERRORS * self._estimate_covariance(linearization).standard_errors
        for (name, value), margin in zip(linearization.values.items(), margins, strict=True):
            if len(margins) > 1 and abs(value) < margin < math.inf:
                shorter = self._substitute_values(linearization, {name: 0.0})
                if shorter and shorter.used_variables:
                    shorter = self._least_squares.refit_constants(shorter)
                    if self._fits_as_well(shorter, equation, snap_count=1):
                        return self._remove_insignificant_terms(shorter)
        return equation, linearization

    def _snap_simple_numbers(
        self, equation: Equation, linearization: Linearization, covariance: Covariance
    ) -> tuple[dict[str, float], dict[str, SimpleNumber]]:
        """Snap one constant at a time, and move the others to their conditional means."""
        values, factor = linearization.values, covariance.factor
        snaps: dict[str, SimpleNumber] = {}
        constraints = self.fitter.problem.constraints
        # A coefficient that hides a known constant, as 2*pi/sqrt(g) does, is simple only by chance.
        if covariance.null_space.any() or (constraints and constraints.hides_known_constants):
            return values, snaps
        for index, (name, error) in enumerate(zip(linearization.values, covariance.standard_errors, strict=True)):
            number = find_simple_number(linearization.values[name], float(error)) if error else None
            if number is None or not (conditional_error := compute_column_norms(factor)[index]):
                continue
            direction = factor[:, index] / conditional_error
            shift = direction @ factor * (number.value - values[name]) / conditional_error
            trial_snaps = snaps | {name: number}
            trial_values = dict(zip(values, (list(values.values()) + shift).tolist(), strict=True))
            trial_values |= {snapped_name: snap.value for snapped_name, snap in trial_snaps.items()}
            trial = self._substitute_values(linearization, trial_values)
            if trial and self._fits_as_well(trial, equation, len(trial_snaps)):
                values, snaps, factor = trial_values, trial_snaps, factor - np.outer(direction, direction @ factor)
        return values, snaps

    def _estimate_covariance(self, linearization: Linearization) -> Covariance:
        """Extrapolate from the sample to all inliers: standard errors shrink with the square root of the row count."""
        sample_fraction = linearization.problem.rows / self.inlier_count
        return linearization.covariance.scale_noise(linearization.noise_std * math.sqrt(sample_fraction))

    def _substitute_values(self, linearization: Linearization, values: dict[str, float]) -> Equation | None:
        """Return None if the new `values` are out of bounds, or make the equation undefined."""
        constraints = self.fitter.problem.constraints
        if constraints and constraints.template and not constraints.template.is_within_bounds(values):
            return None
        try:
            return linearization.template.substitute(linearization.values | values)
        except EquationError:
            return None

    def _fits_as_well(self, trial: Equation, original: Equation, snap_count: int) -> bool:
        degrees_of_freedom = max(self.inlier_count - int(np.count_nonzero(original.tape["free"])), 1)
        max_ratio = 1 + snap_count * thresholds.SNAP_STANDARD_ERRORS**2 / degrees_of_freedom
        max_loss = max(self._least_squares.compute_loss(original) * max_ratio, self.fit.loss_tolerance)
        return self._least_squares.compute_loss(trial) <= max_loss


def _format_multiple(fraction: Fraction, symbol: str) -> str:
    if not symbol:
        return str(fraction)
    numerator = symbol if fraction.numerator == 1 else f"{fraction.numerator}*{symbol}"
    return numerator if fraction.denominator == 1 else f"{numerator}/{fraction.denominator}"
