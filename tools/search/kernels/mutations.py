"""Mutations: changes to the parent that its derivatives cannot suggest. Each returns a candidate, or NIL."""

import numpy as np

from lawsmith.tools.equation.canonical_form import (
    NIL,
    add_sums,
    allocate_cell,
    as_term,
    from_factors,
    is_integer,
    merge_factors,
    multiply_sums,
    raise_to_power,
    read_tape,
    scale_sum,
)
from lawsmith.tools.equation.operators import BRACKET, COS, EXP, INPUT, LOG, SIGN, SIN, TANH, TERM
from lawsmith.tools.runtime.jit import Struct, kernel
from lawsmith.tools.runtime.rng import draw_bernoulli, draw_integer, draw_log_uniform, draw_sign, draw_uniform
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.archive import copy_tape
from lawsmith.tools.search.kernels.function_forms import (
    REGROUPING_FORM_COUNT,
    apply_form,
    apply_form_pair,
    apply_random_form,
    draw_factors,
    draw_input_power,
    draw_operand,
    draw_random_function,
    make_unscaled_input,
)
from lawsmith.tools.search.kernels.parent import (
    draw_child,
    draw_input,
    draw_term,
    get_argument,
    get_subexpression,
    multiply_term_rescaled,
    remove_factor,
    remove_term,
    replace_argument,
    replace_term,
    replace_term_rescaled,
    rescale_to_term,
)
from lawsmith.tools.search.kernels.simplify import distribute_term
from lawsmith.tools.search.kernels.workspace import (
    evaluate_expression,
    is_number,
    make_call,
    make_function,
    make_number,
    make_variable,
    multiply_by_power,
    substitute_input,
)


@kernel
def replace_factor(workspace: Struct, factor: int, base: int, exponent: float, free: bool) -> int:
    """Return the parent with base**exponent in place of `factor`."""
    heap = workspace.heap
    product = multiply_sums(heap, remove_factor(workspace, factor), raise_to_power(heap, base, exponent, free))
    return NIL if base == NIL else replace_term_rescaled(workspace, workspace.enclosing_nodes[factor], product)


@kernel
def get_base(workspace: Struct, factor: int) -> int:
    """Return `factor` without its exponent."""
    node = workspace.parent[factor]
    if node.kind == INPUT:
        return make_variable(workspace.heap, node.index, 1.0)
    return make_function(workspace.heap, node.kind, get_argument(workspace, factor))


@kernel
def change_exponent(workspace: Struct, factor: int) -> int:
    """Round a fitted exponent, or free a fixed one, or replace it with a nearby one."""
    exponent, free, rng = workspace.parent[factor].value, False, workspace.rng
    if workspace.parent[factor].free:
        exponent = np.rint(2 * exponent) / 2 if draw_bernoulli(rng, 0.5) else np.rint(exponent)
    elif draw_bernoulli(rng, 0.4):
        free = True
    else:
        exponent = (exponent + 1, exponent - 1, 2 * exponent, exponent / 2, -exponent)[draw_integer(rng, 5)]
    return replace_factor(workspace, factor, get_base(workspace, factor), exponent, free)


@kernel
def wrap_factors(workspace: Struct, factor: int) -> int:
    """Replace `factor`, with some of the other factors of its term, by a random form of their product."""
    heap, term = workspace.heap, workspace.enclosing_nodes[factor]
    operand = draw_factors(workspace, term, factor)
    rest = multiply_by_power(heap, get_subexpression(workspace, term), operand, -1.0)
    if draw_bernoulli(workspace.rng, 0.3):  # the exponent may belong outside the form
        exponent = workspace.parent[factor].value
        form = apply_random_form(workspace, raise_to_power(heap, operand, 1 / exponent, False))
        product = multiply_by_power(heap, rest, form, np.rint(2 * exponent) / 2)
    else:
        product = multiply_sums(heap, rest, apply_random_form(workspace, operand))
    return replace_term_rescaled(workspace, term, product)


@kernel
def replace_form(workspace: Struct, factor: int) -> int:
    """Replace `factor` with another form of its argument. Two forms can be similar up to a power of that argument."""
    heap, rng = workspace.heap, workspace.rng
    if draw_bernoulli(rng, 0.25):
        operand = get_argument(workspace, factor)
    else:
        operand = get_subexpression(workspace, draw_child(workspace, factor))
    if draw_bernoulli(rng, 0.3):
        operand = raise_to_power(heap, operand, 0.5, False)
    form = apply_random_form(workspace, operand)
    if not draw_bernoulli(rng, 0.5):
        form = multiply_by_power(heap, form, operand, draw_sign(rng))
    return replace_factor(workspace, factor, form, 1.0, False)


@kernel
def change_function(workspace: Struct, factor: int) -> int:
    """Apply another function to the argument of `factor`."""
    node, kind = workspace.parent[factor], (BRACKET, EXP, LOG, SIN, COS, TANH)[draw_integer(workspace.rng, 6)]
    if node.kind == TANH and draw_bernoulli(workspace.rng, 0.5):  # only a steep tanh can locate a step
        kind = SIGN
    function = make_function(workspace.heap, kind, get_argument(workspace, factor))
    return replace_factor(workspace, factor, function, node.value, False)


@kernel
def move_factor_inside(workspace: Struct, factor: int) -> int:
    """Move a random factor of the same term into the argument of `factor`."""
    heap, node, term = workspace.heap, workspace.parent[factor], workspace.enclosing_nodes[factor]
    moved = get_subexpression(workspace, draw_child(workspace, term))
    root = as_term(heap, raise_to_power(heap, moved, 1 / (node.value if node.kind == BRACKET else 1.0), False))
    argument = distribute_term(heap, get_argument(workspace, factor), root)
    function = make_call(heap, node.kind, argument, node.value, node.free != 0)
    rest = multiply_by_power(heap, remove_factor(workspace, factor), moved, -1.0)
    return replace_term_rescaled(workspace, term, multiply_sums(heap, rest, function))


@kernel
def extract_power_product(workspace: Struct, term: int) -> int:
    """Return the inputs of `term`, and at random its short factors such as (x - y), with their exponents rounded."""
    heap, factors, factor, includes_short = workspace.heap, NIL, term + 1, draw_bernoulli(workspace.rng, 0.5)
    while factor < workspace.parent[term].end:
        node, cell = workspace.parent[factor], heap.cells[workspace.node_cells[factor]]
        exponent = np.rint(2 * node.value) / 2
        if exponent and (node.kind == INPUT or (includes_short and node.kind != EXP and node.end <= factor + 5)):
            power = allocate_cell(heap, cell.kind, cell.index, exponent, False, cell.child, NIL)
            factors = merge_factors(heap, factors, power)
        factor = node.end
    return from_factors(heap, 1.0, True, factors)


@kernel
def regroup_parent(workspace: Struct) -> int:
    """Rebuild the parent as m * u**q * form(u). A long approximation often contains the law's products m and u."""
    heap, rng, enclosing_nodes, term = workspace.heap, workspace.rng, workspace.enclosing_nodes, draw_term(workspace)
    if workspace.parent[enclosing_nodes[term]].kind > BRACKET and draw_bernoulli(rng, 0.15):
        operand = get_argument(workspace, enclosing_nodes[term])
    else:
        operand = extract_power_product(workspace, term)
    if not enclosing_nodes[term] or is_number(heap, operand):
        return NIL
    while enclosing_nodes[term]:
        term = enclosing_nodes[enclosing_nodes[term]]
    power = raise_to_power(heap, operand, (1.0, 1.0, 1.0, -1.0, -1.0, 0.5, -0.5, 2.0)[draw_integer(rng, 8)], False)
    if draw_bernoulli(rng, hp.FORM_PAIR_PROBABILITY):
        form = apply_form_pair(workspace, power)
    else:
        form = apply_form(workspace, power, draw_integer(rng, REGROUPING_FORM_COUNT), 0.45)
    if draw_bernoulli(rng, 0.7):
        form = multiply_sums(heap, form, raise_to_power(heap, operand, 0.0, True))
    source_term = term if draw_bernoulli(rng, 0.7) else draw_child(workspace, 0)
    product = multiply_sums(heap, extract_power_product(workspace, source_term), form)
    return replace_term(workspace, term, product) if draw_bernoulli(rng, 0.3) else product


@kernel
def wrap_sum(workspace: Struct, term: int) -> int:
    """Replace the sum that contains `term` with a random form or power of it."""
    rng, enclosing = workspace.rng, workspace.enclosing_nodes[term]
    argument = get_argument(workspace, enclosing)
    if draw_bernoulli(rng, 0.6):
        form = apply_random_form(workspace, argument)
    else:
        exponent = (1.0, 2.0, 0.5, -1.0)[draw_integer(rng, 4)]
        form = make_call(workspace.heap, BRACKET, argument, exponent, exponent == 1)
    if form == NIL:
        return NIL
    return replace_argument(workspace, enclosing, rescale_to_term(workspace, term, form) if enclosing else form)


@kernel
def jitter_constants(workspace: Struct, term: int, probability: float) -> int:
    """Return `term` alone, or the parent for node 0, with each inner constant rescaled with `probability`."""
    tape, rng = workspace.scratch_tape, workspace.rng
    copy_tape(workspace.parent, tape)
    for node in range(term + 1, tape[term].end):
        if tape[node].free and tape[node].end > node + (tape[node].kind == TERM) and draw_bernoulli(rng, probability):
            magnitude = draw_log_uniform(rng, 1.4, 5) ** draw_sign(rng)
            tape[node].value *= magnitude * (-1 if draw_bernoulli(rng, 0.2) else 1)
    if term:
        tape[term - 1].end = tape[term].end  # so that the preceding node reads as a sum of this one term
    return read_tape(workspace.heap, tape, max(term - 1, 0), True)


@kernel
def add_sibling_term(workspace: Struct, term: int, expression: int) -> int:
    """Return the parent with `expression` added beside `term`. In an inner sum, it starts small."""
    scale = 0.1 * draw_sign(workspace.rng) if workspace.enclosing_nodes[term] else 1.0
    sibling = scale_sum(workspace.heap, rescale_to_term(workspace, term, expression), scale, True)
    return replace_term(workspace, term, add_sums(workspace.heap, get_subexpression(workspace, term), sibling))


@kernel
def expand_bracket(workspace: Struct, factor: int) -> int:
    """Multiply out `factor`, if it is a bracket with an exponent of 1 or 2."""
    heap, node, term = workspace.heap, workspace.parent[factor], workspace.enclosing_nodes[factor]
    if node.kind != BRACKET or node.free or (node.value != 1 and node.value != 2):
        return NIL
    multiplier, argument = as_term(heap, remove_factor(workspace, factor)), get_argument(workspace, factor)
    if node.value == 1:
        return replace_term(workspace, term, distribute_term(heap, argument, multiplier))
    total, inner = NIL, argument
    while inner != NIL:
        total = add_sums(heap, total, distribute_term(heap, distribute_term(heap, argument, inner), multiplier))
        inner = heap.cells[inner].next
    return replace_term(workspace, term, total)


@kernel
def extract_common_factor(workspace: Struct, factor: int) -> int:
    """Take `factor` out of the sibling terms that have a factor of the same structure or, at random, out of all."""
    heap, parent, common = workspace.heap, workspace.parent, get_subexpression(workspace, factor)
    enclosing = workspace.enclosing_nodes[workspace.enclosing_nodes[factor]]
    from_all_terms, structure_hash = (
        draw_bernoulli(workspace.rng, 0.5),
        heap.cells[as_term(heap, common)].structure_hash,
    )
    inside, outside, term = NIL, NIL, enclosing + 1
    while term < parent[enclosing].end:
        match, other = 0, term + 1
        while other < parent[term].end:
            if heap.cells[as_term(heap, get_subexpression(workspace, other))].structure_hash == structure_hash:
                match = other
            other = parent[other].end
        original = get_subexpression(workspace, term)
        if match:
            inside = add_sums(heap, inside, remove_factor(workspace, match))
        elif from_all_terms:
            rescaled = rescale_to_term(workspace, term, multiply_sums(heap, original, common))
            ratio = heap.cells[rescaled].value / parent[term].value
            inside = add_sums(heap, inside, scale_sum(heap, original, ratio, True))
        else:
            outside = add_sums(heap, outside, original)
        term = parent[term].end
    return replace_argument(workspace, enclosing, add_sums(heap, outside, multiply_sums(heap, inside, common)))


@kernel
def combine_over_denominator(workspace: Struct, factor: int) -> int:
    """Put the sum that contains `factor` over it, if it is a bracket with an exponent of -1."""
    heap, term = workspace.heap, workspace.enclosing_nodes[factor]
    siblings = remove_term(workspace, term)
    if workspace.parent[factor].kind != BRACKET or workspace.parent[factor].value != -1 or siblings == NIL:
        return NIL
    numerator = remove_factor(workspace, factor)
    while siblings != NIL:
        numerator = add_sums(heap, numerator, distribute_term(heap, get_argument(workspace, factor), siblings))
        siblings = heap.cells[siblings].next
    quotient = multiply_sums(heap, numerator, get_subexpression(workspace, factor))
    return replace_argument(workspace, workspace.enclosing_nodes[term], quotient)


@kernel
def change_input(workspace: Struct, factor: int) -> int:
    """Replace the input at `factor`, there or everywhere, with another input, a shift, a sum of two or a form of it."""
    heap, rng, node, other = workspace.heap, workspace.rng, workspace.parent[factor], draw_input(workspace)
    variable, choice = make_variable(heap, node.index, 1.0), draw_uniform(rng)
    if choice < 0.25:
        replacement = make_variable(heap, other, 1.0)
    elif choice < 0.45:
        fraction = draw_sign(rng) * draw_uniform(rng)
        offset = fraction * evaluate_expression(workspace, variable)[draw_integer(rng, workspace.row_count)]
        replacement = add_sums(heap, variable, make_number(heap, offset))
    elif choice < 0.6:
        own_scale, other_scale = workspace.input_scales[node.index], workspace.input_scales[other]
        scale = 1 / own_scale if 0.1 < abs(other_scale / own_scale) < 10 else 0.1 / other_scale
        addend = scale_sum(heap, make_unscaled_input(workspace, other), draw_sign(rng) * scale, True)
        replacement = add_sums(heap, variable, addend)
    else:
        replacement = apply_random_form(workspace, variable)
    if replacement == NIL or draw_bernoulli(rng, 0.7) or not is_integer(node.value):
        return replace_factor(workspace, factor, replacement, node.value, node.free != 0)
    return substitute_input(heap, workspace.parent, node.index, replacement)


@kernel
def raise_to_input(workspace: Struct, factor: int) -> int:
    """Replace the power u**c at `factor` with u**(c*x) for a random input x, as in compound growth."""
    heap, node, term = workspace.heap, workspace.parent[factor], workspace.enclosing_nodes[factor]
    variable = make_variable(heap, draw_input(workspace), 1.0)
    if draw_bernoulli(workspace.rng, 0.5):
        base = raise_to_power(heap, draw_factors(workspace, term, factor), 1 / node.value, False)
    else:
        base = get_base(workspace, factor)
    logarithm = scale_sum(heap, multiply_sums(heap, variable, make_function(heap, LOG, base)), node.value, True)
    if node.free:
        rest = remove_factor(workspace, factor)
    else:
        rest = multiply_by_power(heap, get_subexpression(workspace, term), base, -node.value)
    return replace_term_rescaled(workspace, term, multiply_sums(heap, rest, make_function(heap, EXP, logarithm)))


@kernel
def mutate_parent(workspace: Struct) -> int:
    """Apply a random mutation at a random term and factor. The width of each range of `choice` is its frequency."""
    heap, rng, term = workspace.heap, workspace.rng, draw_term(workspace)
    factor, choice = draw_child(workspace, term), draw_integer(rng, 24)
    is_compound = factor and workspace.parent[factor].kind != INPUT
    if choice == 1 and workspace.active_count > 1 and draw_bernoulli(rng, 0.5):
        power = draw_input_power(workspace)
        if power != NIL and draw_bernoulli(rng, 0.6):
            power = make_call(heap, BRACKET, add_sums(heap, make_number(heap, -1.0), power), draw_sign(rng), False)
        return multiply_term_rescaled(workspace, term, power)
    if choice < 2:
        index = draw_input(workspace)
        return multiply_term_rescaled(workspace, term, make_variable(heap, index, draw_sign(rng)))
    if choice < 5:
        rest = remove_factor(workspace, factor) if factor and choice == 4 else get_subexpression(workspace, term)
        return replace_term_rescaled(workspace, term, multiply_sums(heap, rest, draw_random_function(workspace)))
    if choice == 5:
        return wrap_sum(workspace, term)
    if choice == 6:
        if draw_bernoulli(rng, 0.5):
            sibling = make_number(heap, 1.0)
        else:
            sibling = draw_operand(workspace) if draw_bernoulli(rng, 0.5) else draw_random_function(workspace)
        return add_sibling_term(workspace, term, sibling)
    if not factor:
        return NIL
    if choice < 9:
        return replace_term_rescaled(workspace, term, remove_factor(workspace, factor))
    if choice < 11:
        return change_exponent(workspace, factor)
    if choice < 14:
        return wrap_factors(workspace, factor)
    if choice == 14:
        return extract_common_factor(workspace, factor) if remove_term(workspace, term) != NIL else NIL
    if choice == 15 and (is_compound or workspace.parent[factor].free):
        return add_sibling_term(workspace, term, jitter_constants(workspace, term, 1.0))
    if choice == 15:
        return raise_to_input(workspace, factor)
    if not is_compound:
        return change_input(workspace, factor) if choice < 20 else NIL
    if choice < 19:
        return replace_form(workspace, factor)
    if choice == 19:
        return change_function(workspace, factor)
    if choice == 20:
        return jitter_constants(workspace, 0, 0.5)
    if choice == 21 and not is_number(heap, remove_factor(workspace, factor)):
        return move_factor_inside(workspace, factor)
    if workspace.parent[factor].value > 0:
        return expand_bracket(workspace, factor)
    return combine_over_denominator(workspace, factor)
