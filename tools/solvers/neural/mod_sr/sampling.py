"""DDIM sampling of templates. In the middle steps a gradient through DFEX guides each sample."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from lawsmith.tools.equation import EquationError
from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.solvers.neural import grammar
from lawsmith.tools.solvers.neural.mod_sr import dfex
from lawsmith.tools.solvers.neural.mod_sr.network import LATENT_WIDTH, DenoiserOutput, ModSR, compute_signal_scale
from lawsmith.tools.solvers.neural.mod_sr.subtrees import optimise_subtrees
from lawsmith.tools.solvers.neural.tokens import SEQUENCE_LENGTH, decode_template

STEP_COUNT = 16
NOISE_SCALE = 0.5  # relative to training; below 1 it keeps samples near the most probable templates
GUIDANCE_INTERVAL = (0.3, 0.7)  # of the diffusion time
GUIDED_STEP_COUNT = 3
GUIDANCE_STEP_NORM = 1.0  # in standard deviations of the training noise
FINAL_SUBTREE_ITERATIONS = 3


@dataclass(frozen=True)
class Guidance:
    objective: Literal["fit", "length"] | None = "fit"
    subtree_bfgs: bool = True


def sample_templates(
    network: ModSR, bags: Tensor, input_count: int, sample_count: int, rng: torch.Generator, guidance: Guidance
) -> list[Terms]:
    """Sample templates with their numbers.

    Args:
        network: the trained network.
        bags: tables, each of which conditions an equal share of the samples.
        input_count: the number of inputs that a template may name.
        sample_count: a multiple of the number of bags.
        rng: the generator of the noise and of the subtrees.
        guidance: what steers the samples.
    """
    memories = network.denoiser.project_memory(summary := network.encoder(bags))
    x = NOISE_SCALE * torch.randn(sample_count, SEQUENCE_LENGTH, LATENT_WIDTH, generator=rng)
    x0 = torch.zeros_like(x)
    times = torch.linspace(1, 0, STEP_COUNT + 1)[:, None].expand(-1, sample_count)
    signal_increments = compute_signal_scale(times).diff(dim=0)[..., None, None]
    eligible_steps = [
        step for step in range(STEP_COUNT) if GUIDANCE_INTERVAL[0] <= times[step, 0] <= GUIDANCE_INTERVAL[1]
    ]
    guided_steps = eligible_steps[:GUIDED_STEP_COUNT] if guidance.objective else []

    def predict_tree_logits(output: DenoiserOutput) -> Tensor:
        return dfex.group_logits(network.tree(output.x0, output.last_state), input_count)

    for step in range(STEP_COUNT):
        output = network.denoise(x.requires_grad_(step in guided_steps), times[step], x0, summary, memories)
        if step in guided_steps:
            x = x + _compute_guidance_step(_compute_objective(predict_tree_logits(output), bags[0], guidance, rng), x)
        x0 = output.x0.detach()
        x = x.detach() + signal_increments[step] * x0

    sequences = grammar.decode_viterbi(output.logits.log_softmax(-1).numpy(), input_count).tolist()
    templates = list(map(decode_template, sequences, network.number(output.last_state).tolist()))
    duplicates = [index for index in range(sample_count) if sequences[index] in sequences[:index]]
    if guidance.subtree_bfgs and duplicates:  # a duplicate adds nothing, so its optimised tree replaces it
        trees = optimise_subtrees(predict_tree_logits(output)[duplicates], bags[0], FINAL_SUBTREE_ITERATIONS, rng)
        for index, probabilities in zip(duplicates, trees, strict=True):
            with suppress(EquationError):
                templates[index] = dfex.decode_tree(probabilities).terms
    return templates


def _compute_objective(logits: Tensor, table: Tensor, guidance: Guidance, rng: torch.Generator) -> Tensor:
    if guidance.objective == "length":
        return dfex.compute_expected_size(logits.softmax(-1)).sum()
    if guidance.subtree_bfgs:  # the cross-entropy against the optimised tree
        return -(optimise_subtrees(logits.detach(), table, 1, rng) * logits.log_softmax(-1)).sum()
    return dfex.compute_log_nmse(logits.softmax(-1), table).sum()


def _compute_guidance_step(objective: Tensor, x: Tensor) -> Tensor:
    gradient = torch.autograd.grad(objective, x)[0].nan_to_num(0, 0, 0)
    return -GUIDANCE_STEP_NORM * gradient / (gradient.norm(dim=(1, 2), keepdim=True) + 1e-12)
