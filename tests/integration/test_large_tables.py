import numpy as np
import pytest

import lawsmith
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.statistics.feature_screening import keep_strongest_inputs

NAMES = [f"x{index}" for index in range(50)]


def make_wide_problem(law, low, high, rows=500, noise=0.0):
    rng = np.random.default_rng(1)
    inputs = dict(zip(NAMES, rng.uniform(low, high, (len(NAMES), rows)), strict=True))
    return Problem(inputs, parse(law, NAMES)(inputs) * (1 + noise * rng.normal(size=rows)))


@pytest.mark.parametrize(
    ("law", "low", "high"),
    [
        ("x17*x41", -1, 1),
        ("x17/x41", -2, 2),
        ("x17*x41*x30", -1, 1),
        ("sin(x17*x41)", -3, 3),
        ("sin(x17*x41)", 0, 10),
        ("1e-20*x17*x41**2/x30", 1e5, 5e5),
    ],
)
def test_inputs_that_matter_only_together_are_kept(law, low, high):
    problem = make_wide_problem(law, low, high, noise=0.02)
    retained = keep_strongest_inputs(problem, 4).variables
    assert len(retained) == 4
    assert set(parse(law, NAMES).used_variables) <= set(retained)


@pytest.mark.parametrize("law", ["x17*x41*x30", "x17 + 2*sin(x41*x30)", "x17*x41 + 0.0001*x30"])
def test_a_law_of_three_columns_is_found_among_fifty(law):
    problem = make_wide_problem(law, -2, 2)
    result = lawsmith.discover({**problem.inputs, "y": problem.y}, "y", rounds=8, jobs=1, named_laws=False)
    assert result.verdict == "exact"
    assert set(result.equation.used_variables) == {"x17", "x41", "x30"}


@pytest.mark.parametrize("outlier_rows", [[], [70_001]])
def test_a_law_from_a_sample_is_confirmed_on_every_row(outlier_rows):
    x = np.random.default_rng(0).uniform(1, 5, 100_000)
    y = 2.37 * x**2
    y[outlier_rows] *= 1.01
    assessment = lawsmith.discover({"x": x, "y": y}, "y", rounds=1, jobs=1, named_laws=False).record.assessment
    assert [outlier.row - 1 for outlier in assessment.outliers] == outlier_rows
    assert assessment.uncertainty.ranges == {"x": (x.min(), x.max())}
