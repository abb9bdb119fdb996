"""How a search went: its cost, its history, and its use of the structure library and of an LLM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from lawsmith.agent.settings import Settings
from lawsmith.tools.equation import Equation

StopReason = Literal["exact", "stalled", "rounds", "time", "interrupted"]
LlmStopReason = Literal["calls", "tokens", "failures"]


# The three pydantic models are stored as they are, so their field names are keys of `run.json`.
class ImprovementRecord(BaseModel, frozen=True):
    round: int
    parent: str
    parent_loss: float
    child: str
    child_loss: float


class StructureRecord(BaseModel, frozen=True):
    name: str
    description: str
    score: float
    snippets: list[str]
    stored: list[ImprovementRecord]  # empty if it came from a shared library
    looked_up: int  # rounds in which a similarity search returned it
    sampled: int  # rounds in which it was sampled by its score
    used: list[ImprovementRecord]  # improvements that were built with it and passed the threshold


class LlmUsage(BaseModel, frozen=True):
    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    replies: int  # to requests for a hypothesis
    refused: dict[str, int]  # replies that held no valid equation, by cause
    failures: dict[str, int]  # calls that returned no reply, by error
    gains: int = 0  # hypotheses that improved the selected equation
    tools: bool = True  # False if the LLM was sent the plain completion prompt
    stopped: LlmStopReason | None = None  # why calls ended before the run did
    reasons: dict[str, str] = {}  # that the LLM gave for its templates
    explanation: str = ""  # of the result, in the LLM's words


@dataclass(frozen=True)
class RunStatistics:
    """Of one search, or of a whole study, whose rounds, fits and history are in its searches."""

    stop_reason: StopReason
    seconds: float
    settings: Settings
    rounds: int = 0
    fits: int = 0
    history: Sequence[tuple[float, Equation]] = ()  # the time and the equation whenever the selected form changed
    structures: Sequence[StructureRecord] = ()
    llm_usage: LlmUsage | None = None
