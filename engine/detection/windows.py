"""Turns (post, response) pairs into the judge's token rows: `<s> post </s></s> response </s>`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch

from engine.categories import Category
from engine.detection.outputs import INDEX, SERVED
from engine.models.encoders.vocabulary import PAD, SEPARATOR, START
from engine.models.folders import NOTHING

MAX_TOKENS = 128
WINDOW = 80
STRIDE = 56
MAX_POST = 32


@dataclass
class Windows:
    """The windows of some messages, each with its message's post."""

    messages: int
    tokens: list[list[int]] = field(default_factory=list)
    posts: list[list[int]] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    borrowed: list[bool] = field(default_factory=list)
    """Whether a window holds words from a quote or from code."""

    def pool(self, logits: torch.Tensor, borrowed: bool | None = None) -> torch.Tensor:
        """Each message's highest logits, if asked over its `borrowed` or its other windows alone.

        Types and targets come from the window that scored highest.
        """
        owners = torch.tensor(self.owners, dtype=torch.long)
        if borrowed is not None:
            wanted = torch.tensor(self.borrowed, dtype=torch.bool) == borrowed
            owners, logits = owners[wanted], logits[wanted]
        pooled = torch.full((self.messages, len(SERVED)), NOTHING)
        pooled.scatter_reduce_(0, owners[:, None].expand_as(logits), logits, "amax")
        for traits in (category.traits for category in Category if category.traits.labels):
            best = logits[:, INDEX[traits.heads[0]]] == pooled[owners, INDEX[traits.heads[0]]]
            columns = torch.tensor([INDEX[name] for name in traits.labels])
            pooled[owners[best, None], columns] = logits[best][:, columns]
        return pooled


def split_windows(response: list[int]) -> list[list[int]]:
    """Overlapping windows that cover a response. The paper cuts a long one short, which would hide a late attack."""
    last = max(len(response) - WINDOW, 0)
    return [response[start : start + WINDOW] for start in (*range(0, last, STRIDE), last)]


def frame(window: list[int], post: Sequence[int] = ()) -> list[int]:
    """One input row. The post is shortened from its end to fit."""
    if not post:
        return [START, *window, SEPARATOR]
    return [START, *post[: min(MAX_POST, MAX_TOKENS - 4 - len(window))], SEPARATOR, SEPARATOR, *window, SEPARATOR]


def pad(rows: Sequence[Sequence[int]], device: torch.device, value: int = PAD) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows], device=device)


def length_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices grouped by length, each group within `budget` padded tokens and wasting little on padding."""
    batch: list[int] = []
    used = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = (len(batch) + 1) * lengths[index]
        if batch and (padded > budget or padded - used - lengths[index] > budget // 8):
            yield batch
            batch, used = [], 0
        batch.append(index)
        used += lengths[index]
    if batch:
        yield batch
