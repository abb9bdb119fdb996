"""Tells a failed write to standard output from any other OSError."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO


class StdoutError(Exception):
    """Standard output is closed, full or a broken pipe. Not an OSError, which argparse and rich would handle."""


@contextmanager
def check_stdout_writes() -> Iterator[None]:
    """Raise StdoutError for a failed write to `sys.stdout`, including the flush at the end of the block."""
    stream = _CheckedStream(sys.stdout)
    with redirect_stdout(stream):
        try:
            yield
        finally:
            stream.flush()


class _CheckedStream:
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream  # None if the process was started with standard output closed

    def write(self, text: str) -> int:
        if self._stream is None:
            raise StdoutError("Cannot write to standard output: it is closed.")
        with _translate_os_error():
            return self._stream.write(text)

    def flush(self) -> None:
        if self._stream is not None:
            with _translate_os_error():
                self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _translate_os_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StdoutError(f"Cannot write to standard output: {error.strerror or error}.") from error
