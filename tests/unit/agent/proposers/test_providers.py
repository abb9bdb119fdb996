"""The providers' real clients, over HTTP, against a scripted server."""

import json
import logging
import os
import subprocess
import sys
import threading

import pandas as pd
import pytest
from provider import DISCONNECT, NO_RESPONSE, HttpError, RawBody, ScriptedReply, serve_script

import lawsmith
from lawsmith.agent.llm import connection
from lawsmith.agent.option_parsing import parse_model_options
from lawsmith.agent.proposers.providers import chat_model

pytestmark = pytest.mark.usefixtures("without_named_laws")

KEY = "sk-example-0123456789"
KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "ollama": "OLLAMA_API_KEY"}
LAW = "a*x*sin(3.1*t*p) + b*exp(-x*t)/(c + cos(2*p)**2) + d*atan(e*(x - t))*log(p + x)"
USELESS_REPLY = "I cannot tell."


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for variable in (*KEY_VARIABLES.values(), "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(connection, "RETRY_DELAYS_SECONDS", (0.0,) * len(connection.RETRY_DELAYS_SECONDS))


@pytest.fixture(params=KEY_VARIABLES)
def provider(request):
    return request.param


@pytest.fixture
def run_round(provider, hard):
    """Run one round against a scripted server, and return the record and the server's requests."""

    def run_round(create_reply, table=hard, **options):
        options = {"rounds": 1, "time": None, "initialiser": False, "analysis": False, "jobs": 1} | options
        with serve_script(create_reply) as server:
            result = lawsmith.discover(
                table, "y", model=f"{provider}:scripted", base_url=server.url, named_laws=False, **options
            )
        return result.record, server.requests

    return run_round


def reply_in_order(*replies, then=USELESS_REPLY):
    return lambda request: replies[request.index] if request.index < len(replies) else then


def reply_once_with_tools(reply, then=USELESS_REPLY):
    """Give `reply` to the first request that offers tools, whichever of the concurrent ones that is."""
    replies = iter([reply])
    return lambda request: next(replies, then) if request.body.get("tools") else then


def test_a_model_thinks_calls_a_tool_and_gives_the_law_with_no_key(run_round, provider):
    call_tool = reply_once_with_tools(ScriptedReply(calls=[("fit_constants", {"template": LAW})], thinking="Hm."))

    def create_reply(request):
        if "e = 4 +/-" in request.text:
            return ScriptedReply(f"```\n{LAW}\n```", thinking="Perhaps\n```\nx\n```")
        return call_tool(request)

    record, requests = run_round(create_reply)
    model = record.model
    assert (record.verdict, model.name, model.gains, model.tools) == ("exact", f"{provider}:scripted", 1, True)
    assert (model.calls, model.input_tokens, model.output_tokens, len(requests)) == (6, 600, 60, 6)


@pytest.mark.parametrize("provider", ["openai"])
def test_samples_are_requested_concurrently_with_different_prompts_and_no_rows(run_round, hard):
    barrier = threading.Barrier(4, timeout=60)
    record, requests = run_round(
        lambda request: str(request.index < 4 and barrier.wait()),
        about="A stirred tank.",
        descriptions={"t": "time, in s"},
    )
    assert record.model.replies == len({request.text for request in requests[:4]}) == 4
    assert "A stirred tank." in requests[0].text and "t: time, in s" in requests[0].text
    assert not any(f"{value:.6g}" in requests[0].text for value in hard["y"])


def test_options_reach_the_request(run_round, provider):
    options = {"temperature": 0.3, "seed": 7, "top_k": 5, "max_tokens": 99}
    body = run_round(reply_in_order(), model_options=options)[1][0].body
    sent = body["options"] | {"max_tokens": body["options"]["num_predict"]} if provider == "ollama" else body
    assert sent.items() >= options.items()


def test_a_server_that_refuses_tools_gets_a_function_to_complete(run_round):
    def create_reply(request):
        if request.body.get("tools"):
            return HttpError(400, "does not support tools")
        return f"    a, b, c, d, e = params[:5]\n    return {LAW}"

    record, requests = run_round(create_reply)
    assert (record.verdict, record.model.tools, record.model.failures) == ("exact", False, {})
    completion = next(request for request in requests if "Complete the last function" in request.text)
    assert "def equation_v0(x, t, p, params):" in completion.text and len(completion.body["messages"]) == 1


def test_bad_replies_are_counted_by_cause(run_round):
    cut = ScriptedReply("a*x + b", is_truncated=True)
    record, _ = run_round(reply_in_order(ScriptedReply(), cut, "```\na*(x +\n```", "Unknown"))
    assert record.model.refused == {"empty": 1, "cut off": 1, "syntax": 1, "no input": 1}


def test_invalid_tool_calls_are_reported_to_the_llm(run_round, provider):
    calls = [("fit_constants", {"formula": 3}), ("run_python", {}), ("evaluate_nmse", {"equation": "x +"})]
    calls += [("evaluate_nmse", {"equation": "x"})] * 2
    not_json = [("fit_constants", '{"template": ')] * (provider == "openai")  # the others send objects, not text
    record, requests = run_round(reply_once_with_tools(ScriptedReply(calls=calls + not_json)))
    longest_prompt = max((request.text for request in requests), key=len)
    expected = ["Give template as a string", "no such tool", "does not parse", "NMSE", "too many calls at once"]
    assert all(text in longest_prompt for text in expected + ["not valid JSON"] * len(not_json))
    assert (record.model.replies, record.model.failures) == (4, {})


@pytest.mark.parametrize("provider", ["openai"])
def test_tool_turns_are_limited(run_round):
    record, requests = run_round(lambda _: ScriptedReply(calls=[("evaluate_nmse", {"equation": "x"})]))
    assert (record.model.refused, len(requests)) == ({"empty": 1, "too many tool calls": 3}, 1 + 3 * 5 + 1)
    assert sum("Give your answer now" in request.text for request in requests) == 3


@pytest.mark.parametrize(
    "failures", [(HttpError(500), HttpError(503), HttpError(529)), (RawBody("<html>"), RawBody("{}"), DISCONNECT)]
)
def test_transient_failures_are_retried(run_round, failures):
    record, requests = run_round(reply_in_order(*failures))
    assert (record.model.replies, sum(record.model.failures.values()), record.model.stopped) == (4, 3, None)
    assert record.model.calls == len(requests) == 8


def test_a_retry_waits_for_the_retry_after_delay(run_round):
    record, requests = run_round(reply_in_order(HttpError(429, headers={"Retry-After": "0.4"})))
    first, retry = (request for request in requests if request.text == requests[0].text)
    assert retry.time - first.time >= 0.4
    assert record.model.replies == 4


def test_a_rate_limit_of_an_hour_is_not_waited_for(run_round):
    record, requests = run_round(lambda _: HttpError(429, headers={"Retry-After": "3600"}))
    assert record.model.failures == {"the rate limit or the quota was reached (HTTP 429)": len(requests)}
    assert (len(requests), record.model.stopped) == (4, "failures")


def test_a_silent_server_times_out(run_round):
    record, _ = run_round(lambda _: NO_RESPONSE, model_options={"timeout": 0.05})
    [(failure, count)] = record.model.failures.items()
    assert "no reply came in time" in failure and count == 16


@pytest.mark.parametrize(
    ("status", "message"), [(401, "the key"), (404, "no such model"), (400, "refused the request")]
)
def test_a_wrong_key_or_name_ends_a_run_that_has_no_other_limit(run_round, status, message):
    with pytest.raises(lawsmith.InputError, match=f"Cannot use the model: .*{message}.*HTTP {status}"):
        run_round(lambda _: HttpError(status), rounds=None)


def test_a_wrong_key_fails_even_if_the_law_needs_no_model(run_round, easy, monkeypatch):
    monkeypatch.setattr("lawsmith.agent.llm.client.CONFIGURATION_CHECK_SECONDS", 60)  # for a loaded machine
    with pytest.raises(lawsmith.InputError, match="the key"):
        run_round(lambda _: HttpError(401), easy, initialiser=True, rounds=0)


def test_a_server_that_is_not_running_fails_at_once(provider, hard):
    with serve_script(reply_in_order()) as server:
        pass
    with pytest.raises(lawsmith.InputError, match="cannot be reached"):
        lawsmith.discover(hard, "y", rounds=1, model=f"{provider}:scripted", base_url=server.url)


def test_a_provider_outage_is_noted_and_the_key_is_never_stored(run_round, provider, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("LAB_SERVER", KEY)
    caplog.set_level(logging.DEBUG)
    tool = ScriptedReply(calls=[("evaluate_nmse", {"equation": "x"})])
    record, requests = run_round(
        reply_once_with_tools(tool, then=HttpError(502, f"no route for {KEY}")), out=tmp_path, api_key_env="LAB_SERVER"
    )
    assert "The model stopped answering, and the search went on without it." in record.notes
    assert record.nmse < 1 and len(requests) == 17
    assert KEY in str(requests[0].headers)
    assert KEY not in caplog.text
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("provider", ["openai"])
@pytest.mark.parametrize(
    ("cap", "tokens", "calls"),
    [({"max_calls": 3}, (100, 10), 3), ({"max_calls": 5, "max_tokens": 25_000}, (9_000, 1_000), 2)],
)
def test_calls_and_tokens_are_limited(run_round, cap, tokens, calls):
    record, requests = run_round(
        lambda _: ScriptedReply(calls=[("evaluate_nmse", {"equation": "x"})], tokens=tokens), **cap
    )
    assert record.model.calls == len(requests) == calls
    assert any(f"--{list(cap)[-1].replace('_', '-')}" in note for note in record.notes)


@pytest.mark.parametrize("provider", ["openai"])
def test_tokens_are_estimated_where_the_server_counts_none(run_round):
    model = run_round(lambda _: ScriptedReply(USELESS_REPLY, tokens=(0, 0)))[0].model
    assert model.input_tokens > 400 and model.output_tokens > 0


@pytest.mark.parametrize(
    ("model", "url", "options", "message"),
    [
        ("qwen3", None, [], "PROVIDER:NAME"),
        (None, None, ["seed=1"], "need a model's name"),
        ("openai:a", None, [], "Set OPENAI_API_KEY"),
        ("anthropic:a", None, [], "Set ANTHROPIC_API_KEY"),
        ("openai:a", "localhost:8000", [], "must be a web address"),
        ("openai:a", f"http://me:{KEY}@127.0.0.1", [], "no password"),
        ("openai:a", "http://127.0.0.1", [f"api_key={KEY}"], "A key is not a model option"),
        ("openai:a", "http://127.0.0.1", ["temperature=warm"], "temperature Input should be a valid number"),
        ("openai:a", "http://127.0.0.1", ["timeout=0"], "timeout must be a positive number"),
        ("openai:a", "http://127.0.0.1", ["seed"], "NAME=VALUE"),
        ("ollama:a", None, ["warmth=1"], "no option 'warmth'"),
    ],
)
def test_an_invalid_configuration_raises_one_message(model, url, options, message):
    with pytest.raises(lawsmith.InputError, match=message) as error:
        chat_model(model, url, parse_model_options(options))
    assert KEY not in str(error.value)


def test_the_command_passes_its_options_and_uploads_no_trace(hard, tmp_path):
    pd.DataFrame(hard).to_csv(tmp_path / "tank.csv", index=False)
    tool = ScriptedReply(calls=[("evaluate_nmse", {"equation": "x"})])
    with serve_script(reply_once_with_tools(tool, then=LAW)) as server, serve_script(lambda _: RawBody("{}")) as tracer:
        tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_API_KEY": KEY, "LANGSMITH_ENDPOINT": tracer.url}
        command = [sys.executable, "-m", "lawsmith", "discover", "tank.csv", "--target", "y", "--rounds", "1", "--json"]
        command += ["--model", "ollama:scripted", "--base-url", server.url, "--model-option", "seed=3"]
        command += ["--about", "A tank.", "--describe", "p=pressure, in bar", "--share-rows", "200", "--max-calls", "3"]
        process = subprocess.run(command, cwd=tmp_path, env=os.environ | tracing, capture_output=True, check=True)
    record, first = json.loads(process.stdout), server.requests[0]
    assert (record["verdict"], record["model"]["calls"], first.body["options"]["seed"]) == ("exact", 3, 3)
    assert all(text in first.text for text in ("A tank.", "pressure, in bar", f"{hard['y'][0]:.6g}"))
    assert not tracer.requests
