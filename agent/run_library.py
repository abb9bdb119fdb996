"""One search's access to the structure library."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lawsmith.agent.clock import Clock
from lawsmith.agent.config import RunConfig
from lawsmith.agent.state import LibraryEvent
from lawsmith.memory.structure import LibrarySnapshot, Structure, StructureCandidate, bind_snippet

if TYPE_CHECKING:
    from lawsmith.memory.library import Library

LIBRARY_DELAY_ROUNDS = 10  # an easy law is found within these, and does not need the library
RETRIEVED_STRUCTURE_COUNT = 3  # in each round: the paper's m
MAX_INHERITED_STRUCTURES = 300  # each costs 2 ms to parse and index, and a round tries only 15
SNIPPETS_PER_STRUCTURE = 3  # the newest ones, since merging by name accumulates them


class RunLibrary:
    """Opens the library only when a node asks for it, because importing Chroma takes longer than finding an easy law.

    Args:
        config: gives the shared library's directory, and whether structures are enabled.
        clock: paused while the library opens.
        snapshot: the contents to restore, for a resumed search.
    """

    def __init__(self, config: RunConfig, clock: Clock, snapshot: LibrarySnapshot | None) -> None:
        self._config = config
        self._clock = clock
        self._initial_snapshot = snapshot
        self._library: Library | None = None

    @property
    def snapshot(self) -> LibrarySnapshot | None:
        """The contents, or None if the library has not been opened."""
        return None if self._library is None else self._library.snapshot

    @property
    def notes(self) -> list[str]:
        return [] if self._library is None else self._library.notes

    def is_active(self, completed_rounds: int) -> bool:
        """Return whether to use the library after `completed_rounds`. A shared one is useful from the start."""
        is_due = self._config.library is not None or completed_rounds >= LIBRARY_DELAY_ROUNDS
        return self._config.structures and is_due

    def open(self) -> "Library":
        """Return the library, which the first call opens."""
        if self._library is None:
            with self._clock.pause():
                from lawsmith.memory.library import Library

                self._library = Library(
                    self._config.library, snapshot=self._initial_snapshot, select_names=self._sample_names
                )
        return self._library

    def _sample_names(self, names: list[str]) -> list[str]:
        indices = np.random.default_rng(self._config.seed).permutation(len(names))[:MAX_INHERITED_STRUCTURES]
        return [names[index] for index in indices]

    def close(self) -> None:
        """Merge what the search has learned into the shared library."""
        if self._library is not None:
            self._library.close()

    def store_candidates(self, candidates: Iterable[StructureCandidate], round_number: int) -> list[LibraryEvent]:
        """Add `candidates` to the library, and return an event of `round_number` for each that it had capacity for."""
        return [
            LibraryEvent(round_number, "stored", candidate.structure, candidate.parent, candidate.child)
            for candidate in candidates
            if self.open().add_structure(candidate.structure)
        ]


def bind_structure(structure: Structure, variables: tuple[str, ...], rng: np.random.Generator) -> Structure:
    """Return `structure` with its newest snippets rewritten over `variables`. `rng` assigns names that do not match."""
    snippets = (bind_snippet(snippet, variables, rng) for snippet in structure.snippets[-SNIPPETS_PER_STRUCTURE:])
    return replace(structure, snippets=tuple(snippet for snippet in snippets if snippet is not None))
