"""Vector instructions, to which an equation and its derivatives are compiled.

A register holds one value for each data row. Each instruction writes a register of its own, so a register's index also
identifies the instruction that computes it.
"""

import numpy as np

from lawsmith.tools.runtime.jit import Struct, kernel

# The first registers. The inputs follow them, and then the results of the instructions.
ZERO, ONE, WEIGHT, TARGET, FIRST_INPUT = range(5)

# Any other operation is an operator's kind. It applies to `left`, or if it is ternary, to `addend`, `left` and `right`.
PRODUCT = -1  # addend + scale * tape[node].value * left * right
QUOTIENT = -2  # left / right

INSTRUCTION = np.dtype(
    [
        ("scale", "f8"),
        ("operation", "i4"),
        ("addend", "i4"),
        ("left", "i4"),
        ("right", "i4"),
        ("node", "i4"),
        ("is_varying", "?"),  # whether the result depends on a fitted constant
    ],
    align=True,
)


@kernel
def emit_instruction(program: Struct, operation: int, operand: int) -> int:
    """Append `operation` on the register `operand` to `program`, and return the register of its result."""
    register: int = program.register_count
    program.register_count += 1
    instruction = program.code[register]
    instruction.operation, instruction.left = operation, operand
    instruction.addend, instruction.right, instruction.node = ZERO, ZERO, 0
    instruction.is_varying = program.code[operand].is_varying
    return register


@kernel
def emit_quotient(program: Struct, numerator: int, denominator: int) -> int:
    register = emit_instruction(program, QUOTIENT, numerator)
    program.code[register].right = denominator
    program.code[register].is_varying |= program.code[denominator].is_varying
    return register


@kernel
def emit_ternary(program: Struct, operation: int, first: int, second: int, third: int) -> int:
    register = emit_instruction(program, operation, second)
    instruction = program.code[register]
    instruction.addend, instruction.right = first, third
    instruction.is_varying |= program.code[first].is_varying | program.code[third].is_varying
    return register


@kernel
def emit_scaled_product(program: Struct, addend: int, scale: float, node: int, left: int, right: int) -> int:
    """Emit addend + scale * tape[node].value * left * right. The value of node 0, the root, is always 1."""
    if addend == ZERO and node == 0 and scale == 1 and (left == ONE or right == ONE):
        return left + right - ONE
    register = emit_instruction(program, PRODUCT, left)
    code, instruction = program.code, program.code[register]
    instruction.addend, instruction.scale, instruction.node, instruction.right = addend, scale, node, right
    instruction.is_varying |= code[addend].is_varying | code[right].is_varying | (program.is_fitted[node] != 0)
    return register


@kernel
def emit_product(program: Struct, addend: int, scale: float, left: int, right: int) -> int:
    """Emit addend + scale * left * right."""
    return emit_scaled_product(program, addend, scale, 0, left, right)
