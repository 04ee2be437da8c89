"""CounterGeDi (Saha et al. 2022): one class-conditional LM for all tones, with its posterior and filter."""

from collections.abc import Mapping

import torch
from torch import nn
from torch.nn import functional

from engine.generation.prompt import MAX_REPLY_TOKENS
from engine.models.blocks import Block, Cache
from engine.types import TONES

WIDTH, LAYERS, VOCABULARY = 256, 2, 5000
WITH, WITHOUT = 0, 1
"""The two codes of each tone. `detox` is trained with clean text under WITH, so WITH is always the desired one."""
TARGET_P = 0.8


class GeDi(nn.Module):
    """Reads the generator's tokens through the generator's frozen embeddings, and sees only the reply so far.

    It predicts the tokens in `vocabulary`, and one more class for all the others.
    """

    table: torch.Tensor
    classes: torch.Tensor
    vocabulary: torch.Tensor

    def __init__(self, table: torch.Tensor, vocabulary: torch.Tensor, dropout: float = 0.0) -> None:
        super().__init__()
        classes = torch.full((len(table),), len(vocabulary), device=vocabulary.device)
        classes[vocabulary] = torch.arange(len(vocabulary), device=vocabulary.device)
        for name, tensor in (("table", table), ("classes", classes), ("vocabulary", vocabulary)):
            self.register_buffer(name, tensor, persistent=False)
        self.read, self.write = nn.Linear(table.shape[1], WIDTH), nn.Linear(WIDTH, table.shape[1], bias=False)
        self.codes = nn.Parameter(torch.randn(len(TONES), 2, WIDTH) * 0.05)
        self.positions = nn.Parameter(torch.randn(MAX_REPLY_TOKENS + 1, WIDTH) * 0.02)
        self.blocks = nn.ModuleList(Block(WIDTH, dropout) for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.other = nn.Parameter(torch.zeros(1, table.shape[1]))
        self.bias = nn.Parameter(torch.zeros(len(vocabulary) + 1))
        self.log_alpha = nn.Parameter(torch.zeros(len(TONES)))
        self.priors = nn.Parameter(torch.zeros(len(TONES), 2))
        self._outputs: torch.Tensor | None = None

    @classmethod
    def restore(cls, tensors: Mapping[str, torch.Tensor], vocabulary: list[int], embeddings: torch.Tensor) -> "GeDi":
        own = dict(tensors)
        table = reduce_embeddings(embeddings, own.pop("centre"), own.pop("axes"))
        gedi = cls(table, torch.tensor(vocabulary)).to(embeddings.device).eval()
        gedi.load_state_dict(own)
        gedi._outputs = gedi._tied_outputs().detach()
        return gedi

    def _tied_outputs(self) -> torch.Tensor:
        return torch.cat([self.table[self.vocabulary], self.other])

    def forward(
        self, tokens: torch.Tensor, positions: torch.Tensor, tones: torch.Tensor, cache: Cache | None, span: int
    ) -> torch.Tensor:
        """Log-probabilities [rows, slots, 2, new, classes] after `tokens` [rows, new], under `tones` [rows, slots]."""
        hidden = self.read(functional.embedding(tokens, self.table)) + self.positions[positions]
        hidden = hidden[:, None, None] + self.codes[tones][:, :, :, None]
        shape = hidden.shape[:3]
        hidden = hidden.flatten(0, 2)
        aimed = cache or Cache(0, 0)
        visible = aimed.aim(positions[:, None].expand(-1, 2 * tones.shape[1], -1).flatten(0, 1), span)
        for layer, block in enumerate(self.blocks):
            hidden = block(hidden, visible, cache and (cache, layer))
        outputs = self._tied_outputs() if self._outputs is None else self._outputs
        logits = functional.linear(self.write(self.norm(hidden)), outputs, self.bias)
        return logits.float().log_softmax(-1).unflatten(0, shape)

    def posterior(self, sums: torch.Tensor, lengths: torch.Tensor, tones: torch.Tensor) -> torch.Tensor:
        """log P(WITH | text) [rows, slots, n] from summed log-probabilities [rows, slots, 2, n] of `lengths` tokens."""
        margin = (sums[:, :, WITH] - sums[:, :, WITHOUT]) / lengths[:, None, None]
        prior = self.priors[:, WITH] - self.priors[:, WITHOUT]
        return functional.logsigmoid(self.log_alpha.exp()[tones, None] * margin + prior[tones, None])


def reduce_embeddings(embeddings: torch.Tensor, centre: torch.Tensor, axes: torch.Tensor) -> torch.Tensor:
    """Each token's coordinates on the embeddings' principal axes."""
    centre, axes = centre.to(embeddings.device), axes.to(embeddings.device)
    return torch.cat([(rows.float() - centre) @ axes for rows in embeddings.split(4096)])


def guide(scores: torch.Tensor, log_q: torch.Tensor, omegas: torch.Tensor, filter_p: torch.Tensor) -> torch.Tensor:
    """Weight `scores` [rows, n] by each slot's posterior [rows, slots, n] in turn, and filter after each.

    The filter drops the least on-tone tokens while their mass stays under `filter_p`, so one token always survives.
    """
    for slot in range(log_q.shape[1]):
        posterior = log_q[:, slot]
        scores = scores.log_softmax(-1) + omegas[:, slot, None] * posterior
        rising, order = posterior.sort(dim=-1, stable=True)
        mass = scores.softmax(-1).gather(1, order).cumsum(-1)
        dropped = (mass < filter_p[:, slot, None]) & (rising.exp() < TARGET_P)
        scores = scores.masked_fill(dropped.scatter(1, order, dropped), -torch.inf)
    return scores
