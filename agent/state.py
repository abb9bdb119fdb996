"""The graph's state: what one node passes to the next."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from lawsmith.agent.llm.transcript import LlmTranscript
from lawsmith.agent.proposers import Hypothesis, ProposalContext
from lawsmith.agent.proposers.llm import LlmProposerState
from lawsmith.agent.result.run_statistics import LlmStopReason, StopReason
from lawsmith.memory.exemplar_sampling import Exemplar
from lawsmith.memory.structure import Structure, StructureCandidate
from lawsmith.tools.equation import Equation
from lawsmith.tools.laws.law_fit import LawMatch
from lawsmith.tools.search.population import Population
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.solvers import Scored


@dataclass(frozen=True)
class Trial:
    """A hypothesis with the result of fitting it."""

    hypothesis: Hypothesis
    scored: Scored


@dataclass(frozen=True)
class LibraryEvent:
    """One use of a structure. It is `looked up` by similarity to a correction, and `sampled` by score."""

    round_number: int
    kind: Literal["stored", "looked up", "sampled", "used"]
    structure: Structure
    parent: Scored | None = None  # for `stored` and `used`, the equations before and after the improvement
    child: Scored | None = None
    count: int = 1  # retrievals occur in every round, so they are counted and not listed


@dataclass(frozen=True)
class SimilarityQuery:
    """A correction, and the structures that the library returned for it."""

    correction: Equation
    structures: list[Structure]


def _merge_library_events(old_events: list[LibraryEvent], new_events: list[LibraryEvent]) -> list[LibraryEvent]:
    events = list(old_events)
    for event in new_events:
        keys = [(existing.kind, existing.structure.name) for existing in events]
        if event.kind in ("looked up", "sampled") and (key := (event.kind, event.structure.name)) in keys:
            index = keys.index(key)
            events[index] = replace(events[index], count=events[index].count + event.count)
        else:
            events.append(event)
    return events


class PersistentState(TypedDict, total=False):
    """What a checkpoint holds beside the population. Pydantic must be able to serialise each value."""

    hypothesis_count: int
    refined_hints: list[Equation]  # those that have had their local search
    law_matches: list[LawMatch]  # the named laws that fit best, best first
    analysed: dict[int, Exemplar]  # by the equation's structure hash, the latest last
    similarity_query: SimilarityQuery | None  # the latest
    pending_structures: list[StructureCandidate]  # passed the threshold and are not yet stored, best first
    snippet_structures: list[Structure]  # of the last round: restart islands may report their use a round late
    llm_state: LlmProposerState
    experience_buffer: list[list[Exemplar]]  # the islands of the published strategy

    # Logs: a node returns only what it adds
    library_events: Annotated[list[LibraryEvent], _merge_library_events]
    transcripts: Annotated[list[LlmTranscript], operator.add]
    rejections: Annotated[list[str], operator.add]  # the cause, for each LLM reply that gave no equation
    llm_improvement_count: Annotated[int, operator.add]


class SearchState(PersistentState, total=False):
    population: Population

    # Valid within one round
    proposal_context: ProposalContext
    hypotheses: list[Hypothesis]
    previous_front: Sequence[Scored]  # the Pareto front before the round's hypotheses
    trials: list[Trial]

    # Set by `conclude`
    stop_reason: StopReason
    llm_stop_reason: LlmStopReason | None
    selection: ModelSelection
