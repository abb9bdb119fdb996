"""Build the probe rows at which the sign, monotonicity and required points of a law are checked."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.constraints import ShapeConstraints, ShapeProbes
from lawsmith.tools.constraints.spec import ConstraintSpec
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.registers import VECTOR_LANES

COARSE_PAIR_COUNT = 128
FINE_PAIR_COUNT = 2048
REFIT_PAIR_COUNT = 512  # checked for every group
BOUNDARY_FRACTION = 0.2  # of the probes, at each end of an input's range, where a shape is most often violated
MAX_POINT_COUNT = 8
POINT_COPY_COUNT = VECTOR_LANES // MAX_POINT_COUNT  # a point that omits inputs takes them from so many rows
POINT_TOLERANCE = 3e-4  # relative to the point's value, or to the target's standard deviation if that is larger


def build_shape_constraints(spec: ConstraintSpec, symbols: SymbolTable) -> ShapeConstraints | None:
    """Return the shape in `spec` over the searched columns of `symbols`, or None if it gives no shape."""
    problem, target = symbols.problem, symbols.target
    monotonic = [(name, 1) for name in spec.increasing] + [(name, -1) for name in spec.decreasing]
    if not (monotonic or spec.positive or spec.points):
        return None
    _validate_shape(spec, problem)
    rng = np.random.default_rng(0)
    points = _complete_points(spec.points, problem, rng)
    tolerances = target.scale * POINT_TOLERANCE * np.maximum(np.abs(points.y), problem.y.std())
    directions = monotonic or ([(name, 1) for name in problem.inputs] if spec.positive else [])

    def build_probes(pair_count: int) -> ShapeProbes:
        blocks = [_sample_pairs(problem, name, sign, pair_count // len(directions), rng) for name, sign in directions]
        inputs = {name: np.concatenate([block[name] for block in (*blocks, points.inputs)]) for name in problem.inputs}
        row_count = sum(len(block[name]) for block, (name, _) in zip(blocks, directions, strict=True))
        y = target.convert_values(np.append(np.zeros(row_count), points.y))
        weights = np.append(np.ones(row_count), 1 / tolerances)
        return ShapeProbes(symbols.compute_searched_columns(inputs), y, weights, row_count // 2)

    return ShapeConstraints(
        spec.positive, bool(monotonic), build_probes(COARSE_PAIR_COUNT), build_probes(FINE_PAIR_COUNT)
    )


def build_column_shape(spec: ConstraintSpec, problem: Problem) -> ShapeConstraints | None:
    """Return the sign and the monotonicity in `spec` over the user's own columns of `problem`, for later refits."""
    monotonic = [(name, 1) for name in spec.increasing] + [(name, -1) for name in spec.decreasing]
    if not (directions := monotonic or [(name, 1) for name in problem.inputs if spec.positive]):
        return None
    _validate_shape(spec, problem)
    rng, pair_count = np.random.default_rng(0), REFIT_PAIR_COUNT // len(directions)
    blocks = [_sample_pairs(problem, name, sign, pair_count, rng) for name, sign in directions]
    inputs = {name: np.concatenate([block[name] for block in blocks]) for name in problem.inputs}
    row_count = len(inputs[directions[0][0]])
    probes = ShapeProbes(inputs, np.zeros(row_count), np.ones(row_count), row_count // 2)
    return ShapeConstraints(spec.positive, bool(monotonic), probes, probes)


def _sample_pairs(
    problem: Problem, varied_input: str, direction: int, pair_count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Return pairs of rows whose small steps cover the range of `varied_input`, with the other inputs random."""
    pair_count = max(pair_count, 2)
    column = problem.inputs[varied_input]
    uniform_grid = np.linspace(column.min(), column.max(), pair_count // 2 + 2)[1:-1]
    edges = np.sort([*uniform_grid, *np.quantile(column, np.linspace(0, 1, pair_count - pair_count // 2 + 1))])
    draws = rng.random((len(problem.inputs), pair_count))
    levels = np.clip((draws - BOUNDARY_FRACTION) / (1 - 2 * BOUNDARY_FRACTION), 0, 1)
    pairs = {
        name: np.quantile(values, level).repeat(2)
        for (name, values), level in zip(problem.inputs.items(), levels, strict=True)
    }
    return pairs | {varied_input: np.column_stack([edges[:-1], edges[1:]])[:, ::direction].ravel()}


def _complete_points(points: Sequence[Mapping[str, float]], problem: Problem, rng: np.random.Generator) -> Problem:
    """Return `points` as rows, with each omitted input taken from random rows of `problem`."""
    rows = [
        {name: column[row] for name, column in problem.inputs.items()} | dict(point)
        for point in points
        for row in rng.permutation(problem.rows)[: 1 if point.keys() >= problem.inputs.keys() else POINT_COPY_COUNT]
    ]
    columns = {name: np.array([row[name] for row in rows], float) for name in (*problem.inputs, problem.target)}
    y = columns.pop(problem.target)
    return Problem(columns, y)


def _validate_shape(spec: ConstraintSpec, problem: Problem) -> None:
    point_inputs = (name for point in spec.points for name in point if name != problem.target)
    for name in (*spec.increasing, *spec.decreasing, *point_inputs):
        if name not in problem.inputs:
            raise InputError(f"A shape constraint names {name}, but the inputs are {', '.join(problem.inputs)}.")
    if conflicting := set(spec.increasing) & set(spec.decreasing):
        raise InputError(f"The law cannot be both increasing and decreasing in {min(conflicting)}.")
    if len(spec.points) > MAX_POINT_COUNT:
        raise InputError(f"There are {len(spec.points)} points and the limit is {MAX_POINT_COUNT}.")
    for point in spec.points:
        if problem.target not in point or len(point) < 2 or not all(map(math.isfinite, point.values())):
            raise InputError(
                "A point needs a finite value for the target and for at least one input, "
                f"as in {problem.variables[0]}=0,{problem.target}=1."
            )
        if spec.positive and (value := point[problem.target]) < 0:
            raise InputError(f"The law cannot be positive and pass through {problem.target} = {value:g}.")
