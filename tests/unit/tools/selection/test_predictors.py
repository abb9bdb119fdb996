"""Tables with no short law get a bounded predictor, with the effects of its inputs."""

import numpy as np
import pytest

import lawsmith
from lawsmith.report.detail_tables import build_detail_tables
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.selection.predictors.boundedness import draw_range_probes, is_bounded
from lawsmith.tools.statistics.input_effects import compute_input_effects, estimate_accuracy_gap

RNG = np.random.default_rng(0)
INPUTS = {name: RNG.uniform(1, 3, 300) for name in "abc"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a*b + log(c)", True), ("1/(a - 0.95)", False), ("sqrt(3.01 - a)", False), ("(a/3)**40", False)],
)
def test_an_equation_must_be_bounded_just_beyond_the_rows(text, expected):
    problem, equation = Problem(INPUTS, INPUTS["a"]), parse(text, list(INPUTS))
    assert is_bounded(equation, draw_range_probes(problem), np.array([0.0, 8.0]), 2.0) == expected


def test_effects_rank_the_inputs_and_the_gap_shows_a_missing_term():
    a, b, c = INPUTS.values()
    equation = parse("-3*a + 2*(b - 2)**2", list(INPUTS))
    problem = Problem(INPUTS, equation(INPUTS) + np.sin(4 * c) + 0.1 * RNG.normal(size=len(a)))
    first, second = effects = compute_input_effects(equation, problem)
    assert [(effect.input, effect.trend) for effect in effects] == [("a", "falls"), ("b", "not monotonic")]
    assert first.change == pytest.approx(-3 * (first.high - first.low))
    assert second.importance == pytest.approx((2 * (b - 2) ** 2).var() / equation(INPUTS).var(), abs=0.03)
    gap = estimate_accuracy_gap(equation, problem, effects)
    assert gap.equation_r2 < 0.9 < 0.97 < gap.flexible_r2 < 1


def test_many_weak_inputs_are_predicted_as_well_as_by_linear_regression(tmp_path):
    rng = np.random.default_rng(1)
    x, slopes = rng.normal(size=(10, 2400)), np.linspace(1, 0.5, 10) * (-1) ** np.arange(10)
    y = slopes @ x + np.abs(x[0] - x[1]) + 1.5 * rng.normal(size=x.shape[1])
    train, test = ({f"x{index}": row for index, row in enumerate(part)} for part in np.split(x, [400], axis=1))
    result = lawsmith.discover(train | {"y": y[:400]}, "y", rounds=1, jobs=1, named_laws=False, out=tmp_path)
    design = np.vstack([x, np.ones(len(y))]).T
    linear_error = np.mean((design[400:] @ np.linalg.lstsq(design[:400], y[:400])[0] - y[400:]) ** 2)
    assert np.mean((result.predict(test) - y[400:]) ** 2) < 1.05 * linear_error
    stored = lawsmith.load(tmp_path)
    assert {effect["input"] for effect in stored.to_dict()["input_effects"]} == set(train)
    assert {"Effects of the inputs", "Accuracy"} <= {table.title for table in build_detail_tables(stored)}


def test_a_noisy_law_is_not_replaced():
    y = INPUTS["a"] * INPUTS["b"] / INPUTS["c"] * np.random.default_rng(2).normal(1, 0.05, 300)
    result = lawsmith.discover(INPUTS | {"y": y}, "y", rounds=1, jobs=1, named_laws=False)
    assert (result.verdict, result.to_dict()["input_effects"]) == ("supported", [])
