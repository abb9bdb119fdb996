"""One search: a run of the graph from a problem or a checkpoint to its final state."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from lawsmith.agent.clock import Clock
from lawsmith.agent.config import RunConfig
from lawsmith.agent.context import SearchContext
from lawsmith.agent.dask_executor import DaskExecutor
from lawsmith.agent.llm.transcript import LlmTranscript
from lawsmith.agent.nodes.conclude import conclude, get_stop_reason
from lawsmith.agent.nodes.initialise import initialise
from lawsmith.agent.presets import PRESETS
from lawsmith.agent.problem_builder import SearchProblem
from lawsmith.agent.progress import Progress
from lawsmith.agent.proposers import Proposer
from lawsmith.agent.run_library import RunLibrary
from lawsmith.agent.search_recorder import SearchRecorder
from lawsmith.agent.state import SearchState
from lawsmith.agent.storage.checkpoint import Checkpoint
from lawsmith.agent.storage.run_store import RunStore
from lawsmith.agent.storage.snapshot import Snapshot, unpack_checkpoint
from lawsmith.agent.strategies.evolutionary import EvolutionaryStrategy
from lawsmith.agent.strategies.published import PublishedStrategy
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.search.scheduler import RoundScheduler
from lawsmith.tools.solvers import Solver
from lawsmith.tools.statistics.cross_validation import assign_holdout_rows

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

HYPOTHESIS_ROW_COUNT = 2048  # the sample that templates are fitted on and subproblems are solved on


@dataclass(frozen=True)
class RunResources:
    """What all the searches of one run share."""

    solver: Solver | None  # None if the LLM is the solver
    proposer: Proposer
    chat_model: "BaseChatModel | None"
    cluster: DaskExecutor | None
    clock: Clock
    store: RunStore
    on_progress: Callable[[Progress], None] | None


@dataclass(frozen=True)
class SearchOutcome:
    state: SearchState
    seconds: float
    history: Sequence[tuple[float, Equation]]  # the time and the equation whenever the selected form changed
    notes: Sequence[str]


def run_search(
    search_problem: SearchProblem,
    config: RunConfig,
    resources: RunResources,
    checkpoint_key: str,
    earlier_transcripts: Sequence[LlmTranscript] = (),
) -> SearchOutcome:
    """Run the graph until it concludes.

    Args:
        search_problem: from `build_problem`.
        config: with this search's own limits on time and rounds.
        resources: of the run.
        checkpoint_key: identifies this search in the run's store. The search resumes if the store has that key.
        earlier_transcripts: of the run's earlier searches, which count against the LLM's budget.
    """
    problem = assign_holdout_rows(search_problem.prepared.problem, config.seed)
    sample = problem.sample_rows(HYPOTHESIS_ROW_COUNT, config.seed)
    checkpoint = resources.store.load_checkpoint(checkpoint_key)
    snapshot = Snapshot(SearchState()) if checkpoint is None else unpack_checkpoint(checkpoint, problem)
    clock = resources.clock.start_subclock(config.time)
    clock.advance(snapshot.seconds)

    with ExitStack() as stack:
        llm, solver = None, resources.solver
        if resources.chat_model is not None:
            with clock.pause():
                from lawsmith.agent.llm.setup import create_llm_client
                from lawsmith.agent.llm.tracing import disable_tracing

            stack.enter_context(disable_tracing())
            llm, solver = create_llm_client(resources.chat_model, problem, sample, config, solver, clock)
            stack.enter_context(closing(llm))
            llm.charge_transcripts([*earlier_transcripts, *snapshot.state.get("transcripts", ())])
        assert solver is not None
        executor = ThreadPoolExecutor(config.worker_count)
        stack.callback(executor.shutdown, cancel_futures=True)  # tasks of the next round may have been submitted
        is_parallel = resources.cluster is not None or config.worker_count > 1
        context = SearchContext(
            problem=problem,
            sample=sample,
            hints=search_problem.hints,
            hint_proposals=search_problem.hint_proposals,
            initial_equations=search_problem.initial_equations,
            law_matcher=search_problem.law_matcher,
            config=config,
            strategy=PublishedStrategy(PRESETS[config.preset]) if config.preset else EvolutionaryStrategy(),
            solver=solver,
            proposer=resources.proposer,
            llm=llm,
            executor=executor,
            scheduler=RoundScheduler(resources.cluster or executor, prefetch=is_parallel),
            clock=clock,
            library=stack.enter_context(closing(RunLibrary(config, clock, snapshot.library))),
            is_extended=resources.store.is_extended,
        )
        restored = None if checkpoint is None else _restore_state(snapshot, checkpoint, context)
        recorder = SearchRecorder(context, resources.store, checkpoint_key, snapshot.history, resources.on_progress)
        for state in stack.enter_context(closing(_stream_states(restored, context))):
            recorder.record_state(state)
        seconds = clock.elapsed_seconds
        recorder.record_end(state)
    return SearchOutcome(state, seconds, recorder.history, context.library.notes)


def _stream_states(restored: SearchState | None, context: SearchContext) -> Generator[SearchState]:
    """Yield the state after each node of the graph, from the `restored` state or from the start.

    Importing LangGraph takes several times as long as finding an easy law. So unless an LLM has loaded it, the first
    node runs without it, and so does the last if no round is needed.
    """
    state = restored or SearchState()
    if restored is None and context.llm is None:
        yield (state := initialise(state, context))
        if get_stop_reason(state, context):
            yield state | conclude(state, context)
            return
    with context.clock.pause():
        from lawsmith.agent.graph import build_graph
        from lawsmith.agent.llm.tracing import disable_tracing

    with disable_tracing():
        for values in build_graph().stream(state, context=context, stream_mode="values"):
            yield cast(SearchState, values)


def _restore_state(snapshot: Snapshot, checkpoint: Checkpoint, context: SearchContext) -> SearchState:
    if snapshot.library is not None:
        context.library.open()  # only an open library merges what it has learned into the shared one
    if "population" in snapshot.state:
        return snapshot.state
    # Another version wrote the checkpoint, so the population is rebuilt from its equations.
    equations = [parse(text, context.problem.variables) for text in checkpoint.equations]
    state = initialise(snapshot.state, replace(context, initial_equations=equations))
    state["population"] = replace(state["population"], round_count=checkpoint.rounds, fit_count=checkpoint.fits)
    return state
