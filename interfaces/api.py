"""The Python functions: `discover`, `fit`, `load` and `resume`. Only a search imports LangGraph."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

from lawsmith.agent.config import Command, RunConfig
from lawsmith.agent.keyword_options import document_options
from lawsmith.agent.storage.directory_store import open_new_run
from lawsmith.agent.storage.manifest import RunManifest
from lawsmith.agent.storage.resume import open_resumed_run, recover_legacy_units
from lawsmith.agent.storage.run_directory import read_result
from lawsmith.agent.storage.run_store import NullRunStore, RunStore
from lawsmith.result import FitResult, Result, Study, convert_result, create_view
from lawsmith.tools.data.table import TableSource, read_table

if TYPE_CHECKING:
    from lawsmith.agent.progress import Progress


@overload
def discover(table: TableSource, target: str, *, group: None = None, ode: None = None, **options: Any) -> Result: ...
@overload
def discover(table: TableSource, target: Sequence[str] | None = None, **options: Any) -> Result | Study: ...
@document_options("discover")
def discover(
    table: TableSource,
    target: str | Sequence[str] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> Result | Study:
    """Find the shortest equation for `target` that the table supports. Ctrl-C returns the best so far.

    Args:
        table: a file's path, a DataFrame or a dict of arrays.
        target: the column to explain, or a list of them. With `ode`, by default every column.
        out: an empty or new directory for the run. Without one, nothing is stored.
        on_progress: called after the initial equations and after each round.
        stop: once it is set, the run ends with the current round.
        options: fields of `RunConfig`. `time=None` is no time limit.

    Returns:
        A `Result`, or for a list of targets, `group` or `ode`, a `Study`.

    Raises:
        InputError: with the invalid value and how to correct it.
    """
    config = RunConfig.from_options("discover", options | {"target": target})
    with open_run_store(out, config, table, "discover") as store:
        return run_discovery(table, config, store, on_progress, stop)


@document_options("fit")
def fit(
    table: TableSource,
    target: str | None = None,
    equation: str | Sequence[str] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> FitResult:
    """Fit by least squares every name in `equation` that is not a column, a function or `pi`.

    Args:
        table: a file's path, a DataFrame or a dict of arrays.
        target: the column to explain.
        equation: a template, or a list of them to compare. A constant that is not in `start` gets many initial values.
        out: an empty or new directory for the result. Without one, nothing is stored.
        options: fields of `RunConfig`.

    Raises:
        InputError: with the invalid value and how to correct it.
    """
    config = RunConfig.from_options("fit", options | {"target": target, "equation": equation})
    with open_run_store(out, config, table, "fit") as store:
        return run_fit(table, config, store)


def load(folder: str | os.PathLike[str]) -> Result | Study | FitResult:
    """Return the result that is stored in the run directory `folder`."""
    directory = Path(folder)
    return cast(
        Result | Study | FitResult, create_view(recover_legacy_units(read_result(directory), directory), directory)
    )


def resume(
    folder: str | os.PathLike[str],
    *,
    time: float | None = None,
    rounds: int | None = None,
    table: TableSource | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> Result | Study | FitResult:
    """Continue a run that was stopped, or give more time to one that has ended.

    Args:
        folder: the run directory, which was given to `discover` as `out`.
        time: seconds of search to add. By default the run has what it had left.
        rounds: rounds to add.
        table: the run's table, if it came from memory or its file has moved. One that has changed is rejected.
        on_progress: as for `discover`.
        stop: as for `discover`.
        options: `jobs`, `cluster` and the model's options, as for `discover`; and any object, such as a proposer, that
            the run was given.

    Raises:
        InputError: with the invalid value and how to correct it. The directory is then unchanged.
    """
    with open_resumed_run(Path(folder), time, rounds, table, options) as run:
        return load(folder) if run is None else run_discovery(run.table, run.config, run.store, on_progress, stop)


def run_discovery(
    table: TableSource,
    config: RunConfig,
    store: RunStore,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
) -> Result | Study:
    """Run `discover` for an interface that has validated its own `config` and opened its own `store`.

    `table`, `on_progress` and `stop` are as for `discover`.
    """
    from lawsmith.agent.workflows.dispatch import run_workflow

    result = run_workflow(read_table(table, **config.table_options), config, store, on_progress, stop)
    return cast(Result | Study, create_view(result, store.result_directory))


def run_fit(table: TableSource, config: RunConfig, store: RunStore) -> FitResult:
    """Run `fit` on `table`, for an interface that has validated its own `config` and opened its own `store`."""
    if config.ode is None:
        from lawsmith.agent.workflows.fixed_form import fit_equations
    else:  # it imports SciPy's solvers
        from lawsmith.agent.workflows.fixed_system import fit_systems as fit_equations

    table = read_table(table, **config.table_options)
    store.register_table(table)
    result = fit_equations(table, config)
    result = replace(result, notes=[*result.notes, *store.save_result(result, ())])
    return convert_result(result, FitResult, store.result_directory)


def open_run_store(
    out: str | os.PathLike[str] | None, config: RunConfig, table: TableSource, command: Command
) -> AbstractContextManager[RunStore]:
    """Open the directory `out` for a new run of `command` with `config` on `table`, or no store if it is None."""
    if out is None:
        return nullcontext(NullRunStore())
    return open_new_run(Path(out), RunManifest.from_config(config, table, command))
