"""One run's structure library: what it has learned, and what it inherited from a shared library."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from lawsmith.memory.chroma_store import ChromaStore, NameSelector, StoreError, import_chroma
from lawsmith.memory.embeddings import embed_snippet
from lawsmith.memory.shared_library import (
    LibraryUnavailableError,
    create_temporary_directory,
    merge_into_shared_library,
    read_shared_library,
)
from lawsmith.memory.structure import (
    VALIDATED_SCORE,
    LibrarySnapshot,
    Structure,
    is_snippet,
    merge_structure,
    sort_by_score,
)
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError

DEFAULT_CAPACITY = 20  # the paper's K


class Library:
    """A private working copy of a shared library, merged back on `close`, so that concurrent runs are isolated.

    A Chroma failure never raises: it disables similarity search and is recorded in `notes`.

    Args:
        shared_directory: the shared library, or None to start empty and store nothing.
        capacity: the maximum number of structures of this run's own. Inherited ones do not count.
        snapshot: the contents to restore, for a resumed run.
        select_names: selects the structures to inherit. By default, all are.

    Raises:
        InputError: if the shared library is damaged or has a newer format.
    """

    def __init__(
        self,
        shared_directory: Path | None = None,
        capacity: int = DEFAULT_CAPACITY,
        snapshot: LibrarySnapshot | None = None,
        select_names: NameSelector | None = None,
    ) -> None:
        self.notes: list[str] = []
        self._shared_directory = shared_directory
        self._capacity = capacity
        with suppress(StoreError):  # import now, while the caller's clock is paused; the first query reports a failure
            import_chroma()
        snapshot = snapshot or LibrarySnapshot(None, {}, {})
        self._inherited = self._read_inherited(select_names) if snapshot.inherited is None else snapshot.inherited
        self._structures = self._inherited | snapshot.own
        self._learned = dict(snapshot.learned)
        self._resources = ExitStack()
        self._store: ChromaStore | None = None  # opened by the first query
        self._indexed: dict[str, Structure] = {}  # the current contents of `_store`
        self._has_store_failed = False

    @property
    def structures(self) -> list[Structure]:
        """All structures, highest score first."""
        return sort_by_score(self._structures.values())

    @property
    def snapshot(self) -> LibrarySnapshot:
        """The contents, for a checkpoint."""
        own = {name: structure for name, structure in self._structures.items() if name in self._learned}
        return LibrarySnapshot(self._inherited, own, dict(self._learned))

    def add_structure(self, structure: Structure) -> bool:
        """Merge `structure` by name, evicting the lowest score if full. Return False if its own score is the lowest."""
        own = [existing for existing in self.structures if existing.name not in self._inherited]
        if structure.name not in self._structures and len(own) >= self._capacity:
            if structure.score <= own[-1].score:
                return False
            del self._structures[own[-1].name]
        merge_structure(self._structures, structure)
        merge_structure(self._learned, structure)
        return True

    def add_reference_structures(self, structures: Sequence[Structure]) -> None:
        """Make `structures` retrievable. They use no capacity, and are not saved to the shared library."""
        new = {structure.name: structure for structure in structures if structure.name not in self._structures}
        self._inherited, self._structures = self._inherited | new, self._structures | new

    def find_nearest(self, equation: Equation, count: int) -> list[Structure]:
        """Return the `count` structures most similar to a subexpression of `equation`, nearest first."""
        snippets = list(filter(is_snippet, equation.list_subexpressions())) or [equation]
        return self.find_nearest_to_snippets(snippets, count) if equation.used_variables else []

    def find_nearest_to_snippets(self, snippets: Sequence[Equation], count: int) -> list[Structure]:
        """Return the `count` structures most similar to any of `snippets`, nearest first."""
        if not self._structures or self._has_store_failed:
            return []
        try:
            names = self._synchronise_store().find_nearest_names(list(map(embed_snippet, snippets)), count)
        except (OSError, StoreError) as error:
            self._has_store_failed = True
            self.notes.append(f"Structures could not be looked up by similarity: {error}.")
            return []
        return [self._structures[name] for name in names]

    def sample_structures(self, count: int, rng: np.random.Generator) -> list[Structure]:
        """Draw up to `count` structures from `rng` without replacement, with probability proportional to score."""
        structures = self.structures
        if not structures:
            return []
        scores = np.array([structure.score for structure in structures])
        indices = rng.choice(len(scores), min(count, len(scores)), replace=False, p=scores / scores.sum())
        return [structures[index] for index in indices]

    def sample_validated_terms(self, count: int, rng: np.random.Generator) -> list[Structure]:
        """Draw up to `count` terms of earlier runs' laws from `rng`, each as a structure with one snippet."""
        validated = [structure for structure in self._inherited.values() if structure.score == VALIDATED_SCORE]
        terms = [(structure, snippet) for structure in validated for snippet in structure.snippets]
        drawn = (terms[index] for index in rng.permutation(len(terms))[:count])
        return [replace(structure, snippets=(snippet,)) for structure, snippet in drawn]

    def close(self) -> None:
        """Delete the working copy, and merge what was learned into the shared library."""
        with suppress(StoreError):  # the working copy is discarded either way
            self._resources.close()
        if self._shared_directory is not None and self._learned:
            try:
                merge_into_shared_library(self._shared_directory, self._learned.values())
            except InputError as error:
                self.notes.append(f"This run's structures may not have been saved. {error}")

    def _read_inherited(self, select_names: NameSelector | None) -> dict[str, Structure]:
        try:
            return {} if self._shared_directory is None else read_shared_library(self._shared_directory, select_names)
        except LibraryUnavailableError as error:
            self.notes.append(f"The run started without the library's structures. {error}")
            return {}

    def _synchronise_store(self) -> ChromaStore:
        """Write all changes since the last query in one batch, because Chroma holds the GIL while it writes."""
        if self._store is None:
            # Not Chroma's in-memory client: that is a singleton, and a host application may be using it.
            directory = self._resources.enter_context(create_temporary_directory())
            self._store = self._resources.enter_context(closing(ChromaStore(Path(directory))))
        current, indexed = self._structures, self._indexed
        self._store.delete_structures([name for name in indexed if current.get(name) is not indexed[name]])
        self._store.write_structures([current[name] for name in current if indexed.get(name) is not current[name]])
        self._indexed = dict(current)
        return self._store
