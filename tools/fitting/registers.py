"""The register matrix and the interpreter that fills it: one row for each register, one column for each data row."""

from collections.abc import Sequence

import numba
import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation.instructions import FIRST_INPUT, ONE, PRODUCT, QUOTIENT, TARGET, WEIGHT, ZERO
from lawsmith.tools.equation.operators import apply_operator, apply_ternary, is_ternary
from lawsmith.tools.runtime.jit import CACHE_LINE_BYTES, KernelArray, Struct, Tape, reduction_kernel

REGISTERS_TYPE = numba.float64[:, ::1]
VECTOR_LANES = 32  # widths are padded to a multiple of it, so that no vectorized loop has a scalar remainder


def allocate_aligned(register_count: int, width: int) -> Array:
    """Return an uninitialized matrix of shape (`register_count`, `width`) that starts on a cache line."""
    size = register_count * width
    buffer = np.empty(size + CACHE_LINE_BYTES // 8)
    start = -buffer.__array_interface__["data"][0] % CACHE_LINE_BYTES // 8
    return buffer[start : start + size].reshape(register_count, width)


def create_registers(
    inputs: Sequence[Array | float] | Array, y: Array, sqrt_weights: Array, register_count: int
) -> Array:
    """Return a register matrix that holds the data. Its padding columns repeat the first row with zero weight.

    Args:
        inputs: one column or scalar for each input.
        y: the target.
        sqrt_weights: the multiplier of each residual.
        register_count: the matrix's height, at least FIRST_INPUT + len(inputs).
    """
    row_count = len(y)
    registers = allocate_aligned(register_count, -(-row_count // VECTOR_LANES) * VECTOR_LANES)
    registers[ZERO], registers[ONE] = 0, 1
    registers[WEIGHT, :row_count], registers[TARGET, :row_count] = sqrt_weights, -sqrt_weights * y
    for register, values in enumerate(inputs, FIRST_INPUT):
        registers[register, :row_count] = values
    if row_count < registers.shape[1]:
        input_registers = slice(FIRST_INPUT, FIRST_INPUT + len(inputs))
        registers[WEIGHT : TARGET + 1, row_count:] = 0
        registers[input_registers, row_count:] = registers[input_registers, :1]
    return registers


@reduction_kernel
def compute_dot(left: KernelArray, right: KernelArray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@reduction_kernel
def execute_program(program: Struct, tape: Tape, registers: KernelArray, start: int, stop: int, run_all: bool) -> None:
    """Run the instructions in [`start`, `stop`). Without `run_all`, skip those that no fitted constant affects."""
    program.work += stop - start
    for register in range(start, stop):
        instruction = program.code[register]
        if not (run_all or instruction.is_varying):
            continue
        out, left, right = registers[register], registers[instruction.left], registers[instruction.right]
        if instruction.operation == PRODUCT:
            coefficient, addend = instruction.scale * tape[instruction.node].value, registers[instruction.addend]
            for i in range(len(out)):
                out[i] = addend[i] + coefficient * left[i] * right[i]
        elif instruction.operation == QUOTIENT:
            for i in range(len(out)):
                out[i] = left[i] / right[i]
        elif is_ternary(instruction.operation):
            apply_ternary(instruction.operation, out, registers[instruction.addend], left, right)
        else:
            apply_operator(instruction.operation, out, left)
