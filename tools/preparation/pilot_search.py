"""A short search, for a decision that must be made before the real one."""

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting.candidate import Candidate
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import RoundScheduler, insert_equations

PILOT_ROW_COUNT = 256
PILOT_ROUND_COUNT = 3


def run_pilot_search(problem: Problem) -> Candidate | None:
    """Return the best candidate of a few rounds on a sample of `problem`. It depends on no seed or time limit."""
    population, _ = insert_equations(Population.from_problem(problem.sample_rows(PILOT_ROW_COUNT, 0), 0), [])
    for _ in range(PILOT_ROUND_COUNT):
        population, _ = RoundScheduler().run_round(population)
    return population.best_candidate
