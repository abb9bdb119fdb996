"""The networks' output language: a template as a token sequence, with one number for each token.

`x0*x1/(1 + x2**2)` is `x0 x1 ( + x2 ^2 ) ^-1 )`. A `+` or a `)` ends a term and carries its coefficient, and the last
`)` ends the equation. A function's token opens a sum, as `(` does.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from lawsmith.tools.equation import operators as op
from lawsmith.tools.equation.tape import Factor, Term, Terms

Tokens = tuple[int, ...]
Integers = NDArray[np.int64]

MAX_INPUTS = 10
SEQUENCE_LENGTH = 32  # after padding; a sequence ends in at least one PAD
MAX_DEPTH = 4  # of nested sums, the outermost included

# Trained weights depend on the order of the tokens below.
OPENING_KINDS = (
    *(op.BRACKET, op.ABS, op.EXP, op.LOG, op.SIN, op.COS, op.TAN),
    *(op.TANH, op.SINH, op.COSH, op.ASIN, op.ACOS, op.ATAN),
)
EXPONENTS = (-4, -3, -2, -1.5, -1, -0.5, 1 / 3, 0.5, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)
PAD, CLOSE, PLUS, FIRST_INPUT = range(4)
FIRST_OPEN = FIRST_INPUT + MAX_INPUTS
FIRST_POWER = FIRST_OPEN + len(OPENING_KINDS)
FREE_POWER = FIRST_POWER + len(EXPONENTS)
VOCABULARY_SIZE = FREE_POWER + 1


def encode_template(terms: Terms) -> Tokens | None:
    """Return the tokens of `terms` in canonical order, or None if the language cannot express them."""
    try:
        tokens = _encode_sum(terms, 1)
    except ValueError:
        return None
    return tokens if len(tokens) < SEQUENCE_LENGTH and any(term.factors for term in terms) else None


def _encode_sum(terms: Terms, depth: int) -> Tokens:
    if depth > MAX_DEPTH:
        raise ValueError(f"depth exceeds {MAX_DEPTH}")
    # An equation's canonical form sorts by a hash, which a network cannot learn, so sort by token instead.
    products = sorted(sum(sorted(_encode_factor(factor, depth) for factor in term.factors), ()) for term in terms)
    return (*[token for product in products for token in (*product, PLUS)][:-1], CLOSE)


def _encode_factor(factor: Factor, depth: int) -> Tokens:
    if factor.kind == op.INPUT:
        base: Tokens = (FIRST_INPUT + range(MAX_INPUTS).index(factor.index),)
    else:
        base = (FIRST_OPEN + OPENING_KINDS.index(factor.kind), *_encode_sum(factor.argument, depth + 1))
    if factor.free:
        return (*base, FREE_POWER)
    return base if factor.exponent == 1 else (*base, FIRST_POWER + EXPONENTS.index(factor.exponent))


def decode_template(tokens: Sequence[int], numbers: Sequence[float]) -> Terms:
    """Return the terms of the valid sequence `tokens`, with `numbers` as their free constants."""
    return _decode_sum(zip(tokens, numbers, strict=False))


def _decode_sum(stream: Iterator[tuple[int, float]]) -> Terms:
    terms: list[Term] = []
    factors: list[Factor] = []
    for token, number in stream:
        if token < FIRST_INPUT:
            terms.append(Term(number, tuple(factors), True))
            factors = []
            if token == CLOSE:
                break
        elif token < FIRST_OPEN:
            factors.append(Factor(op.INPUT, token - FIRST_INPUT))
        elif token < FIRST_POWER:
            factors.append(Factor(OPENING_KINDS[token - FIRST_OPEN], argument=_decode_sum(stream)))
        else:
            free = token == FREE_POWER
            factors[-1] = factors[-1]._replace(exponent=number if free else EXPONENTS[token - FIRST_POWER], free=free)
    return tuple(terms)


def pad_tokens(tokens: Tokens) -> Tokens:
    """Extend `tokens` to SEQUENCE_LENGTH with PAD."""
    return tokens + (PAD,) * (SEQUENCE_LENGTH - len(tokens))
