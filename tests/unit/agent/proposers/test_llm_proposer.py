import itertools
import json
import runpy
import sys
import threading

import numpy as np
import pytest
from langchain_core.messages import AIMessage
from repository import EXAMPLES
from scripted import ScriptedModel, ToollessModel, tool_call

import lawsmith
from lawsmith.agent.llm.proposer_tools import create_proposer_tools
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.solvers import SearchSolver

pytestmark = pytest.mark.usefixtures("without_named_laws")

LAW = "a*x*sin(3.1*t*p) + b*exp(-x*t)/(c + cos(2*p)**2) + d*atan(e*(x - t))*log(p + x)"


def read_transcripts(run_directory):
    return [json.loads(line) for line in (run_directory / "exchanges.jsonl").read_text().splitlines()]


@pytest.fixture
def tools(easy):
    problem = Problem({"m": easy["m"], "v": easy["v"]}, easy["y"])
    return {tool.name: tool for tool in create_proposer_tools(problem, SearchSolver(), seed=0)}


def test_the_tools_take_no_data(tools):
    assert {name: list(tool.args) for name, tool in tools.items()} == {
        "fit_constants": ["template"],
        "solve_subproblem": ["template", "solver"],
        "evaluate_nmse": ["equation"],
    }


def test_the_tools_fit_score_and_correct(tools):
    assert tools["fit_constants"].invoke("a*m*v**n").startswith("y = 0.5*m*v**2\na = 0.5 +/- ")
    assert tools["evaluate_nmse"].invoke("1000*m").splitlines()[0] == "NMSE 100 on 100 rows."
    before, after = (float(line.split()[-1]) for line in tools["solve_subproblem"].invoke("a*m*v").splitlines()[:2])
    assert after < 1e-20 < before


def test_a_correction_that_is_no_better_is_not_offered():
    x, rng = np.linspace(1, 5, 2000), np.random.default_rng(0)
    [_, solve, _] = create_proposer_tools(Problem({"x": x}, 2 * x + rng.normal(0, 0.1, 2000)), SearchSolver(), seed=0)
    assert solve.invoke("a*x").splitlines()[1:] == ["No correction improves it."]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("fit_constants", "import os", "arithmetic and assignments only"),
        ("fit_constants", "+".join(f"c{power}*m**{power}" for power in range(13)), "12 at most"),
        ("evaluate_nmse", "a*m", "Give numbers for a"),
        ("solve_subproblem", "a*log(-m)", "undefined"),
    ],
)
def test_a_tool_tells_the_model_what_was_wrong(tools, name, text, message):
    assert message in tools[name].invoke(text)


def test_a_model_calls_tools_and_its_hypothesis_wins(hard, tmp_path):
    def create_reply(messages):
        turns = [
            tool_call("evaluate_nmse", equation="x"),
            tool_call("solve_subproblem", template="a*x*sin(3.1*t*p)"),
            tool_call("fit_constants", template=LAW),
            AIMessage(f"```python\n{LAW}\n```"),
        ]
        reply = turns[sum(message.type == "tool" for message in messages)]
        reply.usage_metadata = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
        return reply

    record = lawsmith.discover(hard, "y", rounds=1, model=ScriptedModel(script=create_reply), out=tmp_path).record
    assert record.verdict == "exact"
    assert (record.model.replies, record.model.calls, record.model.input_tokens) == (4, 1 + 3 * 4 + 1, 140)
    messages = read_transcripts(tmp_path)[1]["messages"]
    scored, corrected, fitted = (message["text"] for message in messages if message["role"] == "tool")
    assert scored.startswith("NMSE") and "\ng = " in corrected and "\ne = 4 +/- " in fitted
    assert "Equation 1, with loss" in messages[1]["text"]


def test_a_model_without_tools_is_not_offered_them(hard, tmp_path):
    record = lawsmith.discover(hard, "y", rounds=1, model=ToollessModel(script=lambda _: LAW), out=tmp_path).record
    assert record.verdict == "exact"
    assert "tools" not in read_transcripts(tmp_path)[1]["messages"][0]["text"]


@pytest.mark.parametrize("is_artefact", [False, True])
def test_a_model_names_the_structures_or_declines_to(hard, tmp_path, is_artefact):
    proposal = "a*x*sin(3.1*t*p) + exp(-x*t)/(0.3 + cos(2*p)**2)"  # more than the search finds in so few rounds

    def create_reply(messages):
        naming = "Name this structure" in messages[-1].text
        naming_prompts.extend([messages[-1].text] * naming)
        name = "Name: none" if is_artefact else "Name: Beat\nDescription: Two inputs set one phase."
        return name if naming else proposal

    def join_request_threads(progress):
        for thread in threading.enumerate():
            if thread.name == "lawsmith-llm" and thread not in others:
                thread.join()

    model, others, naming_prompts = ScriptedModel(script=create_reply), set(threading.enumerate()), []
    options = {"library": tmp_path, "initialiser": False, "on_progress": join_request_threads}
    record = lawsmith.discover(hard, "y", rounds=5, time=None, model=model, **options).record
    structures = {structure.name: structure for structure in record.structures}
    if is_artefact:
        gains = [gain for structure in structures.values() for gain in structure.stored]
        children = [parse(gain.child, ("x", "t", "p")).text(4) for gain in gains]
        assert "none" not in structures and not any(f"became\n    {child}\n" in naming_prompts[0] for child in children)
    else:
        assert structures["beat"].description == "Two inputs set one phase."


def test_code_in_a_reply_is_refused_unexecuted_and_the_run_continues(hard, tmp_path):
    marker_path = tmp_path / "marker_path"
    replies = itertools.cycle(
        [
            f"```python\nimport os\nos.mkdir({str(marker_path)!r})\nx\n```",
            f"x.__class__.__init__.__globals__['open']({str(marker_path)!r}, 'w')",
            "```python\ndef equation(X, params):\n    while True:\n        pass\n```",
            LAW,
        ]
    )
    record = lawsmith.discover(hard, "y", rounds=1, model=ScriptedModel(script=lambda _: next(replies))).record
    assert record.model.refused == {"forbidden": 3}
    assert record.verdict == "exact"
    assert not marker_path.exists()


def test_a_proposal_with_a_wrong_term_becomes_a_law_that_the_search_misses(hard):
    x, t, p = hard["x"], hard["t"], hard["p"]
    table = hard | {"y": np.exp(-x * t) / (0.3 + np.cos(2 * p) ** 2) + 0.2 * np.log(p + x**2)}
    model = ToollessModel(script=lambda _: "b*exp(-x*t)/(c + cos(2*p)**2) + d*log(p + w*exp(v*x))")
    record = lawsmith.discover(table, "y", rounds=1, model=model).record
    assert (record.verdict, record.model.gains, record.model.refused) == ("exact", 1, {"repeated": 3})
    assert lawsmith.discover(table, "y", rounds=3).verdict == "approximate"


def test_a_wrong_term_in_a_divisor_is_corrected_despite_poles(hard):
    x, t, p = hard["x"], hard["t"], hard["p"]
    table = hard | {"y": x / (t**2 + 3 * np.cos(2 * t * p))}
    model = ToollessModel(script=lambda _: "x/(w*sin(t) + 3*cos(2*t*p))")
    assert lawsmith.discover(table, "y", rounds=1, model=model, initialiser=False).verdict == "exact"


def test_a_useless_model_does_not_change_the_search(hard):
    replies = itertools.cycle(["No proposal.", "a*log(-x)", "a*x"])
    helped = lawsmith.discover(hard, "y", rounds=3, model=ScriptedModel(script=lambda _: next(replies))).record
    assert helped.front == lawsmith.discover(hard, "y", rounds=3).record.front
    assert helped.model.refused["no usable fit"] == 1
    assert any(note.endswith("this result is the search's own.") for note in helped.notes)


def test_a_silent_model_blocks_neither_the_rounds_nor_the_end(hard):
    released = threading.Event()
    try:
        record = lawsmith.discover(hard, "y", time=0.5, model=ScriptedModel(script=lambda _: released.wait() and "x"))
    finally:
        released.set()
    assert (record.record.stop_reason, record.record.model.replies) == ("time", 0)


def test_unfinished_calls_are_counted(hard):
    barrier, released, stop = threading.Barrier(5, timeout=60), threading.Event(), threading.Event()

    def create_reply(_):
        barrier.wait()
        return str(released.wait())

    def on_progress(progress):
        if progress.rounds == 1:
            barrier.wait()
            stop.set()

    model = ScriptedModel(script=create_reply)
    record = lawsmith.discover(hard, "y", time=None, model=model, stop=stop, on_progress=on_progress).record
    released.set()
    assert (record.model.calls, record.model.replies) == (4, 0) and record.model.input_tokens > 0


def test_the_example_needs_no_key(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["with_model.py"])
    runpy.run_path(str(EXAMPLES / "with_model.py"))
    assert "(exact)" in capsys.readouterr().out


def test_a_reply_past_the_limit_is_dropped_unread(hard, tmp_path):
    model = ToollessModel(script=lambda _: "x + " * 100_000)
    result = lawsmith.discover(hard, "y", rounds=1, model=model, out=tmp_path)
    assert list(result.to_dict()["model"]["failures"]) == ["the reply was over the limit of 200,000 characters"]
    assert (tmp_path / "exchanges.jsonl").stat().st_size < 100_000
