import errno
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from repository import EXAMPLES

from lawsmith.cli import main

LAWSMITH_COMMAND = [sys.executable, "-m", "lawsmith"]
PLANETS_PATH = EXAMPLES / "planets.csv"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_command(capsys):
    def run_main(*arguments):
        assert main([str(argument) for argument in arguments]) == 0
        return capsys.readouterr()

    return run_main


def write_table(table, name="table.csv"):
    pd.DataFrame(table).to_csv(name, index=False)
    return name


def test_kepler_s_law_from_the_planets(run_command):
    out, err = run_command("discover", PLANETS_PATH, "--target", "period (days)", "--rounds", 3)
    [selected_line] = [line for line in out.splitlines() if line.strip().startswith(">")]
    assert "*distance_AU**1.5" in selected_line
    assert "period_days = 365." in out
    assert "Verdict: " in out
    assert "period_days = " in err and "\x1b" not in err
    assert json.loads(Path("runs/planets-1/run.json").read_text())["format"] == 1


def test_each_run_gets_its_own_directory(run_command, easy):
    command = ("discover", write_table(easy), "--target", "y", "--json")
    assert [json.loads(run_command(*command).out)["folder"] for _ in range(2)] == ["runs/table-1", "runs/table-2"]


@pytest.mark.parametrize(
    "headers", [("E", "I", "N"), ("gamma", "lambda", "T (K)"), ("flow rate", "Δp", "[bold]\u00b5"), ("f", "c0", "pi")]
)
def test_headers_that_are_not_identifiers_work_in_discover_and_predict(run_command, headers):
    rng = np.random.default_rng(0)
    old, new = (dict(zip(headers, rng.uniform(1, 3, (3, 40)), strict=True)) for _ in range(2))
    a, b, c = headers
    table = write_table(old | {"out (W)": old[a] * old[b] ** 2 / old[c]})
    fields = json.loads(run_command("discover", table, "--target", "out (W)", "--out", "run", "--json").out)
    assert (fields["verdict"], list(fields["variables"].values())) == ("exact", list(headers))

    target, *values = run_command("predict", "run", write_table(dict(reversed(new.items())), "new.csv")).out.split()
    assert target == "out_W"
    assert list(map(float, values)) == pytest.approx(new[a] * new[b] ** 2 / new[c])


def test_predict_keeps_a_row_for_a_missing_input(run_command, easy):
    run_command("discover", write_table(easy), "--target", "y", "--out", "run")
    out, err = run_command("predict", "run", write_table({"m": [2, None, 4], "v": [1, 1, 1]}, "new.csv"), "--json")
    assert json.loads(out)["predictions"] == [pytest.approx(1), None, pytest.approx(2)]
    assert "1 of 3 rows have no prediction" in err


def test_fit_reports_constants_errors_and_the_residual(run_command):
    table = write_table({"T (K)": [1, 2, 3, 4], "note": list("abcd"), "w": [1, 1, 1, 4], "p": [3, 3, 7, 8]})
    command = ("fit", table, "--target", "p", "--equation", "n*R*T_K", "--fix", "R=2", "--start", "n=5")
    fields = json.loads(run_command(*command, "--json").out)
    rss = 131 - 62**2 / 30
    assert fields["rss"] == pytest.approx(rss)
    assert fields["constants"] == {"n": pytest.approx({"value": 31 / 30, "stderr": (rss / 3 / 120) ** 0.5})}
    weighted = json.loads(run_command(*command, "--weights", "w", "--json").out)
    assert weighted["constants"]["n"]["value"] == pytest.approx(79 / 78)
    assert "p = 1.03*2*T_K" in run_command(*command).out


def test_an_equation_may_omit_a_column_s_unit(run_command):
    command = ("fit", write_table({"t [s]": [1, 2, 3], "x [m]": [2, 4, 6]}), "--target", "x", "--json", "--equation")
    fields = json.loads(run_command(*command, "u*t").out)
    assert (fields["constants"]["u"]["value"], fields["units"]) == (pytest.approx(2), {"u": "m/s"})
    assert json.loads(run_command(*command, "u*t*t_s", "--fix", "t=4").out)["constants"]["u"]["value"] == pytest.approx(
        0.5
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("discover none.csv --target y", "Cannot read none.csv: No such file"),
        ("discover good.csv --target sped", "Did you mean 'speed'? The columns are 'x', 'speed', 'g'."),
        ("discover short.csv --target y", "Too few rows"),
        ("discover good.csv --target g", "is constant"),
        ("discover good.csv --target speed --time 0", "time cannot be 0"),
        ("discover good.csv --target speed --out good.csv", "Cannot create good.csv"),
        ("discover good.csv --target speed --library good.csv", "Cannot keep a library in good.csv"),
        ("discover good.csv --target speed --model nobody:nothing", "Give the model as PROVIDER:NAME"),
        ("fit good.csv --target speed --equation a*(x", "does not parse"),
        ("fit good.csv --target speed --equation a*X", "'X' is not a column. Did you mean 'x'?"),
        ("fit good.csv --target speed --equation a*x --start b=1", "'b' is not a constant"),
        ("fit good.csv --target speed --equation a*speed", "uses the target and no input"),
        ("predict nowhere good.csv", "nowhere is not a finished run"),
    ],
)
def test_invalid_input_gives_one_message_and_status_2_and_creates_no_file(capsys, command, message):
    write_table({"x": [1, 2, 3, 4], "speed": [2, 4, 6, 8], "g": [9.8] * 4}, "good.csv")
    write_table({"x": [1, 2], "y": [3, 4]}, "short.csv")
    assert main(command.split()) == 2
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert message in err
    assert sorted(os.listdir()) == ["good.csv", "short.csv"]


class FailingStream(io.StringIO):
    def __init__(self, method_name, error):
        super().__init__()
        setattr(self, method_name, Mock(side_effect=error))


@pytest.mark.parametrize("command", ["predict run table.csv", "resume run", "resume run --json", "fit --help"])
def test_a_failed_write_to_stdout_gives_one_message(run_command, easy, capsys, command):
    run_command("discover", write_table(easy), "--target", "y", "--rounds", 0, "--out", "run")
    disk_full = OSError(errno.ENOSPC, "No space left on device")
    for stream, expected_status, expected_cause in [
        (FailingStream("write", disk_full), 1, "No space left on device"),
        (FailingStream("flush", disk_full), 1, "No space left on device"),
        (None, 1, "it is closed"),
        (FailingStream("write", BrokenPipeError()), 141, None),
    ]:
        with redirect_stdout(stream):
            assert main(command.split()) == expected_status
        expected_message = f"lawsmith: Cannot write to standard output: {expected_cause}.\n" if expected_cause else ""
        assert capsys.readouterr().err == expected_message


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_the_process_exits_without_a_traceback_when_stdout_is_full():
    with open("/dev/full", "w") as full_device:
        process = subprocess.run([*LAWSMITH_COMMAND, "--help"], stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1
    assert process.stderr == "lawsmith: Cannot write to standard output: No space left on device.\n"


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX terminal")
def test_ctrl_c_on_a_terminal_ends_the_live_view_and_gives_the_best_so_far(hard):
    screen, terminal = os.openpty()
    command = [*LAWSMITH_COMMAND, "discover", write_table(hard), "--target", "y", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        screen_output = b""
        while b"y = " not in screen_output:
            screen_output += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        fields = json.loads(process.stdout.read())
    os.close(screen)
    assert b"Ctrl-C stops" in screen_output and b"complexity" in screen_output
    assert (process.returncode, fields["stop_reason"]) == (0, "interrupted")
    assert fields["front"][-1]["nmse"] < 1


def test_only_a_round_imports_langgraph_and_no_plain_command_imports_scipy_s_solvers(run_command, easy):
    run_command("discover", write_table(easy), "--target", "y", "--out", "run")
    script = """
import sys
from lawsmith.cli import main
for line in ["fit table.csv --target y --equation a*m", "predict run table.csv", "report run"]:
    assert main(line.split()) == 0
assert main("discover table.csv --target y".split()) == 0
assert not sys.modules.keys() & {"langchain_core", "langgraph"}
assert not sys.modules.keys() & {"chromadb", "pint", "scipy.linalg", "scipy.optimize", "sympy"}
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
