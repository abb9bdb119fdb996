"""Dimensional analysis: the products of quantities that have a given dimension, or none."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.units import Unit

ZERO_TOLERANCE = 1e-9
MAX_PRODUCT_SIZE = 6  # quantities
MAX_SUBSET_COUNT = 2000  # that are tried for one dimension
MAX_GROUP_EXPONENT = 6
MAX_EXPONENT_DENOMINATOR = 4  # a group's exponents become integers when multiplied by at most this
EXPONENT_GRID = 5040  # exponents are rounded to multiples of its inverse, which includes all simple fractions


def compute_dimension_vectors(units: Mapping[str, Unit], known_units: Sequence[Unit] = ()) -> dict[str, Array]:
    """Return the exponents of the base dimensions in each of `units`, orthogonal to those of `known_units`.

    Powers of known constants can supply any dimension in their span, so that component is no constraint.
    """
    all_units = [*units.values(), *known_units]
    bases = sorted({base for unit in all_units for base in unit.dimension})
    matrix = np.array([[unit.dimension.get(base, 0) for base in bases] for unit in all_units], float)
    vectors, known_vectors = matrix[: len(units)], matrix[len(units) :]
    if known_vectors.size:
        vectors = np.round(vectors - vectors @ np.linalg.pinv(known_vectors) @ known_vectors, 14)
    return dict(zip(units, vectors, strict=True))


def encode_dimension(vector: Array) -> float:
    """Return `vector` as one number. No weight is a rational multiple of another, so the encoding is injective."""
    return float(vector @ np.exp(np.arange(len(vector)) / 5))


def find_products(dimension: Array, vectors: Mapping[str, Array]) -> Iterator[dict[str, float]]:
    """Yield the exponents of each product of the quantities in `vectors` that has `dimension`, shortest first."""
    if is_dimensionless(dimension):
        yield {}
        return
    names = [name for name, vector in vectors.items() if not is_dimensionless(vector)]
    subsets = (subset for size in range(1, MAX_PRODUCT_SIZE + 1) for subset in itertools.combinations(names, size))
    for subset in itertools.islice(subsets, MAX_SUBSET_COUNT):
        matrix = np.array([vectors[name] for name in subset]).T
        exponents, _, rank, _ = np.linalg.lstsq(matrix, dimension, rcond=ZERO_TOLERANCE)
        is_solution = rank == len(subset) and is_dimensionless(matrix @ exponents - dimension)
        if is_solution and np.abs(exponents).min() > ZERO_TOLERANCE:
            yield dict(zip(subset, (np.rint(exponents * EXPONENT_GRID) / EXPONENT_GRID).tolist(), strict=True))


def find_dimensionless_groups(vectors: Mapping[str, Array], max_count: int) -> list[dict[str, float]]:
    """Return the integer exponents of the `max_count` shortest distinct dimensionless products of `vectors`."""
    groups = []
    preceding: dict[str, Array] = {}
    for name, vector in vectors.items():
        for others in itertools.islice(find_products(-vector, preceding), 0 if is_dimensionless(vector) else max_count):
            exponents = _scale_to_integers(np.array([1.0, *others.values()]))
            if exponents is not None and np.abs(exponents).max() <= MAX_GROUP_EXPONENT:
                groups.append(dict(zip((name, *others), exponents.tolist(), strict=True)))
        preceding[name] = vector
    return sorted(groups, key=lambda group: (len(group), sum(map(abs, group.values()))))[:max_count]


def is_dimensionless(vector: Array) -> bool:
    """Return whether every exponent in `vector` is zero."""
    return bool((np.abs(vector) < ZERO_TOLERANCE).all())


def _scale_to_integers(exponents: Array) -> Array | None:
    multiples = (multiplier * exponents for multiplier in range(1, MAX_EXPONENT_DENOMINATOR + 1))
    return next((np.rint(multiple) for multiple in multiples if np.allclose(multiple, np.rint(multiple))), None)
