import argparse
import importlib.util
import json
import pkgutil
import re
import subprocess
import sys

import pytest
from provider import serve_script

from lawsmith.evals import benchmarks, cli
from lawsmith.tools.errors import InputError

SUITE = """
[line]
law = "3*x"
inputs = { x = [1, 2] }
[raises]
law = "x"
inputs = { x = [11, 12] }
[dies]
law = "x"
inputs = { x = [21, 22] }
[hangs]
law = "x"
inputs = { x = [31, 32] }
[invalid]
law = "x"
inputs = { x = [41, 42] }
[after]
law = "2*x"
inputs = { x = [1, 2] }
"""
METHODS = """
import os, threading

def answer_linear(problem, *, time, seed):
    with open("calls", "a") as calls:
        calls.write("." * (problem.rows == 500))
    return "1.5*x0"

def fail_by_input_range(problem, *, time, seed):
    failure_kind = problem.inputs["x0"][0] // 10
    if failure_kind == 1:
        raise ValueError("failed")
    if failure_kind == 2:
        os._exit(3)
    if failure_kind == 3:
        threading.Event().wait()
    return "x0 +" if failure_kind == 4 else "1.5*x0"

def take_no_arguments():
    pass
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run `lawsmith eval` in a directory that has a suite and some methods; return the saved records by case."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/suite.toml").write_text(SUITE)
    (tmp_path / "methods.py").write_text(METHODS)

    def run_eval(*arguments):
        parser = argparse.ArgumentParser()
        cli.add_arguments(parser)
        cli.run(parser.parse_args(arguments))
        lines = [line for file in tmp_path.glob("runs/evals/*.jsonl") for line in file.read_text().splitlines()]
        return {record["case"]: record for record in map(json.loads, lines)}

    return run_eval


def test_each_kind_of_failure_is_a_miss_and_the_eval_goes_on(run):
    records = run("mine", "--method", "methods:fail_by_input_range", "--timeout", "8", "--jobs", "2")
    assert {case: (record["score"]["exact"], record["error"]) for case, record in records.items()} == {
        "line": (True, None),
        "raises": (False, "ValueError: failed"),
        "dies": (False, "The process died with code 3"),
        "hangs": (False, "No answer within 8 s"),
        "invalid": (False, "InputError: 'x0 +' is not an expression."),
        "after": (True, None),
    }


def test_an_eval_resumes_and_can_be_reported_and_scored_again(run, tmp_path, capsys):
    assert list(run("mine", "--method", "methods:answer_linear", "--every", "3")) == ["line", "hangs"]
    (file,) = tmp_path.glob("runs/evals/*.jsonl")
    assert len(run("mine", "--method", "methods:answer_linear")) == 6
    assert (tmp_path / "calls").read_text() == "." * 6

    file.write_text(file.read_text().replace("1.5*x0", "1.5/x0", 1))
    capsys.readouterr()
    run("report", "--plot", "found.png")
    assert "100% (6)" in capsys.readouterr().out
    assert (tmp_path / "found.png").read_bytes().startswith(b"\x89PNG")
    run("report", "--rescore")
    assert "83% (5)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine", "--method", "methods:missing"], "Cannot load 'methods:missing'"),
        (["mine", "--method", "methods:take_no_arguments"], "warm-up problem. TypeError"),
        (["mine", "--method", "operon", "--no-library"], "are for lawsmith"),
        (["mine", "--method", "operon", "--peer-python", "./missing"], "Check --peer-python"),
        (["report"], "No results"),
        (["--seeds", "2", "verdicts"], "options go after its name"),
    ],
)
def test_configuration_error_stops_the_eval_and_records_no_miss(run, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments)
    assert not list(tmp_path.glob("runs/evals/*"))


def test_a_peer_gets_rescaled_columns_and_its_answer_is_converted_back(run, tmp_path):
    (tmp_path / "mine/suite.toml").write_text('[tiny]\nlaw = "4e-10*x**2"\ninputs = { x = [1e-6, 2e-6] }')
    (tmp_path / "peer.py").write_text(
        "import json, sys\n"
        "for line in sys.stdin:\n"
        "    request = json.loads(line)\n"
        "    ratio = request['y'][0] / request['inputs'][0][0] ** 2\n"
        "    print(json.dumps({'equation': f'{ratio:.6f}*x0^2', 'front': [], 'seconds': 1}), flush=True)\n"
    )
    tiny = run("mine", "--method", "operon", "--peer-python", f"'{sys.executable}' peer.py")["tiny"]
    assert tiny["answer"]["equation"] == "1e-21*(0.400000*(x0/1e-06)**2)"
    assert tiny["score"]["test"]["nmse"] < 1e-20


@pytest.mark.skipif(not importlib.util.find_spec("pyoperon"), reason="Operon is an optional install")
def test_operon_finds_a_line(run):
    assert run("mine", "--method", "operon", "--time", "1", "--every", "9")["line"]["score"]["exact_on_front"]


def test_options_may_precede_and_separate_suites(run, tmp_path):
    records = run("--every", "200", "mine", "--method", "methods:answer_linear", "strogatz")
    assert len(records) == 2
    # The name that version 0.2.0 gives this file, so that its evals resume.
    assert (tmp_path / "runs/evals/strogatz.methods_answer_linear.3c2c15b9.jsonl").exists()


def test_a_model_is_told_what_was_measured_and_paired_with_a_run_without_it(run, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "mine/suite.toml").write_text('[spring]\nabout = "A spring."\nlaw = "3*x"\ninputs = { x = [1, 2] }')
    with serve_script(lambda _: "k*x") as server:
        run("mine", "--describe", "--paired", "--rounds", "0", "--model", "ollama:scripted", "--base-url", server.url)
    assert "A spring." in server.requests[-1].text  # the first may be for the warm-up problem
    report = capsys.readouterr().out
    assert "describe=True model=ollama:scripted" in report and "describe=True 0 rounds" in report


def test_list_names_every_benchmark_module(run, capsys):
    run("list")
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    modules = {module.name for module in pkgutil.iter_modules(benchmarks.__path__)} - {"helpers", "workload"}
    assert listed >= {name.replace("_", "-") for name in modules} | {"fitter", "textbook"}


@pytest.mark.parametrize("name", benchmarks.BENCHMARK_MODULES)
def test_each_benchmark_has_its_own_help(run, capsys, name):
    with pytest.raises(SystemExit) as exit_info:
        run(name, "--help")
    help_text = capsys.readouterr().out
    assert exit_info.value.code == 0
    assert help_text.startswith(f"usage: lawsmith eval {name}")
    assert "--rescore" not in help_text


def test_benchmark_rejects_an_option_that_it_would_ignore(run, capsys):
    with pytest.raises(SystemExit):
        run("coverage", "--noise", "0.1")
    assert "unrecognized arguments: --noise" in capsys.readouterr().err


def test_benchmark_runs_with_its_arguments(run, capsys):
    run("verdicts", "textbook", "--every", "60", "--rounds", "0", "--no-named-laws")
    assert sum(map(int, re.findall(r"of (\d+) .*of", capsys.readouterr().out))) == 2


def test_help_needs_no_heavy_import():
    code = "import sys, lawsmith.evals.cli; sys.exit(bool({'numpy', 'pydantic', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
