"""The `RunStore` of a run directory. A failure to write never costs the result.

Slow imports are local, so that the command line can claim a directory as it starts and a kill then loses no run.
"""

from __future__ import annotations

import errno
import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from lawsmith.agent.storage.manifest import RunManifest
from lawsmith.agent.storage.run_directory import (
    CHECKPOINT_FILE_PATTERN,
    EVENTS_FILE_NAME,
    LOCK_FILE_NAME,
    MANIFEST_FILE_NAME,
    RESULT_FILE_NAME,
    STEP_FILE_PATTERN,
    TRANSCRIPTS_FILE_NAME,
    check_directory_is_empty,
    create_path_error,
    find_unused_directory,
    lock_run_directory,
)
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import write_atomically

if TYPE_CHECKING:
    from lawsmith.agent.llm.transcript import LlmTranscript
    from lawsmith.agent.result.run_result import RunResult
    from lawsmith.agent.storage.checkpoint import Checkpoint, StepCheckpoint
    from lawsmith.tools.data.table import Table

# With the round in progress, a kill loses under 5 s. An easy law is found before the first checkpoint.
CHECKPOINT_PERIOD_SECONDS = 3.0
INVALID_PATH_ERRNOS = (errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.EINVAL)


class DirectoryRunStore:
    """Implements `RunStore`. Create one with `open_new_run` or `open_existing_run`.

    Args:
        directory: the run directory, which the caller has locked.
        manifest: of the run.
        event_log: the contents of the events file so far.
        claim_error: why `directory` could not be created or locked. If given, nothing is written.
    """

    def __init__(
        self, directory: Path, manifest: RunManifest, event_log: bytes = b"", claim_error: OSError | None = None
    ) -> None:
        self.checkpoint_period: float | None = CHECKPOINT_PERIOD_SECONDS
        self.is_extended = manifest.extended
        self.result_directory: Path | None = None
        self.has_saved_work = False  # a checkpoint or the result
        self._directory = directory
        self._manifest = manifest
        self._event_log = event_log
        self._transcripts_by_key: dict[str, Sequence[LlmTranscript]] = {}
        self._is_claimed = claim_error is None
        self._failure_message: str | None = None
        if claim_error is not None:
            self._report_failure(claim_error)

    def register_table(self, table: Table) -> None:
        from lawsmith.agent.storage.fingerprint import compute_fingerprint

        if self._manifest.fingerprint is None:
            self._manifest = self._manifest.model_copy(update={"fingerprint": compute_fingerprint(table)})
            self.save_manifest()

    def load_checkpoint(self, key: str) -> Checkpoint | None:
        if (path := self._find_file(CHECKPOINT_FILE_PATTERN.format(key))) is None:
            return None
        from lawsmith.agent.storage.checkpoint_database import read_checkpoint

        checkpoint = read_checkpoint(path)
        self._transcripts_by_key[key] = checkpoint.transcripts
        return checkpoint

    def save_checkpoint(self, key: str, checkpoint: Checkpoint) -> None:
        from lawsmith.agent.storage.checkpoint_database import serialise_checkpoint

        self.has_saved_work |= self._write_file(CHECKPOINT_FILE_PATTERN.format(key), serialise_checkpoint(checkpoint))
        self._transcripts_by_key[key] = checkpoint.transcripts
        self._write_transcripts([item for transcripts in self._transcripts_by_key.values() for item in transcripts])
        self._write_file(EVENTS_FILE_NAME, self._event_log)

    def load_step(self, key: str) -> StepCheckpoint | None:
        from lawsmith.agent.storage.checkpoint import read_step_checkpoint

        path = self._find_file(STEP_FILE_PATTERN.format(key))
        return None if path is None else read_step_checkpoint(path)

    def save_step(self, key: str, step: StepCheckpoint) -> None:
        self.has_saved_work |= self._write_file(STEP_FILE_PATTERN.format(key), step.model_dump_json().encode())

    def log_event(self, kind: str, **fields: object) -> None:
        """The event is written with the next checkpoint or manifest."""
        timestamp = datetime.now(UTC).isoformat(timespec="seconds")
        self._event_log += json.dumps({"time": timestamp, "event": kind, **fields}).encode() + b"\n"

    def save_result(self, result: RunResult, transcripts: Sequence[LlmTranscript]) -> list[str]:
        from lawsmith.agent.storage.result_format import to_record

        self._write_transcripts(transcripts)
        if not self._write_file(RESULT_FILE_NAME, to_record(result).model_dump_json(indent=2).encode() + b"\n"):
            return [f"This result was not saved. {self._failure_message}"]
        self.result_directory, self.has_saved_work = self._directory, True
        has_ended = result.statistics is None or result.statistics.stop_reason != "interrupted"
        self._manifest = self._manifest.model_copy(update={"ended": has_ended})
        self.save_manifest()
        if has_ended:  # extending the run changes its searches, and so the input of every step
            for path in self._directory.glob(STEP_FILE_PATTERN.format("*")):
                with suppress(OSError):
                    path.unlink()
        return []

    def save_manifest(self) -> None:
        """Write the manifest and the events so far."""
        self._write_file(MANIFEST_FILE_NAME, self._manifest.to_json())
        self._write_file(EVENTS_FILE_NAME, self._event_log)

    def _find_file(self, name: str) -> Path | None:
        path = self._directory / name
        return path if self._is_claimed and path.exists() else None

    def _write_transcripts(self, transcripts: Sequence[LlmTranscript]) -> None:
        if transcripts:
            lines = (transcript.model_dump_json() + "\n" for transcript in transcripts)
            self._write_file(TRANSCRIPTS_FILE_NAME, "".join(lines).encode())

    def _write_file(self, name: str, data: bytes) -> bool:
        """Return whether the write succeeded. Every write is attempted, since a full disk may have been cleared."""
        if not self._is_claimed:
            return False
        try:
            write_atomically(self._directory / name, data)
        except OSError as error:
            self._report_failure(error)
            return False
        return True

    def _report_failure(self, error: OSError) -> None:
        message = f"Cannot write to {self._directory}: {error.strerror}."
        if self._failure_message is None:
            logging.getLogger("lawsmith").warning(f"{message} The run continues, and its result will be given.")
        self._failure_message = message


@contextmanager
def open_new_run(directory: Path, manifest: RunManifest, stem: str | None = None) -> Iterator[DirectoryRunStore]:
    """Claim a directory for a new run. An InputError before any work is saved removes what was created.

    Args:
        directory: must be empty or new, unless `stem` is given.
        manifest: of the run.
        stem: if given, the run is in `directory/stem-N`, for the first N that is unused.
    """
    created_directories = [path for path in (directory, *directory.parents) if not os.path.lexists(path)]
    claim_error = None
    with ExitStack() as lock:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            if stem is not None:
                directory = _create_numbered_directory(directory, stem)
                created_directories.insert(0, directory)
            check_directory_is_empty(directory)
            lock.enter_context(lock_run_directory(directory))
            check_directory_is_empty(directory)  # another run may have begun and ended before the lock was taken
        except OSError as error:
            if stem is None and error.errno in INVALID_PATH_ERRNOS:  # the user can correct a path that they typed
                raise create_path_error(directory, error) from None
            claim_error = error
        store = DirectoryRunStore(directory, manifest, claim_error=claim_error)
        store.log_event("began")
        store.save_manifest()
        try:
            yield store
        except InputError:  # some, such as a wrong API key, appear only during the search
            lock.close()
            if claim_error is None and not store.has_saved_work:
                _remove_new_run(directory, created_directories)
            raise


@contextmanager
def open_existing_run(directory: Path, manifest: RunManifest) -> Iterator[DirectoryRunStore]:
    """Continue the run in the locked `directory` under `manifest`. An InputError before any work is saved undoes it."""
    paths = (directory / MANIFEST_FILE_NAME, directory / EVENTS_FILE_NAME)
    original_contents = {path: path.read_bytes() for path in paths if path.exists()}
    store = DirectoryRunStore(directory, manifest, original_contents.get(directory / EVENTS_FILE_NAME, b""))
    store.log_event("resumed")
    store.save_manifest()
    try:
        yield store
    except InputError:
        if not store.has_saved_work:
            with suppress(OSError):
                for path, data in original_contents.items():
                    write_atomically(path, data)
        raise


def _create_numbered_directory(parent: Path, stem: str) -> Path:
    while True:
        with suppress(FileExistsError):  # another process took that number first
            (directory := find_unused_directory(parent, stem)).mkdir()
            return directory


def _remove_new_run(directory: Path, created_directories: Sequence[Path]) -> None:
    with suppress(OSError):
        for name in (EVENTS_FILE_NAME, LOCK_FILE_NAME, MANIFEST_FILE_NAME):
            (directory / name).unlink(missing_ok=True)
        for created_directory in created_directories:  # the innermost first
            created_directory.rmdir()
