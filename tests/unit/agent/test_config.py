import inspect
import json
import math

import pytest

import lawsmith
from lawsmith import InputError
from lawsmith.agent.config import RunConfig, iter_options
from lawsmith.agent.storage.manifest import RunManifest
from lawsmith.cli import main


def read_help(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", ["discover", "fit"])
def test_every_option_is_a_keyword_and_a_flag(command, capsys):
    fields = list(iter_options(command))
    assert {field.name for field in fields} <= inspect.signature(getattr(lawsmith, command)).parameters.keys()
    help_words = read_help(command, capsys).replace(",", " ").split()
    assert all(field.flag in help_words for field in fields if field.option.flag is not None)


@pytest.mark.parametrize(
    ("flag", "commands"),
    [
        ("--header-row", ["discover", "fit", "predict"]),
        ("--skip-rows", ["discover", "fit", "predict"]),
        ("--api-key-env", ["discover", "resume", "chat", "ui"]),
    ],
)
def test_shared_flags_are_on_every_command_that_needs_them(flag, commands, capsys):
    assert all(flag in read_help(command, capsys).split() for command in commands)


@pytest.mark.parametrize(
    "options",
    [
        {"target": ["u", "v"], "time": None, "header_row": 0, "skip_rows": 2, "without": ("sums",)},
        {"template": "a*f(x)", "bounds": {"a": (0, math.inf)}, "points": [{"x": 0, "y": 1}], "hints": ("x",)},
        {"preset": "paper", "model": "openai:name", "solver": "search", "time": 60, "max_calls": 200},
    ],
)
def test_a_manifest_restores_the_configuration(options):
    config = RunConfig.from_options("discover", options)
    stored = json.loads(RunManifest.from_config(config, None).to_json())
    assert RunConfig.from_options("discover", stored["arguments"]) == config


def test_a_manifest_holds_no_object_cluster_or_key_variable():
    options = {"proposer": object(), "cluster": "tcp://127.0.0.1:1", "model": "openai:name", "api_key_env": "MY_KEY"}
    stored = json.loads(RunManifest.from_config(RunConfig.from_options("discover", options), None).to_json())
    assert stored["withheld"] == ["proposer", "api_key_env"]
    assert not stored["arguments"].keys() & {"proposer", "cluster", "api_key_env"}


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("discover", {"fixed": {"a": 1}}, "no option 'fixed'"),
        ("fit", {"rounds": 1}, "no option 'rounds'"),
        ("discover", {"time": math.nan}, "time cannot be nan"),
        ("discover", {"hints": "a*x"}, "hints cannot be 'a\\*x'"),
        ("discover", {"bounds": {"a": [0]}}, "LOW:HIGH"),
        ("discover", {"bounds": {"a": [math.inf, None]}}, "finite numbers or open"),
        ("fit", {"sigma": "s", "weights": "w"}, "not both"),
    ],
)
def test_an_invalid_option_is_named(command, options, message):
    with pytest.raises(InputError, match=message):
        RunConfig.from_options(command, options)
