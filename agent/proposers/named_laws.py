"""Named laws as a source of hypotheses: they seed the population, and compete in the final selection."""

from collections.abc import Sequence

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.laws import hyperparameters as hp
from lawsmith.tools.laws.law_fit import LawFitter, LawMatch
from lawsmith.tools.laws.matcher import LawMatcher
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import insert_equations
from lawsmith.tools.selection.proposal import Proposal

SEARCH_EQUATION_COUNT = 8  # of the best candidates, which show the inputs that matter and supply unknown terms


def seed_population(population: Population, matcher: LawMatcher) -> tuple[Population, list[LawMatch]]:
    """Return `population` with the best laws of `matcher` inserted, and all the laws that match."""
    sample, noise_scale, equations = (
        population.scaled_problem.sample,
        _get_noise_scale(population),
        _list_best(population),
    )
    if population.is_exact:
        return population, matcher.recognize_equation(sample, noise_scale, equations[0])
    matches = matcher.match_laws(sample, noise_scale, equations, population.is_noisy)
    return insert_equations(population, [match.equation for match in matches[: hp.SEED_COUNT]])[0], matches


def list_law_proposals(population: Population, matcher: LawMatcher, matches: Sequence[LawMatch]) -> list[Proposal]:
    """Return `matches`, and the best sums of a law of `matcher` and one term that `population` has found."""
    extended = []
    if population.is_noisy:  # without noise, the search adds the term to the law's seed by itself
        sample, noise_scale = population.scaled_problem.sample, _get_noise_scale(population)
        extended = matcher.extend_laws(sample, noise_scale, _list_best(population), matches)
    return [matcher.create_proposal(match) for match in (*matches, *extended)]


def is_explained_by_named_law(population: Population, matches: Sequence[LawMatch]) -> bool:
    """Return True if a small table of one input is noise about the best of `matches`, and `population` has no better.

    Such a table has so few short forms that the first solve has tried them, and further rounds change nothing.
    """
    sample, best = population.scaled_problem.sample, population.best_candidate
    if not (matches and best and population.is_noisy) or len(sample.inputs) > 1 or sample.rows > hp.MAX_SETTLED_ROWS:
        return False
    law, compute_deviance = matches[0].equation, LawFitter(sample, population.noise_scale, 0).compute_equation_deviance
    is_close = compute_deviance(law) < compute_deviance(best.equation) + hp.SETTLED_DEVIANCE_MARGIN
    return is_close and law.complexity <= hp.MAX_SETTLED_COMPLEXITY


def _get_noise_scale(population: Population) -> Array:
    """Until the noise is estimated the search takes it to be relative, which would drop laws under constant noise."""
    is_known = population.estimated_noise_scale is not None or population.scaled_problem.sigma is not None
    return population.noise_scale if is_known else population.noise_scale**0.5


def _list_best(population: Population) -> list[Equation]:
    return [candidate.equation for candidate in population.list_candidates(SEARCH_EQUATION_COUNT)]
