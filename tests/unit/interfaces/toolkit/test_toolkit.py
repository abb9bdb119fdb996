import asyncio
import json
import os
import runpy
import tempfile
import threading
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.checkpoint.memory import InMemorySaver
from repository import EXAMPLES
from scripted import ScriptedModel, tool_call

import lawsmith
from lawsmith import InputError
from lawsmith.toolkit import Paths, Toolkit, Workspace, discover_equation, search_tools, table_tools

DATA = {"table": "data", "target": "y"}
TIMEOUT_SECONDS = 300  # only a failing test waits this long


def call_tool(toolkit, name, **arguments):
    tool = next(tool for tool in toolkit.get_tools() if tool.name == name)
    return tool.invoke({"type": "tool_call", "name": name, "args": arguments, "id": "1"})


def create_toolkit(table, **limits):
    return Toolkit(workspace=Workspace({"data": table}), **limits)


def create_calling_model(name, **arguments):
    """A model that makes one call, and answers with the tool's reply."""
    return ScriptedModel(
        script=lambda messages: messages[-1].text if messages[-1].type == "tool" else tool_call(name, **arguments)
    )


class ToolExamples:
    @pytest.fixture(
        autouse=True,
        params=[
            ("load_table", {"path": "planets.csv"}),
            ("describe_table", {"table": "data"}),
            ("discover_equation", DATA | {"rounds": 0}),
            ("fit_constants", DATA | {"template": "a*m*v**n"}),
            ("evaluate_nmse", DATA | {"equation": "m*v"}),
            ("solve_subproblem", DATA | {"template": "a*m"}),
            ("search_library", {"expression": "S/(K + S)", "variables": ["S"]}),
        ],
        ids=lambda example: example[0],
    )
    def example(self, request, easy):
        self.name, self.arguments = request.param
        self.toolkit = Toolkit(workspace=Workspace({"data": easy}, Paths(EXAMPLES)))

    @property
    def tool_constructor(self):
        return next(tool for tool in self.toolkit.get_tools() if tool.name == self.name)

    @property
    def tool_invoke_params_example(self):
        return self.arguments


class TestStandardUnit(ToolExamples, ToolsUnitTests):
    pass


class TestStandardIntegration(ToolExamples, ToolsIntegrationTests):
    def test_the_reply_is_short_and_its_artifact_is_json(self):
        reply = call_tool(self.toolkit, self.name, **self.arguments)
        assert reply.status == "success" and len(reply.text) < 1000
        assert json.loads(json.dumps(reply.artifact, allow_nan=False)) == reply.artifact


# In a host


def test_a_host_agent_gets_the_law_and_its_progress(easy):
    agent = create_agent(
        create_calling_model("discover_equation", **DATA), [discover_equation], context_schema=Workspace
    )
    workspace = Workspace({"data": easy})
    events = list(agent.stream({"messages": ["?"]}, context=workspace, stream_mode=["custom", "values"]))
    *_, reply, answer = events[-1][1]["messages"]
    assert answer.text.startswith("result-1: y = 0.5*m*v**2\nThis is kinetic energy.\nVerdict: exact.")
    assert reply.artifact["equation"] == workspace.result("result-1").result.record.equation
    picks = [event["lawsmith"]["pick"]["equation"] for mode, event in events if mode == "custom"]
    assert picks[-1] == "0.5*m*v**2"


async def test_the_loop_inside_is_not_bound_by_the_hosts_graph_nor_shown_to_it(hard):
    class Steps(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, **keywords):
            steps.add(keywords["name"])

    @dataclass
    class Context:
        user: str
        workspace: Workspace

    steps, saver, model = set(), InMemorySaver(), create_calling_model("discover_equation", **DATA, rounds=3)
    agent = create_agent(model, Toolkit(time=1e4).get_tools(), context_schema=Context, checkpointer=saver)
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": 5, "callbacks": [Steps()]}
    stream = agent.astream(
        {"messages": ["?"]}, config, context=Context("a", Workspace({"data": hard})), stream_mode="custom"
    )
    assert [event["lawsmith"]["rounds"] async for event in stream] == [0, 1, 2, 3]
    assert "tools" in steps and "analyze" not in steps
    assert {saved.config["configurable"]["checkpoint_ns"] for saved in saver.list(None)} == {""}


def test_one_user_sees_nothing_of_another(easy):
    toolkit, first, second = Toolkit(), Workspace({"data": easy}), Workspace({"own": easy})

    def run_agent(workspace, name, **arguments):
        agent = create_agent(create_calling_model(name, **arguments), toolkit.get_tools())
        return agent.invoke({"messages": ["?"]}, context={"workspace": workspace})["messages"][-1].text

    assert run_agent(first, "fit_constants", **DATA, template="a*m").startswith("result-1")
    assert run_agent(first, "evaluate_nmse", **DATA, equation="result-1").startswith("NMSE")
    assert run_agent(second, "discover_equation", **DATA) == "There is no table 'data'. The tables are 'own'."
    assert "no result 'result-1'" in run_agent(second, "evaluate_nmse", table="own", target="y", equation="result-1")


def test_a_host_that_gives_no_workspace_is_told_how():
    with pytest.raises(InputError, match="context=Workspace"):
        discover_equation.invoke(DATA)


async def test_sixteen_users_at_once_get_their_serial_results():
    x, noise = np.linspace(1, 5, 24), np.random.default_rng(0).normal(0, 0.05, 24)
    agent = create_agent(
        create_calling_model("discover_equation", **DATA, rounds=0),
        Toolkit(time=1e4, concurrency=16).get_tools(),
    )

    async def run_agent(user):
        workspace = Workspace({"data": {"x": x, "y": (1 + user) * x**2 + noise}})
        state = await agent.ainvoke({"messages": ["?"]}, context=workspace)
        return state["messages"][-2].artifact["front"]

    together = await asyncio.gather(*map(run_agent, range(16)))
    assert together == [await run_agent(user) for user in range(16)]
    assert len({str(front) for front in together}) == 16


class BlockedDiscovery:
    """A discovery that would never end, blocked in its first progress callback until `release` is set."""

    def __init__(self, toolkit, workspace):
        self.started, self.release = threading.Event(), threading.Event()
        self.task = asyncio.create_task(
            toolkit.arun(search_tools.discover_equation, workspace, DATA, self._block_on_progress)
        )

    def _block_on_progress(self, progress):
        self.started.set()
        self.release.wait(TIMEOUT_SECONDS)

    async def wait_until_started(self):
        assert await asyncio.to_thread(self.started.wait, TIMEOUT_SECONDS)
        return self


async def test_discoveries_are_queued_and_cancellation_frees_the_slot(hard):
    toolkit, workspace = Toolkit(time=1e4, concurrency=1), Workspace({"data": hard})
    running = await BlockedDiscovery(toolkit, workspace).wait_until_started()
    waiting = BlockedDiscovery(toolkit, workspace)
    assert "200 rows" in (await toolkit.arun(table_tools.describe_table, workspace, {})).text  # quick tools do not wait
    for discovery in (waiting, running):
        discovery.task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await discovery.task
    running.release.set()
    await toolkit.arun(search_tools.discover_equation, workspace, DATA | {"rounds": 0})
    assert not waiting.started.is_set()
    assert [saved.result.record.stop_reason for saved in workspace.results.values()] == ["rounds"]


async def test_stopping_a_workspace_gives_the_best_so_far_and_spares_others_and_later_calls(hard):
    toolkit, mine, theirs = Toolkit(time=1e4, concurrency=2), Workspace({"data": hard}), Workspace({"data": hard})
    discovery = await BlockedDiscovery(toolkit, mine).wait_until_started()
    mine.stop()
    discovery.release.set()
    assert (await discovery.task).artifact["stop_reason"] == "interrupted"
    reply = await toolkit.arun(search_tools.discover_equation, mine, DATA | {"rounds": 1}, lambda _: theirs.stop())
    assert reply.artifact["stop_reason"] == "rounds"


def test_a_model_cannot_raise_the_limits(hard):
    workspace = Workspace({"data": hard})
    toolkit = Toolkit(time=0.01, jobs=2, workspace=workspace)
    reply = call_tool(toolkit, "discover_equation", **DATA, time=1e6)
    settings = workspace.result("result-1").result.record.settings
    assert (reply.artifact["stop_reason"], settings.time, settings.jobs) == ("time", 0.01, 2)
    assert "allows 0.01 s at most" in reply.text
    for name in ("jobs", "library", "out", "model"):
        assert call_tool(toolkit, "discover_equation", **DATA, **{name: "8"}).text.startswith(f"{name}: Extra inputs")


@pytest.mark.parametrize(
    "limit", [{"time": 0}, {"time": None}, {"jobs": 1.5}, {"concurrency": -1}, {"options": {"out": "x"}}]
)
def test_a_bad_limit_is_refused_at_once(limit):
    with pytest.raises(InputError, match=next(iter(limit))):
        Toolkit(**limit)


def test_the_host_agent_example_runs(capsys):
    example = runpy.run_path(str(EXAMPLES / "host_agent.py"))
    answer = example["ask_agent"](
        create_calling_model("discover_equation", table="planets", target="period_days", rounds=3)
    )
    assert "*distance_AU**1.5\n" in answer
    assert "*distance_AU**1.5\n" in example["call_tool_directly"]()


# The tools


def test_a_fit_is_that_of_the_api_and_its_handle_predicts(easy):
    workspace = Workspace({"data": easy, "double": easy | {"y": 2 * easy["y"]}})
    toolkit = Toolkit(workspace=workspace)
    reply = call_tool(toolkit, "fit_constants", **DATA, template="a*m*v**n", fixed={"n": 2})
    expected = lawsmith.fit(easy, "y", "a*m*v**n", fixed={"n": 2}).to_dict()
    assert {key for key, value in expected.items() if reply.artifact.get(key) != value} <= {"format", "starts"}
    assert workspace.result("result-1").result.predict({"m": [2], "v": [3]}) == pytest.approx([9])
    nmse = call_tool(toolkit, "evaluate_nmse", table="double", target="y", equation="result-1").artifact["nmse"]
    assert nmse == pytest.approx(np.mean(easy["y"] ** 2) / np.var(2 * easy["y"]))


def test_a_subproblem_finds_the_column_that_a_template_lacks(easy):
    artifact = call_tool(create_toolkit(easy), "solve_subproblem", **DATA, template="a*v**2").artifact
    assert artifact["nmse"] > 0.1 and artifact["corrected_nmse"] < 1e-20


def test_hints_reach_the_search(easy):
    workspace = Workspace({"data": easy})
    call_tool(Toolkit(workspace=workspace), "discover_equation", **DATA, hints=["v/(K + v)"])
    assert workspace.result("result-1").result.record.settings.hints == ("v/(K + v)",)


@pytest.mark.parametrize("shared", [False, True])
def test_structures_are_shared_and_written_only_if_the_host_says_so(hard, tmp_path, monkeypatch, shared):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    toolkit, mine = Toolkit(time=1e4, library="library" if shared else None), Workspace({"data": hard})
    toolkit.run(search_tools.discover_equation, mine, DATA | {"rounds": 3 if shared else 10})
    query = {"expression": "sin(w*u*v)", "variables": ["u", "v"]}
    assert toolkit.run(search_tools.search_library, mine, query).artifact["structures"]
    assert bool(toolkit.run(search_tools.search_library, Workspace(), query).artifact["structures"]) == shared
    assert os.listdir() == ["library"] * shared


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("discover_equation", {"table": "data", "target": "Y"}, "Did you mean 'y'?"),
        ("discover_equation", DATA | {"time": -1}, "time: Input should be greater than 0."),
        ("fit_constants", DATA | {"template": "a*M"}, "'M' is not a column. Did you mean 'm'?"),
        ("fit_constants", DATA | {"template": "open('x')"}, "The columns are written m, v, y"),
        ("fit_constants", DATA | {"template": "+".join(f"c{n}*m**{n}" for n in range(13))}, "12 at most"),
        ("evaluate_nmse", DATA | {"equation": "a*m"}, "Give numbers for a"),
        ("load_table", {"path": str(EXAMPLES / "planets.csv")}, "No files may be read"),
        ("describe_table", {"table": str(EXAMPLES / "planets.csv")}, "There is no table"),
    ],
)
def test_an_input_error_is_returned_to_the_llm(easy, name, arguments, message):
    reply = call_tool(create_toolkit(easy), name, **arguments)
    assert reply.status == "error" and message in reply.text


def test_a_table_is_described_without_its_rows():
    toolkit = create_toolkit({"owner": list("ABCDE"), "T (K)": [3, 1, np.nan, 2.5, 2], "y": [5, 4, 3, 2, 1]})
    assert call_tool(toolkit, "describe_table", table="data").text.splitlines() == [
        "Table 'data' has 5 rows.",
        "owner: not numbers",
        "T_K (headed 'T (K)'): 1 to 3, median 2.5, 1 missing",
        "y: 1 to 5, median 3",
    ]
    assert "'E'" not in call_tool(toolkit, "discover_equation", table="data", target="owner").text


def test_a_handle_is_never_reassigned(easy):
    workspace, other = Workspace({"data": easy}), pd.DataFrame(easy)[:5]
    assert [workspace.add_table("data", table) for table in (easy, other, other)] == ["data", "data-2", "data-2"]
    assert len(workspace.table("data").cells) == 100


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("in.csv", "has 1 rows"),
        ("../work/in.csv", "has 1 rows"),
        ("../named.csv", "has 1 rows"),
        ("../out.csv", "not under the working directory"),
        ("../absent.csv", "not under the working directory"),
        ("../work-2/out.csv", "not under the working directory"),
        ("link.csv", "not under the working directory"),
        ("loop/../link.csv", "not under the working directory"),
        (".env", "hidden"),
        ("pipe", "There is no file"),
        ("a\0b", "not a path"),
    ],
)
def test_only_named_files_and_those_under_the_folder_are_read(tmp_path, path, reply):
    for name in ("work/in.csv", "work/.env", "work-2/out.csv", "out.csv", "named.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a,b\n1,2\n")
    folder = tmp_path / "work"
    (folder / "link.csv").symlink_to(tmp_path / "out.csv")
    (folder / "loop").symlink_to("loop")
    if hasattr(os, "mkfifo"):
        os.mkfifo(folder / "pipe")
    workspace = Workspace(paths=Paths(folder, named=[tmp_path / "named.csv"]))
    assert reply in call_tool(Toolkit(workspace=workspace), "load_table", path=path).text
