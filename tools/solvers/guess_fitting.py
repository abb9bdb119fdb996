"""For solvers that only propose forms: fit their guesses, and rank them as the search ranks its equations."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import insert_equations

RESULT_COUNT = 8  # equations that a solver returns
START_ROWS = 128  # enough to find a start, which is then refitted on more


def fit_guesses(guesses: Iterable[Equation], problem: Problem, seed: int) -> list[Scored]:
    """Fit each of `guesses` to `problem`, from its own numbers and from starts drawn with `seed`. Return the best."""
    distinct = list({guess.structure_hash: guess for guess in guesses}.values())
    subsample, fitted = problem.sample_rows(START_ROWS, seed), [guess for guess in distinct if not guess.constants]
    for guess in distinct:
        with suppress(InputError):
            fitted.append(fit_constants(guess.to_template(), subsample, seed=seed).equation)
    return rank_equations(fitted, problem, seed)


def rank_equations(equations: Sequence[Equation], problem: Problem, seed: int) -> list[Scored]:
    """Refit `equations` on the sample of `problem` that `seed` draws, and return the best by description length."""
    return get_best_equations(insert_equations(Population.from_problem(problem, seed), equations)[0])


def get_best_equations(population: Population) -> list[Scored]:
    """Return the best equations of the main island of `population`, by description length."""
    return [*population.to_candidates(population.main_island.rank_members(RESULT_COUNT))]
