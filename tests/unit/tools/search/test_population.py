import io
import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from law_tables import make_table, to_problem

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.equation.instructions import WEIGHT
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.ablations import SEARCH_COMPONENTS
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import RoundScheduler, insert_equations
from lawsmith.tools.search.serialization import from_arrays, to_arrays
from lawsmith.tools.search.termination import get_termination_reason


def run_rounds(population, count, budget_factor, scheduler=None, snippets=()):
    scheduler = scheduler or RoundScheduler()
    for _ in range(count):
        population, _ = scheduler.run_round(population, snippets, budget_factor)
    return population


def assert_equal_populations(actual, expected):
    np.testing.assert_equal(to_arrays(actual), to_arrays(expected))
    assert actual.pareto_front == expected.pareto_front


@pytest.mark.parametrize("seed", range(4))
def test_each_candidate_on_the_front_has_its_recorded_loss(seed):
    """Covers the target transforms, input scales and signs, and a column with zeros."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(0.2, 3, (3, 90))
    y = np.exp(np.sin(a * b)) + np.atan(c - a) ** 2 + np.log(1 + b * c)
    scales = 10.0 ** rng.integers(-6, 6, 3)
    inputs = {"a": -scales[0] * a, "b": scales[1] * (b - 1), "c": np.floor(5 * c)}
    problem = Problem(inputs, (-1) ** seed * scales[2] * y)
    population = run_rounds(Population.from_problem(problem, seed), 3, 0.3)
    sqrt_weights = population.main_island.data.registers[WEIGHT, :90] / population.scaled_problem.target_scale
    front = population.pareto_front
    assert len(front) > 5
    for candidate in front:
        loss = np.sum((sqrt_weights * (candidate.equation(inputs) - problem.y)) ** 2)
        assert loss == pytest.approx(candidate.loss, 1e-4)
    assert all(a.loss > b.loss and a.complexity < b.complexity for a, b in itertools.pairwise(front))


def test_an_inserted_equation_has_the_scores_that_the_archive_ranks_it_by():
    problem = to_problem(make_table("3*exp(-0.5*x)", x=(1, 5)))
    equations = [1.0 * parse(text, ["x"]) for text in ("exp(-0.4*x)", "log(-x)")]
    population, (candidate, undefined) = insert_equations(Population.from_problem(problem, 0), equations)
    best = population.best_candidate
    assert undefined is None
    assert (candidate.constant_count, candidate.prior_cost) == (2, best.prior_cost)
    assert candidate.description_length == pytest.approx(best.description_length)


def test_a_round_is_a_pure_function(hard):
    population = run_rounds(Population.from_problem(to_problem(hard), 0), 1, 0.2)
    with ThreadPoolExecutor(3) as executor:
        schedulers = (RoundScheduler(), RoundScheduler(executor), RoundScheduler())
        fronts = [run_rounds(population, 1, 0.2, scheduler).pareto_front for scheduler in schedulers]
    assert fronts[0] == fronts[1] == fronts[2] != population.pareto_front


def test_prefetching_the_next_round_does_not_change_the_result(hard):
    population = replace(Population.from_problem(to_problem(hard), 0), round_count=hp.FIRST_PIPELINED_ROUND - 1)
    with ThreadPoolExecutor(3) as executor:
        prefetched = run_rounds(population, 3, 0.05, RoundScheduler(executor, prefetch=True))
    assert_equal_populations(prefetched, run_rounds(population, 3, 0.05))


def test_a_population_restored_from_arrays_continues_identically():
    columns = make_table("3*a*b**2", noise=0.02, **dict.fromkeys("abcdefghijkl", (1, 5)))
    columns["y"][[7, 90]] *= 3
    problem = to_problem(columns)
    snippets = [(parse("a*b", problem.variables), "product")]
    population = replace(Population.from_problem(problem, 2**70), round_count=hp.FIRST_UNWEIGHTED_ROUND)
    population = run_rounds(population, 2, 0.05, snippets=snippets)
    scaled = population.scaled_problem
    assert scaled.outlier_mask.sum() == 2
    assert len(scaled.screened_inputs) < 12
    assert population.unweighted_island
    assert population.pipelined_parameters.snippet_keys == ("product",)
    assert population.estimated_noise_scale is not None

    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **to_arrays(population))
    restored = from_arrays(dict(np.load(io.BytesIO(file.getvalue()))), problem)
    assert_equal_populations(run_rounds(restored, 1, 0.05), run_rounds(population, 1, 0.05))


def test_arrays_that_are_incomplete_or_of_another_problem_are_rejected(easy):
    problem = to_problem(easy)
    arrays = to_arrays(Population.from_problem(problem, 0))
    with pytest.raises(ValueError, match="reshape"):
        from_arrays(arrays, problem.select_rows(np.arange(50)))
    del arrays["main.archive"]
    with pytest.raises(ValueError, match=r"main\.archive"):
        from_arrays(arrays, problem)


@pytest.mark.parametrize(("noise", "expected"), [(0, "exact"), (0.02, "stalled")])
def test_the_search_terminates_only_after_enough_stagnant_tasks(noise, expected):
    law = "x*z**2 + sqrt(x) + 2/z"
    population = Population.from_problem(to_problem(make_table(law, noise=noise, x=(1, 9), z=(0.2, 2))), 0)
    assert get_termination_reason(population) is None
    population, _ = insert_equations(population, [parse(law, ["x", "z"])])
    assert get_termination_reason(population) is None
    assert get_termination_reason(replace(population, task_count=200)) == expected


@pytest.mark.parametrize("component", SEARCH_COMPONENTS)
def test_each_component_can_be_disabled(hard, component):
    def count_fits(without):
        return run_rounds(Population.from_problem(to_problem(hard), 0, without), 1, 0.3).fit_count

    assert 0 < count_fits([component]) != count_fits([])


def test_a_small_noisy_table_of_one_input_stalls_sooner_than_a_wide_one():
    def get_reason(law, rows, **ranges):
        problem = to_problem(make_table(law, rows, noise=0.03, **ranges))
        population, _ = insert_equations(Population.from_problem(problem, 0), [parse(law, problem.variables)])
        return get_termination_reason(replace(population, task_count=20))

    assert get_reason("3*x**2", 30, x=(1, 5)) == "stalled"
    assert get_reason("3*x*z*w", 200, x=(1, 5), z=(1, 5), w=(1, 5)) is None


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("k*((1 + g)**t - 1)/g", {"k": (1, 9), "g": (0.02, 0.3), "t": (1, 15)}),
        ("3*((a - b)**2 + (c - d)**2)**1.5", dict.fromkeys("abcd", (1, 5))),
    ],
)
def test_an_input_as_an_exponent_and_a_distance_are_found(law, ranges):
    population = Population.from_problem(to_problem(make_table(law, **ranges)), 0)
    while not population.is_exact and population.round_count < 8:
        population = run_rounds(population, 1, 1.0)
    assert population.is_exact
