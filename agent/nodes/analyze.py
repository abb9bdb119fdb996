"""Analyze: correct the equations, and store the structures behind the improvements that pass the threshold."""

from lawsmith.agent.context import SearchContext
from lawsmith.agent.state import LibraryEvent, SearchState
from lawsmith.agent.strategies.protocol import Improvement
from lawsmith.memory.improvement_score import MIN_IMPROVEMENT_SCORE
from lawsmith.memory.structure import extract_structure


def analyze(state: SearchState, context: SearchContext) -> SearchState:
    """Return the update of `state` that completes the round, in the search's `context`."""
    round_number = state["population"].round_count + 1
    update, improvements = context.strategy.correct_equations(state, context)
    if context.config.structures:
        best_exemplar = state["proposal_context"].best
        trial_improvements = [
            Improvement(trial.hypothesis.parent or best_exemplar, trial.scored, trial.hypothesis.structure)
            for trial in state["trials"]
        ]
        update |= _store_structures([*trial_improvements, *improvements], state, context, round_number)
    if context.llm is not None:
        update["transcripts"] = context.llm.drain_transcripts(round_number)
    return update


def _store_structures(
    improvements: list[Improvement], state: SearchState, context: SearchContext, round_number: int
) -> SearchState:
    events, candidates = [], []
    for parent, child, source_structure in improvements:
        score = context.strategy.score_improvement(child, state)
        if score >= MIN_IMPROVEMENT_SCORE and child.loss < parent.loss:
            if source_structure:
                events.append(LibraryEvent(round_number, "used", source_structure, parent, child))
            if candidate := extract_structure(parent, child, score):
                candidates.append(candidate)
    named, update = context.strategy.name_structures(candidates, state, context)
    events += context.library.store_candidates(named, round_number)
    return update | SearchState(library_events=events)
