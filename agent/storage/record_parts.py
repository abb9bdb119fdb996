"""What the three layouts of a stored result have in common. Field names here are stored keys."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from lawsmith.agent.result.law import AlternativeEquation, FrontEntry
from lawsmith.agent.result.run_result import RunResult
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.tools.statistics.assessment import Alternative

RESULT_FORMAT_VERSION = 1  # incremented when an older record can no longer be read
_COLUMN_KEYS = ("column_specs", "excluded_columns", "input_sigma")  # fields of both a result and a record


class BaseRecord(BaseModel, frozen=True, defer_build=True):
    """A result with its equations as text. It is used only for serialisation."""

    format: int = RESULT_FORMAT_VERSION

    # Records of version 0.2 have none of these.
    column_specs: dict[str, ColumnSpec] = {}
    excluded_columns: dict[str, str] = {}
    input_sigma: dict[str, str | float] = {}

    @classmethod
    def from_result(cls, result: RunResult) -> Self:
        """Return the record of `result`: the one that it was loaded from, if there is one."""
        if isinstance(result.source_record, cls):
            return result.source_record
        return cls._write_layout(result).model_copy(update={key: dict(getattr(result, key)) for key in _COLUMN_KEYS})

    def to_result(self) -> RunResult:
        return replace(self._read_layout(), source_record=self, **{key: getattr(self, key) for key in _COLUMN_KEYS})

    @classmethod
    @abstractmethod
    def _write_layout(cls, result: RunResult) -> Self:
        """Return a record with the fields of `result` that this subclass declares."""

    @abstractmethod
    def _read_layout(self) -> RunResult:
        """Return the result that the fields of this subclass describe."""

    def to_dict(self, run_directory: Path | None) -> dict[str, Any]:
        """Return what `--json` prints for the result that is stored in `run_directory`."""
        fields: dict[str, Any] = json.loads(self.model_dump_json())  # through JSON, so that inf becomes None
        return fields | {"folder": run_directory and str(run_directory)}


class FrontEntryRecord(BaseModel, frozen=True, defer_build=True):
    equation: str  # with all digits
    rounded: str
    complexity: int
    nmse: float
    kept_nmse: float | None = None  # without the outliers, if there are any


def read_equation(text: str, variables: Sequence[str]) -> Equation:
    """Parse the stored `text` of an equation over `variables`."""
    ensure_kernels()
    return parse(text, tuple(variables))


def write_front(front: Sequence[FrontEntry]) -> list[FrontEntryRecord]:
    """Return the stored form of the Pareto `front`."""
    return [
        FrontEntryRecord(
            equation=entry.equation.text(),
            rounded=entry.rounded,
            complexity=entry.complexity,
            nmse=entry.nmse,
            kept_nmse=entry.inlier_nmse,
        )
        for entry in front
    ]


def read_front(front: Sequence[FrontEntryRecord], variables: Sequence[str]) -> list[FrontEntry]:
    """Parse the stored `front`, whose equations are over `variables`."""
    return [
        FrontEntry(
            read_equation(entry.equation, variables), entry.rounded, entry.complexity, entry.nmse, entry.kept_nmse
        )
        for entry in front
    ]


def write_alternatives(alternatives: Sequence[AlternativeEquation]) -> list[Alternative]:
    """Return the stored form of `alternatives`."""
    return [Alternative(**_replace_equation(other, other.equation.text())) for other in alternatives]


def read_alternatives(alternatives: Sequence[Alternative], variables: Sequence[str]) -> list[AlternativeEquation]:
    """Parse the stored `alternatives`, whose equations are over `variables`."""
    return [
        AlternativeEquation(**_replace_equation(other, read_equation(other.equation, variables)))
        for other in alternatives
    ]


def _replace_equation(alternative: object, equation: Equation | str) -> dict[str, Any]:
    """Return the fields of `alternative` with another `equation`. Its stored and in-memory types differ only there."""
    return vars(alternative) | {"equation": equation}
