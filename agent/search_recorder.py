"""Follows a search from round to round, and emits its events, checkpoints and progress."""

from collections.abc import Callable, Sequence

from lawsmith.agent.context import SearchContext
from lawsmith.agent.nodes.conclude import get_stop_reason
from lawsmith.agent.progress import Progress
from lawsmith.agent.state import SearchState
from lawsmith.agent.storage.run_store import RunStore
from lawsmith.agent.storage.snapshot import Snapshot, pack_checkpoint
from lawsmith.tools.equation import Equation

# A search that ends on an exact law is never extended, so its final checkpoint is written only if it saves this much.
MIN_SAVED_SECONDS = 0.5


class SearchRecorder:
    """Receives every state that the graph streams.

    Args:
        context: of the search.
        store: receives the events and the checkpoints.
        checkpoint_key: identifies the search in `store`.
        history: of the search before it was resumed.
        on_progress: called once for each round.
    """

    def __init__(
        self,
        context: SearchContext,
        store: RunStore,
        checkpoint_key: str,
        history: Sequence[tuple[float, Equation]],
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self.history = list(history)
        self._context = context
        self._store = store
        self._checkpoint_key = checkpoint_key
        self._on_progress = on_progress
        self._recorded_round = -1
        self._last_checkpoint_seconds = self._last_round_seconds = context.clock.elapsed_seconds

    def record_state(self, state: SearchState) -> None:
        """Record `state` if it is the first one after a round, or after initialisation."""
        population = state.get("population")
        if population is None or population.best_candidate is None or population.round_count <= self._recorded_round:
            return
        self._recorded_round = population.round_count
        self._record_selection(population.best_candidate.equation)
        if self._is_checkpoint_due(state):
            self._store.save_checkpoint(self._checkpoint_key, pack_checkpoint(self._take_snapshot(state)))
            self._last_checkpoint_seconds = self._last_round_seconds
        if self._on_progress is not None:
            progress = Progress(
                target=self._context.problem.target,
                seconds=self._context.clock.elapsed_seconds,
                rounds=population.round_count,
                fits=population.fit_count,
                front=population.pareto_front,
                pick=population.best_candidate,
                exchanges=[item for item in state.get("transcripts", ()) if item.round == population.round_count],
            )
            self._on_progress(progress)

    def record_end(self, state: SearchState) -> None:
        """Record the final `state`."""
        equation = state["selection"].selected.equation
        self._record_selection(equation)
        self._log_event("ended", equation, reason=state["stop_reason"])

    def _is_checkpoint_due(self, state: SearchState) -> bool:
        """The last checkpoint precedes `conclude`, so that an extended search continues as if it had never ended."""
        if self._store.checkpoint_period is None:
            return False
        now = self._context.clock.elapsed_seconds
        round_duration, self._last_round_seconds = now - self._last_round_seconds, now
        unsaved_seconds = now - self._last_checkpoint_seconds
        if stop_reason := get_stop_reason(state, self._context):
            if stop_reason == "stalled":
                return self._recorded_round > 0  # repeating the initialisation costs less than loading the database
            return stop_reason != "exact" or unsaved_seconds > MIN_SAVED_SECONDS
        return unsaved_seconds + round_duration > self._store.checkpoint_period  # or it would be by the next round

    def _take_snapshot(self, state: SearchState) -> Snapshot:
        context = self._context
        if context.llm is not None:  # requests that are still in flight have cost something too
            state = state | SearchState(transcripts=[*state["transcripts"], *context.llm.copy_undrained_transcripts()])
        return Snapshot(state, context.clock.elapsed_seconds, self.history, context.library.snapshot)

    def _record_selection(self, equation: Equation) -> None:
        if not self.history or self.history[-1][1].structure_hash != equation.structure_hash:
            self.history.append((self._context.clock.elapsed_seconds, equation))
            self._log_event("pick", equation)

    def _log_event(self, kind: str, equation: Equation, **fields: str) -> None:
        self._store.log_event(
            kind,
            seconds=round(self._context.clock.elapsed_seconds, 3),
            round=self._recorded_round,
            **fields,
            target=self._context.problem.target,
            equation=equation.text(),
        )
