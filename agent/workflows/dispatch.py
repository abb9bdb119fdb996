"""Selects the workflow that a configuration asks for, and runs it."""

import threading
from collections.abc import Callable
from dataclasses import replace

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import split_column_list
from lawsmith.agent.progress import Progress
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.storage.run_store import RunStore
from lawsmith.agent.workflows.independent_targets import load_multi_target_workflow, load_single_target_workflow
from lawsmith.agent.workflows.workflow_context import Workflow, WorkflowContext, open_run_resources
from lawsmith.tools.data.table import Table
from lawsmith.tools.errors import InputError


def run_workflow(
    table: Table,
    config: RunConfig,
    store: RunStore,
    on_progress: Callable[[Progress], None] | None,
    stop_event: threading.Event | None,
) -> RunResult:
    """Run a discovery, and save its result.

    Args:
        table: the user's table.
        config: of the run.
        store: holds its checkpoints, and receives its result.
        on_progress: called after each round of each search.
        stop_event: interrupts the run.
    """
    store.register_table(table)
    workflow = _load_workflow(table, config)  # first, so that invalid data is rejected before the kernels compile
    with open_run_resources(config, store, stop_event or threading.Event(), on_progress) as resources:
        context = WorkflowContext(table, config, resources)
        result = workflow(context)
        result = replace(result, notes=[*result.notes, *(resources.cluster.notes if resources.cluster else ())])
        return replace(result, notes=[*result.notes, *store.save_result(result, context.transcripts)])


def _load_workflow(table: Table, config: RunConfig) -> Workflow:
    """The grouped and ODE workflows are imported here, since they load SciPy's solvers."""
    columns = split_column_list(table, [config.target] if isinstance(config.target, str) else config.target or ())
    if isinstance(config.target, str) and len(columns) == 1 and config.group is None and config.ode is None:
        return load_single_target_workflow(table, config, columns[0])
    targets = list(dict.fromkeys(map(table.find_header, columns)))
    _check_column_roles(table, config, targets)
    if config.ode is not None:
        from lawsmith.agent.workflows.dynamics import load_dynamics_workflow

        return load_dynamics_workflow(table, config, targets)
    if config.group is not None:
        from lawsmith.agent.workflows.grouped import load_grouped_workflow

        return load_grouped_workflow(table, config, targets)
    return load_multi_target_workflow(table, config, targets)


def _check_column_roles(table: Table, config: RunConfig, targets: list[str]) -> None:
    if not targets and config.ode is None:
        headers = ", ".join(map(repr, table.names))
        raise InputError(f"Name the column to explain with --target. The columns are {headers}.")
    headers_with_roles = [*targets, *(table.find_header(column) for column in (config.ode, config.group) if column)]
    if repeated := [table.names[header] for header in headers_with_roles if headers_with_roles.count(header) > 1]:
        raise InputError(f"{repeated[0]} can be only one of a target, the time (--ode) and the group (--group).")
    if config.sigma and len(targets) != 1:
        raise InputError("--sigma gives one target's uncertainties. Name one target, or leave it out.")
