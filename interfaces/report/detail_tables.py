"""A law's further results as tables of text, which the terminal, the tools, the report and the page all show."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lawsmith.agent.result.law import Law
from lawsmith.agent.result.law_details import FATE_PHRASES, DerivedQuantity
from lawsmith.agent.result.run_result import RunResult
from lawsmith.report.formatting import format_estimate, format_probability
from lawsmith.tools.statistics.assessment import Estimate

MAX_ALTERNATIVES = 5
SOURCE_LABELS = {"hint": "hint", "llm": "the model", "named_law": "named law"}
RESIDUAL_TEST_LABELS = {
    "lack_of_fit": "lack of fit",
    "autocorrelation": "correlated residuals",
    "chi_square": "more scatter than expected",
}
CONFIDENCE_Z = 1.96


class DetailTable(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    typeset_header: str | None = None  # of a column whose cells `Equation.text` printed


def build_detail_tables(result: RunResult) -> list[DetailTable]:
    """Return the tables of each law of `result` that have rows, without their empty columns."""
    tables = []
    for law in result.laws:
        suffix = f" for {result.get_output_name(law)}" if len(result.laws) > 1 and result.kind != "fit" else ""
        for table in (build(law) for build in _TABLE_BUILDERS):
            if table.rows:
                columns = [column for column in zip(table.headers, *table.rows, strict=True) if any(column[1:])]
                headers, *rows = zip(*columns, strict=True)
                tables.append(DetailTable(table.title + suffix, headers, rows, table.typeset_header))
    return tables


def _build_quantity_table(law: Law) -> DetailTable:
    rows = [
        (name, *_format_quantity(quantity), quantity.unit, quantity.expression)
        for name, quantity in law.details.quantities.items()
    ]
    return DetailTable("Derived quantities", ("quantity", "value", "95% interval", "unit", "definition"), rows)


def _format_quantity(quantity: DerivedQuantity) -> tuple[str, str]:
    """Return the value and the interval of `quantity`, in the digits that the interval's narrower side justifies."""
    value, low, high = quantity.value, quantity.low, quantity.high
    if value is None:
        return "not defined", ""
    distances = [abs(bound - value) for bound in (low, high) if bound is not None]
    if not distances:
        return f"{value:.4g}", "not determined"
    stderr = min(distances) / CONFIDENCE_Z
    bounds = (-math.inf if low is None else low, math.inf if high is None else high)
    text, _, interval = format_estimate(Estimate(value, stderr, *bounds))
    return text, interval


def _build_comparison_table(law: Law) -> DetailTable:
    best_aicc = min((entry.aicc for entry in law.details.comparison if entry.aicc is not None), default=0)
    rows = [
        (
            entry.equation,
            entry.law_name or "",
            str(entry.parameter_count),
            "" if entry.rss is None else f"{entry.rss:.4g}",
            *(("", "") if entry.aicc is None else (f"{entry.aicc:.1f}", f"{entry.aicc - best_aicc:.1f}")),
            format_probability(entry.probability),
            entry.test,
        )
        for entry in law.details.comparison
    ]
    headers = (
        "equation",
        "name",
        "constants",
        "RSS",
        "AICc",
        "\N{GREEK CAPITAL LETTER DELTA}AICc",
        "probability",
        "test",
    )
    return DetailTable("Comparison of the equations", headers, rows)


def _build_group_test_table(law: Law) -> DetailTable:
    rows = [(name, str(test)) for name, test in law.details.group_tests.items()]
    return DetailTable("Tests of a difference between the groups", ("constant", "test"), rows)


def _build_residual_test_table(law: Law) -> DetailTable:
    rows = [(RESIDUAL_TEST_LABELS[name], str(test)) for name, test in law.details.residual_tests.items()]
    return DetailTable("Tests of the residuals", ("a small p shows", "test"), rows)


def _build_effect_table(law: Law) -> DetailTable:
    rows = [
        (
            effect.input,
            f"{effect.importance:.0%}",
            f"{effect.low:.4g} to {effect.high:.4g}",
            f"{effect.change:+.3g}",
            effect.trend,
        )
        for effect in law.details.input_effects
    ]
    headers = ("input", "importance", "from 5th to 95th percentile", f"mean change in {law.target}", "trend")
    return DetailTable("Effects of the inputs", headers, rows)


def _build_accuracy_table(law: Law) -> DetailTable:
    rows = []
    if gap := law.details.accuracy_gap:
        rows.append(("this equation, on the fitted rows", f"{gap.equation_r2:.3f}"))
        rows.append(("with a flexible model of its residuals, by leave-one-out", f"{gap.flexible_r2:.3f}"))
    return DetailTable("Accuracy", ("model", "R\N{SUPERSCRIPT TWO}"), rows)


def _build_alternative_table(law: Law) -> DetailTable:
    rows = [
        (
            format_probability(alternative.probability),
            f"{alternative.odds:.2g}" if alternative.probability is None else "",
            alternative.rounded,
            alternative.law_name or "",
        )
        for alternative in law.alternatives[:MAX_ALTERNATIVES]
    ]
    return DetailTable("Alternative forms", ("probability", "relative odds", "equation", "name"), rows, "equation")


def _build_proposal_table(law: Law) -> DetailTable:
    rows = [
        (
            proposal.law_name or proposal.text,
            SOURCE_LABELS.get(proposal.source, proposal.source),
            format_probability(proposal.probability),
            proposal.fate,
        )
        for proposal in law.details.proposals
        # A named law that fits is shown already, as the law's name or among the alternatives.
        if proposal.source != "named_law" or proposal.fate == FATE_PHRASES["refuted"]
    ]
    return DetailTable("Proposed forms", ("form", "from", "probability", "outcome"), rows)


_TABLE_BUILDERS: tuple[Callable[[Law], DetailTable], ...] = (
    _build_quantity_table,
    _build_group_test_table,
    _build_comparison_table,
    _build_residual_test_table,
    _build_effect_table,
    _build_accuracy_table,
    _build_alternative_table,
    _build_proposal_table,
)
