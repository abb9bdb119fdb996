"""One round of the search: create a task for each island, run the tasks, and merge their results in a fixed order."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.candidate import Candidate, Scored
from lawsmith.tools.runtime.jit import Tape
from lawsmith.tools.runtime.rng import derive_rng_state
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.adaptation import update_main_island
from lawsmith.tools.search.island import EpochResult, Island
from lawsmith.tools.search.island_data import IslandData, draw_rows
from lawsmith.tools.search.kernels.ablations import FREQUENCY_SCAN
from lawsmith.tools.search.population import EpochParameters, Population
from lawsmith.tools.search.restarts import RestartIsland, create_initial_guesses, create_restart_island
from lawsmith.tools.statistics.periodogram import propose_sinusoids

IslandTask: TypeAlias = Callable[[], EpochResult]

# With the seed and the round, a task's index determines its RNG state.
MAIN_TASK, SUBSAMPLE_TASK, FIRST_RESTART_TASK = range(3)
UNWEIGHTED_TASK = FIRST_RESTART_TASK + hp.MAX_RESTART_ISLANDS


class RoundImprovement(NamedTuple):
    parent: Scored
    child: Scored
    snippet_key: str | None  # of the snippet that the child was built with, from this round or the one before


class RoundScheduler:
    """Runs rounds. Their results do not depend on its arguments.

    Args:
        executor: runs the island tasks. With None, they run in the calling thread.
        prefetch: whether to start the restart islands' next epoch while this round's results are merged.
    """

    def __init__(self, executor: Executor | None = None, prefetch: bool = False) -> None:
        self._executor, self._prefetch = executor, prefetch
        self._prefetched_islands: tuple[RestartIsland, ...] | None = None
        self._prefetched_tasks: list[IslandTask] = []

    def run_round(
        self,
        population: Population,
        snippets: Sequence[tuple[Equation, str]] = (),
        budget_factor: float = 1.0,
        is_last: bool = False,
    ) -> tuple[Population, list[RoundImprovement]]:
        """Return `population` after one round, and the round's largest improvements.

        Args:
            population: the state before the round.
            snippets: additional basis functions, each with a key that identifies it in a `RoundImprovement`.
            budget_factor: scales the evaluation budget of every task.
            is_last: whether no round follows, so that nothing is prefetched.
        """
        parameters = _create_parameters(population, snippets, budget_factor)
        persistent_tasks = self._submit_tasks(_create_persistent_tasks(population, parameters))
        restart_parameters = population.pipelined_parameters or parameters
        if population.pipelined_parameters is None:
            population = _replace_expired_islands(population)
        if population.restart_islands is self._prefetched_islands:
            restart_tasks = self._prefetched_tasks
        else:
            restart_tasks = self._submit_tasks(_create_restart_tasks(population, restart_parameters))
        restart_results = [task() for task in restart_tasks]

        advanced = _advance_restart_islands(population, restart_results, parameters)
        if advanced.pipelined_parameters and self._prefetch and not is_last:
            self._prefetched_islands = advanced.restart_islands
            self._prefetched_tasks = self._submit_tasks(_create_restart_tasks(advanced, parameters))

        main, subsample, *unweighted = persistent_results = [task() for task in persistent_tasks]
        results = [(result, parameters) for result in persistent_results]
        results += [(result, restart_parameters) for result in restart_results]
        merged, improvements = _merge_results(population, results)
        advanced = replace(
            advanced,
            subsample_island=subsample.island,
            unweighted_island=unweighted[0].island if unweighted else None,
            main_emigrants=tuple(main.emigrants),
            fit_count=population.fit_count + sum(result.fit_count for result, _ in results),
        )
        return update_main_island(advanced, merged), improvements

    def _submit_tasks(self, tasks: Iterable[IslandTask]) -> list[IslandTask]:
        """Start `tasks` on the executor, if there is one, and return for each a function that gives its result."""
        return [self._executor.submit(task).result if self._executor else task for task in tasks]


def insert_equations(
    population: Population, equations: Sequence[Equation]
) -> tuple[Population, list[Candidate | None]]:
    """Refit `equations` and offer them to the main island of `population`.

    Returns:
        The new population, and for each equation its candidate, or None if it is undefined, too large or inadmissible.
    """
    scaled = population.scaled_problem
    tapes = [scaled.to_tape(equation) for equation in equations]
    hypotheses = [tape for tape in tapes if tape is not None]
    result = population.main_island.evolve(scaled, seed=population.merge_seed, hypotheses=hypotheses)
    fitted = iter(result.fitted_hypotheses)
    members = [None if tape is None else next(fitted) for tape in tapes]
    return update_main_island(population, result), [member and population.to_candidate(member) for member in members]


def _create_parameters(
    population: Population, snippets: Sequence[tuple[Equation, str]], budget_factor: float
) -> EpochParameters:
    scaled = population.scaled_problem
    usable = [(tape, key) for snippet, key in snippets if (tape := scaled.to_tape(snippet)) is not None]
    tapes, keys = tuple(tape for tape, _ in usable), tuple(key for _, key in usable)
    return EpochParameters(scaled, tapes, keys, population.main_island.max_complexity, budget_factor)


def _create_task(
    population: Population,
    parameters: EpochParameters,
    index: int,
    island: Island,
    budget: float,
    hypotheses: Sequence[Tape] = (),
    migrants: Sequence[Tape] = (),
) -> IslandTask:
    """Return the epoch of `island` as a picklable function. It omits the population, since it may go to a worker."""
    if island.is_empty:
        constant, power_law = create_initial_guesses(parameters.scaled_problem)
        hypotheses = [constant] if island.is_sums_only else [constant, power_law]
    return partial(
        island.evolve,
        parameters.scaled_problem,
        seed=derive_rng_state(population.seed, population.round_count, index),
        budget=parameters.budget_factor * budget,
        hypotheses=hypotheses,
        migrants=migrants,
        snippets=parameters.snippets,
        max_complexity=parameters.max_complexity,
        disabled_components=population.disabled_components,
    )


def _create_persistent_tasks(population: Population, parameters: EpochParameters) -> list[IslandTask]:
    """Return the tasks of the main island, the subsample island and, if it is needed, the unweighted island."""
    create_task, emigrants = partial(_create_task, population, parameters), population.main_emigrants
    main_budget = hp.NOISY_MAIN_BUDGET if population.is_noisy else hp.MAIN_BUDGET
    tasks = [
        create_task(MAIN_TASK, population.main_island, main_budget, hypotheses=_propose_sinusoid_tapes(population)),
        create_task(SUBSAMPLE_TASK, population.subsample_island, hp.SUBSAMPLE_BUDGET, migrants=emigrants),
    ]
    if not _needs_unweighted_island(population):
        return tasks
    island, scaled = population.unweighted_island, population.scaled_problem
    if island is None:
        rows = draw_rows(scaled, hp.UNWEIGHTED_ROWS, population.seed)
        island = Island.from_data(IslandData.from_noise_scale(scaled, np.ones(len(scaled.y)), rows))
        emigrants = tuple(member.tape for member in population.main_island.get_pareto_front())
    return [*tasks, create_task(UNWEIGHTED_TASK, island, hp.SUBSAMPLE_BUDGET, migrants=emigrants)]


def _needs_unweighted_island(population: Population) -> bool:
    if population.round_count < hp.FIRST_UNWEIGHTED_ROUND or population.scaled_problem.sigma is not None:
        return False
    noise_scale = population.noise_scale
    return bool(noise_scale.max() >= hp.UNEVEN_WEIGHT_RATIO * noise_scale.min())


def _propose_sinusoid_tapes(population: Population) -> list[Tape]:
    """Return equations with the dominant fast sinusoid of the residual, if the best candidate is new."""
    best, scaled = population.best_candidate, population.scaled_problem
    is_new = population.task_count_at_improvement == population.task_count
    if best is None or not is_new or population.is_exact or population.disabled_components & FREQUENCY_SCAN:
        return []
    equations = propose_sinusoids(best.equation, scaled.sample, scaled.screened_inputs, scaled.target_scale)
    return scaled.to_tapes(equations)


def _create_restart_tasks(population: Population, parameters: EpochParameters) -> Iterable[IslandTask]:
    for index, restart in enumerate(population.restart_islands, FIRST_RESTART_TASK):
        yield _create_task(population, parameters, index, restart.island, hp.RESTART_BUDGET)


def _replace_expired_islands(population: Population) -> Population:
    """Drop the restart islands whose lifetime has ended, and create as many as the next round calls for."""
    round_count = population.round_count
    alive = [restart for restart in population.restart_islands if restart.last_round > round_count]
    count = min(hp.INITIAL_RESTART_ISLANDS + round_count // hp.ROUNDS_PER_ADDED_RESTART_ISLAND, hp.MAX_RESTART_ISLANDS)
    numbers = range(population.restart_count, population.restart_count + count - len(alive))
    scaled, seed, disabled = population.scaled_problem, population.seed, population.disabled_components
    new = [
        create_restart_island(scaled, seed, number, round_count, population.is_noisy, disabled) for number in numbers
    ]
    return replace(population, restart_islands=(*alive, *new), restart_count=numbers.stop)


def _advance_restart_islands(
    population: Population, results: Sequence[EpochResult], parameters: EpochParameters
) -> Population:
    """Count the round, and store the restart islands' `results`. In a long search, also fix their next epoch."""
    pairs = zip(population.restart_islands, results, strict=True)
    advanced = replace(
        population,
        restart_islands=tuple(replace(restart, island=result.island) for restart, result in pairs),
        round_count=population.round_count + 1,
        task_count=population.task_count + len(results),
    )
    if advanced.round_count < hp.FIRST_PIPELINED_ROUND:
        return advanced
    return replace(_replace_expired_islands(advanced), pipelined_parameters=parameters)


def _merge_results(
    population: Population, results: Sequence[tuple[EpochResult, EpochParameters]]
) -> tuple[EpochResult, list[RoundImprovement]]:
    """Insert the emigrants of `results` in the first one, the main island's. `population` is that before the round.

    Returns:
        The result of the insertion, and the largest improvements that also beat the main island's earlier front.
    """
    reported = [(result.improvement, parameters) for result, parameters in results if result.improvement]
    reported = [pair for pair in reported if pair[0].ratio > hp.MIN_IMPROVEMENT_RATIO]
    reported = sorted(reported, key=lambda pair: -pair[0].ratio)[: hp.MAX_IMPROVEMENTS_PER_ROUND]
    merged = results[0][0].island.evolve(
        population.scaled_problem,
        seed=population.merge_seed,
        hypotheses=[tape for improvement, _ in reported for tape in (improvement.parent, improvement.child)],
        migrants=[tape for result, _ in results[1:] for tape in result.emigrants],
    )
    candidates = [member and population.to_candidate(member) for member in merged.fitted_hypotheses]
    improvements = []
    for (improvement, parameters), parent, child in zip(reported, candidates[::2], candidates[1::2], strict=True):
        if parent and child and child.loss < population.main_island.get_front_loss(child.complexity):
            index = improvement.snippet_index
            improvements.append(
                RoundImprovement(parent, child, None if index is None else parameters.snippet_keys[index])
            )
    return merged, improvements
