"""Compile a tape to instructions for its residual and, by reverse-mode differentiation, its exact Jacobian."""

import numpy as np

from lawsmith.tools.equation.canonical_form import is_integer
from lawsmith.tools.equation.instructions import (
    FIRST_INPUT,
    INSTRUCTION,
    ONE,
    PRODUCT,
    QUOTIENT,
    TARGET,
    WEIGHT,
    ZERO,
    emit_instruction,
    emit_product,
    emit_quotient,
    emit_scaled_product,
    emit_ternary,
)
from lawsmith.tools.equation.operators import (
    BRACKET,
    EXP,
    INPUT,
    KIND_DEGREE,
    LOG,
    NAMED,
    SIGN,
    SQRT,
    TERM,
    WHERE,
    emit_derivative,
    emit_partial_derivative,
    get_argument_index,
    is_marker,
    is_ternary,
)
from lawsmith.tools.equation.tape import MAX_INPUTS, MAX_NODES
from lawsmith.tools.runtime.jit import Struct, Tape, kernel

MAX_CONSTANTS = 64
MAX_TAPE_LENGTH = 4 * MAX_NODES  # a template grows when its linear constants are separated
MAX_REGISTERS = FIRST_INPUT + MAX_INPUTS + 64 * MAX_TAPE_LENGTH  # no node needs more than 64 instructions
MAX_MULTIPLIED_EXPONENT = 64  # a larger power is computed through the logarithm

_GRAM_SHAPE = (MAX_CONSTANTS + 1, MAX_CONSTANTS + 1)
PROGRAM = np.dtype(
    [
        # The code has three sections: the weighted outer terms, the residual, and the Jacobian.
        ("code_start", "i8"),
        ("terms_end", "i8"),
        ("forward_end", "i8"),
        ("register_count", "i8"),
        ("residual", "i8"),  # the register of the weighted residual
        ("work", "i8"),  # registers computed so far: the search counts work, not time
        # `slots` lists the nodes whose values are fitted. The first `linear_count` of them are solved exactly.
        ("slot_count", "i8"),
        ("linear_count", "i8"),
        ("slots", "i4", MAX_TAPE_LENGTH),
        ("is_fitted", "u1", MAX_TAPE_LENGTH),
        ("node_register", "i4", MAX_TAPE_LENGTH),  # a factor's value, or the instruction that adds a term to its sum
        ("jacobian", "i4", MAX_TAPE_LENGTH),  # for each node, the register of d(residual)/d(its value)
        ("code", INSTRUCTION, MAX_REGISTERS),
        ("adjoint", "i4", MAX_REGISTERS),  # for each register, the register of d(residual)/d(that register)
        # The state of Levenberg-Marquardt.
        ("gram", "f8", _GRAM_SHAPE),
        ("linear_gram", "f8", _GRAM_SHAPE),
        ("factorization", "f8", _GRAM_SHAPE),
        ("step", "f8", MAX_CONSTANTS),
        ("damping", "f8", MAX_CONSTANTS),
        ("curvature", "f8", MAX_CONSTANTS),
        ("previous_values", "f8", MAX_CONSTANTS),
        # For each named constant.
        ("lower_bounds", "f8", MAX_CONSTANTS),
        ("upper_bounds", "f8", MAX_CONSTANTS),
    ],
    align=True,
)


@kernel
def add_slot(program: Struct, node: int) -> None:
    if not program.is_fitted[node]:
        program.is_fitted[node], program.jacobian[node] = 1, ZERO
        program.slots[program.slot_count] = node
        program.slot_count += 1


@kernel
def find_pinned_term(tape: Tape, term: int, factor: int) -> int:
    """Return the term inside `factor` whose coefficient is not fitted, or 0 if all are.

    The scale of a bracket is redundant with a fitted coefficient of `term`, so its largest coefficient is pinned,
    unless one is already fixed.
    """
    if not tape[term].free or not abs(KIND_DEGREE[tape[factor].kind]) > 0:
        return 0
    pinned, inner = factor + 1, factor + 1
    while inner < tape[factor].end:
        if not tape[inner].free:
            return 0
        if abs(tape[inner].value) > abs(tape[pinned].value):
            pinned = inner
        inner = tape[inner].end
    return pinned


@kernel
def assign_slots(program: Struct, tape: Tape) -> None:
    """List the fitted nodes. The value of named constant k is stored in node tape[0].end + k."""
    end = tape[0].end
    for node in range(min(len(tape), end + MAX_CONSTANTS)):
        program.is_fitted[node] = 0
    program.slot_count, term = 0, 1
    while term < end:
        if tape[term].free:
            add_slot(program, term)
        term = tape[term].end
    program.linear_count = program.slot_count
    for term in range(1, end):
        factor = term + 1
        while tape[term].kind == TERM and factor < tape[term].end:
            if tape[factor].free:
                add_slot(program, factor)
            if tape[factor].kind == NAMED:
                add_slot(program, end + tape[factor].index)
            pinned, inner = find_pinned_term(tape, term, factor) if tape[factor].end > factor + 1 else 0, factor + 1
            while inner < tape[factor].end:
                kind = tape[factor].kind
                has_zero_derivative = kind == SIGN or (kind == WHERE and get_argument_index(tape, inner) == 0)
                if tape[inner].free and inner != pinned and not has_zero_derivative:
                    add_slot(program, inner)
                inner = tape[inner].end
            factor = tape[factor].end


@kernel
def needs_logarithm(node: Struct) -> bool:
    """Return True if the power at `node` is computed as exp(exponent * log(base)), not by multiplication."""
    return bool(node.free or abs(node.value) > MAX_MULTIPLIED_EXPONENT or not is_integer(2 * node.value))


@kernel
def emit_power(program: Struct, base: int, exponent: float) -> int:
    """Emit base**exponent by repeated squaring, for a non-negative integer or half-integer `exponent`."""
    result = ONE if is_integer(exponent) else emit_instruction(program, SQRT, base)
    remaining = int(exponent)
    while remaining:
        if remaining & 1:
            result = emit_product(program, ZERO, 1.0, result, base)
        remaining >>= 1
        if remaining:
            base = emit_product(program, ZERO, 1.0, base, base)
    return result


@kernel
def emit_term_product(program: Struct, tape: Tape, term: int, initial: int) -> tuple[int, int]:
    """Return two registers whose product is `initial` times the factors of `term`. The caller multiplies them."""
    left, right, logarithm, factor = initial, ONE, ZERO, term + 1
    while factor < tape[term].end:
        node, register = tape[factor], program.node_register[factor]
        if node.value < 0 and not needs_logarithm(node):
            left, right = emit_quotient(program, emit_product(program, ZERO, 1.0, left, right), register), ONE
        elif not needs_logarithm(node):
            left, right = emit_product(program, ZERO, 1.0, left, right), register
        else:
            logarithm = emit_scaled_product(program, logarithm, 1.0, factor, register, ONE)
        factor = node.end
    if logarithm != ZERO:
        left, right = emit_product(program, ZERO, 1.0, left, right), emit_instruction(program, EXP, logarithm)
    return left, right


@kernel
def emit_argument(program: Struct, tape: Tape, factor: int, index: int) -> int:
    """Emit the sum of the terms of argument `index` of `factor`, or of all its terms if `index` is negative."""
    total, term = ZERO, factor + 1
    while term < tape[factor].end:
        if index < 0 or get_argument_index(tape, term) == index:
            left, right = emit_term_product(program, tape, term, ONE)
            total = program.node_register[term] = emit_scaled_product(program, total, 1.0, term, left, right)
        term = tape[term].end
    return total


@kernel
def emit_factor(program: Struct, tape: Tape, factor: int) -> int:
    """Emit base**abs(exponent) for `factor`, or log(base) if its power needs the logarithm."""
    node = tape[factor]
    if node.kind == INPUT:
        base = FIRST_INPUT + node.index
    elif node.kind == NAMED:
        base = emit_scaled_product(program, ZERO, 1.0, tape[0].end + node.index, ONE, ONE)
    elif is_marker(node.kind):
        base = ONE
    elif is_ternary(node.kind):
        first, second = emit_argument(program, tape, factor, 0), emit_argument(program, tape, factor, 1)
        base = emit_ternary(program, node.kind, first, second, emit_argument(program, tape, factor, 2))
    else:
        base = emit_argument(program, tape, factor, -1)
        if node.kind != BRACKET:
            base = emit_instruction(program, node.kind, base)
    return emit_instruction(program, LOG, base) if needs_logarithm(node) else emit_power(program, base, abs(node.value))


@kernel
def emit_forward_pass(program: Struct, tape: Tape, input_count: int) -> None:
    """Emit the residual, weight * (equation - target). The TARGET register holds -weight * target."""
    assign_slots(program, tape)
    program.code_start = program.register_count = FIRST_INPUT + input_count
    for register in range(program.code_start):
        program.code[register].is_varying = False
    end = tape[0].end
    for node in range(end - 1, 0, -1):
        if tape[node].kind != TERM:
            program.node_register[node] = emit_factor(program, tape, node)
    term = 1
    while term < end:
        left, right = emit_term_product(program, tape, term, WEIGHT)
        program.node_register[term] = emit_product(program, ZERO, 1.0, left, right)
        term = tape[term].end
    program.terms_end, program.residual, term = program.register_count, TARGET, 1
    while term < end:
        program.residual = emit_scaled_product(program, program.residual, 1.0, term, program.node_register[term], ONE)
        program.node_register[term] = program.residual
        term = tape[term].end
    program.forward_end = program.register_count


@kernel
def accumulate_adjoint(program: Struct, register: int, scale: float, node: int, left: int, right: int) -> None:
    """Add scale * tape[node].value * left * right to the adjoint of `register`, if a fitted constant affects it."""
    if program.code[register].is_varying:
        program.adjoint[register] = emit_scaled_product(program, program.adjoint[register], scale, node, left, right)


@kernel
def emit_backward_pass(program: Struct) -> None:
    """Emit the Jacobian of the forward pass."""
    for register in range(program.forward_end):
        program.adjoint[register] = ZERO
    program.adjoint[program.residual] = ONE
    for register in range(program.forward_end - 1, program.code_start - 1, -1):
        instruction, adjoint = program.code[register], program.adjoint[register]
        if adjoint == ZERO:
            continue
        left, right, scale, node = instruction.left, instruction.right, instruction.scale, instruction.node
        if instruction.operation == PRODUCT:
            accumulate_adjoint(program, instruction.addend, 1.0, 0, adjoint, ONE)
            accumulate_adjoint(program, left, scale, node, adjoint, right)
            accumulate_adjoint(program, right, scale, node, adjoint, left)
            if program.is_fitted[node]:
                product = emit_product(program, ZERO, 1.0, left, right)
                program.jacobian[node] = emit_product(program, program.jacobian[node], scale, adjoint, product)
        elif instruction.operation == QUOTIENT:
            numerator_adjoint = emit_quotient(program, adjoint, right)
            accumulate_adjoint(program, left, 1.0, 0, numerator_adjoint, ONE)
            accumulate_adjoint(program, right, -1.0, 0, numerator_adjoint, register)
        elif is_ternary(instruction.operation):
            operands = (instruction.addend, left, right)
            for index in range(3):
                if program.code[operands[index]].is_varying:
                    derivative = emit_partial_derivative(program, instruction.operation, index, *operands)
                    accumulate_adjoint(program, operands[index], 1.0, 0, adjoint, derivative)
        else:
            derivative = emit_derivative(program, instruction.operation, left, register)
            accumulate_adjoint(program, left, 1.0, 0, adjoint, derivative)
