"""Converts a search's state to a `Checkpoint` and back.

The state blob is a compressed `np.savez` archive: the population's own arrays, and the rest of the state as JSON.
"""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from pydantic import BaseModel

from lawsmith.agent.state import LibraryEvent, PersistentState, SearchState
from lawsmith.agent.storage.checkpoint import Checkpoint
from lawsmith.agent.storage.compression import compress_bytes, decompress_bytes
from lawsmith.agent.storage.source_hash import compute_source_hash
from lawsmith.memory.json_export import export_structures, import_structures
from lawsmith.memory.structure import LibrarySnapshot
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.search.serialization import from_arrays, to_arrays

RUNNER_UP_COUNT = 40  # candidates that are stored as text beside the Pareto front
JSON_ARRAY_NAME = "graph_state"


@dataclass(frozen=True)
class Snapshot:
    """Everything that a search carries from one round to the next."""

    state: SearchState
    seconds: float = 0.0
    history: Sequence[tuple[float, Equation]] = ()
    library: LibrarySnapshot | None = None  # None until the library is opened


class _JsonState(
    BaseModel, ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants", defer_build=True
):
    state: PersistentState  # validation drops the other keys of a SearchState
    history: list[tuple[float, Equation]]
    library: LibrarySnapshot | None


def pack_checkpoint(snapshot: Snapshot) -> Checkpoint:
    """Return the checkpoint from which `unpack_checkpoint` restores `snapshot`."""
    state, population = snapshot.state, snapshot.state["population"]
    runners_up = population.to_candidates(population.main_island.rank_members(RUNNER_UP_COUNT))
    return Checkpoint(
        seconds=snapshot.seconds,
        rounds=population.round_count,
        fits=population.fit_count,
        equations=list(dict.fromkeys(scored.equation.text() for scored in (*population.pareto_front, *runners_up))),
        history=[(seconds, equation.text()) for seconds, equation in snapshot.history],
        structures=None if snapshot.library is None else export_structures(snapshot.library.learned.values()),
        transcripts=state["transcripts"],
        rejections=state["rejections"],
        llm_improvement_count=state["llm_improvement_count"],
        source_hash=compute_source_hash(),
        state_blob=_write_state_blob(snapshot),
    )


def unpack_checkpoint(checkpoint: Checkpoint, problem: Problem) -> Snapshot:
    """Restore the search of `problem` from `checkpoint`. If another version wrote it, the state has no population."""
    if checkpoint.source_hash == compute_source_hash():
        try:
            return _read_state_blob(checkpoint, problem)
        except (ValueError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(f"The run's checkpoint is damaged: {str(error).splitlines()[0]}.") from None
    structures = import_structures(checkpoint.structures.encode()) if checkpoint.structures else []
    state = SearchState(
        library_events=[LibraryEvent(checkpoint.rounds, "stored", structure) for structure in structures],
        transcripts=checkpoint.transcripts,
        rejections=checkpoint.rejections,
        llm_improvement_count=checkpoint.llm_improvement_count,
    )
    history = [(seconds, parse(text, problem.variables)) for seconds, text in checkpoint.history]
    learned = {structure.name: structure for structure in structures}
    return Snapshot(state, checkpoint.seconds, history, LibrarySnapshot(None, learned, learned) if learned else None)


def _write_state_blob(snapshot: Snapshot) -> bytes:
    json_state = _JsonState(state=snapshot.state, history=list(snapshot.history), library=snapshot.library)
    # A user's solver may give NumPy scalars, which `fallback` converts.
    json_text = json_state.model_dump_json(warnings=False, fallback=lambda scalar: scalar.item())
    arrays = to_arrays(snapshot.state["population"])
    arrays[JSON_ARRAY_NAME] = np.frombuffer(json_text.encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return compress_bytes(buffer.getvalue())


def _read_state_blob(checkpoint: Checkpoint, problem: Problem) -> Snapshot:
    with np.load(io.BytesIO(decompress_bytes(checkpoint.state_blob)), allow_pickle=False) as archive:
        arrays = dict(archive)
    json_state = _JsonState.model_validate_json(arrays.pop(JSON_ARRAY_NAME).tobytes())
    state = cast(SearchState, json_state.state) | SearchState(population=from_arrays(arrays, problem))
    return Snapshot(state, checkpoint.seconds, json_state.history, json_state.library)
