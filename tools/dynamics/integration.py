"""Integrate a system with a standard solver, independently of how it was fitted."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.integrate import LSODA

from lawsmith.tools.array_types import Array
from lawsmith.tools.dynamics.trajectory_fit import TrajectoryFit
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.equation.export.closures import compile_evaluator
from lawsmith.tools.fitting.gauss_newton import StopCondition

RELATIVE_TOLERANCE = 1e-9
LATE_RELATIVE_TOLERANCE = 1e-4  # after the deadline: far fewer steps, and still below most noise
MAX_STEPS_PER_INTERVAL = 2000  # more steps between two times mean a singularity
RESTART_Z_SCORE = 1.0  # the distance from the fitted states, in units of the noise

InputFunction: TypeAlias = Callable[[float], Mapping[str, Any]]


class IntegrationSegment(NamedTuple):
    first_row: int
    last_row: int
    initial_state: Array


def make_input_interpolator(columns: Mapping[str, Array], times: Array) -> InputFunction:
    """Return a function of time that interpolates `columns` linearly between `times`."""
    return lambda time: {name: np.interp(time, times, values) for name, values in columns.items()}


def integrate_system(
    rates: Mapping[str, Equation],
    initial_state: Array,
    times: Array,
    get_inputs: InputFunction,
    tolerance: float = RELATIVE_TOLERANCE,
) -> Iterator[Array]:
    """Yield the state at each time, and NaN once the solution has diverged.

    Args:
        rates: the right-hand side for each target.
        initial_state: at the first time.
        times: in ascending order.
        get_inputs: gives the other variables at any time.
        tolerance: the relative error of a step.
    """

    evaluators = [compile_evaluator(rate.syntax_tree) for rate in rates.values()]

    @np.errstate(all="ignore")
    def compute_rates(elapsed_time: float, state: Array) -> list[Array]:
        columns = {**get_inputs(times[0] + elapsed_time), **dict(zip(rates, state, strict=True))}
        return [evaluate(columns) for evaluate in evaluators]

    elapsed = times - times[0]
    mean_interval = elapsed[-1] / len(times)
    scales = np.nan_to_num(np.abs(initial_state) + np.abs(compute_rates(0.0, initial_state)) * mean_interval, posinf=0)
    tolerances = 1e-3 * tolerance * np.where(scales > 0, scales, scales.max() or 1.0)
    is_driven = any(name not in rates for rate in rates.values() for name in rate.used_variables)
    max_step = 2 * mean_interval if is_driven and mean_interval else np.inf  # or a pulse could be stepped over
    return iterate_solution(compute_rates, initial_state, elapsed, rtol=tolerance, atol=tolerances, max_step=max_step)


def iterate_solution(
    compute_rates: Callable[[float, Array], Any],
    initial_state: Array,
    elapsed: Array,
    max_step_count: float = np.inf,
    **options: Any,
) -> Iterator[Array]:
    """Yield the state at each time, and NaN once the solution has diverged.

    Args:
        compute_rates: of the time and the state.
        initial_state: at the time 0.
        elapsed: times in ascending order, none of them negative.
        max_step_count: after which the solution counts as diverged.
        options: of `LSODA`.
    """
    solver, step_count = LSODA(compute_rates, 0.0, initial_state, elapsed[-1], **options), 0
    index = int(np.searchsorted(elapsed, 0.0, "right"))
    yield from np.tile(initial_state, (index, 1))
    while index < len(elapsed):
        limit = min(step_count + MAX_STEPS_PER_INTERVAL, max_step_count)
        while solver.t < elapsed[index] and solver.status == "running" and np.isfinite(solver.y).all():
            if (step_count := step_count + 1) > limit:
                break
            solver.step()
        if solver.t < elapsed[index] or not np.isfinite(solver.y).all():
            break
        start, index = index, np.searchsorted(elapsed, solver.t, "right")  # one step can pass thousands of times
        yield from solver.dense_output()(elapsed[start:index]).T
    yield from np.full((len(elapsed) - index, len(initial_state)), np.nan)


def integrate_fit(
    fit: TrajectoryFit, allow_restarts: bool, should_stop: StopCondition
) -> tuple[Array, list[IntegrationSegment]]:
    """Return the (row, solved state) solution of `fit` from each run's fitted initial state, and its segments.

    No finite precision follows chaos for long. With `allow_restarts`, a solution that leaves the fitted states starts
    again from them. Once `should_stop`, the integration is less precise.
    """
    grid, trajectories, solved_count = fit.grid, fit.grid.trajectories, len(fit.grid.trajectories.solved_names)
    model, states = fit.apply_step()
    fitted, segments = states[grid.row_nodes, :solved_count], []
    solution = np.full(fitted.shape, np.nan)
    max_errors = RESTART_Z_SCORE * np.maximum(fit.noise.sigma, np.median(fit.noise.sigma, axis=0))[:, :solved_count]
    for run, rows in enumerate(trajectories.slices):
        rates = dict(zip(trajectories.targets, model.get_equations(run), strict=True))
        rates |= {position: parse(velocity, [velocity]) for position, velocity in trajectories.velocities.items()}
        nodes = np.flatnonzero(grid.run_indices == run)
        columns = {name: column[nodes] for name, column in grid.known_inputs.items()}
        columns |= dict(zip(trajectories.state_names[solved_count:], states[nodes, solved_count:].T, strict=True))
        used = {name for rate in rates.values() for name in rate.used_variables}
        get_inputs = make_input_interpolator({name: columns[name] for name in used & columns.keys()}, grid.times[nodes])
        row = rows.start
        while row < rows.stop:
            first_row, tolerance = row, LATE_RELATIVE_TOLERANCE if should_stop() else RELATIVE_TOLERANCE
            for state in integrate_system(
                rates, fitted[row], trajectories.times[row : rows.stop], get_inputs, tolerance
            ):
                if allow_restarts and not (np.abs(state - fitted[row]) <= max_errors[row]).all():
                    break
                solution[row], row = state, row + 1
            segments.append(IntegrationSegment(first_row, row - 1, fitted[first_row]))
    return solution, segments
