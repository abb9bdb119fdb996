"""Guess laws that are a power of a distance or of a vector's length, where several inputs have one dimension.

The search seldom finds these, since no single term of the sum of squares improves the fit. But the squared distance is
linear in those terms, so linear regression finds them.
"""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.dimensions import is_dimensionless
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, parse

SAMPLE_ROW_COUNT = 512
MIN_COORDINATE_COUNT = 3
MAX_COORDINATE_COUNT = 9
SQUARED_DISTANCE_EXPONENTS = (1.0, -1.0, 0.5, -0.5, -1.5)
MAX_UNEXPLAINED_VARIANCE = 0.02  # as a fraction of the target's
MIN_TERM_Z_SCORE = 5.0
MIN_RESIDUAL_VARIANCE = 1e-20  # below this it is rounding error


def guess_distance_laws(vectors: Mapping[str, Array], problem: Problem) -> Iterator[Equation]:
    """Yield each product of inputs times a power of a sum of a**2 and (a - b)**2 that explains the target.

    Args:
        vectors: the dimension vector of each input that has a unit.
        problem: the data.
    """
    sample = problem.sample_rows(SAMPLE_ROW_COUNT, 0)
    coordinate_sets = (
        tuple(other for other in vectors if is_dimensionless(vector - vectors[other]))
        for vector in vectors.values()
        if not is_dimensionless(vector)
    )
    for coordinates in dict.fromkeys(coordinate_sets):
        has_enough_rows = len(coordinates) ** 2 + len(sample.inputs) < sample.rows
        is_applicable = MIN_COORDINATE_COUNT <= len(coordinates) <= MAX_COORDINATE_COUNT and sample.y.all()
        if has_enough_rows and is_applicable and (law := _fit_distance_law(coordinates, sample)):
            yield law


def _fit_distance_law(coordinates: tuple[str, ...], problem: Problem) -> Equation | None:
    differences = (f"({a} - {b})" for a, b in itertools.combinations(coordinates, 2))
    square_texts = [f"{text}**2" for text in (*coordinates, *differences)]
    squares = np.column_stack([parse(text, problem.variables)(problem.inputs) for text in square_texts])
    if not 0 < squares.max() < np.inf:
        return None
    with np.errstate(all="ignore"):
        prefactor = _fit_prefactor(coordinates, squares, problem)
        quotient = np.abs(problem.y / prefactor(problem.inputs))
        fits = {
            exponent: _select_square_terms(squares, (quotient / np.median(quotient)) ** (1 / exponent))
            for exponent in SQUARED_DISTANCE_EXPONENTS
        }
    best_exponent = min(fits, key=lambda exponent: fits[exponent][0])
    unexplained_variance, coefficients = fits[best_exponent]
    if not (unexplained_variance < MAX_UNEXPLAINED_VARIANCE and 1 < len(coefficients) <= len(coordinates)):
        return None
    squared_distance = " + ".join(f"{value!r}*{square_texts[index]}" for index, value in coefficients.items())
    scale = float(np.median(quotient) * np.sign(problem.y[0]))
    return scale * prefactor * parse(f"({squared_distance})**{best_exponent}", problem.variables)


def _fit_prefactor(coordinates: tuple[str, ...], squares: Array, problem: Problem) -> Equation:
    """Return the product of the other inputs, each to the nearest half-integer power; `squares` are covariates."""
    names = [name for name, column in problem.inputs.items() if name not in coordinates and column.min() > 0]
    logarithms = [np.log(problem.inputs[name]) for name in names]
    design = np.column_stack([*logarithms, np.ones(problem.rows), squares / squares.max()])
    exponents = np.rint(2 * np.linalg.lstsq(design, np.log(np.abs(problem.y)))[0][: len(names)]) / 2
    factors = (f"{name}**{exponent}" for name, exponent in zip(names, exponents.tolist(), strict=True) if exponent)
    return parse("*".join(["1", *factors]), problem.variables)


def _select_square_terms(squares: Array, y: Array) -> tuple[float, dict[int, float]]:
    """Return the fraction of the variance of `y` that `squares` leave, and each significant column's coefficient."""
    scale = squares.max()
    design = squares / scale / y[:, None]  # so that the errors are relative
    if not (np.isfinite(design).all() and y.std()):
        return np.inf, {}
    pseudoinverse = np.linalg.pinv(design)
    coefficients = pseudoinverse.sum(axis=1)
    variance = max(float(np.mean((design @ coefficients - 1) ** 2)), MIN_RESIDUAL_VARIANCE)
    standard_errors = np.sqrt(variance) * np.linalg.norm(pseudoinverse, axis=1)
    significant = np.flatnonzero(np.abs(coefficients) > MIN_TERM_Z_SCORE * standard_errors)
    return variance / float(np.log(y).var()), {int(index): float(coefficients[index] / scale) for index in significant}
