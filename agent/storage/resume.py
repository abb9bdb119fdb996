"""Reopens a stored run: checks its table, extends its limits, and restores its configuration."""

import logging
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from lawsmith.agent.config import RunConfig, iter_options
from lawsmith.agent.result.legacy_columns import has_units_row
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.run_statistics import RunStatistics
from lawsmith.agent.storage.directory_store import open_existing_run
from lawsmith.agent.storage.fingerprint import compute_fingerprint
from lawsmith.agent.storage.manifest import RunManifest, get_file_signature, get_table_path, list_sensitive_options
from lawsmith.agent.storage.run_directory import (
    CHECKPOINT_FILE_PATTERN,
    RESULT_FILE_NAME,
    STEP_FILE_PATTERN,
    lock_run_directory,
    read_manifest,
    read_result,
)
from lawsmith.agent.storage.run_store import RunStore
from lawsmith.tools.data.table import Table, TableSource, read_table
from lawsmith.tools.errors import InputError

RESUMABLE_OPTIONS = [field.name for field in iter_options("discover") if field.option.is_resumable]
OMITTED_OPTIONS = [field.name for field in iter_options("discover") if field.option.storage == "omitted"]
LLM_OPTIONS = [field.name for field in iter_options("discover", "llm")]
TABLE_OPTIONS = [field.name for field in iter_options("discover", "table")]


class ResumedRun(NamedTuple):
    table: Table
    config: RunConfig
    store: RunStore


@contextmanager
def open_resumed_run(
    directory: Path,
    added_seconds: float | None,
    added_rounds: int | None,
    table_source: TableSource | None,
    options: Mapping[str, Any],
) -> Iterator[ResumedRun | None]:
    """Lock a stored run, and yield what is needed to continue it, or None if it has ended and nothing is added.

    Args:
        directory: the run directory.
        added_seconds: of search, beyond what the run has used.
        added_rounds: beyond those that the run has completed.
        table_source: the run's table, if it is not at the path in the manifest.
        options: resumable options to change, and options that the manifest does not hold.
    """
    _check_additions(added_seconds, added_rounds)
    has_additions = added_seconds is not None or added_rounds is not None
    if (manifest := read_manifest(directory)) is None or manifest.command == "fit":
        if has_additions and manifest:
            raise InputError(f"{directory} holds a fit, which has no search to extend.")
        if has_additions:
            raise InputError(f"{directory} predates resumable runs. Give its equation to a new run as start_from.")
        yield None
        return
    with ExitStack() as lock:
        with suppress(OSError):  # in a read-only directory the run continues, with a note that it was not saved
            lock.enter_context(lock_run_directory(directory))
        manifest = read_manifest(directory)  # again, since the previous holder of the lock may have changed it
        assert manifest is not None
        table, manifest = _read_original_table(manifest, table_source, directory)
        # Reading raises for a newer or damaged result, which must not be overwritten.
        result = read_result(directory) if (directory / RESULT_FILE_NAME).exists() else None
        final_statistics = result.statistics if result and manifest.ended else None
        if final_statistics and not has_additions:
            yield None
            return
        arguments = manifest.arguments | _extend_limits(directory, added_seconds, added_rounds, final_statistics)
        config = RunConfig.from_options("discover", _merge_options(arguments, manifest.redacted_options, options))
        update = {"arguments": arguments, "extended": manifest.extended or manifest.ended, "ended": False}
        with open_existing_run(directory, manifest.model_copy(update=update)) as store:
            yield ResumedRun(table, config, store)


def load_run_table(directory: Path, table_source: TableSource | None = None) -> Table:
    """Read the table of the run in `directory`. `table_source` is needed if it came from memory or has moved."""
    if (manifest := read_manifest(directory)) is not None:
        return _read_original_table(manifest, table_source, directory)[0]
    if table_source is None:
        raise InputError(f"The run in {directory} does not say where its table is. Give it with --table.")
    return read_table(table_source)


def recover_legacy_units(result: RunResult, directory: Path) -> RunResult:
    """Return `result` with the units that a run of version 0.2 in `directory` read from its table's row of units."""
    if result.column_specs or not has_units_row(result.notes) or (manifest := read_manifest(directory)) is None:
        return result
    try:
        table = _read_original_table(manifest, None, directory)[0]
    except InputError:
        return replace(result, lost_table_fingerprint=manifest.fingerprint)
    specs = {name: result.get_column_spec(table, name) for name in result.variables}
    for name, spec in specs.items():
        specs[name] = spec.model_copy(update={"unit": spec.unit or table.get_unit(table.find_header(spec.header))})
    return replace(result, column_specs=specs)


def _check_additions(seconds: float | None, rounds: int | None) -> None:
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        raise InputError(f"time must be a positive number of seconds, got {seconds!r}.")
    if rounds is not None and not (isinstance(rounds, int) and rounds > 0):
        raise InputError(f"rounds must be a positive integer, got {rounds!r}.")


def _read_original_table(
    manifest: RunManifest, table_source: TableSource | None, directory: Path
) -> tuple[Table, RunManifest]:
    """Return the table, verified against `manifest`, and the manifest with the table's current path and fingerprint."""
    source = get_table_path(manifest.table) if table_source is None else table_source
    if source is None:
        cause = f"is no longer at {manifest.table}" if manifest.table else "did not come from a file"
        raise InputError(f"The table of the run in {directory} {cause}. Give it with --table, or as `table`.")
    table_config = RunConfig.from_options("discover", {name: manifest.arguments.get(name) for name in TABLE_OPTIONS})
    table_options = table_config.table_options if isinstance(source, str | os.PathLike) else {}
    table, path = read_table(source, **table_options), get_table_path(source)
    fingerprint = compute_fingerprint(table)
    if manifest.fingerprint is not None:
        has_changed = fingerprint != manifest.fingerprint
    else:  # the run was killed before it had read the table
        has_changed = table_source is None and path is not None and get_file_signature(path) != manifest.file_signature
    if has_changed:
        raise InputError(
            f"The data in {path or 'the table'} has changed since the run in {directory} began. "
            "Give the original with --table, or begin a new run."
        )
    return table, manifest.model_copy(update={"table": path or manifest.table, "fingerprint": fingerprint})


def _extend_limits(
    directory: Path, added_seconds: float | None, added_rounds: int | None, final_statistics: RunStatistics | None
) -> dict[str, Any]:
    """Return the new `time` and `rounds`, which count from the run's start. A limit on the other one is lifted."""
    from lawsmith.agent.storage.checkpoint import read_step_checkpoint
    from lawsmith.agent.storage.checkpoint_database import read_checkpoint  # it imports LangGraph

    checkpoints = [read_checkpoint(path) for path in directory.glob(CHECKPOINT_FILE_PATTERN.format("*"))]
    steps = [read_step_checkpoint(path) for path in directory.glob(STEP_FILE_PATTERN.format("*"))]
    limits: dict[str, Any] = {"rounds": None} if final_statistics else {}
    if added_rounds is not None:
        completed_rounds = max((checkpoint.rounds for checkpoint in checkpoints), default=0)
        limits |= {"time": None, "rounds": completed_rounds + added_rounds}
    if added_seconds is not None:
        used_seconds = sum(checkpoint.seconds for checkpoint in checkpoints) + sum(step.seconds for step in steps)
        if final_statistics:
            used_seconds = max(used_seconds, final_statistics.seconds)
            if final_statistics.stop_reason == "time":  # one of several searches may have used up only its share
                used_seconds = max(used_seconds, final_statistics.settings.time or 0.0)
        limits["time"] = used_seconds + added_seconds
    return limits


def _merge_options(
    arguments: Mapping[str, Any], redacted_options: list[str], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Combine the stored `arguments` with new `options`, without trusting a stored value that could leak a key."""
    if fixed_names := [name for name in options if name not in (*RESUMABLE_OPTIONS, *redacted_options)]:
        raise InputError(
            f"A run cannot change its {fixed_names[0]} when it is resumed. It can take {', '.join(RESUMABLE_OPTIONS)}."
        )
    missing_names = [name for name in (*redacted_options, *list_sensitive_options(arguments)) if name not in options]
    if required_names := [name for name in missing_names if name not in LLM_OPTIONS]:
        name = required_names[0]
        raise InputError(f"A run directory cannot store the run's {name}. Give it again: resume(folder, {name}=...).")
    dropped_names = [*OMITTED_OPTIONS, *missing_names]
    if "model" in options:
        if options["model"] != arguments.get("model"):  # another model must not be sent to the earlier one's server
            dropped_names += LLM_OPTIONS
        elif "base_url" in missing_names:
            raise InputError("The run's model was at a --base-url, which is not stored. Give that again too.")
    elif missing_names:  # without its server's URL, the model's name would refer to the provider's own server
        logging.getLogger("lawsmith").warning(
            f"A run directory does not store the run's {' or '.join(missing_names)}, so it goes on without the model. "
            "To use the model, give that again."
        )
        dropped_names += LLM_OPTIONS
        options = {name: value for name, value in options.items() if name not in LLM_OPTIONS}
    return {**{name: value for name, value in arguments.items() if name not in dropped_names}, **options}
