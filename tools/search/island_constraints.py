"""The user's constraints in the form that an island's kernels read, in scaled units."""

from dataclasses import dataclass
from functools import cache, lru_cache
from random import Random

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.constraints import Constraints
from lawsmith.tools.equation.instructions import FIRST_INPUT
from lawsmith.tools.fitting.registers import create_registers
from lawsmith.tools.runtime.jit import Struct, Tape
from lawsmith.tools.search.kernels.archive import MAX_COMPLEXITY
from lawsmith.tools.search.kernels.function_forms import build_form_table
from lawsmith.tools.search.kernels.workspace import MAX_DIMENSIONLESS_GROUPS
from lawsmith.tools.search.scaled_problem import ScaledProblem


@dataclass(frozen=True, eq=False)
class IslandConstraints:
    check: Struct
    max_complexity: int
    probe_registers: Array  # the data registers of the shape probes
    dimensionless_groups: list[Tape]
    initial_guesses: list[Tape]

    def write_to_workspace(self, workspace: Struct, seed: int) -> None:
        """Copy the constraints to `workspace`. `seed` selects the dimensionless groups if there are too many."""
        workspace["check"], workspace["forms"] = self.check, build_form_table(int(self.check["forbidden_operators"]))
        workspace["probe_registers"][: self.probe_registers.size] = self.probe_registers.ravel()
        workspace["probe_width"] = self.probe_registers.shape[1]
        groups = self.dimensionless_groups
        if len(groups) > MAX_DIMENSIONLESS_GROUPS:
            groups = Random(seed).sample(groups, MAX_DIMENSIONLESS_GROUPS)
        workspace["group_count"] = len(groups)
        for destination, tape in zip(workspace["dimensionless_groups"], groups, strict=False):
            destination[: len(tape)] = tape


def get_island_constraints(scaled: ScaledProblem, is_fully_constrained: bool) -> IslandConstraints:
    """Return the constraints of `scaled`: all if `is_fully_constrained`, or else the operators and complexity limit.

    The main island is fully constrained, so it filters what the others find.
    """
    if scaled.sample.constraints is None:
        return _build_empty_constraints()
    return _build_constraints(scaled, is_fully_constrained)


@cache
def _build_empty_constraints() -> IslandConstraints:
    return IslandConstraints(Constraints().build_check_record(())[0], MAX_COMPLEXITY, np.zeros((0, 0)), [], [])


@lru_cache(maxsize=8)
def _build_constraints(scaled: ScaledProblem, is_fully_constrained: bool) -> IslandConstraints:
    constraints, variables = scaled.sample.constraints, scaled.sample.variables
    assert constraints is not None
    if not is_fully_constrained:
        constraints = constraints.relax_for_subexpression()
    probes, probe_registers = constraints.shape.coarse_probes if constraints.shape else None, np.zeros((0, 0))
    if probes is not None:
        probe_registers = create_registers(
            scaled.scale_inputs(probes.get_columns(variables).values()),
            probes.y / scaled.target_scale,
            probes.weights * scaled.target_scale,
            FIRST_INPUT + len(variables),
        )
    return IslandConstraints(
        constraints.build_check_record(variables, probes)[0],
        constraints.max_complexity or MAX_COMPLEXITY,
        probe_registers,
        scaled.to_tapes(constraints.dimensionless_groups),
        scaled.to_tapes(constraints.initial_guesses),
    )
