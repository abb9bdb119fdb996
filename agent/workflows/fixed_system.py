"""The workflow of `fit --ode`: the constants and the initial values of one or several given systems of ODEs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import get_column_name, get_column_units, load_target_dataset, split_column_list
from lawsmith.agent.result.fit_summary import add_fit_tests
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.system_summary import summarise_system_fit
from lawsmith.agent.workflows.fixed_form import (
    EquationFit,
    check_constant_names,
    create_likelihood,
    list_equation_texts,
    restrict_to_constants,
    select_best_fit,
)
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.table import Table
from lawsmith.tools.dynamics.ode_system import OdeSystem, build_system, split_systems
from lawsmith.tools.dynamics.shooting import Shooter
from lawsmith.tools.dynamics.system_fit import fit_system
from lawsmith.tools.dynamics.trajectories import Trajectories
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.fit import validate_values_and_bounds
from lawsmith.tools.selection.equation_comparison import CandidateFit
from lawsmith.tools.statistics.fit_tests import run_group_tests, run_residual_tests
from lawsmith.tools.statistics.joint_fit import JointFit


def fit_systems(table: Table, config: RunConfig) -> RunResult:
    """Fit each system in `config` to the same runs in `table`. Return the best, with their comparison."""
    systems = parse_systems(table, config)
    check_constant_names(config, [name for system in systems.values() for name in system.constants])
    if len({frozenset(system.measured) for system in systems.values()}) > 1:
        raise InputError("Systems can be compared only if the same columns are states in each.")
    measured = next(iter(systems.values())).measured
    dataset, trajectories = _load_runs(table, config, list(systems.values()))
    fits = {}
    for text, system in systems.items():
        own_config = restrict_to_constants(config, system.constants)
        shooter = Shooter(replace(system, measured=measured).fix_constants(own_config.fixed or {}), trajectories)
        fits[text] = shooter, _fit_runs(shooter, dataset, own_config), own_config

    def summarise_system(text: str, has_inference: bool) -> RunResult:
        shooter, fit, own_config = fits[text]
        quantities = (config.quantities or {}) if has_inference else None
        units, fixed = get_column_units(table, config), own_config.fixed or {}
        return summarise_system_fit(systems[text], shooter, fit, dataset, units, fixed, quantities)

    best_text, comparison = next(iter(fits)), []
    if len(fits) > 1:
        equation_fits = [
            EquationFit(text, summarise_system(text, False), CandidateFit(fit, fit.refit_to_values))
            for text, (_, fit, _) in fits.items()
        ]
        comparison = select_best_fit(equation_fits).law.details.comparison
        best_text = comparison[0].equation
    result = _add_tests(summarise_system(best_text, True), *fits[best_text])
    variables = {name: table.find_header(name) for name in (*trajectories.columns, *dataset.label_columns)}
    return replace(result, variables=variables, sigma=config.sigma).with_details(comparison=comparison)


def parse_systems(table: Table, config: RunConfig) -> dict[str, OdeSystem]:
    """Return each system in `config` over the columns of `table`, by its text."""
    assert config.ode is not None
    if isinstance(config.target, list) or config.input_sigma:
        raise InputError("fit --ode takes one --target at most, and no --input-sigma. Write dx/dt = ... for a state.")
    target = config.target and get_column_name(table, config.target)
    declared = [*(config.start or ()), *(config.bounds or ()), *(config.share or ()), *(config.fixed or ())]
    ignored = [get_column_name(table, column) for column in split_column_list(table, config.ignore or ())]
    time, typed_table = get_column_name(table, config.ode), table.with_units(config.units or {})
    return {
        text: build_system(statements, typed_table, time, declared, ignored, config.functions)
        for text, statements in split_systems(list_equation_texts(config), target, config.order).items()
    }


def _load_runs(table: Table, config: RunConfig, systems: Sequence[OdeSystem]) -> tuple[Dataset, Trajectories]:
    """Return the dataset, whose target is the first measured state, and its runs."""
    time, measured = get_column_name(table, config.ode or ""), systems[0].measured
    if len(measured) > 1 and config.sigma:
        raise InputError(f"sigma is for one measured state, but there are {len(measured)}: {', '.join(measured)}.")
    inputs = dict.fromkeys([time, *measured[1:], *(name for system in systems for name in system.input_names)])
    labels = [] if config.group is None else [get_column_name(table, config.group)]
    own_config = config.model_copy(update={"ignore": None})
    dataset = load_target_dataset(table, own_config, measured[0], list(inputs), labels=labels)
    problem = dataset.problem
    columns, run_labels = {**problem.inputs, measured[0]: problem.y}, next(iter(dataset.label_columns.values()), None)
    runs = Trajectories.from_columns(time, measured, columns, np.arange(problem.rows), run_labels)
    dataset = dataset.select_rows(runs.source_rows)
    for system in systems:
        if system.initial_time is not None and system.initial_time > runs.times.min():
            times = f"{time} = {system.initial_time:g}, after the first row's {runs.times.min():g}"
            raise InputError(f"The initial values are for {times}. Give them for that time, or an earlier one.")
        if not (durations := Shooter(system, runs).durations).all():
            raise InputError(f"Run {runs.labels[durations.argmin()]!r} has only one value of {time}.")
    return dataset, replace(runs, source_rows=dataset.problem.source_rows)


def _fit_runs(shooter: Shooter, dataset: Dataset, config: RunConfig) -> JointFit:
    """Groups have their own constants. Runs without a group column differ only in their free initial values."""
    system, run_count, state_count = shooter.system, len(shooter.durations), len(shooter.system.measured)
    varying_names = system.constants if config.group else system.free_initial_values.values()
    per_run_names = [
        name
        for name in system.constants
        if name in varying_names and name not in (config.share or ()) and run_count > 1
    ]
    if (count := len(system.constants) + len(per_run_names) * (run_count - 1)) > shooter.measurements.size:
        raise InputError(f"Too few rows: {shooter.measurements.size} measurements cannot determine {count} constants.")
    likelihood = create_likelihood(dataset.problem, dataset.weights)
    row_scale = np.broadcast_to(likelihood.row_scale, dataset.problem.rows).repeat(state_count)
    likelihood = replace(likelihood, y=shooter.measurements.ravel(), row_scale=row_scale)
    bounds = validate_values_and_bounds(system.constants, config.start or {}, config.bound_pairs)
    bounds = {name: interval for name, interval in bounds.items() if name in system.constants}
    return fit_system(shooter, likelihood, per_run_names, config.start or {}, bounds, config.seed)


def _add_tests(result: RunResult, shooter: Shooter, fit: JointFit, config: RunConfig) -> RunResult:
    state_count, trajectories = len(shooter.system.measured), shooter.trajectories
    series = (trajectories.run_indices[:, None] * state_count + np.arange(state_count)).ravel()
    residual_tests = run_residual_tests(fit, [trajectories.times.repeat(state_count)], series)
    has_groups = config.group is not None and len(trajectories.labels) > 1
    names = [name for name in fit.model.values if name not in shooter.system.free_initial_values.values()]
    return add_fit_tests(result, residual_tests, run_group_tests(fit, names) if has_groups else None)
