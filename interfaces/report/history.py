"""The history of a search: each change of the selected equation, and the error that it removed."""

import itertools
from dataclasses import dataclass

import numpy as np

from lawsmith.agent.result.prediction import evaluate_equation
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.run_statistics import RunStatistics
from lawsmith.report.formatting import format_headline
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.metrics import MAX_NMSE, nmse

MAX_STEPS = 10  # the first, the last, and the largest gains between them
MAX_DESCRIBED_TERMS = 3
DISPLAY_DIGITS = 4
MAX_SAMPLE_ROWS = 10_000
MIN_NMSE = 1e-30  # a change below it is rounding error
NOTABLE_ERROR_RATIO = 1.1


@dataclass(frozen=True)
class HistoryStep:
    seconds: float
    description: str
    equation: str


def build_history(result: RunResult, table: Table) -> list[HistoryStep]:
    """Return the steps by which `result` was found in `table`. A fit has none."""
    if result.statistics is None:
        return []
    if result.searches:
        return _build_study_history(result, result.statistics)
    return _build_search_history(result, result.statistics, table)


def _build_search_history(result: RunResult, statistics: RunStatistics, table: Table) -> list[HistoryStep]:
    equations = [equation for _, equation in statistics.history]
    errors = [max(error, MIN_NMSE) for error in _compute_errors(result, equations, table)]
    by_gain = sorted(range(1, len(equations) - 1), key=lambda index: errors[index] / errors[index - 1])
    indices = sorted({0, len(equations) - 1, *by_gain[: MAX_STEPS - 2]}) if equations else []
    structure_names = {gain.child: structure.name for structure in statistics.structures for gain in structure.used}
    steps = []
    for previous, index in zip([None, *indices], indices, strict=False):
        seconds, equation = statistics.history[index]
        ratio = 1.0 if previous is None else errors[previous] / errors[index]
        if previous is None:
            description = "The first equation"
        elif index == len(equations) - 1 and 1 / NOTABLE_ERROR_RATIO < ratio < NOTABLE_ERROR_RATIO:
            description = "The simplest form that fits as well"
        else:
            description = _describe_change(equations[previous], equation)
        if structure_name := structure_names.get(equation.text()):
            description += f", with the structure '{structure_name}'"
        gain = f", {ratio:.3g} times less" if ratio > NOTABLE_ERROR_RATIO and errors[index] > MIN_NMSE else ""
        description += f". NMSE {errors[index]:.2g}{' without outliers' * bool(result.law.outliers)}{gain}."
        steps.append(HistoryStep(seconds, description, f"{result.law.target} = {equation.text(DISPLAY_DIGITS)}"))
    return steps


def _build_study_history(study: RunResult, statistics: RunStatistics) -> list[HistoryStep]:
    """Return one step per search, and a last one for the selection among their equations."""
    end_times = itertools.accumulate(search.statistics.seconds for search in study.searches if search.statistics)
    steps = []
    for end_time, search in zip(end_times, study.searches, strict=True):
        if study.time:
            subject = "the slopes of the smoothed data"
        else:
            subject = f"{search.row_count:,} of {study.row_count:,} rows"
            if extra_inputs := [name for name in search.variables if name not in study.variables]:
                subject += f", with each group's own constants as the inputs {', '.join(extra_inputs)}"
        steps.append(HistoryStep(end_time, f"Searched {subject}.", format_headline(search)))
    method = "by integrating them" if study.time else "on every group"
    description = f"Compared the candidates {method}, and refitted the best."
    return [*steps, HistoryStep(statistics.seconds, description, format_headline(study))]


def _compute_errors(result: RunResult, equations: list[Equation], table: Table) -> list[float]:
    """Return the NMSE of each of `equations` on a sample of the rows that the law was fitted to."""
    in_sample = np.random.default_rng(0).random(len(table.cells)) < MAX_SAMPLE_ROWS / len(table.cells)
    is_outlier = result.law.find_outliers(result.read_column(table, result.law.target), table.row_numbers)
    sample = table.select_rows(in_sample & ~is_outlier)
    y = result.read_column(sample, result.law.target)
    errors = []
    for equation in equations:
        predicted = evaluate_equation(
            equation, {name: result.read_column(sample, name) for name in equation.used_variables}, len(y)
        )
        is_defined = np.isfinite(y + predicted)
        errors.append(nmse(y[is_defined], predicted[is_defined]) if is_defined.any() else MAX_NMSE)
    return errors


def _describe_change(old: Equation, new: Equation) -> str:
    old_terms, new_terms = _format_terms(old), _format_terms(new)
    added = [text for key, text in new_terms.items() if key not in old_terms]
    removed = [text for key, text in old_terms.items() if key not in new_terms]
    if len(added) == len(new_terms) or not 0 < len(added) + len(removed) <= MAX_DESCRIBED_TERMS:
        new_inputs = [name for name in new.used_variables if name not in old.used_variables]
        return "A new form" + (f", which brings in {', '.join(new_inputs)}" if new_inputs else "")
    if added and removed:
        return f"Replaced {' and '.join(removed)} by {' and '.join(added)}"
    return f"{'Added' if added else 'Dropped'} {' and '.join(added or removed)}"


def _format_terms(equation: Equation) -> dict[int, str]:
    """Return the text of each term of `equation`, by a hash that ignores fitted numbers."""
    terms = [Equation.from_terms((term,), equation.variables) for term in equation.terms]
    return {term.structure_hash: term.text(DISPLAY_DIGITS) if term.used_variables else "an offset" for term in terms}
