"""The grouped and ODE selections can be stored between steps, and stop at a deadline."""

import json

import numpy as np
import pytest

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.dynamics.collocation import CollocationGrid
from lawsmith.tools.dynamics.final_model import finalize_system
from lawsmith.tools.dynamics.term_selection import TermSelection
from lawsmith.tools.dynamics.trajectories import Trajectories
from lawsmith.tools.equation import parse
from lawsmith.tools.fitting.parameters import free_constants
from lawsmith.tools.grouped.final_model import finalize_form
from lawsmith.tools.grouped.form_selection import FormSelection
from lawsmith.tools.grouped.grouped_data import GroupedData
from lawsmith.tools.selection.selection_context import SelectionContext

EXPIRED = SelectionContext(should_stop=lambda: True)


def generate_groups(group_count):
    rng = np.random.default_rng(0)
    groups, x = np.repeat(np.arange(group_count), 20), rng.uniform(0.2, 5, 20 * group_count)
    y = 3 * x / (np.linspace(0.5, 3, group_count)[groups] + x) * (1 + 0.01 * rng.normal(size=len(x)))
    return GroupedData.from_problem(Problem({"x": x}, y), tuple(map(str, range(group_count))), groups)


def start_decay_selection(initial_text, context):
    t = np.linspace(0, 6, 30)
    columns = {"x": 4 * np.exp(-0.5 * t) + 0.02 * np.random.default_rng(0).normal(size=30), "t": t}
    grid = CollocationGrid.from_trajectories(Trajectories.from_columns("t", ("x",), columns, np.arange(1, 31)))
    initial = [free_constants(parse(initial_text, tuple(columns)))]
    return TermSelection.from_searches(grid, [initial], [[]], initial, ["x"], context)


def test_a_restored_form_selection_continues_identically():
    data, context = generate_groups(4), SelectionContext()
    original = FormSelection.from_data(data, context).add_equations([parse("1.2*x**0.4", ["x"])])
    restored = FormSelection.from_dict(json.loads(json.dumps(original.to_dict())), data, context)
    for selection in original, restored:
        selection.add_equations([parse("2.9*x/(0.6 + x)", ["x"])])
    assert restored.to_dict() == original.to_dict()
    assert finalize_form(data, restored, "g").model.template.text() == "c0*x/(c1 + x)"


def test_a_restored_term_selection_continues_identically():
    original = start_decay_selection("-0.2*x**2", SelectionContext())
    fields = json.loads(json.dumps(original.to_dict()))
    restored = TermSelection.from_dict(fields, original.fit.grid, original.context)
    for selection in original, restored:
        selection.add_equations({0: [free_constants(parse("-1.1*sqrt(x)", ["x", "t"]))]})
    assert restored.to_dict() == original.to_dict()
    assert finalize_system(restored, None, [{}]).selections[0].model.template.text() == "-c0*x"


def test_after_the_deadline_only_the_first_form_is_fitted():
    data = generate_groups(30)
    equations = [parse(text, ["x"]) for text in ("2.9*x/(0.6 + x)", "1.2*x**0.4")]
    selection = FormSelection.from_data(data, EXPIRED).add_equations(equations)
    model = finalize_form(data, selection, "g").model
    assert len(selection.unshared_fits) == 1
    assert model.per_group_names == ["c1"]
    assert model.get_values(-1) == pytest.approx({"c0": 3, "c1": 3}, rel=0.02)


def test_after_the_deadline_the_first_system_is_kept():
    (result,) = finalize_system(start_decay_selection("-0.2*x**2", EXPIRED), None, [{}]).selections
    assert (result.model.template.text(), result.verdict) == ("-c0*x**2", "approximate")
