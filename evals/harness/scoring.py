"""The metrics of one answer."""

from functools import cache
from itertools import takewhile

import numpy as np

from lawsmith.evals.datasets.case import Case, Tables
from lawsmith.evals.datasets.formula import Formula, parse_formula
from lawsmith.evals.harness.equivalence import is_exact
from lawsmith.evals.harness.records import Answer, PredictionMetrics, Score
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.metrics import is_accurate, nmse

TOLERANCES = ("0.1", "0.001")
TRIMMED_FRACTION = 0.05  # trimmed accuracy ignores this fraction of the rows, those with the largest errors


def score_answer(answer: Answer | None, case: Case, tables: Tables) -> Score:
    """Score `answer` against the law of `case` and on `tables`. A missing or invalid answer fails every metric."""
    answer = answer or Answer(equation="")
    try:
        formula = parse_formula(answer.equation, case.variables)
    except InputError:
        formula = None

    is_exact_cached = cache(lambda equation: is_exact(equation, case))
    exact = is_exact_cached(answer.equation)
    on_front = exact or any(map(is_exact_cached, answer.front))
    solved_at = None
    if exact:
        exact_suffix = takewhile(lambda entry: is_exact_cached(entry.equation), reversed(answer.history))
        solved_at = min((entry.seconds for entry in exact_suffix), default=answer.seconds)
    return Score(
        exact=exact if case.law else None,
        exact_on_front=on_front if case.law else None,
        solved_at=solved_at,
        size=formula.count_nodes() if formula else None,
        test=_compute_metrics(formula, tables.test),
        ood=_compute_metrics(formula, tables.ood) if tables.ood else None,
    )


def _compute_metrics(formula: Formula | None, table: Problem) -> PredictionMetrics:
    predicted = formula(table.inputs) if formula else np.full(table.rows, np.nan)
    error = nmse(table.y, predicted)
    return PredictionMetrics(
        nmse=error,
        r2=1 - error,
        strict={tolerance: is_accurate(table.y, predicted, float(tolerance)) for tolerance in TOLERANCES},
        trimmed={
            tolerance: is_accurate(table.y, predicted, float(tolerance), trim=TRIMMED_FRACTION)
            for tolerance in TOLERANCES
        },
    )
