"""The memory of one search thread, with small kernels that build and evaluate expressions in it.

An "expression" in these kernels is the index of a list in `workspace.heap` (see equation/canonical_form.py). A "node",
"term" or "factor" is the index of a node in the tape `workspace.parent`.
"""

import numba
import numpy as np

from lawsmith.tools.constraints.checks import (
    CONSTRAINT_CHECK,
    has_valid_shape,
    has_valid_structure,
    uses_allowed_operators,
)
from lawsmith.tools.equation.canonical_form import (
    HEAP,
    NIL,
    allocate_cell,
    apply_function,
    make_term,
    multiply_sums,
    raise_to_power,
    read_tape,
    scale_sum,
    write_tape,
)
from lawsmith.tools.equation.instructions import FIRST_INPUT, ONE, ZERO
from lawsmith.tools.equation.operators import BRACKET, INPUT, is_marker
from lawsmith.tools.equation.tape import MAX_INPUTS, NODE
from lawsmith.tools.fitting.autodiff import PROGRAM, emit_forward_pass
from lawsmith.tools.fitting.registers import VECTOR_LANES, execute_program
from lawsmith.tools.runtime.jit import KernelArray, Struct, Tape, get_data_pointer, kernel, view_kernel
from lawsmith.tools.runtime.rng import RNG_STATE
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.archive import ARCHIVE, MAX_MEMBER_NODES

MAX_ROWS = 512
MAX_WIDTH = MAX_ROWS + VECTOR_LANES  # the points that a law must pass through follow the data rows
MAX_CANDIDATE_NODES = 128  # a candidate may be longer than a member until it is simplified
MAX_CANDIDATE_CONSTANTS = 36
MAX_INSTRUCTIONS = 640
MAX_BASIS_FUNCTIONS = 256
MAX_COLUMNS = 384  # a multiple of 4
MAX_ACTIVE_INPUTS = 12  # that one parent is combined with
MAX_FORMS = 64
MAX_SNIPPETS = 16
MAX_DIMENSIONLESS_GROUPS = 24
MAX_CORRECTIONS = 256
NO_SNIPPET = -1

# The first row of each block of the basis matrix, whose rows have one value for each data row.
EFFECT_ROWS = 0  # for each term of the parent, its first-order contribution to the weighted prediction
SENSITIVITY_ROWS = EFFECT_ROWS + MAX_MEMBER_NODES  # and the derivative of that prediction by the term's sum
FUNCTION_ROWS = SENSITIVITY_ROWS + MAX_MEMBER_NODES  # the basis functions
ORTHONORMAL_ROWS = FUNCTION_ROWS + MAX_BASIS_FUNCTIONS  # `rank` rows that span the Jacobian, then the residual
WEIGHTED_ROWS = ORTHONORMAL_ROWS + MAX_CANDIDATE_CONSTANTS + 4  # see `prepare_scoring`
BEAM_ROWS = WEIGHTED_ROWS + MAX_CANDIDATE_CONSTANTS + 4
SCRATCH_ROWS = BEAM_ROWS + 2 * hp.BEAM_WIDTH
COLUMN_ROWS = SCRATCH_ROWS + 6  # the columns of pair selection
BASIS_ROW_COUNT = COLUMN_ROWS + MAX_COLUMNS

BASIS_FUNCTION = np.dtype([("expression", "i8"), ("snippet", "i8"), ("is_compound", "i8")], align=True)
CORRECTION = np.dtype(
    [
        ("expression", "i8"),  # a product of basis functions
        ("term", "i8"),  # where it applies; 0 is the whole parent
        ("is_factor", "i8"),  # whether it multiplies that term, or is added beside it
        ("explained_share", "f8"),  # of the residual's sum of squares; negative for an empty slot of the beam
        ("coefficient", "f8"),
        ("magnitude", "f8"),  # the weighted root mean square of the expression
        ("score", "f8"),
        ("snippet", "i8"),
        ("compound_count", "i8"),
        # In the beam, it is the product of this basis function and the entry `predecessor` of the previous depth.
        ("basis_function", "i8"),
        ("predecessor", "i8"),
    ],
    align=True,
)
COLUMN = np.dtype(
    [
        ("basis_function", "i8"),
        ("multiplier", "i8"),  # a second basis function
        ("complexity", "i8"),
        ("correlation", "f8"),  # with the residual
        ("penalty", "f8"),
        ("partner", "i8"),
        ("pair_loss", "f8"),  # the penalized share of the residual that it leaves together with `partner`
    ],
    align=True,
)
FORM = np.dtype([("cumulative_probability", "f8"), ("scaling", "i8"), ("tape", NODE, 16)], align=True)
IMPROVEMENT = np.dtype(
    [("ratio", "f8"), ("snippet", "i8"), ("parent", NODE, MAX_MEMBER_NODES), ("child", NODE, MAX_MEMBER_NODES)],
    align=True,
)

_REGISTERS_SIZE = (FIRST_INPUT + MAX_INPUTS + MAX_INSTRUCTIONS) * MAX_WIDTH
WORKSPACE = np.dtype(
    [
        ("registers", "f8", _REGISTERS_SIZE),
        ("probe_registers", "f8", _REGISTERS_SIZE),  # for the shape constraints
        ("basis_matrix", "f8", BASIS_ROW_COUNT * MAX_WIDTH),
        ("archive", ARCHIVE),
        # The problem
        ("row_count", "i8"),
        ("width", "i8"),  # of the registers, with padding
        ("input_count", "i8"),
        ("max_constants", "i8"),
        ("disabled_components", "i8"),
        ("is_sums_only", "i8"),
        ("loss_tolerance", "f8"),  # a loss at this value is exact
        ("input_scales", "f8", MAX_INPUTS),  # a register holds its input divided by this
        ("is_positive", "u1", MAX_INPUTS),
        ("screened_inputs", "i8", MAX_INPUTS),
        ("screened_count", "i8"),
        ("forms", FORM, MAX_FORMS),
        ("snippets", NODE, (MAX_SNIPPETS, MAX_MEMBER_NODES)),
        ("snippet_count", "i8"),
        ("dimensionless_groups", NODE, (MAX_DIMENSIONLESS_GROUPS, MAX_MEMBER_NODES)),
        ("group_count", "i8"),
        ("check", CONSTRAINT_CHECK),
        ("probe_width", "i8"),
        # The parent
        ("parent", NODE, MAX_MEMBER_NODES),
        ("parent_expression", "i8"),
        ("node_cells", "i8", MAX_MEMBER_NODES),  # each node's cell in the heap
        ("enclosing_nodes", "i8", MAX_MEMBER_NODES),  # a factor's term, or a term's factor (0 for an outer term)
        ("terms", "i8", MAX_MEMBER_NODES),  # at every depth
        ("term_count", "i8"),
        ("active_inputs", "i8", MAX_ACTIVE_INPUTS),
        ("active_count", "i8"),
        ("rank", "i8"),  # of the Jacobian
        ("residual_norm", "f8"),  # of the residual's component that is orthogonal to the Jacobian
        # Residual corrections and pair selection
        ("basis_functions", BASIS_FUNCTION, MAX_BASIS_FUNCTIONS),
        ("basis_count", "i8"),
        ("corrections", CORRECTION, MAX_CORRECTIONS),
        ("correction_count", "i8"),
        ("beams", CORRECTION, (2, hp.BEAM_WIDTH)),  # for the previous depth and the current one, in alternation
        ("columns", COLUMN, MAX_COLUMNS),
        ("cosines", "f8", MAX_COLUMNS),
        # The candidate
        ("candidate", NODE, MAX_CANDIDATE_NODES),
        ("candidate_snippet", "i8"),  # the snippet that it was built with
        ("scratch_tape", NODE, MAX_CANDIDATE_NODES),
        ("best_improvement", IMPROVEMENT),
        ("fit_count", "i8"),
        ("rng", RNG_STATE),
        ("program", PROGRAM),
        ("heap", HEAP),
    ],
    align=True,
)
_ARCHIVE_OFFSET = WORKSPACE.fields["archive"][1]  # type: ignore[index]
ARCHIVE_BYTES = slice(_ARCHIVE_OFFSET, _ARCHIVE_OFFSET + ARCHIVE.itemsize)


@view_kernel
def get_registers(workspace: Struct) -> KernelArray:
    shape = (FIRST_INPUT + workspace.input_count + MAX_INSTRUCTIONS, workspace.width)
    return numba.carray(get_data_pointer(workspace.registers), shape)


@view_kernel
def get_probe_registers(workspace: Struct) -> KernelArray:
    shape = (FIRST_INPUT + workspace.input_count + MAX_INSTRUCTIONS, workspace.probe_width)
    return numba.carray(get_data_pointer(workspace.probe_registers), shape)


@view_kernel
def get_basis_row(workspace: Struct, row: int) -> KernelArray:
    return numba.carray(get_data_pointer(workspace.basis_matrix), (BASIS_ROW_COUNT, workspace.width))[row]


@view_kernel
def get_basis_rows(workspace: Struct, first_row: int) -> KernelArray:
    return numba.carray(get_data_pointer(workspace.basis_matrix), (BASIS_ROW_COUNT, workspace.width))[first_row:]


@view_kernel
def get_ones(workspace: Struct) -> KernelArray:
    return get_registers(workspace)[ONE]


@kernel
def is_enabled(workspace: Struct, component: int) -> bool:
    return not workspace.disabled_components & component


@kernel
def is_admissible(workspace: Struct) -> bool:
    """Return True if `workspace.candidate`, which must be the tape that was fitted last, satisfies the constraints."""
    check, program, tape = workspace.check, workspace.program, workspace.candidate
    if not uses_allowed_operators(check, tape, 0) or not has_valid_structure(check, tape):
        return False
    if not workspace.probe_width:
        return True
    probes = get_probe_registers(workspace)
    execute_program(program, tape, probes, program.code_start, program.forward_end, True)
    program.work += (program.forward_end - program.code_start) * workspace.probe_width // workspace.width
    return has_valid_shape(check, probes[program.residual])


@kernel
def evaluate_to_register(workspace: Struct, expression: int) -> int:
    heap, program, tape, registers = workspace.heap, workspace.program, workspace.scratch_tape, get_registers(workspace)
    if expression == NIL:
        return ZERO
    # Inside a bracket, the expression is node 2 of the tape and gets a register without the weights.
    bracket = make_term(heap, 1.0, False, allocate_cell(heap, BRACKET, 0, 1.0, False, expression, NIL))
    if not write_tape(heap, bracket, tape):
        return ZERO
    emit_forward_pass(program, tape, workspace.input_count)
    if program.register_count > len(registers):
        return ZERO
    execute_program(program, tape, registers, program.code_start, program.node_register[2] + 1, True)
    return int(program.node_register[2])


@view_kernel
def evaluate_expression(workspace: Struct, expression: int) -> KernelArray:
    """Return the values of `expression`, valid until the next evaluation or fit. They are zero if it is too long."""
    return get_registers(workspace)[evaluate_to_register(workspace, expression)]


@kernel
def make_number(heap: Struct, value: float) -> int:
    return make_term(heap, value, True, NIL)


@kernel
def make_variable(heap: Struct, index: int, exponent: float) -> int:
    return make_term(heap, 1.0, True, allocate_cell(heap, INPUT, index, exponent, False, NIL, NIL))


@kernel
def is_number(heap: Struct, expression: int) -> bool:
    return bool(heap.cells[expression].next == NIL and heap.cells[expression].child == NIL)


@kernel
def make_call(heap: Struct, kind: int, argument: int, exponent: float, free: bool) -> int:
    """Return kind(argument)**exponent. A function of a number becomes 1, since its term's coefficient is refitted."""
    if kind != BRACKET and is_number(heap, argument) and not is_marker(kind):
        return make_number(heap, 1.0)
    return scale_sum(heap, raise_to_power(heap, apply_function(heap, kind, argument), exponent, free), 1.0, True)


@kernel
def make_function(heap: Struct, kind: int, argument: int) -> int:
    """Return kind(argument), as `make_call` does."""
    return make_call(heap, kind, argument, 1.0, False)


@kernel
def multiply_by_power(heap: Struct, expression: int, base: int, exponent: float) -> int:
    return multiply_sums(heap, expression, raise_to_power(heap, base, exponent, False))


@kernel
def substitute_input(heap: Struct, tape: Tape, index: int, replacement: int) -> int:
    """Return the expression of `tape` with `replacement` in place of the input `index`."""
    heap.replaced_input, heap.replacement = index, replacement
    result = read_tape(heap, tape, 0, True)
    heap.replacement = NIL
    return result
