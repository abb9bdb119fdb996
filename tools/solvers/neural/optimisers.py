"""The optimisers of a training stage, their learning-rate schedule, and their state as flat tensors."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from lawsmith.tools.solvers.neural.layers import Block
from lawsmith.tools.solvers.neural.muon import Muon

PEAK_LEARNING_RATE = 3e-3
WARM_UP_FRACTION = 0.02  # of a stage's steps, over which the learning rate rises linearly
DECAY_FRACTION = 0.5  # of a stage's steps, over which it falls linearly to 0
MAX_GRADIENT_NORM = 1.0
KEY_SEPARATOR = "/"  # occurs in the keys of optimiser state, and in no key of a network


class Optimisers:
    """Muon for the matrices inside transformer blocks, and Adam for the other parameters.

    Args:
        network: the network to train.
        rate_factors: for each top-level module or parameter that is trained, its multiple of PEAK_LEARNING_RATE.
        dtype: the precision of Muon's orthogonalisation.
    """

    def __init__(self, network: nn.Module, rate_factors: Mapping[str, float], dtype: torch.dtype) -> None:
        blocks = [module for module in network.modules() if isinstance(module, Block)]
        block_parameter_ids = {id(parameter) for block in blocks for parameter in block.parameters()}

        def group_parameters(in_blocks: bool) -> list[dict[str, Any]]:
            by_module: dict[str, list[Tensor]] = {module: [] for module in rate_factors}
            for name, parameter in network.named_parameters():
                if (module := name.split(".")[0]) in by_module and (id(parameter) in block_parameter_ids) == in_blocks:
                    by_module[module].append(parameter)
            return [
                {"params": parameters, "peak": PEAK_LEARNING_RATE * rate_factors[module]}
                for module, parameters in by_module.items()
                if parameters
            ]

        self._network = network
        self._optimisers = [
            Muon(group_parameters(in_blocks=True), dtype),
            torch.optim.AdamW(group_parameters(in_blocks=False), betas=(0.9, 0.98), weight_decay=0, fused=True),
        ]

    def apply_gradients(self, progress: float) -> None:
        """Take one step at the learning rate for `progress`, the completed fraction of the stage."""
        parameters = [parameter for parameter in self._network.parameters() if parameter.grad is not None]
        nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
        # One non-finite problem in millions would destroy the weights. Testing for it would stall a GPU.
        for parameter in parameters:
            parameter.grad.nan_to_num_(0, 0, 0)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * min(progress / WARM_UP_FRACTION, 1, (1 - progress) / DECAY_FRACTION)
            optimiser.step()

    def export_state(self) -> dict[str, Tensor]:
        """Return the moment estimates, keyed by optimiser index, parameter index and name."""
        return {
            KEY_SEPARATOR.join(map(str, (optimiser_index, parameter_index, name))): tensor
            for optimiser_index, optimiser in enumerate(self._optimisers)
            for parameter_index, state in optimiser.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def restore_state(self, tensors: Mapping[str, Tensor]) -> None:
        """Load `tensors` that `export_state` returned."""
        state_dicts = [optimiser.state_dict() for optimiser in self._optimisers]
        for key, tensor in tensors.items():
            optimiser_index, parameter_index, name = key.split(KEY_SEPARATOR)
            state_dicts[int(optimiser_index)]["state"].setdefault(int(parameter_index), {})[name] = tensor
        for optimiser, state_dict in zip(self._optimisers, state_dicts, strict=True):
            optimiser.load_state_dict(state_dict)
