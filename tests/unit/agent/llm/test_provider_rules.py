"""Each provider's rules, enforced by a loopback server and met through the provider's real client."""

import base64
import hashlib
import json
import threading
from dataclasses import replace

import pytest
from provider import HttpError, ScriptedReply, serve_script
from scripted import ScriptedModel, tool_call

import lawsmith
from lawsmith.agent.proposers.providers import PROVIDERS, chat_model
from lawsmith.chat import Chat, Thread
from lawsmith.toolkit import Toolkit

pytestmark = pytest.mark.usefixtures("without_named_laws")

LAW = "a*x*sin(3.1*t*p) + b*exp(-x*t)/(c + cos(2*p)**2) + d*atan(e*(x - t))*log(p + x)"
KEY = "hunter-two"
SCORE_CALL = ScriptedReply(calls=[("evaluate_nmse", {"equation": "x"})])
DESCRIBE_CALL = ScriptedReply(calls=[("describe_table", {})])


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("LAB_SERVER", KEY)
    monkeypatch.chdir(tmp_path)


def discover_once(table, model, base_url=None, **options):
    """Run one round, in which the budget allows the initial request, and one with two calls."""
    options = {"rounds": 1, "time": None, "initialiser": False, "analysis": False, "max_calls": 3} | options
    return lawsmith.discover(table, "y", model=model, base_url=base_url, jobs=1, named_laws=False, **options).record


def create_chat(model, server, table=None, options=None):
    thread = Thread.new()
    if table is not None:
        thread.workspace.add_table("data", table)
    return Chat(chat_model(model if ":" in model else f"{model}:scripted", server.url, options, retries=0), thread)


def list_texts(entries, kind):
    return [entry.text for entry in entries if entry.kind == kind]


async def test_anthropic_s_signed_thinking_survives_new_tables_and_trimming(easy):
    def sign_prefix(body, message_count):
        prefix = [body["system"], body["tools"], body["messages"][:message_count]]
        return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()

    def create_reply(request):
        messages = request.body["messages"]
        for index, message in enumerate(messages):
            signatures = [block["signature"] for block in message["content"] if "signature" in block]
            if any(signature != sign_prefix(request.body, index) for signature in signatures):
                return HttpError(400, "Invalid `signature` in `thinking` block")
        signed = ScriptedReply(thinking="Hm.", signature=sign_prefix(request.body, len(messages)))
        if "tool_result" not in json.dumps(messages[-1]):
            arguments = {"table": "data", "name": f"u{request.index}", "expression": "m*v"}
            return replace(signed, calls=[("derive_column", arguments)])
        if messages[-2]["content"][0]["type"] != "thinking":
            return HttpError(400, "The last assistant message must start with its thinking block")
        return replace(signed, text="word " * 3000)

    with serve_script(create_reply) as server:
        chat = create_chat("anthropic", server, easy)
        for number in range(1, 5):
            entries = await chat.say(f"Question {number}")
            assert [entry.kind for entry in entries] == ["user", "tool", "answer"]
    assert len({json.dumps(request.body["system"]) for request in server.requests}) == 1
    assert "Question 1" not in server.requests[-1].text and "data-4" in server.requests[-1].text


def test_openai_s_own_host_gets_the_responses_api(hard, monkeypatch):
    def create_reply(request):
        if not request.path.endswith("/responses") or {"use_responses_api", "max_tokens"} & request.body.keys():
            return HttpError(400, "Function tools are not supported in /v1/chat/completions")
        return f"```\n{LAW}\n```" if "function_call_output" in request.text else SCORE_CALL

    with serve_script(create_reply) as server:
        monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], api_url=server.url, url_variables=()))
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        record = discover_once(hard, "openai:scripted")
    assert (record.verdict, record.model.tools, record.model.calls) == ("exact", True, 3)
    assert server.requests[0].body["store"] is False


@pytest.mark.parametrize(("options", "path"), [({}, "/chat/completions"), ({"use_responses_api": True}, "/responses")])
def test_a_compatible_server_gets_chat_completions_unless_the_option_is_set(options, path):
    with serve_script(lambda _: "Hello.") as server:
        assert chat_model("openai:gpt-5-codex", server.url, options).invoke("Hello").text == "Hello."
    assert server.requests[0].path == path and "use_responses_api" not in server.requests[0].body


async def test_ollama_receives_a_type_for_every_parameter_and_may_send_a_string_for_a_list(easy, hard):
    arguments = {"table": "data", "target": "y", "inputs": "m, v", "hints": '["m*v"]', "rounds": "0", "seed": None}
    call = ScriptedReply(calls=[("discover_equation", arguments)])
    with serve_script(lambda request: "Done." if request.index else call) as server:
        chat = create_chat("ollama", server, easy)
        await chat.say("Find the law")
        discover_once(hard, "ollama:scripted", server.url)
    settings = chat.thread.workspace.result().result.record.settings
    assert (settings.given["inputs"], list(settings.hints)) == (["m", "v"], ["m*v"])
    tools = [tool["function"] for request in server.requests for tool in request.body["tools"]]
    parameters = [parameter for tool in tools for parameter in tool["parameters"]["properties"].values()]
    assert len(parameters) > 60 and all(isinstance(parameter.get("type"), str) for parameter in parameters)


def test_gemini_s_native_client_returns_the_thought_signature(hard):
    signature = base64.b64encode(b"signed").decode()

    def create_reply(request):
        if "functionResponse" not in request.text:
            return replace(SCORE_CALL, signature=signature)
        return LAW if signature in request.text else HttpError(400, {"message": "missing a thought_signature"})

    with serve_script(create_reply) as server:
        record = discover_once(hard, "google_genai:gemini-3-pro", server.url)
    assert (record.verdict, record.model.tools, record.model.calls) == ("exact", True, 3)


@pytest.mark.parametrize(
    ("model", "options"), [("openai:scripted", {"use_responses_api": True}), ("google_genai:gemini-3-pro", {})]
)
async def test_the_chat_streams_tool_calls_from_the_responses_api_and_gemini(easy, model, options):
    signature = base64.b64encode(b"signed").decode()

    def create_reply(request):
        assert request.is_streamed
        if "100 rows of m, v" not in request.text.partition("</workspace>")[2]:
            return replace(DESCRIBE_CALL, signature=signature)
        is_signed = model.startswith("openai") or signature in request.text
        return "One table." if is_signed else HttpError(400, {"message": "missing a thought_signature"})

    with serve_script(create_reply) as server:
        entries = await create_chat(model, server, easy, options).say("What is loaded?")
    assert [entry.kind for entry in entries] == ["user", "tool", "answer"] and entries[-1].text == "One table."


def reject_tool_results(first_reply, answer):
    def create_reply(request):
        if any(message["role"] == "tool" for message in request.body["messages"]):
            return HttpError(400, {"message": "Function call is missing a thought_signature in functionCall parts."})
        if "Nothing has been fitted" in request.text:
            return "No idea."
        return first_reply if request.body.get("tools") else answer

    return create_reply


def test_the_search_continues_without_tools_if_the_second_tool_turn_is_rejected(hard):
    with serve_script(reject_tool_results(SCORE_CALL, LAW)) as server:
        record = discover_once(hard, "openai:scripted", server.url, max_calls=4)
    assert (record.verdict, record.model.tools, record.model.failures) == ("exact", False, {})


async def test_the_chat_continues_without_tools_if_the_second_tool_turn_is_rejected(easy):
    with serve_script(reject_tool_results(DESCRIBE_CALL, "One table.")) as server:
        entries = await create_chat("openai", server, easy).say("What is loaded?")
    assert list_texts(entries, "answer") == ["One table."] and "thought_signature" in entries[-1].text
    assert "The tool describe_table gave" in server.requests[-1].text


REJECTIONS = [
    ("openai", 400, {"message": f"Unsupported value: 'temperature' for {KEY}"}, "Unsupported value: 'temperature'"),
    ("openai", 429, {"message": "You exceeded your quota", "code": "insufficient_quota"}, "no credit"),
    ("anthropic", 400, {"message": f"Your credit balance is too low for sk-ant-{KEY}"}, "no credit"),
    ("ollama", 404, f"model 'scripted' not found for {KEY}", "model 'scripted' not found"),
]


@pytest.mark.parametrize(("provider", "status", "error", "cause"), REJECTIONS)
async def test_a_rejection_is_reported_at_once_with_its_cause_and_without_the_key(hard, provider, status, error, cause):
    with serve_script(lambda _: HttpError(status, error)) as server:
        with pytest.raises(lawsmith.InputError, match=cause) as raised:
            discover_once(hard, f"{provider}:scripted", server.url, api_key_env="LAB_SERVER")
        [notice] = list_texts(await create_chat(provider, server).say("Hello"), "notice")
    assert cause in notice and KEY not in f"{raised.value}{notice}"
    assert len(server.requests) == len({request.text for request in server.requests}) <= 3


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_refusal_is_reported_as_one_and_not_retried(hard, provider):
    with serve_script(lambda _: ScriptedReply(is_refusal=True)) as server:
        assert discover_once(hard, f"{provider}:scripted", server.url).model.refused == {"declined": 3}
        [notice] = list_texts(await create_chat(provider, server).say("Hello"), "notice")
    assert "declined" in notice and len(server.requests) == len({request.text for request in server.requests}) == 4


@pytest.mark.parametrize(
    ("provider", "options"), [*((provider, {}) for provider in PROVIDERS), ("openai", {"use_responses_api": True})]
)
async def test_no_call_is_run_from_a_stream_that_ends_early(easy, provider, options):
    arguments = {"table": "data"} if provider in ("ollama", "google_genai") else '{"table": "da'
    with serve_script(
        lambda _: ScriptedReply(calls=[("describe_table", arguments)], omits_finish_signal=True)
    ) as server:
        entries = await create_chat(provider, server, easy, options).say("Describe it")
    assert [entry.kind for entry in entries] == ["user", "notice"] and "broke off" in entries[-1].text


def test_a_template_passed_to_a_tool_is_used_even_if_the_answer_never_arrives(hard):
    tool_has_run, released = threading.Event(), threading.Event()

    def create_reply(messages):
        if messages[-1].type != "tool":
            return tool_call("fit_constants", template=LAW)
        tool_has_run.set()
        return str(released.wait())

    def wait_for_tool(progress):
        assert progress.rounds == 0 or tool_has_run.wait(300)

    record = discover_once(hard, ScriptedModel(script=create_reply), rounds=None, on_progress=wait_for_tool)
    released.set()
    assert (record.verdict, record.model.replies, record.model.gains) == (
        "exact",
        1,
        1,
    )  # only the initial request was answered
    assert any("the run ended before the reply could be used" in note for note in record.notes)


def test_an_answer_is_requested_when_no_time_remains_for_another_tool_turn(hard, monkeypatch):
    monkeypatch.setattr("lawsmith.agent.llm.request.CALL_DURATION_MARGIN", 1e12)  # as if each call were very slow

    def create_reply(messages):
        return LAW if "Give your answer now" in messages[-1].text else tool_call("evaluate_nmse", equation="x")

    record = discover_once(hard, ScriptedModel(script=create_reply), time=1000, max_calls=100)
    assert (record.verdict, record.model.calls) == ("exact", 1 + 3 * 2 + 1)


@pytest.mark.parametrize(("provider", "share_plots"), [("openai", False), ("openai", True), ("anthropic", True)])
async def test_a_plot_reaches_the_model_only_if_it_is_shared_and_only_in_its_turn(easy, provider, share_plots):
    call = ScriptedReply(calls=[("scatter_columns", {"table": "data", "x": "m", "y": "y"})])
    with serve_script(lambda request: "It rises." if request.index else call) as server:
        chat = create_chat(provider, server, easy)
        chat.toolkit = Toolkit(share_plots=share_plots)
        await chat.say("Look at it")
        await chat.say("Thanks")
    assert ["image/png" in request.text for request in server.requests] == [False, share_plots, False]
