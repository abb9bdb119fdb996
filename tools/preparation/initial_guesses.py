"""Find initial equations that satisfy the constraints. A constant often does not, and the search needs a start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lawsmith.tools.constraints.template import PlaceholderTemplate
from lawsmith.tools.constraints.template_fit import fit_template
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, Factor, Term
from lawsmith.tools.equation.operators import ABS, INPUT
from lawsmith.tools.search.population import Population
from lawsmith.tools.search.scheduler import RoundScheduler, insert_equations

TEMPLATE_FIT_ROW_COUNT = 256
MAX_FEASIBILITY_ROUNDS = 12


def build_product(exponents: Mapping[str, float], problem: Problem) -> Equation:
    """Return a fitted coefficient times the inputs of `problem` to the `exponents`. A root takes a magnitude."""

    def build_factor(name: str, exponent: float) -> Factor:
        variable = Factor(INPUT, problem.variables.index(name))
        if exponent.is_integer() or problem.inputs[name].min() >= 0:
            return variable._replace(exponent=exponent)
        return Factor(ABS, 0, exponent, False, (Term(1.0, (variable,)),))

    factors = tuple(build_factor(name, exponent) for name, exponent in exponents.items())
    return Equation.from_terms((Term(1.0, factors, True),), problem.variables)


def add_initial_guesses(problem: Problem, guesses: Sequence[Equation]) -> Problem | None:
    """Return `problem` with `guesses` and feasible equations to start from, or None if a short search finds none."""
    constraints = problem.constraints
    assert constraints is not None
    template_guesses = _fit_template_guesses(constraints.template, problem) if constraints.template else ()
    guesses = (*guesses, build_product({}, problem), *template_guesses)
    problem = replace(problem, constraints=replace(constraints, initial_guesses=guesses))
    if not constraints.restricts_search_path:
        return problem
    population, _ = insert_equations(Population.from_problem(problem, 0), [])
    for _ in range(MAX_FEASIBILITY_ROUNDS):
        equations = (candidate.equation for candidate in population.pareto_front)
        if feasible := list(filter(problem.allows_equation, equations)):
            return replace(problem, constraints=replace(constraints, initial_guesses=(*feasible, *guesses)))
        population, _ = RoundScheduler().run_round(population)
    return None


def _fit_template_guesses(template: PlaceholderTemplate, problem: Problem) -> Iterator[Equation]:
    """Yield the template with each placeholder bound to a sum of its inputs, to a constant, and to both."""
    sample = problem.sample_rows(TEMPLATE_FIT_ROW_COUNT, 0)
    for has_constant, has_inputs in ((False, True), (True, False), (True, True)):
        bindings = {}
        for placeholder, inputs in template.placeholders.items():
            products: list[dict[str, float]] = [{}] * has_constant + [{name: 1.0} for name in inputs] * has_inputs
            terms = tuple(term for exponents in products for term in build_product(exponents, problem).terms)
            bindings[placeholder] = Equation.from_terms(terms, problem.variables)
        if template_fit := fit_template(template, bindings, sample, np.ones(sample.rows)):
            yield template_fit.fit.equation
