"""A discovery as a graph for a host to build on.

The search's state is megabytes of islands that change several times a second, so it runs inside one node here, and
the host's checkpointer receives it only at a pause.
"""

import math
import sys
from typing import Any, Literal, NotRequired, TypedDict

from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command, interrupt

from lawsmith.agent.config import MAX_HINT_COUNT
from lawsmith.agent.proposers.hints import HintError
from lawsmith.agent.storage.checkpoint import Checkpoint
from lawsmith.agent.storage.fingerprint import compute_fingerprint
from lawsmith.agent.storage.run_store import NullRunStore
from lawsmith.toolkit import Reply, Toolkit, Workspace
from lawsmith.toolkit.langchain_adapter import get_runtime_context
from lawsmith.toolkit.search_tools import discover_equation
from lawsmith.tools.data.table import Table
from lawsmith.tools.errors import InputError

RESUME_INSTRUCTIONS = 'Resume with "continue", "stop" or {"hints": ["S/(K + S)"]}.'


class DiscoveryInput(TypedDict):
    table: str | dict[str, list[float]]  # a handle in the runtime context's workspace, or the columns themselves
    target: str
    inputs: NotRequired[list[str]]
    hints: NotRequired[list[str]]
    seed: NotRequired[int]


class DiscoveryOutput(TypedDict):
    result: dict[str, Any]  # the artifact of `discover_equation`; its rounds and seconds count from the beginning


class _State(DiscoveryInput, DiscoveryOutput):
    """Hosts' checkpointers store these keys, and the names of the nodes."""

    offered: list[str]  # hints from the latest pause, not yet validated
    error: str | None  # why they were rejected
    advice: list[str]  # the latest hints that were accepted
    saved: dict[str, Any] | None  # a checkpoint's fields and the table's fingerprint, until the search ends


_INITIAL_STATE: dict[str, Any] = {"result": {}, "offered": [], "error": None, "advice": [], "saved": None}


class GraphStateRunStore(NullRunStore):
    """The `RunStore` of one search from one pause to the next. It holds only the last checkpoint.

    Args:
        saved_fields: the graph state's `saved`.
        can_pause: if False, no checkpoint is made.
    """

    def __init__(self, saved_fields: dict[str, Any] | None, can_pause: bool) -> None:
        self.checkpoint_period = math.inf if can_pause else None
        self.saved_fields = saved_fields
        self._fingerprint: str | None = None

    def register_table(self, table: Table) -> None:
        if self.checkpoint_period is not None:
            self._fingerprint = compute_fingerprint(table)
        if self.saved_fields is not None and self.saved_fields["fingerprint"] != self._fingerprint:
            raise InputError("The table has changed since the search was paused. Resume it with the original.")

    def load_checkpoint(self, key: str) -> Checkpoint | None:
        """The elapsed time is reset, since the host's time limit applies from each pause to the next."""
        if self.saved_fields is None:
            return None
        return Checkpoint.from_fields(self.saved_fields | {"seconds": 0.0}, "The thread's checkpoint")

    def save_checkpoint(self, key: str, checkpoint: Checkpoint) -> None:
        self.saved_fields = checkpoint.to_fields() | {"fingerprint": self._fingerprint}


def create_discovery_graph(
    toolkit: Toolkit | None = None,
    *,
    rounds: int | None = None,
    pause_every: int | None = None,
    checkpointer: Checkpointer = None,
) -> CompiledStateGraph[Any, Any, DiscoveryInput, DiscoveryOutput]:
    """Create a graph from a table and a target to `result`. Progress goes to the "custom" stream.

    Args:
        toolkit: holds the limits on time, cores and concurrency, and any model or library.
        rounds: the maximum number of rounds in total.
        pause_every: after this many rounds, the graph interrupts with the result so far. This needs a checkpointer.
        checkpointer: by default, that of the graph which this one is part of.
    """
    if pause_every is not None and pause_every < 1:
        raise InputError(f"pause_every must be a positive number of rounds, got {pause_every}.")
    host = toolkit or Toolkit()

    def build_call_arguments(state: _State, store: GraphStateRunStore) -> tuple[Any, ...]:
        table = state["table"]
        workspace, on_progress = get_runtime_context(host.workspace or Workspace())
        if not isinstance(table, str):
            table, workspace = "table", Workspace({"table": table})
        pause_round = None
        if pause_every is not None and not _is_exact(state):
            pause_round = state["result"].get("rounds", 0) + pause_every
        arguments = {
            "table": table,
            "target": state["target"],
            "inputs": state.get("inputs"),
            "hints": state.get("offered") or state["advice"] or state.get("hints"),
            "rounds": min((limit for limit in (pause_round, rounds) if limit is not None), default=None),
            "seed": state.get("seed", 0),
        }
        return discover_equation, workspace, arguments, on_progress, store

    def run_search(state: _State) -> dict[str, Any]:
        store = GraphStateRunStore(state.get("saved"), pause_every is not None)
        try:
            return build_update(state, host.run(*build_call_arguments(state, store)), store)
        except HintError as error:
            return _reject_hints(state, error)

    async def run_search_async(state: _State) -> dict[str, Any]:
        store = GraphStateRunStore(state.get("saved"), pause_every is not None)
        try:
            return build_update(state, await host.arun(*build_call_arguments(state, store)), store)
        except HintError as error:
            return _reject_hints(state, error)

    def build_update(state: _State, reply: Reply, store: GraphStateRunStore) -> dict[str, Any]:
        result = reply.artifact | {"seconds": state["result"].get("seconds", 0) + reply.artifact["seconds"]}
        has_ended = result["stop_reason"] != "rounds" or result["rounds"] == rounds
        hints = state.get("offered") or state["advice"]
        return _INITIAL_STATE | {"result": result, "advice": hints, "saved": None if has_ended else store.saved_fields}

    graph = StateGraph(_State, input_schema=DiscoveryInput, output_schema=DiscoveryOutput)
    graph.add_node("begin", _reset_state)
    graph.add_node("search", RunnableLambda(run_search, run_search_async))
    graph.add_node("review", _request_review)
    graph.add_edge(START, "begin")
    graph.add_edge("begin", "search")
    graph.add_conditional_edges("search", _route_after_search, ["search", "review", END])
    return graph.compile(checkpointer, name="lawsmith").with_config(recursion_limit=sys.maxsize)


def default_graph() -> CompiledStateGraph[Any, Any, DiscoveryInput, DiscoveryOutput]:
    """Create the graph that `langgraph.json` serves. LangGraph's server would fill any parameters of a factory."""
    return create_discovery_graph()


def _reset_state(state: DiscoveryInput) -> dict[str, Any]:
    """A thread that is reused still holds the previous discovery."""
    return dict(_INITIAL_STATE)


def _is_exact(state: _State) -> bool:
    return bool(state["result"].get("verdict") == "exact")


def _route_after_search(state: _State) -> str:
    """An exact law needs no review, though the search still looks for a shorter equivalent form."""
    return END if state["saved"] is None else "search" if _is_exact(state) else "review"


def _reject_hints(state: _State, error: HintError) -> dict[str, Any]:
    """After a pause, ask again, so that a mistyped hint does not lose the search so far."""
    if not state.get("offered"):
        raise error
    return {"offered": [], "error": str(error)}


def _request_review(state: _State) -> Command[Literal["search", "__end__"]]:
    """A separate node, since LangGraph restarts an interrupted node from its first line."""
    error = state["error"]
    while True:
        match interrupt({"result": state["result"], "question": RESUME_INSTRUCTIONS, "error": error}):
            case "stop":
                return Command(goto="__end__", update={"saved": None})
            case "continue":
                return Command(goto="search")
            case {"hints": hints} if _are_valid_hints(hints):
                return Command(goto="search", update={"offered": hints})
            case {"hints": _}:
                error = f"Give the hints as a list of at most {MAX_HINT_COUNT} texts."


def _are_valid_hints(hints: object) -> bool:
    return isinstance(hints, list) and len(hints) <= MAX_HINT_COUNT and all(isinstance(hint, str) for hint in hints)
