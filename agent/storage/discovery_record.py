"""The stored layout of one search's result. Field names here are the keys of `run.json` and of `--json`."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from lawsmith.agent.result.law import FittedEquation, Law, list_parameters
from lawsmith.agent.result.law_details import LawDetails
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.run_statistics import LlmUsage, RunStatistics, StopReason, StructureRecord
from lawsmith.agent.settings import Settings
from lawsmith.agent.storage.record_parts import (
    BaseRecord,
    FrontEntryRecord,
    read_alternatives,
    read_equation,
    read_front,
    write_alternatives,
    write_front,
)
from lawsmith.tools.constraints.column_transform import ColumnTransform
from lawsmith.tools.preparation.statement import Statement
from lawsmith.tools.statistics.assessment import Assessment


class SelectionRecord(BaseModel, frozen=True, defer_build=True):
    seconds: float
    equation: str


class Record(LawDetails, BaseRecord, frozen=True):
    target: str
    variables: dict[str, str]  # name -> the header as the user wrote it
    rows: int
    equation: str
    rounded: str
    latex: str
    complexity: int
    nmse: float
    verdict: str
    reason: str
    front: list[FrontEntryRecord]
    stop_reason: StopReason
    seconds: float
    rounds: int
    fits: int
    history: list[SelectionRecord]
    structures: list[StructureRecord]
    model: LlmUsage | None
    notes: list[str]
    settings: Settings

    # Records of version 0.1 have none of these.
    assessment: Assessment | None = None  # its errors are over the columns that `definitions` computes
    definitions: ColumnTransform = ColumnTransform()
    statement: Statement | None = None

    @classmethod
    def _write_layout(cls, result: RunResult) -> Self:
        law, statistics = result.law, result.statistics
        assert statistics is not None
        return cls(
            target=law.target,
            variables=dict(result.variables),
            rows=result.row_count,
            equation=law.equation.text(),
            rounded=law.rounded,
            latex=law.equation.latex(),
            complexity=law.complexity,
            nmse=law.nmse,
            verdict=law.verdict,
            reason=law.reason,
            front=write_front(law.front),
            stop_reason=statistics.stop_reason,
            seconds=statistics.seconds,
            rounds=statistics.rounds,
            fits=statistics.fits,
            history=[SelectionRecord(seconds=time, equation=equation.text()) for time, equation in statistics.history],
            structures=list(statistics.structures),
            model=statistics.llm_usage,
            notes=list(result.notes),
            settings=statistics.settings,
            assessment=_write_assessment(law),
            definitions=law.transform,
            statement=law.statement,
            **dict(law.details),
        )

    def _read_layout(self) -> RunResult:
        law, names = self._to_law(), list(self.variables)
        return RunResult(
            kind="discovery",
            laws=[law],
            verdict=self.verdict,
            reason=self.reason,
            variables=self.variables,
            row_count=self.rows,
            remarks=law.remarks,
            notes=self.notes,
            sigma=self.settings.given.get("sigma"),
            statistics=RunStatistics(
                stop_reason=self.stop_reason,
                seconds=self.seconds,
                settings=self.settings,
                rounds=self.rounds,
                fits=self.fits,
                history=[(change.seconds, read_equation(change.equation, names)) for change in self.history],
                structures=self.structures,
                llm_usage=self.model,
            ),
        )

    def to_dict(self, run_directory: Path | None) -> dict[str, Any]:
        """Add `alternatives`, which the assessment stores as `rivals`."""
        fields = super().to_dict(run_directory)
        return fields | {"alternatives": fields["assessment"]["rivals"] if self.assessment else []}

    def _to_law(self) -> Law:
        assessment, names = self.assessment, list(self.variables)
        uncertainty = assessment.uncertainty if assessment else None
        equations = [FittedEquation(read_equation(self.equation, names), self.rounded, uncertainty)]
        return Law(
            target=self.target,
            equations=equations,
            template=uncertainty.template if uncertainty else self.equation,
            parameters=list_parameters(equations, units=self.statement.units if self.statement else {}),
            verdict=self.verdict,
            reason=self.reason,
            nmse=self.nmse,
            front=read_front(self.front, names),
            alternatives=read_alternatives(assessment.rivals, names) if assessment else (),
            remarks=assessment.remarks if assessment else (),
            outliers=assessment.outliers if assessment else (),
            checks=assessment.checks if assessment else (),
            next_measurement=assessment.next_measurement if assessment else None,
            transform=self.definitions,
            statement=self.statement,
            details=LawDetails.from_record(self),
        )


def _write_assessment(law: Law) -> Assessment | None:
    if law.uncertainty is None:
        return None
    return Assessment(
        uncertainty=law.uncertainty,
        outliers=list(law.outliers),
        checks=list(law.checks),
        rivals=write_alternatives(law.alternatives),
        next_measurement=law.next_measurement,
        remarks=list(law.remarks),
    )
