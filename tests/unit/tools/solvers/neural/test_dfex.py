import numpy as np
import pytest
import torch

from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.solvers.neural.generator import Batch, generate_batches
from lawsmith.tools.solvers.neural.mod_sr import dfex, layout
from lawsmith.tools.solvers.neural.mod_sr.subtrees import optimise_subtrees
from lawsmith.tools.solvers.neural.tokens import MAX_INPUTS, decode_template, encode_template

VARIABLES = [f"x{index}" for index in range(MAX_INPUTS)]


@pytest.fixture(scope="module")
def problems():
    """Generated problems whose templates have a tree layout."""
    torch.set_num_threads(1)  # the other cores run other tests
    problems = map(Batch._make, zip(*next(generate_batches(200, 1)), strict=True))
    return [problem for problem in problems if problem.trees[0, 0] != layout.NO_LAYOUT]


def encode_problem(problem):
    unary, choice, positions = torch.from_numpy(problem.trees).T
    constants = torch.from_numpy(problem.numbers).double()[positions].masked_fill(positions == layout.NO_NUMBER, 1.0)
    return dfex.encode_nodes(unary, choice, constants)


def evaluate_terms(terms, x):
    return Equation.from_terms(terms, VARIABLES)(dict(zip(VARIABLES, x, strict=True)))


def test_relaxed_tree_with_one_hot_logits_equals_the_discrete_equation(problems):
    x, matches = np.random.default_rng(0).uniform(0.8, 1.2, (MAX_INPUTS, 16)), []
    for problem in problems:
        one_hot = torch.nn.functional.one_hot(encode_problem(problem).argmax(-1), layout.UNARY_COUNT)
        probabilities = (1e3 * one_hot.double()).softmax(-1)
        expected = evaluate_terms(dfex.decode_tree(probabilities).terms, x)
        actual = dfex.evaluate_trees(probabilities[None], torch.from_numpy(x))[0].numpy()
        if (np.abs(expected) < 100).all():  # a relaxed tree is clamped where the equation diverges
            matches.append(np.allclose(actual, expected, rtol=1e-9))
    assert len(matches) > 80
    assert np.mean(matches) > 0.97  # all except those with a clamped node


def test_tree_layout_preserves_the_values_of_a_template(problems):
    expected, actual = [], []
    for problem in problems:
        x = problem.tables[:-1].astype(float)
        expected.append(evaluate_terms(decode_template(problem.tokens.tolist(), problem.numbers.tolist()), x))
        actual.append(dfex.evaluate_trees(encode_problem(problem)[None], torch.from_numpy(x))[0].numpy())
    assert np.isclose(actual, expected, rtol=1e-6).mean() > 0.9  # all except constants outside the tree's range


def test_tree_gradient_matches_finite_differences():
    rng = torch.Generator().manual_seed(0)
    logits = torch.randn(1, layout.NODE_COUNT, dfex.LOGIT_COUNT, generator=rng, dtype=torch.float64)
    *_, sign, mantissa, exponent = logits.split(dfex.GROUP_SIZES, -1)
    for dominant_logit in (logits[..., 0], sign[..., 0], mantissa[..., 0], exponent[..., 3]):
        dominant_logit += 12  # mostly the identity times 1, so that no node is clamped
    x = 1 + torch.rand(MAX_INPUTS, 5, generator=rng, dtype=torch.float64)

    def compute_objectives(logits):
        probabilities = dfex.group_logits(logits).softmax(-1)
        return dfex.evaluate_trees(probabilities, x), dfex.compute_expected_size(probabilities)

    gradient = torch.autograd.grad(compute_objectives(logits.requires_grad_())[0].sum(), logits)[0]
    assert (gradient != 0).float().mean() > 0.5
    assert torch.autograd.gradcheck(compute_objectives, logits, fast_mode=True, atol=1e-8, rtol=1e-4)


def test_subtree_bfgs_replaces_a_wrong_function_by_the_second_most_probable():
    x = torch.linspace(0.2, 3, 64)
    table = torch.cat([x[None], torch.zeros(MAX_INPUTS - 1, 64), 2 * x.sin()[None]])
    tokens = encode_template(parse("2.0*cos(x0)", VARIABLES).terms)
    unary, choice, positions = torch.tensor(layout.compute_tree_layout(tokens)).T
    logits = 20 * dfex.encode_nodes(unary, choice, torch.where(positions == len(tokens) - 1, 2.0, 1.0))
    logits[0, dfex.UNARY, unary[0] - 1] = 19.5  # the sine
    trees = optimise_subtrees(logits.expand(8, -1, -1, -1), table, 4, torch.Generator().manual_seed(0))
    best_tree = trees[dfex.compute_log_nmse(trees, table).argmin()]
    assert Equation.from_terms(dfex.decode_tree(best_tree).terms, VARIABLES).text(2) == "2*sin(x0)"
