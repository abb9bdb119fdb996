"""`Thread`: a conversation with its tables and results, stored as JSON in a directory from which it can be resumed."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from langchain_core.messages import BaseMessage, messages_from_dict, messages_to_dict
from pydantic import BaseModel

from lawsmith.agent.storage.result_format import dump_thread_result, load_thread_result
from lawsmith.agent.storage.run_directory import create_empty_directory, find_unused_directory
from lawsmith.result import create_view
from lawsmith.toolkit import Paths, Workspace
from lawsmith.tools.data.table import Table, read_table
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import check_format, write_atomically

FORMAT = 1  # increment when an earlier version could no longer read a new thread
THREADS_DIRECTORY = Path("chats")
INDEX_FILE_NAME = "thread.json"
CELLS_FILE_NAME = "table-{}.json"
LAYOUT_FILE_NAME = "table-{}-layout.json"
MAX_DIRECTORY_STEM_LENGTH = 40


class Entry(BaseModel):
    """One item that the user sees in a conversation. Field names are stored keys."""

    kind: Literal["user", "answer", "tool", "notice", "help"]
    text: str = ""
    tool: str = ""
    arguments: str = ""
    state: Literal["running", "done", "failed"] = "done"
    image: str = ""  # a plot's file name, in the thread's directory
    sketch: str = ""  # the same plot as text


class Thread:
    """A conversation about the tables in `workspace`. Its directory, `folder`, is created by the first save."""

    def __init__(self, workspace: Workspace, folder: Path | None = None) -> None:
        self.workspace = workspace
        self.folder = folder
        self.entries: list[Entry] = []  # as the user sees the conversation
        self.messages: list[BaseMessage] = []  # as the LLM sees it
        self._lock: FileLock | None = None
        self._file_numbers: dict[str, int] = {}  # of the saved tables, by handle

    @classmethod
    def new(
        cls,
        files: Iterable[str | os.PathLike[str]] = (),
        folder: Path | None = None,
        paths: Paths | None = None,
        **table_options: Any,
    ) -> "Thread":
        """Start a thread.

        Args:
            files: tables to load.
            folder: an empty or new directory for the thread. By default `chats/TABLE-N`.
            paths: the files that the LLM may access. By default, `Paths.from_working_directory()`.
            table_options: arguments of `read_table` for `files`, such as `header_row`.
        """
        thread = cls(Workspace(paths=paths or Paths.from_working_directory()), folder)
        thread.workspace.add_named_files(files, **table_options)
        if folder is not None:
            create_empty_directory(folder)
        return thread

    @classmethod
    def resume(cls, folder: Path, paths: Paths | None = None) -> "Thread":
        """Open and lock the thread in `folder`. `paths` is as for `new`."""
        with _convert_read_errors(folder):
            _read_index(folder)  # before locking, so that no lock file is left in a directory that is not a thread's
            thread = cls(Workspace(paths=paths or Paths.from_working_directory()), folder)
            thread._lock_directory()
            index = _read_index(folder)
            numbers = index.get("table_numbers", itertools.count(1))  # version 0.2 could not remove a table
            thread._file_numbers = dict(zip(index["tables"], numbers, strict=False))
            for handle, number in thread._file_numbers.items():
                thread.workspace.add_table(handle, _read_table_files(folder, number))
            for fields in index["results"]:
                thread.workspace.add_result(
                    create_view(load_thread_result(fields)), fields["table"], fields.get("handle")
                )
            thread.entries = [Entry.model_validate(entry) for entry in index["entries"]]
            thread.messages = messages_from_dict(index["messages"])
        return thread

    def save(self) -> None:
        """Write the index and any new tables, and delete the files of removed tables."""
        directory = self._lock_directory()
        results, tables = self.workspace.results, self.workspace.tables  # in this order, every result has its table
        for handle, table in tables.items():
            if handle not in self._file_numbers:  # tables are immutable
                number = max(self._file_numbers.values(), default=0) + 1
                _write_table_files(directory, number, table)
                self._file_numbers[handle] = number
        index = {
            "format": FORMAT,
            "tables": list(tables),
            "table_numbers": [self._file_numbers[handle] for handle in tables],
            "results": [
                {"handle": handle, "table": stored.table, **dump_thread_result(stored.result)}
                for handle, stored in results.items()
            ],
            "entries": [entry.model_dump() for entry in self.entries if entry.state != "running"],
            "messages": messages_to_dict(self.messages),
        }
        _write_json(directory / INDEX_FILE_NAME, index)
        for handle in self._file_numbers.keys() - tables.keys():
            number = self._file_numbers.pop(handle)
            for file_name in (CELLS_FILE_NAME, LAYOUT_FILE_NAME):
                (directory / file_name.format(number)).unlink(missing_ok=True)

    def save_image(self, png: bytes) -> str:
        """Write `png` to a new file in the thread's directory, and return the file's name."""
        directory = self._lock_directory()
        candidates = (directory / f"plot-{number}.png" for number in itertools.count(1))
        path = next(candidate for candidate in candidates if not candidate.exists())
        write_atomically(path, png)
        return path.name

    def close(self) -> None:
        """Release the lock, so that another process can resume the thread."""
        if self._lock is not None:
            self._lock.release()

    def _lock_directory(self) -> Path:
        if self.folder is None:
            stem = next(iter(self.workspace.tables), "chat")[:MAX_DIRECTORY_STEM_LENGTH]
            safe_stem = "".join(character if character.isalnum() else "-" for character in stem)
            directory = find_unused_directory(THREADS_DIRECTORY, safe_stem)
            directory.mkdir(parents=True)
            self.folder = directory
        if self._lock is None:
            lock = FileLock(self.folder / ".lock", thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise InputError(f"{self.folder} is open in another chat. Close that one first.") from None
            self._lock = lock
        return self.folder


def list_thread_directories() -> list[Path]:
    """Return the threads under the working directory, most recent first."""
    index_files = sorted(THREADS_DIRECTORY.glob(f"*/{INDEX_FILE_NAME}"), key=lambda file: -file.stat().st_mtime_ns)
    return [file.parent for file in index_files]


def read_first_message(directory: Path) -> str:
    """Return the user's first message in the thread in `directory`, or "" if there is none."""
    with _convert_read_errors(directory):
        return next((entry["text"] for entry in _read_index(directory)["entries"] if entry["kind"] == "user"), "")


@contextmanager
def _convert_read_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot resume {directory}: {error.filename}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"Cannot resume {directory}: its files are damaged.") from None


def _read_index(directory: Path) -> dict[str, Any]:
    index: dict[str, Any] = json.loads((directory / INDEX_FILE_NAME).read_bytes())
    check_format(index["format"], FORMAT, directory)
    return index


def _write_json(path: Path, fields: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(fields, default=str).encode())


def _write_table_files(directory: Path, number: int, table: Table) -> None:
    columns = {header: table.cells[header].tolist() for header in table.names}
    _write_json(directory / CELLS_FILE_NAME.format(number), columns)
    _write_json(directory / LAYOUT_FILE_NAME.format(number), table.to_layout())


def _read_table_files(directory: Path, number: int) -> Table:
    table = read_table(json.loads((directory / CELLS_FILE_NAME.format(number)).read_bytes()))
    layout_file = directory / LAYOUT_FILE_NAME.format(number)  # the earliest threads have none
    return table.with_layout(json.loads(layout_file.read_bytes())) if layout_file.exists() else table
