"""Predict the measurements from a given system and its initial values, by integrating it.

Collocation suits the discovery of terms, and needs a first estimate of every state. Shooting needs none, so a state may
be unmeasured. Every run and every perturbed constant is one member of a batch, which takes the solver's steps together.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.dynamics.integration import iterate_solution
from lawsmith.tools.dynamics.ode_system import OdeSystem
from lawsmith.tools.dynamics.trajectories import Trajectories
from lawsmith.tools.equation.export.closures import Evaluator, compile_evaluator
from lawsmith.tools.fitting.parameters import ParametricModel

RELATIVE_TOLERANCE = 1e-8
DIFFERENCE_STEP = 1e-4  # relative. The members share their steps, so the solver's error cancels in a difference
MAX_STEP_COUNT = 20_000  # a trial with absurd constants ends here


@dataclass(frozen=True, eq=False)
class Shooter:
    system: OdeSystem
    trajectories: Trajectories  # its targets are the system's measured states

    @cached_property
    def measurements(self) -> Array:
        """Of shape (row, measured state)."""
        return np.column_stack([self.trajectories.columns[name] for name in self.system.measured])

    @cached_property
    def measured_indices(self) -> list[int]:
        return [list(self.system.rates).index(name) for name in self.system.measured]

    @cached_property
    def start_times(self) -> Array:
        """Of each run."""
        first_times = self.trajectories.times[self.trajectories.edges[:-1]]
        return first_times if self.system.initial_time is None else np.full(len(first_times), self.system.initial_time)

    @cached_property
    def durations(self) -> Array:
        return self.trajectories.times[self.trajectories.edges[1:] - 1] - self.start_times

    @cached_property
    def _evaluators(self) -> list[Evaluator]:
        return [compile_evaluator(rate.syntax_tree) for rate in self.system.rates.values()]

    def compute_rates(self, states: Array, variables: dict[str, Any]) -> Array:
        """Return the rates at `states`, whose first axis is the state. `variables` has the inputs and the constants."""
        variables.update(zip(self.system.rates, states, strict=True))
        rates = np.empty(states.shape)
        for index, evaluate in enumerate(self._evaluators):
            rates[index] = evaluate(variables)
        return rates

    def get_first_inputs(self) -> dict[str, Array]:
        """Return the time and the inputs at the start of each run, with the shape (run, 1)."""
        columns, first_rows = self.trajectories.columns, self.trajectories.edges[:-1]
        inputs = {name: columns[name][first_rows, None] for name in self.system.input_names}
        return inputs | {self.trajectories.time: self.start_times[:, None]}

    def compute_initial_states(self, constants: Mapping[str, Array], shape: tuple[int, ...]) -> Array:
        """Return the initial value of each state for `constants`, each of which broadcasts to `shape`."""
        variables = {**self.get_first_inputs(), **constants}
        return np.array([np.broadcast_to(value(variables), shape) for value in self.system.initial_values.values()])

    def integrate_batch(self, constants: Mapping[str, Array], member_count: int) -> Array:
        """Return the solution, of shape (row, member, state), for `constants` of the shape (run, `member_count`)."""
        trajectories, time = self.trajectories, self.trajectories.time
        initial = self.compute_initial_states(constants, (len(trajectories.labels), member_count)).transpose(1, 2, 0)
        variables: dict[str, Any] = {**self.get_first_inputs(), **constants}
        start_times, durations = self.start_times[:, None], self.durations[:, None]
        varying_inputs = {
            name: [(trajectories.times[rows], column[rows]) for rows in trajectories.slices]
            for name, column in trajectories.columns.items()
            if name in self.system.input_names and name != time
            if any(np.ptp(column[rows]) for rows in trajectories.slices)
        }

        def compute_scaled_rates(fraction: float, flat_states: Array) -> Array:
            times = variables[time] = start_times + fraction * durations
            for name, curves in varying_inputs.items():
                variables[name] = np.array([np.interp(at, *curve) for at, curve in zip(times, curves, strict=True)])
            rates = self.compute_rates(flat_states.reshape(initial.shape).transpose(2, 0, 1), variables) * durations
            return rates.transpose(1, 2, 0).ravel()

        runs = trajectories.run_indices
        fractions = (trajectories.times - self.start_times[runs]) / self.durations[runs]
        order, solution = fractions.argsort(kind="stable"), np.full((len(runs), *initial.shape[1:]), np.nan)
        if np.isfinite(initial).all():
            is_driven = bool(varying_inputs) or time in self.system.input_names
            states = iterate_solution(
                compute_scaled_rates,
                initial.ravel(),
                fractions[order],
                MAX_STEP_COUNT,
                rtol=RELATIVE_TOLERANCE,
                atol=1e-3 * RELATIVE_TOLERANCE * np.resize(self._estimate_state_scales(initial), initial.size),
                max_step=2 / np.diff(trajectories.edges).max() if is_driven else np.inf,  # or a pulse could be missed
                lband=initial.shape[2] - 1,
                uband=initial.shape[2] - 1,
            )
            for row, flat_states in zip(order, states, strict=True):
                solution[row] = flat_states.reshape(initial.shape)[runs[row]]
        return solution

    def integrate_model(self, model: ParametricModel) -> Array:
        """Return the solution for the constants of `model`, of shape (row, state)."""
        return self.integrate_batch({name: values[:, None] for name, values in model.values.items()}, 1)[:, 0]

    def predict_measurements(self, model: ParametricModel, scales: Mapping[str, float]) -> tuple[Array, Array]:
        """Be the `Predictor` of the flattened `measurements`. `scales` are sizes for constants of `model` near 0."""
        count, constants, widths = len(model.values), {}, []
        for index, (name, values) in enumerate(model.values.items()):
            members = np.repeat(np.resize(values, len(self.durations))[:, None], 1 + 2 * count, axis=1)
            step = DIFFERENCE_STEP * np.maximum(np.abs(members[:, :1]), scales[name])
            members[:, [1 + index, 1 + count + index]] += step * [1, -1]
            constants[name] = members.clip(*model.bounds.get(name, (-np.inf, np.inf)))
            widths.append(constants[name][:, 1 + index] - constants[name][:, 1 + count + index])
        solution = self.integrate_batch(constants, 1 + 2 * count)[:, :, self.measured_indices].transpose(1, 0, 2)
        row_widths = np.reshape(widths, (count, len(self.durations)))[:, self.trajectories.run_indices, None]
        jacobian = (solution[1 : 1 + count] - solution[1 + count :]) / row_widths
        return solution[0].ravel(), jacobian.reshape(count, self.measurements.size)

    def _estimate_state_scales(self, initial: Array) -> Array:
        scales = np.abs(initial).max(axis=(0, 1))
        scales[self.measured_indices] = np.abs(self.measurements).max(axis=0)
        return np.asarray(np.where(scales > 0, scales, scales[scales > 0].min(initial=1.0)))
