"""Builds the result of fitting a system of ODEs that the user gave."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lawsmith.agent.result.fit_summary import build_fitted_law
from lawsmith.agent.result.inference import add_inference
from lawsmith.agent.result.law import Law
from lawsmith.agent.result.law_details import LawDetails
from lawsmith.agent.result.run_result import IntegrationStart, RunResult
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.dynamics.ode_system import OdeSystem
from lawsmith.tools.dynamics.shooting import Shooter
from lawsmith.tools.dynamics.system_fit import build_system_model, select_equation_model
from lawsmith.tools.dynamics.system_units import format_system_units
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.metrics import nmse
from lawsmith.tools.inference.objective import build_joint_objective
from lawsmith.tools.statistics.joint_fit import JointFit


def summarise_system_fit(
    system: OdeSystem,
    shooter: Shooter,
    fit: JointFit,
    dataset: Dataset,
    column_units: Mapping[str, str],
    fixed: Mapping[str, float],
    quantities: Mapping[str, str] | None,
) -> RunResult:
    """Return the result of `fit`, with a law for each state that is not a velocity. Each constant is in one of them.

    Args:
        system: As the user wrote it.
        shooter: The system with the `fixed` values, and its runs.
        fit: Of all constants.
        dataset: Supplies the columns' descriptions, the group column and the notes.
        column_units: By name.
        fixed: The values of the constants that were not fitted.
        quantities: To derive from the constants. If None, the intervals are not profiled either.
    """
    trajectories, solution = shooter.trajectories, shooter.integrate_model(fit.model)
    model = build_system_model(shooter, fit, solution)
    errors = {name: nmse(trajectories.columns[name], model.problem.inputs[name]) for name in system.measured}
    error = float(np.mean(list(errors.values())))
    units = format_system_units(system, trajectories.time, column_units, {**model.get_values(), **fixed})
    whole = build_fitted_law(model, model.template, fit.rss, error, fixed, units)
    if quantities is not None:
        objective = build_joint_objective(fit.problem, fit.model, fit.noise_std**2)
        whole, messages = add_inference(whole, model, dataset, quantities, objective=objective, is_rate=True)
        if messages:
            raise InputError(messages[0])

    laws: list[Law] = []
    remaining_names = set(system.constants)
    for state in (name for name in system.rates if name not in system.velocities.values()):
        velocity = system.velocities.get(state)
        rate, own_model = system.rates[velocity or state], select_equation_model(model, shooter, velocity or state)
        templates = (rate, system.initial_values[state], system.initial_values[velocity or state])
        names = remaining_names.intersection(name for template in templates for name in template.constants)
        remaining_names -= names
        laws.append(
            replace(
                whole,
                target=state,
                velocity=velocity,
                equations=build_fitted_law(own_model, rate, fit.rss, error, {}, {}).equations,
                template=rate.text(),
                parameters=[item for item in whole.parameters if item.name in names],
                fixed_parameters=[item for item in whole.fixed_parameters if item.name in names],
                nmse=errors.get(state, error),
                details=LawDetails() if laws else whole.details,
                remarks=(),
            )
        )
    starts = [
        IntegrationStart(
            run=label,
            time=trajectories.times[rows.start],
            until=trajectories.times[rows.stop - 1],
            state=dict(zip(system.rates, solution[rows.start].tolist(), strict=True)),
        )
        for label, rows in zip(trajectories.labels, trajectories.slices, strict=True)
    ]
    group, remarks = next(iter(dataset.label_columns), None), list(whole.remarks)
    if group is None and len(starts) > 1:
        remarks.append(f"{len(starts)} runs were told apart where {trajectories.time} goes back.")
    return RunResult(
        kind="fit",
        laws=laws,
        verdict=whole.verdict,
        reason=whole.reason,
        variables={},
        row_count=len(solution),
        remarks=remarks,
        notes=[*dataset.notes, *_describe_states(system, trajectories.time)],
        time=trajectories.time,
        group=group,
        starts=starts,
        unmeasured=[name for name in system.rates if name not in system.measured],
    ).with_columns(dataset)


def _describe_states(system: OdeSystem, time: str) -> list[str]:
    when = "At the first row" if system.initial_time is None else f"At {time} = {system.initial_time:g}"
    notes = [f"{when}: {', '.join(f'{name} = {value.text()}' for name, value in system.initial_values.items())}."]
    if unmeasured := [name for name in system.rates if name not in (*system.measured, *system.velocities.values())]:
        notes.append(f"Not measured: {', '.join(unmeasured)}.")
    return notes
