"""Simplify a fitted candidate: drop insignificant terms, round exponents, and move common powers across brackets."""

import numpy as np

from lawsmith.tools.equation.canonical_form import (
    NIL,
    add_sums,
    allocate_cell,
    as_term,
    compute_exponent_cost,
    from_factors,
    is_integer,
    merge_factors,
)
from lawsmith.tools.equation.operators import ABS, BRACKET, INPUT
from lawsmith.tools.fitting.registers import compute_dot
from lawsmith.tools.runtime.jit import Struct, kernel
from lawsmith.tools.search.kernels.workspace import get_registers, make_call, make_variable

FRACTION_TOLERANCE = 1e-5  # an exponent this near a multiple of 1/12 is that fraction
DIVISION_TIE_BREAK = 0.01  # among forms of equal complexity, prefer the one with fewer divisions inside its bracket


@kernel
def round_exponent(exponent: float, tolerance: float) -> float:
    """Round `exponent` to an integer within `tolerance`, or a half-integer within half of it. Otherwise return NaN."""
    integer, half, twelfth = np.rint(exponent), np.rint(2 * exponent) / 2, np.rint(12 * exponent) / 12
    if abs(exponent - twelfth) < FRACTION_TOLERANCE:
        return float(twelfth)
    if abs(exponent - integer) <= tolerance:
        return float(integer)
    return float(half) if abs(exponent - half) <= tolerance / 2 else np.nan


@kernel
def get_input_exponent(heap: Struct, factors: int, index: int) -> float:
    """Return the exponent of the input `index` in the list `factors`: 0 if it is absent, and NaN if it is fitted."""
    while heap.cells[factors].kind == INPUT:
        if heap.cells[factors].index == index:
            return np.nan if heap.cells[factors].free else float(heap.cells[factors].value)
        factors = heap.cells[factors].next
    return 0.0


@kernel
def distribute_term(heap: Struct, terms: int, multiplier: int) -> int:
    """Multiply each of `terms` by the first term of `multiplier`."""
    total = NIL
    while terms != NIL:
        term, other = heap.cells[terms], heap.cells[multiplier]
        product = from_factors(heap, term.value * other.value, True, merge_factors(heap, term.child, other.child))
        total, terms = add_sums(heap, total, product), term.next
    return total


@kernel
def compute_shift_cost(heap: Struct, terms: int, index: int, shift: float, outer_exponent: float) -> float:
    """Return the exponent cost of the input `index`, with `shift` subtracted in `terms`. NaN if one is fitted."""
    cost = float(compute_exponent_cost(outer_exponent))
    while terms != NIL:
        exponent = get_input_exponent(heap, heap.cells[terms].child, index) - shift
        cost += compute_exponent_cost(exponent) + DIVISION_TIE_BREAK * (exponent < 0) + 0 * exponent
        terms = heap.cells[terms].next
    return cost + 0 * outer_exponent  # multiplying by 0 propagates NaN


@kernel
def find_best_shift(heap: Struct, terms: int, index: int, outer_exponent: float, bracket_exponent: float) -> float:
    """Return the power of the input `index` to move out of the bracket of `terms` that minimizes the complexity."""
    best_shift, best_cost, term = 0.0, compute_shift_cost(heap, terms, index, 0.0, outer_exponent), terms
    while term != NIL and (heap.is_nonnegative[index] or is_integer(bracket_exponent)):
        shift = get_input_exponent(heap, heap.cells[term].child, index)
        cost = compute_shift_cost(heap, terms, index, shift, outer_exponent + shift * bracket_exponent)
        if cost < best_cost:
            best_shift, best_cost = shift, cost
        term = heap.cells[term].next
    return best_shift


@kernel
def simplify_sum(workspace: Struct, root: int, min_effect: float, tolerance: float) -> int:
    """Return the simplified sum under the node `root` of the candidate, whose Jacobian must be in the registers.

    A term is dropped if its effect's sum of squares is below `min_effect`. Exponents are rounded within `tolerance`.
    """
    heap, tape, program, total, term = workspace.heap, workspace.candidate, workspace.program, NIL, root + 1
    has_template = workspace.check.pattern[0].end != 0  # its form must be preserved
    while term < tape[root].end:
        coefficient, factors, factor = tape[term].value, NIL, term + 1
        if program.is_fitted[term]:
            column = get_registers(workspace)[program.jacobian[term]]
            if coefficient**2 * compute_dot(column, column) < min_effect:
                coefficient = 0.0
        while factor < tape[term].end and coefficient:
            node = tape[factor]
            exponent = round_exponent(node.value, tolerance) if node.free else node.value
            free = np.isnan(exponent)
            exponent = node.value if free else exponent
            if node.kind == INPUT:
                power = allocate_cell(heap, INPUT, node.index, exponent, free, NIL, NIL) if exponent else NIL
                factors = merge_factors(heap, factors, power)
            else:
                argument = simplify_sum(workspace, factor, min_effect, tolerance)
                kind = BRACKET if node.kind == ABS and not free and exponent % 2 == 0 else node.kind
                can_shift = kind == BRACKET and not free and not has_template
                for inner in range(factor + 1, node.end if can_shift else 0):
                    index = tape[inner].index
                    if tape[inner].kind == INPUT:
                        outer_exponent = get_input_exponent(heap, factors, index)
                        shift = find_best_shift(heap, argument, index, outer_exponent, exponent)
                        if shift:
                            argument = distribute_term(heap, argument, make_variable(heap, index, -shift))
                            moved = heap.cells[make_variable(heap, index, shift * exponent)].child
                            factors = merge_factors(heap, factors, moved)
                rebuilt = heap.cells[as_term(heap, make_call(heap, kind, argument, exponent, free))]
                coefficient, factors = coefficient * rebuilt.value, merge_factors(heap, factors, rebuilt.child)
            factor = node.end
        total, term = add_sums(heap, total, from_factors(heap, coefficient, True, factors)), tape[term].end
    return total
