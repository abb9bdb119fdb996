"""Levenberg-Marquardt with variable projection: after every step the linear coefficients are solved exactly."""

import numpy as np

from lawsmith.tools.equation.instructions import TARGET
from lawsmith.tools.fitting import hyperparameters as hp
from lawsmith.tools.fitting.autodiff import MAX_CONSTANTS, emit_backward_pass, emit_forward_pass
from lawsmith.tools.fitting.registers import compute_dot, execute_program
from lawsmith.tools.runtime.jit import KernelArray, Struct, Tape, kernel

RIDGE = 1e-14  # relative; keeps the normal equations of collinear terms solvable
MIN_PIVOT = 1e-290
MIN_DAMPING = 1e-12
ACTIVE_BOUND_DAMPING = 1e30  # holds a constant on the bound that its gradient pushes against
# Losses, relative to the target's sum of squares.
ROUNDING_LOSS = 1e-31  # cannot be improved in float64
REFINEMENT_LOSS = 1e-8  # below it, the normal equations lose digits that one step of iterative refinement restores
RESET_LOSS = 1e4  # above it, the linear coefficients are solved from zero, since a correction would lose its digits


@kernel
def get_jacobian_register(program: Struct, slot: int) -> int:
    """Return the register of the Jacobian column of `slot`. That of a linear slot is its term, in the forward pass."""
    node = program.slots[slot]
    return int(
        program.code[program.node_register[node]].left if slot < program.linear_count else program.jacobian[node]
    )


@kernel
def build_normal_equations(program: Struct, registers: KernelArray, gram: KernelArray, count: int) -> None:
    """Write the lower triangle of J'J for the first `count` slots to `gram`, and J'r to its row `count`."""
    program.work += count * (count + 3) // 3
    for slot in range(count):
        column = registers[get_jacobian_register(program, slot)]
        gram[slot, slot] = compute_dot(column, column)
        if not gram[slot, slot] < np.inf and slot >= program.linear_count:
            for i in range(len(column)):  # a derivative that is undefined at a point, as sqrt's is at 0, counts as 0
                if not abs(column[i]) < np.inf:
                    column[i] = 0.0
            gram[slot, slot] = compute_dot(column, column)
        for other in range(slot):
            gram[slot, other] = compute_dot(column, registers[get_jacobian_register(program, other)])
        gram[count, slot] = compute_dot(column, registers[program.residual])


@kernel
def solve_damped_step(program: Struct, gram: KernelArray, count: int) -> float:
    """Set `program.step` to -(J'J + damping)^-1 J'r by LDL'. Return the predicted loss decrease, or -1 if singular."""
    ldl, step, predicted_decrease = program.factorization, program.step, 0.0
    for i in range(count + 1):
        for j in range(min(i + 1, count)):
            total = gram[i, j]
            for k in range(j):
                total -= ldl[i, k] * ldl[k, j]  # the upper triangle holds D L', and the diagonal 1/D
            if j < i:
                ldl[j, i], ldl[i, j] = total, total * ldl[j, j]
            elif MIN_PIVOT < total + program.damping[i] < np.inf:
                ldl[i, i] = 1 / (total + program.damping[i])
            else:
                return -1.0
    for i in range(count - 1, -1, -1):
        total = -ldl[count, i]
        for k in range(i + 1, count):
            total -= ldl[k, i] * step[k]
        step[i] = total
        predicted_decrease -= total * gram[count, i]
    return max(predicted_decrease, 0.0)


@kernel
def solve_linear_constants(
    program: Struct, tape: Tape, registers: KernelArray, target_square: float, run_all: bool
) -> float:
    """Run the forward pass, solve for the linear coefficients, and return the loss.

    `target_square` is the weighted target's sum of squares, and `run_all` is as in `execute_program`.
    """
    execute_program(program, tape, registers, program.code_start, program.forward_end, run_all)
    residual, linear_count = registers[program.residual], program.linear_count
    loss = compute_dot(residual, residual)
    if linear_count == 0:
        return loss if loss < np.inf else np.inf
    if not loss < RESET_LOSS * target_square:
        for slot in range(linear_count):
            tape[program.slots[slot]].value = 0.0
        execute_program(program, tape, registers, program.terms_end, program.forward_end, True)
    build_normal_equations(program, registers, program.linear_gram, linear_count)
    for slot in range(linear_count):
        program.damping[slot] = RIDGE * program.linear_gram[slot, slot] + 2 * MIN_PIVOT
    if solve_damped_step(program, program.linear_gram, linear_count) < 0:
        return np.inf
    for slot in range(linear_count):
        tape[program.slots[slot]].value += program.step[slot]
    execute_program(program, tape, registers, program.terms_end, program.forward_end, True)
    loss = compute_dot(residual, residual)
    return loss if loss < np.inf else np.inf


@kernel
def prepare_program(program: Struct, tape: Tape, registers: KernelArray, input_count: int) -> bool:
    """Compile `tape` into `program`. Return False if it has too many constants or needs more `registers`."""
    emit_forward_pass(program, tape, input_count)
    emit_backward_pass(program)
    return bool(program.slot_count <= MAX_CONSTANTS and program.register_count <= len(registers))


@kernel
def compute_jacobian(program: Struct, tape: Tape, registers: KernelArray) -> None:
    """Compute the Jacobian and its normal equations at the constants of the last forward pass."""
    execute_program(program, tape, registers, program.forward_end, program.register_count, True)
    build_normal_equations(program, registers, program.gram, program.slot_count)


@kernel
def clamp_to_bounds(program: Struct, tape: Tape, slot: int, value: float) -> float:
    """Clamp `value` to the bounds of `slot`. Only a named constant has bounds."""
    constant = program.slots[slot] - tape[0].end
    if constant < 0:
        return value
    return float(min(max(value, program.lower_bounds[constant]), program.upper_bounds[constant]))


@kernel
def minimize_loss(
    program: Struct, tape: Tape, registers: KernelArray, max_iterations: int, tolerance: float, max_stagnant_steps: int
) -> float:
    """Fit the constants of a prepared `tape` in place, and return its sum of squares, or infinity.

    The fit stops after `max_iterations`, or after `max_stagnant_steps` consecutive steps whose actual or predicted
    relative improvement is below `tolerance`. `registers` are left at the forward pass of the result.
    """
    target_square = compute_dot(registers[TARGET], registers[TARGET])
    count, gram, previous = program.slot_count, program.gram, program.previous_values
    loss = solve_linear_constants(program, tape, registers, target_square, True)
    if count == program.linear_count and loss < REFINEMENT_LOSS * target_square:
        loss = solve_linear_constants(program, tape, registers, target_square, False)
    if count == program.linear_count or loss == np.inf:
        return loss
    damping, stagnant_steps, is_accepted = hp.INITIAL_DAMPING, 0, True
    for iteration in range(max_iterations):
        if stagnant_steps >= max_stagnant_steps or loss < ROUNDING_LOSS * target_square:
            break
        if is_accepted:
            compute_jacobian(program, tape, registers)
            for slot in range(count):
                previous[slot] = tape[program.slots[slot]].value
                past_curvature = hp.CURVATURE_DECAY * program.curvature[slot] if iteration else 0.0
                program.curvature[slot] = max(gram[slot, slot], past_curvature)
        for slot in range(count):
            if clamp_to_bounds(program, tape, slot, -np.inf if gram[count, slot] > 0 else np.inf) == previous[slot]:
                slot_damping = ACTIVE_BOUND_DAMPING * gram[slot, slot]
            elif slot < program.linear_count:
                slot_damping = RIDGE * gram[slot, slot]
            else:
                slot_damping = (RIDGE + damping) * program.curvature[slot]
            program.damping[slot] = slot_damping + 2 * MIN_PIVOT
        predicted_decrease, trial_loss = solve_damped_step(program, gram, count), np.inf
        if predicted_decrease >= 0:
            for slot in range(count):
                value = clamp_to_bounds(program, tape, slot, previous[slot] + program.step[slot])
                tape[program.slots[slot]].value = value
            trial_loss = solve_linear_constants(program, tape, registers, target_square, False)
        is_accepted = trial_loss < loss
        if is_accepted:
            stagnant_steps = stagnant_steps + 1 if trial_loss > loss * (1 - tolerance) else 0
            loss, damping = trial_loss, damping * hp.DAMPING_DECREASE
        else:
            stagnant_steps += 0 <= predicted_decrease < tolerance * loss
            damping = max(damping, MIN_DAMPING) * hp.DAMPING_INCREASE
    if not is_accepted:
        for slot in range(count):
            tape[program.slots[slot]].value = previous[slot]
        execute_program(program, tape, registers, program.code_start, program.forward_end, False)
    return loss
