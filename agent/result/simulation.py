"""Solutions of a result's system of ordinary differential equations."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lawsmith.agent.result.run_result import RunResult
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.table import Table
from lawsmith.tools.dynamics.trajectories import Trajectories
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.errors import InputError

SIGMA_KEY = "the known standard deviations"  # among a trajectory's columns; no variable can have this name

DENSITY = 8  # times at which an input is interpolated, for each time that is asked for


class Trajectory(NamedTuple):
    run: str  # its label
    times: Array
    measured: dict[str, Array]  # by target
    integrated: dict[str, Array]


def integrate_laws(
    result: RunResult, start: Mapping[str, ArrayLike], times: ArrayLike, group: object = None
) -> dict[str, Array]:
    """Return each target and velocity at each of `times`, with NaN once the solution has diverged.

    Args:
        result: The result of an ODE study.
        start: The value of each target and velocity at the first time. For any other input, one value or one per time.
        times: Finite numbers in ascending order.
        group: The label of the group whose constants are used.
    """
    from lawsmith.tools.dynamics.integration import integrate_system, make_input_interpolator  # imports SciPy

    time_name, rates, times = _get_time_name(result), _list_rates(result, group), np.asarray(times, dtype=float)
    if times.ndim != 1 or not len(times) or not np.isfinite(times).all() or (np.diff(times) < 0).any():
        raise InputError("times must be finite numbers in ascending order.")
    values = {time_name: times, **start}
    required_names = dict.fromkeys([*rates, *(name for rate in rates.values() for name in rate.used_variables)])
    for name in required_names:
        shapes = [()] if name in rates else [(), times.shape]
        if name not in values or np.shape(values[name]) not in shapes or not np.isfinite(values[name]).all():
            raise InputError(f"start needs a number for {name}{', or one for each time' * (name not in rates)}.")
    inputs = {name: np.broadcast_to(values[name], times.shape) for name in required_names if name not in rates}
    initial_state = np.array([values[name] for name in rates], dtype=float)
    states = integrate_system(rates, initial_state, times, make_input_interpolator(inputs, times))
    return dict(zip(rates, np.array(list(states)).T, strict=True))


def integrate_trajectories(result: RunResult, table: Table) -> list[Trajectory]:
    """Return each trajectory of `table`, to which `result` was fitted, with the solution from its fitted starts."""
    trajectories = []
    for label, columns in split_trajectories(result, table).items():
        times, measured = columns[_get_time_name(result)], {name: columns[name] for name in result.measured_targets}
        trajectories.append(Trajectory(label, times, measured, integrate_segments(result, label, columns, times)))
    return trajectories


def split_trajectories(result: RunResult, table: Table) -> dict[str, dict[str, Array]]:
    """Return the columns of each trajectory of `table` for which `result` has a start, by label."""
    columns = {name: result.read_column(table, name) for name in result.variables if name != result.group}
    if (sigma := result.read_sigma(table, result.law.target)) is not None:
        columns[SIGMA_KEY] = sigma
    is_complete = np.isfinite(list(columns.values())).all(axis=0)
    labels = result.read_group_labels(table)
    trajectories = Trajectories.from_columns(
        _get_time_name(result),
        (),
        {name: column[is_complete] for name, column in columns.items()},
        table.row_numbers[is_complete],
        None if labels is None else labels[is_complete],
    )
    return {
        label: {name: column[rows] for name, column in trajectories.columns.items()}
        for label, rows in zip(trajectories.labels, trajectories.slices, strict=True)
        if any(start.run == label for start in result.starts)
    }


def integrate_segments(result: RunResult, label: str, columns: Mapping[str, Array], times: Array) -> dict[str, Array]:
    """Return each target of the trajectory `label` at `times`. Other inputs are interpolated from its `columns`."""
    measured_times = columns[_get_time_name(result)]
    solution = {target: np.full(len(times), np.nan) for target in result.targets}
    for start in result.starts:
        in_segment = (times >= start.time) & (times <= start.until)
        if start.run == label and in_segment.any():
            own_times = times[in_segment]
            dense_times = np.union1d(own_times, np.linspace(own_times[0], own_times[-1], DENSITY * len(own_times)))
            inputs = {name: _interpolate_input(dense_times, measured_times, column) for name, column in columns.items()}
            states = integrate_laws(result, inputs | start.state, dense_times, label)
            for target, values in solution.items():
                values[in_segment] = states[target][np.searchsorted(dense_times, own_times)]
    return solution


def _interpolate_input(times: Array, measured_times: Array, column: Array) -> Array:
    """Chords cut the bends of a smooth input, and so bias the solution. A stepped control input keeps them."""
    from scipy.interpolate import Akima1DInterpolator

    distinct_times, first_rows = np.unique(measured_times, return_index=True)
    if len(distinct_times) < 3 or np.mean(np.diff(column) != 0) <= 0.5:
        return np.interp(times, measured_times, column)
    return np.asarray(Akima1DInterpolator(distinct_times, column[first_rows])(times.clip(*distinct_times[[0, -1]])))


def _list_rates(result: RunResult, group: object) -> dict[str, Equation]:
    """Return the system as equations of the first order, by state."""
    rates = {}
    for law, equation in zip(result.laws, result.get_equations(group).values(), strict=True):
        if law.velocity is not None:
            rates[law.target] = parse(law.velocity, [law.velocity])
        rates[law.velocity or law.target] = equation
    return rates


def _get_time_name(result: RunResult) -> str:
    if result.time is None:
        raise InputError("Only rates of change can be integrated. Find them with `ode`.")
    return result.time
