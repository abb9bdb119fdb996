"""What `discover`, `fit` and `load` return: a `RunResult` with the members that the manual documents."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lawsmith.agent.result.inverse_prediction import InversePrediction, solve_for_input
from lawsmith.agent.result.law import AlternativeEquation
from lawsmith.agent.result.law_details import ComparedEquation, DerivedQuantity, ProposalFate
from lawsmith.agent.result.prediction import DEFAULT_LEVEL, predict_intervals, predict_values
from lawsmith.agent.result.run_result import ResultKind, RunResult
from lawsmith.agent.result.simulation import Trajectory, integrate_laws, integrate_trajectories
from lawsmith.agent.storage.discovery_record import Record
from lawsmith.agent.storage.fit_record import FitRecord
from lawsmith.agent.storage.record_parts import BaseRecord
from lawsmith.agent.storage.result_format import to_record
from lawsmith.agent.storage.study_record import StudyRecord
from lawsmith.report.formatting import format_headline, format_notebook_latex, format_probability
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.table import TableSource, read_table
from lawsmith.tools.equation import Equation
from lawsmith.tools.statistics.assessment import Estimate, Uncertainty
from lawsmith.tools.statistics.intervals import Intervals


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ResultView(RunResult):
    """The base of `Result`, `Study` and `FitResult`."""

    folder: Path | None = None  # the run directory

    @cached_property
    def record(self) -> BaseRecord:
        """Every fact about the run, as it is stored."""
        return to_record(self)

    @property
    def form_probability(self) -> float | None:
        """The posterior probability of the selected form. This and the next five are of the first target."""
        return self.law.details.form_probability

    @property
    def law_name(self) -> str | None:
        return self.law.details.law_name

    @property
    def alternatives(self) -> list[AlternativeEquation]:
        """Other forms, most probable first."""
        return list(self.law.alternatives)

    @property
    def proposals(self) -> list[ProposalFate]:
        """The outcome of each hint, each hypothesis of an LLM and each named law."""
        return self.law.details.proposals

    @property
    def quantities(self) -> dict[str, DerivedQuantity]:
        return self.law.details.quantities

    @property
    def comparison(self) -> list[ComparedEquation]:
        """The equations of a fit of several, best first."""
        return self.law.details.comparison

    def predict(self, table: TableSource) -> Array:
        """Return one value for each row of `table`, or with several targets a column for each.

        A value is NaN where an input is missing, the group is new or the equation is not defined.
        """
        table = read_table(table, keep_all_rows=True)
        columns = [predict_values(self, law, table) for law in self.laws]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def solve_for(self, column: str, table: TableSource, level: float = DEFAULT_LEVEL) -> InversePrediction:
        """Return the input `column` that gives each row's target in `table`, with its interval at `level`."""
        return solve_for_input(self, column, read_table(table, keep_all_rows=True), level)

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return self.record.to_dict(self.folder)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResultView) and (self.record, self.folder) == (other.record, other.folder)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {format_headline(self)} ({self._format_quality()})>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the equations as text, not in the memory layout of one version's kernels."""
        return create_view_from_record, (self.record, self.folder)

    def _format_quality(self) -> str:
        probability = format_probability(self.form_probability)
        return f"{self.verdict}, form probability {probability}" if probability else self.verdict

    def _predict_intervals(self, table: TableSource, level: float) -> list[Intervals]:
        table = read_table(table, keep_all_rows=True)
        return [predict_intervals(self, law, table, level) for law in self.laws]


class SingleLawView(ResultView):
    """The members that `Result` and `FitResult` share."""

    @property
    def target(self) -> str:
        return self.law.target

    @property
    def uncertainty(self) -> Uncertainty | None:
        """The constants with their errors, given that the form is right."""
        return self.law.uncertainty

    def intervals(self, table: TableSource, level: float = DEFAULT_LEVEL) -> Intervals:
        """Return the prediction and confidence intervals at the probability `level` for each row of `table`."""
        return self._predict_intervals(table, level)[0]

    def _format_quality(self) -> str:
        return f"{super()._format_quality()}, NMSE {self.law.nmse:.2g}"

    def _repr_latex_(self) -> str:
        return format_notebook_latex(self.target, self.equation, self._format_quality())


class Result(SingleLawView):
    """What `discover` returns for one target."""

    @cached_property
    def record(self) -> Record:
        return Record.from_result(self)

    @property
    def front(self) -> list[Equation]:
        """The best equation at each complexity, shortest first."""
        return [entry.equation.fix_numbers() for entry in self.law.front]

    @property
    def outliers(self) -> list[int]:
        """The rows that were left out of the fit, numbered as the user sees them."""
        return [outlier.row for outlier in self.law.outliers]


class SystemView(ResultView):
    """The members that `Study` and `FitResult` share: for groups, and for rates of change."""

    @property
    def columns(self) -> list[str]:
        """What each column of `predict` holds: a target, or its rate."""
        return self.output_names

    @property
    def groups(self) -> list[str]:
        """The labels of the groups, if their equations differ."""
        return self.group_labels

    @property
    def equations(self) -> dict[str, Equation]:
        """By target, for the first group."""
        return self.get_equations(next(iter(self.group_labels), None))

    def equations_for(self, group: object) -> dict[str, Equation]:
        """Return each target's equation for the group with the label `group`."""
        return self.get_equations(group)

    def integrate(self, start: Mapping[str, ArrayLike], times: ArrayLike, group: object = None) -> dict[str, Array]:
        """Return each target at each of `times`, with NaN once the solution has diverged.

        Args:
            start: Each target's value at the first time. For any other input, one value or one per time.
            times: Finite numbers in ascending order.
            group: The label of the group whose constants are used.
        """
        return integrate_laws(self, start, times, group)

    def trajectories(self, table: TableSource) -> list[Trajectory]:
        """Return each trajectory of the `table` that was studied, with the solution from its fitted start."""
        return integrate_trajectories(self, read_table(table))


class ValueWithError(NamedTuple):
    value: float
    stderr: float  # infinite if the data does not determine it


class FitResult(SingleLawView, SystemView):
    """What `fit` returns."""

    @cached_property
    def record(self) -> FitRecord:
        return FitRecord.from_result(self)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The fitted constants, with their 95% intervals. One that differs by group is named as in `K[wild]`."""
        return {parameter.full_name: parameter.estimate for law in self.laws for parameter in law.parameters}

    @property
    def constants(self) -> dict[str, ValueWithError]:
        return {
            name: ValueWithError(estimate.value, math.inf if estimate.stderr is None else estimate.stderr)
            for name, estimate in self.estimates.items()
        }

    @property
    def fixed(self) -> dict[str, float]:
        return self.record.fixed

    @property
    def units(self) -> dict[str, str]:
        """Of the constants."""
        return self.record.units

    @property
    def template(self) -> str:
        return self.law.template

    @property
    def rss(self) -> float:
        assert self.law.rss is not None
        return self.law.rss

    @property
    def nmse(self) -> float:
        return self.law.nmse

    @property
    def rows(self) -> int:
        return self.row_count


class Study(SystemView):
    """What `discover` returns for a list of targets, for groups, or for rates of change."""

    @cached_property
    def record(self) -> StudyRecord:
        return StudyRecord.from_result(self)

    @property
    def parts(self) -> list[Result]:
        """The searches that were made."""
        return [convert_result(search, Result) for search in self.searches]

    def intervals(self, table: TableSource, level: float = DEFAULT_LEVEL) -> list[Intervals]:
        """Return `Result.intervals(table, level)` for each of `columns`. A rate's two intervals are the same."""
        return self._predict_intervals(table, level)


View = TypeVar("View", bound=ResultView)

VIEW_TYPES: dict[ResultKind, type[ResultView]] = {"discovery": Result, "study": Study, "fit": FitResult}


def create_view(result: RunResult, run_directory: Path | None = None) -> ResultView:
    """Return `result`, which is stored in `run_directory`, as the public type of its kind."""
    return convert_result(result, VIEW_TYPES[result.kind], run_directory)


def create_view_from_record(record: BaseRecord, run_directory: Path | None = None) -> ResultView:
    """Return `create_view` of the result in `record`, which is stored in `run_directory`."""
    return create_view(record.to_result(), run_directory)


def convert_result(result: RunResult, view_type: type[View], run_directory: Path | None = None) -> View:
    """Return `result`, which is stored in `run_directory`, as a `view_type`, for a caller that knows its kind."""
    return view_type(**{field.name: getattr(result, field.name) for field in fields(RunResult)}, folder=run_directory)
