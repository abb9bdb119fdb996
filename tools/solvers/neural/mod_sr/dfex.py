"""DFEX: a tree of fixed depth in which every choice is a softmax, so that its value is differentiable in its logits.

`probabilities` in this module is trees x NODE_COUNT x groups x choices, with the groups of GROUP_SIZES.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lawsmith.tools.equation import operators as op
from lawsmith.tools.equation.builder import ExpressionBuilder
from lawsmith.tools.solvers.neural.mod_sr.layout import (
    ADD,
    BINARY_COUNT,
    FIRST_LEAF,
    FUNCTIONS,
    LEFT,
    LEVEL_COUNT,
    NO_LAYOUT,
    NODE_COUNT,
    ONE,
    POWERS,
    UNARY_COUNT,
)

MANTISSAS = range(1, 11)
EXPONENTS = range(-3, 3)

# A node's logits are five groups: its unary, its binary or input, and the sign, mantissa and exponent of its constant.
UNARY, CHOICE, SIGN, MANTISSA, EXPONENT = range(5)
GROUP_SIZES = (UNARY_COUNT, ONE + 1, 2, len(MANTISSAS), len(EXPONENTS))
LOGIT_COUNT = sum(GROUP_SIZES)
MASKED_LOGIT = -1e4
FIT_POINT_COUNT = 64
# A relaxed node mixes every operator, so each operator is clamped to stay finite outside its domain.
MAX_MAGNITUDE = 1e3
MIN_MAGNITUDE = 1e-4


def group_logits(logits: Tensor, input_count: int = ONE) -> Tensor:
    """Reshape flat `logits` like `probabilities`, and mask the choices that `input_count` inputs do not allow."""
    groups = [
        functional.pad(group, (0, UNARY_COUNT - group.shape[-1]), value=MASKED_LOGIT)
        for group in logits.split(GROUP_SIZES, -1)
    ]
    choices, nodes = (torch.arange(count, device=logits.device) for count in (UNARY_COUNT, NODE_COUNT))
    is_absent_input = (choices >= input_count) & (choices != ONE)
    is_invalid = torch.where(nodes[:, None] >= FIRST_LEAF, is_absent_input, choices >= BINARY_COUNT)
    groups[CHOICE] = groups[CHOICE].masked_fill(is_invalid, MASKED_LOGIT)
    return torch.stack(groups, -2)


def encode_nodes(unary: Tensor, choice: Tensor, constants: Tensor) -> Tensor:
    """Return the probabilities of nodes with these fields. A mantissa is interpolated between two digits.

    Args:
        unary: the index of each node's unary operator.
        choice: the index of its binary operator or, for a leaf, of its input.
        constants: the factor of each node.
    """
    exponent = constants.abs().log10().floor().clamp(EXPONENTS[0], EXPONENTS[-1])
    mantissa = (constants.abs() / 10**exponent).clamp(MANTISSAS[0], MANTISSAS[-1])
    indices = torch.stack([unary, choice, constants < 0, mantissa - MANTISSAS[0], exponent - EXPONENTS[0]], -1)
    return (1 - (indices[..., None] - torch.arange(UNARY_COUNT, device=indices.device)).abs()).clamp(min=0)


def compute_cross_entropy(logits: Tensor, unary: Tensor, choice: Tensor, constants: Tensor) -> Tensor:
    """Return the mean loss of a node, over the templates that have a layout.

    Args:
        logits: flat, of each node.
        unary: the true field, as in `encode_nodes`.
        choice: the true field, as in `encode_nodes`.
        constants: the true field, as in `encode_nodes`.
    """
    losses = -(encode_nodes(unary, choice, constants) * group_logits(logits).log_softmax(-1)).sum((-1, -2))
    has_layout = unary != NO_LAYOUT
    return (losses * has_layout).sum() / has_layout.sum().clamp(min=1)


def decode_constants(probabilities: Tensor) -> Tensor:
    """Return each node's constant, from the expected sign, mantissa and exponent under `probabilities`."""
    indices = torch.arange(UNARY_COUNT, dtype=probabilities.dtype)
    sign = probabilities[..., SIGN, 0] - probabilities[..., SIGN, 1]
    mantissa = probabilities[..., MANTISSA, :] @ (indices + MANTISSAS[0])
    return sign * mantissa * 10 ** (probabilities[..., EXPONENT, :] @ (indices + EXPONENTS[0]))


def _apply_unaries(u: Tensor) -> Tensor:
    """Apply every unary operator, in the order of POWERS and FUNCTIONS."""
    magnitude = u.abs().clamp(min=MIN_MAGNITUDE)
    square, inverse, root = u * u, torch.where(u < 0, -1.0, 1.0) / magnitude, magnitude.sqrt()
    powers = [u, square, square * u, square * square, inverse, inverse * inverse, root, 1 / root]
    functions = [u.clamp(max=10).exp(), magnitude.log(), u.sin(), u.cos(), u.tanh(), u.abs()]
    return torch.stack(powers + functions, -2).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def _get_level_nodes(level: int) -> slice:
    return slice(2**level - 1, 2 ** (level + 1) - 1)


def evaluate_trees(probabilities: Tensor, x: Tensor) -> Tensor:
    """Return the value of each relaxed tree in `probabilities` at each point of `x`, which is MAX_INPUTS x points."""
    constants = decode_constants(probabilities)
    u = probabilities[:, FIRST_LEAF:, CHOICE, : ONE + 1] @ functional.pad(x, (0, 0, 0, 1), value=1.0)
    for level in reversed(range(LEVEL_COUNT)):
        nodes = _get_level_nodes(level)
        if level < LEVEL_COUNT - 1:
            left, right = u[:, 0::2], u[:, 1::2]
            add, multiply, left_only = probabilities[:, nodes, CHOICE, :BINARY_COUNT, None].unbind(-2)
            u = (add * (left + right) + multiply * left * right + left_only * left).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        u = constants[:, nodes, None] * (probabilities[:, nodes, UNARY, :, None] * _apply_unaries(u)).sum(-2)
    return u[:, 0]


def compute_log_nmse(probabilities: Tensor, table: Tensor) -> Tensor:
    """Return the log NMSE on `table` of each tree in `probabilities`. The log keeps one from dominating a sum."""
    x, y = table[:-1, :FIT_POINT_COUNT], table[-1, :FIT_POINT_COUNT]
    mse = (evaluate_trees(probabilities, x) - y).square().mean(-1)
    return (mse / (y.var() + MIN_MAGNITUDE) + MIN_MAGNITUDE).log()


def compute_expected_size(probabilities: Tensor) -> Tensor:
    """Return the expected number of operations and leaves that each tree in `probabilities` depends on."""
    has_unary = 1 - probabilities[:, :, UNARY, 0]
    sizes = 1 + has_unary[:, FIRST_LEAF:]
    for level in reversed(range(LEVEL_COUNT - 1)):
        nodes = _get_level_nodes(level)
        uses_right = 1 - probabilities[:, nodes, CHOICE, LEFT]
        sizes = has_unary[:, nodes] + sizes[:, 0::2] + uses_right * (1 + sizes[:, 1::2])
    return sizes[:, 0]


def decode_tree(probabilities: Tensor, node: int = 0) -> ExpressionBuilder:
    """Return the most probable expression of the subtree at `node`, for the `probabilities` of a single tree."""
    unary, choice = probabilities[node, :SIGN].argmax(-1).tolist()
    if node >= FIRST_LEAF:
        u = ExpressionBuilder.from_number(1.0) if choice == ONE else ExpressionBuilder.from_leaf(op.INPUT, choice)
    elif choice == LEFT:
        u = decode_tree(probabilities, 2 * node + 1)
    else:
        left, right = decode_tree(probabilities, 2 * node + 1), decode_tree(probabilities, 2 * node + 2)
        u = left + right if choice == ADD else left * right
    value = u.raise_to_power(POWERS[unary]) if unary < len(POWERS) else u.apply_function(FUNCTIONS[unary - len(POWERS)])
    return ExpressionBuilder.from_number(float(decode_constants(probabilities[node])), free=True) * value
