from law_tables import make_table, to_problem

from lawsmith.tools.equation import parse
from lawsmith.tools.fitting.metrics import evaluate_nmse
from lawsmith.tools.solvers import SearchSolver, solve_subproblem


def test_the_subproblem_finds_the_function_of_an_equation_that_corrects_it():
    problem = to_problem(make_table("(x + z**2)/(1 + 0.3*(x + z**2))", x=(1, 5), z=(1, 3)))
    correction = solve_subproblem(parse("x + z**2", problem.variables), problem, SearchSolver(), 0)
    assert correction.g.used_variables == (correction.symbol,)
    assert evaluate_nmse(correction.applied, problem) < 1e-20


def test_an_additive_subproblem_adds_to_the_equation():
    problem = to_problem(make_table("x*z + 2*sqrt(z)", x=(1, 5), z=(1, 3)))
    correction = solve_subproblem(parse("x*z", problem.variables), problem, SearchSolver(), 0, additive=True)
    assert correction.g.text(6) == "2*sqrt(z) + f"
