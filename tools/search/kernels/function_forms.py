"""Functional forms that are common in scientific laws, and the operands that they are applied to."""

from functools import cache

import numpy as np

from lawsmith.tools.constraints.checks import IS_EXPLICIT
from lawsmith.tools.equation import parse
from lawsmith.tools.equation.canonical_form import (
    NIL,
    add_sums,
    from_factors,
    merge_factors,
    multiply_sums,
    prepend_head,
    raise_to_power,
    read_tape,
    scale_sum,
)
from lawsmith.tools.equation.operators import ABS, EXP, INPUT, LOG, OPERATORS
from lawsmith.tools.runtime.jit import Struct, kernel
from lawsmith.tools.runtime.rng import draw_bernoulli, draw_integer, draw_log_uniform, draw_sign, draw_uniform
from lawsmith.tools.search import hyperparameters as hp
from lawsmith.tools.search.kernels.parent import draw_input, draw_term, get_argument, get_subexpression
from lawsmith.tools.search.kernels.workspace import (
    FORM,
    MAX_FORMS,
    evaluate_expression,
    is_number,
    make_function,
    make_number,
    make_variable,
    substitute_input,
)

# The initial scaling of the operand u.
NEAR_ONE = 0  # on some row
BELOW_ONE = 1  # on every row
ABOVE_ONE = 2
ANGLE = 3  # a few radians, or many
CENTERED = 4  # shifted to cross zero

# (form, scaling, relative frequency). Every coefficient is then fitted, and the form may be raised to a power.
COMMON_FORMS = (
    ("exp(-u)", NEAR_ONE, 9),
    ("1/(1 + u)", NEAR_ONE, 7),
    ("log(1 + u)", NEAR_ONE, 4),
    ("sin(u)", ANGLE, 7),
    ("cos(u)", ANGLE, 6),
)
OTHER_FORMS = (
    ("exp(3*u)", BELOW_ONE, 2),
    ("1 - exp(-u)", NEAR_ONE, 4),
    ("1/(exp(u) - 1)", NEAR_ONE, 2),
    ("1 - u", NEAR_ONE, 1.5),
    ("1/(1 - u)", BELOW_ONE, 2),
    ("1/(u - 1)", ABOVE_ONE, 1),
    ("sqrt(1 + u)", NEAR_ONE, 1.5),
    ("sqrt(1 - u)", BELOW_ONE, 1.5),
    ("sqrt(u - 1)", ABOVE_ONE, 1),
    ("sqrt(1 + u) - 1", NEAR_ONE, 1),
    ("1 - sqrt(1 - u)", BELOW_ONE, 0.5),
    ("log(u)", NEAR_ONE, 3),
    ("1/log(u)", ABOVE_ONE, 1.5),
    ("log(1 - u)", BELOW_ONE, 1),
    ("1 - cos(u)", ANGLE, 1),
    ("tan(1.5*u)", BELOW_ONE, 1.5),
    ("tanh(u)", NEAR_ONE, 3),
    ("sinh(u)", NEAR_ONE, 0.5),
    ("cosh(u)", NEAR_ONE, 0.5),
    ("asin(u)", BELOW_ONE, 1.5),
    ("acos(u)", BELOW_ONE, 1),
    ("atan(u)", NEAR_ONE, 1),
    ("log(u + sqrt(u**2 - 1))", ABOVE_ONE, 0.5),
    ("log((1 + u)/(1 - u))", BELOW_ONE, 0.5),
    ("1/(1 + exp(u))", CENTERED, 1.5),
    ("exp(-u**2)", CENTERED, 1.5),
    ("1/(1 + u**2)", CENTERED, 1),
    ("abs(u)", CENTERED, 0.3),
)
NONSMOOTH_FORMS = (
    ("min(u, 1)", NEAR_ONE, 0.6),
    ("max(u, 1)", NEAR_ONE, 0.3),
    ("max(u, 0)", CENTERED, 0.4),
    ("cbrt(u)", CENTERED, 0.2),
)
# These are frequent, since they are drawn only if the user has listed their function.
OPTIONAL_FORMS = (
    ("erf(u)", NEAR_ONE, 4),
    ("1 + erf(u)", CENTERED, 4),
    ("erfc(u)", NEAR_ONE, 4),
    ("erfc(u)", CENTERED, 4),
    ("gamma(3*u)", NEAR_ONE, 4),
    ("gamma(1 + u)", NEAR_ONE, 4),
    ("lgamma(3*u)", NEAR_ONE, 4),
    ("lgamma(1 + u)", NEAR_ONE, 4),
    ("j0(u)", ANGLE, 8),
    ("j1(u)", ANGLE, 8),
    ("lambertw(u)", NEAR_ONE, 8),
    ("asinh(u)", NEAR_ONE, 8),
    ("voigt(u, 0.6, 0.4)", CENTERED, 8),
    ("where(u > 0, 1, 0)", CENTERED, 8),
)
FORMS = COMMON_FORMS + OTHER_FORMS + NONSMOOTH_FORMS + OPTIONAL_FORMS
COMMON_FORM_COUNT = len(COMMON_FORMS)
REGROUPING_FORM_COUNT = len(COMMON_FORMS + OTHER_FORMS)  # a series does not approximate a nonsmooth form


@cache
def build_form_table(forbidden_operators: int) -> Struct:
    """Return FORMS as FORM records. A form with a function in `forbidden_operators` gets zero probability."""
    if not forbidden_operators >> IS_EXPLICIT & 1:
        forbidden_operators |= sum(1 << kind for kind, operator in OPERATORS.items() if operator.is_optional)
    table: Struct = np.zeros(MAX_FORMS, FORM)
    tapes = [parse(text, ["u"]).tape for text, _, _ in FORMS]
    is_allowed = [not any(forbidden_operators >> kind & 1 for kind in tape["kind"].tolist()) for tape in tapes]
    cumulative = np.cumsum([frequency for _, _, frequency in FORMS] * np.array(is_allowed))
    for record, tape, (_, scaling, _), probability in zip(
        table, tapes, FORMS, cumulative / cumulative[-1], strict=False
    ):
        record["cumulative_probability"], record["scaling"], record["tape"][: len(tape)] = probability, scaling, tape
    return table


@kernel
def compute_natural_scale(workspace: Struct, operand: int) -> float:
    """Return the scale that gives the first term of `operand` a coefficient of 1 in the user's units.

    Angles and ratios often have that coefficient.
    """
    cells = workspace.heap.cells
    scale, factor = 1 / cells[operand].value, cells[operand].child
    while factor != NIL:
        if cells[factor].kind == INPUT:
            scale *= abs(workspace.input_scales[cells[factor].index]) ** cells[factor].value
        factor = cells[factor].next
    return float(scale)


@kernel
def scale_operand(workspace: Struct, operand: int, scaling: int) -> int:
    """Scale `operand` at random to the range that `scaling` asks for. Return NIL if it is constant or undefined."""
    heap, rng, values = workspace.heap, workspace.rng, evaluate_expression(workspace, operand)
    low, high, total = values[0], values[0], 0.0
    for i in range(workspace.row_count):
        low, high, total = min(low, values[i]), max(high, values[i]), total + values[i]
    if not (high > low and abs(total) < np.inf):
        return NIL
    sampled, extreme = values[draw_integer(rng, workspace.row_count)], high if high > -low else low
    natural_scale = compute_natural_scale(workspace, operand)
    if scaling == CENTERED:
        operand = add_sums(heap, operand, make_number(heap, -sampled))
        scale = draw_sign(rng) * draw_log_uniform(rng, 2, 20) / (high - low)
    elif 0.1 < abs(natural_scale * extreme) < (1000 if scaling == ANGLE else 100) and draw_bernoulli(rng, 0.4):
        scale = natural_scale
    elif scaling == BELOW_ONE:
        scale = (1 - 0.7 * draw_uniform(rng) ** 3) / extreme
    elif scaling == ABOVE_ONE:
        scale = (1 + draw_uniform(rng) ** 3) / (low if low > 0 else high)
    elif scaling == ANGLE and draw_bernoulli(rng, 0.6):
        scale = draw_log_uniform(rng, 0.8, 5) / extreme
    elif scaling == ANGLE:
        scale = draw_log_uniform(rng, 3, 60) / (high - low)
    else:
        scale = draw_log_uniform(rng, 0.4, 2.5) / (sampled if sampled else extreme)
    return scale_sum(heap, operand, scale, True)


@kernel
def draw_form(workspace: Struct) -> int:
    form, quantile = 0, draw_uniform(workspace.rng)
    while workspace.forms[form].cumulative_probability < quantile:
        form += 1
    return form


@kernel
def apply_random_form(workspace: Struct, operand: int) -> int:
    """Return a random form of `operand` or of a power of it, or NIL."""
    rng = workspace.rng
    if draw_bernoulli(rng, 0.2):
        operand = raise_to_power(workspace.heap, operand, (2.0, 2.0, 0.5, -1.0)[draw_integer(rng, 4)], False)
    return apply_form(workspace, operand, draw_form(workspace), 0.7)


@kernel
def apply_form_pair(workspace: Struct, operand: int) -> int:
    """Return f(u) - g(u) or f(u) - u*g(u), for random forms and one scaling u of `operand`, or NIL.

    An integral of a simple form, such as the mass within a radius, is often such a difference.
    """
    heap, first, second = workspace.heap, workspace.forms[draw_form(workspace)], workspace.forms[draw_form(workspace)]
    operand = scale_operand(workspace, operand, first.scaling)
    if operand == NIL:
        return NIL
    subtrahend = substitute_input(heap, second.tape, 0, operand)
    if draw_bernoulli(workspace.rng, 0.7):
        subtrahend = multiply_sums(heap, subtrahend, operand)
    return add_sums(heap, substitute_input(heap, first.tape, 0, operand), scale_sum(heap, subtrahend, -1.0, True))


@kernel
def apply_form(workspace: Struct, operand: int, form: int, unit_exponent_probability: float) -> int:
    """Return FORMS[form] of `operand`, or NIL. It is raised to a random power, except with the given probability."""
    heap, rng = workspace.heap, workspace.rng
    operand = scale_operand(workspace, operand, workspace.forms[form].scaling)
    if operand == NIL:
        return NIL
    exponent = 1.0
    if not draw_bernoulli(rng, unit_exponent_probability):
        exponent = (-1.0, -1.0, -1.0, -1.0, 2.0, 2.0, -2.0, 0.5)[draw_integer(rng, 8)]
    applied = substitute_input(heap, workspace.forms[form].tape, 0, operand)
    return scale_sum(heap, raise_to_power(heap, applied, exponent, False), 1.0, True)


@kernel
def draw_factors(workspace: Struct, term: int, required_factor: int) -> int:
    """Return the product of a random subset of the factors of `term` that includes `required_factor`, if not 0."""
    heap, factors, factor = workspace.heap, NIL, term + 1
    probability = 1.0 if draw_bernoulli(workspace.rng, 0.4) else 0.5
    while factor < workspace.parent[term].end:
        if factor == required_factor or draw_bernoulli(workspace.rng, probability):
            factors = merge_factors(heap, factors, prepend_head(heap, workspace.node_cells[factor], NIL))
        factor = workspace.parent[factor].end
    return from_factors(heap, 1.0, True, factors)


@kernel
def make_unscaled_input(workspace: Struct, index: int) -> int:
    """Return the input `index` in the user's units, up to its sign."""
    heap = workspace.heap
    return scale_sum(heap, make_variable(heap, index, 1.0), abs(workspace.input_scales[index]), True)


@kernel
def draw_dimensionless_group(workspace: Struct) -> int:
    heap, rng = workspace.heap, workspace.rng
    group = read_tape(heap, workspace.dimensionless_groups[draw_integer(rng, workspace.group_count)], 0, True)
    return raise_to_power(heap, group, draw_sign(rng), False)


@kernel
def draw_input_power(workspace: Struct) -> int:
    """Return x**y or (1 + x)**y, or a reciprocal, for two random inputs in the user's units. NIL if unsuitable."""
    heap, rng, first, second = workspace.heap, workspace.rng, draw_input(workspace), draw_input(workspace)
    is_pure_number = 0.001 < workspace.input_scales[first] < 30 and 0.1 < abs(workspace.input_scales[second]) < 1000
    if first == second or not workspace.is_positive[first] or not is_pure_number:
        return NIL
    base = make_unscaled_input(workspace, first)
    if draw_bernoulli(rng, 0.5):
        base = add_sums(heap, base, make_number(heap, 1.0))
    logarithm = multiply_sums(heap, make_unscaled_input(workspace, second), make_function(heap, LOG, base))
    return make_function(heap, EXP, scale_sum(heap, logarithm, draw_sign(rng), True))


@kernel
def draw_operand(workspace: Struct) -> int:
    """Return an input, a combination of two inputs, a dimensionless group, or a subexpression of the parent."""
    heap, rng, scales = workspace.heap, workspace.rng, workspace.input_scales
    first, second = draw_input(workspace), draw_input(workspace)
    if workspace.group_count and draw_bernoulli(rng, hp.DIMENSIONLESS_OPERAND_PROBABILITY):
        return draw_dimensionless_group(workspace)
    choice, term, variable = draw_uniform(rng), draw_term(workspace), make_variable(heap, first, 1.0)
    if choice < 0.15 and first != second:
        exponent = draw_sign(rng) if workspace.is_positive[second] else 1.0
        return multiply_sums(heap, variable, make_variable(heap, second, exponent))
    if choice < 0.22 and first != second and 0.1 < abs(scales[first] / scales[second]) < 10:
        addend = scale_sum(
            heap, make_unscaled_input(workspace, second), 1.0 if draw_bernoulli(rng, 0.2) else -1.0, True
        )
        return add_sums(heap, make_unscaled_input(workspace, first), addend)
    if 0.22 < choice < 0.5:
        if choice < 0.28:
            operand = get_argument(workspace, workspace.enclosing_nodes[term])
        else:
            operand = get_subexpression(workspace, term) if choice < 0.4 else draw_factors(workspace, term, 0)
        if not is_number(heap, operand):
            return operand
    if not heap.is_nonnegative[first] and draw_bernoulli(rng, 0.25):
        return make_function(heap, ABS, variable)
    return variable


@kernel
def draw_random_function(workspace: Struct) -> int:
    """Return a random form of a random operand, or NIL."""
    return apply_random_form(workspace, draw_operand(workspace))
