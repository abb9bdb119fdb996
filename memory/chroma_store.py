"""Structures in an embedded Chroma database: one record per snippet, indexed by the snippet's embedding."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lawsmith.memory.embeddings import embed_snippet
from lawsmith.memory.structure import Structure, get_snippet_key, merge_structure, parse_snippet
from lawsmith.tools.array_types import Array
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import check_format

FORMAT = 1  # increment when the records or the embedding change
COLLECTION_PREFIX = "structures-"  # followed by the format
ID_SEPARATOR = ": "  # between the name and the snippet in a record's id; no snippet contains it
QUERY_OVERSAMPLING = 8  # several snippets belong to one structure, and Chroma orders equal distances arbitrarily
DISTANCE_DECIMALS = 4  # distances that agree to this many decimals are ties, which are broken by name

NameSelector = Callable[[list[str]], Iterable[str]]

# Chroma holds the GIL while it opens or writes. Concurrent runs doing so back to back would starve a host's threads.
_chroma_lock = threading.RLock()


class StoreError(Exception):
    """A Chroma operation failed."""


class DamagedStoreError(StoreError):
    """Chroma works, but rejects this database's contents."""


@contextmanager
def _guard_chroma() -> Iterator[None]:
    """Serialise access to Chroma, and convert whatever it raises to StoreError."""
    with _chroma_lock:
        try:
            yield
        except (InputError, StoreError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in Chroma's Rust core does not derive from Exception
            message = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())
            is_chroma_error = type(error).__module__ == "chromadb.errors"
            if is_chroma_error and "disk is full" not in message:  # SQLite's message is all that Chroma passes on
                raise DamagedStoreError(message) from None
            raise StoreError(f"Chroma failed with {type(error).__name__}: {message.rstrip('.')}") from None


@_guard_chroma()
def import_chroma() -> Any:
    """Import and return chromadb, which fails if SQLite is too old or ./.env is not UTF-8."""
    import chromadb

    return chromadb


class ChromaStore:
    """A Chroma database in `directory`. Only one process may open it at a time: Chroma does not lock it."""

    @_guard_chroma()
    def __init__(self, directory: Path) -> None:
        chromadb = import_chroma()
        # Chroma reads omitted settings from the environment, and these three could send data to another host.
        settings = chromadb.Settings(
            chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
            anonymized_telemetry=False,
            chroma_otel_granularity="none",
        )
        self._client = chromadb.PersistentClient(directory, settings)
        try:
            for collection in self._client.list_collections():
                if match := re.fullmatch(rf"{COLLECTION_PREFIX}(\d+)", collection.name):
                    check_format(int(match[1]), FORMAT, "It")
            # The default embedding function would download a model.
            name = f"{COLLECTION_PREFIX}{FORMAT}"
            self._collection = self._client.get_or_create_collection(name, embedding_function=None)
        except BaseException:
            self.close()
            raise

    @_guard_chroma()
    def write_structures(self, structures: Sequence[Structure]) -> None:
        """Insert or update one record for each snippet of `structures`."""
        records = [(structure, snippet) for structure in structures for snippet in structure.snippets]
        batch_size = self._client.get_max_batch_size()
        for batch in (records[start : start + batch_size] for start in range(0, len(records), batch_size)):
            self._collection.upsert(
                ids=[f"{structure.name}{ID_SEPARATOR}{get_snippet_key(snippet)}" for structure, snippet in batch],
                embeddings=np.array([embed_snippet(snippet) for _, snippet in batch]),
                documents=[snippet.text() for _, snippet in batch],
                metadatas=[
                    {
                        "name": structure.name,
                        "description": structure.description,
                        "score": structure.score,
                        "variables": " ".join(snippet.used_variables),
                    }
                    for structure, snippet in batch
                ],
            )

    @_guard_chroma()
    def read_structures(self, select_names: NameSelector | None = None) -> dict[str, Structure]:
        """Return by name every structure, or those that `select_names` selects from the sorted names."""
        ids = None
        if select_names is not None:  # reading only the ids is a hundred times faster than parsing the records
            names = {key: key.rpartition(ID_SEPARATOR)[0] for key in self._collection.get(include=[])["ids"]}
            selected = set(select_names(sorted(set(names.values()))))
            if not (ids := [key for key, name in names.items() if name in selected]):
                return {}
        records = self._collection.get(ids if ids and len(ids) < len(names) else None)
        structures: dict[str, Structure] = {}
        for text, metadata in zip(records["documents"], records["metadatas"], strict=True):
            try:
                snippet = parse_snippet(text, tuple(metadata["variables"].split()))
                structure = Structure(metadata["name"], metadata["description"], (snippet,), metadata["score"])
                merge_structure(structures, structure)
            except (KeyError, TypeError):
                raise DamagedStoreError("a record is incomplete") from None
        return structures

    @_guard_chroma()
    def delete_structures(self, names: list[str]) -> None:
        """Delete every record of the structures in `names`."""
        if names:
            self._collection.delete(where={"name": {"$in": names}})

    @_guard_chroma()
    def find_nearest_names(self, vectors: Sequence[Array], count: int) -> list[str]:
        """Return the names of the `count` structures that have a snippet nearest to any of `vectors`."""
        response = self._collection.query(
            np.array(vectors), n_results=QUERY_OVERSAMPLING * count, include=["metadatas", "distances"]
        )
        hits = sorted(
            (round(distance, DISTANCE_DECIMALS), metadata["name"])
            for distances, metadatas in zip(response["distances"], response["metadatas"], strict=True)
            for distance, metadata in zip(distances, metadatas, strict=True)
        )
        return list(dict.fromkeys(name for _, name in hits))[:count]

    @_guard_chroma()
    def close(self) -> None:
        self._client.close()
