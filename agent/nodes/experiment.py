"""Experiment: fit each hypothesis, score it, and insert it into the population."""

from lawsmith.agent.context import SearchContext
from lawsmith.agent.state import SearchState


def experiment(state: SearchState, context: SearchContext) -> SearchState:
    """Return the update of `state` with the round's hypotheses fitted, in the search's `context`."""
    fits = context.strategy.fit_hypotheses(state, context)
    return SearchState(
        population=fits.population,
        previous_front=state["population"].pareto_front,
        trials=fits.trials,
        hypothesis_count=state["hypothesis_count"] + fits.hypothesis_count,
        refined_hints=list(context.hints),
        rejections=["no usable fit"] * fits.llm_failure_count,
        llm_improvement_count=fits.llm_improvement_count,
        llm_state=fits.llm_state,
    )
