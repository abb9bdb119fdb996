"""Writes and reads the file of a search's checkpoint.

It is a database of LangGraph's SQLite checkpointer. Attached to the graph, that checkpointer would
add megabytes at every node of every round, so each checkpoint is a new database that replaces the previous one.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from lawsmith.agent.storage.checkpoint import Checkpoint, read_checkpoint_bytes
from lawsmith.tools.errors import InputError

_THREAD_CONFIG: RunnableConfig = {"configurable": {"thread_id": "search", "checkpoint_ns": ""}}


def serialise_checkpoint(checkpoint: Checkpoint) -> bytes:
    """Return `checkpoint` as the contents of a SQLite file."""
    envelope = empty_checkpoint()
    envelope["channel_values"] = checkpoint.to_fields()
    with closing(sqlite3.connect(":memory:")) as database:
        _create_saver(database).put(_THREAD_CONFIG, envelope, {"source": "loop", "step": checkpoint.rounds}, {})
        return database.serialize()


def read_checkpoint(path: Path) -> Checkpoint:
    """Read the SQLite file at `path` through a copy in memory, so that the file is not changed."""
    data = read_checkpoint_bytes(path) or b"empty"  # SQLite would accept no bytes as a new database
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(data)
            envelope = _create_saver(database).get(_THREAD_CONFIG)
        fields = envelope and envelope["channel_values"]
    except (sqlite3.Error, ValueError, LookupError, TypeError, NotImplementedError) as error:
        raise InputError(f"{path} is damaged: {error}. Without that file, the search would begin again.") from None
    return Checkpoint.from_fields(fields, path)


def _create_saver(database: sqlite3.Connection) -> SqliteSaver:
    # By default the serialiser would import and call any class that a file names.
    return SqliteSaver(database, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
