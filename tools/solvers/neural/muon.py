"""The Muon optimiser: momentum, with each matrix's update orthogonalised.

torch's own works only in bfloat16, which on a CPU without native support takes longer than the rest of a step.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
WEIGHT_DECAY = 0.05
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Jordan's quintic iteration
NEWTON_SCHULZ_ITERATIONS = 5
UPDATE_RMS = 0.2  # that of a typical Adam update, so that both optimisers can share a learning rate


class Muon(torch.optim.Optimizer):
    """Optimises the matrices in the parameter `groups`, and orthogonalises in `dtype`."""

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0})
        self.dtype = dtype

    def step(self) -> None:
        for group in self.param_groups:
            matrices_by_shape = defaultdict(list)
            for matrix in group["params"]:
                matrices_by_shape[matrix.shape].append(matrix)
            for shape, matrices in matrices_by_shape.items():
                gradients, state = torch.stack([matrix.grad for matrix in matrices]), self.state[matrices[0]]
                momentum = state.setdefault("momentum", torch.zeros_like(gradients)).lerp_(gradients, 1 - MOMENTUM)
                updates = _compute_orthogonal_factor(gradients.lerp(momentum, MOMENTUM).to(self.dtype))
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.data.mul_(1 - group["lr"] * WEIGHT_DECAY)
                    matrix.data.sub_(update, alpha=group["lr"] * UPDATE_RMS * max(shape) ** 0.5)


def _compute_orthogonal_factor(x: Tensor) -> Tensor:
    if x.shape[1] > x.shape[2]:
        return _compute_orthogonal_factor(x.mT).mT
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x
