import json
import pkgutil
import runpy
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from repository import ROOT

import lawsmith
from lawsmith.toolkit import Workspace

pytestmark = pytest.mark.usefixtures("without_named_laws")

THREAD_CONFIG = {"configurable": {"thread_id": "1"}}
GRAPH_INPUT = {"table": "hard", "target": "y"}
LAW = "a*x*sin(3.1*t*p) + exp(-x*t)/(b + cos(2*p)**2) + atan(4*(x - t))*log(p + x)"


def get_paused_result(state):
    return state["__interrupt__"][0].value["result"]


def test_the_served_graph_takes_plain_json_and_never_a_path(easy):
    graph = pkgutil.resolve_name(json.loads((ROOT / "langgraph.json").read_text())["graphs"]["lawsmith"])()
    state = graph.invoke({"table": {name: column.tolist() for name, column in easy.items()}, "target": "y"})
    assert json.loads(json.dumps(state))["result"]["rounded"] == "0.5*m*v**2"
    with pytest.raises(lawsmith.InputError, match="no table"):
        graph.invoke({"table": str(ROOT / "examples/planets.csv"), "target": "y"})


async def test_inside_a_host_it_streams_each_round_and_gives_the_result_of_discover(hard):
    host = StateGraph(TypedDict("Host", {"table": str, "target": str, "result": dict})).add_node(
        "inner", lawsmith.create_discovery_graph(rounds=2)
    )
    graph = host.add_edge(START, "inner").compile(checkpointer=InMemorySaver())
    stream = graph.astream(
        GRAPH_INPUT, THREAD_CONFIG, context=Workspace({"hard": hard}), stream_mode="custom", subgraphs=True
    )
    assert [event["lawsmith"]["rounds"] async for _, event in stream] == [0, 1, 2]
    result = (await graph.aget_state(THREAD_CONFIG)).values["result"]
    assert result["equation"] == lawsmith.discover(hard, "y", rounds=2).record.equation


def test_a_pause_persists_in_the_checkpointer_and_accepts_a_hint(hard, tmp_path):
    def invoke_graph(graph_input):
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            graph = lawsmith.create_discovery_graph(pause_every=1, checkpointer=saver)
            return graph.invoke(graph_input, THREAD_CONFIG, context=Workspace({"hard": hard}))

    first = get_paused_result(invoke_graph(GRAPH_INPUT))
    assert get_paused_result(invoke_graph(Command(resume="what?"))) == first
    rejection = invoke_graph(Command(resume={"hints": ["a*x + ("]}))["__interrupt__"][0].value
    assert (rejection["result"], "a*x + (" in rejection["error"]) == (first, True)
    second = get_paused_result(invoke_graph(Command(resume="continue")))
    assert (first["rounds"], second["rounds"]) == (1, 2)
    assert second["front"] == lawsmith.discover(hard, "y", rounds=2).to_dict()["front"]
    last = invoke_graph(Command(resume={"hints": [LAW]}))
    assert ("__interrupt__" in last, last["result"]["verdict"]) == (False, "exact")
    assert (tmp_path / "threads.db").stat().st_size < 1e7
    assert get_paused_result(invoke_graph(GRAPH_INPUT))["equation"] == first["equation"]
    assert "__interrupt__" not in invoke_graph(Command(resume="stop"))


def test_a_paused_graph_rejects_a_changed_table(hard):
    graph = lawsmith.create_discovery_graph(pause_every=1, checkpointer=InMemorySaver())
    graph.invoke(GRAPH_INPUT, THREAD_CONFIG, context=Workspace({"hard": hard}))
    with pytest.raises(lawsmith.InputError, match="changed"):
        graph.invoke(Command(resume="continue"), THREAD_CONFIG, context=Workspace({"hard": hard | {"y": -hard["y"]}}))


def test_start_from_supplies_initial_equations(hard):
    law = LAW.replace("a*x", "2.1*x").replace("b +", "0.31 +")
    assert lawsmith.discover(hard, "y", rounds=0, start_from=[law]).verdict == "exact"
    with pytest.raises(lawsmith.InputError, match="hint"):
        lawsmith.discover(hard, "y", start_from=[LAW])


def test_the_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples/subgraph.py"))
    assert capsys.readouterr().out.endswith("(supported)\n")
