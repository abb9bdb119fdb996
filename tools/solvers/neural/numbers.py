"""Kernels that draw a template's numbers and evaluate it, in one pass over its tokens.

Most problems are balanced: each coefficient is scaled so that its term matters on the data. The others are in natural
units, where the coefficients are of order 1 and the ranges of the inputs decide which terms dominate.
"""

import math

import numba
import numpy as np

from lawsmith.tools.equation.operators import ABS, ACOS, ASIN, BRACKET, COS, EXP, LOG, SIN, TAN, TANH, apply_operator
from lawsmith.tools.runtime.jit import KernelArray, Struct, entry_kernel, kernel, reduction_kernel
from lawsmith.tools.runtime.rng import (
    RNG_STATE,
    draw_bernoulli,
    draw_integer,
    draw_log_uniform,
    draw_sign,
    draw_uniform,
)
from lawsmith.tools.solvers.neural.tokens import (
    CLOSE,
    EXPONENTS,
    FIRST_INPUT,
    FIRST_OPEN,
    FIRST_POWER,
    FREE_POWER,
    MAX_DEPTH,
    OPENING_KINDS,
    PAD,
    SEQUENCE_LENGTH,
)

POINT_COUNT = 128  # rows that a network sees at once
MAX_ATTEMPTS = 6  # draws of the numbers for one template and table
OUTERMOST = -1  # the kind of the outermost sum
NO_LEADING_INPUT = -SEQUENCE_LENGTH
MAX_SPIKE = 1e4  # times the typical magnitude; a larger value would hide the other rows
MAX_VALUE = 1e30  # keeps later squares finite
NATURAL_UNITS_PROBABILITY = 0.2
MIN_NATURAL_MAGNITUDE = 0.02  # of a term in a function's argument; below it the function looks linear
MAX_NATURAL_MAGNITUDE = 30.0  # above it the function saturates or aliases

_OPENING_KINDS = np.array(OPENING_KINDS)
_EXPONENTS = np.array(EXPONENTS, float)
WORKSPACE = np.dtype(
    [
        ("rng", RNG_STATE),
        ("input_unit", "f8"),  # the size of a normalised input in natural units; 0 in a balanced problem
        ("number_depth", "i8", SEQUENCE_LENGTH),  # of the sum whose coefficient a token carries, or -1
        ("factor", "f8", POINT_COUNT),
        ("factor_unit", "f8"),
        # The stack of open sums, by depth.
        ("kind", "i8", MAX_DEPTH),
        ("start", "i8", MAX_DEPTH),
        ("magnitude", "f8", MAX_DEPTH),
        ("sum", "f8", (MAX_DEPTH, POINT_COUNT)),
        ("product", "f8", (MAX_DEPTH, POINT_COUNT)),
        ("product_unit", "f8", MAX_DEPTH),
    ],
    align=True,
)


@reduction_kernel
def compute_typical_magnitude(values: KernelArray) -> float:
    """Return the power mean of order 1/2 of |`values`|, which a few large values do not dominate."""
    total = 0.0
    for row in range(POINT_COUNT):
        total += math.sqrt(abs(values[row])) if math.isfinite(values[row]) else 0.0
    return (total / POINT_COUNT) ** 2


@kernel
def draw_argument_magnitude(rng: Struct, kind: int) -> float:
    """Draw an argument magnitude over which the function `kind` is visibly nonlinear."""
    if kind == SIN or kind == COS:
        return draw_log_uniform(rng, 0.6, 25.0 if draw_bernoulli(rng, 0.35) else 6.0)
    if kind == ASIN or kind == ACOS or kind == TAN:
        return draw_log_uniform(rng, 0.3, 0.9)
    return draw_log_uniform(rng, 0.3, 12.0) if kind == LOG else draw_log_uniform(rng, 0.4, 4.0)


@kernel
def raise_factor(workspace: Struct, exponent: float) -> None:
    """Raise the current factor to `exponent`."""
    factor, whole_part = workspace.factor, int(abs(exponent))
    workspace.factor_unit = workspace.factor_unit**exponent
    if exponent < 0:
        for row in range(POINT_COUNT):
            factor[row] = 1 / factor[row]
    if abs(exponent) == 0.5:
        for row in range(POINT_COUNT):
            factor[row] = math.sqrt(factor[row])
    elif abs(exponent) == whole_part:
        for row in range(POINT_COUNT):
            base = factor[row]
            for _ in range(whole_part - 1):
                factor[row] *= base
    else:
        for row in range(POINT_COUNT):
            factor[row] = factor[row] ** abs(exponent)


@kernel
def draw_coefficient(workspace: Struct, depth: int, is_last: bool) -> float:
    """Draw the coefficient of the current term of the sum at `depth`."""
    kind, rng = workspace.kind[depth], workspace.rng
    magnitude = workspace.magnitude[depth] * draw_log_uniform(rng, 0.04 if draw_bernoulli(rng, 0.2) else 0.3, 1.3)
    direction = draw_sign(rng) if draw_bernoulli(rng, 0.5 if kind == BRACKET or kind == LOG else 0.85) else 1.0
    if kind == EXP:
        direction = -1.0 if draw_bernoulli(rng, 0.7) else 1.0
        if direction < 0 and draw_bernoulli(rng, 0.25):  # a narrow peak or a complete decay
            magnitude *= 3
    elif is_last and kind > LOG:  # these functions are even or odd, so the other sign adds nothing
        direction = 1.0
    product_magnitude = compute_typical_magnitude(workspace.product[depth])
    if workspace.input_unit:
        coefficient = workspace.product_unit[depth] * (
            1.0 if draw_bernoulli(rng, 0.5) else draw_log_uniform(rng, 0.2, 5.0)
        )
        if kind <= ABS or MIN_NATURAL_MAGNITUDE < coefficient * product_magnitude < MAX_NATURAL_MAGNITUDE:
            return float(direction * coefficient)
    return float(direction * magnitude / product_magnitude)


@kernel
def get_root_probability(kind: int, next_token: int) -> float:
    """Return the probability of forcing a sum to cross 0 on the data, as at the centre of a peak or a step."""
    if kind == TANH or kind == ABS:
        return 0.7
    if kind != BRACKET or next_token == FREE_POWER:
        return 0.0
    exponent = 1.0 if next_token < FIRST_POWER else _EXPONENTS[next_token - FIRST_POWER]
    return 0.65 if exponent == 2 or exponent == 4 else 0.25 if exponent == 1 or exponent == 3 else 0.0


@kernel
def add_term(workspace: Struct, depth: int, is_leading: bool, is_last: bool, next_token: int) -> float:
    """Add the current product to the sum at `depth`, and return the coefficient that was drawn for it."""
    rng, total, product = workspace.rng, workspace.sum[depth], workspace.product[depth]
    coefficient = draw_coefficient(workspace, depth, is_last)
    if is_leading:
        coefficient = draw_log_uniform(rng, 1.0, 40.0) / compute_typical_magnitude(product)
    elif is_last and draw_bernoulli(rng, get_root_probability(workspace.kind[depth], next_token)):
        root_row = draw_integer(rng, POINT_COUNT)
        root_coefficient = -draw_log_uniform(rng, 0.95, 1.05) * total[root_row] / product[root_row]
        if root_coefficient != 0 and math.isfinite(root_coefficient):
            coefficient = root_coefficient
    for row in range(POINT_COUNT):
        total[row] += coefficient * product[row]
        product[row] = 1.0
    workspace.product_unit[depth] = 1.0
    return coefficient


@kernel
def normalise_bracket(workspace: Struct, depth: int, numbers: KernelArray, end: int) -> None:
    """Scale the bracket that closes at token `end` to magnitude 1, since its scale is redundant and not learnable."""
    total, positive_count = workspace.sum[depth], 0
    for row in range(POINT_COUNT):
        positive_count += total[row] > 0
    workspace.factor_unit = compute_typical_magnitude(total)
    scale = (1.0 if 2 * positive_count >= POINT_COUNT else -1.0) / workspace.factor_unit
    for row in range(POINT_COUNT):
        total[row] *= scale
    for position in range(workspace.start[depth], end + 1):
        if workspace.number_depth[position] == depth:
            numbers[position] *= scale


@kernel
def has_sign_change(values: KernelArray) -> bool:
    has_positive = has_negative = False
    for row in range(POINT_COUNT):
        has_positive, has_negative = has_positive | (values[row] > 0), has_negative | (values[row] < 0)
    return has_positive and has_negative


@kernel
def open_sum(workspace: Struct, depth: int, kind: int, position: int) -> None:
    workspace.kind[depth], workspace.start[depth], workspace.product_unit[depth] = kind, position, 1.0
    workspace.magnitude[depth] = 1.0 if kind <= ABS else draw_argument_magnitude(workspace.rng, kind)
    for row in range(POINT_COUNT):
        workspace.sum[depth, row], workspace.product[depth, row] = 0.0, 1.0


@kernel
def close_sum(workspace: Struct, depth: int, numbers: KernelArray, position: int) -> None:
    """Make the bracket or function at `depth` the current factor."""
    workspace.factor_unit = 1.0
    if workspace.kind[depth] <= ABS:
        normalise_bracket(workspace, depth, numbers, position)
    if workspace.kind[depth] == BRACKET:
        for row in range(POINT_COUNT):
            workspace.factor[row] = workspace.sum[depth, row]
    else:
        apply_operator(workspace.kind[depth], workspace.factor[:], workspace.sum[depth])


@kernel
def try_template(
    workspace: Struct, tokens: Struct, columns: KernelArray, leading_input: int, numbers: KernelArray
) -> bool:
    """Draw `numbers` and leave the values in the outermost sum. Return False if the draw is rejected."""
    depth, rng = 0, workspace.rng
    open_sum(workspace, 0, OUTERMOST, 0)
    for position in range(SEQUENCE_LENGTH):
        token, workspace.number_depth[position], numbers[position] = tokens[position], -1, 0.0
        if token == PAD:
            continue
        next_token = tokens[position + 1]
        if FIRST_OPEN <= token < FIRST_POWER:
            depth += 1
            open_sum(workspace, depth, _OPENING_KINDS[token - FIRST_OPEN], position)
            continue
        if token < FIRST_INPUT:
            has_one_token = position == 1 or (position > 1 and workspace.number_depth[position - 2] == 0)
            is_leading = depth == 0 and has_one_token and tokens[position - 1] == FIRST_INPUT + leading_input
            workspace.number_depth[position] = depth
            numbers[position] = add_term(workspace, depth, is_leading, token == CLOSE, next_token)
            if token != CLOSE or depth == 0:
                continue
            close_sum(workspace, depth, numbers, position)
            depth -= 1
        elif token < FIRST_OPEN:
            workspace.factor_unit = workspace.input_unit
            for row in range(POINT_COUNT):
                workspace.factor[row] = columns[token - FIRST_INPUT, row]
        else:
            if token == FREE_POWER:
                numbers[position] = (0.15 + 2.8 * draw_uniform(rng) ** 2) * (1.0 if draw_bernoulli(rng, 0.7) else -1.0)
            exponent = numbers[position] if token == FREE_POWER else _EXPONENTS[token - FIRST_POWER]
            if (
                exponent < 0 and has_sign_change(workspace.factor) and draw_bernoulli(rng, 0.9)
            ):  # measured poles are rare
                return False
            raise_factor(workspace, exponent)
        if next_token < FIRST_POWER:
            workspace.product_unit[depth] *= workspace.factor_unit
            for row in range(POINT_COUNT):
                workspace.product[depth, row] *= workspace.factor[row]
    return True


_MATRIX = numba.float64[:, ::1]


@entry_kernel(
    numba.from_dtype(WORKSPACE)[::1], numba.int64[:, ::1], numba.float64[:, :, ::1], numba.int64[::1], _MATRIX, _MATRIX
)
def evaluate_templates(
    workspaces: Struct,
    tokens: Struct,
    columns: KernelArray,
    leading_inputs: Struct,
    numbers: KernelArray,
    values: KernelArray,
) -> None:
    """Draw the numbers of each template, and evaluate it on its own columns.

    Args:
        workspaces: one WORKSPACE.
        tokens: templates x SEQUENCE_LENGTH.
        columns: templates x inputs x POINT_COUNT.
        leading_inputs: for each template, the input whose linear term is made the largest, or NO_LEADING_INPUT.
        numbers: output, in the shape of `tokens`.
        values: output, templates x POINT_COUNT. NaN where a template is undefined, and in every row if it failed.
    """
    workspace = workspaces[0]
    rng, total = workspace.rng, workspace.sum[0]
    for index in range(len(tokens)):
        for row in range(POINT_COUNT):
            values[index, row] = np.nan
        is_natural = leading_inputs[index] == NO_LEADING_INPUT and draw_bernoulli(rng, NATURAL_UNITS_PROBABILITY)
        for attempt in range(MAX_ATTEMPTS):
            workspace.input_unit = draw_log_uniform(rng, 0.4, 5.0) if is_natural else 0.0
            if not try_template(workspace, tokens[index], columns[index], leading_inputs[index], numbers[index]):
                continue
            limit, defined_count = min(MAX_SPIKE * compute_typical_magnitude(total), MAX_VALUE), 0
            for row in range(POINT_COUNT):
                defined_count += abs(total[row]) < limit
            if defined_count >= POINT_COUNT * (1 - attempt / (2 * MAX_ATTEMPTS)):
                for row in range(POINT_COUNT):
                    values[index, row] = total[row] if abs(total[row]) < limit else np.nan
                break
