"""The forms that come from knowledge, which compete with the search's own in model selection."""

from dataclasses import replace

from lawsmith.agent.context import SearchContext
from lawsmith.agent.proposers.llm import LlmProposerState
from lawsmith.agent.proposers.llm_hypotheses import list_llm_proposals
from lawsmith.agent.proposers.named_laws import list_law_proposals
from lawsmith.agent.proposers.revisions import list_revisions
from lawsmith.agent.state import SearchState
from lawsmith.tools.selection.model_selection import select_model
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.selection.selection_result import ModelSelection


def list_proposals(state: SearchState, context: SearchContext) -> list[Proposal]:
    """Return the proposals of every source, for the search with this `state` and `context`."""
    matcher = context.law_matcher
    named_laws = list_law_proposals(state["population"], matcher, state["law_matches"]) if matcher else []
    proposals = [*context.hint_proposals, *list_llm_proposals(state["llm_state"].hypotheses)]
    return [*proposals, *list_revisions(proposals, state["population"]), *named_laws]


def select_interim_model(state: SearchState, context: SearchContext, llm_state: LlmProposerState) -> ModelSelection:
    """Select a model for a prompt from `state` and `llm_state`. It uses only the rows that `context` searches."""
    proposals = list_proposals(state | SearchState(llm_state=llm_state), context)
    return select_model(replace(context.sample, holdout_mask=None), state["population"], proposals)
