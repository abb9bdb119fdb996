"""What a workflow uses to run its searches and fitting steps, on the run's one clock and in its one store."""

import hashlib
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from lawsmith.agent.clock import Clock
from lawsmith.agent.config import RunConfig
from lawsmith.agent.dask_executor import DaskExecutor
from lawsmith.agent.llm.transcript import LlmTranscript
from lawsmith.agent.problem_builder import build_problem, get_column_name, read_input_sigmas
from lawsmith.agent.progress import Progress
from lawsmith.agent.proposers.builtin import BuiltinProposer
from lawsmith.agent.result.inference import add_selection_inference
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.run_statistics import RunStatistics, StopReason
from lawsmith.agent.result.search_summary import summarise_search
from lawsmith.agent.result.spelling import apply_spellings
from lawsmith.agent.result.study_summary import StudyOutcome, summarise_study
from lawsmith.agent.runner import RunResources, run_search
from lawsmith.agent.settings import Settings
from lawsmith.agent.storage.checkpoint import StepCheckpoint
from lawsmith.agent.storage.run_store import RunStore
from lawsmith.agent.storage.source_hash import compute_source_hash
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.table import Table
from lawsmith.tools.errors import InputError
from lawsmith.tools.inference.censored_fit import add_censored_rows_to_selection
from lawsmith.tools.inference.search_input_errors import propagate_input_errors, refit_selection
from lawsmith.tools.runtime.blas import limit_blas_threads
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.selection.proposal import ProposalOutcome
from lawsmith.tools.solvers import Solver
from lawsmith.tools.solvers.registry import create_solver

MIN_SEARCH_SECONDS = 1e-3  # with no time left, a search still gives its initial equations
FINAL_FIT_TIME_FRACTION = 0.2
MAX_FINAL_FIT_SECONDS = 3.0
MIN_NAMED_LAW_SECONDS = 0.25  # matching the named laws cannot be interrupted, so a shorter sub-search skips it
KEY_ROW_COUNT = 1024  # the rows whose hash identifies a search; this is part of the stored format
KEY_LENGTH = 12

State = TypeVar("State")


class WorkflowContext:
    """A workflow is deterministic, so a resumed one runs from its start, and finished work comes from checkpoints.

    Args:
        table: the user's table.
        config: of the whole run.
        resources: of the whole run.
    """

    def __init__(self, table: Table, config: RunConfig, resources: RunResources) -> None:
        self.table = table
        self.config = config
        self.clock = resources.clock
        self.searches: list[RunResult] = []
        self.transcripts: list[LlmTranscript] = []
        self.proposal_outcomes: Sequence[ProposalOutcome] = ()  # of the last search
        self._resources = resources
        self._reserved_seconds = 0.0
        self._search_counts: Counter[str] = Counter()  # by the hash of the problem
        self._history_hash = hashlib.sha256()  # of the searches' results and the steps' names, in order

    def reserve_final_fit_time(self) -> None:
        """End the searches and the fitting steps early enough for a final fit within the run's time limit."""
        self._reserved_seconds = min(FINAL_FIT_TIME_FRACTION * (self.config.time or 0.0), MAX_FINAL_FIT_SECONDS)

    def should_stop(self) -> bool:
        """Return whether the time for searches and fitting steps has ended, or the run has been interrupted."""
        return self.clock.get_stop_reason() is not None or self.clock.remaining_seconds <= self._reserved_seconds

    def allows_search(self, min_rounds: int) -> bool:
        """Return whether another search may begin, and may have at least `min_rounds` rounds."""
        return not self.should_stop() and (self.config.rounds is None or self.config.rounds >= min_rounds)

    def search_dataset(
        self, dataset: Dataset, time_share: float | None = None, max_rounds: int | None = None
    ) -> RunResult:
        """Run one search.

        Args:
            dataset: loaded or derived from the table.
            time_share: of the run's remaining time. None for a run's only search, which has the whole time limit.
            max_rounds: applies in addition to the run's own limit.
        """
        input_sigmas = read_input_sigmas(self.table, self.config, dataset)
        searched = replace(dataset, problem=propagate_input_errors(dataset.problem, input_sigmas))
        if self.config.library is not None:
            _create_library_directory(self.config.library)
        time_limit = self.config.time
        if time_limit is not None and time_share is not None:
            time_limit = max(time_share * (self.clock.remaining_seconds - self._reserved_seconds), MIN_SEARCH_SECONDS)
        round_limit = min((limit for limit in (max_rounds, self.config.rounds) if limit is not None), default=None)
        config = self.config.model_copy(update={"time": time_limit, "rounds": round_limit})
        has_time_for_laws = time_share is None or time_limit is None or time_limit >= MIN_NAMED_LAW_SECONDS
        problem_config = self.config if has_time_for_laws else self.config.model_copy(update={"named_laws": False})
        problem = build_problem(self.table, problem_config, searched)
        key = self._create_search_key(problem.prepared.problem)
        outcome = run_search(problem, config, self._resources, key, self.transcripts)
        if dataset.censored_rows is not None and config.group is None and config.ode is None:
            rows = problem.prepared.transform.transform_censored_rows(dataset.censored_rows)
            selection = outcome.state["selection"]
            outcome.state["selection"] = add_censored_rows_to_selection(selection, rows, config.bound_pairs)
        objective = None
        if input_sigmas:
            outcome.state["selection"], objective = refit_selection(
                outcome.state["selection"],
                dataset.problem,
                problem.prepared.transform,
                input_sigmas,
                config.bound_pairs,
            )
        settings = Settings.from_config(config)
        result = summarise_search(
            outcome, dataset.problem, problem.prepared, settings, config.model_name, dataset.notes
        ).with_columns(dataset)
        if config.group is None and config.ode is None:  # otherwise this search only supplies candidates
            law, errors = add_selection_inference(result.law, outcome.state["selection"], dataset, config, objective)
            result = replace(result, laws=[law], remarks=law.remarks, notes=[*result.notes, *errors])
            result = apply_spellings(result, self.table)
        self.proposal_outcomes = outcome.state["selection"].proposal_outcomes
        self.transcripts += outcome.state["transcripts"]
        self.searches.append(result)
        self._history_hash.update(repr(result.law.list_candidates()).encode())
        return result

    def run_step(
        self,
        name: str,
        compute: Callable[[], State],
        to_json: Callable[[State], Any],
        from_json: Callable[[Any], State],
    ) -> State:
        """Run a fitting step and checkpoint its result, or restore the result if the run has computed it before.

        Args:
            name: tells this step from others.
            compute: does the step. It may depend only on the run's earlier searches and steps.
            to_json: converts the result to JSON values.
            from_json: inverts `to_json`.
        """
        store = self._resources.store
        if store.checkpoint_period is None:
            return compute()
        self._history_hash.update(f"{name} {compute_source_hash()}".encode())
        key = self._history_hash.hexdigest()[:KEY_LENGTH]
        if (checkpoint := store.load_step(key)) is not None:
            self.clock.advance(checkpoint.seconds)
            return from_json(checkpoint.state)
        start_seconds = self.clock.elapsed_seconds
        state = compute()
        if not self.should_stop():  # otherwise the step may have ended early, and a resumed run must repeat it
            store.save_step(
                key, StepCheckpoint(seconds=self.clock.elapsed_seconds - start_seconds, state=to_json(state))
            )
        return state

    def summarise_study(self, outcome: StudyOutcome) -> RunResult:
        """Return the result of a run whose searches led to `outcome`."""
        settings = Settings.from_config(self.config)
        statistics = RunStatistics(self._get_stop_reason(outcome.verdict), self.clock.elapsed_seconds, settings)
        time, group = (
            column and get_column_name(self.table, column) for column in (self.config.ode, self.config.group)
        )
        return summarise_study(outcome, self.table, self.searches, statistics, time, group)

    def _get_stop_reason(self, verdict: str) -> StopReason:
        if verdict == "exact":
            return "exact"
        if reason := self.clock.get_stop_reason():
            return reason
        searches = [search.statistics for search in self.searches if search.statistics]
        if self.should_stop() or any(search.stop_reason == "time" for search in searches):
            return "time"
        return "rounds" if any(search.rounds == self.config.rounds for search in searches) else "stalled"

    def _create_search_key(self, problem: Problem) -> str:
        columns = (column[:KEY_ROW_COUNT].tobytes() for column in (problem.y, *problem.inputs.values()))
        problem_hash = hashlib.sha256(b"".join(columns)).hexdigest()[:KEY_LENGTH]
        self._search_counts[problem_hash] += 1
        return f"{problem_hash}-{self._search_counts[problem_hash]}"


Workflow = Callable[[WorkflowContext], RunResult]


@contextmanager
def open_run_resources(
    config: RunConfig, store: RunStore, stop_event: threading.Event, on_progress: Callable[[Progress], None] | None
) -> Iterator[RunResources]:
    """Create the solver, the chat model and the cluster connection, load the kernels, and then start the clock.

    Args:
        config: of the run.
        store: receives the run's checkpoints and events.
        stop_event: interrupts the run. Ctrl-C sets it.
        on_progress: called after each round of each search.
    """
    solver, llm = _create_solver(config), None
    if config.to_options("discover", "llm"):
        from lawsmith.agent.proposers.providers import chat_model

        # The LLM client retries, and counts the attempts against the budget.
        llm = chat_model(config.model, config.base_url, config.model_options, api_key_env=config.api_key_env, retries=0)
    ensure_kernels()
    with _set_on_interrupt(stop_event), limit_blas_threads(), ExitStack() as stack:
        cluster = None
        if config.cluster is not None:
            cluster = stack.enter_context(DaskExecutor(config.cluster, config.worker_count))
        clock = Clock(config.time, stop_event)
        yield RunResources(solver, config.proposer or BuiltinProposer(), llm, cluster, clock, store, on_progress)


def _create_solver(config: RunConfig) -> Solver | None:
    if not isinstance(config.solver, str):
        return config.solver
    return None if config.solver == "model" else create_solver(config.solver, config.disabled_components)


def _create_library_directory(directory: Path) -> None:
    """Reject an invalid `directory` before the search, which may end without opening the library."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot keep a library in {directory}: {error.strerror}.") from None


@contextmanager
def _set_on_interrupt(stop_event: threading.Event) -> Iterator[None]:
    """The first Ctrl-C sets `stop_event`, so that the round ends cleanly. A second one raises KeyboardInterrupt."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield  # the host application handles the signal
        return

    def handle_interrupt(*_: object) -> None:
        stop_event.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
