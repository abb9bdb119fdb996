import itertools
import re

import numpy as np
import pytest

from lawsmith.evals.benchmarks import run_benchmark
from lawsmith.evals.fitter import generate_tasks


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_templates_are_distinct_and_their_loss_matches_their_values():
    tasks = list(itertools.islice(generate_tasks(row_limit=50, seed=0), 12))
    assert len({task.template.text() for task in tasks}) == 12
    for template, problem, compute_loss in tasks:
        values = 1 + np.arange(len(template.constants)) / 10
        predicted = template({**problem.inputs, **dict(zip(template.constants, values, strict=True))})
        assert compute_loss(values) == pytest.approx(np.mean((predicted - problem.y) ** 2), nan_ok=True)


def test_fitter_reaches_a_lower_loss_more_often_than_bfgs(capsys):
    run_benchmark("fitter", ["--templates", "10", "--rows", "100"])
    lower, higher = map(int, re.search(r"lower on (\d+), higher on (\d+)", capsys.readouterr().out).groups())
    assert lower > higher
