"""Fit a system of ODEs to the measurements themselves, and not to estimates of their derivatives.

The states must lie near the measurements and have small defects. Each state's process noise scales the variance that
its defects may have. A correct equation needs none (a scale of 1), and the states are then a solution. A wrong one
needs some, which is estimated by maximum likelihood, so that it distorts neither the states nor the other equations.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_solve_banded, cholesky_banded

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.dynamics.collocation import CollocationGrid, Defects
from lawsmith.tools.dynamics.smoothing import stack_noise
from lawsmith.tools.fitting.gauss_newton import NormalEquations, StopCondition, is_never_stopped, minimize_deviance
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.evidence import (
    compute_joint_information,
    compute_marginal_deviance,
)
from lawsmith.tools.statistics.outliers import estimate_curve_noise
from lawsmith.tools.statistics.residual_tests import has_autocorrelation

PROCESS_NOISE_FACTOR = 8.0  # the step of its line search
MAX_PROCESS_NOISE = 1e12
MAX_ITERATIONS = 12
STEP_FRACTIONS = tuple(0.4**power for power in range(4))  # of the backtracking line search
DEVIANCE_TOLERANCE = 0.3
MAX_STALLED_GAIN = 10 * DEVIANCE_TOLERANCE  # a fit that cannot realize a larger predicted gain has failed
LOG_WEIGHT_STEP = 0.1  # of the finite difference that gives the effective degrees of freedom


@dataclass(frozen=True, eq=False)
class MeasurementNoise:
    grid: CollocationGrid
    sigma: Array  # (row, state)
    inlier_mask: Mask  # (row, state)

    @staticmethod
    def from_estimate(grid: CollocationGrid, sigma: Array, inlier_mask: Mask) -> "MeasurementNoise":
        """Return the noise on `grid` with this `inlier_mask`, and `sigma` raised to its lower limit."""
        return MeasurementNoise(grid, np.maximum(sigma, _compute_min_sigma(grid)), inlier_mask)

    @cached_property
    def is_negligible(self) -> Mask:
        """For each state, whether its noise is at the lower limit."""
        mask: Mask = np.quantile(self.sigma, 0.9, axis=0) <= _compute_min_sigma(self.grid)
        return mask

    @cached_property
    def node_statistics(self) -> tuple[Array, Array, float]:
        """The total weight and the mean of the measurements at each node, and the deviance that no state changes."""
        grid, weights, measurements = self.grid, self.inlier_mask / self.sigma**2, self.grid.trajectories.measurements
        node_weights, sums = np.zeros((2, len(grid.times), weights.shape[1]))
        np.add.at(node_weights, grid.row_nodes, weights)
        np.add.at(sums, grid.row_nodes, weights * measurements)
        means = sums / np.where(node_weights > 0, node_weights, 1)
        pure_error = (weights * (measurements - means[grid.row_nodes]) ** 2).sum()
        return node_weights, means, float(pure_error + 2 * np.log(self.sigma[self.inlier_mask]).sum())

    @cached_property
    def defect_variance(self) -> Array:
        """(step, state), at a process noise of 1: the states then drift by a third of a run's standard error."""
        grid, trajectories, step_runs = self.grid, self.grid.trajectories, self.grid.run_indices[1:]
        sigmas = [trajectories.interpolate_column(sigma, grid.times[1:], step_runs) for sigma in self.sigma.T]
        steps = grid.steps + 0.2 * grid.steps.mean()  # bounds the weight of rows at nearly the same time
        fractions = steps / np.bincount(step_runs, steps)[step_runs] / np.diff(trajectories.edges)[step_runs]
        variance: Array = 0.1 * np.column_stack(sigmas) ** 2 * fractions[:, None]
        return variance


class TrajectoryFit:
    """Least squares near one state estimate. Eliminating the states leaves a small problem in the constants."""

    def __init__(self, defects: Defects, noise: MeasurementNoise, process_noise: Array) -> None:
        self.defects, self.noise, self.process_noise = defects, noise, process_noise
        self.grid, self.model, self.states = defects.grid, defects.model, defects.states
        is_step, variance = self.grid.steps > 0, noise.defect_variance * process_noise
        self._sqrt_weights = is_step[:, None] / np.sqrt(variance)
        self._start_jacobian = self._sqrt_weights[:, :, None] * defects.start_jacobian
        self._end_jacobian = self._sqrt_weights[:, :, None] * defects.end_jacobian
        self._node_weights, means, fixed_deviance = noise.node_statistics
        self._cholesky_factor = self._factor_state_equations(self._node_weights)

        changes = np.concatenate([defects.values[:, :, None], defects.constant_jacobian], axis=2)
        self._state_shifts, projected = self.eliminate_states(changes, self.states - means)
        self.residual, self.jacobian = projected[0], projected[1:]
        edges = 2 * len(process_noise) * self.grid.edges
        self.normal_equations = NormalEquations.from_jacobian(self.model, self.jacobian, self.residual, edges)
        self._step = self.normal_equations.solve_step()
        self.pending_gain = -float(self.normal_equations.gradient @ self._step)
        log_volume = 2 * np.log(self._cholesky_factor[0]).sum() + np.log(variance[is_step]).sum()
        log_volume -= 2 * defects.log_determinant
        self.deviance = float(self.residual @ self.residual - self.pending_gain + log_volume + fixed_deviance)

    @staticmethod
    def from_dict(fields: Mapping[str, Any], grid: CollocationGrid) -> "TrajectoryFit":
        """Restore a fit on `grid` from the `fields` of `to_dict`."""
        noise = MeasurementNoise(grid, np.array(fields["sigma"], float), np.array(fields["inlier_mask"], bool))
        with np.errstate(all="ignore"):
            defects = Defects(grid, ParametricModel.from_dict(fields["model"]), np.array(fields["states"], float))
            fit = TrajectoryFit(defects, noise, np.array(fields["process_noise"], float))
        fit.deviance = fields["deviance"]
        return fit

    def to_dict(self) -> dict[str, Any]:
        """Return the fit exactly, without its grid, as JSON values."""
        return {
            "model": self.model.to_dict(),
            "states": self.states.tolist(),
            "sigma": self.noise.sigma.tolist(),
            "inlier_mask": self.noise.inlier_mask.tolist(),
            "process_noise": self.process_noise.tolist(),
            "deviance": self.deviance,
        }

    @property
    def target_count(self) -> int:
        return len(self.model.templates)

    @cached_property
    def constant_cost(self) -> float:
        """What the evidence charges the constants, beyond `deviance`."""
        is_step, sizes = self.grid.steps > 0, list(map(len, self.model.values.values()))
        increments = np.linalg.norm(np.diff(self.states, axis=0)[is_step], axis=0) + 1e-300
        norms = (np.linalg.norm(self.defects.constant_jacobian[is_step], axis=0) / increments[:, None]).max(axis=0)
        information = compute_joint_information(
            self.model, self.normal_equations.matrix, np.repeat(norms / np.sqrt(sizes), sizes)
        )
        spread_cost = len(self.model.vector) - len(self.model.values)  # as for groups
        return compute_marginal_deviance(0.0, information, 0, 1.0)[1] + spread_cost

    @cached_property
    def unexplained_targets(self) -> frozenset[int]:
        """The indices of the targets whose equations need process noise, or leave autocorrelated residuals."""
        residuals = (self.grid.trajectories.measurements - self.states[self.grid.row_nodes]) / self.noise.sigma

        def is_explained(target: int) -> bool:
            deterministic = self.replace_process_noise(target, 1.0)
            if deterministic is None or deterministic.deviance > self.deviance + thresholds.MAX_PROCESS_NOISE_GAIN:
                return False
            state = self.grid.trajectories.get_measured_state(target)
            residual = residuals[self.noise.inlier_mask[:, state], state]
            return bool(self.noise.is_negligible[state] or not has_autocorrelation(residual))

        return frozenset(target for target in range(self.target_count) if not is_explained(target))

    def eliminate_states(self, changes: Array, misfits: Array | None = None) -> tuple[Array, Array]:
        """Return the state shifts that best absorb changes of the defects, and the weighted residuals that remain.

        Args:
            changes: of shape (step, defect, change).
            misfits: the states minus the measurements, which are added to the first change.
        """
        weighted = self._sqrt_weights[:, :, None] * changes
        gradient = np.zeros((len(self.states), *changes.shape[1:]))
        gradient[:-1] += self._start_jacobian.mT @ weighted
        gradient[1:] += self._end_jacobian.mT @ weighted
        if misfits is not None:
            gradient[:, :, 0] += self._node_weights * misfits
        flat = gradient.reshape(self.states.size, -1)
        shifts = -cho_solve_banded((self._cholesky_factor, True), flat, check_finite=False).reshape(gradient.shape)
        residuals = np.zeros((len(self.states), 2, *changes.shape[1:]))  # of the measurements, and of the defects
        residuals[:, 0] = np.sqrt(self._node_weights)[:, :, None] * shifts
        residuals[:-1, 1] = weighted + self._start_jacobian @ shifts[:-1] + self._end_jacobian @ shifts[1:]
        if misfits is not None:
            residuals[:, 0, :, 0] += np.sqrt(self._node_weights) * misfits
        return shifts, residuals.reshape(2 * self.states.size, -1).T

    def apply_step(self, fraction: float = 1.0) -> tuple[ParametricModel, Array]:
        """Return the model and the states after a `fraction` of the Gauss-Newton step."""
        shift = self._state_shifts[:, :, 0].copy()
        for column, indices in enumerate(self.model.vector_indices.values(), 1):
            shift += self._state_shifts[:, :, column] * self._step[indices][self.grid.run_indices % len(indices), None]
        return self.model.apply_step(fraction * self._step), self.states + fraction * shift

    def refit_model(
        self, model: ParametricModel, free_targets: Iterable[int] = (), *, should_stop: StopCondition = is_never_stopped
    ) -> "TrajectoryFit | None":
        """Fit `model` from these states, and the process noise of `free_targets`, until `should_stop`."""
        return _fit_trajectories(self.noise, model, self.states, self.process_noise, free_targets, should_stop)

    def refit_on_grid(self, grid: CollocationGrid, should_stop: StopCondition) -> "TrajectoryFit | None":
        """Refit on a finer `grid`, until `should_stop`."""
        positions, old_positions = _compute_node_positions(grid), _compute_node_positions(self.grid)
        states = np.column_stack([np.interp(positions, old_positions, column) for column in self.states.T])
        return _fit_trajectories(
            replace(self.noise, grid=grid), self.model, states, self.process_noise, (), should_stop
        )

    def reestimate_noise(self, should_stop: StopCondition) -> "TrajectoryFit":
        """Refit, until `should_stop`, under the noise and outliers that this fit shows. Deviances do not compare.

        This is one step, and not `iterate_reweighting`: the residual of a wrong equation is not noise, so
        `TermSelection` selects the terms again between steps.
        """
        trajectories, sigmas, masks = self.grid.trajectories, [], []
        fitted_states = self.apply_step()[1][self.grid.row_nodes]
        first_state = trajectories.get_measured_state(0)
        for state in range(first_state, len(trajectories.state_names)):
            values, fitted = trajectories.measurements[:, state], fitted_states[:, state]
            row_order = np.arange(len(values), dtype=float)
            given_sigma = trajectories.sigma if state == first_state else None
            noise_scale, inlier_mask = estimate_curve_noise(
                values,
                fitted,
                given_sigma,
                self.noise.sigma[:, state],
                trajectories.get_noise_option(state),
                [row_order],
            )
            is_this_state = np.arange(len(self.process_noise)) == state
            raised_factor = self._factor_state_equations(self._node_weights * np.exp(LOG_WEIGHT_STEP * is_this_state))
            parameter_count = 2 * np.log(raised_factor[0] / self._cholesky_factor[0]).sum() / LOG_WEIGHT_STEP
            parameter_count += len(self._step) / self.target_count
            squares = (((values - fitted) / noise_scale)[inlier_mask] ** 2).sum()
            sigmas.append(noise_scale * np.sqrt(squares / max(inlier_mask.sum() - parameter_count, 1)))
            masks.append(inlier_mask)
        noise = MeasurementNoise.from_estimate(self.grid, *stack_noise(trajectories, sigmas, masks))
        targets = range(self.target_count)
        return _fit_trajectories(noise, self.model, self.states, self.process_noise, targets, should_stop) or self

    def replace_process_noise(self, states: int | list[int], scale: float) -> "TrajectoryFit | None":
        """Return the fit at the same point, with the process noise `scale` for one or several `states`."""
        process_noise = self.process_noise.copy()
        process_noise[states] = scale
        is_unchanged = np.array_equal(process_noise, self.process_noise)
        return self if is_unchanged else _linearize_fit(self.defects, self.noise, process_noise)

    def optimize_process_noise(self, state: int) -> "TrajectoryFit":
        """Return the fit with the best process noise for one `state`. Ties go to the smaller."""
        best = self
        for factor, min_gain in (
            (1 / PROCESS_NOISE_FACTOR, -DEVIANCE_TOLERANCE),
            (PROCESS_NOISE_FACTOR, DEVIANCE_TOLERANCE),
        ):
            while 1 <= (scale := best.process_noise[state] * factor) <= MAX_PROCESS_NOISE:
                trial = best.replace_process_noise(state, scale)
                if trial is None or trial.deviance > best.deviance - min_gain:
                    break
                best = trial
            if best is not self:
                break
        return best

    def compute_state_rates(self, state: int) -> Array:
        """Return the rate of one `state` at each node: its equation's, plus what the adjacent defects add."""
        spans = np.convolve(self.grid.steps, [1, 1])
        defect_sums = np.convolve(self.defects.values[:, state] * (self.grid.steps > 0), [1, 1])
        rates: Array = self.defects.rates[: len(spans), state] + defect_sums / spans
        return rates

    def get_standardized_defects(self, state: int) -> Array:
        """Return the defects of one `state`, in standard deviations of its process noise."""
        return np.asarray(self.residual.reshape(len(self.states), 2, -1)[:, 1, state])

    def _factor_state_equations(self, node_weights: Array) -> Array:
        """Return the banded Cholesky factor of the normal equations in the states, which are block tridiagonal."""
        node_count, state_count = self.states.shape
        blocks = np.zeros((node_count, 3 * state_count, state_count))  # from the diagonal down
        blocks[:-1, :state_count] = self._start_jacobian.mT @ self._start_jacobian
        blocks[1:, :state_count] += self._end_jacobian.mT @ self._end_jacobian
        blocks[:-1, state_count : 2 * state_count] = self._end_jacobian.mT @ self._start_jacobian
        diagonal = np.arange(state_count)
        blocks[:, diagonal, diagonal] += node_weights
        bands = blocks[:, diagonal[:, None] + np.arange(2 * state_count), diagonal[:, None]]
        factor: Array = cholesky_banded(bands.reshape(self.states.size, -1).T, lower=True, check_finite=False)
        return factor


def fit_from_smoothed(
    grid: CollocationGrid, model: ParametricModel, should_stop: StopCondition = is_never_stopped
) -> TrajectoryFit | None:
    """Fit `model` until `should_stop`, from the smoothed states of `grid` and the process noise that those need."""
    smoothed = grid.smoothed
    states = smoothed.compute_states(grid.times, grid.run_indices)
    noise = MeasurementNoise.from_estimate(grid, smoothed.sigma, smoothed.inlier_mask)
    with np.errstate(all="ignore"):
        required = (Defects(grid, model, states).values ** 2 / noise.defect_variance)[grid.steps > 0].mean(axis=0)
        required = np.clip(PROCESS_NOISE_FACTOR * required, 1, MAX_PROCESS_NOISE)
        process_noise = PROCESS_NOISE_FACTOR ** np.ceil(np.log(required) / np.log(PROCESS_NOISE_FACTOR))
    solved_count = len(grid.trajectories.solved_names)
    process_noise[len(model.templates) : solved_count] = 1  # a position's rate is its velocity exactly
    for state in range(solved_count, len(process_noise)):  # an input drifts as far as its spline is uncertain
        parameters_per_run = smoothed.splines[state].effective_parameter_count / len(grid.trajectories.labels)
        process_noise[state] = 10 * parameters_per_run**2
    return _fit_trajectories(noise, model, states, process_noise, range(len(model.templates)), should_stop)


def _fit_trajectories(
    noise: MeasurementNoise,
    model: ParametricModel,
    states: Array,
    process_noise: Array,
    free_targets: Iterable[int],
    should_stop: StopCondition,
) -> TrajectoryFit | None:
    """Return None if `model` is undefined at `states`, or the descent fails."""
    grid, free_targets = noise.grid, list(free_targets)

    def take_backtracking_step(fit: TrajectoryFit) -> TrajectoryFit | None:
        max_deviance = fit.deviance + max(fit.pending_gain, MAX_STALLED_GAIN)
        for fraction in STEP_FRACTIONS:
            trial = _linearize_fit(Defects(grid, *fit.apply_step(fraction)), noise, fit.process_noise)
            if trial is not None and trial.deviance < max_deviance:
                for target in free_targets:
                    trial = trial if should_stop() else trial.optimize_process_noise(target)
                return trial
        return None

    with np.errstate(all="ignore"):
        start = _linearize_fit(Defects(grid, model, states), noise, process_noise)
        if start is None:
            return None
        fit, status = minimize_deviance(start, take_backtracking_step, MAX_ITERATIONS, DEVIANCE_TOLERANCE, should_stop)
    if status == "unfinished":
        fit.deviance += fit.pending_gain  # a gain that was not reached does not count
    return None if status == "stalled" and not fit.pending_gain < MAX_STALLED_GAIN else fit


def _linearize_fit(defects: Defects, noise: MeasurementNoise, process_noise: Array) -> TrajectoryFit | None:
    try:
        fit = TrajectoryFit(defects, noise, process_noise) if defects.is_finite else None
    except LinAlgError:
        return None
    return fit if fit is not None and np.isfinite(fit.deviance) else None


def _compute_min_sigma(grid: CollocationGrid) -> Array:
    return np.asarray(thresholds.MIN_TRAJECTORY_NOISE_FRACTION * grid.trajectories.measurements.std(axis=0))


def _compute_node_positions(grid: CollocationGrid) -> Array:
    """Return a coordinate for each node that increases through all runs, and is the same on any grid."""
    times = grid.trajectories.times
    return np.asarray(grid.run_indices + 0.5 * (grid.times - times.min()) / np.ptp(times))
