"""Fit the constants and the initial values of a given system to one or several runs."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.dynamics.final_model import RATE_NOISE
from lawsmith.tools.dynamics.shooting import Shooter
from lawsmith.tools.dynamics.shooting_starts import search_starts
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.joint_fit import JointFit, JointProblem, fit_jointly
from lawsmith.tools.statistics.likelihood import Likelihood

POOR_RUN_NMSE = 0.1  # one of several runs that is fitted worse than this gets a search of its own
MAX_SEARCHED_RUNS = 12
STIFF_START_COUNT = 2
MISFIT_CORRELATION = 0.4  # of neighbouring residuals
MAX_REWEIGHTINGS = 8
MIN_DEVIANCE_GAIN = 0.01
NEAR_ZERO_FRACTION = 1e-3  # of a constant's start: below it, finite differences stop shrinking


def fit_system(
    shooter: Shooter,
    likelihood: Likelihood,
    per_run_names: Collection[str],
    start: Mapping[str, float],
    bounds: Mapping[str, tuple[float, float]],
    seed: int,
) -> JointFit:
    """Return the maximum-likelihood fit. Each measured state has a variance of its own, unless the noise is known.

    Args:
        shooter: the system and its runs.
        likelihood: of the flattened measurements.
        per_run_names: the constants that have a value for each run.
        start: initial values of some constants. Others are tried too.
        bounds: of the constants.
        seed: of the random starts.

    Raises:
        InputError: if the system diverges for every start.
    """
    system, trajectories, state_count = shooter.system, shooter.trajectories, len(shooter.system.measured)
    longest = int(np.diff(trajectories.edges).argmax())

    def search_run(
        run: int, start: Mapping[str, float], held: Mapping[str, float], is_stiff: bool = False
    ) -> list[dict[str, float]]:
        own_shooter = Shooter(system, trajectories.select_rows(trajectories.run_indices == run))
        return search_starts(own_shooter, start, held, bounds, seed, is_stiff)

    starts = search_run(longest, start, {})
    if start.keys() >= set(system.constants) - set(system.free_initial_values.values()):
        starts.insert(0, {**starts[0], **start})  # it wins a tie, as between two rates that can be exchanged
    scales = {name: NEAR_ZERO_FRACTION * abs(value) or 1e-6 for name, value in starts[0].items()}
    for state, name in system.free_initial_values.items():
        if state in system.measured and name in scales:
            scales[name] = float(np.abs(trajectories.columns[state]).max()) or 1.0
    problem = JointProblem(
        partial(shooter.predict_measurements, scales=scales),
        _scale_states(likelihood, shooter.measurements - shooter.measurements.mean(axis=0)),
        trajectories.run_indices.repeat(state_count),
        state_count,
    )
    best = None
    for values in starts:
        model = _expand_to_runs(shooter, values, longest, per_run_names, bounds)
        fit = fit_jointly(problem, model)
        if poor_runs := _find_poor_runs(shooter, fit) if per_run_names and values is starts[0] else []:
            shared = {name: value for name, value in values.items() if name not in per_run_names}
            for run in poor_runs:
                own = search_run(run, model.get_group_values(run), shared)[0]
                for name in per_run_names:
                    model.values[name][run] = own[name]
            fit = _choose_better(fit, fit_jointly(problem, model))
        best = _choose_better(best, fit)
    if best is None or _has_misfit(best, shooter):  # explicit steps diverge at the constants of a stiff system
        for values in search_run(longest, start, {}, is_stiff=True)[:STIFF_START_COUNT]:
            model = _expand_to_runs(shooter, values, longest, per_run_names, bounds)
            best = _choose_better(best, fit_jointly(problem, model))
    if best is None:
        raise InputError("The system diverges or is undefined at every start that was tried. Give starting values.")
    for _ in range(MAX_REWEIGHTINGS if state_count > 1 and not likelihood.has_known_scale else 0):
        residuals = ((likelihood.y - best.predicted) / likelihood.compute_scale(best.predicted)).reshape(
            -1, state_count
        )
        previous, best = (
            best,
            fit_jointly(replace(problem, likelihood=_scale_states(likelihood, residuals)), best.model) or best,
        )
        if abs(previous.deviance - best.deviance) < MIN_DEVIANCE_GAIN:
            break
    return best


def build_system_model(shooter: Shooter, fit: JointFit, solution: Array) -> FittedModel:
    """Return the model of `fit` on the trajectories of `shooter`. Its inputs include the (row, state) `solution`."""
    trajectories, target, state_count = shooter.trajectories, shooter.system.measured[0], len(shooter.system.measured)
    columns = {**trajectories.columns, **dict(zip(shooter.system.rates, solution.T, strict=True))}
    return FittedModel(
        parameters=fit.model,
        covariance=fit.compute_covariance(),
        noise_models=(RATE_NOISE,) * len(trajectories.labels),
        degrees_of_freedom=fit.degrees_of_freedom,
        problem=Problem(columns, trajectories.columns[target], target, row_numbers=trajectories.source_rows),
        predicted=columns[target],
        noise_scale=fit.noise_std * fit.row_scale[::state_count],
        inlier_mask=np.ones(len(solution), bool),
        has_known_scale=fit.problem.likelihood.has_known_scale,
        group_labels=trajectories.labels,
    )


def select_equation_model(model: FittedModel, shooter: Shooter, state: str) -> FittedModel:
    """Return the part of the system's `model` that is the rate of `state` in `shooter`."""
    parameters = model.parameters.replace_templates([shooter.system.rates[state]])
    indices = [index for name in parameters.values for index in model.parameters.vector_indices[name]]
    return replace(
        model, parameters=parameters, covariance=model.covariance.select_constants(np.array(indices, np.intp))
    )


def _choose_better(first: JointFit | None, second: JointFit | None) -> JointFit | None:
    return second if first is None or (second and second.deviance < first.deviance - MIN_DEVIANCE_GAIN) else first


def _has_misfit(fit: JointFit, shooter: Shooter) -> bool:
    residuals = fit.residual.reshape(shooter.measurements.shape)
    is_correlated = (residuals[1:] * residuals[:-1]).sum(axis=0) > MISFIT_CORRELATION * (residuals**2).sum(axis=0)
    return bool(is_correlated.any() and residuals.std() > 1e-5 * (fit.predicted / fit.row_scale).std())


def _scale_states(likelihood: Likelihood, residuals: Array) -> Likelihood:
    """Return `likelihood` with the relative noise of each state that the (row, state) `residuals` show."""
    if likelihood.has_known_scale:
        return likelihood
    stds = np.sqrt(np.mean(residuals**2, axis=0))
    stds = np.maximum(stds, 1e-9 * np.abs(likelihood.y.reshape(residuals.shape)).max(axis=0) + 1e-300)
    relative = np.resize(stds / np.exp(np.log(stds).mean()), residuals.size)
    return replace(likelihood, row_scale=likelihood.row_scale * relative)


def _expand_to_runs(
    shooter: Shooter,
    values: Mapping[str, float],
    source_run: int,
    per_run_names: Collection[str],
    bounds: Mapping[str, tuple[float, float]],
) -> ParametricModel:
    """Return the model in which every run has the `values` of `source_run`, but starts at its first measurements."""
    system, trajectories = shooter.system, shooter.trajectories
    run_count = len(trajectories.labels)
    arrays = {name: np.full(run_count if name in per_run_names else 1, values[name]) for name in system.constants}
    for state in system.measured:
        if (name := system.free_initial_values.get(state, "")) in per_run_names:
            first_values = trajectories.columns[state][trajectories.edges[:-1]]
            first_values = first_values.clip(*bounds.get(name, (-np.inf, np.inf)))
            arrays[name] = np.where(np.arange(run_count) == source_run, values[name], first_values)
    return ParametricModel(system.templates, arrays, frozenset(arrays), bounds)


def _find_poor_runs(shooter: Shooter, fit: JointFit | None) -> list[int]:
    slices, errors = shooter.trajectories.slices, np.full(len(shooter.durations), np.inf)
    if fit is not None:
        residuals = fit.predicted.reshape(shooter.measurements.shape) - shooter.measurements
        variances = np.array([shooter.measurements[rows].var(axis=0) for rows in slices]) + 1e-300
        errors = (np.array([np.mean(residuals[rows] ** 2, axis=0) for rows in slices]) / variances).mean(axis=1)
    is_poor = (errors > POOR_RUN_NMSE) & (len(slices) > 1)
    return [int(run) for run in np.argsort(-errors) if is_poor[run]][:MAX_SEARCHED_RUNS]
