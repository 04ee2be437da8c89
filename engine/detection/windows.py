"""Turns (post, response) pairs into the judge's token rows: `<s> post </s></s> response </s>`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from engine.detection.outputs import AD_HOMINEM, HATE, INDEX, SERVED
from engine.models.hub import open_tokenizer

NOTHING = -20.0
"""The logit of a head that had nothing to read."""
START, PAD, SEPARATOR = 0, 1, 2
MAX_TOKENS = 128
WINDOW = 80
STRIDE = 56
MAX_POST = 32


class PairTokenizer:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = open_tokenizer(folder)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        spaced = [f" {text}" if text else "" for text in texts]
        return [row.ids for row in self._tokenizer.encode_batch_fast(spaced, add_special_tokens=False)]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens))).strip()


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
        for head, prefix in ((AD_HOMINEM, "type:"), (HATE, "target:")):
            best = logits[:, INDEX[head]] == pooled[owners, INDEX[head]]
            columns = torch.tensor([INDEX[name] for name in SERVED if name.startswith(prefix)])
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
