"""E2E (Kamienny et al., 2022): a set encoder, and an autoregressive decoder of template tokens."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.solvers.neural import grammar
from lawsmith.tools.solvers.neural.layers import (
    HEAD_WIDTH,
    KeysValues,
    NumberHead,
    SetEncoder,
    TokenHead,
    Transformer,
    create_embedding,
    gather_input_summaries,
)
from lawsmith.tools.solvers.neural.tokens import PAD, SEQUENCE_LENGTH, VOCABULARY_SIZE, decode_template

NUMBER_LOSS_WEIGHT = 0.08  # small, since the fitter can correct a number but not a form


class E2E(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = SetEncoder(width)
        self.embedding, self.places = create_embedding(VOCABULARY_SIZE, width), create_embedding(SEQUENCE_LENGTH, width)
        self.decoder = Transformer(6, width, cross_attention=True, causal=True)
        self.next_token, self.number = TokenHead(width), NumberHead(width)

    def _embed_tokens(self, tokens: Tensor, summary: Tensor) -> Tensor:
        one_hot = functional.one_hot(tokens, VOCABULARY_SIZE).float()
        return one_hot @ self.embedding[0] + gather_input_summaries(one_hot, summary)

    def compute_losses(self, tables: Tensor, tokens: Tensor, numbers: Tensor) -> dict[str, Tensor]:
        """Return the teacher-forced losses, by name, on the `tables`, `tokens` and `numbers` of a `generator.Batch`."""
        summary, previous_tokens = self.encoder(tables), functional.pad(tokens[:, :-1], (1, 0), value=PAD)
        hidden = self.decoder(self._embed_tokens(previous_tokens, summary) + self.places, summary)
        logits = self.next_token(hidden, summary).flatten(0, 1)
        return {
            "tokens": functional.cross_entropy(logits, tokens.flatten(), ignore_index=PAD),
            "numbers": NUMBER_LOSS_WEIGHT * self.number.compute_loss(hidden[:, 1:], numbers[:, :-1]),
        }

    def sample(self, bags: Tensor, input_count: int, sample_count: int, rng: torch.Generator) -> list[Terms]:
        """Decode half of the templates by beam search and half by independent draws, in one batch.

        Args:
            bags: one or two tables. With two, each half of the templates has its own.
            input_count: the number of inputs that a template may name.
            sample_count: the number of templates to return.
            rng: the generator for the independent draws.
        """
        beam_count, width = sample_count // 2, self.places.shape[-1]
        beams = slice(beam_count)
        memories = self.decoder.project_memory(summary := self.encoder(bags))
        cache = torch.zeros(len(self.decoder), 2, sample_count, width // HEAD_WIDTH, SEQUENCE_LENGTH, HEAD_WIDTH)
        tokens = torch.full((sample_count, SEQUENCE_LENGTH + 1), PAD)
        hidden = torch.zeros(sample_count, SEQUENCE_LENGTH, width)
        states, transitions = torch.full((sample_count,), grammar.START), torch.from_numpy(grammar.TRANSITIONS)
        beam_scores = torch.full((beam_count,), -math.inf).index_fill(0, torch.tensor(0), 0.0)
        for position in range(SEQUENCE_LENGTH):
            x = self._embed_tokens(tokens[:, position, None], summary) + self.places[:, position]
            caches = [KeysValues(*layer[..., : position + 1, :]) for layer in cache]
            hidden[:, position] = self.decoder.compute_states(x, memories, caches)[-1][:, 0].float()
            if (states == grammar.ACCEPTED).all():
                break
            is_valid = torch.from_numpy(grammar.get_valid_token_mask(position, input_count))[states]
            logits = self.next_token(hidden[:, position, None], summary)[:, 0]
            log_probabilities = logits.masked_fill(~is_valid, -math.inf).log_softmax(-1)
            beam_scores, extensions = (beam_scores[:, None] + log_probabilities[beams]).flatten().topk(beam_count)
            # A beam with probability 0 copies the best one, so that it too stays valid.
            extensions = torch.where(beam_scores > -math.inf, extensions, extensions[:1])
            drawn_tokens = torch.multinomial(log_probabilities[beam_count:].exp(), 1, generator=rng)[:, 0]
            parents = extensions // VOCABULARY_SIZE
            cache[:, :, beams, :, : position + 1] = cache[:, :, parents, :, : position + 1]
            tokens[beams], hidden[beams], states[beams] = tokens[parents], hidden[parents], states[parents]
            tokens[:, position + 1] = torch.cat([extensions % VOCABULARY_SIZE, drawn_tokens])
            states = transitions[states, tokens[:, position + 1]]
        return list(map(decode_template, tokens[:, 1:].tolist(), self.number(hidden[:, 1:]).tolist()))
