"""Fit a template from many random starts, each drawn so that every term has a plausible magnitude on the data."""

import math

import numba
import numpy as np

from lawsmith.tools.equation.instructions import TARGET, WEIGHT
from lawsmith.tools.equation.operators import ABS, BRACKET, COS, EXP, LOG, NAMED, SIN, TERM, VOIGT, get_argument_index
from lawsmith.tools.equation.tape import TAPE_TYPE
from lawsmith.tools.fitting import hyperparameters as hp
from lawsmith.tools.fitting.autodiff import MAX_CONSTANTS, PROGRAM, emit_backward_pass, emit_forward_pass
from lawsmith.tools.fitting.frequency_scan import SCAN_ROW_COUNT, find_dominant_frequency
from lawsmith.tools.fitting.levenberg_marquardt import clamp_to_bounds, compute_jacobian, minimize_loss, prepare_program
from lawsmith.tools.fitting.registers import REGISTERS_TYPE, compute_dot, execute_program
from lawsmith.tools.runtime.jit import KernelArray, Struct, Tape, entry_kernel, get_data_pointer, kernel, view_kernel
from lawsmith.tools.runtime.rng import (
    RNG_STATE,
    draw_bernoulli,
    draw_integer,
    draw_log_uniform,
    draw_sign,
    draw_uniform,
)

# The `free` field of the node that stores a named constant's value tells where its start comes from.
START_PENDING, START_DRAWN, START_SPECIFIED = range(3)
EXACT_LOSS = 1e-24  # relative to the target's sum of squares

FITTER = np.dtype(
    [
        ("program", PROGRAM),
        ("rng", RNG_STATE),
        ("initial_values", "f8", MAX_CONSTANTS),
        ("best_values", "f8", MAX_CONSTANTS),
        ("screened_values", "f8", MAX_CONSTANTS),
        ("best_residual", "f8", hp.THOROUGH_MULTISTART_ROWS),  # on the subsample
        ("scan_rows", "f8", (SCAN_ROW_COUNT + 1) * hp.THOROUGH_MULTISTART_ROWS),
        ("scan_step_count", "i8"),  # 0 while frequencies are drawn at random
    ],
    align=True,
)
FITTER_TYPE = numba.from_dtype(FITTER)[::1]


@view_kernel
def get_scan_rows(fitter: Struct, width: int) -> KernelArray:
    return numba.carray(get_data_pointer(fitter.scan_rows), (SCAN_ROW_COUNT + 1, width))


@kernel
def get_term_value(program: Struct, tape: Tape, registers: KernelArray, term: int, row: int) -> float:
    instruction = program.code[program.node_register[term]]
    return float(tape[term].value * registers[instruction.left, row] * registers[instruction.right, row])


@kernel
def find_factor(tape: Tape, term: int, kind: int) -> int:
    """Return the first factor of `kind` in `term`, or 0. A named constant counts only while its start is pending."""
    factor = term + 1
    while factor < tape[term].end:
        node = tape[factor]
        if node.kind == kind and (kind != NAMED or tape[tape[0].end + node.index].free == START_PENDING):
            return factor
        factor = node.end
    return 0


@kernel
def get_constant_exponent(tape: Tape, term: int, index: int) -> float:
    """Return the exponent of the named constant `index` among the factors of `term`, or 0."""
    factor = term + 1
    while factor < tape[term].end:
        if tape[factor].kind == NAMED and tape[factor].index == index:
            return float(tape[factor].value)
        factor = tape[factor].end
    return 0.0


@kernel
def scan_frequency(fitter: Struct, tape: Tape, registers: KernelArray, term: int) -> float:
    """Return the multiple of `term` whose sinusoid is the strongest in the residual of the best fit so far."""
    rows = get_scan_rows(fitter, registers.shape[1])
    for row in range(registers.shape[1]):
        rows[0, row] = fitter.best_residual[row]
        rows[SCAN_ROW_COUNT, row] = get_term_value(fitter.program, tape, registers, term, row)
    step_radians = hp.SCAN_STEP_RADIANS * (0.9 + 0.2 * draw_uniform(fitter.rng))
    return find_dominant_frequency(rows[SCAN_ROW_COUNT], step_radians, fitter.scan_step_count, rows)[0]


@kernel
def draw_term_magnitude(
    fitter: Struct, tape: Tape, registers: KernelArray, parent: int, term: int, factor: int, row: int
) -> float:
    """Draw a magnitude for `term` at `row`, suited to its `parent` and siblings, to set its constant `factor` by."""
    program, rng, kind = fitter.program, fitter.rng, tape[parent].kind
    argument_index = get_argument_index(tape, term)
    is_width = kind == VOIGT and argument_index > 0
    sibling, sibling_count, other = 0, 0, parent + 1
    while other < tape[parent].end:
        is_comparable = get_argument_index(tape, other) == (0 if is_width else argument_index)
        if other != term and is_comparable and not find_factor(tape, other, NAMED):
            sibling_count += 1
            sibling = other if draw_bernoulli(rng, 1 / sibling_count) else sibling
        other = tape[other].end
    is_offset = tape[term].end == term + 2
    if is_width and sibling:
        return abs(get_term_value(program, tape, registers, sibling, row)) * draw_log_uniform(rng, 0.001, 0.3)
    if (kind == SIN or kind == COS) and fitter.scan_step_count and not is_offset:
        harmonic = 2 if tape[parent].value == 2 or draw_bernoulli(rng, 0.2) else 1  # as in cos(u)**2 or abs(sin(u))
        frequency = scan_frequency(fitter, tape, registers, term) / harmonic
        return frequency * abs(get_term_value(program, tape, registers, term, row))
    if kind == SIN or kind == COS:
        return draw_log_uniform(rng, 0.3, 4) if is_offset else draw_log_uniform(rng, 0.5, 0.8 * registers.shape[1])
    if parent and sibling and (kind == BRACKET or kind == ABS or kind == LOG or is_offset):
        ratio = 1.0 if draw_bernoulli(rng, 0.6) else draw_log_uniform(rng, 0.03, 30)
        magnitude = abs(get_term_value(program, tape, registers, term, row))
        ratio *= abs(get_term_value(program, tape, registers, sibling, row)) / magnitude
        # The sibling may scale with the same constant, as in (s/r)**12 - (s/r)**6.
        relative_exponent = 1 - get_constant_exponent(tape, sibling, tape[factor].index) / tape[factor].value
        return float(magnitude * ratio ** (1 / relative_exponent if relative_exponent else 1.0))
    if kind != BRACKET and kind != ABS:
        return draw_log_uniform(rng, 0.1, 100 if kind == EXP and draw_bernoulli(rng, 0.5) else 5)
    # No sibling or function sets the scale, so the target does, unless a linear constant absorbs it.
    outer = 1
    while tape[outer].end <= term:
        outer = tape[outer].end
    if tape[outer].free:
        return 1.0
    ratio = abs(registers[TARGET, row] / get_term_value(program, tape, registers, outer, row))
    return float(abs(get_term_value(program, tape, registers, term, row)) * ratio ** (1 / tape[parent].value))


@kernel
def draw_start(fitter: Struct, tape: Tape, registers: KernelArray) -> None:
    """Draw a value for each constant whose start is pending, from the innermost sums outwards."""
    program, rng, end = fitter.program, fitter.rng, tape[0].end
    for parent in range(end - 1, -1, -1):
        if tape[parent].kind == TERM:
            continue
        for is_offset_pass in range(2):  # an offset comes last, because it takes its magnitude from its siblings
            term = parent + 1
            while term < tape[parent].end:
                factor = find_factor(tape, term, NAMED)
                if not factor or (tape[term].end == term + 2) != (is_offset_pass == 1):
                    term = tape[term].end
                    continue
                constant = tape[end + tape[factor].index]
                constant.free, magnitude = START_DRAWN, draw_log_uniform(rng, 0.25, 4)
                is_exponent = tape[parent].kind == EXP and find_factor(tape, term, LOG)
                if not is_exponent and not find_factor(tape, term, NAMED):
                    execute_program(program, tape, registers, program.code_start, program.terms_end, True)
                    row = draw_integer(rng, registers.shape[1])
                    while registers[WEIGHT, row] == 0:
                        row = draw_integer(rng, registers.shape[1])
                    term_magnitude = draw_term_magnitude(fitter, tape, registers, parent, term, factor, row)
                    ratio = term_magnitude / abs(get_term_value(program, tape, registers, term, row))
                    if 0 < ratio < np.inf:
                        magnitude = math.exp(math.log(ratio) / tape[factor].value)
                is_width = tape[parent].kind == VOIGT and get_argument_index(tape, term) > 0
                constant.value = magnitude * (1.0 if is_width or draw_bernoulli(rng, 0.5) else draw_sign(rng))


@kernel
def move_start_into_bounds(fitter: Struct, tape: Tape) -> None:
    """Redraw each out-of-bounds start uniformly between its bounds, or reflect it if only one bound is finite."""
    program = fitter.program
    for slot in range(program.linear_count, program.slot_count):
        node = tape[program.slots[slot]]
        low, high = clamp_to_bounds(program, tape, slot, -np.inf), clamp_to_bounds(program, tape, slot, np.inf)
        nearest = clamp_to_bounds(program, tape, slot, node.value)
        if nearest != node.value:
            is_finite = high - low < np.inf
            node.value = low + (high - low) * draw_uniform(fitter.rng) if is_finite else 2 * nearest - node.value


@kernel
def save_constants(program: Struct, tape: Tape, values: KernelArray) -> None:
    for slot in range(program.slot_count):
        values[slot] = tape[program.slots[slot]].value


@kernel
def restore_constants(program: Struct, tape: Tape, values: KernelArray) -> None:
    for slot in range(program.slot_count):
        tape[program.slots[slot]].value = values[slot]


@kernel
def subsample_registers(program: Struct, rng: Struct, registers: KernelArray, subsample: KernelArray) -> None:
    """Fill `subsample` with a stratified sample of the data rows of `registers` that have a nonzero weight."""
    weighted_count, row, visited_count = 0, -1, 0
    for weight in registers[WEIGHT]:
        weighted_count += weight != 0
    for stratum in range(subsample.shape[1]):
        chosen = (stratum * weighted_count + draw_integer(rng, weighted_count)) // subsample.shape[1]
        while visited_count <= chosen:
            row += 1
            visited_count += registers[WEIGHT, row] != 0
        for register in range(program.code_start):
            subsample[register, stratum] = registers[register, row]


@kernel
def explains_target(registers: KernelArray, loss: float) -> bool:
    """Return True if `loss` is well below that of the best constant on `registers`."""
    target, weight = registers[TARGET], registers[WEIGHT]
    constant_loss = compute_dot(target, target) - compute_dot(target, weight) ** 2 / compute_dot(weight, weight)
    return loss < hp.MAX_UNEXPLAINED_SHARE * constant_loss


@kernel
def is_white_noise(residual: KernelArray, row_order: KernelArray) -> bool:
    """Return True if `residual`, at the rows `row_order`, has neither serial correlation nor a spike."""
    square, lagged, peak, previous = 0.0, 0.0, 0.0, 0.0
    for row in row_order:
        value = residual[row]
        square, lagged, peak, previous = square + value**2, lagged + value * previous, max(peak, value**2), value
    count = len(row_order)
    if count < hp.MIN_WHITENESS_ROWS:
        return False
    max_peak = (2 * math.log(count) + hp.SPIKE_DEVIANCE) * square / count
    return lagged < hp.MAX_SERIAL_CORRELATION_Z * square / math.sqrt(count) and peak < max_peak


@kernel
def find_nonlinear_term(tape: Tape, skip_count: int) -> int:
    """Return the outer term with a randomly started constant that follows `skip_count` others, or 0."""
    end, term = tape[0].end, 1
    while term < end:
        is_nonlinear = False
        for node in range(term, tape[term].end):
            is_nonlinear |= tape[node].kind == NAMED and tape[end + tape[node].index].free != START_SPECIFIED
        if is_nonlinear and not skip_count:
            return term
        skip_count, term = skip_count - is_nonlinear, tape[term].end
    return 0


@kernel
def screen_starts(
    fitter: Struct, tape: Tape, subsample: KernelArray, root: int, probability: float, draw_count: int
) -> None:
    """Leave `tape` at the best of `draw_count` draws, compared without descent.

    Each is the best fit so far, with the constants under the node `root` drawn again with `probability`.
    """
    program, end, best_loss = fitter.program, tape[0].end, np.inf
    restore_constants(program, tape, fitter.best_values)
    redrawn = 0  # a bit for each named constant
    for node in range(root, tape[root].end):
        if tape[node].kind == NAMED and tape[end + tape[node].index].free != START_SPECIFIED:
            redrawn |= 1 << tape[node].index
    for index in range(len(tape) - end):
        redrawn &= ~(int(not draw_bernoulli(fitter.rng, probability)) << index)
    for draw in range(draw_count):
        for index in range(len(tape) - end):
            if redrawn >> index & 1:
                tape[end + index].value, tape[end + index].free = 1.0, START_PENDING
        draw_start(fitter, tape, subsample)
        move_start_into_bounds(fitter, tape)
        if draw_count == 1:
            return
        loss = minimize_loss(program, tape, subsample, 0, 0.0, 0)
        if loss < best_loss or not draw:
            best_loss = loss
            save_constants(program, tape, fitter.screened_values)
    restore_constants(program, tape, fitter.screened_values)


@kernel
def search_starts(
    fitter: Struct,
    tape: Tape,
    subsample: KernelArray,
    registers: KernelArray,
    row_order: KernelArray,
    max_starts: int,
    agreeing_starts: int,
) -> None:
    """Leave `tape` at the best minimum on `subsample`. The other parameters are those of `fit_tape`."""
    program, constant_count, term_count = fitter.program, len(tape) - tape[0].end, 0
    while find_nonlinear_term(tape, term_count):
        term_count += 1
    has_sinusoid = False
    for node in range(tape[0].end):
        has_sinusoid |= tape[node].kind == SIN or tape[node].kind == COS
    best_loss, best_full_loss, agreement_count, stagnant_count, perturbation_count = np.inf, np.inf, 0, 0, 0
    is_white, is_explained = False, False
    exact_loss = EXACT_LOSS * compute_dot(subsample[TARGET], subsample[TARGET])
    step_count = min(int(math.pi / hp.SCAN_STEP_RADIANS * registers.shape[1]), hp.MAX_SCAN_STEPS)  # to Nyquist's limit
    save_constants(program, tape, fitter.best_values)
    for start in range(max_starts):
        # Most starts redraw one term of the best fit, so that several peaks or sinusoids are found one at a time.
        period = hp.INDEPENDENT_START_PERIOD if term_count > 1 else 2
        is_independent = start % period == 0 or best_loss == np.inf or constant_count < 3
        is_scan = has_sinusoid and best_loss < np.inf and (start < 4 or draw_bernoulli(fitter.rng, 0.5))
        fitter.scan_step_count = step_count if is_scan else 0
        if not start:
            move_start_into_bounds(fitter, tape)  # the first start is all ones
        elif is_independent or (is_scan and term_count == 1):
            screen_starts(fitter, tape, subsample, 0, 1.0, 1)
        elif term_count > 1 and not draw_bernoulli(fitter.rng, hp.MIXED_REDRAW_PROBABILITY):
            term, perturbation_count = (
                find_nonlinear_term(tape, perturbation_count % term_count),
                perturbation_count + 1,
            )
            screen_starts(fitter, tape, subsample, term, 1.0, 1 if is_scan else hp.SCREENED_DRAWS)
        else:
            screen_starts(fitter, tape, subsample, 0, hp.REDRAW_PROBABILITY, 1)
        if best_loss == np.inf and start > 1:  # the subsample's minima may all be undefined on some other row
            minimize_loss(program, tape, registers, *hp.MULTISTART_STOPPING)
            loss = minimize_loss(program, tape, subsample, 0, 0.0, 0)
        else:
            loss = minimize_loss(program, tape, subsample, *hp.MULTISTART_STOPPING)
        stagnant_count += 1
        if loss < best_loss * (1 + hp.SAME_MINIMUM_TOLERANCE):
            for row in range(subsample.shape[1] if loss < best_loss else 0):
                fitter.best_residual[row] = subsample[program.residual, row]
            # The loss on all rows decides what is saved, since a fit may be poor or undefined outside the subsample.
            full_loss = minimize_loss(program, tape, registers, 0, 0.0, 0)
            if full_loss < best_full_loss:
                best_full_loss, is_explained = full_loss, explains_target(registers, full_loss)
                is_white = is_explained and is_white_noise(registers[program.residual], row_order)
                save_constants(program, tape, fitter.best_values)
            if full_loss < np.inf and loss < best_loss * (1 - hp.SAME_MINIMUM_TOLERANCE):
                best_loss, agreement_count, stagnant_count = loss, 1, 0
            elif full_loss < np.inf:
                agreement_count += is_independent
        if (
            agreement_count >= (agreeing_starts if is_explained else hp.UNEXPLAINED_AGREEMENT_FACTOR * agreeing_starts)
            or best_loss < exact_loss
        ):
            break
        if is_white and stagnant_count >= hp.CONFIRMING_STARTS + hp.CONFIRMING_STARTS_PER_TERM * term_count:
            break
    restore_constants(program, tape, fitter.best_values)


@kernel
def fit_from_specified_start(fitter: Struct, tape: Tape, registers: KernelArray) -> None:
    """Fit from the caller's start with and without variable projection, and leave `tape` at the better result.

    Variable projection finds deeper minima, but its long first steps can swap two similar terms or two signs. So the
    result without it is kept unless it is clearly worse.
    """
    program, linear_count = fitter.program, fitter.program.linear_count
    save_constants(program, tape, fitter.initial_values)
    program.linear_count = 0
    minimize_loss(program, tape, registers, *hp.UNPROJECTED_STOPPING)
    program.linear_count = linear_count
    unprojected_loss = minimize_loss(program, tape, registers, *hp.FULL_STOPPING)
    save_constants(program, tape, fitter.best_values)
    restore_constants(program, tape, fitter.initial_values)
    margin = EXACT_LOSS * compute_dot(registers[TARGET], registers[TARGET])
    if minimize_loss(program, tape, registers, *hp.FULL_STOPPING) > unprojected_loss * (1 - 1e-6) - margin:
        restore_constants(program, tape, fitter.best_values)


@entry_kernel(FITTER_TYPE, TAPE_TYPE, numba.int64)
def count_registers(fitters: Struct, tape: Tape, input_count: int) -> int:
    """Return the number of registers that `tape` needs with `input_count` inputs."""
    program = fitters[0].program
    emit_forward_pass(program, tape, input_count)
    emit_backward_pass(program)
    return int(program.register_count)


@entry_kernel(
    FITTER_TYPE,
    TAPE_TYPE,
    REGISTERS_TYPE,
    REGISTERS_TYPE,
    numba.int64[::1],
    *[numba.int64] * 4,
    numba.boolean,
    numba.int64[::1],
)
def fit_tape(
    fitters: Struct,
    tape: Tape,
    subsample: KernelArray,
    registers: KernelArray,
    row_order: KernelArray,
    input_count: int,
    max_starts: int,
    agreeing_starts: int,
    seed: int,
    thorough: bool,
    jacobian_registers: KernelArray,
) -> float:
    """Fit `tape` in place, and return its loss.

    Args:
        fitters: scratch memory, an array of one FITTER record.
        tape: the template, followed by one node for the value of each named constant.
        subsample: the register matrix for the starts. It is filled here if it is narrower than `registers`.
        registers: the register matrix of all data rows.
        row_order: the rows in the order of the only input, or empty if there is no such order.
        input_count: the number of input registers.
        max_starts: the most random starts to try, or 0 to fit from the values on the tape.
        agreeing_starts: how many starts must reach the best minimum to stop earlier.
        seed: the RNG state.
        thorough: whether to converge to the last digit after random starts.
        jacobian_registers: receives, for each fitted node, the register of its Jacobian column.
    """
    fitter = fitters[0]
    program, fitter.rng.state = fitter.program, seed
    if not prepare_program(program, tape, registers, input_count):
        return np.inf
    if max_starts:
        if subsample.shape[1] < registers.shape[1]:
            subsample_registers(program, fitter.rng, registers, subsample)
        search_starts(fitter, tape, subsample, registers, row_order, max_starts, agreeing_starts)
    elif 0 < program.linear_count < program.slot_count:
        fit_from_specified_start(fitter, tape, registers)
    if max_starts and not thorough:
        loss = minimize_loss(program, tape, registers, *hp.QUICK_STOPPING)
    else:
        loss = minimize_loss(program, tape, registers, *hp.FULL_STOPPING)
    compute_jacobian(program, tape, registers)
    for slot in range(program.slot_count):
        jacobian_registers[program.slots[slot]] = program.jacobian[program.slots[slot]]
    return loss
