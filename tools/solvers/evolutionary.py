"""The evolutionary search as a solver: one short round from an empty population."""

from dataclasses import dataclass

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import RoundScheduler
from lawsmith.tools.solvers.guess_fitting import get_best_equations


@dataclass(frozen=True)
class SearchSolver:
    budget_factor: float = hp.SOLVER_BUDGET_FACTOR  # of a round
    without: tuple[str, ...] = ()  # search components to disable

    def solve(self, problem: Problem, seed: int) -> list[Scored]:
        population = Population.from_problem(problem, seed, self.without)
        return get_best_equations(RoundScheduler().run_round(population, budget_factor=self.budget_factor)[0])
