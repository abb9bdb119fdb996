"""The fit of an equation that the user chose: thorough, and robust to a bad start, a threshold and a singular row."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.operators import INPUT, LOG, NAMED, SIGN, WHERE
from lawsmith.tools.equation.tape import Factor, Term, split_arguments, walk_terms
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.fit import Bounds, Fit, fit_constants

CLEAR_DEVIANCE = 15.0  # the evidence by which another fit must be better before it is used or mentioned
ROUNDING_RSS = 1e-24  # relative to the target's sum of squares
FAILED_START_SHARE = 0.9  # of the best constant's sum of squares. A start that ends above it has selected no minimum
MAX_SINGULAR_SHARE = 0.25  # of the rows; with more, the equation does not describe the table
THRESHOLD_NEIGHBORS = 4  # gaps between rows that are tried on each side of a threshold, in each step


def fit_thoroughly(
    template: Equation,
    problem: Problem,
    *,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    weights: Array | None = None,
    seed: int = 0,
) -> Fit:
    """Fit with the thorough budget of `fit_constants`, and compare that with a fit from random starts.

    Args:
        template: an equation with named constants.
        problem: the data.
        start: initial values. Without any, only the fit from random starts is made.
        fixed: values of constants that are not fitted.
        bounds: the lower and upper bound of some constants, with None for no bound.
        weights: one non-negative weight for each row. By default all are 1.
        seed: for the random starts.
    """
    fixed = fixed or {}

    def fit_from(start: Mapping[str, float]) -> Fit:
        fit = fit_constants(
            template, problem, start=start, fixed=fixed, bounds=bounds, weights=weights, seed=seed, thorough=True
        )
        return _refine_thresholds(fit, fixed, bounds)

    fit = fit_from(start or {})
    try:
        other = fit_from({}) if start else None
    except InputError:
        other = None
    if other is None or not _is_clearly_better(other, fit.rss):
        return fit
    mean = np.average(problem.y, weights=fit.weights)
    if fit.rss > FAILED_START_SHARE * fit.weights @ (problem.y - mean) ** 2:
        return replace(other, notes=("The starting values led to a fit that explains nothing, so others were used.",))
    # A start may select a minimum on purpose, such as one of two peaks.
    values = ", ".join(f"{name} = {value:.4g}" for name, value in other.values.items() if name not in fixed)
    note = (
        f"This is a local minimum, with a residual sum of squares of {fit.rss:.4g}. "
        f"Without the starting values the fit reaches {other.rss:.4g}, at {values}."
    )
    return replace(fit, notes=(note,))


def find_singular_rows(template: Equation, problem: Problem, fit_rows: Callable[[Mask], Fit]) -> Mask:
    """Return the rows of `problem` at which `template` is undefined, at the constants that clearly suit the rest.

    One row at t = 0 would otherwise forbid every negative exponent of t. `fit_rows` fits the rows of a mask.
    """
    is_singular, no_rows = _find_zero_bases(template, problem), np.zeros(problem.rows, bool)
    if not 0 < is_singular.sum() <= MAX_SINGULAR_SHARE * problem.rows:
        return no_rows
    try:
        reduced = fit_rows(~is_singular)
    except InputError:
        return no_rows
    is_undefined: Mask = ~np.isfinite(reduced.equation(problem.inputs))
    if is_undefined.any():
        with suppress(InputError):
            residual = fit_rows(~no_rows).equation(reduced.problem.inputs) - reduced.problem.y
            if not _is_clearly_better(reduced, float(reduced.weights @ residual**2)):
                return no_rows
    return is_undefined


def _is_clearly_better(fit: Fit, other_rss: float) -> bool:
    rss = fit.rss + ROUNDING_RSS * float(fit.weights @ fit.problem.y**2)
    return other_rss > rss * math.exp(CLEAR_DEVIANCE / max(fit.problem.rows - len(fit.jacobian), 1))


def _find_zero_bases(template: Equation, problem: Problem) -> Mask:
    """Return the rows where an input is 0 that `template` divides by, or raises to a power, or takes the log of."""
    is_zero = np.zeros(problem.rows, bool)
    for factor in (factor for term in walk_terms(template.terms) for factor in term.factors):
        if factor.kind == INPUT and factor.exponent < 0:
            is_zero |= problem.inputs[template.variables[factor.index]] == 0
        elif factor.argument and (factor.kind == LOG or factor.exponent < 0):
            base = Equation.from_terms(factor.argument, template.variables, template.constants)
            # Unrelated values, at which the base is 0 only if it is for all values.
            is_zero |= base({**problem.inputs, **{name: (2 + k) ** -0.7 for k, name in enumerate(base.constants)}}) == 0
    return is_zero


def _refine_thresholds(fit: Fit, fixed: Mapping[str, float], bounds: Bounds | None) -> Fit:
    """Move each threshold of a step between the rows, which no derivative does, while that improves `fit`."""
    for name, variable in _list_thresholds(fit.template):
        levels = np.unique(fit.problem.inputs[variable])
        gaps, previous = (levels[1:] + levels[:-1]) / 2, None
        while name not in fixed and fit is not previous:
            previous, index = fit, int(np.searchsorted(gaps, fit.values[name]))
            for gap in gaps[max(index - THRESHOLD_NEIGHBORS, 0) : index + THRESHOLD_NEIGHBORS].tolist():
                with suppress(InputError):  # the gap may be out of bounds
                    start = {**previous.values, name: gap}
                    trial = fit_constants(
                        fit.template, fit.problem, start=start, fixed=fixed, bounds=bounds, weights=fit.weights
                    )
                    fit = trial if trial.loss < fit.loss * (1 - 1e-6) else fit
    return fit


def _list_thresholds(template: Equation) -> Iterator[tuple[str, str]]:
    """Yield the constant c and the input x of each where(x < c, ...) and sign(x - c) in `template`."""
    for factor in (factor for term in walk_terms(template.terms) for factor in term.factors):
        condition = split_arguments(factor.argument)[0] if factor.kind in (WHERE, SIGN) else ()
        match sorted(condition, key=lambda term: term.factors):
            case [Term(a, [Factor(first_kind, constant, 1)]), Term(b, [Factor(second_kind, variable, 1)])]:
                if (first_kind, second_kind, a) == (NAMED, INPUT, -b):
                    yield template.constants[constant], template.variables[variable]
