"""Fit a candidate, insert it in the archive, and do the same with its simplified forms."""

import numpy as np

from lawsmith.tools.constraints.checks import EXPONENT_OPERATORS, has_valid_structure, uses_allowed_operators
from lawsmith.tools.equation.canonical_form import NIL, write_tape
from lawsmith.tools.equation.operators import TERM
from lawsmith.tools.fitting.levenberg_marquardt import minimize_loss, prepare_program
from lawsmith.tools.fitting.registers import execute_program
from lawsmith.tools.runtime.jit import Struct, kernel
from lawsmith.tools.runtime.rng import draw_bernoulli
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.archive import (
    MAX_MEMBER_NODES,
    copy_tape,
    count_occurrence,
    get_front_loss,
    insert_candidate,
)
from lawsmith.tools.search.kernels.simplify import simplify_sum
from lawsmith.tools.search.kernels.workspace import MAX_CANDIDATE_CONSTANTS, get_registers, is_admissible

REFERENCE_WIDTH = 64  # the number of rows at which the width-dependent hyperparameters are stated


@kernel
def fit_candidate(workspace: Struct, expression: int, force: bool) -> float:
    """Fit `expression` in `workspace.candidate`, offer it to the archive, and return its loss, or infinity.

    Without `force`, it is skipped if it is too complex or violates the constraints, and may be if it was tried before.
    """
    heap, program, archive, tape = workspace.heap, workspace.program, workspace.archive, workspace.candidate
    complexity, structure_hash = heap.cells[expression].complexity, heap.cells[expression].structure_hash
    program.work += hp.CANDIDATE_OVERHEAD_INSTRUCTIONS * REFERENCE_WIDTH // workspace.width
    is_too_complex = complexity > archive.max_complexity + hp.SIMPLIFICATION_COMPLEXITY_SLACK
    if expression == NIL or (is_too_complex and not force) or not write_tape(heap, expression, tape):
        return np.inf
    is_linear, previous_term_end = True, 1
    for node in range(1, tape[0].end):
        if tape[node].kind == TERM:
            tape[node].free = 1
            is_linear &= node == previous_term_end
            previous_term_end = tape[node].end
        else:
            is_linear &= not tape[node].free
    # A forbidden exponent may be rounded to an allowed one, so such a candidate is fitted, though not inserted.
    check = workspace.check
    if not uses_allowed_operators(check, tape, EXPONENT_OPERATORS) or not (force or has_valid_structure(check, tape)):
        return np.inf
    # A linear fit has one solution, so it is not repeated. A nonlinear one may reach another local minimum.
    earlier_fits = count_occurrence(archive, structure_hash)
    if earlier_fits and not force and (is_linear or not draw_bernoulli(workspace.rng, 1 / (1 + earlier_fits))):
        return np.inf
    registers = get_registers(workspace)
    if not prepare_program(program, tape, registers, workspace.input_count):
        return np.inf
    if program.slot_count > MAX_CANDIDATE_CONSTANTS:
        return np.inf
    workspace.fit_count += 1
    front_loss = get_front_loss(archive, complexity)
    loss = minimize_loss(program, tape, registers, *hp.SCREENING_STOPPING)
    if (loss < hp.REFINEMENT_LOSS_RATIO * front_loss or force) and loss < np.inf and not is_linear:
        loss = minimize_loss(program, tape, registers, *hp.REFINEMENT_STOPPING)
    if loss == np.inf:
        return loss
    loss = max(loss, workspace.loss_tolerance)
    if program.slot_count <= workspace.max_constants and is_admissible(workspace):
        improvement = workspace.best_improvement
        is_short = complexity <= min(archive.max_complexity, hp.MAX_LAW_COMPLEXITY) and tape[0].end <= MAX_MEMBER_NODES
        if is_short and improvement.ratio * loss < front_loss < np.inf:
            improvement.ratio, improvement.snippet = front_loss / loss, workspace.candidate_snippet
            copy_tape(workspace.parent, improvement.parent)
            copy_tape(tape, improvement.child)
        insert_candidate(workspace, loss, complexity, structure_hash)
    return loss


@kernel
def evaluate_candidate(workspace: Struct, expression: int, force: bool) -> float:
    """Call `fit_candidate`, then simplify and refit while the result is near the front. Return the first loss."""
    cells, program, tape = workspace.heap.cells, workspace.program, workspace.candidate
    first_loss = loss = fit_candidate(workspace, expression, force)
    for tolerance in hp.EXPONENT_ROUNDING_TOLERANCES:
        front_loss = get_front_loss(workspace.archive, cells[expression].complexity)
        if not loss < (np.inf if force else hp.REFINEMENT_LOSS_RATIO * front_loss):
            break
        execute_program(program, tape, get_registers(workspace), program.forward_end, program.register_count, True)
        min_effect = max(
            hp.INSIGNIFICANT_LOSS_SHARE * loss * REFERENCE_WIDTH / workspace.width,
            hp.INSIGNIFICANT_TOLERANCE_RATIO * workspace.loss_tolerance,
        )
        simplified = simplify_sum(workspace, 0, min_effect, tolerance)
        if cells[simplified].structure_hash != cells[expression].structure_hash:
            expression = simplified
            loss = fit_candidate(workspace, simplified, force or loss <= workspace.loss_tolerance)
        else:
            has_fitted_exponent = False
            for node in range(tape[0].end):
                has_fitted_exponent |= tape[node].kind != TERM and tape[node].free != 0
            if not has_fitted_exponent:
                break
    return first_loss
