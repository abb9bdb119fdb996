"""Exact recovery: whether an answer equals the law, up to its constants. No language model is involved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import Formula, parse_formula
from lawsmith.evals.datasets.ode_systems import OdeSystem
from lawsmith.evals.datasets.sources import SampledSource
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.dynamics.term_library import expand_brackets
from lawsmith.tools.equation import parse
from lawsmith.tools.errors import InputError

EXACT_NMSE = 1e-12
# The size limit allows an equivalent form of the law, but not a series that approximates it.
MAX_SIZE_RATIO = 1.5
EXTRA_NODE_ALLOWANCE = 6

FINITE_DIFFERENCE_STEP = 1e-7  # relative to the constant
FIRST_PASS_FRACTION = 0.75  # of the points, in the first pass: the rest may lie across a slightly misplaced pole
MAX_EVALUATIONS = 100  # a right form converges quadratically, and needs far fewer


def is_exact(answer: str, case: Case) -> bool:
    """Return whether `answer`, with its float literals refitted, matches the law of `case` and is not much larger."""
    if case.law is None:
        return False
    try:
        formula = parse_formula(answer, case.variables)
    except InputError:
        return False
    if (
        formula.count_nodes()
        > MAX_SIZE_RATIO * parse_formula(case.law, case.variables).count_nodes() + EXTRA_NODE_ALLOWANCE
    ):
        return False
    return _compute_refitted_nmse(formula, case.reference_points) <= EXACT_NMSE


def is_recovered(system: OdeSystem, answers: Sequence[str], table: Mapping[str, Array]) -> bool:
    """Return whether each of `answers` is exactly its rate in `system` over `table`, with no extra term or abs."""
    ranges: dict[str, Any] = {name: (float(np.quantile(x, 0.3)), float(x.max())) for name, x in table.items()}
    return all(
        len(expand_brackets(parse(answer, list(table))).terms) <= len(parse(law, list(table)).terms)
        and answer.count("abs(") <= law.count("abs(")
        and is_exact(answer, Case("dynamics", law, SampledSource(target="rate", law=law, inputs=ranges), names=True))
        for answer, law in zip(answers, system.rates.values(), strict=True)
    )


def _compute_refitted_nmse(formula: Formula, points: Problem) -> float:
    """Return the lowest NMSE found, starting from the formula's own constants. A non-finite value makes it infinite."""
    y = points.y

    def compute_nmse(constants: Array) -> float:
        error = float(np.mean(((formula(points.inputs, constants) - y) / y.std()) ** 2))
        return error if np.isfinite(error) else np.inf

    # Relative errors first, so that the largest targets do not dominate; then the absolute errors that are scored.
    relative_weights = 1 / np.hypot(y, np.quantile(np.abs(y), 0.25) or y.std())
    uniform_weights = np.full(len(y), 1 / y.std())
    constants = formula.constants
    with np.errstate(all="ignore"):
        best = compute_nmse(constants)
        for weights, fraction in (
            (relative_weights, FIRST_PASS_FRACTION),
            (relative_weights, 1.0),
            (uniform_weights, 1.0),
        ):
            if best <= EXACT_NMSE:
                break
            constants = _refit_constants(formula, points, constants, weights, fraction)
            best = min(best, compute_nmse(constants))
    return best


def _refit_constants(formula: Formula, points: Problem, start: Array, weights: Array, fraction: float) -> Array:
    """Weighted least squares on the `fraction` of the points that `start` fits best."""
    from scipy.optimize import leastsq

    # A constant that is slightly off can put points outside a root's domain. They rejoin in the next pass.
    errors = np.abs(formula(points.inputs, start) - points.y) * weights
    rows = np.argsort(errors)[: int(fraction * np.isfinite(errors).sum())]
    columns = {name: column[rows] for name, column in points.inputs.items()}
    y, weights = points.y[rows], weights[rows]

    def compute_jacobian(constants: Array) -> Array:
        steps = FINITE_DIFFERENCE_STEP * np.where(constants == 0, 1, np.abs(constants))
        perturbed = constants[:, None] + np.diag(steps)
        return (formula(columns, perturbed[:, :, None]) - formula(columns, constants)) * weights / steps[:, None]

    if not 0 < len(start) < len(rows):
        return start
    is_free = np.isfinite(compute_jacobian(start)).all(axis=1)  # the exponent of x**2.0 cannot move where x is negative
    if not is_free.any():
        return start
    scale = np.where(start == 0, 1, np.abs(start))[is_free]

    def to_constants(scaled: Array) -> Array:
        constants = start.copy()
        constants[is_free] = scaled * scale
        return constants

    def compute_residuals(scaled: Array) -> Array:
        return np.clip(np.nan_to_num((formula(columns, to_constants(scaled)) - y) * weights, nan=1.0), -1e100, 1e100)

    def compute_scaled_jacobian(scaled: Array) -> Array:
        return np.nan_to_num(compute_jacobian(to_constants(scaled))[is_free] * scale[:, None], posinf=0, neginf=0)

    fitted = leastsq(
        compute_residuals,
        start[is_free] / scale,
        Dfun=compute_scaled_jacobian,
        col_deriv=True,
        full_output=True,
        xtol=1e-13,
        maxfev=MAX_EVALUATIONS,
    )
    return to_constants(fitted[0])
