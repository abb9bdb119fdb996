"""Simplify a grouped or ODE model: share constants between groups, tie them to each other, or snap them."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import EquationError, parse
from lawsmith.tools.equation.operators import EXP, LOG, NAMED
from lawsmith.tools.equation.tape import walk_terms
from lawsmith.tools.fitting.gauss_newton import FitT, ParametricFit, StopCondition, is_never_stopped
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.selection.snapping import find_unit_value
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.description_length import compute_per_group_cost

MAX_REJECTED_SIMPLIFICATIONS = 3  # in succession, after which the less promising ones are not tried


class _Simplification(NamedTuple):
    priority: float  # the least is tried first: sharing, then tying, then snapping
    max_deviance_increase: float
    model: ParametricModel


def tie_parameters(fit: FitT, should_stop: StopCondition = is_never_stopped, variance_inflation: float = 1.0) -> FitT:
    """Return `fit` with each simplification that does not significantly raise its deviance, until `should_stop`.

    Correlated errors overstate differences in deviance by the factor `variance_inflation`.
    """
    while not should_stop():
        ranked = sorted(_propose_simplifications(fit, variance_inflation), key=lambda item: item.priority)
        for _, max_deviance_increase, model in ranked[:MAX_REJECTED_SIMPLIFICATIONS]:
            trial = fit.refit_model(model, should_stop=should_stop)
            if trial is not None and trial.deviance < fit.deviance + variance_inflation * max_deviance_increase:
                fit = trial
                break
        else:
            break
    return fit


def estimate_shared_value(fit: ParametricFit, name: str) -> tuple[Array, float]:
    """Return the value that the constant `name` of `fit` would have if shared, and the estimated deviance increase."""
    indices = fit.model.vector_indices[name]
    return _compute_common_mean(fit.model.values[name], fit.normal_equations.inverse[np.ix_(indices, indices)])


def _propose_simplifications(fit: ParametricFit, variance_inflation: float) -> Iterator[_Simplification]:
    model, margin = fit.model, thresholds.TYING_ESTIMATE_MARGIN
    covariance = variance_inflation * fit.normal_equations.inverse
    values, indices = model.values, model.vector_indices
    for name in model.per_group_names:
        limit, (mean, increase) = compute_per_group_cost(len(values[name])), estimate_shared_value(fit, name)
        increase /= variance_inflation
        if increase < margin * limit:
            yield _Simplification(increase / limit, limit, model.replace_value(name, mean))

    for name, other in permutations(model.per_group_names, 2):
        if name in model.user_constants:
            continue
        pair, limit = np.concatenate([indices[name], indices[other]]), compute_per_group_cost(len(values[name]))
        for operator, power in ("*", 1), ("/", -1):
            with np.errstate(all="ignore"):
                ratio = values[name] / values[other] ** power
                jacobian = np.hstack([np.diag(ratio / values[name]), np.diag(-power * ratio / values[other])])
                mean, increase = _compute_common_mean(ratio, jacobian @ covariance[np.ix_(pair, pair)] @ jacobian.T)
            if increase < limit and (
                tied := _substitute_constant(model.replace_value(name, mean), name, f"{name}{operator}{other}")
            ):
                yield _Simplification(margin + increase / limit, limit - thresholds.TIED_RATIO_PENALTY, tied)

    exponents, limit = _find_exponent_names(model), thresholds.MAX_UNIT_SNAP_DEVIANCE
    for name in (name for name in values if len(values[name]) == 1 and name not in model.user_constants):
        value, index = float(values[name][0]), indices[name][0]
        if unit_value := find_unit_value(value, name in exponents):
            increase = (value - unit_value) ** 2 / abs(covariance[index, index])
            if increase < limit and (snapped := _substitute_constant(model, name, f"{unit_value:g}")):
                yield _Simplification(2 * margin + increase / limit, limit, snapped)


def _compute_common_mean(values: Array, covariance: Array) -> tuple[Array, float]:
    """Return the generalized least-squares mean of `values`, and their chi-square about it."""
    with np.errstate(all="ignore"):
        errors = np.sqrt(np.abs(covariance.diagonal()))
        correlation = covariance / np.outer(errors, errors)
    if not np.isfinite(correlation).all():
        return values[:1], np.inf
    precision = np.linalg.inv(correlation + 1e-10 * np.eye(len(values))) / np.outer(errors, errors)
    mean = precision.sum(axis=0) @ values / precision.sum()
    return np.array([mean]), float((values - mean) @ precision @ (values - mean))


def _substitute_constant(model: ParametricModel, name: str, expression: str) -> ParametricModel | None:
    try:
        replacement = parse(expression, model.templates[0].variables)
        return model.replace_templates([template.substitute({name: replacement}) for template in model.templates])
    except EquationError:
        return None


def _find_exponent_names(model: ParametricModel) -> set[str]:
    """Return the constants that are exponents. A template stores x**c as exp(c*log(x))."""
    return {
        template.constants[factor.index]
        for template in model.templates
        for outer_term in walk_terms(template.terms)
        for power in outer_term.factors
        for term in (power.argument if power.kind == EXP else ())
        if sorted(factor.kind for factor in term.factors) == [NAMED, LOG]
        for factor in term.factors
        if factor.kind == NAMED
    }
