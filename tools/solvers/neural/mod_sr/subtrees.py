"""Subtree BFGS (the poster's Algorithm 1): relax one subtree at a time, and fit its top logits to the data."""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from lawsmith.tools.array_types import Array
from lawsmith.tools.solvers.neural.mod_sr import dfex
from lawsmith.tools.solvers.neural.mod_sr.layout import FIRST_LEAF, LEFT, NODE_COUNT, UNARY_COUNT

TOP_K = 3  # the authors' k
TEMPERATURE = 2.0  # the authors' tau
IMPURITY_WEIGHT = 0.05  # the authors' lambda
MAX_LOGIT = 20.0  # with a lower bound, an operator that the network rules out can still dominate a mixture
MAX_BFGS_STEPS = 6
SUBTREE_HEIGHT = 3

_PATHS_TO_ROOT = [[((node + 1) >> up) - 1 for up in range((node + 1).bit_length())] for node in range(NODE_COUNT)]
# [root, node]: whether node is in the subtree at root.
_IS_IN_SUBTREE = torch.tensor(
    [[root in path[:SUBTREE_HEIGHT] for path in _PATHS_TO_ROOT] for root in range(NODE_COUNT)]
)
# [node, ancestor]: 1 if node is in the right branch of ancestor.
_IS_IN_RIGHT_BRANCH = torch.tensor(
    [[2 * ancestor + 2 in path for ancestor in range(NODE_COUNT)] for path in _PATHS_TO_ROOT]
).float()
_IS_OPERATOR_GROUP = (torch.arange(len(dfex.GROUP_SIZES)) < dfex.SIGN)[:, None]


def optimise_subtrees(logits: Tensor, table: Tensor, iteration_count: int, rng: torch.Generator) -> Tensor:
    """Return the probabilities of trees that fit at least as well. The trees are independent and minimised together.

    Args:
        logits: from `dfex.group_logits`.
        table: the inputs and the target to fit.
        iteration_count: the number of subtrees to optimise in each tree.
        rng: the generator that selects the subtrees.
    """
    top_logits, top_choices = logits.topk(TOP_K)
    is_valid = top_logits > dfex.MASKED_LOGIT
    top_logits = (TEMPERATURE * (top_logits - top_logits[..., :1])).clamp(min=-MAX_LOGIT)

    def compute_probabilities(top_logits: Tensor, is_relaxed: Tensor) -> Tensor:
        """Outside the relaxed nodes an operator is one-hot. A constant is always the mean of its digits."""
        soft = (top_logits / TEMPERATURE).masked_fill(~is_valid, dfex.MASKED_LOGIT).softmax(-1)
        top = torch.where(_IS_OPERATOR_GROUP & ~is_relaxed, functional.one_hot(soft.argmax(-1), TOP_K), soft)
        return torch.zeros(*top_choices.shape[:-1], UNARY_COUNT).scatter(-1, top_choices, top)

    def fit_subtree(top_logits: Tensor, is_relaxed: Tensor) -> Tensor:
        is_free = is_relaxed.expand_as(top_logits)

        def compute_loss_and_gradient(vector: Array) -> tuple[float, Array]:
            free_logits = torch.from_numpy(vector).float().requires_grad_()
            probabilities = compute_probabilities(top_logits.masked_scatter(is_free, free_logits), is_relaxed)
            impurity = (is_relaxed * _IS_OPERATOR_GROUP * probabilities * (1 - probabilities)).sum() / TOP_K
            loss = dfex.compute_log_nmse(probabilities, table).sum() + IMPURITY_WEIGHT * impurity
            return loss.item(), torch.autograd.grad(loss, free_logits)[0].nan_to_num(0, 0, 0).double().numpy()

        start = top_logits[is_free].double().numpy()
        bounds = np.tile((-MAX_LOGIT, MAX_LOGIT), (len(start), 1))
        options = {"maxiter": MAX_BFGS_STEPS, "maxfun": MAX_BFGS_STEPS}
        solution = minimize(
            compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return top_logits.masked_scatter(is_free, torch.from_numpy(solution.x).float())

    def compute_discrete_trees(top_logits: Tensor) -> Tensor:
        return compute_probabilities(top_logits, torch.tensor(False))

    losses = dfex.compute_log_nmse(compute_discrete_trees(top_logits), table)
    for _ in range(iteration_count):
        fitted_logits = fit_subtree(
            top_logits, _draw_subtrees(compute_discrete_trees(top_logits), rng)[..., None, None]
        )
        # A mixture of operators can fit where none of them does, so accept a step only if the discrete tree improves.
        fitted_losses = dfex.compute_log_nmse(compute_discrete_trees(fitted_logits), table)
        top_logits = torch.where((fitted_losses < losses)[:, None, None, None], fitted_logits, top_logits)
        losses = losses.fmin(fitted_losses)
    return compute_discrete_trees(top_logits)


def _draw_subtrees(probabilities: Tensor, rng: torch.Generator) -> Tensor:
    """Return each tree's node mask of a random subtree, whose root is in use and is not the identity."""
    unary, choice = probabilities[:, :, : dfex.SIGN].argmax(-1).unbind(-1)
    ignores_right = (choice == LEFT) & (torch.arange(NODE_COUNT) < FIRST_LEAF)
    is_used = ignores_right.float() @ _IS_IN_RIGHT_BRANCH.T == 0
    root_weights = is_used * (1e-6 + ((unary != 0) | ~ignores_right))
    return _IS_IN_SUBTREE[torch.multinomial(root_weights, 1, generator=rng)[:, 0]] & is_used
