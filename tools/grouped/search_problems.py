"""The plain problems whose searches propose forms for the groups."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.grouped.form_selection import FormSelection
from lawsmith.tools.grouped.grouped_data import GroupedData

SEARCHED_GROUP_COUNT = 2
MIN_SEARCHED_ROWS = 6
MAX_CONSTANT_INPUTS = 3


def select_single_group_problems(data: GroupedData) -> list[Problem]:
    """Return large groups of `data` with a high and a low variance, which show different parts of a law."""
    min_row_count = max(MIN_SEARCHED_ROWS, np.median(np.diff(data.edges)))
    usable = (problem for problem in data.group_problems if problem.rows >= min_row_count and np.ptp(problem.y))
    by_variance = sorted(usable, key=lambda problem: float(problem.y.std()))
    return list(dict.fromkeys(by_variance[-1:] + by_variance[len(by_variance) // 4 :]))[:SEARCHED_GROUP_COUNT]


def build_pooled_problem(selection: FormSelection, column_names: Sequence[str]) -> tuple[Problem, dict[str, float]]:
    """Return all sampled rows as one problem, with the best form's per-group constants as further inputs.

    Args:
        selection: that has a best form.
        column_names: which the new inputs must not take.

    Returns:
        The problem, and the first group's value of each new input.
    """
    data, model = selection.data, selection.ranked_fits[0].model
    constants = [] if selection.context.is_constrained else model.per_group_names[:MAX_CONSTANT_INPUTS]
    names = generate_unused_names(column_names, "group")
    values = {next(names): model.values[constant] for constant in constants}
    inputs = {**data.problem.inputs, **{name: value[data.group_indices] for name, value in values.items()}}
    return replace(data.problem, inputs=inputs), {name: float(value[0]) for name, value in values.items()}


def substitute_constant_inputs(
    equations: Iterable[Equation], values: Mapping[str, float], variables: Sequence[str]
) -> list[Equation]:
    """Return the `equations` of a pooled problem over the original `variables`, with `values` for the other inputs."""
    substituted = []
    for equation in equations:
        with suppress(EquationError):
            substituted.append(equation.substitute(values, variables))
    return substituted
