"""Local search around a nearly right hypothesis: many short searches that start from it alone.

In the main island, a hypothesis with one wrong term would lose to the long approximations there and rarely be a parent.
In one long search of its own, it grows into such an approximation itself.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from lawsmith.tools.equation import Equation, Factor, Term
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.equation.operators import BRACKET, INPUT, NAMED
from lawsmith.tools.equation.tape import Terms, walk_terms
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.island import Island
from lawsmith.tools.search.island_data import IslandData, draw_rows
from lawsmith.tools.search.kernels.archive import MAX_COMPLEXITY
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scaled_problem import ScaledProblem
from lawsmith.tools.search.target_transforms import RECIPROCAL, list_transforms


def run_local_search(
    template: Equation, population: Population, seed: int, should_stop: Callable[[], object]
) -> list[Equation]:
    """Return the fitted `template` and then its best descendants, or nothing if it cannot be fitted.

    Args:
        template: the hypothesis.
        population: gives the problem and the weights. It is not changed.
        seed: for the fits and the searches.
        should_stop: polled between steps. Once it is true, the best equations so far are returned.
    """
    scaled, noise_scale = population.scaled_problem, population.noise_scale
    weights = (noise_scale.min() / noise_scale) ** 2

    def try_fit(form: Equation, thorough: bool = False) -> Iterator[Equation]:
        with suppress(InputError):
            yield fit_constants(form, scaled.sample, weights=weights, seed=seed, thorough=thorough).equation

    starts = list(try_fit(template, thorough=len(template.constants) <= hp.MAX_THOROUGH_CONSTANTS))
    if starts and starts[0].complexity <= MAX_COMPLEXITY:
        variants = itertools.islice(_generate_variants(template, scaled), hp.MAX_VARIANTS)
        starts += [fitted for variant in variants if not should_stop() for fitted in try_fit(variant)]
    tapes = scaled.to_tapes(starts)
    if not tapes:
        return []

    equations, max_complexity = starts[:1], min(starts[0].complexity + hp.LOCAL_COMPLEXITY_SLACK, MAX_COMPLEXITY)
    for data in _generate_island_data(template, population, seed):
        islands = (
            Island.from_data(data, max_complexity, is_sums_only=bool(repeat % 2))
            .evolve(scaled, seed=seed, hypotheses=[tape])
            .island
            for repeat in range(hp.ISLANDS_PER_VARIANT)
            for tape in tapes
        )
        best = _run_successive_halving(islands, hp.ISLANDS_PER_VARIANT * len(tapes), scaled, seed, should_stop)
        candidates = population.to_candidates(best.rank_members(hp.LOCAL_RESULT_COUNT))
        equations += [candidate.equation for candidate in candidates]
        if _is_exact(best):
            break
    return equations


def _run_successive_halving(
    islands: Iterable[Island], count: int, scaled: ScaledProblem, seed: int, should_stop: Callable[[], object]
) -> Island:
    """Return the best of the `count` `islands`. Each takes a megabyte, so only a rung's survivors are held."""
    seeds = itertools.count(seed)

    def run_rung(entrants: Iterable[Island], budget: float) -> Iterator[Island]:
        for entrant in entrants:
            yield (island := entrant.evolve(scaled, seed=next(seeds), budget=budget).island)
            if _is_exact(island) or should_stop():
                return

    for budget_factor in hp.RUNG_BUDGET_FACTORS:
        count = math.ceil(count / hp.RUNG_REDUCTION_FACTOR)
        evolved = run_rung(islands, budget_factor * hp.SUBSAMPLE_BUDGET)
        islands = heapq.nsmallest(count, evolved, key=_get_best_description_length)
    return next(iter(islands))


def _generate_island_data(template: Equation, population: Population, seed: int) -> Iterator[IslandData]:
    """Yield the untransformed data and, if `template` is a quotient, that of the reciprocal target.

    A wrong term in a denominator moves the poles, which no small step corrects. In 1/y it is one term of a sum.
    """
    scaled = population.scaled_problem
    data = (population.main_island if population.is_noisy else population.subsample_island).data
    yield data
    factors = template.terms[0].factors if len(template.terms) == 1 else ()
    is_quotient = any(factor.kind == BRACKET and factor.exponent == -1 for factor in factors)
    if is_quotient and RECIPROCAL in list_transforms(scaled):
        rows = draw_rows(scaled, data.row_count, seed)
        yield IslandData.from_transform(scaled, RECIPROCAL, rows, downweight_small_targets=True)


def _generate_variants(template: Equation, scaled: ScaledProblem) -> Iterator[Equation]:
    """Yield `template` with each term in turn deleted, and replaced with a power of each of that term's inputs."""
    constants = (*template.constants, next(generate_unused_names(template.variables + template.constants)))
    coefficient = Factor(NAMED, len(constants) - 1)

    def generate_powers(index: int) -> Iterator[Term]:
        for free in (False, True) if scaled.is_positive[index] else (False,):
            yield Term(1.0, (coefficient, Factor(INPUT, index, free=free)))

    for terms in _replace_each_term(template.terms, generate_powers):
        with suppress(InputError):
            yield Equation.from_terms(terms, template.variables, constants)


def _replace_each_term(terms: Terms, generate_powers: Callable[[int], Iterable[Term]]) -> Iterator[Terms]:
    for k, term in enumerate(terms):
        others = terms[:k] + terms[k + 1 :]
        inputs = {factor.index for inner in walk_terms((term,)) for factor in inner.factors if factor.kind == INPUT}
        if others and inputs:
            yield others
            yield from ((*others, power) for index in sorted(inputs) for power in generate_powers(index))
        for j, factor in enumerate(term.factors):
            for argument in _replace_each_term(factor.argument, generate_powers):
                factors = (*term.factors[:j], factor._replace(argument=argument), *term.factors[j + 1 :])
                yield (*others, term._replace(factors=factors))


def _get_best_description_length(island: Island) -> float:
    return next((member.description_length for member in island.rank_members(1)), math.inf)


def _is_exact(island: Island) -> bool:
    return any(member.loss <= island.data.loss_tolerance for member in island.rank_members(1))
