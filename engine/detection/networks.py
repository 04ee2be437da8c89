"""The screen, and running it or the judge over token rows."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from engine.detection.outputs import ALARMS
from engine.detection.windows import length_batches, pad
from engine.models.encoders.vocabulary import PAD
from engine.steps import Steps, finish

SCREEN_WIDTH, SCREEN_LAYERS = 160, 2
_DROPPED_TOKENS = 0.04


class Screen(nn.Module):
    """A small convolutional network distilled from the judge, whose word embeddings it borrows.

    Pooling by maximum lets one phrase anywhere in a window send it on to the judge.
    """

    table: torch.Tensor

    def __init__(self, embeddings: torch.Tensor, width: int, layers: int) -> None:
        super().__init__()
        self.shape = {"width": width, "layers": layers}
        self.register_buffer("table", embeddings.detach(), persistent=False)
        self.project: nn.Module = nn.Sequential(nn.Linear(embeddings.shape[1], width), nn.LayerNorm(width))
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(layers))
        self.head = nn.Sequential(
            nn.LayerNorm(2 * width), nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, len(ALARMS))
        )

    def fold(self) -> None:
        """Project the whole vocabulary once, for serving."""
        with torch.no_grad():
            self.table = torch.cat([self.project(rows.float()) for rows in self.table.split(4096)])
        self.project = nn.Identity()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        real = (tokens != PAD)[..., None]
        if self.training:  # projecting each distinct token once saves time, and dropping a few stops rote learning
            distinct, places = tokens.unique(return_inverse=True)
            hidden = functional.embedding(places, self.project(self.table[distinct]))
            hidden = hidden * (real & (torch.rand(real.shape, device=real.device) > _DROPPED_TOKENS))
        else:
            hidden = self.project(functional.embedding(tokens, self.table)) * real
        for convolution in self.convolutions:
            padded = functional.pad(hidden, (0, 0, 1, 1))
            hidden = hidden + convolution(torch.cat([padded[:, :-2], hidden, padded[:, 2:]], -1)).relu() * real
        highest = hidden.masked_fill(~real, -torch.inf).max(1).values
        return self.head(torch.cat([highest, hidden.sum(1) / real.sum(1)], -1)).float()


def run_rows(network: nn.Module, rows: Sequence[Sequence[int]], device: torch.device, budget: int) -> torch.Tensor:
    """Logits for rows of any length, in their order, on the CPU."""
    return finish(row_steps(network, rows, device, budget))


@torch.inference_mode()
def row_steps(
    network: nn.Module, rows: Sequence[Sequence[int]], device: torch.device, budget: int
) -> Steps[torch.Tensor]:
    """`run_rows`, with a pause between batches of `budget` tokens."""
    batches, results = list(length_batches([len(row) for row in rows], budget)), list[torch.Tensor]()
    for batch in batches:
        if results:
            yield
        results.append(network(pad([rows[index] for index in batch], device)))
    return torch.cat(results).float().cpu()[torch.tensor([index for batch in batches for index in batch]).argsort()]
