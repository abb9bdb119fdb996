"""The negative log prior of an equation's form. On noisy data it decides between equations that fit equally well."""

from lawsmith.tools.equation.operators import ABS, BRACKET, CBRT, COS, MAX, SIN, TAN, TERM, WHERE, is_marker
from lawsmith.tools.runtime.jit import Tape, kernel
from lawsmith.tools.search import hyperparameters as hp


@kernel
def compute_prior_cost(tape: Tape, complexity: int, constant_count: int) -> float:
    """Return minus twice the log prior, up to a constant, of `tape` with this `complexity` and `constant_count`."""
    cost = hp.PRIOR_COST_PER_COMPLEXITY * complexity + hp.PRIOR_COST_PER_CONSTANT * constant_count
    next_outer_term, function_end = 1, 0
    for position in range(1, tape[0].end):
        node = tape[position]
        if node.kind == TERM:
            if position == next_outer_term:
                cost, next_outer_term = cost + hp.PRIOR_COST_OUTER_TERM, node.end
            continue
        if is_marker(node.kind):
            continue
        fixed_exponent = 0.0 if node.free else abs(node.value)
        is_common = fixed_exponent == 1 or fixed_exponent == 2 or (fixed_exponent == 0.5 and node.kind == BRACKET)
        cost += hp.PRIOR_COST_SQUARE * (fixed_exponent == 2)
        cost += hp.PRIOR_COST_RARE_EXPONENT * (not is_common)
        cost += hp.PRIOR_COST_BRACKET * (node.kind == BRACKET)
        cost += hp.PRIOR_COST_ABS * (node.kind == ABS)
        cost += hp.PRIOR_COST_NONSMOOTH * (CBRT <= node.kind <= MAX or node.kind == WHERE)
        cost += hp.PRIOR_COST_LARGE_EXPONENT * (node.free != 0 and abs(node.value) > hp.LARGE_EXPONENT)
        if node.kind > ABS:
            is_nested, has_rare_power = position < function_end, node.value != 1 and node.value != 2
            cost += hp.PRIOR_COST_TRIGONOMETRIC * (node.kind == SIN or node.kind == COS or node.kind == TAN)
            cost += hp.PRIOR_COST_COMPOSED_FUNCTION * (is_nested + has_rare_power)
            function_end = max(function_end, node.end)
    return cost
