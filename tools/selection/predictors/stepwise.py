"""Stepwise regression over the inputs, simple functions of them, and the terms that the search found."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, Factor, Term, parse
from lawsmith.tools.equation.operators import COS, EXP, SIN, TAN, TANH
from lawsmith.tools.selection.predictors import hyperparameters as hp
from lawsmith.tools.selection.predictors.boundedness import is_bounded

SIMPLE_FUNCTIONS = ("{}**2", "sqrt({})", "log({})", "1/{}")


def compute_effective_complexity(equation: Equation) -> int:
    """Return the complexity of `equation`, with a penalty for each sinusoid."""
    sinusoid_count = int(np.isin(equation.tape["kind"], (SIN, COS, TAN)).sum())
    return equation.complexity + hp.TRIGONOMETRIC_COMPLEXITY * sinusoid_count


def generate_sums(problem: Problem, equations: Sequence[Equation], probes: dict[str, Array]) -> Iterator[Equation]:
    """Yield least-squares sums of growing length: of inputs, then also of simple terms, then also of searched terms.

    Args:
        problem: The rows to fit.
        equations: The search's equations, whose terms are recombined.
        probes: Where every term must be bounded.
    """
    variables = problem.variables
    used_names = {name for equation in equations for name in equation.used_variables}
    names = sorted(
        variables, key=lambda name: (name not in used_names, -_compute_abs_correlation(problem.inputs[name], problem.y))
    )
    names = names[: hp.MAX_INPUTS]
    term_groups = [[parse(name, variables) for name in names]]
    if problem.rows >= hp.MIN_ROWS_FOR_NONLINEAR_TERMS:
        continuous_names = [name for name in names if len(np.unique(problem.inputs[name])) > 2]
        texts = [function.format(name) for name in continuous_names for function in SIMPLE_FUNCTIONS]
        texts += map("*".join, combinations(names[: hp.MAX_PRODUCT_INPUTS], 2))
        products = (term.factors for equation in equations for term in equation.terms if term.factors)
        searched = (Equation.from_terms((Term(1.0, factors),), variables) for factors in products)
        term_groups += [[parse(text, variables) for text in texts], [*{t.structure_hash: t for t in searched}.values()]]

    columns: dict[Equation, Array] = {}
    for terms in term_groups:
        for term in filter(problem.allows_equation, terms):
            column = term(problem.inputs)
            if np.ptp(column) > 0 and is_bounded(term, probes, column, hp.MAX_TERM_EXCURSION):
                columns[term] = column
        if columns:
            yield from _StepwiseRegression(columns, problem.y).generate_path()


def generate_linked_sums(problem: Problem, sums: Sequence[Equation]) -> Iterator[Equation]:
    """Yield each of `sums` inside a sigmoid and an exponential, for a target of `problem` with a ceiling or a floor.

    Each is tangent to its sum at a typical target, as a start for a fit.
    """
    low, high = np.quantile(problem.y, (0.01, 0.99)).tolist()
    center, half_range, mean = (low + high) / 2, (high - low) / 2, float(problem.y.mean())
    for equation in sums if low < mean < high else ():
        yield half_range * _apply_function(TANH, (equation + -center) * (1 / half_range)) + center
        if low >= 0:
            yield mean * _apply_function(EXP, (equation + -mean) * (1 / mean))


def _apply_function(kind: int, argument: Equation) -> Equation:
    return Equation.from_terms((Term(1.0, (Factor(kind, argument=argument.terms),), True),), argument.variables)


def _compute_abs_correlation(x: Array, y: Array) -> float:
    return float(np.nan_to_num(abs(np.corrcoef(x, y)[0, 1])))


class _StepwiseRegression:
    """Forward selection with exchange, on the correlation matrix of `columns` (term -> values) and `y`."""

    def __init__(self, columns: dict[Equation, Array], y: Array) -> None:
        self._terms, self._y = list(columns), y
        matrix = np.array(list(columns.values()))
        magnitudes = np.abs(matrix).max(axis=1)  # dividing first keeps the squares from overflowing
        self._means, self._scales = matrix.mean(axis=1), magnitudes * (matrix / magnitudes[:, None]).std(axis=1)
        standardized = (matrix - self._means[:, None]) / self._scales[:, None]
        self._gram = standardized @ standardized.T / len(y)
        self._correlations = standardized @ (y - y.mean()) / (len(y) * y.std())
        complexities = np.array(list(map(compute_effective_complexity, self._terms)))
        self._penalties = complexities * hp.TERM_PENALTY / len(y)
        self._size_penalties = complexities * hp.SIZE_PENALTY

    def generate_path(self) -> Iterator[Equation]:
        """Yield the sum of 1, 2, ... terms and a constant."""
        selected: list[int] = []
        while len(selected) < min(hp.MAX_TERMS, len(self._y) // hp.MIN_ROWS_PER_TERM):
            if (index := self._find_best_term(selected)) is None:
                return
            selected.append(index)
            for position in range(len(selected) - 1):
                replacement = self._find_best_term(selected[:position] + selected[position + 1 :])
                selected[position] = selected[position] if replacement is None else replacement
            yield self._build_sum(selected)

    def _find_best_term(self, selected: list[int]) -> int | None:
        projections = np.linalg.solve(self._gram[np.ix_(selected, selected)], self._gram[selected])
        new_variances = 1 - (projections * self._gram[selected]).sum(axis=0)
        explained = self._correlations[selected] @ projections
        loss = 1 - explained[selected] @ np.linalg.solve(self._gram[np.ix_(selected, selected)], explained[selected])
        gains = (self._correlations - explained) ** 2 / np.maximum(new_variances, hp.MIN_NEW_VARIANCE)
        scores = np.sqrt(np.maximum(loss - gains, 0) * np.exp(self._penalties)) + self._size_penalties
        is_new = new_variances > hp.MIN_NEW_VARIANCE
        return int(np.where(is_new, scores, np.inf).argmin()) if is_new.any() else None

    def _build_sum(self, selected: list[int]) -> Equation:
        standardized = np.linalg.solve(self._gram[np.ix_(selected, selected)], self._correlations[selected])
        coefficients = standardized * self._y.std() / self._scales[selected]
        terms = [Term(float(self._y.mean() - coefficients @ self._means[selected]), (), True)]
        for coefficient, index in zip(coefficients.tolist(), selected, strict=True):
            terms += [Term(coefficient * term.coefficient, term.factors, True) for term in self._terms[index].terms]
        return Equation.from_terms(tuple(terms), self._terms[0].variables)
