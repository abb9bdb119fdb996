import json
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from expressions import by_python

import lawsmith
from lawsmith import InputError
from lawsmith.tools.fitting.metrics import nmse


def mask_constants(result):
    return re.sub(r"\d+\.\d+(e[-+]\d+)?|\d+e[-+]\d+", "c", result.record.equation)


def list_equation_texts(result):
    return result.equation.text(), [equation.text() for equation in result.front]


def test_an_exact_law_ends_the_run_and_has_the_documented_fields(easy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = lawsmith.discover(easy, target="y", time=30, seed=0, jobs=1)
    fields = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (fields["rounded"], fields["verdict"], fields["stop_reason"]) == ("0.5*m*v**2", "exact", "exact")
    assert fields["seconds"] > 0
    assert fields["equation"] in [entry["equation"] for entry in fields["front"]]
    complexities = [entry["complexity"] for entry in fields["front"]]
    assert complexities == sorted(set(complexities))
    assert result.predict({"v": [2, 4], "m": [3, 1]}) == pytest.approx([6, 8])
    assert not list(tmp_path.iterdir())


def test_what_is_printed_is_what_was_scored(hard):
    record = lawsmith.discover(hard, "y", rounds=1).record
    assert (record.stop_reason, record.rounds) == ("rounds", 1)
    for entry in record.front:
        assert nmse(hard["y"], by_python(entry.equation, hard)) == pytest.approx(entry.nmse, rel=1e-9)
        assert nmse(hard["y"], by_python(entry.rounded, hard)) == pytest.approx(entry.nmse, rel=0.01)


def test_seed_and_rounds_fix_the_result_at_any_jobs(hard, tmp_path):
    # A shared library is in use from the first round, so Chroma's part is covered too.
    one, three, other = (
        lawsmith.discover(
            hard, "y", rounds=4, seed=seed, jobs=jobs, named_laws=False, library=tmp_path / f"{seed}-{jobs}"
        )
        for seed, jobs in [(1, 1), (1, 3), (2, 3)]
    )
    assert list_equation_texts(one) == list_equation_texts(three) != list_equation_texts(other)
    assert one.record.structures == three.record.structures != []


@pytest.mark.parametrize(("column", "factor"), [("y", 1e-20), ("y", 1e20), ("s", 1e-20)])
def test_units_change_the_constants_and_not_the_form(column, factor):
    rng = np.random.default_rng(0)
    s, e = rng.uniform(0.2, 9, (2, 200))
    table = {"s": s, "e": e, "y": 3.3 * e * s / (1.7 + s)}
    plain = lawsmith.discover(table, "y", rounds=20)
    scaled = lawsmith.discover(table | {column: table[column] * factor}, "y", rounds=20)
    assert (scaled.verdict, scaled.record.complexity) == ("exact", plain.record.complexity)
    assert mask_constants(scaled) == mask_constants(plain)


def test_the_time_limit_ends_a_run(hard):
    record = lawsmith.discover(hard, "y", time=0.3).record
    assert record.stop_reason == "time"
    assert record.seconds >= 0.3


def test_zero_rounds_gives_only_the_initial_equations(hard):
    reports = []
    record = lawsmith.discover(hard, "y", rounds=0, on_progress=reports.append).record
    assert (record.rounds, [progress.rounds for progress in reports]) == (0, [0])
    assert record.front[-1].nmse < 1


def test_pure_noise_gets_the_verdict_none():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    assert lawsmith.discover({"x": x, "y": y}, "y", rounds=2).verdict == "none"


def test_ctrl_c_gives_the_best_so_far_and_restores_the_signal_handler(hard):
    def raise_interrupt(progress):
        if progress.rounds == 1:
            signal.raise_signal(signal.SIGINT)

    record = lawsmith.discover(hard, "y", on_progress=raise_interrupt).record
    assert record.stop_reason == "interrupted"
    assert record.front[-1].nmse < 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_run_can_be_loaded_and_never_overwritten(easy, tmp_path):
    result = lawsmith.discover(pd.DataFrame(easy), "y", out=tmp_path)
    assert lawsmith.load(tmp_path).record == result.record
    with pytest.raises(InputError, match="never overwrites"):
        lawsmith.discover(easy, "y", out=tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields: fields | {"format": 2}, "has format 2, and this version of lawsmith reads format 1"),
        (lambda fields: fields | {"front": 3}, "is damaged at front"),
        (lambda fields: fields | {"equation": "__import__('os').getcwd()"}, "arithmetic and assignments only"),
    ],
)
def test_an_invalid_stored_result_is_rejected(easy, tmp_path, change, message):
    lawsmith.discover(easy, "y", out=tmp_path)
    record = tmp_path / "run.json"
    record.write_text(json.dumps(change(json.loads(record.read_text()))))
    with pytest.raises(InputError, match=message):
        lawsmith.load(tmp_path).predict(easy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": -1}, "time cannot be -1"),
        ({"jobs": 0}, "jobs cannot be 0"),
        ({"solver": "guess"}, "no solver 'guess'. Choose from: search"),
        ({"inputs": ["m", "y"]}, "cannot also be an input"),
        ({"inputs": []}, "at least one input"),
        ({"model": "nameless"}, "PROVIDER:NAME"),
        ({"base_url": "http://localhost"}, "need a model"),
    ],
)
def test_invalid_options_are_rejected(easy, options, message):
    with pytest.raises(InputError, match=message):
        lawsmith.discover(easy, "y", **options)


def test_help_imports_no_slow_module():
    script = """
import contextlib, sys, lawsmith.cli
slow_modules = {"numpy", "pandas", "numba", "langchain_core", "langgraph", "chromadb", "rich"}
with contextlib.suppress(SystemExit):
    lawsmith.cli.main(["--help"])
assert not sys.modules.keys() & {*slow_modules, "pydantic"}
for command in lawsmith.cli.COMMANDS:
    with contextlib.suppress(SystemExit):
        lawsmith.cli.main([command, "--help"])
    assert not sys.modules.keys() & slow_modules, command
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
