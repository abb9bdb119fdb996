"""Derive from the columns' units the dimensional constraint, dimensionless groups and initial guesses of a search."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.checks import ANY_DIMENSION
from lawsmith.tools.constraints.constraints import Constraints
from lawsmith.tools.constraints.dimensions import (
    compute_dimension_vectors,
    encode_dimension,
    find_dimensionless_groups,
    find_products,
    is_dimensionless,
)
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.preparation.distance_laws import guess_distance_laws
from lawsmith.tools.preparation.initial_guesses import build_product

MAX_PRODUCT_GUESS_COUNT = 6  # products of inputs that have the target's dimension
MAX_GROUP_COUNT = 24  # dimensionless products, and also pairs of inputs of one dimension
MAX_GROUPS_PER_DIFFERENCE = 2


def apply_dimensional_analysis(
    constraints: Constraints, symbols: SymbolTable, problem: Problem
) -> tuple[Constraints, list[Equation]]:
    """Return `constraints` with what the units imply, and the initial guesses that they suggest.

    Args:
        constraints: the constraints so far.
        symbols: supplies the units, and receives a note on columns that have none.
        problem: over the searched columns.

    Raises:
        InputError: if the constants must be dimensionless, and the units cannot balance.
    """
    if not symbols.units:
        if symbols.has_strict_units:
            raise InputError(
                "Dimensionless constants need units. Give them in the headers, as in T [K], or with --units."
            )
        return constraints, []
    units, names = symbols.effective_units, (*problem.inputs, problem.target)
    known_units = [units[name] for name in symbols.known_constants if name in units and symbols.has_strict_units]
    vectors = compute_dimension_vectors({name: units[name] for name in names if name in units}, known_units)
    target_vector = vectors.pop(problem.target, None)

    products: list[dict[str, float]] = []
    groups: list[Equation] = []
    distance_laws: list[Equation] = []
    for subset in _split_by_temperature_interpretation(vectors, symbols):
        if target_vector is not None:
            products += itertools.islice(find_products(target_vector, subset), MAX_PRODUCT_GUESS_COUNT)
        groups += [group for group in _build_dimensionless_groups(subset, problem) if group not in groups]
        distance_laws += guess_distance_laws(subset, problem)
    constraints = replace(constraints, dimensionless_groups=tuple(groups))

    if symbols.has_strict_units:
        products += [{name: 1.0} for name in problem.inputs if name not in vectors]
        if target_vector is not None and not products:
            raise InputError(
                f"No product of the inputs has the unit of {problem.target}, {units[problem.target]}, so the "
                "constants cannot be pure numbers. Give the missing quantity, as in --constant 'g=9.81 m/s^2'."
            )
        if unitless := [name for name in names if name not in {*symbols.units, *symbols.names_with_unknown_unit}]:
            symbols.notes.append(f"Took as pure numbers, since they have no unit: {', '.join(unitless)}.")
        constraints = replace(
            constraints,
            hides_known_constants=bool(symbols.known_constants),
            input_dimensions={name: encode_dimension(vector) for name, vector in vectors.items()},
            target_dimension=ANY_DIMENSION if target_vector is None else encode_dimension(target_vector),
        )
    guesses = [build_product(exponents, problem) for exponents in products if exponents]
    return constraints, list(dict.fromkeys([*guesses, *distance_laws]))


def _split_by_temperature_interpretation(vectors: Mapping[str, Array], symbols: SymbolTable) -> list[dict[str, Array]]:
    """Return the inputs with temperatures absolute, and with them as they are; no product should mix T_C and T_K."""
    pairs = [symbols.get_searched_names(name) for name in symbols.absolute_temperatures]
    exclusions = list(zip(*pairs, strict=True)) or [()]
    return [{name: vector for name, vector in vectors.items() if name not in excluded} for excluded in exclusions]


def _build_dimensionless_groups(vectors: Mapping[str, Array], problem: Problem) -> list[Equation]:
    """Inputs of one dimension are often subtracted, so this includes (a - b)**2, and t*(a - b) beside t*a."""

    def has_same_dimension(a: str, b: str) -> bool:
        return is_dimensionless(vectors[a] - vectors[b])

    groups = find_dimensionless_groups(vectors, MAX_GROUP_COUNT)
    equations = [build_product(group, problem) for group in groups]
    pairs = (pair for pair in itertools.combinations(vectors, 2) if has_same_dimension(*pair))
    for a, b in itertools.islice(pairs, MAX_GROUP_COUNT):
        difference = build_product({a: 1.0}, problem) - build_product({b: 1.0}, problem)
        containing = [group for group in groups if [name for name in group if has_same_dimension(a, name)] == [a]]
        equations.append(difference * difference)
        equations += [
            build_product(group, problem).substitute({a: difference})
            for group in containing[:MAX_GROUPS_PER_DIFFERENCE]
        ]
    return equations
