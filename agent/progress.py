"""What `on_progress` receives."""

from collections.abc import Sequence
from dataclasses import dataclass

from lawsmith.agent.llm.transcript import LlmTranscript
from lawsmith.tools.solvers import Scored


@dataclass(frozen=True)
class Progress:
    """One search after a round. The attribute names are public."""

    target: str
    seconds: float
    rounds: int
    fits: int
    front: Sequence[Scored]  # the Pareto front
    pick: Scored  # the best candidate
    exchanges: Sequence[LlmTranscript] = ()  # the LLM requests that have ended since the previous round
