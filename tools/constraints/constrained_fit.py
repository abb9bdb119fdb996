"""Refit the constants of an equation that already fits well, subject to the problem's constraints."""

import math
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.template_fit import refit_template, satisfies_template
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.instructions import FIRST_INPUT, TARGET
from lawsmith.tools.fitting.registers import create_registers
from lawsmith.tools.fitting.warm_start import refit_tape
from lawsmith.tools.runtime.jit import Tape

POINT_ITERATIONS = 3  # each divides the error at the fixed points by about their weight


class ConstrainedFitter:
    """Warm-started least squares on `problem`, within its constraints. `sqrt_weights` multiply the residuals."""

    def __init__(self, problem: Problem, sqrt_weights: Array) -> None:
        self._problem, self._sqrt_weights, self._constraints = problem, sqrt_weights, problem.constraints
        # The problem with the constraints' fixed points as additional, heavily weighted rows.
        self._extended, self._extended_sqrt_weights = problem, sqrt_weights
        if self._constraints:
            self._extended, self._extended_sqrt_weights = self._constraints.append_point_rows(problem, sqrt_weights)
        self._input_count = len(problem.inputs)
        self._template_violations: set[Equation] = set()  # only a fit shows whether fixed numbers and bounds can hold
        inputs, y = list(self._extended.inputs.values()), self._extended.y
        self._registers = create_registers(inputs, y, self._extended_sqrt_weights, FIRST_INPUT + self._input_count)

    def compute_loss(self, equation: Equation) -> float:
        """Return the loss of `equation` as NumPy evaluates its text, or infinity if it violates a constraint."""
        with np.errstate(all="ignore"):
            loss = float((((equation(self._problem.inputs) - self._problem.y) * self._sqrt_weights) ** 2).sum())
        is_allowed = equation not in self._template_violations and self._problem.allows_equation(equation)
        return loss if math.isfinite(loss) and is_allowed else math.inf

    def refit_constants(self, equation: Equation) -> Equation:
        """Return `equation` refitted, or unchanged if the refit violates a constraint."""
        row_count, targets, result = self._problem.rows, self._extended.y.copy(), equation
        has_points = len(targets) > row_count
        for _ in range(POINT_ITERATIONS if has_points else 1):
            result = self._fit_to_targets(targets, result)
            if has_points:  # the method of multipliers: shift each point's target against its remaining error
                points = self._extended.select_rows(np.arange(row_count, len(targets)))
                targets[row_count:] -= np.nan_to_num(result(points.inputs) - points.y, posinf=0, neginf=0)
        result = result if self._problem.allows_equation(result) else equation
        if result is equation and not satisfies_template(equation, self._problem):
            self._template_violations.add(equation)
        return result

    def fit_tape(self, tape: Tape) -> float:
        """Fit the free values of `tape` in place, without checking the constraints, and return its loss."""
        loss, self._registers = refit_tape(tape, self._registers, self._input_count)
        return loss

    def _fit_to_targets(self, targets: Array, equation: Equation) -> Equation:
        sqrt_weights = self._extended_sqrt_weights
        if self._constraints and self._constraints.template:
            problem, weights = replace(self._extended, y=targets), (sqrt_weights / sqrt_weights.max()) ** 2
            result = refit_template(self._constraints.template, equation, problem, weights)
            return result.fit.equation if result else equation
        tape, point_rows = equation.tape, slice(self._problem.rows, len(targets))
        self._registers[TARGET, point_rows] = -sqrt_weights[point_rows] * targets[point_rows]
        return Equation.from_tape(tape, equation.variables) if self.fit_tape(tape) < math.inf else equation
