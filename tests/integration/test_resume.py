import errno
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scripted import ToollessModel

import lawsmith
from lawsmith import InputError
from lawsmith.agent.config import RunConfig
from lawsmith.agent.storage.directory_store import open_new_run
from lawsmith.agent.storage.manifest import RunManifest
from lawsmith.cli import main
from lawsmith.memory.shared_library import read_shared_library

pytestmark = pytest.mark.usefixtures("without_named_laws")


class Crash(BaseException):
    pass


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_until_crash(monkeypatch):
    """Runs `discover` into the directory "run", and raises `Crash` in it after `report_count` progress reports."""
    monkeypatch.setattr("lawsmith.agent.storage.directory_store.CHECKPOINT_PERIOD_SECONDS", 0.0)

    def discover_and_crash(report_count, *arguments, **options):
        reports = iter(range(report_count))

        def on_progress(_):
            if next(reports, None) is None:
                raise Crash

        with pytest.raises(Crash):
            lawsmith.discover(*arguments, out="run", on_progress=on_progress, **options)

    return discover_and_crash


def write_table(table, name="table.csv"):
    pd.DataFrame(table).to_csv(name, index=False)
    return name


def get_search_fields(result):
    return {key: result.to_dict()[key] for key in ("equation", "front", "rounds", "fits", "structures")}


def read_run_files(directory="run"):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.name != "run.lock"}


def test_a_resumed_run_equals_an_uninterrupted_one_and_repeats_no_round(hard, run_until_crash):
    run_until_crash(11, write_table(hard), "y", rounds=12, jobs=1)  # by then its library is in use
    with pytest.raises(InputError, match="lawsmith resume run"):
        lawsmith.load("run")
    rounds = []
    result = lawsmith.resume("run", jobs=2, on_progress=lambda progress: rounds.append(progress.rounds))
    assert rounds == [11, 12]
    assert (
        get_search_fields(result)
        == get_search_fields(lawsmith.load("run"))
        == get_search_fields(lawsmith.discover("table.csv", "y", rounds=12))
    )
    events = [json.loads(line)["event"] for line in read_run_files()["events.jsonl"].splitlines()]
    assert [event for event in events if event != "pick"] == ["began", "resumed", "ended"]


@pytest.mark.parametrize(
    "options",
    [
        {
            "target": "x",
            "units": {"t": "s", "x": "m", "error": "m"},
            "sigma": "error",
            "inputs": ["t"],
            "positive": True,
        },
        {"target": "x", "template": "a*exp(-b*t) + f(t)", "bounds": {"b": [0, np.inf]}, "inputs": ["t"]},
        {"target": "x", "group": "sample", "inputs": ["t"]},
        {"target": "x", "ode": "t", "ignore": ["error", "sample"]},
    ],
    ids=["units and sigma", "template", "group", "ode"],
)
def test_every_kind_of_run_can_be_resumed_on_a_cluster(options, run_until_crash, cluster):
    t, sample = np.tile(np.linspace(0, 4, 20), 2), np.repeat([1, 2], 20)
    x = 1 + 3 * np.exp(-0.8 * t) * (sample if options.keys() & {"group", "ode"} else 1)
    table = {"t": t, "sample": sample, "x": np.random.default_rng(0).normal(x, 0.02), "error": np.full(40, 0.02)}
    run_until_crash(1, write_table(table), rounds=2, **options)
    resumed = lawsmith.resume("run", cluster=cluster.scheduler_address).to_dict()
    uninterrupted = lawsmith.discover("table.csv", rounds=2, **options).to_dict()
    assert all(resumed[key] == uninterrupted[key] for key in ("equation", "front", "verdict", "notes"))
    assert any(worker.state.executed_count for worker in cluster.workers.values())


def test_a_run_that_is_killed_as_it_starts_can_be_resumed(easy, capsys):
    with subprocess.Popen(
        [sys.executable, "-m", "lawsmith", "discover", write_table(easy), "--target", "y"]
    ) as process:
        while process.poll() is None and not Path("runs/table-1/call.json").exists():
            time.sleep(0.01)
        process.kill()
    assert json.loads(read_run_files("runs/table-1")["call.json"])["fingerprint"] is None  # the table was not yet read
    assert main(["resume", "runs/table-1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rounded"] == "0.5*m*v**2"


def test_rounds_and_time_are_added_to_a_run_that_has_ended(hard):
    first = lawsmith.discover(write_table(hard), "y", rounds=1, out="run")
    assert lawsmith.resume("run").record == first.record
    second = lawsmith.resume("run", rounds=1)
    assert get_search_fields(second) == get_search_fields(lawsmith.discover("table.csv", "y", rounds=2))
    third = lawsmith.resume("run", time=0.3).record
    assert (third.stop_reason, third.rounds > 2) == ("time", True)


def test_a_stalled_run_can_be_extended(easy):
    table = easy | {"y": easy["y"] * np.random.default_rng(1).normal(1, 0.01, 100)}
    first = lawsmith.discover(table, "y", out="run").record
    assert first.stop_reason == "stalled"
    assert lawsmith.resume("run", rounds=1, table=table).record.rounds == first.rounds + 1


def test_an_interrupted_run_continues_to_its_limit(hard):
    stop = threading.Event()
    stop.set()
    assert lawsmith.discover(write_table(hard), "y", rounds=1, out="run", stop=stop).record.rounds == 0
    assert lawsmith.resume("run").record.rounds == 1


def test_changed_data_is_rejected_and_unchanged_data_may_move(hard):
    lawsmith.discover(write_table(hard), "y", rounds=0, out="run")
    before = read_run_files()
    os.rename("table.csv", "moved.csv")
    with pytest.raises(InputError, match="no longer at"):
        lawsmith.resume("run", rounds=1)
    write_table(hard | {"x": [*hard["x"][:-1], 1.0]})
    for table in (None, hard | {"y": hard["y"] + 1e-9}):
        with pytest.raises(InputError, match="has changed"):
            lawsmith.resume("run", rounds=1, table=table)
    for invalid_options in ({"time": -1}, {"jobs": 0}, {"seed": 1}, {"cluster": "no://where"}):
        with pytest.raises(InputError):
            lawsmith.resume("run", table="moved.csv", **{"rounds": 1} | invalid_options)
    assert read_run_files() == before
    lawsmith.resume("run", rounds=1, table="moved.csv")
    assert lawsmith.resume("run").record.rounds == 1


def test_a_run_directory_is_never_overwritten_or_shared(easy, capsys):
    def open_run_concurrently(_):
        with pytest.raises(InputError, match="never overwrites"):
            lawsmith.discover(easy, "y", out="run")
        with pytest.raises(InputError, match="under way"):
            lawsmith.resume("run", table=easy)

    lawsmith.discover(easy, "y", rounds=0, out="run", on_progress=open_run_concurrently)
    assert main(["discover", write_table(easy), "--target", "why"]) == 2
    assert not Path("runs").exists()
    assert [main(["discover", "table.csv", "--target", "y", "--rounds", "0"]) for _ in range(2)] == [0, 0]
    assert sorted(os.listdir("runs")) == ["table-1", "table-2"]


@pytest.mark.parametrize(("function_name", "error_number"), [("fsync", errno.ENOSPC), ("mkdir", errno.EROFS)])
def test_the_result_is_printed_when_nothing_can_be_written(easy, function_name, error_number, capsys, monkeypatch):
    def raise_os_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    write_table(easy)
    monkeypatch.setattr(os, function_name, raise_os_error)
    assert main(["discover", "table.csv", "--target", "y", "--rounds", "0", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["rounded"], result["folder"]) == ("0.5*m*v**2", None)
    assert os.strerror(error_number) in result["notes"][-1]


def test_a_damaged_or_newer_file_is_named_and_left_unchanged(hard):
    lawsmith.discover(write_table(hard), "y", rounds=0, out="run")
    [checkpoint] = Path("run").glob("*.sqlite")
    for file, corrupt, message in [
        (checkpoint, lambda data: data[: len(data) // 2], "damaged"),
        (checkpoint, lambda data: b"", "damaged"),
        (checkpoint, lambda data: data[:-3000] + bytes(8) + data[-2992:], "damaged"),
        (checkpoint, lambda data: data.replace(b"\xa6format\x01", b"\xa6format\x02"), "has format 2"),
        *((Path("run", name), lambda data: data[:-9], "damaged") for name in ("call.json", "run.json")),
        (Path("run/call.json"), lambda data: data.replace(b'"format": 1', b'"format": 99'), "has format 99"),
    ]:
        original_bytes = file.read_bytes()
        file.write_bytes(corrupt(original_bytes))
        before = read_run_files()
        with pytest.raises(InputError, match=message):
            lawsmith.resume("run", rounds=1)
        assert read_run_files() == before
        file.write_bytes(original_bytes)


def test_what_a_killed_run_had_learned_reaches_the_shared_library(hard, run_until_crash, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("lawsmith.memory.library.merge_into_shared_library", lambda *_: None)  # a kill skips it
        run_until_crash(2, write_table(hard), "y", rounds=2, library="library")
    names = {structure.name for structure in lawsmith.resume("run").record.structures if structure.stored}
    assert names and names <= read_shared_library(Path("library")).keys()


def test_llm_calls_are_counted_across_a_resume(hard):
    calls = []
    model = ToollessModel(script=lambda messages: calls.append(messages) or "a*x*sin(b*t)")
    lawsmith.discover(write_table(hard), "y", rounds=2, model=model, max_calls=2, out="run")
    assert lawsmith.resume("run", rounds=1, model=model).record.model.calls == len(calls) == 2


def test_a_run_directory_stores_nothing_that_may_be_a_key(hard, caplog):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v1?key=secret"
        model = {"model": "openai:any", "base_url": url, "model_options": {"user": "secret"}}
        config = RunConfig.from_options("discover", {"target": "y", "rounds": 0, **model})
        with open_new_run(Path("run"), RunManifest.from_config(config, write_table(hard))):
            assert b"secret" not in b"".join(read_run_files().values())
        assert lawsmith.resume("run").record.model is None
    assert "goes on without the model" in caplog.text


def test_the_llm_budget_covers_all_searches_of_a_run(hard):
    calls = []
    model = ToollessModel(script=lambda messages: calls.append(messages) or "a*x*sin(b*t)")
    lawsmith.discover(hard, ["y", "p"], rounds=1, model=model, max_calls=2)
    assert len(calls) == 2


def test_a_stored_run_cannot_choose_the_variable_that_holds_the_key(hard, caplog):
    lawsmith.discover(write_table(hard), "y", rounds=0, out="run")
    manifest = json.loads(Path("run/call.json").read_text())
    manifest["arguments"] |= {"model": "openai:any", "base_url": "http://127.0.0.1:1/v1", "api_key_env": "HOME"}
    Path("run/call.json").write_text(json.dumps(manifest))
    assert lawsmith.resume("run", rounds=1).record.model is None
    assert "api_key_env" in caplog.text


@pytest.mark.parametrize(
    ("options", "finalisation", "step"),
    [
        ({"target": "x", "group": "sample"}, "grouped.finalize_form", "grouped.FormSelection.add_equations"),
        ({"ode": "t", "ignore": ["sample"]}, "dynamics.finalize_system", "dynamics.TermSelection._improve_system"),
    ],
    ids=["group", "ode"],
)
def test_a_run_killed_during_its_fitting_repeats_no_finished_step(options, finalisation, step, monkeypatch):
    t, sample = np.tile(np.linspace(0, 4, 20), 2), np.repeat([1, 2], 20)
    table = {"t": t, "sample": sample, "x": np.random.default_rng(0).normal(1 + 3 * sample * np.exp(-0.8 * t), 0.02)}
    uninterrupted = lawsmith.discover(write_table(table), rounds=0, **options).to_dict()
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(f"lawsmith.agent.workflows.{finalisation}", Mock(side_effect=Crash))
        lawsmith.discover("table.csv", rounds=0, out="run", **options)
    monkeypatch.setattr(f"lawsmith.agent.workflows.{step}", Mock(side_effect=AssertionError("a step was repeated")))
    resumed = lawsmith.resume("run").to_dict()
    assert all(resumed[key] == uninterrupted[key] for key in ("laws", "forms", "verdict"))
    assert not list(Path("run").glob("step-*"))
