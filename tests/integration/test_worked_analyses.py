"""The commands of examples/analyses, whose tables are simulated with known constants."""

import json
import math
import re
import shlex
import shutil
from pathlib import Path

import pytest
from repository import EXAMPLES

from lawsmith.cli import main

README = (EXAMPLES / "analyses" / "README.md").read_text(encoding="utf-8")
COMMANDS = [shlex.split(line)[1:] for line in re.findall("(?m)^lawsmith .*", README.replace("\\\n", " "))]
TRUE_QUANTITIES = {
    "inhibition.csv": {"shift": 8},
    "plasma.csv": {"half_life[A]": math.log(2) / 0.08, "AUC[D]": 14 * (1 / 0.1 - 1 / 1.5)},
    "spectrum.csv": {"area1": math.sqrt(2 * math.pi) * 0.8 * 7, "area2": math.sqrt(2 * math.pi) * 0.5 * 10},
    "decay.csv": {"half_life": 2.55},
    "pendulum.csv": {"decay_time": 2 / 0.25},
}


@pytest.fixture
def run_analysis(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command that reads a file, checks its figure, and returns its JSON."""
    monkeypatch.chdir(shutil.copytree(EXAMPLES / "analyses", tmp_path / "analyses"))

    def run(file_name):
        (arguments,) = (arguments for arguments in COMMANDS if file_name in arguments)
        assert main([*arguments, "--json"]) == 0
        assert arguments[0] == "predict" or Path(arguments[arguments.index("--figure") + 1]).stat().st_size > 5000
        return json.loads(capsys.readouterr().out)

    return run


def assert_estimates(true_value, value, low, high):
    """Check that the 95% interval is narrow, and that twice its width covers `true_value`."""
    assert low < value < high and high - low < 0.5 * abs(true_value)
    assert value + 2 * (low - value) < true_value < value + 2 * (high - value)


@pytest.mark.parametrize("file_name", TRUE_QUANTITIES)
def test_derived_quantities_agree_with_the_true_values(run_analysis, file_name):
    quantities = run_analysis(file_name)["quantities"]
    for name, true_value in TRUE_QUANTITIES[file_name].items():
        assert_estimates(true_value, *(quantities[name][key] for key in ("value", "low", "high")))


def test_the_calibration_selects_the_curve_and_finds_the_unknowns(run_analysis):
    best, _ = run_analysis("standards.csv")["comparison"]
    assert "K" in best["equation"] and best["probability"] > 0.99
    unknowns = run_analysis("unknowns.csv")
    for row in zip([0.2, 0.6, 1.3], unknowns["predictions"], unknowns["low"], unknowns["high"], strict=True):
        assert_estimates(*row)
