import itertools
from random import Random

import numpy as np
import pytest

from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.solvers.neural import grammar, prior
from lawsmith.tools.solvers.neural.generator import MIN_ROWS, generate_batches
from lawsmith.tools.solvers.neural.tokens import (
    FIRST_INPUT,
    FIRST_OPEN,
    MAX_INPUTS,
    SEQUENCE_LENGTH,
    VOCABULARY_SIZE,
    decode_template,
    encode_template,
    pad_tokens,
)

VARIABLES = [f"x{index}" for index in range(MAX_INPUTS)]


@pytest.fixture(scope="module")
def batch():
    return next(generate_batches(600, 1))


def test_generated_table_matches_its_template_and_numbers(batch):
    errors = []
    for table, tokens, numbers in zip(batch.tables, batch.tokens, batch.numbers, strict=True):
        law = Equation.from_terms(decode_template(tokens.tolist(), numbers.tolist()), VARIABLES)
        predicted = law(dict(zip(VARIABLES, table.astype(float), strict=False)))
        errors.append(np.median(np.abs(predicted - table[-1])) / table[-1].std())
    assert np.mean(np.less(errors, 1e-4)) > 0.5  # the others have noise
    assert np.mean(np.less(errors, 0.3)) > 0.95


def test_seed_determines_the_problems_at_any_batch_size(batch):
    small_batches = itertools.islice(generate_batches(150, 1), 4)
    assert np.array_equal(np.concatenate([small.tables for small in small_batches]), batch.tables)
    assert not np.array_equal(next(generate_batches(150, 2)).tables, batch.tables[:150])


def test_tables_are_finite_and_include_small_ones_and_sweeps_from_zero(batch):
    assert np.isfinite(batch.tables).all()
    first_inputs = [np.unique(table[0]) for table in batch.tables]
    assert sum(MIN_ROWS <= len(x) <= 30 for x in first_inputs) > 30
    assert sum(len(x) > 60 and x[0] == 0 and np.allclose(np.diff(x), x[1], rtol=1e-3) for x in first_inputs) > 0


@pytest.mark.parametrize(
    "law",
    ["2.1*exp(-0.3*(x0 - 1.2)**2)/(0.7 + x1)", "2.1*x0**x1", "2.1/(0.4 + (x0 - 1.2)**2 + 0.3*(x1 - 0.5)**2)"],
)
def test_prior_draws_peaks_variable_exponents_and_distances(law):
    rng, expected = Random(0), encode_template(parse(law, VARIABLES).terms)
    assert expected in (prior.draw_law(rng, 2) for _ in range(20_000))


def test_tokens_round_trip_and_the_grammar_accepts_them():
    rng = Random(0)
    for _ in range(300):
        law = prior.draw_law(rng, rng.randint(1, MAX_INPUTS))
        assert encode_template(decode_template(law, [0.3] * len(law))) == law
        *_, state = itertools.accumulate(
            law, lambda state, token: grammar.TRANSITIONS[state, token], initial=grammar.START
        )
        assert state == grammar.ACCEPTED
    scores = np.eye(VOCABULARY_SIZE)[[pad_tokens(law)]]
    assert grammar.decode_viterbi(scores, MAX_INPUTS).tolist() == [list(pad_tokens(law))]


def test_random_scores_decode_to_valid_templates_over_the_given_inputs():
    scores = np.random.default_rng(0).normal(size=(50, SEQUENCE_LENGTH, VOCABULARY_SIZE))
    for tokens in grammar.decode_viterbi(scores, 2):
        assert encode_template(decode_template(tokens.tolist(), [0.3] * SEQUENCE_LENGTH)) is not None or tokens[0] < 3
        assert not ((tokens >= FIRST_INPUT + 2) & (tokens < FIRST_OPEN)).any()
