"""The forms that compete in model selection: the search's candidates, the proposals, and a few derived from them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.constraints.template_fit import express_in_template
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError, Factor, Term, parse
from lawsmith.tools.equation.operators import BRACKET, EXP, INPUT
from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import fit_constants
from lawsmith.tools.fitting.fit import Bounds
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.evidence import Evidence
from lawsmith.tools.statistics.residual_tests import BiasedRange

MAX_LINEAR_INPUTS = 12


@dataclass(eq=False)
class Form:
    """A candidate in model selection. `FormRanking` sets the later fields in place."""

    equation: Equation
    complexity: int
    search_cost: float = 0.0  # the search's own prior cost
    proposal: Proposal | None = None
    values: Mapping[str, float] = field(default_factory=dict)  # of the template's constants
    loss: float = np.inf  # under the weights that all forms share

    template: Equation | None = None
    evidences: Sequence[Evidence] = ()  # under each noise model, the best first
    evidence_length: float = np.inf  # over all noise models
    outlier_mask: Mask | None = None
    prior_cost: float = 0.0
    is_exact: bool = False
    is_refuted: bool = False
    lack_of_fit: BiasedRange | bool | None = None  # None until it is tested

    @property
    def length(self) -> float:
        return self.evidence_length + self.prior_cost + thresholds.LACK_OF_FIT_COST * bool(self.lack_of_fit)

    @property
    def misfit(self) -> float:
        """Akaike's criterion, which ignores both priors."""
        return self.evidence_length - self.evidences[0].constant_cost + 2 * self.constant_count

    @property
    def constant_count(self) -> int:
        return len(self.values) if self.template else int(np.count_nonzero(self.equation.tape["free"]))

    def extract_template(self, problem: Problem) -> tuple[Equation, Bounds]:
        """Set `template` and `values`, in the terms of any template of `problem`. Return it, with its bounds."""
        constraints = problem.constraints
        if self.proposal:
            return self.proposal.template, self.proposal.bounds
        if constraints and constraints.template and (matched := express_in_template(self.equation, problem)):
            self.template, self.values = matched.fit.template, matched.fit.values
            return self.template, constraints.template.bounds
        self.template, self.values = self.equation.extract_constants()
        return self.template, {}


def fit_proposal(proposal: Proposal, problem: Problem, sqrt_weights: Array) -> Form | None:
    """Return `proposal` fitted to `problem` with these `sqrt_weights`, or None if it is undefined there."""
    template, weights = proposal.template, (sqrt_weights / sqrt_weights.max()) ** 2
    is_thorough = proposal.source != "named_law" and len(proposal.start) < len(template.constants)
    with suppress(InputError):
        fit = fit_constants(
            template, problem, start=proposal.start, bounds=proposal.bounds, weights=weights, thorough=is_thorough
        )
        equation = fit.equation.substitute({}, problem.variables)
        search_cost = thresholds.DERIVED_COST_PER_COMPLEXITY * equation.complexity
        return Form(equation, equation.complexity, search_cost, proposal=proposal, values=fit.values, template=template)
    return None


def generate_simple_equations(problem: Problem, best_equations: Sequence[Equation]) -> Iterator[Equation]:
    """Yield forms that a search of `problem` may have missed: a line, and `best_equations` with exponentials.

    Far from the origin, a steep power imitates an exponential, and almost anything imitates a line.
    """
    for name in dict.fromkeys(name for equation in best_equations for name in equation.used_variables):
        with suppress(InputError):
            line = fit_constants(parse(f"{name}*_a + _b", problem.variables), problem).equation
            yield problem.constraints.absorb_shifts(line) if problem.constraints else line
    columns = list(problem.inputs.values())
    for equation in best_equations:
        with suppress(ArithmeticError, EquationError), np.errstate(all="raise"):
            if (terms := _replace_steep_powers(equation.terms, columns)) != equation.terms:
                yield Equation.from_terms(terms, equation.variables)


def generate_logistic_equations(problem: Problem, equations: Sequence[Equation]) -> Iterator[Equation]:
    """Yield logistic functions, which stay within 0 and 1, of `equations` and of linear fits to `problem`."""
    input_sets = [equation.used_variables for equation in equations]
    input_sets += [problem.variables] if len(problem.inputs) <= MAX_LINEAR_INPUTS else []
    predictors = list(equations)
    for names in filter(None, dict.fromkeys(input_sets)):
        with suppress(InputError):
            text = " + ".join(["_offset", *(f"_slope{index}*{name}" for index, name in enumerate(names))])
            predictors.append(fit_constants(parse(text, problem.variables), problem).equation)
    for predictor in (predictor for predictor in predictors if predictor.used_variables):
        with suppress(EquationError):
            growth = Term(1.0, (Factor(EXP, argument=(2.0 - 4.0 * predictor).terms),))  # tangent to it at 1/2
            bracket = Factor(BRACKET, exponent=-1.0, argument=(Term(1.0), growth))
            yield Equation.from_terms((Term(1.0, (bracket,)),), problem.variables)


def _replace_steep_powers(terms: Terms, columns: Sequence[Array]) -> Terms:
    """Replace x**p by the exponential that has its value and slope at the largest x."""
    replaced = []
    for term in terms:
        coefficient, factors = np.float64(term.coefficient), []
        for factor in term.factors:
            if factor.kind == INPUT and abs(factor.exponent) > thresholds.MAX_PLAUSIBLE_EXPONENT:
                x = columns[factor.index].max() if factor.exponent > 0 else columns[factor.index].min()
                coefficient *= (x / np.e) ** factor.exponent
                factor = Factor(EXP, argument=(Term(factor.exponent / x, (Factor(INPUT, factor.index),), True),))
            factors.append(factor._replace(argument=_replace_steep_powers(factor.argument, columns)))
        replaced.append(Term(float(coefficient), tuple(factors), term.free or coefficient != term.coefficient))
    return tuple(replaced)
