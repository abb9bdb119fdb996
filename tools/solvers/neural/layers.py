"""The layers that both networks share."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lawsmith.tools.solvers.neural import features
from lawsmith.tools.solvers.neural.tokens import FIRST_INPUT, FIRST_OPEN, MAX_INPUTS, VOCABULARY_SIZE

HEAD_WIDTH = 32  # of one attention head
GLOBAL_QUERY_COUNT = 22  # learned queries that summarise a table, in addition to one for each input
WIDTHS = {"small": 96, "medium": 192, "large": 256}


class KeysValues(NamedTuple):
    keys: Tensor  # problems or sequences x heads x positions x HEAD_WIDTH
    values: Tensor


def _apply_layer_norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


def _split_heads(x: Tensor, part_count: int) -> tuple[Tensor, ...]:
    return tuple(x.unflatten(-1, (part_count, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4))


def _create_zero_linear(input_width: int, output_width: int) -> nn.Linear:
    """Zero initialisation makes a new residual block the identity."""
    layer = nn.Linear(input_width, output_width, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def _create_perceptron(input_width: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(input_width, width), nn.GELU(), nn.Linear(width, width))


def create_embedding(count: int, width: int) -> nn.Parameter:
    """Return `count` learned vectors, as 1 x `count` x `width`."""
    return nn.Parameter(0.5 * torch.randn(1, count, width))


def embed_tokens(tokens: Tensor, embeddings: Tensor) -> Tensor:
    """Look `tokens` up in `embeddings`, by a matrix product, whose gradient is faster than that of indexing."""
    return functional.one_hot(tokens, VOCABULARY_SIZE).float() @ embeddings


class Block(nn.Module):
    """A pre-norm transformer block: self-attention, optional cross-attention to a memory, and a feed-forward layer."""

    def __init__(self, width: int, cross_attention: bool = False, causal: bool = False) -> None:
        super().__init__()
        self.causal, hidden_width = causal, (2 if cross_attention else 4) * width
        self.own, self.own_out = nn.Linear(width, 3 * width, bias=False), _create_zero_linear(width, width)
        self.up, self.down = nn.Linear(width, hidden_width, bias=False), _create_zero_linear(hidden_width, width)
        if cross_attention:
            self.query, self.memory_out = nn.Linear(width, width, bias=False), _create_zero_linear(width, width)
            self.memory = nn.Linear(width, 2 * width, bias=False)

    def project_memory(self, memory: Tensor) -> KeysValues:
        """Return the keys and values of `memory` for cross-attention."""
        return KeysValues(*_split_heads(self.memory(memory), 2))

    def forward(self, x: Tensor, memory: KeysValues | None = None, cache: KeysValues | None = None) -> Tensor:
        """Apply the block.

        Args:
            x: sequences x positions x width. With a `cache`, only the last position.
            memory: from `project_memory`. Each of its entries serves an equal run of consecutive sequences.
            cache: the keys and values of all positions so far. The last position's are written here.
        """
        query, keys, values = _split_heads(self.own(_apply_layer_norm(x)), 3)
        if cache is not None:
            cache.keys[:, :, -1:], cache.values[:, :, -1:] = keys, values
            keys, values = cache
        attended = functional.scaled_dot_product_attention(query, keys, values, is_causal=self.causal and cache is None)
        x = x + self.own_out(attended.transpose(1, 2).flatten(2))
        if memory is not None:
            (query,) = _split_heads(self.query(_apply_layer_norm(x)).reshape(len(memory.keys), -1, x.shape[-1]), 1)
            attended = functional.scaled_dot_product_attention(query, *memory)
            x = x + self.memory_out(attended.transpose(1, 2).reshape(x.shape))
        return x + self.down(functional.gelu(self.up(_apply_layer_norm(x))))


class Transformer(nn.ModuleList):
    def __init__(self, block_count: int, width: int, cross_attention: bool = False, causal: bool = False) -> None:
        super().__init__(Block(width, cross_attention, causal) for _ in range(block_count))

    def project_memory(self, memory: Tensor) -> list[KeysValues]:
        """Return each block's keys and values of `memory`."""
        return [block.project_memory(memory) for block in self]

    def compute_states(
        self, x: Tensor, memories: list[KeysValues] | None = None, caches: list[KeysValues] | None = None
    ) -> list[Tensor]:
        """Return the state of `x` after each block, the last one normalised. `memories` and `caches` are by block."""
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))  # halves the memory traffic
        states = []
        for index, block in enumerate(self):
            states.append(x := block(x, memories and memories[index], caches and caches[index]))
        return [*states[:-1], _apply_layer_norm(x)]

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        """Return the last state of the sequences `x`, with cross-attention to `memory` if it is given."""
        return self.compute_states(x, None if memory is None else self.project_memory(memory))[-1]


class SetEncoder(nn.Module):
    """Summarises a table in a few vectors. Points have no position embedding, so their order has no effect."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.point = _create_perceptron(features.POINT_FEATURE_COUNT, width)
        self.input = _create_perceptron(features.INPUT_FEATURE_COUNT, width)
        self.queries = create_embedding(MAX_INPUTS + GLOBAL_QUERY_COUNT, width)
        # Attention among the points would double the small network's cost.
        self.among_points = Transformer(2 if width > WIDTHS["small"] else 0, width)
        self.summing_up = Transformer(3, width, cross_attention=True)

    def forward(self, tables: Tensor) -> Tensor:
        """Return the summary vectors of each of `tables`: one for each input, and then the global ones."""
        with torch.autocast(tables.device.type, enabled=False):
            point_features, input_features = features.compute_features(tables)
        queries = self.queries + functional.pad(self.input(input_features), (0, 0, 0, GLOBAL_QUERY_COUNT))
        return self.summing_up(queries, self.among_points(self.point(point_features)))


def gather_input_summaries(token_probabilities: Tensor, summary: Tensor) -> Tensor:
    """Return the inputs' `summary` vectors weighted by `token_probabilities`, so that all inputs share weights."""
    input_probabilities = token_probabilities[..., FIRST_INPUT:FIRST_OPEN].reshape(len(summary), -1, MAX_INPUTS)
    return (input_probabilities @ summary[:, :MAX_INPUTS]).reshape(*token_probabilities.shape[:2], -1)


class TokenHead(nn.Module):
    """Token logits. An input token also gets a pointer score against that input's summary vector."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.logits, self.pointer = nn.Linear(width, VOCABULARY_SIZE), _create_zero_linear(width, width)

    def forward(self, hidden: Tensor, summary: Tensor) -> Tensor:
        """Return the token logits of the states `hidden`, given the encoder's `summary`."""
        width = hidden.shape[-1]
        scores = self.pointer(hidden).reshape(len(summary), -1, width) @ summary[:, :MAX_INPUTS].mT / width**0.5
        scores = scores.reshape(*hidden.shape[:2], MAX_INPUTS)
        return self.logits(hidden).float() + functional.pad(scores, (FIRST_INPUT, VOCABULARY_SIZE - FIRST_OPEN))


class NumberHead(nn.Module):
    """Predicts a number as a sign and a bin of its log magnitude. The fitter refines it."""

    BIN_COUNT = 96  # for each sign
    DECADE_COUNT = 6
    FRACTION_BELOW_ONE = 0.6  # of the bins
    MEAN_RADIUS = 3  # bins

    def __init__(self, width: int) -> None:
        super().__init__()
        self.logits = nn.Linear(width, 2 * self.BIN_COUNT)

    def compute_loss(self, hidden: Tensor, numbers: Tensor) -> Tensor:
        """Return the mean cross-entropy of `hidden` against the two bins nearest each non-zero of `numbers`."""
        position = (numbers.abs().log10() / self.DECADE_COUNT + self.FRACTION_BELOW_ONE) * self.BIN_COUNT
        position = position.clamp(0, self.BIN_COUNT - 1.001)
        lower_bin = (position.long() + self.BIN_COUNT * (numbers < 0))[..., None]
        nearest = self.logits(hidden).float().log_softmax(-1).gather(-1, torch.cat([lower_bin, lower_bin + 1], -1))
        losses = -torch.lerp(nearest[..., 0], nearest[..., 1], position.frac())
        return (losses * (numbers != 0)).sum() / (numbers != 0).sum()

    def forward(self, hidden: Tensor) -> Tensor:
        """Return for each state in `hidden` the number at the mean of the bins around the most probable one."""
        logits = self.logits(hidden).float()
        mode, bins = logits.argmax(-1, keepdim=True), torch.arange(2 * self.BIN_COUNT, device=hidden.device)
        is_near = ((bins - mode).abs() <= self.MEAN_RADIUS) & (bins // self.BIN_COUNT == mode // self.BIN_COUNT)
        position = logits.masked_fill(~is_near, -math.inf).softmax(-1) @ (bins % self.BIN_COUNT).float()
        sign = 1 - 2 * (mode[..., 0] // self.BIN_COUNT)
        return sign * 10 ** ((position / self.BIN_COUNT - self.FRACTION_BELOW_ONE) * self.DECADE_COUNT)
