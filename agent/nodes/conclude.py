"""Conclude: decide when to stop, then refit the Pareto front on all rows and select a model from it."""

from lawsmith.agent.context import SearchContext
from lawsmith.agent.proposals import list_proposals
from lawsmith.agent.proposers.llm import collect_hypotheses, list_unnamed_candidates, should_explain_result
from lawsmith.agent.result.run_statistics import StopReason
from lawsmith.agent.state import SearchState
from lawsmith.memory.structure import extract_validated_terms
from lawsmith.prompts.render import render_explanation_prompt
from lawsmith.tools.selection.model_selection import select_model
from lawsmith.tools.selection.predictors.predictor_selection import select_predictor


def get_stop_reason(state: SearchState, context: SearchContext) -> StopReason | None:
    """Return why the search in `context` should end after the round that gave `state`, or None to continue."""
    if reason := context.strategy.get_termination_reason(state, context):
        return reason
    if context.config.rounds is not None and state["population"].round_count >= context.config.rounds:
        return "rounds"
    return context.clock.get_stop_reason()


def conclude(state: SearchState, context: SearchContext) -> SearchState:
    """Return the update of `state` with the stop reason and the selected model, in the search's `context`."""
    population = state["population"]
    stop_reason = get_stop_reason(state, context)
    assert stop_reason is not None  # the graph routes here for no other cause
    update = SearchState(stop_reason=stop_reason)
    if context.llm is not None:  # a reply that came during the last round can still be selected
        late = collect_hypotheses(context.llm, state["llm_state"], context.sample)
        update |= SearchState(rejections=late.rejections, llm_state=late.state)
    selection = select_model(context.problem, population, list_proposals(state | update, context))
    # A study refits the forms of its searches, and a preset selects as it was published.
    if not (context.config.group or context.config.ode or context.config.preset):
        selection = select_predictor(context.problem, population, selection)
    update["selection"] = selection
    if context.config.library is not None:  # pending structures can serve a later run
        candidates = [*(list_unnamed_candidates(context.llm) if context.llm else ()), *state["pending_structures"]]
        update["library_events"] = context.library.store_candidates(candidates, population.round_count)
        if context.config.structures and selection.verdict in ("exact", "supported"):
            for structure in extract_validated_terms(selection.selected.equation):
                context.library.open().add_structure(structure)
    if context.llm is not None:
        update["llm_stop_reason"] = context.llm.stop_reason
        prompt = render_explanation_prompt(selection) if should_explain_result(context.config) else None
        update["transcripts"] = context.llm.finish_requests(population.round_count, prompt)
    return update
