"""The stored layout of a fit. Field names here are stored keys."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from lawsmith.agent.result.fit_summary import summarise_fit
from lawsmith.agent.result.law_details import LawDetails
from lawsmith.agent.result.run_result import IntegrationStart, RunResult
from lawsmith.agent.storage.record_parts import BaseRecord, read_equation
from lawsmith.agent.storage.study_record import EquationRecord, LawRecord, read_laws, write_equations, write_laws
from lawsmith.tools.statistics.assessment import Estimate, Uncertainty


class FitRecord(LawDetails, BaseRecord, frozen=True):
    target: str
    equation: str
    constants: dict[str, tuple[float, float | None]]  # value and standard error, which is None or inf if undetermined
    fixed: dict[str, float]
    rss: float | None
    nmse: float
    rows: int
    variables: dict[str, str]  # name -> the header as the user wrote it
    notes: list[str]

    # Threads of version 0.1 have none of these.
    template: str = ""
    uncertainty: Uncertainty | None = None
    units: dict[str, str] = Field(default={})  # of the constants
    sigma: str | None = None
    rounded: str | None = None  # version 0.2 has none either

    remarks: list[str] | None = None

    # Only a fit of groups or of an ODE has these. They are as in a study's record.
    laws: list[EquationRecord] = Field(default=[])
    forms: list[LawRecord] = Field(default=[])
    group: str | None = None
    time: str | None = None
    starts: list[IntegrationStart] = Field(default=[])
    unmeasured: list[str] = Field(default=[])

    @classmethod
    def _write_layout(cls, result: RunResult) -> Self:
        law = result.law
        fitted = [parameter for item in result.laws for parameter in item.parameters]
        fixed = [parameter for item in result.laws for parameter in item.fixed_parameters]
        has_several_equations = result.group is not None or result.time is not None
        return cls(
            target=law.target,
            equation=law.equation.text(),
            constants={item.full_name: (item.estimate.value, item.estimate.stderr) for item in fitted},
            fixed={item.name: item.estimate.value for item in fixed},
            rss=_replace_infinite(law.rss),
            nmse=law.nmse,
            rows=result.row_count,
            variables=dict(result.variables),
            notes=list(result.notes),
            template=law.template,
            uncertainty=law.uncertainty,
            units={parameter.name: parameter.unit for parameter in (*fitted, *fixed) if parameter.unit},
            sigma=result.sigma,
            remarks=list(result.remarks),
            laws=write_equations(result) if has_several_equations else [],
            forms=write_laws(result) if has_several_equations else [],
            group=result.group,
            time=result.time,
            starts=list(result.starts),
            unmeasured=list(result.unmeasured),
            rounded=law.rounded,
            **dict(law.details),
        )

    def _read_layout(self) -> RunResult:
        result = self._read_laws() if self.forms else self._read_single_equation()
        return result if self.remarks is None else replace(result, remarks=self.remarks)

    def _read_laws(self) -> RunResult:
        variables = [name for name in self.variables if name != self.group]
        laws = read_laws(self.forms, self.laws, [*variables, *self.unmeasured])
        return RunResult(
            kind="fit",
            laws=[replace(law, rss=self.rss) for law in laws],
            verdict=laws[0].verdict,
            reason=laws[0].reason,
            variables=self.variables,
            row_count=self.rows,
            notes=self.notes,
            time=self.time,
            group=self.group,
            sigma=self.sigma,
            starts=self.starts,
            unmeasured=self.unmeasured,
        )

    def _read_single_equation(self) -> RunResult:
        return summarise_fit(
            target=self.target,
            equation=read_equation(self.equation, list(self.variables)),
            template=self.template or self.equation,
            estimates=self._get_estimates(),
            fixed=self.fixed,
            units=self.units,
            uncertainty=self.uncertainty,
            rss=math.inf if self.rss is None else self.rss,
            nmse=self.nmse,
            row_count=self.rows,
            variables=self.variables,
            sigma=self.sigma,
            notes=self.notes,
            rounded=self.rounded,
            details=LawDetails.from_record(self),
        )

    def to_dict(self, run_directory: Path | None) -> dict[str, Any]:
        """Return the keys of `fit --json`, which differ from the stored ones."""
        fields, estimates = super().to_dict(run_directory), self._get_estimates().items()
        for key in ("format", "template", "uncertainty", "sigma"):
            del fields[key]
        return fields | {
            "constants": {name: {"value": estimate.value, "stderr": estimate.stderr} for name, estimate in estimates},
            "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates},
            "inseparable": self.uncertainty.inseparable if self.uncertainty else [],
        }

    def _get_estimates(self) -> dict[str, Estimate]:
        if self.forms:
            return {parameter.full_name: parameter.estimate for form in self.forms for parameter in form.constants}
        with_intervals = self.uncertainty.constants if self.uncertainty else {}
        return {
            name: with_intervals.get(name) or Estimate(value, _replace_infinite(stderr), None, None)
            for name, (value, stderr) in self.constants.items()
        }


def _replace_infinite(value: float | None) -> float | None:
    """Return `value`, or None if JSON cannot hold it."""
    return value if value is not None and math.isfinite(value) else None
