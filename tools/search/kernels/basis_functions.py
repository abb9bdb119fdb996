"""Basis functions: the factors that residual corrections are built from, each with its values in the basis matrix."""

import math

import numpy as np

from lawsmith.tools.constraints.checks import POWER, uses_allowed_operators
from lawsmith.tools.equation.canonical_form import (
    NIL,
    add_sums,
    as_term,
    from_factors,
    make_term,
    multiply_sums,
    prepend_head,
    raise_to_power,
    read_tape,
    scale_sum,
)
from lawsmith.tools.equation.operators import ABS, BRACKET, CBRT, COS, INPUT, LOG, SIGN, SIN
from lawsmith.tools.fitting.frequency_scan import find_dominant_frequency
from lawsmith.tools.fitting.registers import compute_dot
from lawsmith.tools.runtime.jit import Struct, kernel
from lawsmith.tools.runtime.rng import draw_bernoulli, draw_integer, draw_uniform
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.ablations import DONOR_SUBEXPRESSIONS, FREQUENCY_SCAN
from lawsmith.tools.search.kernels.archive import MEMBERS_PER_COMPLEXITY
from lawsmith.tools.search.kernels.function_forms import (
    draw_dimensionless_group,
    draw_input_power,
    draw_operand,
    draw_random_function,
    make_unscaled_input,
)
from lawsmith.tools.search.kernels.parent import draw_input, draw_term, multiply_rows
from lawsmith.tools.search.kernels.workspace import (
    EFFECT_ROWS,
    FUNCTION_ROWS,
    MAX_BASIS_FUNCTIONS,
    NO_SNIPPET,
    ORTHONORMAL_ROWS,
    SCRATCH_ROWS,
    SENSITIVITY_ROWS,
    evaluate_expression,
    get_basis_row,
    get_basis_rows,
    get_ones,
    is_enabled,
    is_number,
    make_call,
    make_function,
    make_number,
    make_variable,
)


@kernel
def add_basis_function(workspace: Struct, expression: int) -> bool:
    """Add `expression` without its coefficient. Return False if it is unusable, or the basis is full."""
    heap = workspace.heap
    if workspace.basis_count == MAX_BASIS_FUNCTIONS or is_number(heap, expression):
        return False
    factors = heap.cells[as_term(heap, expression)].child
    product = make_term(heap, 1.0, True, factors)
    values = evaluate_expression(workspace, product)
    if not uses_allowed_operators(workspace.check, workspace.scratch_tape, 1 << POWER):  # a fitted power may be rounded
        return False
    if not 1e-100 < compute_dot(values, values) < 1e100:
        return False
    multiply_rows(get_basis_row(workspace, FUNCTION_ROWS + workspace.basis_count), 1.0, values, get_ones(workspace))
    function = workspace.basis_functions[workspace.basis_count]
    function.expression, function.snippet = product, NO_SNIPPET
    function.is_compound = heap.cells[factors].kind != INPUT or heap.cells[factors].next != NIL
    workspace.basis_count += 1
    return True


@kernel
def add_sine_and_cosine(workspace: Struct, angle: int) -> None:
    add_basis_function(workspace, make_function(workspace.heap, SIN, angle))
    add_basis_function(workspace, make_function(workspace.heap, COS, angle))


@kernel
def add_input_functions(workspace: Struct, index: int) -> None:
    """Add the powers and functions of the input `index` that need no inner constant."""
    heap, variable = workspace.heap, make_variable(workspace.heap, index, 1.0)
    for exponent in (1.0, 2.0, 3.0, 0.5, -1.0, -2.0, -0.5):
        is_suitable = heap.is_nonnegative[index] or exponent >= 1 or exponent == -1
        if is_suitable and (exponent < 3 or workspace.active_count < 4):
            add_basis_function(workspace, make_variable(heap, index, exponent))
    if workspace.is_positive[index]:
        add_basis_function(workspace, make_function(heap, LOG, variable))
    elif not heap.is_nonnegative[index]:
        add_basis_function(workspace, make_function(heap, ABS, variable))
        add_basis_function(workspace, make_call(heap, ABS, variable, 0.4, True))
        if draw_bernoulli(workspace.rng, hp.RARE_FUNCTION_PROBABILITY):
            add_basis_function(workspace, make_function(heap, CBRT, variable))
            add_basis_function(workspace, make_function(heap, SIGN, variable))
    if heap.is_nonnegative[index] and workspace.check.forbidden_operators >> POWER & 1:  # otherwise it is a power
        add_basis_function(workspace, make_function(heap, CBRT, variable))
    if 0.1 < abs(workspace.input_scales[index]) < 1000:
        add_sine_and_cosine(workspace, make_unscaled_input(workspace, index))


@kernel
def add_angle_functions(workspace: Struct) -> None:
    """Add the sine and cosine of the product or difference of two random inputs in the user's units, as omega*t."""
    heap, first, second = workspace.heap, draw_input(workspace), draw_input(workspace)
    left, right = make_unscaled_input(workspace, first), make_unscaled_input(workspace, second)
    left_scale, right_scale = abs(workspace.input_scales[first]), abs(workspace.input_scales[second])
    if draw_bernoulli(workspace.rng, 0.5):
        angle, magnitude = multiply_sums(heap, left, right), left_scale * right_scale
    else:
        angle, magnitude = add_sums(heap, left, scale_sum(heap, right, -1.0, True)), max(left_scale, right_scale)
    if first != second and 0.3 < magnitude < 30:
        add_sine_and_cosine(workspace, angle)


@kernel
def add_squared_difference(workspace: Struct) -> None:
    """Add (x - y)**2 for two random inputs of similar magnitude. In a distance, neither x nor y helps alone."""
    heap, first, second = workspace.heap, draw_input(workspace), draw_input(workspace)
    ratio = workspace.input_scales[first] / workspace.input_scales[second]
    if first != second and 1 / hp.COORDINATE_SCALE_RATIO < ratio < hp.COORDINATE_SCALE_RATIO:
        difference = add_sums(
            heap, make_variable(heap, first, 1.0), scale_sum(heap, make_variable(heap, second, 1.0), -1 / ratio, True)
        )
        add_basis_function(workspace, make_call(heap, BRACKET, difference, 2.0, False))


@kernel
def add_compound_growth(workspace: Struct) -> None:
    """Add a random `draw_input_power` p, with 1 - p and its reciprocal, which occur in geometric series."""
    heap, power = workspace.heap, draw_input_power(workspace)
    if add_basis_function(workspace, power):
        complement = add_sums(heap, make_number(heap, 1.0), scale_sum(heap, power, -1.0, True))
        add_basis_function(workspace, complement)
        add_basis_function(workspace, make_call(heap, BRACKET, complement, -1.0, False))


@kernel
def add_snippets(workspace: Struct) -> None:
    """Add the library's snippets and some dimensionless groups."""
    for snippet in range(workspace.snippet_count):
        if add_basis_function(workspace, read_tape(workspace.heap, workspace.snippets[snippet], 0, True)):
            workspace.basis_functions[workspace.basis_count - 1].snippet = snippet
    for _ in range(min(2 * workspace.group_count, hp.MAX_GROUP_FUNCTIONS)):
        add_basis_function(workspace, draw_dimensionless_group(workspace))


@kernel
def add_subexpressions(workspace: Struct, terms: int, depth: int) -> None:
    """Add the compound factors of the sum `terms` and the products inside them, since laws often repeat a quantity."""
    heap, rng = workspace.heap, workspace.rng
    while terms != NIL:
        factors = heap.cells[terms].child
        if depth and heap.cells[factors].next != NIL:
            add_basis_function(workspace, prepend_head(heap, terms, NIL))
        while factors != NIL:
            cell = heap.cells[factors]
            if cell.kind != INPUT or cell.free:
                factor = from_factors(heap, 1.0, True, prepend_head(heap, factors, NIL))
                add_basis_function(workspace, factor)
                if draw_bernoulli(rng, 0.5):
                    add_basis_function(workspace, raise_to_power(heap, factor, -1.0, False))
                if cell.kind == SIN or cell.kind == COS:
                    add_basis_function(workspace, make_function(heap, SIN + COS - cell.kind, cell.child))
                    add_basis_function(workspace, make_call(heap, SIN + draw_integer(rng, 2), cell.child, 2.0, False))
                add_subexpressions(workspace, cell.child, depth + 1)
            factors = cell.next
        terms = heap.cells[terms].next


@kernel
def add_dominant_sinusoid(workspace: Struct) -> None:
    """Scan the residual's Fourier coefficients along a random operand, and add the sinusoid of the largest."""
    heap, rng, term = workspace.heap, workspace.rng, draw_term(workspace)
    operand = make_variable(heap, draw_input(workspace), 1.0) if draw_bernoulli(rng, 0.6) else draw_operand(workspace)
    rows, step_radians = get_basis_rows(workspace, SCRATCH_ROWS), 0.8 + 0.4 * draw_uniform(rng)
    weight = get_basis_row(workspace, (SENSITIVITY_ROWS if draw_bernoulli(rng, 0.5) else EFFECT_ROWS) + term)
    multiply_rows(rows[0], 1.0, get_basis_row(workspace, ORTHONORMAL_ROWS + workspace.rank), weight)
    values = evaluate_expression(workspace, operand)
    frequency, phase = find_dominant_frequency(values, step_radians, hp.SCANNED_FREQUENCIES, rows)
    workspace.program.work += 2 * hp.SCANNED_FREQUENCIES
    if frequency:
        operand = scale_sum(heap, operand, frequency, True)
        add_basis_function(workspace, make_function(heap, SIN, add_sums(heap, operand, make_number(heap, phase))))
        add_basis_function(workspace, make_function(heap, SIN if abs(math.tan(phase)) < 1 else COS, operand))


@kernel
def build_basis(workspace: Struct) -> None:
    """Replace the basis functions with a new random set for the current parent."""
    archive, rng = workspace.archive, workspace.rng
    workspace.basis_count = 0
    for k in range(workspace.active_count):
        add_input_functions(workspace, workspace.active_inputs[k])
    add_snippets(workspace)
    add_subexpressions(workspace, workspace.parent_expression, 0)
    for _ in range(hp.FREQUENCY_SCANS if is_enabled(workspace, FREQUENCY_SCAN) else 0):
        add_dominant_sinusoid(workspace)
    for _ in range(min(workspace.active_count - 1, hp.ANGLE_FUNCTIONS)):
        add_angle_functions(workspace)
    for _ in range(min(workspace.active_count - 1, hp.SQUARED_DIFFERENCES)):
        add_squared_difference(workspace)
    add_compound_growth(workspace)
    for _ in range(hp.RANDOM_FORMS):
        add_basis_function(workspace, draw_random_function(workspace))
    for _ in range(hp.DONOR_MEMBERS if is_enabled(workspace, DONOR_SUBEXPRESSIONS) else 0):
        complexity, slot = draw_integer(rng, archive.max_complexity + 1), draw_integer(rng, MEMBERS_PER_COMPLEXITY)
        if archive.loss[complexity, slot] < np.inf:
            add_subexpressions(workspace, read_tape(workspace.heap, archive.tapes[complexity, slot], 0, True), 0)
