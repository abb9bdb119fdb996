"""Training problems: a template from the prior, evaluated on random inputs, with noise. Some are subproblems."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.runtime.rng import derive_rng_state
from lawsmith.tools.solvers.neural import prior
from lawsmith.tools.solvers.neural.columns import add_noise, compute_scales, draw_inputs, draw_log_uniform
from lawsmith.tools.solvers.neural.mod_sr import layout
from lawsmith.tools.solvers.neural.numbers import NO_LEADING_INPUT, POINT_COUNT, WORKSPACE, evaluate_templates
from lawsmith.tools.solvers.neural.tokens import (
    CLOSE,
    EXPONENTS,
    FIRST_INPUT,
    FIRST_OPEN,
    FIRST_POWER,
    MAX_INPUTS,
    PLUS,
    SEQUENCE_LENGTH,
    Integers,
    Tokens,
    pad_tokens,
)

SUBPROBLEM_PROBABILITY = 0.12
SMALL_TABLE_PROBABILITY = 0.35
MIN_ROWS = 8
MAX_MAGNITUDE = 1e12  # of a value or a number after normalisation
TABLES_PER_TEMPLATE = 16  # on average; drawing a template costs several times as much as a table for it
POOL_SIZE = 30_000  # templates
CHUNK_SIZE = 256  # problems that are generated together; the arrays of a larger chunk would not fit in the CPU's cache

_NEEDS_POSITIVE_BASE = np.array([False] * FIRST_POWER + [power < 0 or power % 1 != 0 for power in EXPONENTS] + [True])


class Templates(NamedTuple):
    """Arrays with one row for each template."""

    input_counts: Integers  # of the table
    tokens: Integers
    inner_tokens: Integers  # in a subproblem, the template of f, which is the last input; otherwise all PAD
    trees: Integers  # see `layout.compute_tree_layout`


class Batch(NamedTuple):
    """Arrays with one row for each problem."""

    tables: Array  # problems x (MAX_INPUTS + 1) x POINT_COUNT, with the target last and 0 for absent inputs
    tokens: Integers
    numbers: Array  # one for each token; 0 where a token has none
    trees: Integers


def generate_batches(batch_size: int, *seeds: int) -> Iterator[Batch]:
    """Yield an endless sequence of batches of `batch_size` problems, which `seeds` determine."""
    chunks, pending = _generate_chunks(seeds), list[Batch]()
    while True:
        while sum(len(chunk.tokens) for chunk in pending) < batch_size:
            pending.append(next(chunks))
        fields = [np.concatenate(arrays) for arrays in zip(*pending, strict=True)]
        yield Batch._make(field[:batch_size] for field in fields)
        pending = [Batch._make(field[batch_size:] for field in fields)]


def _generate_chunks(seeds: tuple[int, ...]) -> Iterator[Batch]:
    template_rng, rng, workspace = (
        Random(derive_rng_state(*seeds)),
        np.random.default_rng(seeds),
        np.zeros(1, WORKSPACE),
    )
    workspace["rng"]["state"] = derive_rng_state(*seeds)
    shapes = ((), (SEQUENCE_LENGTH,), (SEQUENCE_LENGTH,), (layout.NODE_COUNT, 3))
    pool, drawn_count = Templates(*(np.zeros((POOL_SIZE, *shape), np.int64) for shape in shapes)), 0
    while True:
        for _ in range(CHUNK_SIZE // TABLES_PER_TEMPLATE if drawn_count else 2 * CHUNK_SIZE):
            index = drawn_count % POOL_SIZE
            pool.input_counts[index], tokens, inner_tokens = _draw_template(template_rng)
            pool.tokens[index], pool.inner_tokens[index] = pad_tokens(tokens), pad_tokens(inner_tokens)
            pool.trees[index] = layout.compute_tree_layout(tokens)
            drawn_count += 1
        indices = rng.integers(min(drawn_count, POOL_SIZE), size=CHUNK_SIZE)
        yield _draw_problems(Templates(*(field[indices] for field in pool)), rng, workspace)


def _draw_template(rng: Random) -> tuple[int, Tokens, Tokens]:
    """Return an input count, tokens and inner tokens, as in `Templates`."""
    input_count, used_inputs = prior.draw_input_indices(rng)
    # `used_inputs` is sorted, so renumbering keeps the tokens in canonical order.
    law = tuple(
        FIRST_INPUT + used_inputs[token - FIRST_INPUT] if FIRST_INPUT <= token < FIRST_OPEN else token
        for token in prior.draw_law(rng, len(used_inputs))
    )
    if input_count < MAX_INPUTS and rng.random() < SUBPROBLEM_PROBABILITY:
        return input_count + 1, prior.draw_correction(rng, input_count), law
    return input_count, law, ()


def _draw_problems(templates: Templates, rng: np.random.Generator, workspace: np.ndarray) -> Batch:
    """Draw one problem for each of `templates`, and return those that are usable."""
    count, tokens = len(templates.tokens), templates.tokens
    small_row_counts = draw_log_uniform(rng, 10, POINT_COUNT, count).astype(int) + 2 * templates.input_counts
    row_counts = np.where(rng.random(count) < SMALL_TABLE_PROBABILITY, small_row_counts, POINT_COUNT)
    row_counts = np.minimum(row_counts, POINT_COUNT)

    tables = np.zeros((count, MAX_INPUTS + 1, POINT_COUNT))
    problems, inputs = np.nonzero(np.arange(MAX_INPUTS) < templates.input_counts[:, None])
    is_positive = _find_positive_inputs(tokens) | _find_positive_inputs(templates.inner_tokens)
    is_positive &= rng.random((count, 1)) < 0.9
    tables[problems, inputs] = draw_inputs(problems, is_positive[problems, inputs], row_counts, rng)

    numbers, targets, is_defined = _evaluate_targets(templates, tables, workspace)
    add_noise(targets, rng)
    tables[:, -1] = targets

    # A table with fewer rows repeats them, in training and in the solver.
    row_counts = np.minimum(row_counts, is_defined.sum(axis=1))
    for index in np.flatnonzero((row_counts > 0) & (row_counts < POINT_COUNT)):
        rows = is_defined[index].nonzero()[0][np.arange(POINT_COUNT) % row_counts[index]]
        tables[index] = tables[index].take(rows, axis=1)

    scales = compute_scales(tables[:, -1])
    tables[:, -1] /= scales
    numbers = np.where(_find_outer_coefficients(tokens), numbers / scales, numbers)
    is_usable = (row_counts >= MIN_ROWS) & (np.ptp(tables[:, -1], axis=1) > 1e-3)
    is_usable &= (np.abs(tables[:, -1]) < MAX_MAGNITUDE).all(axis=1) & (np.abs(numbers) < MAX_MAGNITUDE).all(axis=1)
    tables, numbers = tables[is_usable].astype(np.float32), numbers[is_usable].astype(np.float32)
    return Batch(tables, tokens[is_usable], numbers, templates.trees[is_usable])


def _evaluate_targets(templates: Templates, tables: Array, workspace: np.ndarray) -> tuple[Array, Array, Mask]:
    """Write each subproblem's f into `tables`. Return the numbers, the targets and the mask of defined rows."""
    count, subproblems = len(tables), np.flatnonzero(templates.inner_tokens[:, 0])
    leading_inputs, numbers = np.full(count, NO_LEADING_INPUT), np.zeros((count, SEQUENCE_LENGTH))
    f, targets = np.zeros((len(subproblems), POINT_COUNT)), np.zeros((count, POINT_COUNT))
    inner_tokens = templates.inner_tokens[subproblems]
    evaluate_templates(workspace, inner_tokens, tables[subproblems], leading_inputs, numbers, f)
    f /= compute_scales(f)
    leading_inputs[subproblems] = templates.input_counts[subproblems] - 1
    tables[subproblems, leading_inputs[subproblems]] = f
    evaluate_templates(workspace, templates.tokens, tables, leading_inputs, numbers, targets)
    is_defined = np.isfinite(targets)
    is_defined[subproblems] &= np.abs(f) < MAX_MAGNITUDE
    return numbers, targets, is_defined


def _find_positive_inputs(tokens: Integers) -> Mask:
    """Return, by template and input, whether the input has a negative or fractional exponent."""
    templates, positions = np.nonzero(_NEEDS_POSITIVE_BASE[tokens[:, 1:]])
    is_base = np.zeros((len(tokens), FIRST_OPEN), bool)
    is_base[templates, tokens[templates, positions]] = True
    return is_base[:, FIRST_INPUT:]


def _find_outer_coefficients(tokens: Integers) -> Mask:
    """Return the mask of the tokens that carry a coefficient of the outermost sum."""
    depth = np.cumsum((tokens >= FIRST_OPEN) & (tokens < FIRST_POWER), axis=1) - np.cumsum(tokens == CLOSE, axis=1)
    mask: Mask = ((tokens == PLUS) & (depth == 0)) | ((tokens == CLOSE) & (depth < 0))
    return mask
