"""Hermite-Simpson collocation: each step of a time grid has a defect, which is zero for a solution.

The scheme is of fourth order and stable for stiff systems. The states at every node are unknowns, so all steps are
computed at once, and neither chaos nor a poor start makes the fit diverge.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.dynamics.smoothing import SmoothedTrajectories, smooth_trajectories
from lawsmith.tools.dynamics.trajectories import Trajectories
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.fitting.parameters import ParametricModel

MAX_PHASE_PER_STEP = 0.3  # radians of the fastest motion, which leaves an error near 1e-5
MIN_STEP_COUNT = 60
SUFFICIENT_STEP_COUNT = 300
MAX_STEPS_BETWEEN_ROWS = 12
NONNEGATIVE_Z_SCORE = 3.0


@dataclass(frozen=True, eq=False)
class CollocationGrid:
    """Its points are the nodes, followed by the midpoint of each step."""

    trajectories: Trajectories
    smoothed: SmoothedTrajectories
    times: Array  # of each node
    run_indices: Indices  # of each node
    row_nodes: Indices  # the node of each row

    @staticmethod
    def from_trajectories(
        trajectories: Trajectories, smoothed: SmoothedTrajectories | None = None, refinement: int = 1
    ) -> "CollocationGrid":
        """Return a grid for `trajectories`, with `refinement` times the steps that their `smoothed` motion needs."""
        smoothed = smoothed or smooth_trajectories(trajectories)
        is_new_time = np.append(True, (np.diff(trajectories.times) > 0) | (np.diff(trajectories.run_indices) > 0))
        times, run_indices = trajectories.times[is_new_time], trajectories.run_indices[is_new_time]
        gaps = np.append(np.where(np.diff(run_indices), 0, np.diff(times)), 0)
        max_step_count = max(2 * len(times), SUFFICIENT_STEP_COUNT)  # a rough spline overstates the frequency
        max_step = MAX_PHASE_PER_STEP / estimate_characteristic_frequency(trajectories, smoothed)
        max_step = np.clip(max_step, gaps.sum() / max_step_count, gaps.sum() / MIN_STEP_COUNT)
        counts = refinement * np.clip(np.ceil(gaps / max_step), 1, MAX_STEPS_BETWEEN_ROWS)
        counts = np.where(gaps > 0, counts, 1).astype(int)
        first_nodes = counts.cumsum() - counts
        offsets = (np.arange(counts.sum()) - first_nodes.repeat(counts)) * (gaps / counts).repeat(counts)
        row_nodes = first_nodes[is_new_time.cumsum() - 1]
        return CollocationGrid(
            trajectories, smoothed, times.repeat(counts) + offsets, run_indices.repeat(counts), row_nodes
        )

    @cached_property
    def steps(self) -> Array:
        """The length of each step: 0 between runs."""
        return np.where(np.diff(self.run_indices), 0, np.diff(self.times))

    @cached_property
    def edges(self) -> Indices:
        """The nodes of run k are edges[k]:edges[k + 1]."""
        return np.searchsorted(self.run_indices, np.arange(len(self.trajectories.labels) + 1))

    @cached_property
    def points(self) -> tuple[Array, Indices]:
        """The time and the run of each point."""
        midpoints = self.times[:-1] + self.steps / 2
        return np.append(self.times, midpoints), np.append(self.run_indices, self.run_indices[:-1])

    @cached_property
    def known_inputs(self) -> dict[str, Array]:
        """The time and the control inputs at each point."""
        trajectories = self.trajectories
        names = (name for name in trajectories.columns if name not in trajectories.state_names)
        return {name: trajectories.interpolate_column(trajectories.columns[name], *self.points) for name in names}

    @cached_property
    def nonnegative_states(self) -> set[str]:
        """The states that are never below 0 by more than their noise."""
        trajectories = self.trajectories
        states = self.smoothed.compute_states(trajectories.times, trajectories.run_indices)
        is_nonnegative = states >= -NONNEGATIVE_Z_SCORE * self.smoothed.sigma
        return {name for name, mask in zip(trajectories.state_names, is_nonnegative.T, strict=True) if mask.all()}

    @cached_property
    def smoothed_rates(self) -> Array:
        """Of shape (point, state). They serve as the equations of the states that are not targets."""
        return self.smoothed.compute_rates(*self.points)


def estimate_characteristic_frequency(trajectories: Trajectories, smoothed: SmoothedTrajectories) -> float:
    """Return the angular frequency of a sinusoid with the same curvature as the `smoothed` `trajectories`."""
    times, run_indices = trajectories.times, trajectories.run_indices
    is_step = (np.diff(run_indices) == 0) & (np.diff(times) > 0)
    starts, steps, run_indices = times[:-1][is_step], np.diff(times)[is_step], run_indices[1:][is_step]
    early, late = (smoothed.compute_rates(starts + fraction * steps, run_indices) for fraction in (0.25, 0.75))
    curvatures = np.abs(late - early) / (steps[:, None] / 2)
    return max(float((curvatures.max(axis=0) / (np.abs(early).max(axis=0) + 1e-300)).max()), 1 / steps.sum())


class Defects:
    """The defects of a state estimate under a model, with their Jacobians."""

    def __init__(self, grid: CollocationGrid, model: ParametricModel, states: Array) -> None:
        """Evaluate `model` on `grid` at `states`, of shape (node, state)."""
        self.grid, self.model, self.states = grid, model, states
        state_names, node_count, h = grid.trajectories.state_names, len(states), grid.steps[:, None]
        node_rates, node_columns = grid.smoothed_rates[:node_count].copy(), self._build_columns(states)
        for target, template in enumerate(model.templates):
            node_rates[:, target] = template(node_columns)
        velocities = np.arange(len(grid.trajectories.positions))
        positions = velocities + len(velocities)
        node_rates[:, positions] = states[:, velocities]
        midpoint_states = (states[:-1] + states[1:]) / 2 + h / 8 * (node_rates[:-1] - node_rates[1:])
        point_states = np.vstack([states, midpoint_states])
        self.columns = self._build_columns(point_states)

        self.rates = grid.smoothed_rates.copy()  # (point, state)
        jacobian, constant_jacobians = np.zeros((len(self.rates), len(state_names), len(state_names))), []
        for target, template in enumerate(model.templates):
            names = (*state_names, *template.constants)
            self.rates[:, target], derivatives = evaluate_with_jacobian(template, self.columns, names)
            jacobian[:, target] = derivatives[: len(state_names)].T
            constant_jacobians.append(derivatives[len(state_names) :].T)
        self.rates[:, positions], jacobian[:, positions, velocities] = point_states[:, velocities], 1.0
        simpson_sums = node_rates[:-1] + 4 * self.rates[node_count:] + node_rates[1:]
        self.values = np.diff(states, axis=0) - h / 6 * simpson_sums  # (step, state)

        identity, h = np.eye(len(state_names)), h[:, :, None]
        start, end = h * jacobian[: node_count - 1], h * jacobian[1:node_count]
        self._midpoint_jacobian = h * jacobian[node_count:]
        # (step, defect, state), by the state at the start of the step and at its end
        self.start_jacobian = -identity - start / 6 - self._midpoint_jacobian @ (identity / 3 + start / 12)
        self.end_jacobian = identity - end / 6 - self._midpoint_jacobian @ (identity / 3 - end / 12)
        self.constant_jacobian = np.zeros((*self.values.shape, len(model.values)))  # (step, defect, constant)
        for target, template in enumerate(model.templates):
            indices = [list(model.values).index(name) for name in template.constants]
            self.constant_jacobian[:, :, indices] += self.propagate_rate_changes(target, constant_jacobians[target])

    @cached_property
    def log_determinant(self) -> float:
        """Of the map from states to defects. A likelihood without it would favour systems that expand volumes."""
        return float(np.linalg.slogdet(self.end_jacobian)[1].sum())

    @cached_property
    def is_finite(self) -> bool:
        arrays = self.values, self.start_jacobian, self.end_jacobian, self.constant_jacobian
        return all(np.isfinite(array).all() for array in arrays)

    def propagate_rate_changes(self, target: int, changes: Array) -> Array:
        """Return the (step, defect, change) effects of (point, change) `changes` in the rate of one `target`."""
        node_count, h = len(self.states), self.grid.steps[:, None]
        start, end, midpoint = changes[: node_count - 1], changes[1:node_count], changes[node_count:]
        effects: Array = self._midpoint_jacobian[:, :, target, None] * (h / 12 * (end - start))[:, None]
        effects[:, target] -= h / 6 * (start + 4 * midpoint + end)
        return effects

    def _build_columns(self, states: Array) -> dict[str, Array]:
        """Return all variables and constants at the first len(states) points."""
        columns = {name: values[: len(states)] for name, values in self.grid.known_inputs.items()}
        columns |= dict(zip(self.grid.trajectories.state_names, np.ascontiguousarray(states.T), strict=True))
        return columns | self.model.get_row_values(self.grid.points[1][: len(states)])
