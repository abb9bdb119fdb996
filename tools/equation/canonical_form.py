"""The algebra of equations. Every constructor returns canonical form.

An expression is a sorted list of terms, and a term has a sorted list of factors. Both are immutable linked lists of
cells in a heap, so a modified expression shares its unchanged cells. A list is represented by its first cell's index.
"""

import math

import numba
import numpy as np

from lawsmith.tools.equation.elementary import to_bits
from lawsmith.tools.equation.operators import (
    ABS,
    BRACKET,
    COS,
    COSH,
    EXP,
    INPUT,
    KIND_COST,
    KIND_DEGREE,
    KIND_PARITY,
    LOG,
    RAMP,
    SIN,
    TERM,
)
from lawsmith.tools.equation.tape import MAX_INPUTS, MAX_NODES, TAPE_TYPE
from lawsmith.tools.runtime.jit import Struct, Tape, entry_kernel, kernel

NIL = 0  # the empty list: the sum 0, or the product 1
TERM_COST = 2
FREE_EXPONENT_COST = 3
EXPONENT_DENOMINATOR = 720720  # fixed exponents snap to fractions with this denominator, so that 1/3 + 2/3 is 1
MAX_EXP_SHIFT = 200  # exp(u + c) becomes exp(c) * exp(u) only for |c| below it, so that neither factor overflows

CELL = np.dtype(
    [
        ("value", "f8"),  # a term's coefficient or a factor's exponent
        ("kind", "i8"),
        ("index", "i8"),
        ("child", "i8"),  # a term's factors, or a factor's argument
        ("next", "i8"),
        # These four describe the whole list that starts at this cell.
        ("structure_hash", "i8"),  # ignores fitted values
        ("value_hash", "i8"),
        ("complexity", "i8"),
        ("node_count", "i8"),
        ("free", "?"),
    ],
    align=True,
)
MAX_CELLS = 2 * MAX_NODES**2
HEAP = np.dtype(
    [
        ("top", "i8"),  # the last allocated cell; lowering it frees the cells above
        # While `replacement` is not NIL, `read_tape` substitutes that expression for the input `replaced_input`.
        ("replaced_input", "i8"),
        ("replacement", "i8"),
        ("is_nonnegative", "u1", MAX_INPUTS),
        ("cells", CELL, MAX_CELLS),
    ],
    align=True,
)


@kernel
def combine_hashes(first: int, second: int) -> int:
    mixed = (first + 0x2545F491) * 0x5851F42D4C957F2D ^ second
    return (mixed ^ (mixed >> 31)) * 0x2545F4914F6CDD1D


@kernel
def is_integer(x: float) -> bool:
    return bool(x == np.floor(x))


@kernel
def compute_exponent_cost(exponent: float) -> int:
    """Return the complexity of a fixed `exponent`. An unusual one costs as much as a fitted one."""
    magnitude = abs(exponent)
    if magnitude == 0 or magnitude == 1:
        return int(magnitude)
    return 2 if magnitude <= 4 and is_integer(2 * magnitude) else FREE_EXPONENT_COST


@kernel
def allocate_cell(heap: Struct, kind: int, index: int, value: float, free: bool, child: int, tail: int) -> int:
    """Return the list of a new cell followed by the list `tail`."""
    if heap.top + 1 >= MAX_CELLS:
        raise MemoryError
    heap.top += 1
    cell, inner, rest = heap.cells[heap.top], heap.cells[child], heap.cells[tail]
    cell.kind, cell.index, cell.value, cell.free, cell.child, cell.next = kind, index, value, free, child, tail
    bits = to_bits(value)
    own_hash = combine_hashes(kind + 32 * index if kind < 32 else -kind, 0 if free else bits)
    cell.structure_hash = combine_hashes(combine_hashes(own_hash, inner.structure_hash), rest.structure_hash)
    cell.value_hash = combine_hashes(combine_hashes(bits, inner.value_hash), rest.value_hash)
    if kind == TERM:
        own_cost = TERM_COST
    else:
        own_cost = KIND_COST[kind] + (FREE_EXPONENT_COST if free else compute_exponent_cost(value))
    cell.complexity = own_cost + inner.complexity + rest.complexity
    cell.node_count = 1 + inner.node_count + rest.node_count
    return int(heap.top)


@kernel
def prepend_head(heap: Struct, source: int, tail: int) -> int:
    """Return the first element of the list `source`, followed by the list `tail`."""
    head = heap.cells[source]
    if head.next == tail:
        return source
    return allocate_cell(heap, head.kind, head.index, head.value, head.free, head.child, tail)


@kernel
def remove_cell(heap: Struct, elements: int, cell: int) -> int:
    """Return the list `elements` without `cell`, which must be in it."""
    if elements == cell:
        return int(heap.cells[cell].next)
    return prepend_head(heap, elements, remove_cell(heap, heap.cells[elements].next, cell))


@kernel
def make_term(heap: Struct, coefficient: float, free: bool, factors: int) -> int:
    return NIL if coefficient == 0 else allocate_cell(heap, TERM, 0, coefficient, free, factors, NIL)


@kernel
def make_leaf(heap: Struct, kind: int, index: int) -> int:
    return make_term(heap, 1.0, False, allocate_cell(heap, kind, index, 1.0, False, NIL, NIL))


@kernel
def compare_heads(heap: Struct, left: int, right: int) -> int:
    """Order the heads of two lists, ignoring their coefficients or exponents. Return -1, 1, or 0 if they merge."""
    left_head, right_head = heap.cells[left], heap.cells[right]
    if left_head.kind != right_head.kind:
        return -1 if left_head.kind < right_head.kind else 1
    if left_head.index != right_head.index:
        return -1 if left_head.index < right_head.index else 1
    if left_head.kind == EXP:
        return 0
    left_child, right_child = heap.cells[left_head.child], heap.cells[right_head.child]
    if left_child.structure_hash != right_child.structure_hash:
        return -1 if left_child.structure_hash < right_child.structure_hash else 1
    if left_child.value_hash != right_child.value_hash:
        return -1 if left_child.value_hash < right_child.value_hash else 1
    return 0


@kernel
def add_sums(heap: Struct, left: int, right: int) -> int:
    if left == NIL or right == NIL:
        return left + right
    left_term, right_term, order = heap.cells[left], heap.cells[right], compare_heads(heap, left, right)
    tail = add_sums(heap, left_term.next if order <= 0 else left, right_term.next if order >= 0 else right)
    if order != 0:
        return prepend_head(heap, left if order < 0 else right, tail)
    coefficient = left_term.value + right_term.value
    if coefficient == 0:
        return tail
    return allocate_cell(heap, TERM, 0, coefficient, left_term.free | right_term.free, left_term.child, tail)


@kernel
def scale_sum(heap: Struct, expression: int, multiplier: float, free: bool) -> int:
    """Multiply each coefficient of `expression` by `multiplier`. With `free`, they all become fitted."""
    if expression == NIL or multiplier == 0:
        return NIL
    term = heap.cells[expression]
    tail = scale_sum(heap, term.next, multiplier, free)
    return allocate_cell(heap, TERM, 0, term.value * multiplier, term.free | free, term.child, tail)


@kernel
def snap_exponent(exponent: float, free: bool) -> float:
    nearest = float(np.rint(exponent * EXPONENT_DENOMINATOR)) / EXPONENT_DENOMINATOR
    return nearest if not free and abs(exponent - nearest) < 1e-14 else exponent


@kernel
def merge_factors(heap: Struct, left: int, right: int) -> int:
    """Return the product of the factor lists `left` and `right`."""
    if left == NIL or right == NIL:
        return left + right
    left_factor, right_factor, order = heap.cells[left], heap.cells[right], compare_heads(heap, left, right)
    tail = merge_factors(heap, left_factor.next if order <= 0 else left, right_factor.next if order >= 0 else right)
    if order != 0:
        return prepend_head(heap, left if order < 0 else right, tail)
    if left_factor.kind == EXP:
        argument = add_sums(heap, left_factor.child, right_factor.child)
        return tail if argument == NIL else allocate_cell(heap, EXP, 0, 1.0, False, argument, tail)
    free = left_factor.free | right_factor.free
    exponent = snap_exponent(left_factor.value + right_factor.value, free)
    if exponent == 0 and not free:
        return tail
    return allocate_cell(heap, left_factor.kind, left_factor.index, exponent, free, left_factor.child, tail)


@kernel
def as_term(heap: Struct, expression: int) -> int:
    """Return `expression` as a single term, putting a sum of several terms in a bracket."""
    if heap.cells[expression].next == NIL:
        return expression
    return make_term(heap, 1.0, False, allocate_cell(heap, BRACKET, 0, 1.0, False, expression, NIL))


@kernel
def is_single_factor(heap: Struct, factors: int, kind: int) -> bool:
    """Return True if `factors` is exactly one factor of `kind`, with a fixed exponent of 1."""
    factor = heap.cells[factors]
    return bool(factor.kind == kind and factor.next == NIL and factor.value == 1 and not factor.free)


@kernel
def from_factors(heap: Struct, coefficient: float, free: bool, factors: int) -> int:
    """Return `coefficient` times `factors`. A single bracket is expanded."""
    if is_single_factor(heap, factors, BRACKET):
        return scale_sum(heap, heap.cells[factors].child, coefficient, free)
    return make_term(heap, coefficient, free, factors)


@kernel
def multiply_sums(heap: Struct, left: int, right: int) -> int:
    left_term, right_term = heap.cells[as_term(heap, left)], heap.cells[as_term(heap, right)]
    factors = merge_factors(heap, left_term.child, right_term.child)
    return from_factors(heap, left_term.value * right_term.value, left_term.free | right_term.free, factors)


@kernel
def is_nonnegative_base(heap: Struct, factor: int) -> bool:
    """Return True if the base of `factor` is at least 0 wherever the factor is defined."""
    cell = heap.cells[factor]
    if cell.kind == EXP or cell.kind == ABS or cell.kind == COSH or cell.kind == RAMP:
        return True
    return bool(cell.free or not is_integer(cell.value) or (cell.kind == INPUT and heap.is_nonnegative[cell.index]))


@kernel
def raise_factor(heap: Struct, factor: int, exponent: float, free: bool) -> int:
    cell = heap.cells[factor]
    if cell.kind == EXP:
        return allocate_cell(heap, EXP, 0, 1.0, False, scale_sum(heap, cell.child, exponent, free), NIL)
    combined = snap_exponent(cell.value * exponent, cell.free | free)
    return allocate_cell(heap, cell.kind, cell.index, combined, cell.free | free, cell.child, NIL)


@kernel
def raise_to_power(heap: Struct, expression: int, exponent: float, free: bool) -> int:
    """Return expression**exponent, distributing the exponent over the factors where that is valid."""
    if not free and (exponent == 1 or exponent == 0):
        return expression if exponent == 1 else make_term(heap, 1.0, False, NIL)
    term = heap.cells[as_term(heap, expression)]
    is_integer_power = is_integer(exponent) and not free
    # A fitted exponent over several factors is a single constant, so it stays outside their bracket.
    is_shared = free and heap.cells[term.child].next != NIL
    distributed, grouped, factor = NIL, NIL, term.child
    while factor != NIL:
        if is_integer_power or (is_nonnegative_base(heap, factor) and not is_shared):
            distributed = merge_factors(heap, distributed, raise_factor(heap, factor, exponent, free))
        else:
            grouped = merge_factors(heap, grouped, prepend_head(heap, factor, NIL))
        factor = heap.cells[factor].next
    if grouped == NIL and (is_integer_power or term.value >= 0 or distributed == NIL):
        return from_factors(heap, term.value**exponent, term.free, distributed)
    if term.value > 0 and heap.cells[grouped].next == NIL and heap.cells[grouped].value % 2 == 1:
        grouped = raise_factor(heap, grouped, exponent, free)
    elif grouped == NIL:
        return make_term(heap, 1.0, False, allocate_cell(heap, BRACKET, 0, exponent, free, expression, NIL))
    else:
        base = from_factors(heap, math.copysign(1.0, term.value), term.free, grouped)
        grouped = allocate_cell(heap, BRACKET, 0, exponent, free, base, NIL)
    return from_factors(heap, abs(term.value) ** exponent, term.free, merge_factors(heap, distributed, grouped))


@kernel
def apply_exp(heap: Struct, argument: int) -> int:
    """Return exp(argument), with the constant term and the logarithms moved outside the exponential."""
    outside, inside = make_term(heap, 1.0, False, NIL), NIL
    while argument != NIL:
        term = heap.cells[argument]
        if term.child == NIL and abs(term.value) < MAX_EXP_SHIFT:
            outside = scale_sum(heap, outside, math.exp(term.value), term.free)
        elif is_single_factor(heap, term.child, LOG):
            power = raise_to_power(heap, heap.cells[term.child].child, term.value, term.free)
            outside = multiply_sums(heap, outside, power)
        else:
            inside = add_sums(heap, inside, prepend_head(heap, argument, NIL))
        argument = term.next
    if inside == NIL:
        return outside
    exponential = make_term(heap, 1.0, False, allocate_cell(heap, EXP, 0, 1.0, False, inside, NIL))
    return multiply_sums(heap, outside, exponential)


@kernel
def apply_function(heap: Struct, kind: int, argument: int) -> int:
    """Return the operator `kind` applied to `argument`."""
    if kind == BRACKET or (KIND_DEGREE[kind] >= 0 and argument == NIL):
        return argument
    if kind == EXP:
        return apply_exp(heap, argument)
    term, coefficient = heap.cells[argument], 1.0
    if kind == LOG and term.next == NIL and term.value > 0 and is_single_factor(heap, term.child, EXP):
        return add_sums(heap, heap.cells[term.child].child, make_term(heap, math.log(term.value), term.free, NIL))
    if kind == ABS and term.next == NIL:
        coefficient = abs(term.value)
        if term.child == NIL or (heap.cells[term.child].next == NIL and is_nonnegative_base(heap, term.child)):
            return make_term(heap, coefficient, term.free, term.child)
        argument = make_term(heap, 1.0, term.free, term.child)
    phase = argument
    while phase != NIL and heap.cells[phase].child != NIL:
        phase = heap.cells[phase].next
    if (kind == SIN or kind == COS) and heap.cells[phase].free and term.next != NIL:
        # Reduce a fitted phase to [-pi/4, pi/4], so that a sine and a shifted cosine have one canonical form.
        quarter_turns = np.rint(heap.cells[phase].value / (math.pi / 2))
        argument = add_sums(heap, argument, make_term(heap, -quarter_turns * (math.pi / 2), True, NIL))
        quarter_turns = (quarter_turns + (kind == COS)) % 4
        kind, coefficient = COS if quarter_turns % 2 == 1 else SIN, -1.0 if quarter_turns >= 2 else 1.0
    if KIND_PARITY[kind] != 0 and heap.cells[argument].value < 0:
        argument, coefficient = scale_sum(heap, argument, -1.0, False), coefficient * KIND_PARITY[kind]
    return make_term(heap, coefficient, False, allocate_cell(heap, kind, 0, 1.0, False, argument, NIL))


@kernel
def read_tape(heap: Struct, tape: Tape, root: int, free: bool) -> int:
    """Return the canonical sum under the node `root` of `tape`. With `free`, all its coefficients become fitted."""
    total, term = NIL, root + 1
    while term < tape[root].end:
        coefficient, is_fitted, factors, factor = tape[term].value, free | (tape[term].free != 0), NIL, term + 1
        while factor < tape[term].end:
            node = tape[factor]
            if node.kind < BRACKET:
                base = make_leaf(heap, node.kind, node.index)
            else:
                base = apply_function(heap, node.kind, read_tape(heap, tape, factor, free))
            if node.kind == INPUT and node.index == heap.replaced_input and heap.replacement != NIL:
                base = heap.replacement
            power = heap.cells[as_term(heap, raise_to_power(heap, base, node.value, node.free != 0))]
            coefficient, is_fitted = coefficient * power.value, is_fitted | power.free
            factors = merge_factors(heap, factors, power.child)
            factor = node.end
        total = add_sums(heap, total, from_factors(heap, coefficient, is_fitted, factors))
        term = factor
    return total


@kernel
def write_list(heap: Struct, elements: int, tape: Tape, position: int) -> int:
    """Write the list `elements` to `tape` from `position` on, and return the position after it."""
    while elements != NIL:
        cell, node = heap.cells[elements], tape[position]
        node.kind, node.index, node.value, node.free = cell.kind, cell.index, cell.value, cell.free
        position = position + 1 if cell.child == NIL else write_list(heap, cell.child, tape, position + 1)
        node.end, elements = position, cell.next
    return position


@kernel
def write_tape(heap: Struct, expression: int, tape: Tape) -> bool:
    """Flatten `expression` to `tape`. Return False if the tape is too short."""
    if heap.cells[expression].node_count >= len(tape):
        return False
    root = tape[0]
    root.kind, root.index, root.value, root.free = BRACKET, 0, 1.0, 0
    root.end = write_list(heap, expression, tape, 1)
    return True


@entry_kernel(numba.from_dtype(HEAP)[::1], TAPE_TYPE, TAPE_TYPE)
def canonicalize_tape(heaps: Struct, source: Tape, out: Tape) -> tuple[int, int, int]:
    """Write the canonical form of `source` to `out`.

    Returns:
        Its node count (0 if `out` is too short), its complexity and its structure hash.
    """
    heap = heaps[0]
    heap.top = 0
    expression = read_tape(heap, source, 0, False)
    node_count = out[0].end if write_tape(heap, expression, out) else 0
    return node_count, heap.cells[expression].complexity, heap.cells[expression].structure_hash
