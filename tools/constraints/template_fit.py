"""Fit a template with its placeholders bound. Only this fit honors its fixed numbers, bounds and repeated constants."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.template import PlaceholderTemplate
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.equation.operators import NAMED
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.fit import Bounds, Fit, fit_constants

T = TypeVar("T")

START_ROWS = 256  # starts are compared on this many rows
EQUIVALENT_LOSS_RATIO = 1.2  # fits whose losses are within this ratio count as equally good
ROUNDING_LOSS = 1e-14  # relative to the target's sum of squares
ZERO_BOUND_OFFSET = 1e-100  # replaces a bound of 0, at which a constant would delete part of the template


class TemplateFit(NamedTuple):
    fit: Fit
    bindings: dict[str, Equation]  # the expression of each placeholder, with named constants


def refit_template(
    template: PlaceholderTemplate, equation: Equation, problem: Problem, weights: Array
) -> TemplateFit | None:
    """Fit `template` to `problem` with `weights` and the bindings that `equation` has. None if that is impossible."""
    bindings = template.match_placeholders(equation)
    return None if bindings is None else fit_template(template, bindings, problem, weights, equation)


def express_in_template(equation: Equation, problem: Problem) -> TemplateFit | None:
    """Express `equation` in the template of `problem`, if it has one, by a fit to the equation's own values."""
    if not (problem.constraints and problem.constraints.template):
        return None
    subsample = problem.select_rows(np.arange(0, problem.rows, -(-problem.rows // START_ROWS)))
    y = equation(subsample.inputs)
    if not np.isfinite(y).all():
        return None
    noise_scale = np.abs(y) + (np.median(np.abs(y)) or 1.0)
    weights = (noise_scale.min() / noise_scale) ** 2
    return refit_template(problem.constraints.template, equation, replace(subsample, y=y), weights)


def satisfies_template(equation: Equation, problem: Problem) -> bool:
    """Return True if the template of `problem`, with its fixed numbers and bounds, can equal `equation`."""
    if not (problem.constraints and problem.constraints.template):
        return True
    result = express_in_template(equation, problem)
    return result is not None and result.fit.rss <= ROUNDING_LOSS * float(result.fit.weights @ result.fit.problem.y**2)


def fit_template(
    template: PlaceholderTemplate,
    bindings: Mapping[str, Equation],
    problem: Problem,
    weights: Array,
    reference: Equation | None = None,
) -> TemplateFit | None:
    """Fit `template` with its placeholders bound, or return None if it cannot be fitted.

    Args:
        template: the user's template.
        bindings: an expression for each placeholder. Its numbers are fitted too.
        problem: the data.
        weights: one for each row.
        reference: no further starts are tried once the fit is as good as this equation.
    """
    names = generate_unused_names((*problem.variables, *template.template.constants))
    named_bindings = {}
    inner_values: dict[str, float] = {}
    for placeholder, binding in bindings.items():
        named, values = binding.extract_constants(names)
        named_bindings[placeholder] = named
        factors = (factor for term in named.terms for factor in term.factors)
        outer = {named.constants[factor.index] for factor in factors if factor.kind == NAMED}
        inner_values |= {name: value for name, value in values.items() if name not in outer}
    rows = np.flatnonzero(weights)
    rows = rows[:: -(-len(rows) // START_ROWS)]
    subsample, subsample_weights = problem.select_rows(rows), weights[rows]
    sufficient_rss = ROUNDING_LOSS * subsample_weights @ subsample.y**2
    if reference is not None:
        sufficient_rss += EQUIVALENT_LOSS_RATIO * subsample_weights @ (reference(subsample.inputs) - subsample.y) ** 2

    with suppress(InputError):
        form = template.template.substitute(named_bindings, problem.variables)
        bounds = {name: _offset_zero_bounds(*pair) for name, pair in _select_constants(form, template.bounds).items()}
        user_start = _select_constants(form, template.start)
        user_start = {name: value for name, value in user_start.items() if value or name not in bounds}
        fixed = _select_constants(form, inner_values)
        fits: list[Fit] = []
        for start, thorough in [*([(user_start, False)] if user_start else []), ({}, False), ({}, True)]:
            with suppress(InputError):
                fit = fit_constants(
                    form,
                    subsample,
                    start=start,
                    fixed=fixed,
                    bounds=bounds,
                    weights=subsample_weights,
                    thorough=thorough,
                )
                fits.append(fit)
                if fit.rss <= sufficient_rss:
                    break
        if fits:
            best = min(fits, key=lambda fit: fit.rss)
            if fits[0].rss <= EQUIVALENT_LOSS_RATIO * best.rss:  # the user's start identifies interchangeable terms
                best = fits[0]
            full_fit = fit_constants(form, problem, start=best.values, bounds=bounds, weights=weights)
            return TemplateFit(_snap_to_zero_bounds(full_fit, bounds), named_bindings)
    return None


def _snap_to_zero_bounds(fit: Fit, bounds: Bounds) -> Fit:
    """Move each constant onto a bound of 0 if only rounding error separates it from that bound."""
    max_rss = fit.rss + ROUNDING_LOSS**2 * fit.weights @ fit.problem.y**2
    for name, bound in ((name, bound) for name, pair in bounds.items() for bound in pair if bound):
        if (
            abs(bound) == ZERO_BOUND_OFFSET
            and (trial := replace(fit, values={**fit.values, name: bound})).rss <= max_rss
        ):
            fit = trial
    return fit


def _offset_zero_bounds(low: float | None, high: float | None) -> tuple[float | None, float | None]:
    return ZERO_BOUND_OFFSET if low == 0 else low, -ZERO_BOUND_OFFSET if high == 0 else high


def _select_constants(form: Equation, values: Mapping[str, T]) -> dict[str, T]:
    """Return the `values` of constants that `form` has. A placeholder bound to 0 deletes those that multiply it."""
    return {name: value for name, value in values.items() if name in form.constants}
