"""The operations that an LLM may request on an equation. The proposer's tools and the toolkit's both call these."""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit, fit_constants, metrics
from lawsmith.tools.selection.fixed_form import build_fixed_form_model
from lawsmith.tools.solvers import Solver, solve_subproblem

DISPLAY_DIGITS = 6  # enough for an LLM to reuse a constant, in few tokens
MAX_FREE_CONSTANTS = 12  # a fit cannot be interrupted, and its time grows with about the cube of this number
MAX_CORRECTED_NMSE_RATIO = 0.99  # the solver minimises a weighted loss, so its correction can raise the NMSE


class OperationResult(NamedTuple):
    text: str  # for the LLM
    data: dict[str, Any]  # the same in full precision, as JSON values


def check_constant_count(constants: Iterable[str], fixed_names: Container[str] = ()) -> None:
    """Raise InputError if there are more than MAX_FREE_CONSTANTS `constants` besides `fixed_names`."""
    count = sum(name not in fixed_names for name in constants)
    if count > MAX_FREE_CONSTANTS:
        raise InputError(f"There are {count} constants, and this tool fits {MAX_FREE_CONSTANTS} at most. Fix some.")


def fit_template(template: Equation, problem: Problem, seed: int) -> OperationResult:
    """Fit the constants of `template` to `problem`, with starting points drawn from `seed`."""
    fit = _fit_within_limit(template, problem, seed)
    errors = build_fixed_form_model(fit).get_standard_errors()
    lines = [
        f"{problem.target} = {fit.equation.text(DISPLAY_DIGITS)}",
        *(f"{name} = {value:.{DISPLAY_DIGITS}g} +/- {errors.get(name, 0):.2g}" for name, value in fit.values.items()),
        f"NMSE {fit.nmse:.3g}",
    ]
    return OperationResult("\n".join(lines), {"equation": fit.equation.text(), "nmse": fit.nmse})


def score_equation(equation: Equation, problem: Problem) -> OperationResult:
    """Compute the NMSE of `equation` on `problem` without fitting. Raise InputError if it has named constants."""
    if equation.constants:
        raise InputError(f"Give numbers for {', '.join(equation.constants)}, or call fit_constants.")
    nmse = metrics.evaluate_nmse(equation, problem)
    text = f"NMSE {nmse:.3g} on {problem.rows:,} rows."
    if nmse == metrics.MAX_NMSE:
        text += "\nThat is the worst score: the equation is far off, or undefined on some rows."
    return OperationResult(text, {"equation": equation.text(), "nmse": nmse, "rows": problem.rows})


def find_correction(
    template: Equation, problem: Problem, sample: Problem, solver: Solver, seed: int, additive: bool = False
) -> OperationResult:
    """Fit a template f, and search for the correction g(f, x) that reduces its error most, if any does.

    Args:
        template: the equation f, whose constants are fitted first.
        problem: the rows on which f and g are scored.
        sample: the rows on which they are fitted.
        solver: searches for g.
        seed: for the fit and the solver.
        additive: restricts the correction to f + g(x).
    """
    fitted = _fit_within_limit(template, sample, seed).equation
    correction = solve_subproblem(fitted, sample, solver, seed, additive=additive)
    nmse, corrected_nmse = (metrics.evaluate_nmse(equation, problem) for equation in (fitted, correction.applied))
    text = f"{correction.symbol} = {fitted.text(DISPLAY_DIGITS)}, with NMSE {nmse:.3g}\n"
    if not corrected_nmse < MAX_CORRECTED_NMSE_RATIO * nmse:
        no_correction = {"symbol": correction.symbol, "correction": None, "corrected": None, "corrected_nmse": None}
        return OperationResult(
            f"{text}No correction improves it.", {"equation": fitted.text(), "nmse": nmse} | no_correction
        )
    text += (
        f"g = {correction.g.text(DISPLAY_DIGITS)}, with NMSE {corrected_nmse:.3g}\n"
        f"Written out, {problem.target} = {correction.applied.text(DISPLAY_DIGITS)}"
    )
    data = {
        "equation": fitted.text(),
        "nmse": nmse,
        "symbol": correction.symbol,
        "correction": correction.g.text(),
        "corrected": correction.applied.text(),
        "corrected_nmse": corrected_nmse,
    }
    return OperationResult(text, data)


def _fit_within_limit(template: Equation, problem: Problem, seed: int) -> Fit:
    check_constant_count(template.constants)
    return fit_constants(template, problem, seed=seed)
