"""The constraints that every reported equation satisfies, as an immutable value that is part of the problem."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.checks import ANY_DIMENSION, CONSTRAINT_CHECK, check_constraints
from lawsmith.tools.constraints.template import PlaceholderTemplate
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.equation.operators import EXP, INPUT, MAX, MIN
from lawsmith.tools.equation.poles import find_divisors

# A required point is fitted as a row with this many times the weight of all the others. More would stall the fit.
POINT_WEIGHT_FACTOR = 100.0


@dataclass(frozen=True, eq=False)
class ShapeProbes:
    """The rows at which a shape is checked: `pair_count` adjacent pairs, and then the required points.

    The checked value is weights*(equation - y).
    """

    inputs: Mapping[str, Array]
    y: Array
    weights: Array
    pair_count: int

    def get_columns(self, variables: Sequence[str]) -> dict[str, Array]:
        """Return a column for each of `variables`; NaN for one that the probes lack."""
        return {name: self.inputs.get(name, np.full(len(self.y), np.nan)) for name in variables}


@dataclass(frozen=True, eq=False)
class ShapeConstraints:
    positive: bool
    monotonic: bool
    coarse_probes: ShapeProbes  # for each candidate of the search
    fine_probes: ShapeProbes  # for each reported equation


@dataclass(frozen=True, eq=False)
class Constraints:
    """Columns are identified by name, so the constraints also apply to a problem with fewer or more inputs."""

    forbidden_operators: int = 0  # a bit mask
    max_complexity: int | None = None
    input_dimensions: Mapping[str, float] | None = None  # set if units must balance with dimensionless constants
    target_dimension: float = ANY_DIMENSION
    hides_known_constants: bool = False  # whether coefficients include known constants that balance the units
    shape: ShapeConstraints | None = None
    template: PlaceholderTemplate | None = None
    derived_inputs: Mapping[str, Equation] = field(default_factory=dict)  # inputs that are computed from the others
    dimensionless_groups: tuple[Equation, ...] = ()  # building blocks for the search
    initial_guesses: tuple[Equation, ...] = ()  # for an island that enforces the constraints

    @property
    def fixes_form(self) -> bool:
        """Whether an equation must keep its form, so that no input may be shifted."""
        return self.input_dimensions is not None or self.template is not None

    @property
    def restricts_search_path(self) -> bool:
        """Whether the mutations that reach a feasible equation may pass through infeasible ones."""
        return self.fixes_form or self.shape is not None

    def relax_for_subexpression(self) -> "Constraints":
        """Return the constraints that also hold for a subexpression of the law."""
        return Constraints(
            self.forbidden_operators, self.max_complexity, dimensionless_groups=self.dimensionless_groups
        )

    def absorb_shifts(self, equation: Equation) -> Equation:
        """Return `equation` without each shifted input whose shift a constant can absorb: a*T_C + b for a*T_K + b."""
        if (equation.tape["kind"] == EXP).any():  # the shift would become a factor, which may overflow
            return equation
        for name, definition in self.derived_inputs.items():
            factors = sorted([(factor.kind, factor.exponent) for factor in term.factors] for term in definition.terms)
            if name in equation.used_variables and factors == [[], [(INPUT, 1)]]:
                with suppress(EquationError):
                    unshifted = equation.substitute({name: definition})
                    equation = unshifted if unshifted.complexity <= equation.complexity else equation
        return equation

    def build_check_record(self, variables: Sequence[str], probes: ShapeProbes | None = None) -> Any:
        """Return the constraints as the kernels read them: an array of one CONSTRAINT_CHECK record.

        Args:
            variables: the inputs, in the order of the tape's indices.
            probes: the rows at which the shape is checked. Without them it is not.
        """
        checks = np.zeros(1, CONSTRAINT_CHECK)
        check = checks[0]
        check["forbidden_operators"] = self.forbidden_operators
        check["target_dimension"] = self.target_dimension
        if (dimensions := self.input_dimensions) is not None:
            check["has_dimensions"] = True
            check["input_dimensions"][: len(variables)] = [dimensions.get(name, ANY_DIMENSION) for name in variables]
        if self.template:
            self.template.write_check_record(check, variables)
        if self.shape and probes:
            check["is_positive"], check["is_monotonic"] = self.shape.positive, self.shape.monotonic
            check["pair_count"], check["point_count"] = probes.pair_count, len(probes.y) - 2 * probes.pair_count
        return checks

    def is_satisfied_by(self, equation: Equation) -> bool:
        """Return whether `equation` satisfies the complexity, operators, units, template and shape."""
        if self.max_complexity and equation.complexity > self.max_complexity:
            return False
        probes, values = self.shape.fine_probes if self.shape else None, np.zeros(0)
        if probes:
            with np.errstate(all="ignore"):
                values = (equation(probes.get_columns(equation.variables)) - probes.y) * probes.weights
            if self.shape and self.shape.monotonic and _has_pole(equation, probes):
                return False
        # A change of sign turns min into max, so only the printed text shows which one is used.
        forbidden = [name for name, kind in (("min", MIN), ("max", MAX)) if self.forbidden_operators >> kind & 1]
        if len(forbidden) == 1 and re.search(rf"\b{forbidden[0]}\(", equation.text()):
            return False
        return check_constraints(self.build_check_record(equation.variables, probes), equation.tape, values)

    def append_point_rows(self, problem: Problem, sqrt_weights: Array) -> tuple[Problem, Array]:
        """Return `problem` and its `sqrt_weights` with the required points appended as heavily weighted rows."""
        if self.shape is None:
            return problem, sqrt_weights
        probes, is_weighted = self.shape.coarse_probes, sqrt_weights > 0
        point_rows, probe_columns = slice(2 * probes.pair_count, None), probes.get_columns(problem.variables)
        inputs = {name: np.append(column, probe_columns[name][point_rows]) for name, column in problem.inputs.items()}
        nearest_rows = [np.abs(problem.y[is_weighted] - value).argmin() for value in probes.y[point_rows]]
        point_weights = POINT_WEIGHT_FACTOR * np.sqrt(problem.rows) * sqrt_weights[is_weighted][nearest_rows]
        return Problem(inputs, np.append(problem.y, probes.y[point_rows])), np.append(sqrt_weights, point_weights)


def _has_pole(equation: Equation, probes: ShapeProbes) -> bool:
    """Near a pole an equation can turn within a step that is narrower than any pair of `probes`."""
    columns = {name: x[: 2 * probes.pair_count] for name, x in probes.get_columns(equation.variables).items()}
    return any(values.min() < 0 < values.max() for values in (divisor(columns) for divisor in find_divisors(equation)))
