"""The parent equation: an index of its nodes, its linearization, and kernels that replace one of its parts."""

import numpy as np

from lawsmith.tools.equation.canonical_form import (
    NIL,
    add_sums,
    from_factors,
    multiply_sums,
    prepend_head,
    read_tape,
    remove_cell,
    scale_sum,
    write_tape,
)
from lawsmith.tools.equation.instructions import WEIGHT
from lawsmith.tools.equation.operators import INPUT, TERM
from lawsmith.tools.fitting.levenberg_marquardt import prepare_program
from lawsmith.tools.fitting.registers import compute_dot, execute_program
from lawsmith.tools.runtime.jit import KernelArray, Struct, Tape, kernel, reduction_kernel
from lawsmith.tools.runtime.rng import draw_bernoulli, draw_integer
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.workspace import (
    EFFECT_ROWS,
    MAX_ACTIVE_INPUTS,
    MAX_CANDIDATE_CONSTANTS,
    ORTHONORMAL_ROWS,
    SCRATCH_ROWS,
    SENSITIVITY_ROWS,
    evaluate_expression,
    get_basis_row,
    get_registers,
    make_call,
)

RANK_TOLERANCE = 1e-18  # a column that retains less of its sum of squares after projection is linearly dependent


@reduction_kernel
def multiply_rows(out: KernelArray, scale: float, left: KernelArray, right: KernelArray) -> None:
    for i in range(len(out)):
        out[i] = scale * left[i] * right[i]


@reduction_kernel
def add_row(out: KernelArray, scale: float, row: KernelArray) -> None:
    for i in range(len(out)):
        out[i] += scale * row[i]


@kernel
def index_nodes(workspace: Struct, cell: int, node: int, enclosing_node: int) -> None:
    """Record the cell and enclosing node of each element of the list `cell`, which the tape holds from `node` on."""
    while cell != NIL:
        workspace.node_cells[node], workspace.enclosing_nodes[node] = cell, enclosing_node
        if workspace.parent[node].kind == TERM:
            workspace.terms[workspace.term_count] = node
            workspace.term_count += 1
        index_nodes(workspace, workspace.heap.cells[cell].child, node + 1, node)
        cell, node = workspace.heap.cells[cell].next, workspace.parent[node].end


@kernel
def choose_active_inputs(workspace: Struct) -> None:
    """Choose the parent's own inputs and a few others, so that the cost of a parent is bounded on a wide table."""
    rng, active, node_count = workspace.rng, workspace.active_inputs, workspace.parent[0].end
    workspace.active_count, own_inputs_only = 0, draw_bernoulli(rng, hp.OWN_INPUTS_PROBABILITY)
    uses_screening = workspace.screened_count == workspace.input_count or not draw_bernoulli(
        rng, hp.UNSCREENED_INPUTS_PROBABILITY
    )
    pool_size = workspace.screened_count if uses_screening else workspace.input_count
    for k in range(node_count + (0 if own_inputs_only else min(pool_size, MAX_ACTIVE_INPUTS))):
        if k >= node_count:
            index = k - node_count if pool_size <= MAX_ACTIVE_INPUTS else draw_integer(rng, pool_size)
            index = workspace.screened_inputs[index] if uses_screening else index
        else:
            index = workspace.parent[k].index if workspace.parent[k].kind == INPUT else -1
        for earlier in range(workspace.active_count):
            index = -1 if active[earlier] == index else index
        if index >= 0 and workspace.active_count < MAX_ACTIVE_INPUTS:
            active[workspace.active_count] = index
            workspace.active_count += 1
    if not workspace.active_count:
        active[0], workspace.active_count = workspace.screened_inputs[draw_integer(rng, workspace.screened_count)], 1


@reduction_kernel
def extend_orthonormal_basis(workspace: Struct, values: KernelArray) -> bool:
    """Write the Gram-Schmidt step of `values` to the next orthonormal row. Return False if it is linearly dependent."""
    row = get_basis_row(workspace, ORTHONORMAL_ROWS + workspace.rank)
    for i in range(len(row)):
        row[i] = values[i] if abs(values[i]) < np.inf else 0.0
    initial_square = compute_dot(row, row)
    for _ in range(2):  # nearly dependent columns need reorthogonalization
        for k in range(workspace.rank):
            direction = get_basis_row(workspace, ORTHONORMAL_ROWS + k)
            add_row(row, -compute_dot(row, direction), direction)
    remaining_square = compute_dot(row, row)
    workspace.program.work += 4 * workspace.rank
    for i in range(len(row)):
        row[i] *= remaining_square**-0.5
    return bool(RANK_TOLERANCE * initial_square < remaining_square < np.inf)


@kernel
def build_orthonormal_basis(workspace: Struct, tape: Tape) -> None:
    """Fill the orthonormal rows from the prepared `tape`: first its Jacobian, then its residual."""
    program, registers = workspace.program, get_registers(workspace)
    execute_program(program, tape, registers, program.code_start, program.register_count, True)
    workspace.rank = 0
    for slot in range(min(program.slot_count, MAX_CANDIDATE_CONSTANTS)):
        workspace.rank += extend_orthonormal_basis(workspace, registers[program.jacobian[program.slots[slot]]])
    residual = registers[program.residual]
    extend_orthonormal_basis(workspace, residual)
    workspace.residual_norm = -compute_dot(get_basis_row(workspace, ORTHONORMAL_ROWS + workspace.rank), residual)


@kernel
def load_parent(workspace: Struct, tape: Tape) -> bool:
    """Make `tape` the parent, and fill the effect and sensitivity rows of its terms. Return False if too large."""
    heap, program, parent, registers = workspace.heap, workspace.program, workspace.parent, get_registers(workspace)
    heap.top, workspace.term_count = 0, 0
    expression = workspace.parent_expression = read_tape(heap, tape, 0, True)
    if expression == NIL or not write_tape(heap, expression, parent):
        return False
    if not prepare_program(program, parent, registers, workspace.input_count):
        return False
    index_nodes(workspace, expression, 1, 0)
    choose_active_inputs(workspace)
    build_orthonormal_basis(workspace, parent)
    for k in range(workspace.term_count):
        term = last_sibling = workspace.terms[k]
        enclosing, instruction = workspace.enclosing_nodes[term], program.code[program.node_register[term]]
        effect = get_basis_row(workspace, EFFECT_ROWS + term)
        sensitivity = get_basis_row(workspace, SENSITIVITY_ROWS + term)
        while parent[last_sibling].end < parent[enclosing].end:
            last_sibling = parent[last_sibling].end
        adjoint = registers[program.adjoint[program.node_register[last_sibling]] if enclosing else WEIGHT]
        for i in range(workspace.width):
            sensitivity[i] = adjoint[i] if abs(adjoint[i]) < np.inf else 0.0
        multiply_rows(effect, parent[term].value, registers[instruction.left], registers[instruction.right])
        if enclosing:  # an outer term's register already includes the weights
            multiply_rows(effect, 1.0, effect, sensitivity)
    return True


@kernel
def get_subexpression(workspace: Struct, node: int) -> int:
    """Return the term or factor `node` as an expression."""
    element = prepend_head(workspace.heap, workspace.node_cells[node], NIL)
    return element if workspace.parent[node].kind == TERM else from_factors(workspace.heap, 1.0, True, element)


@kernel
def get_argument(workspace: Struct, factor: int) -> int:
    """Return the sum inside `factor`, or the whole parent for node 0."""
    return int(workspace.heap.cells[workspace.node_cells[factor]].child if factor else workspace.parent_expression)


@kernel
def remove_factor(workspace: Struct, factor: int) -> int:
    """Return the term of `factor` without it."""
    heap = workspace.heap
    term = heap.cells[workspace.node_cells[workspace.enclosing_nodes[factor]]]
    return from_factors(heap, term.value, True, remove_cell(heap, term.child, workspace.node_cells[factor]))


@kernel
def remove_term(workspace: Struct, term: int) -> int:
    """Return the sum of `term` without it."""
    siblings = get_argument(workspace, workspace.enclosing_nodes[term])
    return remove_cell(workspace.heap, siblings, workspace.node_cells[term])


@kernel
def replace_argument(workspace: Struct, factor: int, expression: int) -> int:
    """Return the parent with `expression` as the sum inside `factor`."""
    heap = workspace.heap
    while factor:
        node, term = workspace.parent[factor], workspace.enclosing_nodes[factor]
        new_factor = make_call(heap, node.kind, expression, node.value, node.free != 0)
        new_term = multiply_sums(heap, remove_factor(workspace, factor), new_factor)
        factor, expression = workspace.enclosing_nodes[term], add_sums(heap, remove_term(workspace, term), new_term)
    return expression


@kernel
def replace_term(workspace: Struct, term: int, expression: int) -> int:
    """Return the parent with `expression` in place of `term`."""
    new_sum = add_sums(workspace.heap, remove_term(workspace, term), expression)
    return replace_argument(workspace, workspace.enclosing_nodes[term], new_sum)


@kernel
def rescale_to_term(workspace: Struct, term: int, expression: int) -> int:
    """Scale `expression` so that its effect on the prediction has the norm and the sign of the effect of `term`."""
    effect, term_effect = get_basis_row(workspace, SCRATCH_ROWS), get_basis_row(workspace, EFFECT_ROWS + term)
    sensitivity = get_basis_row(workspace, SENSITIVITY_ROWS + term)
    multiply_rows(effect, 1.0, sensitivity, evaluate_expression(workspace, expression))
    ratio = (compute_dot(term_effect, term_effect) / compute_dot(effect, effect)) ** 0.5
    if not 0 < ratio < np.inf:
        return expression
    return scale_sum(workspace.heap, expression, ratio if compute_dot(effect, term_effect) > 0 else -ratio, True)


@kernel
def replace_term_rescaled(workspace: Struct, term: int, expression: int) -> int:
    """Call `replace_term` with `expression` rescaled. An outer term is not, since its coefficient is solved exactly."""
    if expression == NIL:
        return NIL
    is_inner = workspace.enclosing_nodes[term]
    return replace_term(workspace, term, rescale_to_term(workspace, term, expression) if is_inner else expression)


@kernel
def multiply_term_rescaled(workspace: Struct, term: int, expression: int) -> int:
    """Return the parent with `term` multiplied by `expression`, and rescaled."""
    product = multiply_sums(workspace.heap, get_subexpression(workspace, term), expression)
    return replace_term_rescaled(workspace, term, product)


@kernel
def draw_term(workspace: Struct) -> int:
    return int(workspace.terms[draw_integer(workspace.rng, workspace.term_count)])


@kernel
def draw_input(workspace: Struct) -> int:
    return int(workspace.active_inputs[draw_integer(workspace.rng, workspace.active_count)])


@kernel
def draw_child(workspace: Struct, node: int) -> int:
    """Return a random factor of the term `node`, or a random term of the factor `node`, or 0 if it has none."""
    chosen, child_count, child = 0, 0, node + 1
    while child < workspace.parent[node].end:
        child_count += 1
        chosen = child if draw_integer(workspace.rng, child_count) == 0 else chosen
        child = workspace.parent[child].end
    return chosen
