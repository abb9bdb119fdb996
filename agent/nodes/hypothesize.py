"""Hypothesize: show the proposers some exemplars and structures, and collect their hypotheses."""

from lawsmith.agent.context import SearchContext
from lawsmith.agent.proposers import ProposalContext
from lawsmith.agent.state import SearchState


def hypothesize(state: SearchState, context: SearchContext) -> SearchState:
    """Return the update of `state` with the round's hypotheses, in the search's `context`."""
    round_number = state["population"].round_count + 1
    rng = context.create_rng(round_number)
    examples = context.strategy.sample_examples(state, context, rng)
    proposal_context = ProposalContext(
        problem=context.sample,
        pick=examples.selected,
        exemplars=examples.exemplars,
        structures=[event.structure for event in examples.retrievals],
        seed=int(rng.integers(2**32)),
        last_round=round_number == context.config.rounds,
    )
    update = context.strategy.propose_hypotheses(proposal_context, state, context, rng)
    update |= SearchState(similarity_query=examples.similarity_query, library_events=examples.retrievals)
    if context.llm is not None:
        update["transcripts"] = context.llm.drain_transcripts(round_number)
    return update
