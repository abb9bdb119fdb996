"""Converts a result to and from the record that a run directory or a thread stores."""

from typing import Any

from lawsmith.agent.result.run_result import ResultKind, RunResult
from lawsmith.agent.storage.discovery_record import Record
from lawsmith.agent.storage.fit_record import FitRecord
from lawsmith.agent.storage.record_parts import RESULT_FORMAT_VERSION, BaseRecord
from lawsmith.agent.storage.study_record import StudyRecord
from lawsmith.tools.runtime.file_io import validate_fields

RECORD_TYPES: dict[ResultKind, type[BaseRecord]] = {"discovery": Record, "study": StudyRecord, "fit": FitRecord}


def to_record(result: RunResult) -> BaseRecord:
    """Return `result` in the stored layout of its kind."""
    return RECORD_TYPES[result.kind].from_result(result)


def read_record(fields: Any, source: object) -> BaseRecord:
    """Validate the JSON `fields` of a record. `source` names where they were stored, in an error message."""
    keys = fields if isinstance(fields, dict) else {}
    kind: ResultKind = "fit" if "rss" in keys else "study" if "laws" in keys else "discovery"
    return validate_fields(RECORD_TYPES[kind], fields, RESULT_FORMAT_VERSION, source)


def dump_thread_result(result: RunResult) -> dict[str, Any]:
    """Return the fields under which a thread stores `result`."""
    return {"fit" if result.kind == "fit" else "record": to_record(result).model_dump()}


def load_thread_result(fields: dict[str, Any]) -> RunResult:
    """Return the result that `dump_thread_result` turned into `fields`."""
    record_fields = fields["record"] if "record" in fields else {"format": 1, **fields["fit"]}
    return read_record(record_fields, "A result in this thread").to_result()
