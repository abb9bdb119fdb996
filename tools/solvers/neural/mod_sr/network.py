"""MOD-SR's networks and their losses."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lawsmith.tools.solvers.neural.layers import (
    HEAD_WIDTH,
    KeysValues,
    NumberHead,
    SetEncoder,
    TokenHead,
    Transformer,
    create_embedding,
    embed_tokens,
    gather_input_summaries,
)
from lawsmith.tools.solvers.neural.mod_sr import dfex
from lawsmith.tools.solvers.neural.mod_sr.layout import NO_NUMBER, NODE_COUNT
from lawsmith.tools.solvers.neural.tokens import PAD, SEQUENCE_LENGTH, VOCABULARY_SIZE

LATENT_WIDTH = 32  # of a token's embedding, which has unit norm
TIME_FEATURE_COUNT = 8
MAX_SIGNAL_SCALE = 6.0  # at t = 0, against unit noise: enough to identify every token
CONTRASTIVE_TEMPERATURE = 0.05
NUMBER_LOSS_WEIGHT = 0.04
ALIGNMENT_LOSS_WEIGHT = 0.1
TREE_LOSS_WEIGHT = 0.1
NOISE_DRAWS_PER_PROBLEM = 2  # in a training step; they share one pass of the encoder
TREE_LOSS_STRIDE = 8  # the tree head is small, so it trains on only every so many sequences


def compute_signal_scale(t: Tensor) -> Tensor:
    """Return s(`t`) in x_t = s(t) * x_0 + noise. At t = 1 it is 0."""
    return MAX_SIGNAL_SCALE * (1 - t) ** 1.3


class DenoiserOutput(NamedTuple):
    x0: Tensor  # the expected clean embeddings
    logits: Tensor  # of the tokens
    aligned_state: Tensor  # the hidden state that is aligned with the symbolic encoder
    last_state: Tensor


class SymbolicEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embedding, self.places = create_embedding(VOCABULARY_SIZE, width), create_embedding(SEQUENCE_LENGTH, width)
        self.blocks = Transformer(3, width)
        self.number = nn.Linear(2, width, bias=False)

    def forward(self, tokens: Tensor, numbers: Tensor) -> Tensor:
        """Return a state for each of `tokens`, with its element of `numbers` embedded."""
        embedded_numbers = self.number(torch.stack([numbers.sign(), numbers.asinh()], -1))
        return self.blocks(embed_tokens(tokens, self.embedding[0]) + self.places + embedded_numbers)


class TreeHead(nn.Module):
    """Maps a predicted x_0 to the logits of a DFEX tree. The denoiser's last state supplies the numbers."""

    def __init__(self, denoiser_width: int, width: int) -> None:
        super().__init__()
        self.read = nn.Linear(LATENT_WIDTH + denoiser_width, width)
        self.places, self.nodes = create_embedding(SEQUENCE_LENGTH, width), create_embedding(NODE_COUNT, width)
        self.blocks = Transformer(4, width, cross_attention=True)
        self.logits = nn.Linear(width, dfex.LOGIT_COUNT)

    def forward(self, x0: Tensor, last_state: Tensor) -> Tensor:
        """Return each node's logits, from the predicted `x0` and the denoiser's `last_state`."""
        sequence = self.read(torch.cat([LATENT_WIDTH**0.5 * x0, last_state], -1)) + self.places
        return self.logits(self.blocks(self.nodes.expand(len(x0), -1, -1), sequence)).float()


class ModSR(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        symbolic_width = max(width // 2, 2 * HEAD_WIDTH)
        self.encoder, self.symbolic = SetEncoder(width), SymbolicEncoder(symbolic_width)
        self.numeric_summary = nn.Linear(width, symbolic_width)
        self.embedder = create_embedding(VOCABULARY_SIZE, LATENT_WIDTH)
        self.places = create_embedding(SEQUENCE_LENGTH, width)
        self.read = nn.Linear(2 * LATENT_WIDTH + VOCABULARY_SIZE + TIME_FEATURE_COUNT, width)
        self.denoiser = Transformer(5, width, cross_attention=True)
        self.token, self.number = TokenHead(width), NumberHead(width)
        self.aligned, self.tree = nn.Linear(width, symbolic_width), TreeHead(width, symbolic_width)

    @property
    def embeddings(self) -> Tensor:
        return functional.normalize(self.embedder[0], dim=-1)

    def denoise(
        self, x: Tensor, t: Tensor, previous_x0: Tensor, summary: Tensor, memories: list[KeysValues]
    ) -> DenoiserOutput:
        """Predict the clean sequences.

        Args:
            x: the noisy embeddings, as sequences x SEQUENCE_LENGTH x LATENT_WIDTH.
            t: each sequence's diffusion time.
            previous_x0: the previous step's prediction, for self-conditioning, or zeros.
            summary: the encoder's output.
            memories: the denoiser's projections of `summary`.
        """
        # Each position's own log likelihood has a closed form, so the network has to learn only the context.
        log_likelihoods = compute_signal_scale(t)[:, None, None] * (x @ self.embeddings.T).float()
        frequencies = torch.arange(1, TIME_FEATURE_COUNT + 1, device=t.device)
        time_features = (t[:, None, None] * torch.pi * frequencies).cos().expand(-1, SEQUENCE_LENGTH, -1)
        probabilities = log_likelihoods.softmax(-1)
        hidden = self.read(torch.cat([x / 2, LATENT_WIDTH**0.5 * previous_x0, 4 * probabilities, time_features], -1))
        hidden = hidden + gather_input_summaries(probabilities, summary) + self.places
        states = self.denoiser.compute_states(hidden, memories)
        logits = self.token(states[-1], summary) + log_likelihoods
        return DenoiserOutput((logits.softmax(-1) @ self.embeddings).float(), logits, states[1], states[-1])

    def compute_contrastive_losses(self, tables: Tensor, tokens: Tensor, numbers: Tensor) -> dict[str, Tensor]:
        """Return the symmetric InfoNCE loss between `tables` and their templates (`tokens` with `numbers`)."""
        numeric = functional.normalize(self.numeric_summary(self.encoder(tables).mean(1)).float(), dim=-1)
        symbolic = functional.normalize(self.symbolic(tokens, numbers).float().mean(1), dim=-1)
        logits = (numeric @ symbolic.T).float() / CONTRASTIVE_TEMPERATURE
        labels = torch.arange(len(tables), device=tables.device)
        return {"contrast": (functional.cross_entropy(logits, labels) + functional.cross_entropy(logits.T, labels)) / 2}

    def compute_diffusion_losses(
        self, tables: Tensor, tokens: Tensor, numbers: Tensor, trees: Tensor, alignment: bool
    ) -> dict[str, Tensor]:
        """Return the losses, by name, on the fields of a `generator.Batch`.

        Args:
            tables: the data of each problem.
            tokens: of its template.
            numbers: one for each token.
            trees: the template as a DFEX tree.
            alignment: whether to include the alignment loss.
        """
        with torch.no_grad():
            summary, symbolic_states = self.encoder(tables), self.symbolic(tokens, numbers)
        memories = self.denoiser.project_memory(summary)
        tokens, numbers, trees, symbolic_states = (
            field.repeat_interleave(NOISE_DRAWS_PER_PROBLEM, 0) for field in (tokens, numbers, trees, symbolic_states)
        )
        x0, t = embed_tokens(tokens, self.embeddings).float(), torch.rand(len(tokens), device=tokens.device)
        x = compute_signal_scale(t)[:, None, None] * x0 + torch.randn_like(x0)
        output = self.denoise(x, t, self._predict_first_half(x, t, summary, memories), summary, memories)
        # Detached, since the embedder could minimise this loss by collapsing all tokens onto one point.
        x0_error = (output.logits.softmax(-1) @ self.embeddings.detach()).float() - x0.detach()
        losses = {
            "tokens": functional.cross_entropy(output.logits.flatten(0, 1), tokens.flatten()),
            "squares": x0_error.square().sum(-1).mean(),
            "numbers": NUMBER_LOSS_WEIGHT * self.number.compute_loss(output.last_state, numbers),
            "tree": TREE_LOSS_WEIGHT * self._compute_tree_loss(output, numbers, trees),
        }
        if alignment:
            projected, is_token = self.aligned(output.aligned_state).float(), tokens != PAD
            distances = 1 - functional.cosine_similarity(projected, symbolic_states.float(), dim=-1)
            losses["alignment"] = ALIGNMENT_LOSS_WEIGHT * (distances * is_token).sum() / is_token.sum()
        return losses

    def _predict_first_half(self, x: Tensor, t: Tensor, summary: Tensor, memories: list[KeysValues]) -> Tensor:
        """Return x_0 for self-conditioning: a prediction for half of the problems, and zeros for the others."""
        problems, sequences = slice(len(summary) // 2), slice(len(summary) // 2 * NOISE_DRAWS_PER_PROBLEM)
        with torch.no_grad():
            x0 = torch.zeros_like(x)
            memories = [KeysValues(keys[problems], values[problems]) for keys, values in memories]
            x0[sequences] = self.denoise(x[sequences], t[sequences], x0[sequences], summary[problems], memories).x0
        return x0

    def _compute_tree_loss(self, output: DenoiserOutput, numbers: Tensor, trees: Tensor) -> Tensor:
        subsample = slice(None, None, TREE_LOSS_STRIDE)
        unary, choice, number_positions = trees[subsample].unbind(-1)
        constants = numbers[subsample].gather(1, number_positions).masked_fill(number_positions == NO_NUMBER, 1.0)
        logits = self.tree(output.x0[subsample].detach(), output.last_state[subsample].detach())
        return dfex.compute_cross_entropy(logits, unary, choice, constants)
