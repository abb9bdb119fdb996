"""Fit a template's named constants to a problem."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.equation.builder import make_size_error
from lawsmith.tools.equation.operators import BRACKET, COS, NAMED, SIGN, SIN, TERM, WHERE
from lawsmith.tools.equation.tape import Factor, Term, decode_tape, encode_tape
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import hyperparameters as hp
from lawsmith.tools.fitting.autodiff import MAX_CONSTANTS, MAX_TAPE_LENGTH
from lawsmith.tools.fitting.integer_exponents import INTEGER_EXPONENTS, find_negative_base_exponents
from lawsmith.tools.fitting.metrics import nmse
from lawsmith.tools.fitting.multistart import FITTER, START_PENDING, START_SPECIFIED, count_registers, fit_tape
from lawsmith.tools.fitting.registers import allocate_aligned, create_registers
from lawsmith.tools.fitting.variable_projection import separate_linear_constants
from lawsmith.tools.runtime.jit import ScratchBuffer, Tape

Bounds: TypeAlias = Mapping[str, Sequence[float | None]]  # name -> (lower, upper), with None for no bound
_Intervals: TypeAlias = Mapping[str, tuple[float, float]]  # the same, with infinity for no bound
_UNBOUNDED = (-math.inf, math.inf)

_fitter = ScratchBuffer(FITTER)


class MultistartBudget(NamedTuple):
    row_count: int  # starts are fitted on this many rows, and only the best on all
    max_starts: int
    agreeing_starts: int  # the search ends early once this many have reached the best minimum

    @staticmethod
    def from_constant_count(count: int, has_sinusoid: bool, thorough: bool) -> "MultistartBudget":
        """Return the budget of a multistart fit.

        Args:
            count: the number of nonlinear constants that have no start.
            has_sinusoid: whether the template has one, and so many local minima.
            thorough: use the largest budget, whatever `has_sinusoid` is.
        """
        if thorough:
            starts = hp.THOROUGH_STARTS_PER_SQUARED_CONSTANT * count**2
            return MultistartBudget(hp.THOROUGH_MULTISTART_ROWS, starts, hp.THOROUGH_AGREEING_STARTS + 2 * count)
        if has_sinusoid:
            starts = hp.STARTS_PER_CONSTANT_WITH_SINUSOID * count
            return MultistartBudget(hp.MULTISTART_ROWS, starts, hp.AGREEING_STARTS_WITH_SINUSOID + count)
        return MultistartBudget(hp.MULTISTART_ROWS, hp.STARTS_PER_CONSTANT * count, hp.AGREEING_STARTS + count)


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted template. `rss` and `nmse` are those of the printed equation, evaluated by NumPy."""

    template: Equation
    values: Mapping[str, float]
    loss: float = field(repr=False)  # the kernel's sum of squares, in units of the largest weighted target
    problem: Problem = field(repr=False)
    weights: Array = field(repr=False)
    jacobian: Mapping[str, Array] = field(repr=False)  # of the weighted residual, for each fitted constant
    notes: tuple[str, ...] = ()  # for the user

    @cached_property
    def equation(self) -> Equation:
        return self.template.substitute(self.values)

    @cached_property
    def _predicted(self) -> Array:
        return self.equation(self.problem.inputs)

    @property
    def rss(self) -> float:
        return float(self.weights @ (self._predicted - self.problem.y) ** 2)

    @property
    def nmse(self) -> float:
        return nmse(self.problem.y, self._predicted)


def fit_constants(
    template: Equation,
    problem: Problem,
    *,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    weights: Array | None = None,
    seed: int = 0,
    thorough: bool = False,
) -> Fit:
    """Minimize the sum of weights * residual**2 over the named constants of `template`.

    Args:
        template: an equation with named constants.
        problem: the data.
        start: initial values. A constant without one gets many random starts, scaled to the data.
        fixed: values of constants that are not fitted.
        bounds: the lower and upper bound of some constants, with None for no bound.
        weights: one non-negative weight for each row. By default all are 1.
        seed: for the random starts.
        thorough: spend about ten times as much. The default suits a loop over many hypotheses.

    Raises:
        InputError: if an argument is invalid, or the template is undefined at every start.
    """
    start, fixed = start or {}, fixed or {}
    weights = np.ones(problem.rows) if weights is None else _validate_weights(weights, problem)
    intervals = validate_values_and_bounds(template.constants, {**start, **fixed}, bounds or {})
    _check_fittable(template, problem, fixed)

    def fit_with_exponents(exponents: Mapping[str, float]) -> Fit | None:
        def fit_from(start: Mapping[str, float], intervals: _Intervals) -> Fit | None:
            return _run_fitter(template, problem, start, {**exponents, **fixed}, intervals, weights, seed, thorough)

        fits = [fit_from(start, intervals)]
        # Without bounds the linear constants are solved exactly, which finds deeper minima.
        if intervals and (unbounded := fit_from(start, {})):
            fits.append(fit_from(_clip_values(unbounded.values, intervals), intervals))
        feasible = (fit for fit in fits if fit and _clip_values(fit.values, intervals) == fit.values)
        return min(feasible, key=lambda fit: fit.loss, default=None)

    best = fit_with_exponents({})
    if best is None:
        initial = {**dict.fromkeys(template.constants, 1.0), **start, **fixed}
        exponent_names = find_negative_base_exponents(template, problem, initial)
        exponents = {name: initial[name] for names in exponent_names for name in names if name not in fixed}
        best = fit_with_exponents(exponents) if exponents else None
        enumerated = dict.fromkeys(names[0] for names in exponent_names if names and names[0] in exponents)
        for name, exponent in itertools.product(enumerated, INTEGER_EXPONENTS):
            trial = fit_with_exponents(exponents | {name: exponent})
            if trial and (best is None or trial.loss < best.loss):
                best, exponents = trial, exponents | {name: exponent}
    if best is None:
        raise InputError(
            f"{template} is undefined or overflows on some rows at every start that was tried. "
            "Check its logarithms, roots and divisions, or give other starting values."
        )
    return best


def _run_fitter(
    template: Equation,
    problem: Problem,
    start: Mapping[str, float],
    fixed: Mapping[str, float],
    intervals: _Intervals,
    weights: Array,
    seed: int,
    thorough: bool,
) -> Fit | None:
    """Call the compiled fitter once. Return None if the template is undefined at every start."""
    try:
        reduced = template.substitute(fixed) if fixed else template
    except EquationError:  # as when a denominator is fixed at 0
        return None
    names = reduced.constants
    tape, value_nodes = _encode_template(reduced, start, intervals)

    inputs = [problem.inputs.get(name, 0.0) for name in reduced.variables]
    sqrt_weights = np.sqrt(weights)
    scale = float(np.abs(sqrt_weights * problem.y).max()) or 1.0
    register_count = count_registers(_fitter.array, tape, len(inputs))
    registers = subsample = create_registers(inputs, problem.y, sqrt_weights / scale, register_count)
    is_nonlinear = tape["kind"][value_nodes] == NAMED
    pending_count = int(np.count_nonzero(is_nonlinear & (tape["free"][value_nodes] == START_PENDING)))
    has_sinusoid = not {SIN, COS}.isdisjoint(tape["kind"].tolist())
    row_count, max_starts, agreeing_starts = MultistartBudget.from_constant_count(pending_count, has_sinusoid, thorough)
    if pending_count and registers.shape[1] > row_count:
        subsample = allocate_aligned(register_count, row_count)
    program = _fitter.array[0]["program"]
    for index, name in enumerate(names):
        program["lower_bounds"][index], program["upper_bounds"][index] = intervals.get(name, _UNBOUNDED)
    jacobian_registers = np.zeros(len(tape), np.int64)
    options = (len(inputs), max_starts, agreeing_starts, seed % 2**63, thorough)
    row_order = _sort_rows(reduced, problem, weights)
    loss = fit_tape(_fitter.array, tape, subsample, registers, row_order, *options, jacobian_registers)
    if not math.isfinite(loss):
        return None

    fitted = dict(zip(names, tape["value"][value_nodes].tolist(), strict=True))
    with np.errstate(over="ignore"):  # the derivative by a vanishing constant can be infinite
        jacobian = dict(zip(names, registers[jacobian_registers[value_nodes], : problem.rows] * scale, strict=True))
    # A constant that was multiplied by a fixed zero keeps its start.
    values = {name: fixed.get(name, fitted.get(name, start.get(name, 1.0))) for name in template.constants}
    jacobian |= {name: np.zeros(problem.rows) for name in values if name not in fitted and name not in fixed}
    return Fit(template, values, loss, problem, weights, jacobian)


def _sort_rows(template: Equation, problem: Problem, weights: Array) -> Indices:
    """Return the weighted rows in the order of the only input of `template`, for the test of white noise.

    A threshold that is one row off also leaves white noise, so a template with a step gets no order.
    """
    if len(template.used_variables) != 1 or not {SIGN, WHERE}.isdisjoint(template.tape["kind"].tolist()):
        return np.zeros(0, np.intp)
    order = np.argsort(problem.inputs[template.used_variables[0]], kind="stable")
    return order[weights[order] > 0]


def _encode_template(template: Equation, start: Mapping[str, float], intervals: _Intervals) -> tuple[Tape, list[int]]:
    """Return the tape that `fit_tape` takes, and for each named constant the node that holds its value.

    That is an outer term for a linear constant, and otherwise a node after the end of the tree.
    """
    names, source = template.constants, template.tape
    source["free"] = 0  # only named constants are fitted
    bounded = (index for index, name in enumerate(names) if name in intervals)
    linear, remainder = separate_linear_constants(decode_tape(source), bounded)
    linear_terms = tuple(
        Term(start.get(names[index], 1.0), (Factor(BRACKET, argument=multiplicand),), True)
        for index, multiplicand in linear.items()
    )
    trailing = [
        (start.get(name, 1.0), NAMED, 0, 0, START_SPECIFIED if name in start else START_PENDING) for name in names
    ]
    tape = encode_tape(linear_terms + remainder, trailing)
    if len(tape) > MAX_TAPE_LENGTH:
        raise make_size_error()
    value_nodes = list(range(len(tape) - len(names), len(tape)))
    linear_nodes = np.flatnonzero((tape["kind"] == TERM) & (tape["free"] != 0)).tolist()
    for index, node in zip(linear, linear_nodes, strict=True):
        value_nodes[index] = node
    return tape, value_nodes


def _clip_values(values: Mapping[str, float], intervals: _Intervals) -> dict[str, float]:
    return {**values, **{name: min(max(values[name], low), high) for name, (low, high) in intervals.items()}}


def validate_values_and_bounds(constants: Sequence[str], values: Mapping[str, float], bounds: Bounds) -> _Intervals:
    """Check that `values` and `bounds` name only `constants` and are consistent. Return the bounds as intervals."""
    for name in (*values, *bounds):
        if name not in constants:
            listed = ", ".join(constants) or "none"
            raise InputError(f"{name!r} is not a constant of the equation. Its constants are: {listed}.")
        if not math.isfinite(values.get(name, 0.0)):
            raise InputError(f"The value given for {name} is {values[name]}. It must be a finite number.")
    intervals = {}
    for name, pair in bounds.items():
        if len(pair) != 2:
            raise InputError(f"{name} needs two bounds, the lower and the upper, with None for no bound; got {pair!r}.")
        low, high = (
            default if bound is None else float(bound) for bound, default in zip(pair, _UNBOUNDED, strict=True)
        )
        if not low < high:
            raise InputError(f"The lower bound of {name}, {low:g}, must be under its upper bound, {high:g}.")
        if not low <= values.get(name, low) <= high:
            raise InputError(
                f"The value given for {name}, {values[name]:g}, is outside its bounds {low:g} to {high:g}."
            )
        intervals[name] = low, high
    return intervals


def _validate_weights(weights: Array, problem: Problem) -> Array:
    weights = np.asarray(weights, dtype=float)
    if weights.shape != problem.y.shape or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError(f"Weights must be {problem.rows} finite numbers, none negative and not all zero.")
    return weights


def _check_fittable(template: Equation, problem: Problem, fixed: Mapping[str, float]) -> None:
    absent = [name for name in template.variables if name not in problem.inputs]
    if missing := [name for name in absent if name in template.used_variables]:
        raise InputError(f"The equation uses {missing[0]!r}, which is not one of: {', '.join(problem.inputs)}.")
    count = len(template.constants) - len(fixed)
    if count > MAX_CONSTANTS:
        raise InputError(f"The equation has {count} constants. At most {MAX_CONSTANTS} can be fitted.")
    if count > problem.rows:
        raise InputError(f"Too few rows: {problem.rows} cannot determine {count} constants.")
