"""Find products of basis functions that explain the parent's residual, and try the best as new terms or factors.

With the residual and a product both projected off the parent's Jacobian, their correlation predicts the improvement of
a fit, at a hundredth of its cost.
"""

import math

import numpy as np

from lawsmith.tools.equation.canonical_form import NIL, add_sums, multiply_sums, raise_to_power, scale_sum
from lawsmith.tools.equation.operators import BRACKET, EXP
from lawsmith.tools.fitting.registers import compute_dot
from lawsmith.tools.runtime.jit import KernelArray, Struct, kernel, reduction_kernel
from lawsmith.tools.runtime.rng import draw_bernoulli, draw_integer, draw_uniform
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.ablations import FACTOR_CORRECTIONS, INNER_CORRECTIONS
from lawsmith.tools.search.kernels.basis_functions import build_basis
from lawsmith.tools.search.kernels.evaluate import evaluate_candidate
from lawsmith.tools.search.kernels.function_forms import apply_random_form
from lawsmith.tools.search.kernels.parent import (
    add_row,
    draw_child,
    get_argument,
    get_subexpression,
    multiply_rows,
    multiply_term_rescaled,
    remove_factor,
    replace_argument,
    replace_term,
)
from lawsmith.tools.search.kernels.workspace import (
    BEAM_ROWS,
    EFFECT_ROWS,
    FUNCTION_ROWS,
    MAX_CORRECTIONS,
    NO_SNIPPET,
    ORTHONORMAL_ROWS,
    SCRATCH_ROWS,
    SENSITIVITY_ROWS,
    WEIGHTED_ROWS,
    get_basis_row,
    get_ones,
    is_enabled,
    make_call,
    make_function,
    make_number,
    multiply_by_power,
)

SPAN_TOLERANCE = 1e-13  # a column that retains less of its sum of squares after projection is in the Jacobian's span

# Factors whose first-order expansion is 1 + c*phi, or that replace it. The last two apply only to a single term.
RECIPROCAL, LINEAR, POWER, EXPONENTIAL, BARE, RANDOM_FORM, EXPANDED, INSIDE_BASE, FACTOR_VARIANT_COUNT = range(9)


@reduction_kernel
def score_basis_function(workspace: Struct, values: KernelArray) -> tuple[float, float]:
    """Return the share of the residual that the weighted `values` explain, and their least-squares coefficient."""
    width = workspace.width
    weight, residual = get_basis_row(workspace, WEIGHTED_ROWS), get_basis_row(workspace, WEIGHTED_ROWS + 1)
    square, projection = 0.0, 0.0
    for i in range(width):
        square += (weight[i] * values[i]) ** 2
        projection += residual[i] * values[i]
    remaining_square = square
    for k in range(WEIGHTED_ROWS + 2, WEIGHTED_ROWS + 2 + workspace.rank, 3):  # three rows share each load of `values`
        row0, row1, row2 = get_basis_row(workspace, k), get_basis_row(workspace, k + 1), get_basis_row(workspace, k + 2)
        dot0, dot1, dot2 = 0.0, 0.0, 0.0
        for i in range(width):
            dot0, dot1, dot2 = dot0 + row0[i] * values[i], dot1 + row1[i] * values[i], dot2 + row2[i] * values[i]
        remaining_square -= dot0 * dot0 + dot1 * dot1 + dot2 * dot2
    if not SPAN_TOLERANCE * square < remaining_square < np.inf:
        return 0.0, 0.0
    share = min(projection * projection / remaining_square, 1 - 1e-9)
    return share, projection / remaining_square * workspace.residual_norm


@kernel
def prepare_scoring(workspace: Struct, weight: KernelArray) -> None:
    """Fill the weighted rows: `weight`, its products with the residual and the orthonormal rows, and two zero rows."""
    rank = workspace.rank
    multiply_rows(get_basis_row(workspace, WEIGHTED_ROWS), 1.0, weight, get_ones(workspace))
    residual = get_basis_row(workspace, ORTHONORMAL_ROWS + rank)
    multiply_rows(get_basis_row(workspace, WEIGHTED_ROWS + 1), 1.0, weight, residual)
    for k in range(rank + 2):
        direction = get_basis_row(workspace, ORTHONORMAL_ROWS + min(k, rank))
        multiply_rows(get_basis_row(workspace, WEIGHTED_ROWS + 2 + k), 1.0 * (k < rank), weight, direction)


@kernel
def record_correction(workspace: Struct, correction: Struct) -> None:
    if workspace.correction_count < MAX_CORRECTIONS and correction.explained_share > 0:
        complexity = workspace.heap.cells[correction.expression].complexity
        score = -math.log(1 - correction.explained_share) / complexity**hp.CORRECTION_COMPLEXITY_EXPONENT
        correction.score = score * math.exp(hp.CORRECTION_SCORE_JITTER * draw_uniform(workspace.rng))
        workspace.corrections[workspace.correction_count] = correction
        workspace.correction_count += 1


@kernel
def extend_beam(workspace: Struct, depth: int) -> None:
    """Score each entry of the previous beam times each basis function, and keep the best in the beam of `depth`.

    The last slot is reserved for powers of an input.
    """
    side = depth % 2
    previous, beam = workspace.beams[side], workspace.beams[1 - side]
    for entry in beam:
        entry.explained_share, entry.score = -1.0, 0.0
    for predecessor in range(hp.BEAM_WIDTH):
        if previous[predecessor].explained_share < 0:
            continue
        prepare_scoring(workspace, get_basis_row(workspace, BEAM_ROWS + side * hp.BEAM_WIDTH + predecessor))
        for index in range(workspace.basis_count):
            function = workspace.basis_functions[index]
            if function.is_compound and previous[predecessor].compound_count > (depth == 1):
                continue
            workspace.program.work += 1 + workspace.rank // 2
            share, coefficient = score_basis_function(workspace, get_basis_row(workspace, FUNCTION_ROWS + index))
            slot = hp.BEAM_WIDTH - 1 if not function.is_compound else 0
            for k in range(hp.BEAM_WIDTH - 1):
                slot = k if beam[k].score < beam[slot].score else slot
            complexity = min(workspace.heap.cells[function.expression].complexity, hp.MAX_PENALIZED_COMPLEXITY)
            score = share / (1 - share) * (1 - hp.BEAM_COMPLEXITY_PENALTY * complexity)
            if score <= beam[slot].score:
                continue
            is_duplicate = False
            for k in range(hp.BEAM_WIDTH):
                is_duplicate |= abs(beam[k].explained_share - share) < 1e-10
            if not is_duplicate:
                entry = beam[slot]
                entry.explained_share, entry.coefficient, entry.score = share, coefficient, score
                entry.basis_function, entry.predecessor = index, predecessor


@kernel
def run_beam_search(workspace: Struct, term: int, is_factor: bool, weight: KernelArray) -> None:
    """Grow products one basis function at a time, and record the good ones as corrections of `term`.

    `weight` is the derivative of the weighted prediction by the product, which multiplies `term` if `is_factor`.
    """
    heap, weight_square, best_share = workspace.heap, compute_dot(weight, weight), 0.0
    for entry in workspace.beams[0]:
        entry.explained_share = -1.0
    constant = workspace.beams[0, 0]
    constant.expression, constant.term, constant.is_factor = make_number(heap, 1.0), term, is_factor
    constant.snippet, constant.compound_count = NO_SNIPPET, 0
    multiply_rows(get_basis_row(workspace, BEAM_ROWS), 1.0, weight, get_ones(workspace))
    prepare_scoring(workspace, weight)
    constant.explained_share, constant.coefficient = score_basis_function(workspace, get_ones(workspace))
    record_correction(workspace, constant)
    for depth in range(min(workspace.active_count + 1, hp.MAX_BEAM_DEPTH)):
        extend_beam(workspace, depth)
        side, depth_best_share = depth % 2, 0.0
        for k in range(hp.BEAM_WIDTH):
            entry = workspace.beams[1 - side, k]
            if entry.explained_share < 0:
                continue
            function = workspace.basis_functions[entry.basis_function]
            predecessor = workspace.beams[side, entry.predecessor]
            row = get_basis_row(workspace, BEAM_ROWS + (1 - side) * hp.BEAM_WIDTH + k)
            predecessor_row = get_basis_row(workspace, BEAM_ROWS + side * hp.BEAM_WIDTH + entry.predecessor)
            multiply_rows(row, 1.0, get_basis_row(workspace, FUNCTION_ROWS + entry.basis_function), predecessor_row)
            entry.expression = multiply_sums(heap, predecessor.expression, function.expression)
            entry.term, entry.is_factor, entry.snippet = term, is_factor, max(predecessor.snippet, function.snippet)
            entry.compound_count = predecessor.compound_count + function.is_compound
            entry.magnitude = math.sqrt(compute_dot(row, row) / weight_square)
            depth_best_share = max(depth_best_share, entry.explained_share)
            if entry.explained_share > 0.9 * best_share:
                record_correction(workspace, entry)
        if depth_best_share <= 1.001 * best_share:
            break
        best_share = depth_best_share


@kernel
def multiply_parent(workspace: Struct, term: int, factor: int, rescale: bool) -> int:
    """Return the parent with `term`, or all of it for node 0, multiplied by the expression `factor`."""
    if not term:
        return multiply_sums(workspace.heap, workspace.parent_expression, factor)
    if rescale:
        return multiply_term_rescaled(workspace, term, factor)
    return replace_term(workspace, term, multiply_sums(workspace.heap, get_subexpression(workspace, term), factor))


@kernel
def try_factor_correction(workspace: Struct, correction: Struct) -> None:
    """Evaluate the parent with each variant of the factor 1 + c*phi, where phi is the expression of `correction`."""
    heap, rng, term, phi = workspace.heap, workspace.rng, correction.term, correction.expression
    shrinkage = min(1.0, hp.MAX_INITIAL_FACTOR_CHANGE / (abs(correction.coefficient) * correction.magnitude))
    change = scale_sum(heap, phi, correction.coefficient * shrinkage, True)
    for variant in range(FACTOR_VARIANT_COUNT if term else EXPANDED):
        if variant <= POWER:
            exponent = (-1.0, 1.0, (0.5, -0.5, 2.0, -2.0)[draw_integer(rng, 4)])[variant]
            base = add_sums(heap, make_number(heap, 1.0), scale_sum(heap, change, 1 / exponent, True))
            if variant == LINEAR and draw_bernoulli(rng, 0.5):
                continue
            free = variant == POWER and draw_bernoulli(rng, 0.25)
            candidate = multiply_parent(workspace, term, make_call(heap, BRACKET, base, exponent, free), False)
        elif variant == EXPONENTIAL:
            candidate = multiply_parent(workspace, term, make_function(heap, EXP, change), False)
        elif variant == BARE:
            candidate = multiply_parent(workspace, term, phi, True)
        elif variant == RANDOM_FORM:  # such as sin(u)/u or log(1 + u)/u
            operand = phi if draw_bernoulli(rng, 0.6) else raise_to_power(heap, phi, 0.5, False)
            form = apply_random_form(workspace, operand)
            form = multiply_by_power(heap, form, operand, -1.0 if draw_bernoulli(rng, 0.7) else 0.0)
            candidate = multiply_parent(workspace, term, form, True)
        elif variant == EXPANDED:
            original = get_subexpression(workspace, term)
            candidate = replace_term(workspace, term, add_sums(heap, original, multiply_sums(heap, original, change)))
        else:  # INSIDE_BASE: the base of one factor gains a term
            factor = draw_child(workspace, term)
            exponent = workspace.parent[factor].value
            base = raise_to_power(heap, get_subexpression(workspace, factor), 1 / exponent, False)
            base = add_sums(heap, base, scale_sum(heap, multiply_sums(heap, base, change), 1 / exponent, True))
            power = make_call(heap, BRACKET, base, exponent, False)
            candidate = NIL
            if not workspace.parent[factor].free:
                candidate = replace_term(workspace, term, multiply_sums(heap, remove_factor(workspace, factor), power))
        evaluate_candidate(workspace, candidate, False)


@kernel
def try_term_correction(workspace: Struct, correction: Struct) -> None:
    """Evaluate the parent with the expression of `correction` added beside its term."""
    heap, enclosing = workspace.heap, workspace.enclosing_nodes[correction.term]
    for step in (1.0, 0.1):  # a full step can leave the domain of a root or a logarithm
        addend = scale_sum(heap, correction.expression, step * correction.coefficient, True)
        candidate = replace_argument(workspace, enclosing, add_sums(heap, get_argument(workspace, enclosing), addend))
        if evaluate_candidate(workspace, candidate, False) < np.inf or not enclosing:
            break


@kernel
def find_corrections(workspace: Struct) -> None:
    """Run a beam search at the outer sum, at some inner sums and terms, and at the whole parent."""
    rng, term_count, tries_factors = workspace.rng, workspace.term_count, is_enabled(workspace, FACTOR_CORRECTIONS)
    workspace.correction_count = 0
    prediction = get_basis_row(workspace, SCRATCH_ROWS + 5)
    multiply_rows(prediction, 0.0, get_ones(workspace), get_ones(workspace))
    for k in range(term_count):
        term = workspace.terms[k]
        enclosing, effect = workspace.enclosing_nodes[term], get_basis_row(workspace, EFFECT_ROWS + term)
        if not enclosing:
            add_row(prediction, 1.0, effect)
        elif not is_enabled(workspace, INNER_CORRECTIONS):
            continue
        if term == enclosing + 1 and (not enclosing or draw_bernoulli(rng, hp.INNER_SITES / term_count)):
            run_beam_search(workspace, term, False, get_basis_row(workspace, SENSITIVITY_ROWS + term))
        has_factors = workspace.parent[term].end > term + 1
        if tries_factors and has_factors and draw_bernoulli(rng, hp.FACTOR_SITES / term_count):
            run_beam_search(workspace, term, True, effect)
    if tries_factors and workspace.heap.cells[workspace.parent_expression].next != NIL:
        run_beam_search(workspace, 0, True, prediction)


@kernel
def correct_residual(workspace: Struct) -> None:
    """Find corrections of the parent, and evaluate those of the highest score."""
    heap, corrections = workspace.heap, workspace.corrections
    build_basis(workspace)
    find_corrections(workspace)
    for _ in range(min(hp.CORRECTIONS_PER_PARENT, workspace.correction_count)):
        best, heap_top = corrections[0], heap.top
        for k in range(workspace.correction_count):
            best = corrections[k] if corrections[k].score > best.score else best
        best.score, workspace.candidate_snippet = -1.0, best.snippet
        if best.is_factor:
            try_factor_correction(workspace, best)
        else:
            try_term_correction(workspace, best)
        heap.top = heap_top
    workspace.candidate_snippet = NO_SNIPPET
