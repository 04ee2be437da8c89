"""Turns (post, response) pairs into the judge's token rows: `<s> post </s></s> response </s>`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer

START, PAD, SEPARATOR = 0, 1, 2
MAX_TOKENS = 128
WINDOW = 80
STRIDE = 56
MAX_POST = 32


class PairTokenizer:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # a member's "</s>" stays text

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        spaced = [f" {text}" if text else "" for text in texts]
        return [row.ids for row in self._tokenizer.encode_batch_fast(spaced, add_special_tokens=False)]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens))).strip()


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
