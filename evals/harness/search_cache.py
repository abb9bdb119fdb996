"""A run store that keeps finished searches on disk, so that a benchmark can repeat model selection alone."""

import hashlib
import inspect
import math
from functools import cache
from pathlib import Path

from lawsmith.agent import state
from lawsmith.agent.storage.checkpoint import Checkpoint
from lawsmith.agent.storage.checkpoint_database import read_checkpoint, serialise_checkpoint
from lawsmith.agent.storage.run_store import NullRunStore
from lawsmith.agent.storage.source_hash import compute_source_hash
from lawsmith.tools.runtime.file_io import write_atomically
from lawsmith.tools.search import serialization
from lawsmith.tools.search.kernels.archive import ARCHIVE


class SearchCache(NullRunStore):
    """Stores each search's last checkpoint, which precedes model selection, in `directory`.

    A run directory discards its population after any change to the source. This keeps it until its layout changes, so
    a cached search does not reflect later changes to the search itself.
    """

    checkpoint_period: float | None = math.inf

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def load_checkpoint(self, key: str) -> Checkpoint | None:
        if not (path := self._get_path(key)).exists():
            return None
        checkpoint = read_checkpoint(path)
        is_readable = checkpoint.source_hash == _compute_layout_hash()
        return checkpoint.model_copy(update={"source_hash": compute_source_hash()}) if is_readable else checkpoint

    def save_checkpoint(self, key: str, checkpoint: Checkpoint) -> None:
        if not (path := self._get_path(key)).exists():
            self._directory.mkdir(parents=True, exist_ok=True)
            write_atomically(
                path, serialise_checkpoint(checkpoint.model_copy(update={"source_hash": _compute_layout_hash()}))
            )

    def _get_path(self, key: str) -> Path:
        return self._directory / f"{key}.sqlite"


@cache
def _compute_layout_hash() -> str:
    definitions = (repr(ARCHIVE.descr), inspect.getsource(serialization), inspect.getsource(state))
    return hashlib.sha256("".join(definitions).encode()).hexdigest()[:16]
