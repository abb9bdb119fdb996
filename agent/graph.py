"""The RESTART loop as a graph."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from lawsmith.agent.context import SearchContext
from lawsmith.agent.nodes.analyze import analyze
from lawsmith.agent.nodes.conclude import conclude, get_stop_reason
from lawsmith.agent.nodes.experiment import experiment
from lawsmith.agent.nodes.hypothesize import hypothesize
from lawsmith.agent.nodes.initialise import initialise
from lawsmith.agent.state import SearchState


@cache
def build_graph() -> CompiledStateGraph[SearchState, SearchContext, SearchState, SearchState]:
    graph = StateGraph(SearchState, context_schema=SearchContext)
    for node in (initialise, hypothesize, experiment, analyze, conclude):
        graph.add_node(node.__name__, partial(_run_node, node))

    graph.add_conditional_edges(START, _route_from_start)
    graph.add_conditional_edges("initialise", _route_after_round)
    graph.add_edge("hypothesize", "experiment")
    graph.add_edge("experiment", "analyze")
    graph.add_conditional_edges("analyze", _route_after_round)
    graph.add_edge("conclude", END)

    # Inside a host's graph this one would otherwise inherit the host's checkpointer and recursion limit.
    return graph.compile(checkpointer=False).with_config(recursion_limit=sys.maxsize)


def _run_node(
    node: Callable[[SearchState, SearchContext], SearchState], state: SearchState, runtime: Runtime[SearchContext]
) -> SearchState:
    return node(state, runtime.context)


def _route_from_start(
    state: SearchState, runtime: Runtime[SearchContext]
) -> Literal["initialise", "hypothesize", "conclude"]:
    """A resumed search already has its population."""
    return _route_after_round(state, runtime) if "population" in state else "initialise"


def _route_after_round(state: SearchState, runtime: Runtime[SearchContext]) -> Literal["hypothesize", "conclude"]:
    return "conclude" if get_stop_reason(state, runtime.context) else "hypothesize"
