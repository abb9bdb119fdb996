"""The text of a result, which the terminal, the tools, the page and the HTML report each lay out."""

import json
import math
from collections.abc import Callable
from typing import NamedTuple

from lawsmith.agent.proposers.hints import HINT_DESCRIPTION
from lawsmith.agent.result.law import FittedEquation, Law, Parameter
from lawsmith.agent.result.run_result import FIT_DIGITS, FITTED_VERDICT, RunResult
from lawsmith.agent.result.run_statistics import LlmUsage, RunStatistics
from lawsmith.tools.data.input_selection import format_exclusions
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.export.markup import format_latex
from lawsmith.tools.statistics.assessment import Estimate
from lawsmith.tools.statistics.thresholds import SETTLED_PROBABILITY

NOTEBOOK_DIGITS = 6
PLAIN_EXPONENTS = range(-3, 6)  # powers of ten that are shown without scientific notation
LONGER_ENTRIES_SHOWN = 2  # of the front, after the selected one: enough to show that they gain little

# An exact law's errors are rounding errors, and with the verdict `none` they have no meaning.
VERDICTS_WITH_ERRORS = ("supported", "approximate", FITTED_VERDICT)

STOP_DESCRIPTIONS = {
    "exact": "the law is exact",
    "stalled": "progress had ended",
    "rounds": "the rounds were spent",
    "time": "the time was spent",
    "interrupted": "it was interrupted",
}


class ParameterCells(NamedTuple):
    """The text of one row in a table of parameters."""

    name: str
    scope: str  # the group that it belongs to
    unit: str
    value: str
    error: str = ""
    interval: str = ""
    meaning: str = ""


class FormStatus(NamedTuple):
    """Whether the data has settled a law's form, or the law only fits it."""

    is_settled: bool
    label: str
    explanation: str


def format_headline(result: RunResult) -> str:
    """Return `result` in one line."""
    return "; ".join(f"{result.get_output_name(law)} = {format_law(law)}" for law in result.laws)


def format_law(law: Law) -> str:
    """Return the rounded equation of `law`, or its template if the constants differ by group."""
    return law.written_template if law.varies_by_group else law.rounded


def format_probability(probability: float | None) -> str:
    """Return `probability` in two digits, but never as 0 or 1. None is empty."""
    if probability is None:
        return ""
    return "> 0.99" if probability >= 0.995 else "< 0.01" if probability < 0.005 else f"{probability:.2f}"


def describe_forms(result: RunResult) -> list[FormStatus]:
    """Return the status of each law of `result` that has a form probability."""
    statuses = []
    for law in result.laws:
        if (probability := law.details.form_probability) is None or law.verdict == "none":
            continue
        subject = f"Form of {result.get_output_name(law)}" if len(result.laws) > 1 else "Form"
        explanation = f"Its probability is {format_probability(probability)}"
        if law.verdict == "approximate":  # the probabilities compare forms, all of which may be wrong
            label, explanation = "not settled", f"{explanation} among the forms tried, but it does not fully fit."
        elif probability >= SETTLED_PROBABILITY:
            label, explanation = "settled", f"{explanation}."
        else:
            label, explanation = "not settled", f"{explanation}: it fits, but other forms could be the law."
        statuses.append(FormStatus(label == "settled", f"{subject} {label}", explanation))
    return statuses


def format_law_names(result: RunResult) -> str:
    """Return the names of the laws of `result` that have one."""
    return "; ".join(
        law.details.law_name + (f" ({result.get_output_name(law)})" if len(result.laws) > 1 else "")
        for law in result.laws
        if law.details.law_name
    )


def list_equations(result: RunResult) -> list[tuple[Law, FittedEquation]]:
    """Return every equation of `result`, by target and then by group."""
    return [(law, fitted) for law in result.laws for fitted in law.equations]


def format_equation_lines(result: RunResult, format_label: Callable[[str], str] = str) -> list[str]:
    """Return each equation of `result`, after its group's label as `format_label` writes it."""
    return [
        ("" if fitted.group is None else f"{format_label(fitted.group)}: ")
        + f"{result.get_output_name(law)} = {fitted.rounded}"
        for law, fitted in list_equations(result)
    ]


def format_statement_lines(result: RunResult) -> list[str]:
    """Return a single law of `result` over converted columns and known constants, then their definitions."""
    statement = result.law.statement if len(result.laws) == 1 else None
    return [statement.law, *statement.where] if statement and statement.where else []


def get_template_target(law: Law) -> str:
    """Return the name of what the template of `law` computes, which may be the target in another unit."""
    return law.statement.law.partition(" = ")[0] if law.statement else law.target


def format_parameters(result: RunResult, law: Law, format_label: Callable[[str], str] = str) -> list[ParameterCells]:
    """Return the rows of the parameter table of `law` of `result`, or none if they would add nothing to its equation.

    `format_label` writes a group's label.
    """
    is_exact = law.verdict == "exact"
    has_units = any(parameter.unit for parameter in law.parameters)
    if not (result.group or law.verdict in VERDICTS_WITH_ERRORS or (is_exact and (has_units or law.details.law_name))):
        return []

    def create_cells(parameter: Parameter, *numbers: str) -> ParameterCells:
        scope = (
            ""
            if result.group is None
            else f"({'shared' if parameter.group is None else format_label(parameter.group)})"
        )
        cells = ParameterCells(parameter.name, scope, parameter.unit, *numbers)
        return cells._replace(meaning=law.details.parameter_meanings.get(parameter.name, ""))

    shown = slice(1 if is_exact else None)  # only the value
    return [
        *(create_cells(fitted, *format_estimate(fitted.estimate)[shown]) for fitted in law.parameters),
        *(create_cells(fixed, f"{fixed.estimate.value:.{FIT_DIGITS}g}", "fixed") for fixed in law.fixed_parameters),
    ]


def format_estimate(estimate: Estimate) -> tuple[str, str, str]:
    """Return the value, error and interval of `estimate`, down to the error's second digit, with one exponent."""
    value, stderr, low, high = estimate.value, estimate.stderr, estimate.low, estimate.high
    if not stderr:
        return f"{value:.6g}", "not determined" if stderr is None else "\N{PLUS-MINUS SIGN} 0", ""

    exponent = math.floor(math.log10(max(abs(value), stderr)))
    last_exponent = max(math.floor(math.log10(stderr)) - 1, exponent + 1 - FIT_DIGITS)

    def format_number(number: float) -> str:
        if math.isinf(number):
            return str(number)
        if exponent in PLAIN_EXPONENTS:
            return f"{round(number, -last_exponent):z.{max(-last_exponent, 0)}f}"
        return f"{number / 10.0**exponent:z.{exponent - last_exponent}f}e{exponent:+03}"

    limits = -math.inf if low is None else low, math.inf if high is None else high  # a profile may have no limit
    interval = " to ".join(map(format_number, limits))
    error = format_number(stderr) if stderr > 10.0**last_exponent else f"{stderr:.1e}"  # it may be below the last digit
    return format_number(value), f"\N{PLUS-MINUS SIGN} {error}", interval


def get_front_errors(law: Law) -> tuple[str, list[float]]:
    """Return the name and the values of the error that is shown for the front of `law`.

    Outliers are excluded, since one large outlier would give every good equation the same error.
    """
    inlier_errors = [entry.inlier_nmse for entry in law.front if entry.inlier_nmse is not None]
    return ("NMSE without outliers", inlier_errors) if inlier_errors else ("NMSE", [entry.nmse for entry in law.front])


def get_front_window(law: Law, shorter_count: int, longer_count: int) -> range:
    """Return the indices of the selected front entry of `law`, `shorter_count` before it and `longer_count` after."""
    centre = len(law.front) // 2 if law.selected_index is None else law.selected_index
    return range(max(centre - shorter_count, 0), min(centre + 1 + longer_count, len(law.front)))


def format_run_lines(result: RunResult) -> list[str]:
    """Describe the run that gave `result`: first its cost, then its use of structures and of an LLM."""
    if result.statistics is None:
        return []
    searches = [search.statistics for search in result.all_searches if search.statistics]
    rounds, fits = sum(search.rounds for search in searches), sum(search.fits for search in searches)
    return [
        f"Searched {result.row_count:,} rows for {result.statistics.seconds:.1f} s "
        f"({rounds} round{'s' * (rounds != 1)}, {fits:,} fits), "
        f"and stopped because {STOP_DESCRIPTIONS[result.statistics.stop_reason]}.",
        *_format_structure_lines(result.statistics),
        *(line for search in searches if search.llm_usage for line in _format_llm_lines(search.llm_usage)),
    ]


def format_note_lines(result: RunResult) -> list[str]:
    """Return the notes of `result`, and the columns that were left out if no note says so already."""
    unmentioned = {
        header: reason
        for header, reason in result.excluded_columns.items()
        if not any(repr(header) in note and reason in note for note in result.notes)
    }
    return [*result.notes, *format_exclusions(unmentioned)]


def format_option_lines(result: RunResult) -> list[str]:
    """List the seed, the hints and the constraints of the run that gave `result`."""
    if result.statistics is None:
        return []
    settings = result.statistics.settings
    options = {"seed": settings.seed, "hints": settings.hints, **settings.given}
    texts = [f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in options.items() if value != ()]
    return [f"Options: {'; '.join(texts)}."]


def format_notebook_latex(target: str, equation: Equation, remark: str) -> str:
    """Return `target` = `equation`, followed by `remark`, as the LaTeX that a notebook displays."""
    return rf"$\displaystyle {format_latex(equation.text(NOTEBOOK_DIGITS), target)} \qquad \text{{({remark})}}$"


def _format_structure_lines(statistics: RunStatistics) -> list[str]:
    structures = statistics.structures
    if not structures:
        return []
    stored_count = sum(bool(structure.stored) for structure in structures)
    retrieved_count = sum(bool(structure.looked_up or structure.sampled) for structure in structures)
    used = [structure for structure in structures if structure.used]
    lines = [f"Structures: {stored_count} stored, {retrieved_count} retrieved, {len(used)} used in a later gain."]
    if used:
        best = min(used, key=lambda structure: structure.used[-1].child_loss)
        gain = best.used[-1]
        source = "a hint" if best.description == HINT_DESCRIPTION else "from the shared library"
        origin = f"stored in round {best.stored[0].round}" if best.stored else source
        lines.append(
            f"'{best.name}', {origin}, cut a loss from {gain.parent_loss:.2g} to {gain.child_loss:.2g} "
            f"in round {gain.round}."
        )
    return lines


def _format_llm_lines(usage: LlmUsage) -> list[str]:
    lines = [
        f"{usage.name}: {usage.replies} replies from {usage.calls} calls, "
        f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out."
    ]
    if usage.gains:
        lines.append(f"{usage.gains} of its replies improved the selected equation.")
    if not usage.tools:
        lines.append("It takes no tools, so it was given a function to complete.")
    if usage.refused:
        lines.append(f"Refused replies: {', '.join(f'{cause} ({count})' for cause, count in usage.refused.items())}.")
    return lines
