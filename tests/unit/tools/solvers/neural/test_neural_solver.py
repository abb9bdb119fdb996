import itertools
import sys

import numpy as np
import pytest
import torch
from scripted import ScriptedModel, tool_call

import lawsmith
from lawsmith.cli import main
from lawsmith.toolkit import Toolkit
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.solvers import solve_subproblem
from lawsmith.tools.solvers.registry import NEURAL_SOLVERS, create_solver

pytestmark = pytest.mark.usefixtures("without_named_laws")

COLUMNS = dict(zip("abc", np.random.default_rng(0).uniform(1, 4, (3, 300)), strict=True))
Y = 2.5 * COLUMNS["a"] * np.sin(COLUMNS["b"]) / COLUMNS["c"]


@pytest.fixture(autouse=True, scope="module")
def _use_one_thread():
    torch.set_num_threads(1)  # the other cores run other tests


@pytest.mark.parametrize("name", NEURAL_SOLVERS)
def test_network_alone_finds_a_law_among_many_columns_in_any_units(name):
    irrelevant = {f"z{index}": column for index, column in enumerate(np.random.default_rng(1).uniform(1, 4, (9, 300)))}
    table = irrelevant | {"a": 1e-12 * COLUMNS["a"], "c": 1e9 * COLUMNS["c"], "y": COLUMNS["a"] / COLUMNS["c"] ** 2}
    result = lawsmith.discover(table, "y", solver=name, rounds=0, named_laws=False)
    assert (result.verdict, result.equation.used_variables) == ("exact", ("a", "c"))


@pytest.mark.parametrize("name", NEURAL_SOLVERS)
def test_network_solves_a_subproblem_deterministically(name):
    f = parse("a/c", tuple(COLUMNS))
    first, second = (solve_subproblem(f, Problem(COLUMNS, Y), create_solver(name), seed=3) for _ in range(2))
    assert np.allclose(first.applied(COLUMNS), Y)
    assert first == second


def test_llm_calls_to_each_network_appear_in_the_graph_stream():
    calls = [
        *(tool_call("solve_subproblem", template="k*a/c", solver=name) for name in NEURAL_SOLVERS),
        tool_call("fit_constants", template="k*a*sin(b)/c"),
        tool_call("evaluate_nmse", equation="2.5*a*sin(b)/c"),
    ]
    conversation_counter = itertools.count()

    def get_reply(messages):
        if "Nothing has been fitted" in messages[-1].text:  # the initial request offers no tools
            return "No idea."
        turn = sum(message.type == "tool" for message in messages)
        return "k*a*sin(b)/c" if turn == len(calls) or (not turn and next(conversation_counter)) else calls[turn]

    noisy = Y + 0.01 * np.random.default_rng(0).normal(size=len(Y))
    graph = lawsmith.create_discovery_graph(Toolkit(options={"model": ScriptedModel(script=get_reply)}), rounds=1)
    events = (
        chunk["lawsmith"]
        for chunk in graph.stream({"table": COLUMNS | {"y": noisy}, "target": "y"}, stream_mode="custom")
    )
    messages = [message for event in events for exchange in event["exchanges"] for message in exchange["messages"]]
    streamed_calls = [call for message in messages for call in message["tool_calls"]]
    assert streamed_calls == [f"{call.tool_calls[0]['name']}({call.tool_calls[0]['args']})" for call in calls]
    results = [message["text"] for message in messages if message["role"] == "tool"]
    for text in results[:2]:
        before, after = (float(line.split()[-1]) for line in text.splitlines()[:2])
        assert after < before / 3
    assert results[2].startswith("y = 2.")
    assert float(results[3].split()[1]) < 1e-3


def test_missing_torch_error_gives_the_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(lawsmith.InputError, match=r"pip install .*\[neural\]"):
        lawsmith.discover(COLUMNS | {"y": Y}, "y", solver="mod-sr")
    assert main(["train", "e2e"]) == 2
    assert "[neural]" in capsys.readouterr().err
