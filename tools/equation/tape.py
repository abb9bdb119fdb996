"""An equation's tree, as nested tuples for Python and as a flat tape in prefix order for the kernels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numba
import numpy as np

from lawsmith.tools.equation.operators import ARGUMENT_MARKERS, BRACKET, TERM
from lawsmith.tools.runtime.jit import Tape

MAX_NODES = 400
MAX_INPUTS = 1000

# Node 0 is a bracket around the whole sum.
NODE = np.dtype(
    [
        ("value", "f8"),  # a term's coefficient or a factor's exponent
        ("kind", "i2"),
        ("index", "i2"),  # of the input or named constant
        ("end", "i2"),  # the index of the first node after this node's subtree
        ("free", "i2"),  # whether `value` is fitted
    ],
    align=True,
)
TAPE_TYPE = numba.from_dtype(NODE)[::1]


class Factor(NamedTuple):
    """An input, a named constant, a bracket or a function, raised to a power."""

    kind: int
    index: int = 0  # type: ignore[assignment]  # of the input or named constant
    exponent: float = 1.0
    free: bool = False  # whether the exponent is fitted
    argument: "Terms" = ()


class Term(NamedTuple):
    coefficient: float
    factors: tuple[Factor, ...] = ()
    free: bool = False  # whether the coefficient is fitted


Terms: TypeAlias = tuple[Term, ...]
Node: TypeAlias = tuple[float, int, int, int, int]


def encode_tape(terms: Terms, trailing_nodes: Sequence[Node] = ()) -> Tape:
    """Return the tape of the sum `terms`, followed by `trailing_nodes`, which are not part of the tree."""
    nodes: list[Node] = []

    def write_factor(factor: Factor) -> None:
        factor_index = len(nodes)
        nodes.append((0.0, 0, 0, 0, 0))
        for term in factor.argument:
            term_index = len(nodes)
            nodes.append((0.0, 0, 0, 0, 0))
            for inner in term.factors:
                write_factor(inner)
            nodes[term_index] = (term.coefficient, TERM, 0, len(nodes), term.free)
        nodes[factor_index] = (factor.exponent, factor.kind, factor.index, len(nodes), factor.free)

    write_factor(Factor(BRACKET, argument=terms))
    return np.array([*nodes, *trailing_nodes], NODE)


def decode_tape(tape: Tape) -> Terms:
    """Return the sum that `tape` encodes."""
    nodes: list[Node] = tape.tolist()

    def read_sum(position: int, end: int) -> Terms:
        terms = []
        while position < end:
            coefficient, _, _, term_end, is_fitted = nodes[position]
            factors, position = [], position + 1
            while position < term_end:
                exponent, kind, index, factor_end, free = nodes[position]
                argument = read_sum(position + 1, factor_end) if position + 1 < factor_end else ()
                factors.append(Factor(kind, index, exponent, free != 0, argument))
                position = factor_end
            terms.append(Term(coefficient, tuple(factors), is_fitted != 0))
        return tuple(terms)

    return read_sum(1, nodes[0][3])


def split_arguments(terms: Terms) -> tuple[Terms, Terms, Terms]:
    """Return the three arguments that the sum `terms` of a ternary function holds, without their markers."""
    arguments: tuple[list[Term], ...] = ([], [], [])
    for term in terms:
        markers = [factor.kind for factor in term.factors if factor.kind in ARGUMENT_MARKERS]
        factors = tuple(factor for factor in term.factors if factor.kind not in ARGUMENT_MARKERS)
        arguments[1 + ARGUMENT_MARKERS.index(markers[0]) if markers else 0].append(term._replace(factors=factors))
    first, second, third = map(tuple, arguments)
    return first, second, third


def walk_terms(terms: Terms) -> Iterator[Term]:
    """Yield every term of `terms` at every depth, in pre-order."""
    for term in terms:
        yield term
        for factor in term.factors:
            if factor.argument:
                yield from walk_terms(factor.argument)
