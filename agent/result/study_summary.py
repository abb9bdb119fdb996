"""Builds the result of a study: several targets, groups or an ODE."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lawsmith.agent.result.law import AlternativeEquation, FittedEquation, FrontEntry, Law, list_parameters
from lawsmith.agent.result.law_details import LawDetails
from lawsmith.agent.result.run_result import IntegrationStart, RunResult
from lawsmith.agent.result.run_statistics import RunStatistics
from lawsmith.agent.result.spelling import apply_spellings
from lawsmith.tools.data.table import Table
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.selection.verdict import combine_verdicts


@dataclass
class StudyOutcome:
    """What a study's workflow has found so far."""

    laws: list[Law] = field(default_factory=list)
    input_names: list[str] = field(default_factory=list)
    row_count: int = 0
    remarks: list[str] = field(default_factory=list)
    starts: list[IntegrationStart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return combine_verdicts([law.verdict for law in self.laws])

    def add_selection(self, selection: ModelSelection) -> None:
        """Add the law of a grouped or ODE `selection`."""
        self.laws.append(_build_law(selection))
        self.input_names += selection.model.problem.variables
        self.row_count = max(self.row_count, selection.model.problem.rows)

    def add_search(self, search: RunResult) -> None:
        """Add the law of `search` unchanged."""
        self.laws.append(search.law)
        self.input_names += search.variables
        self.row_count = max(self.row_count, search.row_count)
        self.remarks += [f"{search.law.target}: {remark}" for remark in search.remarks]


def summarise_study(
    outcome: StudyOutcome,
    table: Table,
    searches: Sequence[RunResult],
    statistics: RunStatistics,
    time: str | None,
    group: str | None,
) -> RunResult:
    """Return the result of a study.

    Args:
        outcome: Its laws.
        table: The table that was studied.
        searches: The searches that it made.
        statistics: Of the whole run.
        time: The name of the time column of an ODE.
        group: The name of the group column.
    """
    names = [*outcome.input_names, *(law.target for law in outcome.laws), *filter(None, (time, group))]
    velocities = [law.velocity for law in outcome.laws if law.velocity]
    names = [name for name in names if name not in velocities]
    notes = [*outcome.notes, *(note for search in searches for note in search.notes)]
    specs = {name: spec for search in searches for name, spec in search.column_specs.items()}
    variables = {name: specs[name].header if name in specs else table.find_header(name) for name in names}
    used_headers = {*variables.values(), *(spec.header for spec in specs.values())}
    excluded = {header: reason for search in searches for header, reason in search.excluded_columns.items()}
    result = RunResult(
        kind="study",
        laws=outcome.laws,
        verdict=outcome.verdict,
        reason=_combine_reasons(outcome.laws),
        variables=variables,
        row_count=outcome.row_count,
        remarks=outcome.remarks,
        notes=list(dict.fromkeys(notes)),
        column_specs=specs,
        excluded_columns={header: reason for header, reason in excluded.items() if header not in used_headers},
        time=time,
        group=group,
        sigma=statistics.settings.given.get("sigma"),
        starts=outcome.starts,
        unmeasured=velocities,
        statistics=statistics,
        searches=searches,
    )
    return apply_spellings(result, table)


def _build_law(selection: ModelSelection) -> Law:
    model, digits, equations = selection.model, selection.display_digits, []
    assert selection.nmse is not None
    for group, label in enumerate(model.equation_labels):
        equation = model.get_equation(group)
        equations.append(FittedEquation(equation, equation.text(digits), model.compute_uncertainty(group), label))
    return Law(
        target=model.target,
        equations=equations,
        template=model.template.text(),
        parameters=list_parameters(equations, model.per_group_names),
        verdict=selection.verdict,
        reason=selection.reason,
        nmse=selection.nmse,
        front=[
            FrontEntry(member.equation, member.equation.text(digits), member.complexity, member.loss)
            for member in selection.pareto_front
        ],
        alternatives=[
            AlternativeEquation(
                equation, equation.text(digits), complexity, odds, probability, proposal.law_name if proposal else None
            )
            for equation, complexity, odds, probability, proposal in selection.alternatives
        ],
        details=LawDetails.from_selection(selection),
    )


def _combine_reasons(laws: Sequence[Law]) -> str:
    """State each distinct reason once, after its targets unless all of `laws` share it."""
    targets_by_reason: dict[str, list[str]] = {}
    for law in laws:
        targets_by_reason.setdefault(law.reason, []).append(law.target)
    if len(targets_by_reason) == 1:
        return laws[0].reason
    return " ".join(f"{', '.join(targets)}: {reason}" for reason, targets in targets_by_reason.items())
