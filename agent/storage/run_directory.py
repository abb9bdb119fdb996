"""The layout of a run directory, and how one is created, locked and read. No run ever overwrites another."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from lawsmith.agent.storage.manifest import MANIFEST_FORMAT_VERSION, RunManifest
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import PARTIAL_SUFFIX, parse_json, read_json

if TYPE_CHECKING:  # the command line claims a directory before the slow imports
    from lawsmith.agent.result.run_result import RunResult

RESULT_FILE_NAME = "run.json"
MANIFEST_FILE_NAME = "call.json"
EVENTS_FILE_NAME = "events.jsonl"
TRANSCRIPTS_FILE_NAME = "exchanges.jsonl"
LOCK_FILE_NAME = "run.lock"
CHECKPOINT_FILE_PATTERN = "checkpoint-{}.sqlite"
STEP_FILE_PATTERN = "step-{}.json"


@contextmanager
def lock_run_directory(directory: Path) -> Iterator[None]:
    """Hold the lock of `directory`. The operating system releases it however the process ends."""
    try:
        lock = FileLock(directory / LOCK_FILE_NAME).acquire(blocking=False)
    except Timeout:
        raise InputError(f"A run is under way in {directory}.") from None
    with lock:
        yield


def find_unused_directory(parent: Path, stem: str) -> Path:
    """Return `parent/stem-N` for the first N that does not exist."""
    candidates = (parent / f"{stem}-{number}" for number in itertools.count(1))
    return next(directory for directory in candidates if not os.path.lexists(directory))


def create_empty_directory(directory: Path) -> None:
    """Create `directory`, or check that it is empty."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        check_directory_is_empty(directory)
    except OSError as error:
        raise create_path_error(directory, error) from None


def check_directory_is_empty(directory: Path) -> None:
    """Reject `directory` if it holds more than a run leaves when it is killed while claiming it."""
    if any(entry.name not in (LOCK_FILE_NAME, MANIFEST_FILE_NAME + PARTIAL_SUFFIX) for entry in directory.iterdir()):
        raise InputError(f"{directory} is not empty, and a run never overwrites. Choose another directory with --out.")


def create_path_error(directory: Path, error: OSError) -> InputError:
    """Return the error to raise when `error` prevents the creation of `directory`."""
    return InputError(f"Cannot create {directory}: {error.strerror}. Choose another directory with --out.")


def read_result(directory: Path) -> RunResult:
    """Read the result in the run directory `directory`, or raise InputError."""
    from lawsmith.agent.storage.result_format import read_record

    path = directory / RESULT_FILE_NAME
    try:
        return read_record(parse_json(path.read_bytes(), path), path).to_result()
    except OSError as error:
        is_resumable = os.path.exists(directory / MANIFEST_FILE_NAME)
        advice = f" Continue it with: lawsmith resume {directory}" if is_resumable else ""
        raise InputError(f"{directory} is not a finished run: cannot read {path}: {error.strerror}.{advice}") from None


def read_manifest(directory: Path) -> RunManifest | None:
    """Read the manifest in `directory`. Return None for a run of a version that wrote none."""
    path = directory / MANIFEST_FILE_NAME
    try:
        return read_json(RunManifest, path.read_bytes(), MANIFEST_FORMAT_VERSION, path)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and (directory / RESULT_FILE_NAME).exists():
            return None
        raise InputError(f"{directory} is not a run directory: cannot read {path}: {error.strerror}.") from None
