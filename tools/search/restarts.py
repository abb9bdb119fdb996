"""Restart islands: they start empty and expire, each with its own rows, target transform and complexity limit."""

from dataclasses import dataclass

import numpy as np

from lawsmith.tools.equation import Factor, Term
from lawsmith.tools.equation.operators import INPUT
from lawsmith.tools.equation.tape import encode_tape
from lawsmith.tools.runtime.jit import Tape
from lawsmith.tools.runtime.rng import derive_rng_state
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.island import Island
from lawsmith.tools.search.island_constraints import get_island_constraints
from lawsmith.tools.search.island_data import IslandData
from lawsmith.tools.search.kernels.ablations import PAIR_SELECTION, TARGET_TRANSFORMS
from lawsmith.tools.search.kernels.archive import MAX_COMPLEXITY
from lawsmith.tools.search.kernels.workspace import MAX_ACTIVE_INPUTS
from lawsmith.tools.search.scaled_problem import ScaledProblem
from lawsmith.tools.search.target_transforms import IDENTITY, TargetTransform, list_transforms

# Restart islands cycle through these kinds.
SUMS_ONLY, UNTRANSFORMED, FIRST_TRANSFORMED, SECOND_TRANSFORMED, KIND_COUNT = range(5)


@dataclass(frozen=True)
class RestartIsland:
    island: Island
    last_round: int  # after it, a new island replaces this one


def create_restart_island(
    scaled: ScaledProblem, seed: int, number: int, round_count: int, is_noisy: bool, disabled_components: int
) -> RestartIsland:
    """Return an empty restart island.

    Args:
        scaled: the problem.
        seed: the run's seed.
        number: how many restart islands the run has created before. With `seed`, it determines the island.
        round_count: how many rounds the run has completed.
        is_noisy: whether the data is noisy, which calls for more rows.
        disabled_components: a mask from `to_component_mask`.
    """
    # Not the stream of `seed` itself, from which a simulated table's first column may have been drawn.
    rng, (cycle, kind) = np.random.default_rng(derive_rng_state(seed, number)), divmod(number, KIND_COUNT)
    is_fully_constrained = _is_fully_constrained(scaled, number)
    transform = IDENTITY
    if not is_fully_constrained and not disabled_components & TARGET_TRANSFORMS:
        transform = _select_transform(list_transforms(scaled), cycle, kind)
    is_sums_only = not disabled_components & PAIR_SELECTION and (
        kind == SUMS_ONLY or (kind == FIRST_TRANSFORMED and transform == IDENTITY)
    )

    sort_keys = rng.random(len(scaled.y))
    if rng.random() < hp.TYPICAL_ROWS_PROBABILITY:
        sort_keys = scaled.extremeness_scores + hp.TYPICAL_ROWS_JITTER * sort_keys
    rows = np.argsort(sort_keys)[: hp.SUBSAMPLE_ROWS * (int(rng.choice(hp.NOISY_ROW_FACTORS)) if is_noisy else 1)]
    downweight_small_targets = rng.random() < hp.DOWNWEIGHT_SMALL_TARGETS_PROBABILITY
    data = IslandData.from_transform(scaled, transform, rows, downweight_small_targets, is_fully_constrained)

    if is_sums_only:
        max_complexity = hp.SUMS_RESTART_COMPLEXITY
    else:  # log-uniform
        max_complexity = int(hp.MIN_RESTART_COMPLEXITY * (MAX_COMPLEXITY / hp.MIN_RESTART_COMPLEXITY) ** rng.random())
    if is_fully_constrained:
        guesses = get_island_constraints(scaled, is_fully_constrained).initial_guesses
        max_complexity = min(max_complexity + min(map(len, guesses), default=0), MAX_COMPLEXITY)
    lifetime = hp.RESTART_LIFETIME_UNIT * _compute_luby_term(cycle + 1)
    return RestartIsland(Island.from_data(data, max_complexity, is_sums_only), round_count + lifetime)


def _select_transform(transforms: list[TargetTransform], cycle: int, kind: int) -> TargetTransform:
    if kind >= FIRST_TRANSFORMED:
        return transforms[(2 * cycle + kind - FIRST_TRANSFORMED) % len(transforms)]
    return transforms[cycle // 4 % len(transforms)] if kind == SUMS_ONLY and cycle % 4 == 3 else IDENTITY


def _is_fully_constrained(scaled: ScaledProblem, number: int) -> bool:
    """Constrain one island in three, since the path to a law may violate the constraints, or two with a template."""
    constraints = scaled.sample.constraints
    if constraints is None or not constraints.restricts_search_path:
        return False
    return number % 3 != 0 if constraints.template else number % 3 == 1


def _compute_luby_term(index: int) -> int:
    """Return term `index` of 1, 1, 2, 1, 1, 2, 4, ..., the near-optimal restart schedule for an unknown run time."""
    power = 1 << (index + 1).bit_length() - 1
    return power // 2 if index + 1 == power else _compute_luby_term(index - power + 1)


def create_initial_guesses(scaled: ScaledProblem) -> list[Tape]:
    """Return a constant, and the power law that fits the logarithms of `scaled`."""
    rows, columns = scaled.y != 0, np.intersect1d(np.flatnonzero(scaled.is_positive), scaled.screened_inputs)
    logarithms = np.log(scaled.inputs[columns][:, rows])
    design = np.vstack([logarithms, np.ones(rows.sum())]).T
    exponents = np.linalg.lstsq(design, np.log(np.abs(scaled.y[rows])))[0][:-1]
    strongest = np.argsort(-np.abs(exponents) * np.abs(logarithms).sum(axis=1))[:MAX_ACTIVE_INPUTS]
    factors = tuple(Factor(INPUT, int(columns[k]), float(exponents[k]), True) for k in strongest)
    return [encode_tape((Term(1.0, (), True),)), encode_tape((Term(1.0, factors, True),))]
