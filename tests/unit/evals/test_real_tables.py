"""The evals on real tables, run on a generated directory."""

import json

import numpy as np
import pandas as pd
import pytest

from lawsmith.evals.benchmarks import run_benchmark
from lawsmith.evals.datasets.real_tables import RealTable
from lawsmith.evals.harness.accepted_law import AcceptedLaw
from lawsmith.tools.data.problem import Problem

X = np.linspace(0.5, 8, 24)
ENTRY = {"name": "a", "file": "a.csv", "target": "y", "inputs": ["x"], "law": "c + V*x/(K + x)"}
ENTRY["constants"] = {"c": 0.5, "V": 3, "K": 2}


@pytest.mark.parametrize(
    ("equation", "is_contained"),
    [("4.1 - 7.3/(x + 1.8)", True), ("x/(0.7 + 0.3*x)", True), ("0.3*x + 1", False), ("log(3*x)", False), ("2", False)],
)
def test_a_special_case_counts_but_a_limit_or_an_approximation_does_not(equation, is_contained):
    assert AcceptedLaw.from_table(RealTable(**ENTRY)).contains_equation(equation, Problem({"x": X}, X)) == is_contained


def test_both_evals_report_on_a_directory(tmp_path, capsys):
    y = 2.137 * X + 1.373 + 0.01 * np.random.default_rng(0).normal(size=len(X))
    pd.DataFrame({"x": X, "y": y}).to_csv(tmp_path / "a.csv", index=False)
    entry = ENTRY | {"law": "a*x + b", "constants": {"a": 2, "b": 1}, "published": {"peer": {"r2": 0.9}}}
    (tmp_path / "problems.json").write_text(json.dumps({"problems": [entry]}))
    arguments = [str(tmp_path), "--part", "all", "--rounds", "1"]
    run_benchmark("measured-laws", arguments)
    _, selected, listed, ratio, _ = map(str.strip, capsys.readouterr().out.splitlines()[4].strip("|").split("|"))
    assert (selected, listed, float(ratio)) == ("1 of 1 (100%)", "1 of 1 (100%)", pytest.approx(1, abs=0.3))
    run_benchmark("black-box", [*arguments, "--methods", "lawsmith", "ridge"])
    assert "lawsmith | 1.000 | 1.000 | 0 | 5 | 1 of 1" in " ".join(capsys.readouterr().out.split())
