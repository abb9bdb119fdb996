"""Writes reports and exports, which never overwrite a file."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from lawsmith.tools.errors import InputError


def check_path_is_new(path: Path) -> None:
    """Raise InputError if `path` exists. Called before a search too, so that a bad name costs no work."""
    if os.path.lexists(path):
        raise InputError(f"{path.name} exists, and lawsmith never overwrites. Choose another name.")


def write_new_file(path: Path, contents: bytes) -> None:
    """Create `path` with `contents`. On any failure, remove the file and the directories that were created."""
    check_path_is_new(path)
    try:
        with ExitStack() as rollback:
            for directory in reversed([parent for parent in path.parents if not parent.exists()]):
                directory.mkdir(exist_ok=True)
                rollback.callback(_remove_if_empty, directory)
            with path.open("xb") as file:
                rollback.callback(path.unlink, missing_ok=True)
                file.write(contents)
            rollback.pop_all()
    except OSError as error:
        raise InputError(f"Cannot write {path.name}: {error.strerror}.") from None


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
