"""Prevents LangChain from uploading a run because a tracing variable was set for another program."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from langsmith import tracing_context


@contextmanager
def disable_tracing() -> Iterator[None]:
    """Disable LangSmith tracing in the current context."""
    # LangChain raises if tracing is off while this deprecated variable is set. Its successor preserves a host's intent.
    if deprecated_value := os.environ.pop("LANGCHAIN_TRACING", None):
        os.environ.setdefault("LANGCHAIN_TRACING_V2", deprecated_value)
    with tracing_context(enabled=False):
        yield
