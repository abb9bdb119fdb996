"""Initialise: create the population from the solver's first equations."""

from lawsmith.agent.context import SearchContext
from lawsmith.agent.proposers.llm import LlmProposerState
from lawsmith.agent.proposers.named_laws import seed_population
from lawsmith.agent.state import SearchState
from lawsmith.tools.equation import parse
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import insert_equations


def initialise(state: SearchState, context: SearchContext) -> SearchState:
    """Return `state`, which is empty or holds only logs, as it is before the first round of the search in `context`."""
    config, variables = context.config, context.problem.variables
    constant = 1.0 * parse("1", variables)  # always fits, so that there is a best candidate whatever the solver finds
    if config.initialiser:
        equations = [scored.equation for scored in context.solver.solve(context.sample, config.seed)]
    else:  # the paper's ablation starts from a linear model
        equations = [sum((1.0 * parse(name, variables) for name in variables), constant)]
    population = Population.from_problem(context.problem, config.seed, config.disabled_components)
    population, _ = insert_equations(population, [constant, *equations, *context.initial_equations])
    population, matches = seed_population(population, context.law_matcher) if context.law_matcher else (population, [])
    state = SearchState(library_events=[], transcripts=[], rejections=[], llm_improvement_count=0) | state
    state |= SearchState(
        population=population,
        hypothesis_count=0,
        law_matches=matches,
        pending_structures=[],
        llm_state=LlmProposerState(),
    )
    return state | context.strategy.create_memory(population, context)
