"""Fit one template to all groups at once."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.poles import find_divisors
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit, fit_constants
from lawsmith.tools.fitting.fit import Bounds
from lawsmith.tools.fitting.gauss_newton import NormalEquations, StopCondition, is_never_stopped, minimize_with_damping
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.grouped.grouped_data import GroupedData
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.description_length import (
    compute_description_length,
    compute_per_group_cost,
)
from lawsmith.tools.statistics.evidence import (
    compute_joint_information,
    compute_marginal_deviance,
    compute_weighted_spread,
)
from lawsmith.tools.statistics.noise_model import (
    CONSTANT_NOISE,
    compute_deviance,
    compute_initial_noise_scale,
    estimate_noise_scale,
    is_binomial,
)
from lawsmith.tools.statistics.outliers import compute_quantile_deviance, find_curve_inliers
from lawsmith.tools.statistics.prior import compute_behavior_cost, compute_form_prior
from lawsmith.tools.statistics.robust_fit import iterate_reweighting

FIT_PRECISION = 1e-11  # a smaller relative error is floating-point rounding
MAX_TRIAL_STEPS = 25
DEVIANCE_TOLERANCE = 0.03
DISTINCT_MINIMUM_RATIO = 0.99  # of a group's loss: a fit below it has found another local minimum


class GroupedFit:
    """A model evaluated on grouped data."""

    pending_gain = 0.0

    def __init__(self, data: GroupedData, model: ParametricModel) -> None:
        self.data, self.model = data, model
        self._columns = {**data.problem.inputs, **model.get_row_values(data.group_indices)}
        self.predicted = model.templates[0](self._columns)
        with np.errstate(all="ignore"):
            self._residual = (self.predicted - data.problem.y) * data.sqrt_weights
            self.loss = max(float(np.nan_to_num(self._residual @ self._residual, nan=np.inf)), FIT_PRECISION**2)
            row_count = int(data.inlier_mask.sum())
            self.degrees_of_freedom = row_count - len(model.vector)
            # Nearly any model spends two rows of each group on its constants.
            self._effective_row_count = max(row_count - 2 * data.group_count, row_count / 2)
            self.deviance = float(compute_description_length(self.loss, self._effective_row_count, 0, 0.0))

    @property
    def description_length(self) -> float:
        return self._evidence[0] + self.prior_cost

    @property
    def model_cost(self) -> float:
        """The part of the description length that the form and its constants are charged."""
        return self._evidence[1] + self.prior_cost

    @property
    def estimated_tied_length(self) -> float:
        """An optimistic description length for after sharing and tying, which can save much of the constants' cost."""
        return self.description_length - min(thresholds.TYING_SAVING_FRACTION * self._evidence[1], 1e300)

    @cached_property
    def estimated_robust_length(self) -> float:
        """About the description length without the largest errors, so that following an outlier gains nothing."""
        errors = np.abs(self.predicted - self.data.problem.y) / self.data.noise_scale
        return compute_quantile_deviance(errors, self._effective_row_count) + self.model_cost

    @cached_property
    def prior_cost(self) -> float:
        model, data = self.model, self.data
        cost = thresholds.PER_GROUP_PRIOR_COST * len(model.per_group_names)
        for divisor in find_divisors(model.templates[0]):
            values = divisor(self._columns)
            lows, highs = (reduce.reduceat(values, data.edges[:-1]) for reduce in (np.minimum, np.maximum))
            cost += thresholds.BEHAVIOR_COSTS["pole"] * np.count_nonzero((lows < 0) & (highs > 0))
        if model.proposal_text is not None:
            return float(cost + model.proposal_cost)
        equation = model.get_equations()[0]
        return float(
            cost + compute_form_prior(equation) + compute_behavior_cost(equation, data.group_problems[0].inputs)
        )

    @cached_property
    def _evidence(self) -> tuple[float, float]:
        """Return -2 log p(data | form), and the constants' part of it."""
        data, model = self.data, self.model
        with np.errstate(all="ignore"):
            scales = 1 / data.sqrt_weights[data.inlier_mask]
            spread = compute_weighted_spread(data.problem.y[data.inlier_mask], scales)
            matrix = self.normal_equations.matrix * self.residual_std**2
            eigenvalues = compute_joint_information(model, matrix, np.sqrt(matrix.diagonal()) / spread)
        if not (np.isfinite(eigenvalues).all() and self.loss < np.inf):
            return np.inf, np.inf
        innovation_share = 1 - self.autocorrelation**2
        length, constant_cost, _ = compute_marginal_deviance(
            self.loss * innovation_share, eigenvalues * (1 - self.autocorrelation) ** 2, len(scales), None
        )
        if self.autocorrelation:
            unpaired_count = max(len(scales) - len(data.successive_rows[0]), 0)
            length += thresholds.TIME_AUTOCORRELATION_COST - unpaired_count * math.log(innovation_share)
        spread_cost = len(model.vector) - len(model.values)  # the values lie one standard deviation from their mean
        return length + spread_cost, constant_cost + spread_cost

    @cached_property
    def autocorrelation(self) -> float:
        """The lag-1 correlation of the errors in time within the groups, or 0 if it does not repay its cost."""
        earlier, later = self.data.successive_rows
        if not FIT_PRECISION**2 < self.loss < 1e300:
            return 0.0
        correlation = max(float(self._residual[earlier] @ self._residual[later]) / self.loss, 0.0)
        gain = -len(earlier) * math.log(1 - correlation**2)
        return correlation if gain > thresholds.TIME_AUTOCORRELATION_COST else 0.0

    @property
    def variance_inflation(self) -> float:
        """The factor by which the autocorrelation raises the variance of a constant."""
        return (1 + self.autocorrelation) / (1 - self.autocorrelation)

    @property
    def residual_std(self) -> float:
        """The standard error of the weighted residual."""
        return float(np.sqrt(self.loss / max(self.degrees_of_freedom, 1)))

    @cached_property
    def normal_equations(self) -> NormalEquations:
        jacobian, residual = self._compute_jacobian() / self.residual_std, self._residual / self.residual_std
        return NormalEquations.from_jacobian(self.model, jacobian, residual, self.data.edges)

    def refit_model(
        self, model: ParametricModel, *, should_stop: StopCondition = is_never_stopped
    ) -> "GroupedFit | None":
        """Fit another `model` to the same data until `should_stop`, or return None if it is undefined there."""
        return fit_groups(self.data, model, should_stop)

    def trim_outliers(self, should_stop: StopCondition) -> "GroupedFit":
        """Refit without distant rows until `should_stop`. Each biases its group, so one per group goes at a time."""
        return iterate_reweighting(
            self,
            GroupedFit._exclude_worst_rows,
            lambda fit, data: fit_groups(data, fit.model, should_stop),
            should_stop,
        )

    def reestimate_noise(self) -> GroupedData:
        """Return the data with the outliers that this fit shows, and one noise model or a constant one per group.

        A group's own constants absorb the error of its most influential row, so the residual tends to confirm the
        weights that were used. A fit with relative weights therefore competes, by its evidence.
        """
        data = self._estimate_noise_from_residual()
        may_be_biased = data.noise_models[0].kind in ("constant", "mixed") and data.problem.sigma is None
        if not (may_be_biased and self.model.per_group_names and self.loss > FIT_PRECISION**2):
            return data
        relative = fit_groups(replace(data, noise_scale=compute_initial_noise_scale(self.predicted)), self.model)
        rival = relative._estimate_noise_from_residual() if relative else data
        if rival.noise_models[0].kind == "constant":
            return data
        inlier_mask = data.inlier_mask | rival.inlier_mask
        return min(
            (data, rival), key=lambda option: self._compute_noise_length(replace(option, inlier_mask=inlier_mask))
        )

    def _compute_noise_length(self, data: GroupedData) -> float:
        """Return the description length of this model refitted to `data`, comparable between noise estimates."""
        if (fit := fit_groups(data, self.model)) is None:
            return np.inf
        noise_cost = compute_per_group_cost(data.group_count) if len(set(data.noise_models)) > 1 else 0.0
        normalizer = -2 * float(np.log(data.sqrt_weights[data.inlier_mask]).sum())
        return fit.description_length + normalizer + noise_cost + data.noise_models[0].penalty

    def _estimate_noise_from_residual(self) -> GroupedData:
        data, y, groups = self.data, self.data.problem.y, self.data.group_indices
        orderings = [self.predicted, groups.astype(float)]
        inlier_mask = find_curve_inliers(y, self.predicted, data.problem.sigma, orderings)
        inlier_mask |= find_curve_inliers(y, self.predicted, data.noise_scale, orderings)
        inlier_mask |= np.bincount(groups, inlier_mask)[groups] == 0  # a whole group is not an outlier
        if data.problem.sigma is not None or self.loss <= FIT_PRECISION**2:
            return replace(data, inlier_mask=inlier_mask)

        inlier_mask |= is_binomial(y, data.problem.noise)  # a rare outcome is no outlier
        noise_model, noise_scale = estimate_noise_scale(y, self.predicted, inlier_mask, data.problem.noise)
        noise_models = (noise_model,) * data.group_count
        errors, sizes = (y - self.predicted) / np.abs(y).max(), np.bincount(groups, inlier_mask)
        if noise_model.is_gaussian and sizes.min() >= thresholds.MIN_ROWS_PER_GROUP_NOISE:
            stds = np.sqrt(np.bincount(groups, inlier_mask * errors**2) / sizes + FIT_PRECISION**2)
            common, separate = compute_deviance(
                errors[inlier_mask], np.array([noise_scale, stds[groups]])[:, inlier_mask]
            )
            if (common - separate) * self.degrees_of_freedom / len(y) > compute_per_group_cost(data.group_count):
                noise_models, noise_scale = tuple(map(CONSTANT_NOISE.rescale, stds.tolist())), stds[groups]
        return replace(data, noise_models=noise_models, noise_scale=noise_scale, inlier_mask=inlier_mask)

    def _exclude_worst_rows(self) -> GroupedData | None:
        """Return the data without the worst row of each group that has a distant one, or None if no group has."""
        data, inlier_mask = self.data, self.data.inlier_mask.copy()
        is_distant = inlier_mask & ~find_curve_inliers(data.problem.y, self.predicted, data.problem.sigma)
        if not is_distant.any():
            return None
        jacobian = self._compute_jacobian()
        for group in np.unique(data.group_indices[is_distant]):
            rows = np.arange(*data.edges[group : group + 2])
            leverage = np.square(np.linalg.qr(jacobian[:, rows].T)[0]).sum(axis=1)
            studentized = self._residual[rows] ** 2 / np.maximum(1 - leverage, 1e-6)
            if inlier_mask[rows].sum() > len(jacobian) + 1:
                inlier_mask[rows[studentized.argmax()]] = False
        return replace(data, inlier_mask=inlier_mask)

    def _compute_jacobian(self) -> Array:
        jacobian = evaluate_with_jacobian(self.model.templates[0], self._columns, list(self.model.values))[1]
        return jacobian * self.data.sqrt_weights


def fit_groups(
    data: GroupedData, model: ParametricModel, should_stop: StopCondition = is_never_stopped
) -> GroupedFit | None:
    """Fit `model` to `data` by Levenberg-Marquardt until `should_stop`. Return None if it is undefined on a row."""
    start = GroupedFit(data, model)
    if not np.isfinite(start.loss):
        return None
    with np.errstate(all="ignore"):
        return minimize_with_damping(start, partial(GroupedFit, data), MAX_TRIAL_STEPS, DEVIANCE_TOLERANCE, should_stop)


def fit_unshared(data: GroupedData, model: ParametricModel, seed: int, should_stop: StopCondition) -> GroupedFit | None:
    """Fit with every constant per group or, if the groups are too small for that, with those that gain by it.

    Args:
        data: the groups.
        model: with shared constants, which are the starting values.
        seed: of the other starting values.
        should_stop: once true, no other starting values or sharing patterns are tried.
    """
    group_count = data.group_count
    if group_count * len(model.values) <= 2 * data.problem.rows / 3:
        template, start, fitted_values = model.templates[0], model.get_group_values(0), []
        for problem, sqrt_weights in zip(
            data.group_problems, np.split(data.sqrt_weights, data.edges[1:-1]), strict=True
        ):
            weights = (sqrt_weights / (sqrt_weights.max() or 1)) ** 2
            fitted_values.append(
                fit_one_group(template, problem, weights, start, seed, not should_stop(), model.bounds)
            )
        values = {name: np.array([group_values[name] for group_values in fitted_values]) for name in model.values}
        return fit_groups(data, replace(model, values=values), should_stop)

    fit = fit_groups(data, model)
    while fit:
        shared = {name: value for name, value in fit.model.values.items() if len(value) == 1}
        models = (fit.model.replace_value(name, np.resize(value, group_count)) for name, value in shared.items())
        trials = filter(None, (fit_groups(data, trial_model, should_stop) for trial_model in models))
        allowed = [trial for trial in trials if trial.degrees_of_freedom >= group_count / 2]
        previous, fit = fit, min([fit, *allowed], key=lambda option: option.description_length)
        if fit is previous or should_stop():
            break
    return fit


def fit_one_group(
    template: Equation,
    problem: Problem,
    weights: Array,
    start: dict[str, float],
    seed: int,
    use_multistart: bool = True,
    bounds: Bounds | None = None,
) -> dict[str, float]:
    """Return the best constants for one group, or `start` if it cannot be fitted.

    Args:
        template: with named constants.
        problem: the group's rows.
        weights: of those rows.
        start: the constants of another group. Of equivalent solutions, the one near them is chosen.
        seed: of the other starting values.
        use_multistart: if False, only `start` is tried.
        bounds: of the constants.
    """

    def fit_from(values: dict[str, float]) -> Fit | None:
        with suppress(InputError):  # too few rows, undefined, or out of bounds
            return fit_constants(template, problem, start=values, bounds=bounds, weights=weights, seed=seed)
        return None

    best, global_fit = fit_from(start), fit_from({}) if use_multistart else None
    if global_fit and (not best or global_fit.loss < DISTINCT_MINIMUM_RATIO * best.loss - FIT_PRECISION**2):
        # One curve can have many sets of constants, as a sinusoid does. To be shared, they must agree across groups.
        changes = ({name: float(np.copysign(value, start[name]))} for name, value in global_fit.values.items())
        nearby_fits = filter(None, (fit_from(start | change) for change in changes))
        max_loss = global_fit.loss + FIT_PRECISION**2
        best = next((fit for fit in nearby_fits if DISTINCT_MINIMUM_RATIO * fit.loss <= max_loss), global_fit)
    return dict(best.values) if best else start
