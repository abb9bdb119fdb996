"""One user's tables and results, by handle."""

import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from lawsmith.result import ResultView
from lawsmith.toolkit.path_policy import Paths
from lawsmith.tools.data.table import Table, TableSource, read_table
from lawsmith.tools.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class StoredResult:
    result: ResultView
    table: str  # the handle of the table that it was fitted to


@dataclass(frozen=True, eq=False)  # compared by identity, so that selecting the same handles again is a change
class Selection:
    """The handles that a command uses by default: the latest ones, or those that the user is looking at."""

    table: str | None
    result: str | None


class Workspace:
    """Everything that one user's tool calls can access. It is thread-safe.

    Args:
        tables: handle -> a path, a DataFrame or a dict of arrays.
        paths: the files that an LLM may have read or written. By default, none.
    """

    def __init__(self, tables: Mapping[str, TableSource] | None = None, paths: Paths | None = None) -> None:
        self.paths = paths or Paths()
        self._tables = {handle: read_table(source) for handle, source in (tables or {}).items()}
        self._results: dict[str, StoredResult] = {}
        self._result_count = 0  # including removed ones
        self._removed_handles: set[str] = set()
        self.selection = Selection(next(reversed(self._tables), None), None)
        self._lock = threading.Lock()
        self._stop_events: set[threading.Event] = set()

    @property
    def tables(self) -> dict[str, Table]:
        """All tables by handle, oldest first."""
        return self._tables.copy()

    @property
    def results(self) -> dict[str, StoredResult]:
        """All results by handle, oldest first."""
        return self._results.copy()

    def table(self, handle: str) -> Table:
        """Return the table with `handle`, or raise InputError."""
        return _look_up_handle(self.tables, handle, "table")

    def result(self, handle: str | None = None) -> StoredResult:
        """Return the result with `handle`, by default the selected one or the latest, or raise InputError."""
        if not (results := self.results) and handle is None:
            raise InputError("There are no results yet. Discover or fit an equation first.")
        return _look_up_handle(results, handle or self.selection.result or list(results)[-1], "result")

    def add_table(
        self, name: str, source: TableSource, sheet: str | None = None, *, select: bool = True, **table_options: Any
    ) -> str:
        """Add a table and return its handle.

        Args:
            name: the handle, unless a different table has it; then `name-2` is used. A handle is never reassigned.
            source: as for `read_table`. A path is trusted, so check one from an LLM with `paths.resolve_readable`.
            sheet: a workbook's sheet.
            select: whether commands use this table from now on.
            table_options: further arguments of `read_table`, such as `header_row`.
        """
        table = read_table(source, sheet, **table_options)
        with self._lock:
            for handle in itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2))):
                if handle in self._removed_handles:
                    continue
                existing = self._tables.setdefault(handle, table)
                if existing is table or (existing.cells.equals(table.cells) and existing.units == table.units):
                    break
            if select:
                self.selection = Selection(handle, None)
        return handle

    def add_named_files(self, files: Iterable[str | os.PathLike[str]], **table_options: Any) -> None:
        """Load `files`, which the user named, with `table_options`, and allow the LLM to read them again."""
        for file in map(Path, files):
            self.paths.allow_file(file.expanduser().absolute())
            self.add_table(file.stem, file, **table_options)

    def add_result(self, result: ResultView, table: str, handle: str | None = None) -> str:
        """Add and select `result`, which was fitted to `table`. Return `handle`, by default the next `result-N`."""
        with self._lock:
            handle = handle or f"result-{self._result_count + 1}"
            self._result_count = max(self._result_count, int(handle.removeprefix("result-")))
            self._results[handle] = StoredResult(result, table)
            self.selection = Selection(table, handle)
        return handle

    def select(self, table: str | None, result: str | None) -> None:
        """Make `table` and `result` the defaults of commands. A handle that does not exist is ignored."""
        with self._lock:
            table = table if table in self._tables else self.selection.table
            self.selection = Selection(table, result if result in self._results else None)

    def remove_table(self, handle: str) -> None:
        """Remove the table `handle` and the results that were fitted to it."""
        self.table(handle)
        with self._lock:
            self._results = {key: stored for key, stored in self._results.items() if stored.table != handle}
            del self._tables[handle]
            self._removed_handles.add(handle)
            self.selection = Selection(next(reversed(self._tables), None), None)

    def stop(self) -> None:
        """End the running discoveries, which return the best so far. Safe in any thread or signal handler."""
        for event in self._stop_events.copy():
            event.set()

    @contextmanager
    def create_stop_event(self) -> Iterator[threading.Event]:
        """Yield an event that `stop` sets. It is also set on exit, so that abandoned work ends."""
        event = threading.Event()
        self._stop_events.add(event)
        try:
            yield event
        finally:
            event.set()
            self._stop_events.discard(event)


def _look_up_handle(items: Mapping[str, T], handle: str, kind: str) -> T:
    if handle not in items:
        available = f"The {kind}s are {', '.join(map(repr, items))}." if items else f"There are no {kind}s yet."
        raise InputError(f"There is no {kind} {handle!r}. {available}")
    return items[handle]
