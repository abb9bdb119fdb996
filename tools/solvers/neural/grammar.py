"""The finite automaton that accepts valid token sequences, for constrained decoding."""

import numpy as np
from numpy.typing import NDArray

from lawsmith.tools.array_types import Array
from lawsmith.tools.solvers.neural.tokens import (
    CLOSE,
    FIRST_INPUT,
    FIRST_OPEN,
    FIRST_POWER,
    MAX_DEPTH,
    PAD,
    PLUS,
    SEQUENCE_LENGTH,
    VOCABULARY_SIZE,
    Integers,
)

# A state is depth * PHASE_COUNT + phase. The phase is the kind of the previous token.
AFTER_OPEN, AFTER_PLUS, AFTER_BASE, AFTER_EXPONENT = range(PHASE_COUNT := 4)
START = AFTER_OPEN
ACCEPTED = PHASE_COUNT * MAX_DEPTH
INVALID = ACCEPTED + 1


def _get_next_state(state: int, token: int) -> int:
    if state >= ACCEPTED or token == PAD:
        return ACCEPTED if (state, token) == (ACCEPTED, PAD) else INVALID
    phase = state % PHASE_COUNT
    level = state - phase
    if token == CLOSE:
        return INVALID if phase < AFTER_BASE else level - PHASE_COUNT + AFTER_BASE if level else ACCEPTED
    if token == PLUS:  # only the first term may be a constant
        return INVALID if phase == AFTER_PLUS else level + AFTER_PLUS
    if token < FIRST_OPEN:
        return level + AFTER_BASE
    if token < FIRST_POWER:
        return level + PHASE_COUNT + AFTER_OPEN if level + PHASE_COUNT < ACCEPTED else INVALID
    return level + AFTER_EXPONENT if phase == AFTER_BASE else INVALID


TRANSITIONS = np.array(
    [[_get_next_state(state, token) for token in range(VOCABULARY_SIZE)] for state in range(INVALID + 1)]
)
_TOKENS_TO_ACCEPT = np.array(
    [*(state // PHASE_COUNT + 1 + (state % PHASE_COUNT < AFTER_BASE) for state in range(ACCEPTED)), 0, SEQUENCE_LENGTH]
)


def get_valid_token_mask(position: int, input_count: int) -> NDArray[np.bool_]:
    """Return, by state and token at `position`, whether a template over `input_count` inputs can still be completed."""
    mask: NDArray[np.bool_] = _TOKENS_TO_ACCEPT[TRANSITIONS] <= max(SEQUENCE_LENGTH - 2 - position, 0)
    mask[:, FIRST_INPUT + input_count : FIRST_OPEN] = False
    return mask


def decode_viterbi(scores: Array, input_count: int) -> Integers:
    """Return each sample's valid sequence with the highest total score.

    Args:
        scores: samples x SEQUENCE_LENGTH x VOCABULARY_SIZE.
        input_count: the number of inputs that a sequence may name.
    """
    sample_count, samples = len(scores), np.arange(len(scores))
    best_scores = np.where(np.arange(INVALID + 1) == START, 0.0, np.full((sample_count, 1), -np.inf))
    # An edge is state * VOCABULARY_SIZE + token.
    incoming_edges = [np.flatnonzero(TRANSITIONS.ravel() == state) for state in range(ACCEPTED + 1)]
    backpointers = np.zeros((SEQUENCE_LENGTH, sample_count, ACCEPTED + 1), np.int64)
    for position in range(SEQUENCE_LENGTH):
        edge_scores = best_scores[:, :, None] + scores[:, None, position]
        edge_scores = np.where(get_valid_token_mask(position, input_count), edge_scores, -np.inf)
        edge_scores = edge_scores.reshape(sample_count, -1)
        for state, edges in enumerate(incoming_edges):
            edge = backpointers[position, :, state] = edges[edge_scores[:, edges].argmax(axis=1)] if len(edges) else 0
            best_scores[:, state] = edge_scores[samples, edge] if len(edges) else -np.inf
    tokens, states = np.zeros((sample_count, SEQUENCE_LENGTH), np.int64), np.full(sample_count, ACCEPTED)
    for position in reversed(range(SEQUENCE_LENGTH)):
        states, tokens[:, position] = np.divmod(backpointers[position, samples, states], VOCABULARY_SIZE)
    return tokens
