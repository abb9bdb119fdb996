"""A population as named arrays, for checkpoints.

Archives are stored as the kernels' own memory, so only the same source code can read the arrays back. They are mostly
zeros, and compress well. No array has an object or record dtype, so `np.savez` stores them without pickle.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation.tape import NODE
from lawsmith.tools.runtime.jit import Tape
from lawsmith.tools.search.island import Island
from lawsmith.tools.search.island_data import IslandData
from lawsmith.tools.search.kernels.archive import ARCHIVE
from lawsmith.tools.search.population import EpochParameters, Population
from lawsmith.tools.search.restarts import RestartIsland
from lawsmith.tools.search.scaled_problem import ScaledProblem
from lawsmith.tools.search.target_transforms import TargetTransform

Arrays = Mapping[str, NDArray[Any]]

SCALAR_FIELDS = (
    "disabled_components",
    "round_count",
    "fit_count",
    "restart_count",
    "task_count",
    "task_count_at_improvement",
    "best_description_length",
    "is_noisy",
)


def to_arrays(population: Population) -> dict[str, NDArray[Any]]:
    """Return all of `population` except its problem."""
    values: dict[str, Any] = {name: getattr(population, name) for name in SCALAR_FIELDS}
    values["seed"] = str(population.seed)  # it can exceed 64 bits
    values |= _encode_scaled_problem("problem", population.scaled_problem)
    values |= _encode_island("main", population.main_island)
    values |= _encode_island("subsample", population.subsample_island)
    values |= _encode_tapes("main_emigrants", population.main_emigrants)
    values["restart.last_rounds"] = [restart.last_round for restart in population.restart_islands]
    for index, restart in enumerate(population.restart_islands):
        values |= _encode_island(f"restart.{index}", restart.island)
    if population.unweighted_island is not None:
        values |= _encode_island("unweighted", population.unweighted_island)
    if population.estimated_noise_scale is not None:
        values["estimated_noise_scale"] = population.estimated_noise_scale
    if (parameters := population.pipelined_parameters) is not None:
        values |= _encode_scaled_problem("pipelined", parameters.scaled_problem)
        values |= _encode_tapes("pipelined.snippets", parameters.snippets)
        values["pipelined.snippet_keys"] = parameters.snippet_keys
        values["pipelined.max_complexity"] = parameters.max_complexity
        values["pipelined.budget_factor"] = parameters.budget_factor
    return {name: np.asarray(value) for name, value in values.items()}


def from_arrays(arrays: Arrays, problem: Problem) -> Population:
    """Return the population that `to_arrays` converted to `arrays`. `problem` is the one that it was created for.

    Raises:
        ValueError: if an array is missing or has the wrong shape.
    """
    try:
        return _decode_population(arrays, problem)
    except (KeyError, IndexError) as error:
        raise ValueError(f"the arrays are not a population of this problem: {error}") from error


def _decode_population(arrays: Arrays, problem: Problem) -> Population:
    seed = int(arrays["seed"].item())
    initial = ScaledProblem(problem, seed)
    population = Population(
        scaled_problem=_decode_scaled_problem(arrays, "problem", initial),
        seed=seed,
        main_island=_decode_island(arrays, "main"),
        subsample_island=_decode_island(arrays, "subsample"),
        unweighted_island=_decode_island(arrays, "unweighted") if "unweighted.archive" in arrays else None,
        restart_islands=tuple(
            RestartIsland(_decode_island(arrays, f"restart.{index}"), last_round)
            for index, last_round in enumerate(arrays["restart.last_rounds"].tolist())
        ),
        main_emigrants=_decode_tapes(arrays, "main_emigrants"),
        estimated_noise_scale=arrays.get("estimated_noise_scale"),
        **{name: arrays[name].item() for name in SCALAR_FIELDS},
    )
    if "pipelined.budget_factor" not in arrays:
        return population
    parameters = EpochParameters(
        _decode_scaled_problem(arrays, "pipelined", initial),
        _decode_tapes(arrays, "pipelined.snippets"),
        tuple(arrays["pipelined.snippet_keys"].tolist()),
        arrays["pipelined.max_complexity"].item(),
        arrays["pipelined.budget_factor"].item(),
    )
    return replace(population, pipelined_parameters=parameters)


def _encode_scaled_problem(prefix: str, scaled: ScaledProblem) -> dict[str, Any]:
    """Return what adaptation has changed. The problem and the seed determine the rest."""
    return {f"{prefix}.outlier_mask": scaled.outlier_mask, f"{prefix}.screened_inputs": scaled.screened_inputs}


def _decode_scaled_problem(arrays: Arrays, prefix: str, initial: ScaledProblem) -> ScaledProblem:
    outlier_mask = arrays[f"{prefix}.outlier_mask"].reshape(initial.outlier_mask.shape)
    return initial.with_outliers(outlier_mask).with_screened_inputs(tuple(arrays[f"{prefix}.screened_inputs"].tolist()))


def _encode_island(prefix: str, island: Island) -> dict[str, Any]:
    data = island.data
    return {
        f"{prefix}.archive": np.frombuffer(island.archive, np.uint8),
        f"{prefix}.registers": data.registers,
        f"{prefix}.settings": [
            *data.transform,
            data.row_count,
            data.loss_tolerance,
            data.is_fully_constrained,
            island.is_sums_only,
        ],
    }


def _decode_island(arrays: Arrays, prefix: str) -> Island:
    settings = arrays[f"{prefix}.settings"].tolist()
    kind, inverse, exponent, scale, row_count, loss_tolerance, is_fully_constrained, is_sums_only = settings
    transform = TargetTransform(int(kind), int(inverse), exponent, scale)
    registers = arrays[f"{prefix}.registers"]
    data = IslandData(transform, registers, int(row_count), loss_tolerance, bool(is_fully_constrained))
    return Island(data, arrays[f"{prefix}.archive"].view(ARCHIVE)[0], bool(is_sums_only))


def _encode_tapes(prefix: str, tapes: Sequence[Tape]) -> dict[str, Any]:
    nodes = np.frombuffer(b"".join(tape.tobytes() for tape in tapes), np.uint8)
    return {f"{prefix}.nodes": nodes, f"{prefix}.ends": np.cumsum([len(tape) for tape in tapes], dtype=np.int64)}


def _decode_tapes(arrays: Arrays, prefix: str) -> tuple[Tape, ...]:
    return tuple(np.split(arrays[f"{prefix}.nodes"].view(NODE), arrays[f"{prefix}.ends"])[:-1])
