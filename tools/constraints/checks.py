"""Kernels that check an equation against the constraints: allowed operators, dimensions, template and shape."""

import numba
import numpy as np

from lawsmith.tools.equation.canonical_form import is_integer
from lawsmith.tools.equation.operators import (
    BRACKET,
    COS,
    EXP,
    INPUT,
    KIND_COUNT,
    KIND_DEGREE,
    LOG,
    NAMED,
    SIN,
    SQRT,
    TERM,
    WHERE,
    get_argument_index,
)
from lawsmith.tools.equation.tape import MAX_INPUTS, MAX_NODES, NODE, TAPE_TYPE
from lawsmith.tools.runtime.jit import KernelArray, Struct, Tape, entry_kernel, kernel

# An operator mask has one bit for each function kind (SQRT for a half-integer exponent), and these four. SINUSOID is a
# sine or cosine with a phase, which can be written as either function.
ADDITION, DIVISION, POWER, SINUSOID = range(KIND_COUNT, KIND_COUNT + 4)
IS_EXPLICIT = KIND_COUNT + 4  # set in the forbidden mask of any list of operators, which also enables optional ones
EXPONENT_OPERATORS = 1 << SQRT | 1 << DIVISION | 1 << POWER

ANY_DIMENSION = np.inf  # of a column whose unit is unknown
DIMENSION_TOLERANCE = 1e-9
MONOTONICITY_TOLERANCE = 1e-12  # a relative decrease below it is rounding error
MAX_PATTERN_NODES = 48
MAX_PLACEHOLDERS = 8

CONSTRAINT_CHECK = np.dtype(
    [
        ("forbidden_operators", "i8"),
        # A dimension is encoded as one number: its exponents, weighted by rationally independent constants.
        ("has_dimensions", "i8"),
        ("target_dimension", "f8"),
        ("input_dimensions", "f8", MAX_INPUTS),
        # The shape probes are pairs of points, each ordered so that a monotonic law increases, then the fixed points.
        ("pair_count", "i8"),
        ("point_count", "i8"),
        ("is_positive", "i8"),
        ("is_monotonic", "i8"),
        ("pattern", NODE, MAX_PATTERN_NODES),  # the template's tape, in which each named constant is a placeholder
        ("input_placeholders", "u1", MAX_INPUTS),  # for each input, a mask of the placeholders that may use it
        # Outputs of `matches_pattern`, for each node of the equation.
        ("matched_node", "u1", MAX_NODES),  # its node in the pattern, or 0
        ("node_placeholders", "u1", MAX_NODES),  # a mask of the placeholders that can contain it
    ],
    align=True,
)


@kernel
def find_operators(tape: Tape) -> int:
    """Return the operator mask of `tape`."""
    mask = 0
    for position in range(tape[0].end):
        node = tape[position]
        if node.kind == TERM:
            continue
        term_count, has_offset, term = 0, False, position + 1
        while term < node.end:
            term_count, has_offset, term = term_count + 1, has_offset or tape[term].end == term + 1, tape[term].end
        if term_count > 1:
            mask |= 1 << ADDITION
        if node.kind > BRACKET:
            mask |= 1 << (SINUSOID if has_offset and (node.kind == SIN or node.kind == COS) else node.kind)
        if node.free or not is_integer(node.value):
            mask |= 1 << (SQRT if is_integer(2 * node.value) and not node.free else POWER)
        if node.value < 0:
            mask |= 1 << DIVISION
        for inner in range(position + 1, node.end if node.kind == EXP else 0):
            if tape[inner].kind == LOG:  # exp(b*log(a)) is printed as a**b
                mask |= 1 << POWER
    return mask


@kernel
def compute_dimension(check: Struct, tape: Tape, root: int) -> float:
    """Return the dimension of the sum under the node `root`, with dimensionless coefficients. NaN if inconsistent."""
    sum_dimension, condition_dimension, term = ANY_DIMENSION, ANY_DIMENSION, root + 1
    while term < tape[root].end:
        term_dimension, factor = 0.0, term + 1
        while factor < tape[term].end:
            node = tape[factor]
            base = check.input_dimensions[node.index] if node.kind == INPUT else compute_dimension(check, tape, factor)
            if base == ANY_DIMENSION:
                term_dimension += ANY_DIMENSION if abs(KIND_DEGREE[node.kind]) > 0 else 0.0
            elif not abs(base) < DIMENSION_TOLERANCE:
                term_dimension += np.nan if node.free else base * KIND_DEGREE[node.kind] * node.value
            factor = node.end
        if tape[root].kind == WHERE and get_argument_index(tape, term) == 0:
            expected = condition_dimension = (
                term_dimension if condition_dimension == ANY_DIMENSION else condition_dimension
            )
        else:
            expected = sum_dimension = term_dimension if sum_dimension == ANY_DIMENSION else sum_dimension
        if term_dimension != ANY_DIMENSION and not abs(term_dimension - expected) < DIMENSION_TOLERANCE:
            return np.nan
        term = factor
    return sum_dimension


@kernel
def has_target_dimension(check: Struct, tape: Tape) -> bool:
    actual, expected = compute_dimension(check, tape, 0), check.target_dimension
    return bool(abs(actual - expected) < DIMENSION_TOLERANCE or actual + expected == ANY_DIMENSION)


@kernel
def get_placeholder_bit(pattern: Tape, node: int) -> int:
    """Return the mask bit of the placeholder at `node`, a factor or a term of that factor alone. Otherwise return 0."""
    if pattern[node].kind == TERM and pattern[node].end == node + 2 and pattern[node + 1].value == 1:
        node += 1
    return int(1 << pattern[node].index if pattern[node].kind == NAMED else 0)


@kernel
def is_compatible_node(expected: Struct, actual: Struct, has_placeholder: bool) -> bool:
    """Compare two nodes, ignoring their children. A placeholder beside an input can absorb a change of its exponent."""
    are_sinusoids = (expected.kind == SIN or expected.kind == COS) and (actual.kind == SIN or actual.kind == COS)
    if (expected.kind != actual.kind and not are_sinusoids) or expected.index != actual.index:
        return False
    has_same_exponent = expected.free or (expected.value == actual.value and not actual.free)
    return bool(actual.kind == TERM or has_same_exponent or (actual.kind == INPUT and has_placeholder))


@kernel
def matches_pattern(check: Struct, tape: Tape, pattern_node: int, node: int, placeholders: int) -> bool:
    """Return True if each child of `pattern_node` matches a child of `node`, and placeholders can contain the rest.

    `placeholders` is the mask of those in the product around an exponential, since exp(a)*exp(b) becomes exp(a + b).
    """
    pattern, unmatched, has_offset, expected = check.pattern, 0, False, pattern_node + 1
    while expected < pattern[pattern_node].end:
        placeholders |= get_placeholder_bit(pattern, expected)
        unmatched |= 0 if get_placeholder_bit(pattern, expected) else 1 << expected
        has_offset |= pattern[expected].end == expected + 1
        expected = pattern[expected].end
    if pattern[pattern_node].kind != tape[node].kind and not has_offset:  # only a phase turns a sine into a cosine
        return False
    for is_second_pass in range(2):  # children that no placeholder can contain are matched first
        child = node + 1
        while child < tape[node].end:
            containers = placeholders
            for inner in range(child, tape[child].end):
                containers &= check.input_placeholders[tape[inner].index] if tape[inner].kind == INPUT else placeholders
            if (containers != 0) == (is_second_pass == 1):
                match, expected = 0, pattern_node + 1
                while expected < pattern[pattern_node].end and not match:
                    inherited = placeholders if pattern[expected].kind == EXP else 0
                    if (
                        unmatched >> expected & 1
                        and is_compatible_node(pattern[expected], tape[child], containers != 0)
                        and matches_pattern(check, tape, expected, child, inherited)
                    ):
                        match = expected
                    expected = pattern[expected].end
                if not match and not containers:
                    return False
                unmatched &= ~(1 << match)
                check.matched_node[child], check.node_placeholders[child] = match, containers
            child = tape[child].end
    return unmatched == 0


@kernel
def has_valid_structure(check: Struct, tape: Tape) -> bool:
    """Check the dimensions and the template, which do not depend on the fitted values."""
    if check.has_dimensions and not has_target_dimension(check, tape):
        return False
    return not check.pattern[0].end or matches_pattern(check, tape, 0, 0, 0)


@kernel
def has_valid_shape(check: Struct, probe_values: KernelArray) -> bool:
    """Check `probe_values`: the equation at the probe pairs, then its errors at the fixed points, in tolerances."""
    for pair in range(check.pair_count):
        low, high = probe_values[2 * pair], probe_values[2 * pair + 1]
        if check.is_positive and (low < 0 or high < 0):
            return False
        if check.is_monotonic and high < low - MONOTONICITY_TOLERANCE * abs(low):
            return False
    meets_points = True
    for point in range(check.point_count):
        meets_points &= abs(probe_values[2 * check.pair_count + point]) <= 1
    return meets_points


@kernel
def uses_allowed_operators(check: Struct, tape: Tape, ignored_operators: int) -> bool:
    return not check.forbidden_operators or not find_operators(tape) & check.forbidden_operators & ~ignored_operators


@entry_kernel(numba.from_dtype(CONSTRAINT_CHECK)[::1], TAPE_TYPE, numba.float64[::1])
def check_constraints(checks: Struct, tape: Tape, probe_values: KernelArray) -> bool:
    """Return True if `tape`, with its `probe_values`, satisfies every constraint of the one record in `checks`."""
    check = checks[0]
    return (
        uses_allowed_operators(check, tape, 0)
        and has_valid_structure(check, tape)
        and has_valid_shape(check, probe_values)
    )
