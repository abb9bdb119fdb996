"""The stored layout of a study: several targets, groups or an ODE. Field names here are stored keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from lawsmith.agent.result.law import FittedEquation, Law, Parameter
from lawsmith.agent.result.law_details import LawDetails
from lawsmith.agent.result.run_result import IntegrationStart, RunResult
from lawsmith.agent.result.run_statistics import RunStatistics, StopReason
from lawsmith.agent.settings import Settings
from lawsmith.agent.storage.discovery_record import Record
from lawsmith.agent.storage.record_parts import (
    BaseRecord,
    FrontEntryRecord,
    read_alternatives,
    read_equation,
    read_front,
    write_alternatives,
    write_front,
)
from lawsmith.tools.statistics.assessment import Alternative, Uncertainty


class EquationRecord(BaseModel, frozen=True, defer_build=True):
    target: str
    group: str | None
    equation: str
    rounded: str
    uncertainty: Uncertainty | None = None  # None if it is stored with the target's search


class LawRecord(LawDetails, frozen=True):
    target: str
    template: str
    constants: list[Parameter]
    verdict: str
    reason: str
    nmse: float
    front: list[FrontEntryRecord]
    rivals: list[Alternative]
    fixed: list[Parameter] = Field(default=[])
    velocity: str | None = None


class StudyRecord(BaseRecord, frozen=True):
    laws: list[EquationRecord]  # one per target and group
    forms: list[LawRecord]  # one per target
    time: str | None = None
    group: str | None = None
    variables: dict[str, str]  # name -> the header as the user wrote it, for every column that was used
    rows: int
    verdict: str
    reason: str
    remarks: list[str] = Field(default=[])
    starts: list[IntegrationStart] = Field(default=[])
    unmeasured: list[str] = Field(default=[])
    stop_reason: StopReason
    seconds: float
    notes: list[str]
    settings: Settings
    searches: list[Record]

    @classmethod
    def _write_layout(cls, result: RunResult) -> Self:
        assert result.statistics is not None
        return cls(
            laws=write_equations(result),
            forms=write_laws(result),
            time=result.time,
            group=result.group,
            variables=dict(result.variables),
            rows=result.row_count,
            verdict=result.verdict,
            reason=result.reason,
            remarks=list(result.remarks),
            starts=list(result.starts),
            unmeasured=list(result.unmeasured),
            stop_reason=result.statistics.stop_reason,
            seconds=result.statistics.seconds,
            notes=list(result.notes),
            settings=result.statistics.settings,
            searches=[Record.from_result(search) for search in result.searches],
        )

    def _read_layout(self) -> RunResult:
        searches = [search.to_result() for search in self.searches]
        laws = [search.law for search in searches]
        if self.time is not None or self.group is not None:
            targets = [] if self.time else [form.target for form in self.forms]  # in an ODE, they are inputs too
            names = [name for name in self.variables if name != self.group and name not in targets]
            laws = read_laws(self.forms, self.laws, [*names, *self.unmeasured])
        return RunResult(
            kind="study",
            laws=laws,
            verdict=self.verdict,
            reason=self.reason,
            variables=self.variables,
            row_count=self.rows,
            remarks=self.remarks,
            notes=self.notes,
            time=self.time,
            group=self.group,
            sigma=self.settings.given.get("sigma"),
            starts=self.starts,
            unmeasured=self.unmeasured,
            statistics=RunStatistics(self.stop_reason, self.seconds, self.settings),
            searches=searches,
        )

    def to_dict(self, run_directory: Path | None) -> dict[str, Any]:
        """Add `equations` by target, and the keys of a plain run for the first target and group."""
        fields = super().to_dict(run_directory)
        equations: dict[str, str] = {}
        for law in self.laws:
            equations.setdefault(law.target, law.equation)
        summary = {"equation": self.laws[0].equation, "front": fields["forms"][0]["front"], "equations": equations}
        form = fields["forms"][0]
        return summary | {key: form[key] for key in LawDetails.model_fields} | {"alternatives": form["rivals"]} | fields


def write_equations(result: RunResult) -> list[EquationRecord]:
    """Return a record for each target and group of `result`."""
    return [
        EquationRecord(
            target=law.target,
            group=fitted.group,
            equation=fitted.equation.text(),
            rounded=fitted.rounded,
            uncertainty=None if result.has_independent_laws else fitted.uncertainty,
        )
        for law in result.laws
        for fitted in law.equations
    ]


def write_laws(result: RunResult) -> list[LawRecord]:
    """Return a record for each target of `result`."""
    return [
        LawRecord(
            target=law.target,
            template=law.template,
            constants=list(law.parameters),
            verdict=law.verdict,
            reason=law.reason,
            nmse=law.nmse,
            front=write_front(law.front),
            rivals=write_alternatives(law.alternatives),
            fixed=list(law.fixed_parameters),
            velocity=law.velocity,
            **dict(law.details),
        )
        for law in result.laws
    ]


def read_laws(forms: Sequence[LawRecord], equations: Sequence[EquationRecord], variables: Sequence[str]) -> list[Law]:
    """Return the laws that `forms` and their `equations` describe, over the input `variables`."""
    return [
        Law(
            target=form.target,
            equations=[
                FittedEquation(read_equation(item.equation, variables), item.rounded, item.uncertainty, item.group)
                for item in equations
                if item.target == form.target
            ],
            template=form.template,
            parameters=form.constants,
            verdict=form.verdict,
            reason=form.reason,
            nmse=form.nmse,
            front=read_front(form.front, variables),
            alternatives=read_alternatives(form.rivals, variables),
            fixed_parameters=form.fixed,
            velocity=form.velocity,
            details=LawDetails.from_record(form),
        )
        for form in forms
    ]
