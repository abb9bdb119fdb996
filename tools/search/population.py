"""The state of a search: all its islands, as an immutable value.

The main island scores equations on all sampled rows, and holds the Pareto front. The subsample island improves the main
island's emigrants on fewer rows, and so faster. Restart islands start empty. In a long search with uneven weights, the
unweighted island finds short equations, whose residuals are not noise. All emigrants go to the main island.

scheduler.py advances a population, adaptation.py updates its weights and inputs, and termination.py says when to stop.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting.candidate import Candidate
from lawsmith.tools.runtime.jit import Tape
from lawsmith.tools.runtime.rng import derive_rng_state
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.island import Island, Member
from lawsmith.tools.search.island_data import IslandData, draw_rows
from lawsmith.tools.search.kernels.ablations import to_component_mask
from lawsmith.tools.search.restarts import RestartIsland
from lawsmith.tools.search.scaled_problem import ScaledProblem


class EpochParameters(NamedTuple):
    """What the island tasks of one round share."""

    scaled_problem: ScaledProblem
    snippets: tuple[Tape, ...]
    snippet_keys: tuple[str, ...]
    max_complexity: int
    budget_factor: float


@dataclass(frozen=True, eq=False)
class Population:
    scaled_problem: ScaledProblem
    seed: int
    disabled_components: int
    main_island: Island
    subsample_island: Island
    unweighted_island: Island | None = None
    restart_islands: tuple[RestartIsland, ...] = ()
    main_emigrants: tuple[Tape, ...] = ()  # for the subsample and unweighted islands
    pipelined_parameters: EpochParameters | None = None  # for the restart islands' next epoch, once they lag a round
    round_count: int = 0
    fit_count: int = 0
    restart_count: int = 0  # restart islands created so far
    task_count: int = 0  # epochs that restart islands have completed
    task_count_at_improvement: int = 0  # when `best_description_length` last decreased
    best_description_length: float = math.inf
    estimated_noise_scale: Array | None = None  # for each row, once a residual has shown it
    is_noisy: bool = False  # whether the residual of the best candidate looks like noise

    @staticmethod
    def from_problem(problem: Problem, seed: int, without: Iterable[str] = ()) -> "Population":
        """Return an empty population for `problem` and `seed`. `without` names the search components to disable."""
        scaled = ScaledProblem(problem, seed)
        main_island = Island.from_data(IslandData.from_noise_scale(scaled, scaled.initial_noise_scale))
        return Population(scaled, seed, to_component_mask(without), main_island, create_subsample_island(scaled, seed))

    @property
    def islands(self) -> list[Island]:
        """The islands that exemplars are drawn from."""
        return [self.main_island, self.subsample_island, *(restart.island for restart in self.restart_islands)]

    @property
    def noise_scale(self) -> Array:
        """The noise scale that the main island's weights come from."""
        estimated = self.estimated_noise_scale
        return self.scaled_problem.initial_noise_scale if estimated is None else estimated

    @property
    def merge_seed(self) -> int:
        """The RNG state for inserting equations in the main island in this round."""
        return derive_rng_state(self.seed, self.round_count)

    @cached_property
    def pareto_front(self) -> list[Candidate]:
        return self.to_candidates(self.main_island.get_pareto_front())

    @cached_property
    def best_candidate(self) -> Candidate | None:
        """The main island's candidate of the shortest description length."""
        return next(filter(None, map(self.to_candidate, self.main_island.rank_members())), None)

    @property
    def is_exact(self) -> bool:
        """Whether the best candidate fits to the precision of the data."""
        return self.best_candidate is not None and self.best_candidate.loss <= self.main_island.data.loss_tolerance

    @property
    def is_noise_free(self) -> bool:
        """Whether no noise has been detected, so that errors still count as relative."""
        return self.is_exact or (self.estimated_noise_scale is None and not self.is_noisy)

    def get_island_members(self, index: int) -> list[Candidate]:
        """Return the best candidates of `islands[index]`, scored on its data, or the Pareto front if it has none."""
        return self.to_candidates(self.islands[index].rank_members(hp.EXEMPLAR_POOL_SIZE)) or self.pareto_front

    def list_candidates(self, count: int, include_unweighted: bool = False) -> list[Candidate]:
        """Return the main island's `count` best candidates, best first, and then the rest of its Pareto front.

        With `include_unweighted`, the unweighted island's front follows, scored on that island's data.
        """
        members = [*self.main_island.rank_members(count), *self.main_island.get_pareto_front()]
        if include_unweighted and self.unweighted_island:
            members += self.unweighted_island.get_pareto_front()
        return self.to_candidates({member.tape.tobytes(): member for member in members}.values())

    def to_candidate(self, member: Member) -> Candidate | None:
        """Return `member` in the user's units, or None if a coefficient overflows there."""
        equation = self.scaled_problem.to_equation(member.tape)
        return None if equation is None else Candidate(equation, *member[1:])

    def to_candidates(self, members: Iterable[Member]) -> list[Candidate]:
        """Return those `members` that `to_candidate` can convert."""
        return list(filter(None, map(self.to_candidate, members)))


def create_subsample_island(scaled: ScaledProblem, seed: int) -> Island:
    """Return an empty island on a few rows of `scaled`, drawn with `seed`."""
    rows = draw_rows(scaled, hp.SUBSAMPLE_ROWS, seed)
    return Island.from_data(IslandData.from_noise_scale(scaled, scaled.initial_noise_scale, rows))
