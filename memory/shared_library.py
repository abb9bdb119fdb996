"""A library directory that many runs, in many processes, read and add to."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from lawsmith.memory.chroma_store import ChromaStore, DamagedStoreError, NameSelector, StoreError
from lawsmith.memory.structure import Structure, merge_structure
from lawsmith.tools.errors import InputError

LOCK_FILE_NAME = "lawsmith.lock"  # exists in every shared library
DATABASE_FILE_NAME = "chroma.sqlite3"  # holds every record; the other files only index the vectors


class LibraryUnavailableError(InputError):
    """The library may be intact, but this machine cannot read it: the disk is full, or Chroma does not work."""


def read_shared_library(directory: Path, select_names: NameSelector | None = None) -> dict[str, Structure]:
    """Return by name the structures in `directory`, or those that `select_names` selects. Nothing is modified."""
    with ExitStack() as stack:
        with suppress(InputError):  # a read-only directory cannot be locked
            stack.enter_context(_lock_directory(directory))
        return _read_from_copy(directory, select_names)


def merge_into_shared_library(directory: Path, structures: Iterable[Structure]) -> None:
    """Merge `structures` by name into the current contents of `directory`, which other runs may have changed."""
    with _lock_directory(directory):
        structures = list(structures)
        current = _read_from_copy(directory, lambda _: [structure.name for structure in structures])
        changed = {structure.name: merge_structure(current, structure) for structure in structures}
        try:
            with closing(ChromaStore(directory.resolve())) as store:
                store.write_structures(list(changed.values()))
        except StoreError as error:
            raise InputError(f"Cannot write to the library in {directory}: {error}.") from None


def create_temporary_directory() -> "tempfile.TemporaryDirectory[str]":
    """Create a directory for a Chroma store. Cleanup errors are ignored: Windows cannot delete mapped files."""
    return tempfile.TemporaryDirectory(prefix="lawsmith-library-", ignore_cleanup_errors=True)


def _read_from_copy(directory: Path, select_names: NameSelector | None) -> dict[str, Structure]:
    """Read a temporary copy, because Chroma writes to what it opens and a newer or damaged library must not change."""
    if not (directory / DATABASE_FILE_NAME).exists():
        return {}
    try:
        with create_temporary_directory() as copy_directory:
            for file in directory.glob(f"{DATABASE_FILE_NAME}*"):  # includes the journal of a killed writer
                shutil.copyfile(file, Path(copy_directory, file.name))
            with closing(ChromaStore(Path(copy_directory))) as store:
                return store.read_structures(select_names)
    except DamagedStoreError as error:
        raise InputError(f"Cannot open the library in {directory}, which may be damaged: {error}.") from None
    except (OSError, StoreError) as error:
        raise LibraryUnavailableError(f"Cannot read a working copy of the library in {directory}: {error}.") from None
    except InputError as error:
        raise InputError(f"Cannot open the library in {directory}. {error}") from None


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / LOCK_FILE_NAME).acquire()
    except OSError as error:
        raise InputError(f"Cannot keep a library in {directory}: {error.strerror}.") from None
    with lock:
        yield
