"""The stored layout of a checkpoint: of a search between two rounds, and of a workflow's fitting step."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from lawsmith.agent.llm.transcript import LlmTranscript
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import read_json, validate_fields

CHECKPOINT_FORMAT_VERSION = 1


def _create_aliased_field(key: str) -> Any:
    return Field(validation_alias=key, serialization_alias=key)


class Checkpoint(BaseModel):
    """Only the code that wrote `state_blob` can read it. Any later version can resume from the other fields."""

    model_config = ConfigDict(populate_by_name=True)

    format: int = CHECKPOINT_FORMAT_VERSION
    seconds: float
    rounds: int
    fits: int
    equations: list[str]  # the Pareto front and the next best candidates
    history: list[tuple[float, str]]
    structures: str | None  # what the run's library has learned, as a JSON export
    transcripts: list[LlmTranscript] = _create_aliased_field("exchanges")
    rejections: list[str] = _create_aliased_field("refusals")
    llm_improvement_count: int = _create_aliased_field("model_gains")
    source_hash: str = _create_aliased_field("release")
    state_blob: bytes = _create_aliased_field("whole")

    def to_fields(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)

    @staticmethod
    def from_fields(fields: Any, source_name: object) -> "Checkpoint":
        """Validate stored `fields`. `source_name` names their file in an error message."""
        return validate_fields(Checkpoint, fields, CHECKPOINT_FORMAT_VERSION, source_name)


class StepCheckpoint(BaseModel, ser_json_inf_nan="constants"):
    """The state after one fitting step of a grouped or ODE workflow."""

    format: int = CHECKPOINT_FORMAT_VERSION
    seconds: float  # that the step took
    state: Any


def read_step_checkpoint(path: Path) -> StepCheckpoint:
    """Read the JSON file at `path`, or raise InputError."""
    return read_json(StepCheckpoint, read_checkpoint_bytes(path), CHECKPOINT_FORMAT_VERSION, path)


def read_checkpoint_bytes(path: Path) -> bytes:
    """Return the contents of `path`, or raise InputError."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
