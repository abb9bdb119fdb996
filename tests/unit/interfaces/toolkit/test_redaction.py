"""No interface gives an LLM the rows, the first line or the labels of a file unless the user allows it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mcp import Client
from scripted import ScriptedModel, tool_call

import lawsmith
from lawsmith.chat import Chat, Thread
from lawsmith.mcp import create_server
from lawsmith.toolkit import Paths, Toolkit, Workspace
from lawsmith.toolkit.equation_tools import fit_constants

PRIVATE_WORDS = ["Ada", "Brien", "Curie", "memo"]
GROUPED = {"table": "patients", "target": "y", "group": "patient", "inputs": ["x"], "rounds": 0}
CALLS = [
    ("load_table", {"path": "patients.csv"}),
    ("discover_equation", GROUPED),
    ("predict_target", {"at": {"x": 2, "patient": "patient #2"}}),
    ("predict_target", {"at": {"x": 2, "patient": "nobody"}}),
    ("predict_target", {"table": "patients"}),
    ("discover_equation", {"table": "patients", "target": "y", "inputs": ["x", "patient"], "rounds": 0}),
    ("discover_equation", {"table": "patients", "target": "patient"}),
    ("discover_equation", {"table": "patients", "target": "comment"}),
    ("fit_constants", {"table": "patients", "target": "y", "template": "a*x + b*x*patient_level2"}),
    ("fit_constants", {"table": "patients", "target": "y", "template": "a*patient"}),
    ("evaluate_nmse", {"table": "patients", "target": "y", "equation": "x*comment"}),
    ("solve_subproblem", {"table": "patients", "target": "y", "template": "a*patient_level2"}),
    ("search_library", {"expression": "u*v", "variables": ["u", "v"]}),
]


@pytest.fixture(autouse=True)
def patients(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).uniform(1, 5, 45)
    columns = {"patient": ["Ada", "O'Brien", "M. Curie"] * 15, "x": x, "y": np.tile([2.0, 3.0, 5.0], 15) * x}
    columns["comment"] = [f"memo {index}, {'long ' * 12}" for index in range(45)]
    pd.DataFrame(columns).to_csv("patients.csv", index=False)


def find_private_words(text):
    return [word for word in PRIVATE_WORDS if word in text]


def call_tool(toolkit, name, arguments):
    [tool] = [tool for tool in toolkit.get_tools() if tool.name == name]
    return tool.invoke({"type": "tool_call", "name": name, "args": arguments, "id": "1"})


async def test_neither_form_of_an_mcp_reply_holds_a_label_and_aliases_work_as_arguments():
    async with Client(create_server(Toolkit(), Workspace(paths=Paths(".")))) as client:
        replies = [await client.call_tool(name, arguments) for name, arguments in CALLS]
    for reply in replies:
        assert not find_private_words(reply.model_dump_json()), reply
    assert "'patient #3': y = 5*x" in replies[1].content[0].text
    assert replies[2].structured_content["value"] == pytest.approx(6)
    assert all("patient_level2" in replies[index].structured_content["equation"] for index in (8, 11))


@pytest.mark.parametrize(
    ("permission", "shows_labels"),
    [({}, False), ({"share_labels": True}, True), ({"options": {"share_rows": 3}}, True)],
)
def test_a_langchain_tool_shows_labels_only_with_permission_and_its_artifact_always(permission, shows_labels):
    toolkit = Toolkit(workspace=Workspace({"patients": "patients.csv"}), **permission)
    reply = call_tool(toolkit, "discover_equation", GROUPED)
    assert bool(find_private_words(reply.text)) == shows_labels
    assert "O'Brien" in json.dumps(reply.artifact)


def test_numeric_labels_are_replaced_too():
    table = pd.read_csv("patients.csv").assign(patient=[90210, 60614, 10027] * 15)
    text = call_tool(Toolkit(workspace=Workspace({"patients": table})), "discover_equation", GROUPED).text
    assert "'patient #1': y = 2*x" in text and "60614" not in text


async def test_the_chat_shows_labels_to_the_user_and_not_to_the_llm():
    received = []

    def create_reply(messages):
        received.extend(message.text for message in messages)
        return "Done." if messages[-1].type == "tool" else tool_call("filter_rows", **filter_arguments)

    filter_arguments = {"table": "patients", "condition": "patient == 'patient #2'"}
    chat = Chat(ScriptedModel(script=create_reply), Thread.new(["patients.csv"]))
    assert "O'Brien" in (await chat.say("/discover y group=patient inputs=x rounds=0"))[-1].text
    assert "patient_Ada" in (await chat.say("/fit y a*x + b*x*patient_Ada"))[-1].text
    await chat.say("Keep the second one")
    assert set(chat.thread.workspace.table("patients-2").cells.patient) == {"O'Brien"}
    assert not find_private_words(" ".join(received))


def test_the_proposer_of_a_grouped_search_receives_no_label():
    received = []
    model = ScriptedModel(script=lambda messages: received.extend(message.text for message in messages) or "a*x")
    lawsmith.discover("patients.csv", "y", group="patient", inputs=["x"], rounds=1, initialiser=False, model=model)
    assert received and not find_private_words(" ".join(received))


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("token.txt", "Ada's password is swordfish\n"),
        ("letter.txt", "Dear Ada, the code is\nroom 12 on floor two\nsee you there at noon\n"),
        ("settings.ini", "user=Ada\nport=8080\nretries=3\ntimeout=30\n"),
        ("accounts.csv", "Ada,swordfish\nCurie,radium\nBrien,clover\nmemo,none\n"),
        ("pin.csv", "Ada,swordfish,pin\nCurie,radium,1234\n"),
        ("account.json", '{"Ada": "swordfish"}'),
        ("flawed.csv", "Ada's notes\nx,y\n1,2\n2,4\n3,\"Curie\n"),
        ("titled.csv", "Measured on Ada\n# Curie says so\nx,y\n1,2\n2,4\n3,6\nmemo\n"),
    ],
)
def test_load_table_reveals_no_line_of_a_file(name, contents):
    Path(name).write_text(contents)
    toolkit = Toolkit(workspace=Workspace(paths=Paths(".")))
    replies = [call_tool(toolkit, "load_table", {"path": name}), call_tool(toolkit, "describe_table", {})]
    assert not find_private_words(" ".join(reply.text for reply in replies))


def test_the_range_of_one_or_two_rows_is_not_given():
    Path("points.csv").write_text("x,y\n123,456\n")
    reply = call_tool(Toolkit(workspace=Workspace(paths=Paths("."))), "load_table", {"path": "points.csv"})
    assert reply.status == "success" and "123" not in f"{reply.text}{reply.artifact}"


def test_labels_in_the_names_of_per_group_constants_and_quantities_are_aliased():
    x, site = np.tile(np.arange(1.0, 7), 2), np.repeat(["north", "south"], 6)
    workspace = Workspace(
        {"data": {"site": site, "x": x, "y": np.where(site == "north", 2, 6) * x + np.sin(9 * x) / 50}}
    )
    arguments = {"table": "data", "target": "y", "template": "k*x", "group": "site"}
    quantities = {"ratio": "k[site #2]/k[site #1]", "double": "2*k"}
    toolkit = Toolkit()
    text, artifact = toolkit.run(fit_constants, workspace, arguments | {"quantities": quantities})
    assert artifact["quantities"]["ratio"]["value"] == pytest.approx(3, rel=0.01) and "double[site #1]" in text
    assert "north" not in text + json.dumps(toolkit.redact_value(artifact, workspace))
