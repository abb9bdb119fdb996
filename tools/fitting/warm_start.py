"""A short Levenberg-Marquardt fit from constants that are already near their optimum."""

import numba
import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation.instructions import FIRST_INPUT
from lawsmith.tools.equation.tape import TAPE_TYPE
from lawsmith.tools.fitting import hyperparameters as hp
from lawsmith.tools.fitting.autodiff import PROGRAM
from lawsmith.tools.fitting.levenberg_marquardt import minimize_loss, prepare_program
from lawsmith.tools.fitting.registers import REGISTERS_TYPE, allocate_aligned
from lawsmith.tools.runtime.jit import KernelArray, ScratchBuffer, Struct, Tape, entry_kernel

_program = ScratchBuffer(PROGRAM)


@entry_kernel(numba.from_dtype(PROGRAM)[::1], TAPE_TYPE, REGISTERS_TYPE, numba.int64)
def minimize_tape(programs: Struct, tape: Tape, registers: KernelArray, input_count: int) -> float:
    program = programs[0]
    if not prepare_program(program, tape, registers, input_count):
        return np.inf
    return minimize_loss(program, tape, registers, *hp.WARM_START_STOPPING)


def refit_tape(tape: Tape, registers: Array, input_count: int) -> tuple[float, Array]:
    """Fit `tape` in place to the data in `registers`, which has `input_count` inputs.

    Returns:
        The loss, and `registers` or the larger copy that the tape needed.
    """
    loss = minimize_tape(_program.array, tape, registers, input_count)
    register_count = int(_program.array[0]["register_count"])
    if register_count <= len(registers):
        return loss, registers
    larger = allocate_aligned(register_count, registers.shape[1])
    larger[: FIRST_INPUT + input_count] = registers[: FIRST_INPUT + input_count]
    return minimize_tape(_program.array, tape, larger, input_count), larger
