"""The cheapest solver of the paper's Table 4: polynomial regression."""

import itertools

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.solvers.guess_fitting import fit_guesses
from lawsmith.tools.statistics.feature_screening import keep_strongest_inputs

DEGREES = (1, 2, 3)
MAX_INPUTS = 10
MAX_TERMS = 20


class PolynomialSolver:
    def solve(self, problem: Problem, seed: int) -> list[Scored]:
        names, terms, guesses = keep_strongest_inputs(problem, MAX_INPUTS).variables, ["1"], []
        for degree in DEGREES:
            terms += map("*".join, itertools.combinations_with_replacement(names, degree))
            if len(terms) <= MAX_TERMS:
                guesses.append(
                    parse(
                        " + ".join(map("{}*{}".format, generate_unused_names(problem.variables), terms)),
                        problem.variables,
                    )
                )
        return fit_guesses(guesses, problem, seed)
