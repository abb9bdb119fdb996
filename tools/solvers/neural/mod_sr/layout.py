"""The mapping of a template onto DFEX's binary tree of fixed depth.

Node k has the children 2k + 1 and 2k + 2. Its value is c * unary(u), where u is a binary operation on its children or,
at a leaf, an input or 1.
"""

from typing import NamedTuple

from lawsmith.tools.equation import operators as op
from lawsmith.tools.equation.tape import Factor, Term, Terms
from lawsmith.tools.solvers.neural.tokens import MAX_INPUTS, SEQUENCE_LENGTH, Tokens, decode_template

LEVEL_COUNT = 5
NODE_COUNT = 2**LEVEL_COUNT - 1
FIRST_LEAF = NODE_COUNT // 2

POWERS = (1, 2, 3, 4, -1, -2, 0.5, -0.5)
FUNCTIONS = (op.EXP, op.LOG, op.SIN, op.COS, op.TANH, op.ABS)
UNARY_COUNT = len(POWERS) + len(FUNCTIONS)
ADD, MULTIPLY, LEFT = range(BINARY_COUNT := 3)  # LEFT returns the left child
ONE = MAX_INPUTS  # a leaf's choice for the constant 1
NO_NUMBER = SEQUENCE_LENGTH - 1  # a position that is always padding; it means c = 1
NO_LAYOUT = -100  # marks a template that the tree cannot represent


class _Node(NamedTuple):
    choice: int  # a binary operation or, with no children, an input
    children: tuple["_Node", ...] = ()
    unary: int = 0
    number_position: int = NO_NUMBER  # of the token whose number is c
    height: int = 1


def compute_tree_layout(tokens: Tokens) -> list[tuple[int, int, int]]:
    """Return (unary, choice, number position) for each node, with NO_LAYOUT if the tree cannot represent `tokens`."""
    rows = [(0, LEFT if index < FIRST_LEAF else ONE, NO_NUMBER) for index in range(NODE_COUNT)]

    def assign_node(node: _Node, index: int) -> None:
        if not node.children and index < FIRST_LEAF:
            node = _make_parent(LEFT, node)
        rows[index] = (node.unary, node.choice, node.number_position)
        for side, child in enumerate(node.children, 1):
            assign_node(child, 2 * index + side)

    try:
        root = _convert_sum(decode_template(tokens, range(SEQUENCE_LENGTH)))  # each coefficient is its own position
    except ValueError:  # an exponent or a function that the tree lacks
        root = None
    if root is None or root.height > LEVEL_COUNT:
        return [(NO_LAYOUT, NO_LAYOUT, NO_NUMBER)] * NODE_COUNT
    assign_node(root, 0)
    return rows


def _make_parent(choice: int, *children: _Node) -> _Node:
    return _Node(choice, children, height=1 + max(child.height for child in children))


def _join_nodes(choice: int, nodes: list[_Node]) -> _Node:
    """Join the two lowest nodes first, which minimises the height."""
    while len(nodes) > 1:
        nodes.sort(key=lambda node: node.height)
        nodes = [*nodes[2:], _make_parent(choice, *nodes[:2])]
    return nodes[0]


def _convert_sum(terms: Terms) -> _Node:
    return _join_nodes(ADD, [_convert_term(term) for term in terms])


def _convert_term(term: Term) -> _Node:
    product = _join_nodes(MULTIPLY, [_convert_factor(factor) for factor in term.factors] or [_Node(ONE)])
    node = product if product.number_position == NO_NUMBER else _make_parent(LEFT, product)
    return node._replace(number_position=int(term.coefficient))


def _convert_factor(factor: Factor) -> _Node:
    node = _Node(factor.index) if factor.kind == op.INPUT else _convert_sum(factor.argument)
    if factor.kind > op.BRACKET:
        node = _apply_unary(len(POWERS) + FUNCTIONS.index(factor.kind), node)
    if factor.free:
        raise ValueError("the tree has no fitted exponents")
    return node if factor.exponent == 1 else _apply_unary(POWERS.index(factor.exponent), node)


def _apply_unary(unary: int, node: _Node) -> _Node:
    is_identity = not node.unary and node.number_position == NO_NUMBER
    return (node if is_identity else _make_parent(LEFT, node))._replace(unary=unary)
