"""For laws that are sums of simple terms: keep some of the parent's terms, and add the best pair of many columns.

On smooth data the columns are nearly collinear, so that neither term of the true pair scores well alone.
"""

import math

import numpy as np

from lawsmith.tools.equation.canonical_form import NIL, add_sums, multiply_sums, prepend_head, read_tape, scale_sum
from lawsmith.tools.equation.instructions import WEIGHT
from lawsmith.tools.equation.operators import ABS, BRACKET, EXP, LOG
from lawsmith.tools.fitting.levenberg_marquardt import prepare_program
from lawsmith.tools.fitting.registers import compute_dot
from lawsmith.tools.runtime.jit import KernelArray, Struct, kernel, reduction_kernel
from lawsmith.tools.runtime.rng import draw_bernoulli, draw_integer, draw_sign
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.basis_functions import (
    add_basis_function,
    add_dominant_sinusoid,
    add_input_functions,
    add_snippets,
    add_subexpressions,
)
from lawsmith.tools.search.kernels.evaluate import evaluate_candidate, fit_candidate
from lawsmith.tools.search.kernels.function_forms import COMMON_FORM_COUNT, NEAR_ONE, make_unscaled_input, scale_operand
from lawsmith.tools.search.kernels.parent import add_row, build_orthonormal_basis, draw_input, multiply_rows
from lawsmith.tools.search.kernels.workspace import (
    COLUMN_ROWS,
    FUNCTION_ROWS,
    MAX_COLUMNS,
    NO_SNIPPET,
    ORTHONORMAL_ROWS,
    get_basis_row,
    get_basis_rows,
    get_ones,
    get_registers,
    make_call,
    make_function,
    make_number,
    make_variable,
    substitute_input,
)

SPAN_TOLERANCE = 1e-20  # a column that retains less of its sum of squares after projection is spanned by the kept terms
MIN_PAIR_LOSS = 1e-13  # keeps rounding error from making two equal columns look like an exact pair


@kernel
def apply_common_form(workspace: Struct, operand: int, keeps_scale: bool) -> int:
    form = workspace.forms[draw_integer(workspace.rng, COMMON_FORM_COUNT)]
    operand = operand if keeps_scale else scale_operand(workspace, operand, form.scaling)
    return NIL if operand == NIL else substitute_input(workspace.heap, form.tape, 0, operand)


@kernel
def add_random_functions(workspace: Struct, count: int, is_nested: bool) -> None:
    """Add `count` common forms of an input or, if `is_nested`, of a power or a form of an input."""
    heap, rng = workspace.heap, workspace.rng
    for _ in range(count):
        index = draw_input(workspace)
        keeps_scale = 0.1 < abs(workspace.input_scales[index]) < 30 and draw_bernoulli(rng, 0.8 if is_nested else 0.2)
        operand = make_unscaled_input(workspace, index)
        if not heap.is_nonnegative[index] and draw_bernoulli(rng, 0.5):
            operand = make_function(heap, ABS, operand)
        if not is_nested and workspace.is_positive[index] and draw_bernoulli(rng, 0.08):  # x**y
            logarithm = make_function(heap, LOG, operand)
            operand = multiply_sums(heap, logarithm, make_variable(heap, draw_input(workspace), 1.0))
            operand = scale_sum(heap, scale_operand(workspace, operand, NEAR_ONE), draw_sign(rng), True)
            add_basis_function(workspace, make_function(heap, EXP, operand))
            continue
        if is_nested and draw_bernoulli(rng, 0.5):
            operand = apply_common_form(workspace, operand, keeps_scale)
        elif is_nested:
            operand = make_call(heap, BRACKET, operand, (0.5, 0.5, 2.0, 4.0)[draw_integer(rng, 4)], False)
        add_basis_function(workspace, apply_common_form(workspace, operand, keeps_scale))


@kernel
def build_columns(workspace: Struct) -> int:
    """List every basis function, and products of the simple ones with an input, as columns. Return their number."""
    heap, functions = workspace.heap, workspace.basis_functions
    functions[0].expression, functions[0].snippet, workspace.basis_count = make_number(heap, 1.0), NO_SNIPPET, 1
    multiply_rows(get_basis_row(workspace, FUNCTION_ROWS), 1.0, get_ones(workspace), get_ones(workspace))
    for k in range(workspace.active_count):
        add_basis_function(workspace, make_variable(heap, workspace.active_inputs[k], 1.0))
    add_basis_function(workspace, make_variable(heap, draw_input(workspace), 2.0))
    multiplier_count = workspace.basis_count
    for k in range(workspace.active_count):
        index = workspace.active_inputs[k]
        add_input_functions(workspace, index)
        if heap.is_nonnegative[index]:
            add_basis_function(workspace, make_call(heap, BRACKET, make_variable(heap, index, 1.0), 0.3, True))
    add_subexpressions(workspace, workspace.parent_expression, 0)
    add_dominant_sinusoid(workspace)
    add_random_functions(workspace, hp.SIMPLE_RANDOM_FUNCTIONS, False)
    simple_count = workspace.basis_count
    add_snippets(workspace)
    add_random_functions(workspace, hp.NESTED_RANDOM_FUNCTIONS, True)
    count, product_probability = 0, (MAX_COLUMNS - workspace.basis_count) / (simple_count * multiplier_count)
    for multiplier in range(multiplier_count):
        for function in range(multiplier, simple_count if multiplier else workspace.basis_count):
            if count < MAX_COLUMNS and (not multiplier or draw_bernoulli(workspace.rng, product_probability)):
                column = workspace.columns[count]
                column.basis_function, column.multiplier = function, multiplier
                column.complexity = heap.cells[functions[function].expression].complexity + (multiplier > 0)
                count += 1
    return count


@reduction_kernel
def compute_cosines(cosines: KernelArray, rows: KernelArray, index: int) -> None:
    """Write the dot products of the unit row `index` with the earlier `rows` to `cosines`, and up to three more."""
    row = rows[index]
    for k in range(0, index, 4):  # four rows share each load of `row`, and their sums overlap in the pipeline
        row0, row1, row2, row3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        dot0, dot1, dot2, dot3 = 0.0, 0.0, 0.0, 0.0
        for i in range(len(row)):
            dot0, dot1 = dot0 + row[i] * row0[i], dot1 + row[i] * row1[i]
            dot2, dot3 = dot2 + row[i] * row2[i], dot3 + row[i] * row3[i]
        cosines[k], cosines[k + 1], cosines[k + 2], cosines[k + 3] = dot0, dot1, dot2, dot3


@reduction_kernel
def find_best_pairs(workspace: Struct, count: int) -> None:
    """For each of the `count` columns, find the partner with which it leaves the least of the residual."""
    residual = get_basis_row(workspace, ORTHONORMAL_ROWS + workspace.rank)
    for j in range(count):
        column, row = workspace.columns[j], get_basis_row(workspace, COLUMN_ROWS + j)
        function_row = get_basis_row(workspace, FUNCTION_ROWS + column.basis_function)
        multiply_rows(row, 1.0, function_row, get_basis_row(workspace, FUNCTION_ROWS + column.multiplier))
        multiply_rows(row, 1.0, row, get_registers(workspace)[WEIGHT])
        initial_square = compute_dot(row, row)
        for k in range(workspace.rank):
            direction = get_basis_row(workspace, ORTHONORMAL_ROWS + k)
            add_row(row, -compute_dot(row, direction), direction)
        square = compute_dot(row, row)
        multiply_rows(row, square**-0.5 if square > SPAN_TOLERANCE * initial_square else 0.0, row, get_ones(workspace))
        column.correlation = compute_dot(row, residual)
        column.penalty = math.exp(hp.COLUMN_COMPLEXITY_PENALTY * column.complexity)
        column.partner, column.pair_loss = j, (1 - column.correlation**2 + MIN_PAIR_LOSS) * column.penalty
    rows, cosines = get_basis_rows(workspace, COLUMN_ROWS), workspace.cosines
    for j in range(count):
        first = workspace.columns[j]
        compute_cosines(cosines, rows, j)
        for k in range(j):
            second, cosine = workspace.columns[k], cosines[k]
            determinant, partial = 1 - cosine * cosine, second.correlation - cosine * first.correlation
            # The pair's loss times the determinant of its Gram matrix, which saves a division for most pairs.
            unexplained = abs((1 - first.correlation**2) * determinant - partial * partial)
            scaled_loss = (unexplained + MIN_PAIR_LOSS) * first.penalty * second.penalty
            if scaled_loss < first.pair_loss * determinant:
                first.partner, first.pair_loss = k, scaled_loss / determinant
            if scaled_loss < second.pair_loss * determinant:
                second.partner, second.pair_loss = j, scaled_loss / determinant
    workspace.program.work += count * (4 + 2 * workspace.rank + count // 3)


@kernel
def make_column_term(workspace: Struct, index: int) -> int:
    column, functions = workspace.columns[index], workspace.basis_functions
    function, multiplier = functions[column.basis_function], functions[column.multiplier]
    return multiply_sums(workspace.heap, function.expression, multiplier.expression)


@kernel
def select_term_pairs(workspace: Struct) -> None:
    """Evaluate random subsets of the parent's terms, each with the best pairs of columns added."""
    heap, rng, columns, tape = workspace.heap, workspace.rng, workspace.columns, workspace.candidate
    functions, count = workspace.basis_functions, build_columns(workspace)
    for _ in range(hp.TERM_SUBSETS):
        kept, term = NIL, workspace.parent_expression
        probability = hp.TERM_RETENTION_PROBABILITIES[draw_integer(rng, len(hp.TERM_RETENTION_PROBABILITIES))]
        while term != NIL:
            if draw_bernoulli(rng, probability):
                kept = add_sums(heap, kept, prepend_head(heap, term, NIL))
            term = heap.cells[term].next
        if kept == NIL:
            tape[0].end = 1
        elif fit_candidate(workspace, kept, True) == np.inf:
            continue
        kept = read_tape(heap, tape, 0, True)
        prepare_program(workspace.program, tape, get_registers(workspace), workspace.input_count)
        build_orthonormal_basis(workspace, tape)
        find_best_pairs(workspace, count)
        for _ in range(hp.PAIRS_PER_SUBSET):
            best, heap_top = 0, heap.top
            for j in range(count):
                best = j if columns[j].pair_loss < columns[best].pair_loss else best
            partner = columns[best].partner
            columns[best].pair_loss = np.inf
            if columns[partner].partner == best:
                columns[partner].pair_loss = np.inf
            partner_term = make_column_term(workspace, partner) if partner != best else NIL
            pair = add_sums(heap, make_column_term(workspace, best), partner_term)
            workspace.candidate_snippet = max(
                functions[columns[best].basis_function].snippet, functions[columns[partner].basis_function].snippet
            )
            evaluate_candidate(workspace, add_sums(heap, kept, pair), False)
            heap.top, workspace.candidate_snippet = heap_top, NO_SNIPPET
