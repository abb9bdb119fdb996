"""RESTART's subproblem: find the correction g(f(x), x) of an equation f."""

from dataclasses import dataclass, replace

import numpy as np

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError, parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.metrics import evaluate_nmse
from lawsmith.tools.solvers.protocol import Solver


@dataclass(frozen=True)
class Correction:
    g: Equation  # over the problem's variables and `symbol`
    symbol: str  # the variable of g that represents f
    applied: Equation  # g with f substituted
    loss: float  # as the solver scored it


def solve_subproblem(
    equation: Equation, problem: Problem, solver: Solver, seed: int, additive: bool = False
) -> Correction:
    """Return the best correction of `equation`, or the identity if the solver finds none that can be applied.

    Args:
        equation: f, which must be defined on every row.
        problem: the data.
        solver: solves the subproblem, in which f is an additional input.
        seed: for the solver.
        additive: restrict g to f + h(x).
    """
    values = equation(problem.inputs)
    if not np.isfinite(values).all():
        raise InputError(f"{equation.text(3)} is undefined on some rows, so it cannot be corrected.")
    symbol = "f" if "f" not in problem.inputs else next(generate_unused_names(problem.variables, "f"))
    f = parse(symbol, (*problem.variables, symbol))
    # The full constraints apply to g with f substituted, and are checked when that is inserted in the population.
    problem = replace(problem, constraints=problem.constraints and problem.constraints.relax_for_subexpression())
    if additive:
        subproblem = replace(problem, y=problem.y - values)
    else:
        subproblem = replace(problem, inputs={**problem.inputs, symbol: values})
    for scored in solver.solve(subproblem, seed):
        try:
            g = f + scored.equation if additive else scored.equation
            return Correction(g, symbol, g.substitute({symbol: equation}, problem.variables), scored.loss)
        except EquationError:
            continue
    return Correction(f, symbol, equation, evaluate_nmse(equation, problem))
