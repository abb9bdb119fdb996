"""The plain problems whose searches propose rate equations, and the way back from their results."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.dynamics.collocation import CollocationGrid
from lawsmith.tools.dynamics.term_library import expand_brackets, remove_redundant_abs
from lawsmith.tools.dynamics.trajectory_fit import TrajectoryFit
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.fitting.parameters import free_constants
from lawsmith.tools.selection.selection_context import SelectionContext
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.description_length import compute_description_length

SEARCHED_ROW_COUNT = 256


def build_rate_problem(
    base: Problem, grid: CollocationGrid, target: int, input_names: Sequence[str], fit: TrajectoryFit | None = None
) -> Problem:
    """Return the problem of one target's rate against the states.

    Args:
        base: gives the headers and descriptions.
        grid: of the measurements.
        target: its index.
        input_names: the variables that the rate may depend on.
        fit: gives states and rates with less noise than the splines, which are the default.
    """
    trajectories = grid.trajectories
    rows = np.unique(np.linspace(0, len(trajectories.times) - 1, SEARCHED_ROW_COUNT).round().astype(int))
    times, run_indices, nodes = trajectories.times[rows], trajectories.run_indices[rows], grid.row_nodes[rows]
    if fit is None:
        states, rates = grid.smoothed.compute_states(times, run_indices), grid.smoothed_rates[nodes, target]
    else:
        states, rates = fit.states[nodes], fit.compute_state_rates(target)[nodes]
    errors = grid.smoothed.splines[target].estimate_rate_errors(times, run_indices)
    columns: dict[str, Array] = {name: column[rows] for name, column in trajectories.columns.items()}
    columns |= dict(zip(trajectories.state_names, states.T, strict=True))
    order = "2" if trajectories.positions else ""
    rate_name = f"d{order}{trajectories.measured_targets[target]}_d{trajectories.time}{order}"
    return replace(
        base,
        inputs={name: columns[name] for name in input_names},
        y=rates,
        noise="auto",
        target=next(generate_unused_names(tuple(columns), rate_name)) if rate_name in columns else rate_name,
        sigma=np.hypot(errors, np.median(errors) + 1e-6 * np.abs(rates).max()),  # smoothing has a bias too
        row_numbers=trajectories.source_rows[rows],
        rate_of=trajectories.targets[target],
    )


def build_longest_run_grid(grid: CollocationGrid) -> CollocationGrid:
    """Return a grid for only the longest run of `grid`."""
    trajectories = grid.trajectories
    is_longest = trajectories.run_indices == np.diff(trajectories.edges).argmax()
    return CollocationGrid.from_trajectories(trajectories.select_rows(is_longest))


def select_initial_equation(front: Iterable[Scored]) -> Equation:
    """Return the equation to start from, of a `front` whose losses are NMSEs.

    The search treats the smoothed rates as independent, so its own selection is too long.
    """

    def compute_length(member: Scored) -> float:
        prior_cost = thresholds.INITIAL_RATE_COST_PER_COMPLEXITY * member.complexity
        return float(compute_description_length(member.loss + 1e-7, thresholds.EFFECTIVE_RATE_ROW_COUNT, 0, prior_cost))

    return min(front, key=compute_length).equation


def convert_to_rate(equation: Equation, grid: CollocationGrid, context: SelectionContext) -> Equation:
    """Return a search's `equation` over all variables of `grid`: as a sum of terms, unless `context` constrains it."""
    equation = equation.substitute({}, tuple(grid.trajectories.columns))
    if context.is_constrained:
        return free_constants(equation, context.fixed_offsets)
    return expand_brackets(remove_redundant_abs(equation, grid.nonnegative_states), context.fixed_offsets)
