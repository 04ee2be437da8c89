"""Turns text into the judge's token rows: `<s> context </s></s> window </s>`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import torch

from engine.categories import Category
from engine.detection.outputs import INDEX, SERVED
from engine.models.encoders.vocabulary import PAD, SEPARATOR, START
from engine.models.folders import NOTHING
from engine.text.conversation import Conversation

WINDOW = 80
STRIDE = 56
MAX_POST = 32
MAX_CONTEXT = 64


class Origin(Enum):
    OWN = auto()
    NAMED = auto()
    """The writer's own words, with the names of those present read as mentions."""
    JOINED = auto()
    """The same, after the writer's fragments before them."""
    BORROWED = auto()
    """Words from a quote, from code or from a link."""


@dataclass(frozen=True)
class Passage:
    """One way to read a message, cleaned."""

    owner: int
    text: str
    origin: Origin
    talk: Conversation | None = None
    post: str = ""


@dataclass
class Windows:
    """The windows of some messages, each with the passage that it was cut from."""

    messages: int
    tokens: list[list[int]] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)

    def pool(self, logits: torch.Tensor, *origins: Origin) -> torch.Tensor:
        """Each message's highest logits, over all its windows or over those of some `origins`.

        Types and targets come from the window that scored highest.
        """
        pooled = torch.full((self.messages, len(SERVED)), NOTHING)
        if not (wanted := [at for at, one in enumerate(self.passages) if not origins or one.origin in origins]):
            return pooled
        owners, logits = torch.tensor([self.passages[at].owner for at in wanted]), logits[wanted]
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


def frame(window: list[int], context: Sequence[int] = ()) -> list[int]:
    """One input row."""
    return [START, *context, SEPARATOR, SEPARATOR, *window, SEPARATOR] if context else [START, *window, SEPARATOR]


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
