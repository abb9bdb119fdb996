"""A discovery inside your own graph, which pauses so that a person can steer it."""

from typing import Any, TypedDict

import numpy as np
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

import lawsmith
from lawsmith.toolkit import Workspace


class Lab(TypedDict, total=False):
    table: str
    target: str
    result: dict[str, Any]
    summary: str


def write_summary(state: Lab) -> Lab:
    return {"summary": f"{state['target']} = {state['result']['rounded']} ({state['result']['verdict']})"}


lab = StateGraph(Lab)
lab.add_sequence([("discover", lawsmith.create_discovery_graph(pause_every=2)), ("write_summary", write_summary)])
lab.add_edge(START, "discover")
graph = lab.compile(checkpointer=InMemorySaver())

rng = np.random.default_rng(0)
S, E = rng.uniform(0.2, 12, (2, 80))
workspace = Workspace({"assay": {"S": S, "E": E, "v": 3 * E * S / (2 + S) * rng.normal(1, 0.02, 80)}})
thread = {"configurable": {"thread_id": "assay"}}

state = graph.invoke({"table": "assay", "target": "v"}, thread, context=workspace)
for answer in [{"hints": ["S/(K + S)"]}, "stop"]:
    if "__interrupt__" in state:
        print("So far:", state["__interrupt__"][0].value["result"]["rounded"], "- answering", answer)
        state = graph.invoke(Command(resume=answer), thread, context=workspace)
print(state["summary"])
