"""Evaluate an equation that has its target on both sides, y = g(x, y), by solving it numerically."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.fitting.roots import find_roots

GRID_POINT_COUNT = 17
MAX_BLOCK_ROWS = 4096  # solved at once, which bounds the memory of the grid


class ImplicitTarget(NamedTuple):
    """The target's name and measured range. Of several solutions, the lowest in that range is taken."""

    name: str
    low: float
    high: float


def find_implicit_target(target: str, ranges: Mapping[str, tuple[float, float]]) -> ImplicitTarget | None:
    """Return `target` with its range if it is among the `ranges` of an equation's variables, and otherwise None."""
    return ImplicitTarget(target, *ranges[target]) if target in ranges else None


def predict_target(equation: Equation, columns: Mapping[str, Any], implicit: ImplicitTarget | None) -> Array:
    """Return `equation` at `columns`, or with an `implicit` target its solution there, which is NaN if it has none."""
    if implicit is None:
        return equation(columns)
    others = {name: value for name, value in columns.items() if name != implicit.name}
    shape = np.broadcast_shapes(*map(np.shape, columns.values()))
    flat = {name: np.broadcast_to(value, shape).ravel() for name, value in others.items()}
    solutions = np.empty(int(np.prod(shape)))
    for start in range(0, len(solutions), MAX_BLOCK_ROWS):
        rows = slice(start, start + MAX_BLOCK_ROWS)
        block = {name: column[rows] for name, column in flat.items()}
        solutions[rows] = _solve_block(equation, block, implicit, len(solutions[rows]))
    return solutions.reshape(shape)


def predict_with_jacobian(
    equation: Equation, columns: Mapping[str, Any], names: Sequence[str], implicit: ImplicitTarget | None
) -> tuple[Array, Array]:
    """Return `predict_target` of `equation`, `columns` and `implicit`, and its Jacobian by `names`, as (name, row)."""
    if implicit is None:
        return evaluate_with_jacobian(equation, columns, names)
    solution = predict_target(equation, columns, implicit)
    _, jacobian = evaluate_with_jacobian(equation, {**columns, implicit.name: solution}, [*names, implicit.name])
    with np.errstate(all="ignore"):
        return solution, np.nan_to_num(jacobian[:-1] / (1 - jacobian[-1]), posinf=0.0, neginf=0.0)


def _solve_block(equation: Equation, columns: Mapping[str, Array], implicit: ImplicitTarget, row_count: int) -> Array:
    def compute_imbalance(y: Array) -> Array:
        return y - equation({**columns, implicit.name: y})

    return find_roots(compute_imbalance, implicit.low, implicit.high, row_count, GRID_POINT_COUNT).values
