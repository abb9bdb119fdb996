"""Starting values for a given system, by a global search on one run.

Thousands of random constants are integrated at once with fixed steps, and the best descend together. At first the
measured states are nudged towards the data, which removes the false minima of an oscillation that drifts out of phase.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.dynamics.shooting import Shooter
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian

SAMPLE_COUNT = 2048
DESCENT_COUNT = 24
RETURNED_COUNT = 3
MAX_MEASURED_TIMES = 300
MIN_STEP_COUNT = 80
MAX_STEP_COUNT = 500
STEPS_PER_TIME_SCALE = 3
NUDGING_TIMES = (1.0, 6.0, np.inf)  # in which a state is pulled to the data, in time scales: one for each stage
MAX_ITERATIONS_PER_STAGE = 14
MIN_RELATIVE_GAIN = 0.01  # of the best members' loss, below which a stage ends
NEGATIVE_FRACTION = 0.08  # of the samples of a constant: a user writes the signs into the equations


class _FixedStepRun:
    """The only run of a `Shooter`, on a grid of fixed steps."""

    def __init__(self, shooter: Shooter, is_stiff: bool) -> None:
        self.shooter, trajectories = shooter, shooter.trajectories
        self._take_step = self._take_implicit_step if is_stiff else self._take_explicit_step
        times, inverse = np.unique(trajectories.times, return_inverse=True)
        sums = np.column_stack([np.bincount(inverse, column) for column in shooter.measurements.T])
        means = sums / np.bincount(inverse)[:, None]
        self.value_scales = np.where(np.ptp(means, axis=0) > 0, means.std(axis=0), 1.0)
        self.time_scale = _estimate_time_scale(times, means / self.value_scales)
        # A run too long for the step limit is searched at its beginning, and a dense one on some of its times.
        kept = np.flatnonzero(times - times[0] <= MAX_STEP_COUNT / STEPS_PER_TIME_SCALE * self.time_scale)
        kept = kept[np.unique(np.linspace(0, len(kept) - 1, MAX_MEASURED_TIMES).round().astype(int))]
        self.values, boundaries = means[kept], np.append(shooter.start_times, times[kept])
        self.gaps = np.diff(boundaries)
        max_step = min(self.gaps.sum() / MIN_STEP_COUNT, self.time_scale / STEPS_PER_TIME_SCALE)
        self.step_counts = np.ceil(self.gaps / max(max_step, self.gaps.sum() / MAX_STEP_COUNT) - 1e-6).astype(int)
        self.inputs: list[list[dict[str, Any]]] = []  # in each gap, at every half step
        for start, end, count in zip(boundaries, boundaries[1:], self.step_counts, strict=False):
            points = np.linspace(start, end, 2 * count + 1)
            columns = {
                name: points if name == trajectories.time else np.interp(points, trajectories.times, column)
                for name, column in trajectories.columns.items()
                if name in shooter.system.input_names
            }
            self.inputs.append([{name: column[k] for name, column in columns.items()} for k in range(len(points))])

    def compute_residuals(self, constants: Mapping[str, Array], member_count: int, nudging_time: float) -> Array:
        """Return the scaled residuals, of shape (member, measurement), for `member_count` values of `constants`."""
        shooter, measured, variables = self.shooter, self.shooter.measured_indices, dict(constants)
        states, residuals = shooter.compute_initial_states(constants, (1, member_count))[:, 0], []
        gains = -np.expm1(-self.gaps / (nudging_time * self.time_scale))
        for values, gap, count, inputs, gain in zip(
            self.values, self.gaps, self.step_counts, self.inputs, gains, strict=True
        ):
            for index in range(count):
                states = self._take_step(states, gap / count, [variables | inputs[2 * index + k] for k in range(3)])
            residuals.append(errors := states[measured] - values[:, None])
            states[measured] -= gain * errors
        return np.asarray(np.array(residuals) / self.value_scales[:, None]).reshape(-1, member_count).T

    def _take_explicit_step(self, states: Array, step: float, variables: list[dict[str, Any]]) -> Array:
        """The classical Runge-Kutta method. `variables` are at the start, the middle and the end of the step."""
        k1 = self.shooter.compute_rates(states, variables[0])
        k2 = self.shooter.compute_rates(states + step / 2 * k1, variables[1])
        k3 = self.shooter.compute_rates(states + step / 2 * k2, variables[1])
        k4 = self.shooter.compute_rates(states + step * k3, variables[2])
        return np.asarray(states + step / 6 * (k1 + k4 + 2 * (k2 + k3)))

    def _take_implicit_step(self, states: Array, step: float, variables: list[dict[str, Any]]) -> Array:
        """The linearly implicit Euler method."""
        identity, widths = np.eye(len(states)), 1e-7 * np.abs(states).max(axis=0) + 1e-12 * self.value_scales.min()
        offsets = np.column_stack([np.zeros(len(states)), identity])[:, :, None] * widths
        rates = self.shooter.compute_rates(states[:, None] + offsets, variables[1])  # (rate, offset, member)
        matrices = identity - step * ((rates[:, 1:] - rates[:, :1]) / widths).transpose(2, 0, 1)
        matrices[~(np.abs(np.linalg.det(matrices)) > 0) | ~np.isfinite(matrices).all(axis=(1, 2))] = identity
        return np.asarray(states + step * np.linalg.solve(matrices, rates[:, 0].T[:, :, None])[:, :, 0].T)


def search_starts(
    shooter: Shooter,
    start: Mapping[str, float],
    held: Mapping[str, float],
    bounds: Mapping[str, tuple[float, float]],
    seed: int,
    is_stiff: bool = False,
) -> list[dict[str, float]]:
    """Return a few distinct sets of constants that fit one run, best first.

    Args:
        shooter: of that run alone.
        start: values that half of the samples begin with.
        held: constants that are not searched.
        bounds: of the constants.
        seed: of the samples.
        is_stiff: whether to take implicit steps, which are stable but less accurate.
    """
    run, rng = _FixedStepRun(shooter, is_stiff), np.random.default_rng(seed)
    names = [name for name in shooter.system.constants if name not in held]
    if not names:
        return [dict(held)]
    low, high = np.array([bounds.get(name, (-np.inf, np.inf)) for name in names]).T
    held_values: dict[str, Any] = {name: np.float64(value) for name, value in held.items()}

    def compute_residuals(members: Array, nudging_time: float) -> Array:
        constants = held_values | dict(zip(names, np.ascontiguousarray(members.T), strict=True))
        return np.nan_to_num(run.compute_residuals(constants, len(members), nudging_time), nan=1e50).clip(-1e50, 1e50)

    with np.errstate(all="ignore"):
        members = _sample_constants(run, names, {**start, **held}, rng)
        for index, name in enumerate(names):
            if np.isfinite(high[index] - low[index]):
                outside = (members[:, index] < low[index]) | (members[:, index] > high[index])
                members[outside, index] = rng.uniform(low[index], high[index], outside.sum())
            if name in start:
                members[::2, index] = start[name]
        members = members.clip(low, high)
        members = members[_rank_distinct(np.sum(compute_residuals(members, NUDGING_TIMES[0]) ** 2, axis=1), 1e-9)]
        members, sizes = members[:DESCENT_COUNT], np.abs(members[:DESCENT_COUNT]) + 1e-300
        for nudging_time in NUDGING_TIMES:
            compute_stage_residuals = partial(compute_residuals, nudging_time=nudging_time)
            members, losses = _descend(compute_stage_residuals, members, sizes, low, high)
    # Of equally good members, one without negative constants comes first.
    order = _rank_distinct(losses * (1 + 1e-3 * (members < 0).sum(axis=1)), MIN_RELATIVE_GAIN)[:RETURNED_COUNT]
    return [{**held, **dict(zip(names, members[index].tolist(), strict=True))} for index in order]


def _rank_distinct(losses: Array, tolerance: float) -> Indices:
    """Return the indices of `losses` in ascending order, without any within `tolerance` of the one before."""
    order = losses.argsort(kind="stable")
    return np.asarray(order[np.append(True, np.diff(losses[order]) > tolerance * losses[order][:-1])])


def _descend(
    compute_residuals: Callable[[Array], Array], members: Array, sizes: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Return each of `members` after a Levenberg-Marquardt descent, and its loss. All take their steps together."""
    count, width = members.shape

    def linearize_members(points: Array) -> tuple[Array, Array, Array]:
        steps = 1e-6 * np.maximum(np.abs(points), 1e-3 * sizes)
        batch = points[:, None] + np.vstack([np.zeros(width), np.eye(width)]) * steps[:, None]
        residuals = compute_residuals(batch.reshape(-1, width)).reshape(count, width + 1, -1)
        jacobians = (residuals[:, 1:] - residuals[:, :1]) / steps[:, :, None]
        return residuals[:, 0], np.nan_to_num(jacobians).clip(-1e100, 1e100), np.sum(residuals[:, 0] ** 2, axis=1)

    (residuals, jacobians, losses), dampings, idle_count = linearize_members(members), np.full(count, 1e-2), 0
    for _ in range(MAX_ITERATIONS_PER_STAGE):
        norms = np.linalg.norm(jacobians, axis=2) + 1e-300
        scaled = jacobians / norms[:, :, None]
        matrices = scaled @ scaled.mT + dampings[:, None, None] * np.eye(width)
        trials = (members - np.linalg.solve(matrices, scaled @ residuals[:, :, None])[:, :, 0] / norms).clip(low, high)
        trial_residuals, trial_jacobians, trial_losses = linearize_members(trials)
        is_better, previous = trial_losses < losses, np.sort(losses)[:RETURNED_COUNT]
        members, residuals, jacobians, losses = members.copy(), residuals.copy(), jacobians.copy(), losses.copy()
        members[is_better], residuals[is_better] = trials[is_better], trial_residuals[is_better]
        jacobians[is_better], losses[is_better] = trial_jacobians[is_better], trial_losses[is_better]
        dampings = np.maximum(dampings * np.where(is_better, 0.1, 10), 1e-10)
        has_gained = (np.sort(losses)[:RETURNED_COUNT] < (1 - MIN_RELATIVE_GAIN) * previous).any()
        idle_count = 0 if has_gained else idle_count + 1
        if idle_count == 3:
            break
    return members, losses


def _sample_constants(
    run: _FixedStepRun, names: list[str], known: Mapping[str, float], rng: np.random.Generator
) -> Array:
    """Return random (sample, constant) values, of the sizes that the run's values and time scale suggest."""
    system, shooter = run.shooter.system, run.shooter
    measured_sizes = dict(zip(system.measured, np.abs(run.values).max(axis=0) + 1e-300, strict=True))

    def draw_factors(low: float, high: float) -> Array:
        return np.asarray(10 ** rng.uniform(low, high, SAMPLE_COUNT))

    def draw_state_sizes() -> Array:
        return np.asarray(rng.choice(list(measured_sizes.values()), SAMPLE_COUNT))

    variables: dict[str, Any] = {
        name: abs(value[0, 0]) or run.time_scale for name, value in shooter.get_first_inputs().items()
    }
    variables |= {name: np.full(SAMPLE_COUNT, known.get(name, 1.0)) for name in system.constants}
    positions, samples = {velocity: position for position, velocity in system.velocities.items()}, {}
    for state, initial_value in system.initial_values.items():  # positions precede their velocities
        size = measured_sizes.get(state) or draw_state_sizes() * draw_factors(-1, 1.5)
        if state in positions:
            size = variables[positions[state]] / run.time_scale
        elif state not in measured_sizes and known.keys() >= set(initial_value.constants):
            size = np.where((given := np.abs(initial_value(variables))) > 0, given, size)
        variables[state] = np.broadcast_to(size, SAMPLE_COUNT)
        if len(initial_value.constants) == 1 and initial_value.text() == initial_value.constants[0]:
            samples[initial_value.text()] = (
                np.full(SAMPLE_COUNT, run.values[0, system.measured.index(state)] or 1e-3 * measured_sizes[state])
                if state in measured_sizes
                else size * (rng.normal(0, 0.7, SAMPLE_COUNT) if state in positions else 1.0)
            )

    for name in (name for name in names if name not in samples):
        # The size at which the constant changes a state by its own size within the time scale.
        state, template = next(
            pair for pair in (*system.rates.items(), *system.initial_values.items()) if name in pair[1].constants
        )
        slope, other_slope = (
            evaluate_with_jacobian(template, variables | {name: value}, [name])[1][0] for value in (1.0, 2.0)
        )
        is_rate = template is system.rates[state]
        natural = variables[state] / (run.time_scale if is_rate else 1.0) / np.abs(slope) * draw_factors(-2, 1.3)
        options = [
            np.where(np.isfinite(natural), natural, draw_factors(-1, 1)),
            draw_state_sizes() * draw_factors(-1.5, 1),
            draw_factors(-1, 1),
        ]
        options += [draw_factors(-1.5, 1.5) / run.time_scale, draw_factors(-1.5, 1.5) * run.time_scale]
        weights = [0.8, 0.04, 0.04, 0.1, 0.02] if np.allclose(slope, other_slope) else [0.05, 0.35, 0.25, 0.2, 0.15]
        signs = np.where(rng.random(SAMPLE_COUNT) < NEGATIVE_FRACTION, -1, 1)
        samples[name] = signs * np.choose(
            rng.choice(len(options), SAMPLE_COUNT, p=weights), np.broadcast_arrays(*options)
        )
    return np.column_stack([samples[name] for name in names])


def _estimate_time_scale(times: Array, values: Array) -> float:
    """Return the lag at which the autocorrelation of the fastest column of `values` falls to one half."""
    grid = np.linspace(times[0], times[-1], min(max(4 * len(times), 64), 4096))
    lags = []
    for column in values.T:
        resampled = np.interp(grid, times, column) - np.interp(grid, times, column).mean()
        correlation = np.fft.irfft(np.abs(np.fft.rfft(resampled, 2 * len(grid))) ** 2)[: len(grid)]
        lags.append(max(np.argmax(correlation <= correlation[0] / 2), 1) if correlation[0] > 0 else len(grid) // 4)
    return float(min(lags) * (grid[1] - grid[0]))
