"""Decides which files an LLM may have read or written."""

import os
from collections.abc import Iterable
from pathlib import Path

from lawsmith.tools.errors import InputError

PathLike = str | os.PathLike[str]


class Paths:
    """Allows the files that the user named, and those under one directory. With neither, it allows none.

    Symbolic links are resolved first, so a link that leads out of the directory is rejected.

    Args:
        folder: the directory whose files may be read, except hidden ones. Relative paths start from it.
        named: files that may be read wherever they are.
        writes: allows new files under `folder`.
    """

    def __init__(self, folder: PathLike | None = None, named: Iterable[PathLike] = (), writes: bool = False) -> None:
        self.folder = None if folder is None else _resolve_path(folder)
        self._allows_writes = writes and folder is not None
        self._requires_naming = False  # even for files under `folder`
        self._named_files: set[Path] = set()
        for path in named:
            self.allow_file(path)

    @classmethod
    def from_working_directory(cls, chosen_directory: Path | None = None) -> "Paths":
        """Create the policy of the chat, the page and the MCP server: read and write under the working directory.

        Shells and desktop applications start in the home directory or above it, which the user has not chosen to
        share. There, only files that the user names are allowed, unless it is given as `chosen_directory`.
        """
        if chosen_directory is not None and not chosen_directory.is_dir():
            raise InputError(f"--folder must be a directory, and {chosen_directory} is not one.")
        directory = _resolve_path(chosen_directory or Path.cwd())
        paths = cls(directory, writes=True)
        contains_home = _resolve_path("~").is_relative_to(directory) or directory == directory.parent
        paths._requires_naming = contains_home and chosen_directory is None
        return paths

    def allow_file(self, path: PathLike) -> None:
        """Allow `path`, which the user named. Never pass text that came from an LLM."""
        self._named_files.add(_resolve_path(path, self.folder))

    def resolve_readable(self, path: str) -> Path:
        """Return the file that `path` refers to, or raise InputError. A rejection does not reveal whether it exists."""
        if self.folder is None and not self._named_files:
            raise InputError("No files may be read here. describe_table lists the tables that you can use.")
        resolved = _resolve_path(path, self.folder)
        if resolved not in self._named_files:
            self._check_location(resolved, path, ", and the user has not named it")
        if not os.path.isfile(resolved):  # reading a pipe would block
            raise InputError(f"There is no file {path}.")
        return resolved

    def resolve_writable(self, path: str) -> Path:
        """Return the location of a new file called `path`, or raise InputError."""
        if not self._allows_writes:
            raise InputError("No files may be written here.")
        if not path.isprintable():
            raise InputError(f"{path!r} is not a valid file name.")
        self._check_location(resolved := _resolve_path(path, self.folder), path)
        return resolved

    def _check_location(self, resolved: Path, path: str, message_suffix: str = "") -> None:
        if self.folder is None or not resolved.is_relative_to(self.folder):
            raise InputError(f"{path} is not under the working directory{message_suffix}.")
        # A hidden file such as .env may hold secrets, and a new one may configure another program.
        if any(part.startswith(".") for part in resolved.relative_to(self.folder).parts):
            raise InputError(f"{path} is hidden{message_suffix}.")
        if self._requires_naming and resolved not in self._named_files:
            raise InputError(
                f"The user has not named {path}, and the working directory contains their whole home directory. "
                "They can name the file, or choose a directory with --folder."
            )


def _resolve_path(path: PathLike, base_directory: Path | None = None) -> Path:
    try:
        # Twice, because realpath stops at a symbolic link loop and leaves the rest of the path unresolved.
        return Path(os.path.realpath(os.path.realpath(Path(base_directory or "", os.path.expanduser(path)))))
    except ValueError:  # a null character
        raise InputError(f"{path!r} is not a path.") from None
