"""`RunStore`: where a run stores its progress and its result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # the command line opens a store before the slow imports
    from lawsmith.agent.llm.transcript import LlmTranscript
    from lawsmith.agent.result.run_result import RunResult
    from lawsmith.agent.storage.checkpoint import Checkpoint, StepCheckpoint
    from lawsmith.tools.data.table import Table


class RunStore(Protocol):
    """Implemented by `NullRunStore`, `DirectoryRunStore`, and the subgraph's `GraphStateRunStore`.

    A `key` identifies one search or one fitting step of the run, and is safe in a file name.
    """

    checkpoint_period: float | None  # seconds between a search's checkpoints; None disables them, even the last
    is_extended: bool  # the run had ended, and was given more time or rounds
    result_directory: Path | None  # where the result can be loaded from, once it is saved

    def register_table(self, table: Table) -> None:
        """Record or verify the fingerprint of the run's `table`, before the first search."""

    def load_checkpoint(self, key: str) -> Checkpoint | None: ...

    def save_checkpoint(self, key: str, checkpoint: Checkpoint) -> None: ...

    def load_step(self, key: str) -> StepCheckpoint | None: ...

    def save_step(self, key: str, step: StepCheckpoint) -> None: ...

    def log_event(self, kind: str, **fields: object) -> None: ...

    def save_result(self, result: RunResult, transcripts: Sequence[LlmTranscript]) -> list[str]:
        """Store `result` and all the run's LLM `transcripts`. Return a note for anything that could not be stored."""


class NullRunStore:
    """Stores nothing."""

    checkpoint_period: float | None = None
    is_extended = False
    result_directory: Path | None = None

    def register_table(self, table: Table) -> None:
        pass

    def load_checkpoint(self, key: str) -> Checkpoint | None:
        return None

    def save_checkpoint(self, key: str, checkpoint: Checkpoint) -> None:
        pass

    def load_step(self, key: str) -> StepCheckpoint | None:
        return None

    def save_step(self, key: str, step: StepCheckpoint) -> None:
        pass

    def log_event(self, kind: str, **fields: object) -> None:
        pass

    def save_result(self, result: RunResult, transcripts: Sequence[LlmTranscript]) -> list[str]:
        return []
