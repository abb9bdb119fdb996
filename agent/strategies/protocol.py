"""What the nodes need from a strategy."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from lawsmith.agent.context import SearchContext
from lawsmith.agent.proposers import ProposalContext
from lawsmith.agent.proposers.llm import LlmProposerState
from lawsmith.agent.state import LibraryEvent, SearchState, SimilarityQuery, Trial
from lawsmith.memory.exemplar_sampling import Exemplar
from lawsmith.memory.structure import Structure, StructureCandidate
from lawsmith.tools.search.population import Population
from lawsmith.tools.solvers import Scored


class Examples(NamedTuple):
    """What the proposers are shown in one round."""

    selected: Scored
    exemplars: list[Exemplar]
    retrievals: list[LibraryEvent]  # their structures are over the problem's variables
    similarity_query: SimilarityQuery | None = None


class Improvement(NamedTuple):
    parent: Scored
    child: Scored
    structure: Structure | None  # that the child was built with


class HypothesisFits(NamedTuple):
    population: Population  # with the fitted equations inserted
    trials: list[Trial]
    hypothesis_count: int  # advances the temperature schedule of exemplar sampling
    llm_failure_count: int  # LLM hypotheses that could not be fitted
    llm_improvement_count: int  # LLM hypotheses that improved the best equation
    llm_state: LlmProposerState


class Strategy(Protocol):
    """A stateless policy. It defines the loss of its exemplars and trials, so those compare only with each other.

    Each method takes the graph's current `state` and the search's `context`.
    """

    def create_memory(self, population: Population, context: SearchContext) -> SearchState:
        """Return the strategy's own part of the initial state, given the initial `population`."""
        ...

    def sample_examples(self, state: SearchState, context: SearchContext, rng: np.random.Generator) -> Examples:
        """Draw the round's exemplars and structures with `rng`."""
        ...

    def propose_hypotheses(
        self, proposal_context: ProposalContext, state: SearchState, context: SearchContext, rng: np.random.Generator
    ) -> SearchState:
        """Return an update that holds the round's `hypotheses`, and the `proposal_context` that led to them."""
        ...

    def fit_hypotheses(self, state: SearchState, context: SearchContext) -> HypothesisFits:
        """Fit and score the round's hypotheses."""
        ...

    def correct_equations(self, state: SearchState, context: SearchContext) -> tuple[SearchState, list[Improvement]]:
        """Return an update whose population has completed the round, and the improvements that were found in it."""
        ...

    def score_improvement(self, child: Scored, state: SearchState) -> float:
        """Return the paper's s_fit for the equation `child`."""
        ...

    def name_structures(
        self, candidates: Sequence[StructureCandidate], state: SearchState, context: SearchContext
    ) -> tuple[list[StructureCandidate], SearchState]:
        """Given the round's new `candidates`, return those to store now, with their names, and an update."""
        ...

    def get_termination_reason(self, state: SearchState, context: SearchContext) -> Literal["exact", "stalled"] | None:
        """Return why more rounds would not help, or None if they might."""
        ...
