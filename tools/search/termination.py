"""The decision that more search is unlikely to improve the result."""

from typing import Literal

from lawsmith.tools.fitting.candidate import Candidate
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.population import Population


def get_termination_reason(population: Population) -> Literal["exact", "stalled"] | None:
    """Return why the search of `population` can stop, or None. A more complex best candidate is given longer."""
    best = population.best_candidate
    if best is None:
        return None
    stagnant_tasks = population.task_count - population.task_count_at_improvement
    if population.is_exact:
        island = population.main_island
        has_cliff = island.get_front_loss(best.complexity - 1) > hp.EXACT_LOSS_CLIFF * island.data.loss_tolerance
        rounds = int((1 if has_cliff else hp.NO_CLIFF_FACTOR) * (best.complexity / hp.EXACT_COMPLEXITY_SCALE) ** 3)
        return "exact" if stagnant_tasks >= hp.INITIAL_RESTART_ISLANDS * rounds else None
    # An improvement that took long to find suggests that the next will too.
    max_stagnant_tasks = max(_compute_max_stagnant_tasks(population, best), population.task_count_at_improvement)
    return "stalled" if stagnant_tasks > max_stagnant_tasks else None


def _compute_max_stagnant_tasks(population: Population, best: Candidate) -> float:
    """Return the tasks after which a better form than the inexact `best` has probably been tried.

    On noisy data only a form of similar complexity can be likelier, and few inputs and rows leave few such forms.
    """
    input_count, row_count = len(population.scaled_problem.screened_inputs), len(population.scaled_problem.y)
    share = min(input_count * hp.STAGNATION_SHARE_PER_INPUT * (1 if row_count <= hp.SMALL_TABLE_ROWS else 2), 1)
    noisy_tasks = share * (hp.MAX_STAGNANT_TASKS_NOISY + hp.MAX_STAGNANT_TASKS_PER_COMPLEXITY * best.complexity)
    if best.loss > hp.UNEXPLAINED_LOSS:
        return share * hp.MAX_STAGNANT_TASKS_UNEXPLAINED if population.is_noisy else hp.MAX_STAGNANT_TASKS
    if population.is_noisy:
        return noisy_tasks
    if best.complexity <= hp.NOISE_LIMITED_COMPLEXITY and input_count <= hp.NOISE_LIMITED_INPUTS:
        return hp.NOISE_LIMITED_FACTOR * noisy_tasks
    return hp.MAX_STAGNANT_TASKS
