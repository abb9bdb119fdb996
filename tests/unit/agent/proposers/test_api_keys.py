"""Which server receives which key, with the providers' real clients."""

import json
import os
from dataclasses import replace

import pytest
from provider import HttpError, serve_script

import lawsmith
from lawsmith.agent.proposers.providers import PROVIDERS, chat_model
from lawsmith.cli import main

pytestmark = pytest.mark.usefixtures("without_named_laws")

PROVIDER_KEY = "provider-key-0123456789"
SERVER_KEY = "server-key-9876543210"


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    for provider in PROVIDERS.values():
        for name in provider.url_variables:
            monkeypatch.delenv(name, raising=False)
        for name in provider.key_variables:
            monkeypatch.setenv(name, PROVIDER_KEY)
    monkeypatch.setenv("LAB_SERVER", SERVER_KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=PROVIDERS)
def provider(request):
    pytest.importorskip(f"langchain_{request.param}")
    return request.param


@pytest.fixture
def server():
    with serve_script(lambda _: "x") as server:
        yield server


def list_received_keys(server):
    assert server.requests
    received = json.dumps([[request.path, request.headers, request.body] for request in server.requests])
    return [key for key in (PROVIDER_KEY, SERVER_KEY) if key in received]


def test_the_provider_s_host_receives_the_provider_s_key(provider, server, monkeypatch):
    monkeypatch.setitem(PROVIDERS, provider, replace(PROVIDERS[provider], api_url=server.url, local_url=None))
    chat_model(f"{provider}:scripted").invoke("Hello")
    assert list_received_keys(server) == [PROVIDER_KEY]


@pytest.mark.parametrize(("api_key_env", "expected"), [(None, []), ("LAB_SERVER", [SERVER_KEY])])
def test_a_base_url_receives_only_the_key_that_api_key_env_names(provider, server, api_key_env, expected):
    chat_model(f"{provider}:scripted", server.url, api_key_env=api_key_env).invoke("Hello")
    assert list_received_keys(server) == expected


def test_a_url_from_the_environment_receives_no_key(provider, server, monkeypatch):
    for name in PROVIDERS[provider].url_variables:
        with monkeypatch.context() as patch:
            patch.setenv(name, server.url)
            chat_model(f"{provider}:scripted").invoke("Hello")
    assert list_received_keys(server) == []


@pytest.mark.parametrize(
    ("url", "expects_key"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://notapi.openai.com/v1", False),
    ],
)
def test_only_the_provider_s_own_origin_counts_as_the_provider(url, expects_key):
    configured_key = chat_model("openai:scripted", url).openai_api_key.get_secret_value()  # no request is sent
    assert (configured_key == PROVIDER_KEY) == expects_key


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("ollama:scripted", {"base_url": "http://127.0.0.1:1"}),
        ("ollama:scripted", {"sync_client_kwargs": {"headers": {}}}),
        ("azure_openai:scripted", {"azure_endpoint": "http://127.0.0.1:1", "api_version": "1"}),
    ],
)
def test_options_that_would_redirect_or_restore_a_key_are_rejected(model, options):
    with pytest.raises(lawsmith.InputError):
        chat_model(model, options=options)


def test_ollama_s_client_options_do_not_restore_its_key(server):
    chat_model("ollama:scripted", server.url, {"client_kwargs": {"headers": {"x-lab": "1"}}}).invoke("Hello")
    assert (list_received_keys(server), server.requests[0].headers["x-lab"]) == ([], "1")


def test_an_unset_api_key_env_is_rejected_without_echoing_it():
    with pytest.raises(lawsmith.InputError, match="--api-key-env names is not set") as error:
        chat_model("openai:scripted", "http://127.0.0.1:1", api_key_env=PROVIDER_KEY)
    assert PROVIDER_KEY not in str(error.value)


def test_a_rejected_placeholder_key_points_to_api_key_env(hard):
    with serve_script(lambda _: HttpError(401)) as server, pytest.raises(lawsmith.InputError, match="--api-key-env"):
        lawsmith.discover(hard, "y", rounds=1, initialiser=False, model="openai:scripted", base_url=server.url)


def test_a_stored_run_cannot_choose_which_variable_is_sent(hard, server, tmp_path):
    options = {"model": "openai:scripted", "base_url": server.url, "initialiser": False, "analysis": False}
    lawsmith.discover(hard, "y", rounds=1, out="run", **options)
    manifest = json.loads((tmp_path / "run" / "call.json").read_text())
    manifest["arguments"]["api_key_env"] = "OPENAI_API_KEY"
    (tmp_path / "run" / "call.json").write_text(json.dumps(manifest))
    lawsmith.resume("run", rounds=1, table=hard)
    assert list_received_keys(server) == []

    lawsmith.resume("run", rounds=1, table=hard, api_key_env="LAB_SERVER", model="openai:scripted", base_url=server.url)
    assert list_received_keys(server) == [SERVER_KEY]
    assert not any(SERVER_KEY.encode() in file.read_bytes() for file in (tmp_path / "run").iterdir())


def test_a_resumed_chat_sends_only_the_key_that_is_named_again(server, monkeypatch, tmp_path):
    def run_chat(*arguments):
        server.requests.clear()
        (tmp_path / "input").write_text("Hello\n")
        with (tmp_path / "input").open() as stdin:
            monkeypatch.setattr("sys.stdin", stdin)
            assert main(["chat", "--model", "openai:scripted", "--base-url", server.url, *arguments]) == 0
        return list_received_keys(server)

    assert run_chat("--api-key-env", "LAB_SERVER") == [SERVER_KEY]
    assert run_chat("--resume") == []
    assert os.environ["OPENAI_API_KEY"] == PROVIDER_KEY
