"""The data of one island: a subsample of the rows, their weights, and a transform of the target."""

from dataclasses import dataclass

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.equation.instructions import FIRST_INPUT
from lawsmith.tools.equation.operators import BRACKET
from lawsmith.tools.fitting.registers import create_registers
from lawsmith.tools.search.scaled_problem import ScaledProblem
from lawsmith.tools.search.target_transforms import IDENTITY, TargetTransform
from lawsmith.tools.statistics.noise_model import NoiseModel, compute_initial_noise_scale, compute_sqrt_weights


@dataclass(frozen=True, eq=False)
class IslandData:
    transform: TargetTransform
    registers: Array  # the data registers: constants, weights, target and inputs
    row_count: int
    loss_tolerance: float  # a loss at this value is exact
    is_fully_constrained: bool  # otherwise only the allowed operators and the complexity limit apply

    @staticmethod
    def from_noise_scale(
        scaled: ScaledProblem,
        noise_scale: Array,
        rows: slice | Indices = np.s_[:],
        transform: TargetTransform = IDENTITY,
        is_fully_constrained: bool = True,
    ) -> "IslandData":
        """Return the data of an island under a given noise scale.

        Args:
            scaled: the problem.
            noise_scale: the relative error of each transformed target.
            rows: of `scaled`, that the island uses.
            transform: of the target.
            is_fully_constrained: if False, only the allowed operators and the complexity limit apply.
        """
        target = transform.transform_values(scaled.y)
        sqrt_weights, target_square = compute_sqrt_weights(target, noise_scale)
        row_count = len(target[rows])
        sqrt_weights = sqrt_weights[rows] * np.sqrt(len(target) / row_count)
        inputs, target, constraints = scaled.inputs[:, rows], target[rows], scaled.sample.constraints
        if is_fully_constrained and constraints and constraints.shape:
            subsample = scaled.sample.select_rows(np.arange(len(scaled.y))[rows])
            extended, sqrt_weights = constraints.append_point_rows(subsample, sqrt_weights)
            inputs, target = scaled.scale_inputs(extended.inputs.values()), extended.y / scaled.target_scale
        registers = create_registers(inputs, target, sqrt_weights, FIRST_INPUT + len(inputs))
        return IslandData(transform, registers, row_count, target_square * scaled.precision**2, is_fully_constrained)

    @staticmethod
    def from_transform(
        scaled: ScaledProblem,
        transform: TargetTransform,
        rows: Indices,
        downweight_small_targets: bool,
        is_fully_constrained: bool = False,
    ) -> "IslandData":
        """Return the data of an island, with the initial noise scale that suits its transform.

        Args:
            scaled: the problem.
            transform: of the target.
            rows: of `scaled`, that the island uses.
            downweight_small_targets: treat errors as absolute below a typical target. Ignored if `scaled` has a
                sigma, or `transform` applies a function.
            is_fully_constrained: if False, only the allowed operators and the complexity limit apply.
        """
        target = transform.transform_values(scaled.y)
        if scaled.sigma is not None:
            noise_scale = transform.propagate_sigma(scaled.y, scaled.sigma)
        elif transform.kind != BRACKET:
            noise_scale = np.ones(len(target))
        elif downweight_small_targets:
            noise_scale = NoiseModel.from_crossover(1.0).compute_scale(target)
        else:
            noise_scale = compute_initial_noise_scale(target)
        return IslandData.from_noise_scale(scaled, noise_scale, rows, transform, is_fully_constrained)


def draw_rows(scaled: ScaledProblem, row_count: int, seed: int) -> Indices:
    """Return the indices of at most `row_count` rows of `scaled`, drawn with `seed`."""
    return np.random.default_rng(seed).permutation(len(scaled.y))[:row_count]
