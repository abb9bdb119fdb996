"""The input and the output of a tool function."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from lawsmith.agent.storage.run_store import RunStore
from lawsmith.toolkit.workspace import Workspace
from lawsmith.tools.solvers import registry

TableHandle = Annotated[str, Field(description="A table's handle.")]
ResultHandle = Annotated[str | None, Field(description="A result's handle. By default, the latest.")]
Target = Annotated[str, Field(description="The column to explain.")]
SolverName = Annotated[registry.SolverName | None, Field(description="By default search. e2e and mod-sr are networks.")]

# Called after each round of a discovery with JSON values: `table`, `target`, `seconds`, `limit`, `rounds`, `pick`,
# `front`, and the LLM transcripts that ended in the round as `exchanges`.
ProgressCallback = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Call:
    """The part of a tool call that the LLM cannot choose."""

    workspace: Workspace
    options: Mapping[str, Any]  # the host's options for `lawsmith.discover`; `time` is an upper limit
    stop: threading.Event
    on_progress: ProgressCallback  # raises once the call is cancelled
    raise_if_cancelled: Callable[[], None]
    run_store: RunStore | None = None  # receives a discovery's checkpoints


class Reply(NamedTuple):
    text: str  # a short summary for the LLM
    artifact: dict[str, Any]  # JSON values for the host program


Function = Callable[..., Reply]  # takes a Call, then the LLM's arguments by keyword
