"""`Toolkit`: a host's resource limits, and the thread pools that enforce them."""

import asyncio
import contextvars
import math
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

from langchain_core.tools import BaseTool

from lawsmith.agent.config import DEFAULT_TIME_SECONDS, count_available_cores, iter_options
from lawsmith.agent.storage.run_store import RunStore
from lawsmith.memory.chroma_store import StoreError, import_chroma
from lawsmith.toolkit import equation_tools, law_tools, plot_tools, result_tools, search_tools, table_tools
from lawsmith.toolkit.argument_schema import validate_arguments
from lawsmith.toolkit.langchain_adapter import create_langchain_tool
from lawsmith.toolkit.redaction import Redactor
from lawsmith.toolkit.tool_call import Call, Function, ProgressCallback, Reply
from lawsmith.toolkit.workspace import Workspace
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.kernel_loading import ensure_kernels

FUNCTIONS: tuple[Function, ...] = (
    table_tools.load_table,
    table_tools.describe_table,
    search_tools.discover_equation,
    equation_tools.fit_constants,
    equation_tools.evaluate_nmse,
    equation_tools.solve_subproblem,
    search_tools.search_library,
    law_tools.find_laws,
    result_tools.predict_target,
    result_tools.report_result,
)

MAX_DEFAULT_CONCURRENCY = 4  # leaves most of a large machine to the host

# The rest are arguments of `Toolkit` or of a tool. The host's `solver` is the default of each call.
HOST_OPTION_NAMES = tuple(
    field.name
    for field in iter_options("discover")
    if field.name == "solver"
    or not (field.option.is_tool_argument or field.option.section == "table" or field.name in ("jobs", "library"))
)

BUSY_MESSAGE = "The time limit passed while this call waited for another discovery or for compilation. Call it again."


class Toolkit:
    """The tools under one host's resource limits, which no argument of a tool can raise.

    Args:
        time: the maximum search time of one discovery, in seconds.
        jobs: the number of cores for one discovery; None for all.
        concurrency: the number of concurrent discoveries. By default as many as the cores allow, up to 4. Further
            ones are queued, and their wait does not count towards `time`.
        library: a library directory that every user of this toolkit reads and adds to.
        workspace: for calls that have none in their runtime context, as in a single-user program.
        options: further options of `lawsmith.discover`, such as `model`.
        share_labels: lets the LLM see group labels and other text cells that replies quote. By default it sees
            aliases. The option `share_rows` implies this.
        share_plots: adds the tool `plot_result`, and sends its image, which shows rows and labels, to the LLM.
    """

    def __init__(
        self,
        *,
        time: float = DEFAULT_TIME_SECONDS,
        jobs: int | None = 1,
        concurrency: int | None = None,
        library: str | os.PathLike[str] | None = None,
        workspace: Workspace | None = None,
        options: Mapping[str, Any] | None = None,
        share_labels: bool = False,
        share_plots: bool = False,
    ) -> None:
        options = options or {}
        _validate_limits(time, jobs, concurrency, options)
        concurrency = concurrency or _get_default_concurrency(jobs)
        self.workspace = workspace
        self.shares_plots = share_plots
        self.functions = (*FUNCTIONS, plot_tools.plot_result) if share_plots else FUNCTIONS
        self._shares_labels = share_labels or share_plots or bool(options.get("share_rows"))
        self.library_directory = None if library is None else Path(library).absolute()
        self._options = {**options, "time": time, "jobs": jobs, "library": self.library_directory}
        # Two pools, so that a call of a millisecond never waits behind discoveries of a minute.
        self._discovery_pool = ThreadPoolExecutor(concurrency, "lawsmith-discovery")
        self._quick_pool = ThreadPoolExecutor(concurrency, "lawsmith-tool")

    @property
    def discover_equation(self) -> BaseTool:
        """The discovery tool alone."""
        return self.tool(search_tools.discover_equation)

    def get_tools(self) -> list[BaseTool]:
        """Return each of `functions` as a LangChain tool."""
        return [self.tool(function) for function in self.functions]

    def tool(self, function: Function) -> BaseTool:
        """Return `function` as a LangChain tool that runs under this toolkit's limits."""
        return create_langchain_tool(function, self.run, self.arun, self.workspace, self.shares_plots)

    def compile(self) -> None:
        """Compile or load the kernels and import Chroma now, so that the first call does not wait for them."""
        ensure_kernels()
        with suppress(StoreError):  # a run reports this in a note
            import_chroma()

    def redact_value(self, value: Any, workspace: Workspace) -> Any:
        """Return `value`, a text or JSON about `workspace`, as an LLM may see it."""
        return value if self._shares_labels else Redactor(workspace).redact_json(value)

    def run(
        self,
        function: Function,
        workspace: Workspace,
        arguments: Mapping[str, Any],
        on_progress: ProgressCallback | None = None,
        run_store: RunStore | None = None,
    ) -> Reply:
        """Validate the arguments, queue the call, and block until it returns. The reply's text is redacted.

        Args:
            function: the tool.
            workspace: the calling user's.
            arguments: the LLM's, by name.
            on_progress: called from another thread after each round of a discovery.
            run_store: receives a discovery's checkpoints.

        Raises:
            InputError: for an error that the LLM can correct.
        """
        with self._submit_call(function, workspace, arguments, on_progress, run_store) as (future, _):
            return future.result()

    async def arun(
        self,
        function: Function,
        workspace: Workspace,
        arguments: Mapping[str, Any],
        on_progress: ProgressCallback | None = None,
        run_store: RunStore | None = None,
        *,
        redacts: bool = True,
        counts_wait: bool = False,
    ) -> Reply:
        """Like `run`. Cancellation ends a discovery after the current round, and stores no result.

        Args:
            redacts: pass False to get the text for the user. The caller must then `redact_value` it for an LLM.
            counts_wait: counts queueing and compilation towards a discovery's time limit, for a client with a timeout.
        """
        has_deadline = counts_wait and function is search_tools.discover_equation
        deadline = monotonic() + self._options["time"] if has_deadline else None
        submission = self._submit_call(function, workspace, arguments, on_progress, run_store, redacts, deadline)
        with submission as (future, started):
            reply = asyncio.wrap_future(future)
            try:
                if has_deadline:
                    await asyncio.wait([reply], timeout=self._options["time"])
                    if not (started.is_set() or reply.done()):
                        raise InputError(BUSY_MESSAGE)
                return await reply
            finally:
                reply.cancel()

    @contextmanager
    def _submit_call(
        self,
        function: Function,
        workspace: Workspace,
        arguments: Mapping[str, Any],
        on_progress: ProgressCallback | None,
        run_store: RunStore | None,
        redacts: bool = True,
        deadline: float | None = None,
    ) -> Iterator[tuple[Future[Reply], threading.Event]]:
        """Yield the call's future, and an event that is set when it starts. The call is abandoned on exit."""
        keywords = validate_arguments(function, arguments)
        started, abandoned = threading.Event(), threading.Event()

        def raise_if_cancelled() -> None:
            if abandoned.is_set():
                raise CancelledError

        def report_progress(progress: dict[str, Any]) -> None:
            if on_progress is not None and not abandoned.is_set():
                on_progress(progress)
            raise_if_cancelled()  # skips the conclusion, which takes seconds on a large table

        def execute_call(stop: threading.Event) -> Reply:
            options: dict[str, Any] = dict(self._options)
            if deadline is not None:
                ensure_kernels()
                options["time"] = deadline - monotonic()
                if options["time"] <= 0:
                    raise InputError(BUSY_MESSAGE)
            started.set()
            call = Call(workspace, options, stop, report_progress, raise_if_cancelled, run_store)
            try:
                text, artifact = function(call, **Redactor(workspace).resolve_aliases(keywords))
            except InputError as error:
                error.args = (self.redact_value(str(error), workspace) if redacts else str(error),)
                raise
            return Reply(self.redact_value(text, workspace) if redacts else text, artifact)

        pool = self._discovery_pool if function is search_tools.discover_equation else self._quick_pool
        with workspace.create_stop_event() as stop:
            # An empty context stops the discovery's graph from inheriting the host's callbacks, streams and store.
            future = pool.submit(contextvars.Context().run, execute_call, stop)
            try:
                yield future, started
            finally:
                abandoned.set()
                future.cancel()  # if it is still queued


def _get_default_concurrency(jobs: int | None) -> int:
    """With more busy threads than cores, one is descheduled holding the GIL, and the host's event loop stalls."""
    core_count = count_available_cores()
    return max(1, min(core_count // (jobs or core_count), MAX_DEFAULT_CONCURRENCY))


def _validate_limits(time: float, jobs: int | None, concurrency: int | None, options: Mapping[str, Any]) -> None:
    """Raise a configuration error now. Inside a call it would be reported to the LLM, which cannot correct it."""
    if not isinstance(time, int | float) or not 0 < time < math.inf:
        raise InputError(f"time must be a positive number of seconds, got {time!r}.")
    for name, count in [("jobs", jobs), ("concurrency", concurrency)]:
        if count is not None and (not isinstance(count, int) or count < 1):
            raise InputError(f"{name} must be a positive integer, got {count!r}.")
    if unknown_names := [name for name in options if name not in HOST_OPTION_NAMES]:
        raise InputError(f"options cannot hold {unknown_names[0]!r}. It can hold {', '.join(HOST_OPTION_NAMES)}.")
