"""What the nodes use but do not change: the problem, the configuration and the search's resources."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lawsmith.agent.clock import Clock
from lawsmith.agent.config import RunConfig
from lawsmith.agent.proposers import Proposer
from lawsmith.agent.run_library import RunLibrary
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.laws.matcher import LawMatcher
from lawsmith.tools.search.scheduler import RoundScheduler
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.solvers import Solver

if TYPE_CHECKING:
    from lawsmith.agent.llm.client import LlmClient
    from lawsmith.agent.strategies.protocol import Strategy


@dataclass(frozen=True, eq=False)
class SearchContext:
    problem: Problem
    sample: Problem  # the rows that hypotheses are fitted on and subproblems are solved on
    hints: Sequence[Equation]
    hint_proposals: Sequence[Proposal]  # the user's hints, as candidates for model selection
    initial_equations: Sequence[Equation]  # inserted beside the solver's
    law_matcher: LawMatcher | None  # None if named laws are disabled
    config: RunConfig
    strategy: "Strategy"
    solver: Solver
    proposer: Proposer
    llm: "LlmClient | None"  # its hypotheses are in addition to those of `proposer`
    executor: Executor  # this machine's threads
    scheduler: RoundScheduler  # runs the island tasks on `executor`, or on a cluster
    clock: Clock
    library: RunLibrary
    is_extended: bool  # the run had ended, and was given more time or rounds

    def create_rng(self, round_number: int) -> np.random.Generator:
        """Create a generator that depends only on the seed and `round_number`, so that no state has to be stored."""
        return np.random.default_rng([self.config.seed, round_number])
