"""Penalized splines through noisy, unevenly timed measurements, with the penalty selected by AICc."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import LinAlgError, cho_solve_banded, cholesky_banded

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.dynamics.trajectories import Trajectories
from lawsmith.tools.statistics.outliers import estimate_curve_noise

SPLINE_DEGREE = 5
DIFFERENCE_ORDER = 4  # of the penalty
KNOTS_PER_ROW = (1.0, 0.125)  # one range of penalties cannot serve both a sparse series and a dense one
TIME_WARPS = (1e-9, 30.0)  # linear, and nearly logarithmic for a run with a fast transient
PENALTIES = 10.0 ** np.arange(-5, 7)
LOG_PENALTY_STEP = 0.05  # of the finite difference that gives the effective degrees of freedom
# Spikes and decays over decades are smooth only on a logarithmic scale. asinh gives one above each of these quantiles.
COMPRESSION_QUANTILES = (0.02, 0.3)
MIN_COMPRESSED_RATIO = 10.0  # of the largest magnitude to that quantile
NOISE_SAMPLE_COUNT = 12  # for the Monte Carlo error of the rates


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """All runs on one axis, with a knot at each integer and no coefficient in common."""

    trajectories: Trajectories
    knots_per_row: float
    time_warp: float

    @cached_property
    def interval_counts(self) -> Indices:
        return np.ceil(self.knots_per_row * np.diff(self.trajectories.edges)).astype(int)

    @cached_property
    def warp_scales(self) -> Array:
        """Of each run."""
        return np.asarray(self.interval_counts / np.log1p(self.time_warp))

    @cached_property
    def knots(self) -> Array:
        return np.arange(-SPLINE_DEGREE, (self.interval_counts + SPLINE_DEGREE).sum() + 1.0)

    @cached_property
    def design_matrix(self) -> Any:
        positions = self.map_times(self.trajectories.times, self.trajectories.run_indices)[0]
        return BSpline.design_matrix(positions, self.knots, SPLINE_DEGREE)

    @cached_property
    def penalty_bands(self) -> Array:
        coefficient_runs = np.repeat(np.arange(len(self.interval_counts)), self.interval_counts + SPLINE_DEGREE)
        order = int(np.clip(np.diff(self.trajectories.edges).min() // 2, 2, DIFFERENCE_ORDER))
        differences = sparse.eye_array(len(coefficient_runs), format="csr")
        for _ in range(order):
            differences = differences[1:] - differences[:-1]
        differences = differences[coefficient_runs[order:] == coefficient_runs[:-order]]
        return _extract_bands(differences.T @ differences)

    def map_times(self, times: Array, run_indices: Indices) -> tuple[Array, Array]:
        """Return the positions on the axis of `times` in the runs `run_indices`, and their derivatives by time."""
        row_times, edges, counts = self.trajectories.times, self.trajectories.edges, self.interval_counts
        first, last = row_times[edges[:-1]][run_indices], row_times[edges[1:] - 1][run_indices]
        fractions, scale = (times - first) / (last - first), self.warp_scales[run_indices]
        offsets = (np.cumsum(counts + SPLINE_DEGREE) - counts - SPLINE_DEGREE)[run_indices]
        positions = offsets + np.clip(scale * np.log1p(self.time_warp * fractions), 0, counts[run_indices])
        return positions, scale * self.time_warp / (1 + self.time_warp * fractions) / (last - first)


@dataclass(frozen=True, eq=False)
class Spline:
    """One state's smoothing spline."""

    basis: SplineBasis
    weights: Array
    cholesky_factor: Array  # of the normal equations
    coefficients: Array
    effective_parameter_count: float
    variance: float  # of a measurement with weight 1
    aicc: float  # per row, comparable between weights and scales
    compression: float = 0.0  # if positive, the spline follows asinh(measurement / compression)
    derivative_order: int = 0  # 1 if the state is the velocity of what was measured

    def compute_values(self, times: Array, run_indices: Indices) -> Array:
        """Return the state at `times` in the runs `run_indices`."""
        return self._evaluate_curve(self.coefficients, times, run_indices, self.derivative_order)

    def compute_rates(self, times: Array, run_indices: Indices) -> Array:
        """Return the state's time derivative at `times` in the runs `run_indices`."""
        return self._evaluate_curve(self.coefficients, times, run_indices, self.derivative_order + 1)

    def estimate_rate_errors(self, times: Array, run_indices: Indices) -> Array:
        """Return the rates' standard errors at `times` in `run_indices`. They grow at a run's ends and in gaps."""
        noise = np.random.default_rng(0).normal(size=(NOISE_SAMPLE_COUNT, len(self.weights)))
        noise *= np.sqrt(self.weights * self.variance)
        coefficients = cho_solve_banded((self.cholesky_factor, True), self.basis.design_matrix.T @ noise.T)
        rates = self._evaluate_curve(
            self.coefficients[:, None] + coefficients, times, run_indices, self.derivative_order + 1
        )
        return np.asarray(np.sqrt(np.mean((rates - self.compute_rates(times, run_indices)) ** 2, axis=0)))

    def _evaluate_curve(self, coefficients: Array, times: Array, run_indices: Indices, order: int) -> Array:
        """Return the derivative of this `order` by time, in the unit of the measurements."""
        evaluate = partial(self._evaluate_spline, coefficients, times, run_indices)
        if not self.compression:
            return evaluate(order)
        values, slopes = (self.compression * function(evaluate(0)) for function in (np.sinh, np.cosh))
        return np.asarray(slopes * evaluate(order) + (order == 2) * values * evaluate(1) ** 2 if order else values)

    def _evaluate_spline(self, coefficients: Array, times: Array, run_indices: Indices, order: int) -> Array:
        """Return the derivative of this `order` by time, which is 2 at most."""
        positions, slopes = self.basis.map_times(times, run_indices)
        spline = BSpline(self.basis.knots, coefficients, SPLINE_DEGREE)
        values = spline(positions, order).T
        if order == 2:  # the second derivative of a logarithmic warp is -slope**2 / scale
            values = values - spline(positions, 1).T / self.basis.warp_scales[run_indices]
        return np.asarray(values * slopes**order)


@dataclass(frozen=True, eq=False)
class SmoothedTrajectories:
    """The smoothing splines of all states, and the noise about them."""

    splines: list[Spline]  # one for each state
    sigma: Array  # (row, state)
    inlier_mask: Mask  # (row, state)

    def compute_states(self, times: Array, run_indices: Indices) -> Array:
        """Return the states at `times` in the runs `run_indices`, of shape (time, state)."""
        return np.column_stack([spline.compute_values(times, run_indices) for spline in self.splines])

    def compute_rates(self, times: Array, run_indices: Indices) -> Array:
        """Return the time derivatives at `times` in the runs `run_indices`, of shape (time, state)."""
        return np.column_stack([spline.compute_rates(times, run_indices) for spline in self.splines])


def smooth_trajectories(trajectories: Trajectories) -> SmoothedTrajectories:
    """Fit a spline to each state of `trajectories`, and refit it under the noise and the outliers that it shows."""
    bases = [SplineBasis(trajectories, density, warp) for density, warp in product(KNOTS_PER_ROW, TIME_WARPS)]
    splines, sigmas, masks = [], [], []
    velocity_count = len(trajectories.positions)
    for state, values in enumerate(trajectories.measurements.T[velocity_count:]):
        given_sigma = trajectories.sigma if state == 0 else None
        noise_scale = np.ones(len(values)) if given_sigma is None else given_sigma
        spline = _select_spline(bases, values, (np.median(noise_scale) / noise_scale) ** 2)
        fitted = spline.compute_values(trajectories.times, trajectories.run_indices)
        # One refit, and not `iterate_reweighting`: the trajectory fit estimates the noise and the outliers again.
        noise_scale, inlier_mask = estimate_curve_noise(
            values, fitted, given_sigma, given_sigma, trajectories.get_noise_option(state + velocity_count)
        )
        if np.ptp(noise_scale) > 1e-6 * noise_scale.min() or not inlier_mask.all():
            spline = _select_spline(bases, values, inlier_mask * (np.median(noise_scale) / noise_scale) ** 2)
        sigma = np.sqrt(spline.variance) * noise_scale / np.median(noise_scale)
        is_noise_known = given_sigma is not None or trajectories.noise in ("poisson", "binomial")
        compressed = None if is_noise_known else _select_compressed_spline(bases, values, inlier_mask)
        if compressed and compressed.aicc < spline.aicc:
            spline, fitted = compressed, compressed.compute_values(trajectories.times, trajectories.run_indices)
            sigma, inlier_mask = np.sqrt(spline.variance) * np.hypot(spline.compression, fitted), spline.weights > 0
        splines.append(spline)
        sigmas.append(sigma)
        masks.append(inlier_mask)
    velocity_splines = [replace(spline, derivative_order=1) for spline in splines[:velocity_count]]
    return SmoothedTrajectories([*velocity_splines, *splines], *stack_noise(trajectories, sigmas, masks))


def stack_noise(trajectories: Trajectories, sigmas: list[Array], masks: list[Mask]) -> tuple[Array, Mask]:
    """Return the sigma and the inlier mask of all states of `trajectories`, from the measured `sigmas` and `masks`.

    A velocity has no inliers. Its sigma only sets the scale of its defects.
    """
    count, spreads = len(trajectories.positions), trajectories.measurements.std(axis=0)
    velocity_sigmas = [sigmas[index] * spreads[index] / spreads[count + index] for index in range(count)]
    velocity_masks = [np.zeros(len(trajectories.times), bool)] * count
    return np.column_stack([*velocity_sigmas, *sigmas]), np.column_stack([*velocity_masks, *masks])


def add_velocities(trajectories: Trajectories, names: Sequence[str]) -> Trajectories:
    """Return the second-order system whose positions are the targets of `trajectories`, with velocities `names`."""
    rates = smooth_trajectories(trajectories).compute_rates(trajectories.times, trajectories.run_indices)
    columns = {**trajectories.columns, **dict(zip(names, rates.T, strict=False))}
    return replace(trajectories, targets=tuple(names), positions=trajectories.targets, columns=columns)


def _select_compressed_spline(bases: list[SplineBasis], values: Array, inlier_mask: Mask) -> Spline | None:
    """Return the best spline on a compressed scale, or None if `values` span too little for one to differ."""
    magnitudes, splines = np.abs(values[values != 0]), []
    for compression in np.quantile(magnitudes, COMPRESSION_QUANTILES).tolist() if magnitudes.size else ():
        if magnitudes.max() > MIN_COMPRESSED_RATIO * compression:
            spline = _select_spline(bases, np.arcsinh(values / compression), inlier_mask.astype(float))
            log_jacobian = 2 * float(np.log(np.hypot(values, compression))[inlier_mask].mean())
            splines.append(replace(spline, aicc=spline.aicc + log_jacobian, compression=compression))
    return min(splines, key=lambda spline: spline.aicc, default=None)


def _select_spline(bases: list[SplineBasis], values: Array, weights: Array) -> Spline:
    row_count, mean_log_weight, splines = np.count_nonzero(weights), np.log(weights[weights > 0]).mean(), []
    for basis in bases:
        weighted = basis.design_matrix.T * weights
        normal_bands, right_side = _extract_bands(weighted @ basis.design_matrix), weighted @ values
        for penalty in PENALTIES:
            try:
                factor = cholesky_banded(normal_bands + penalty * basis.penalty_bands, lower=True)
                raised_penalty = penalty * np.exp(LOG_PENALTY_STEP)
                raised_factor = cholesky_banded(normal_bands + raised_penalty * basis.penalty_bands, lower=True)
            except LinAlgError:
                continue
            # The derivative of the log determinant by the log penalty counts the directions that the penalty decides.
            parameter_count = len(right_side) - 2 * np.log(raised_factor[0] / factor[0]).sum() / LOG_PENALTY_STEP
            coefficients = cho_solve_banded((factor, True), right_side)
            squares = weights @ (values - basis.design_matrix @ coefficients) ** 2 + 1e-24 * weights @ values**2
            aicc = np.log(squares) + 2 * (parameter_count + 1) / max(row_count - parameter_count - 2, 1e-3)
            variance = squares / max(row_count - parameter_count, 1)
            splines.append(
                Spline(basis, weights, factor, coefficients, parameter_count, variance, aicc - mean_log_weight)
            )
    return min(splines, key=lambda spline: spline.aicc)


def _extract_bands(matrix: Any) -> Array:
    return np.array([np.pad(matrix.diagonal(offset), (0, offset)) for offset in range(SPLINE_DEGREE + 1)])
