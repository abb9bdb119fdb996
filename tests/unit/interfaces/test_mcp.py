import asyncio
import os
import re
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from mcp import Client, StdioServerParameters
from repository import EXAMPLES

from lawsmith.cli import main
from lawsmith.mcp import create_server
from lawsmith.toolkit import Toolkit, Workspace


async def test_over_stdio_it_lists_the_tools_keeps_to_its_paths_and_can_be_cancelled(tmp_path, easy, hard):
    (directory := tmp_path / "work").mkdir()
    for path, table in [
        (directory / "energy.csv", easy),
        (tmp_path / "hard.csv", hard),
        (tmp_path / "other.csv", easy),
    ]:
        pd.DataFrame(table).to_csv(path, index=False)
    (directory / "link.csv").symlink_to(tmp_path / "other.csv")
    command = ["-m", "lawsmith", "mcp", "../hard.csv", "--time", "1000", "--jobs", "1"]

    server = StdioServerParameters(command=sys.executable, args=command, cwd=directory, env=dict(os.environ))
    async with Client(server, mode="legacy") as client:
        served = {
            tool.name: (tool.description, set(tool.input_schema["properties"])) for tool in await list_tools(client)
        }
        assert served == {tool.name: (tool.description, set(tool.args)) for tool in Toolkit().get_tools()}

        for path, refused in [
            ("energy.csv", False),
            ("../hard.csv", False),
            ("../other.csv", True),
            ("link.csv", True),
        ]:
            assert (await client.call_tool("load_table", {"path": path})).is_error == refused
        assert (await client.call_tool("describe_table")).structured_content["tables"] == ["hard", "energy"]

        started = asyncio.Event()

        async def record_progress(*progress):
            started.set()

        arguments = {"table": "hard", "target": "y"}
        endless = asyncio.create_task(
            client.call_tool("discover_equation", arguments, progress_callback=record_progress)
        )
        await asyncio.wait_for(started.wait(), 300)
        endless.cancel()

        # Discoveries run one at a time, so this one begins only when the cancelled one is over.
        reply = await client.call_tool("discover_equation", {"table": "energy", "target": "y"})
        assert reply.content[0].text.startswith("result-1: y = 0.5*m*v**2\nThis is kinetic energy.\nVerdict: exact.")
        assert reply.structured_content["verdict"] == "exact"
    assert sorted(path.name for path in directory.iterdir()) == ["energy.csv", "link.csv"]


async def list_tools(client):
    return (await client.list_tools()).tools


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("plot", {}, "There is no tool 'plot'"),
        ("discover_equation", {"table": "easy"}, "Name the column to explain"),
        ("discover_equation", {"table": "easy", "target": "Y"}, "Did you mean 'y'?"),
    ],
)
async def test_a_mistake_reaches_the_assistant_as_text(easy, name, arguments, message):
    async with Client(create_server(Toolkit(), Workspace({"easy": easy}))) as client:
        reply = await client.call_tool(name, arguments)
    assert reply.is_error and message in reply.content[0].text


async def test_an_infinite_standard_error_does_not_break_the_client(easy):
    async with Client(create_server(Toolkit(), Workspace({"easy": easy}))) as client:
        reply = await client.call_tool("fit_constants", {"table": "easy", "target": "y", "template": "a*b*m"})
    assert reply.structured_content["constants"]["a"]["stderr"] is None


@pytest.mark.parametrize(("options", "readable"), [([], False), (["--folder", "."], True)])
def test_the_home_directory_is_read_only_if_it_was_chosen(tmp_path, monkeypatch, options, readable):
    (tmp_path / "taxes.csv").write_text("a,b\n1,2\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    replies = []

    async def serve_one_call(toolkit, workspace):
        async with Client(create_server(toolkit, workspace)) as client:
            replies.append(await client.call_tool("load_table", {"path": "taxes.csv"}))

    monkeypatch.setattr("lawsmith.mcp.serve", serve_one_call)
    assert main(["mcp", *options]) == 0
    assert replies[0].is_error != readable


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["absent.csv"], "Cannot read absent.csv"),
        (["--folder", "absent"], "must be a directory"),
        (["--time", "0"], "time"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(capsys, options, message):
    assert main(["mcp", *options]) == 2
    assert message in capsys.readouterr().err


def test_a_missing_extra_gives_its_install_line(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["mcp"]) == 2
    assert 'pip install ".[mcp]"' in capsys.readouterr().err


def test_the_client_example_runs():
    example = EXAMPLES / "mcp_client.py"
    printed = subprocess.check_output([sys.executable, example], text=True)
    assert "Round 0: period_days = " in printed
    assert re.search(r"result-1: period_days = 365\.\d+\*distance_AU\*\*1\.5\n", printed)


async def test_structured_content_holds_the_text_and_only_writing_tools_are_not_read_only(easy, tmp_path):
    table = easy | {"y": easy["y"] + np.random.default_rng(0).normal(0, 0.1, 100)}
    async with Client(create_server(Toolkit(), Workspace({"data": table}))) as client:
        reply = await client.call_tool("discover_equation", {"table": "data", "target": "y", "rounds": 0})
        assert [tool.name for tool in await list_tools(client) if not tool.annotations.read_only_hint] == [
            "report_result"
        ]
    assert reply.structured_content["summary"] == reply.content[0].text and "±" in reply.content[0].text
    async with Client(create_server(Toolkit(library=tmp_path), Workspace())) as client:
        assert sum(not tool.annotations.read_only_hint for tool in await list_tools(client)) == 2


async def test_progress_increases_across_the_searches_of_a_study(hard):
    values = []

    async def record_progress(progress, total, message):
        values.append(progress)

    async with Client(create_server(Toolkit(), Workspace({"data": hard | {"z": hard["y"] + 1}}))) as client:
        arguments = {"table": "data", "target": "y, z", "inputs": ["x", "t"], "rounds": 1}
        await client.call_tool("discover_equation", arguments, progress_callback=record_progress)
    assert len(values) >= 3 and values == sorted(set(values))


async def test_waiting_for_compilation_counts_against_the_time_limit(easy, monkeypatch):
    compiled = threading.Event()
    monkeypatch.setattr("lawsmith.toolkit.toolkit.ensure_kernels", compiled.wait)
    workspace = Workspace({"data": easy})
    async with Client(create_server(Toolkit(time=0.05, concurrency=1), workspace)) as client:
        calls = [client.call_tool("discover_equation", {"table": "data", "target": "y"}) for _ in range(2)]
        replies = await asyncio.gather(*calls)  # one waits for compilation, and the other is queued behind it
    compiled.set()
    assert all(reply.is_error and "Call it again" in reply.content[0].text for reply in replies)
    assert not workspace.results


async def test_a_shared_plot_is_sent_as_an_image(easy):
    async with Client(create_server(Toolkit(share_plots=True), Workspace({"data": easy}))) as client:
        await client.call_tool("fit_constants", {"table": "data", "target": "y", "template": "a*m*v"})
        reply = await client.call_tool("plot_result")
    assert [block.type for block in reply.content] == ["text", "image"] and "png" not in reply.structured_content
