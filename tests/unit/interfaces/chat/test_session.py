"""The chat agent, against a server that streams what each test scripts."""

import asyncio
import json
import runpy
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from provider import ScriptedReply, serve_script
from repository import EXAMPLES
from scripted import ToollessModel
from streaming import DISCONNECT, create_tool_call, quote_tool_result

from lawsmith import InputError
from lawsmith.agent.proposers.providers import chat_model
from lawsmith.chat import Chat, Thread
from lawsmith.chat.turn import MAX_TOOL_CALLS

pytestmark = pytest.mark.usefixtures("without_named_laws")

FIT_COMMAND = '/fit v "a*S/(K + S)"'


def list_texts(entries, kind):
    return [entry.text for entry in entries if entry.kind == kind]


async def wait_until(condition):
    async with asyncio.timeout(300):
        while not condition():
            await asyncio.sleep(0.01)


async def test_a_suggestion_becomes_a_hint_for_the_search(chat, server):
    server.replies += [
        [create_tool_call("discover_equation", table="enzyme", target="v", hints=["S/(K + S)"])],
        quote_tool_result,
    ]
    entries = await chat.say("Try a saturating term in S")
    assert [entry.kind for entry in entries] == ["user", "tool", "answer"]
    result = chat.thread.workspace.result("result-1").result
    assert (result.verdict, list(result.record.settings.hints)) == ("exact", ["S/(K + S)"])
    assert result.record.rounded in entries[-1].text


async def test_calls_in_one_reply_run_in_order_and_no_row_is_sent(chat, server):
    server.replies += [
        [
            create_tool_call("derive_column", table="enzyme", name="u", expression="1/v"),
            create_tool_call("fit_constants", table="enzyme-2", target="u", template="a + b/S"),
            create_tool_call("plot_result"),
            create_tool_call("predict_target", table="enzyme-2"),
            create_tool_call("export_file", path="rows.csv"),
        ],
        [create_tool_call("load_table", path="chats/enzyme-1/table-1.json")],
        ["Done."],
    ]
    entries = await chat.say("Linearise it")
    assert [entry.state for entry in entries if entry.kind == "tool"][:5] == ["done"] * 5
    sent, table = json.dumps(server.requests), pd.read_csv("enzyme.csv", dtype=str)
    assert not any(cell[:9] in sent for cell in [*table.S, *table.v, "south"])


@pytest.mark.parametrize(
    ("answer", "flagged"),
    [
        ("K is 1.5 and a is 3.00, on 60 rows: see result-1.", None),
        ("At S = 2.5 it is 1.88, or 1.875 x 10^-12 TU, or 187.5%.", None),
        ("At S = 2.5 it is 1.93, with R2 = 0.997.", "1.93, 0.997"),
    ],
)
async def test_numbers_that_no_tool_gave_are_reported(chat, server, answer, flagged):
    await chat.say(FIT_COMMAND)
    server.replies += [[create_tool_call("predict_target", at={"S": 2.5})], [answer]]
    notices = list_texts(await chat.say("And at 2.5?"), "notice")
    assert notices == ([f"The model's own numbers, which no tool gave: {flagged}."] if flagged else [])


async def test_numbers_are_checked_in_an_answer_that_was_cut_off(chat, server):
    server.replies += [["The law is 1862.97 times", ("length",)]]
    assert list_texts(await chat.say("Well?"), "notice")[0].endswith("no tool gave: 1862.97.")


@pytest.mark.parametrize("named", ["{path}?", "'{path}'", '"{path}",', "{escaped}"])
async def test_a_file_elsewhere_is_read_only_once_the_user_names_it(chat, server, tmp_path, named):
    path = tmp_path / ("far.csv" if named == "{path}?" else "far away.csv")
    path.write_text("x,y\n1,2\n2,4\n3,6\n")
    server.replies += [[create_tool_call("load_table", path=str(path))], [f"Shall I read {path}"]] * 3
    for _ in range(2):  # the model's own words name nothing
        assert "has not named it" in list_texts(await chat.say("Look around"), "tool")[0]
    message = f"What's in {named.format(path=path, escaped=str(path).replace(' ', chr(92) + ' '))}"
    assert "has 3 rows" in list_texts(await chat.say(message), "tool")[0]


async def test_tool_calls_are_limited_and_each_has_a_result(chat, server):
    server.replies += [[create_tool_call("describe_table") for _ in range(5)] for _ in range(3)] + [["Yes."]]
    entries = await chat.say("Go")
    assert len(list_texts(entries, "tool")) == MAX_TOOL_CALLS
    assert "stopped after" in entries[-1].text
    await chat.say("Still there?")
    messages = server.requests[-1]["messages"]
    called = [call["id"] for message in messages for call in message.get("tool_calls", [])]
    assert len(called) == 15
    assert called == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


async def test_invalid_calls_are_reported_to_the_llm(chat, server):
    bad = [
        create_tool_call("shell"),
        create_tool_call("fit_constants", table="enzyme"),
        create_tool_call("describe_table", raw_arguments="table=1"),
    ]
    server.replies += [bad, ["Sorry."]]
    assert list_texts(await chat.say("Go"), "answer") == ["Sorry."]
    *_, reply, unknown, incomplete, unreadable = server.requests[-1]["messages"]
    assert "no such tool" in unknown["content"]
    assert "target: Field required" in incomplete["content"]
    assert "not valid JSON" in unreadable["content"]
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in reply["tool_calls"])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (401, "the key is missing or was refused"),
        (503, "the server failed"),
        (["The law ", DISCONNECT], "broke off"),
        ([], "was empty"),
        (["<think>only thoughts</think>"], "was empty"),
        ([create_tool_call("describe_table", raw_arguments='{"table": "enzyme'), ("length",)], "cut off"),
    ],
)
async def test_a_failed_reply_is_reported_and_the_chat_continues(chat, server, reply, expected):
    server.replies += [reply, ["<th", "ink>hm</think>\n", "Here", " again."]]
    entries = await chat.say("Hello")
    assert expected in entries[-1].text
    assert not list_texts(entries, "tool")
    assert list_texts(await chat.say("Hello?"), "answer") == ["Here again."]


async def test_a_server_that_refuses_tools_talks_about_the_user_s_commands(chat, server):
    await chat.say(FIT_COMMAND)
    server.replies += [400, ["K is 1.5."]]
    entries = await chat.say("What is K?")
    assert list_texts(entries, "answer") == ["K is 1.5."]
    assert "type /help" in entries[-1].text
    assert "tools" not in server.requests[-1]
    system, user = server.requests[-1]["messages"]
    assert "/discover" in system["content"]
    assert "K = 1.5" in user["content"]


async def test_a_model_that_can_neither_stream_nor_call_tools_still_answers():
    chat = Chat(ToollessModel(script=lambda messages: "Hello."), Thread.new())
    assert list_texts(await chat.say("Hi"), "answer") == ["Hello."]


@pytest.mark.parametrize("provider", ["anthropic", "ollama"])
async def test_other_providers_call_tools_and_continue_a_resumed_thread(provider):
    call, answer = ScriptedReply(calls=[("describe_table", {"table": "enzyme"})]), "Seen."
    with serve_script(lambda request: answer if request.index else call) as server:
        model, thread = chat_model(f"{provider}:scripted", server.url), Thread.new(["enzyme.csv"])
        assert list_texts(await Chat(model, thread).say("Look"), "answer") == ["Seen."]
        thread.close()
        assert list_texts(await Chat(model, Thread.resume(thread.folder)).say("And?"), "answer") == ["Seen."]
    assert "T_C (headed" in server.requests[-1].text


async def test_a_long_thread_sends_only_its_latest_turns(chat, server):
    server.replies += [["word " * 3000]] * 4
    for number in "1234":
        await chat.say(f"Question {number}")
    asked = [message["content"][-10:] for message in server.requests[-1]["messages"] if message["role"] == "user"]
    assert asked == ["Question 2", "Question 3", "Question 4"]


async def test_an_interrupted_answer_keeps_its_partial_text(chat, server):
    released = threading.Event()
    server.replies += [["So far", released, " and no further."]]
    turn = asyncio.create_task(chat.say("Tell me"))
    await wait_until(lambda: list_texts(chat.thread.entries, "answer"))
    with pytest.raises(InputError, match="still being answered"):
        await chat.say("And another thing")
    chat.interrupt()
    assert [entry.text for entry in await turn] == ["Tell me", "So far", "Stopped."]
    released.set()


@pytest.mark.parametrize(("interrupt_count", "has_result"), [(1, True), (2, False)])
async def test_one_interrupt_keeps_the_best_so_far_and_two_abandon_it(chat, hard, interrupt_count, has_result):
    chat.thread.workspace.add_table("hard", hard)
    turn = asyncio.create_task(chat.say("/discover y"))
    await wait_until(lambda: chat.progress)
    for _ in range(interrupt_count):
        chat.interrupt()
    _, tool, notice = await turn
    assert (tool.text.startswith("result-1: y = "), notice.text, chat.progress) == (has_result, "Stopped.", None)
    after = await chat.say("/discover v table=enzyme inputs=S")  # which has to wait for the first to end
    assert "Verdict: exact" in after[-1].text


async def test_a_resumed_thread_has_its_tables_results_and_messages(chat, server):
    for command in ["/derive u 1/v", "/discover v inputs=S", '/fit v "a*b*S"']:
        await chat.say(command)
    with pytest.raises(InputError, match="open in another chat"):
        Thread.resume(chat.thread.folder)
    chat.thread.close()
    Path("enzyme.csv").rename("moved.csv")

    thread = Thread.resume(chat.thread.folder)
    before, after = chat.thread.workspace, thread.workspace
    assert list(after.tables) == ["enzyme", "enzyme-2"]
    for handle, table in before.tables.items():
        pd.testing.assert_frame_equal(table.cells, after.table(handle).cells, check_exact=True)
    assert [stored.result.to_dict() for stored in after.results.values()] == [
        stored.result.to_dict() for stored in before.results.values()
    ]
    assert (thread.entries, thread.messages) == (chat.thread.entries, chat.thread.messages)
    assert list_texts(await Chat(None, thread).say("/predict S=1.5 result=result-1"), "tool") == [
        "v = 1.5 at S = 1.5.\nUsed result-1, which was fitted to the table 'enzyme-2'."
    ]


@pytest.mark.parametrize(
    ("index", "expected"),
    [('{"format": 99}', "has format 99"), ("[", "damaged"), ('{"format": 1}', "damaged"), (None, "No such file")],
)
def test_a_thread_that_cannot_be_read_is_refused(folder, index, expected):
    if index:
        (folder / "thread.json").write_text(index)
    with pytest.raises(InputError, match=expected):
        Thread.resume(folder)


async def test_a_thread_that_cannot_be_saved_continues(chat):
    Path("chats").write_text("in the way")
    entries = await chat.say(FIT_COMMAND)
    assert "K = 1.5" in entries[1].text
    assert "could not be saved" in entries[2].text


def test_the_chat_example_runs(server, monkeypatch, capsys):
    server.replies += [
        [create_tool_call("discover_equation", table="planets", target="period_days", rounds=2)],
        quote_tool_result,
    ]
    monkeypatch.setattr(sys, "argv", ["chat.py", "openai:scripted", server.url])
    runpy.run_path(EXAMPLES / "chat.py", run_name="__main__")
    out = capsys.readouterr().out
    assert "answer: I found `period_days = 365." in out
    assert "predict_target: period_days = 168" in out  # Ceres takes 1,680 days
