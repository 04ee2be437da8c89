"""The screen, and running it or the judge over token rows."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from engine.detection.outputs import ALARMS
from engine.detection.windows import MAX_TOKENS, PAD, length_batches, pad
from engine.models.blocks import Block

SCREEN_WIDTH, SCREEN_LAYERS = 256, 3


class Screen(nn.Module):
    """A small encoder distilled from the judge. It borrows RoBERTa's word embeddings, so it stores none."""

    table: torch.Tensor

    def __init__(self, embeddings: torch.Tensor, width: int, layers: int) -> None:
        super().__init__()
        self.register_buffer("table", embeddings.detach(), persistent=False)
        self.project: nn.Module = nn.Linear(embeddings.shape[1], width)
        self.positions = nn.Parameter(torch.randn(MAX_TOKENS, width) * 0.02)
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, len(ALARMS))

    def fold(self) -> None:
        """Project the whole vocabulary once, for serving."""
        with torch.no_grad():
            self.table = torch.cat([self.project(rows.float()) for rows in self.table.split(4096)])
        self.project = nn.Identity()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.project(functional.embedding(tokens, self.table)) + self.positions[: tokens.shape[1]]
        visible = (tokens != PAD)[:, None, None]
        for index, block in enumerate(self.blocks):
            hidden = block(hidden, visible, first_only=index == len(self.blocks) - 1)
        return self.head(self.norm(hidden[:, 0])).float()


@torch.inference_mode()
def run_rows(network: nn.Module, rows: Sequence[Sequence[int]], device: torch.device, budget: int) -> torch.Tensor:
    """Logits for rows of any length, in their order, on the CPU."""
    batches = list(length_batches([len(row) for row in rows], budget))
    logits = torch.cat([network(pad([rows[index] for index in batch], device)) for batch in batches]).float().cpu()
    return logits[torch.tensor([index for batch in batches for index in batch]).argsort()]
