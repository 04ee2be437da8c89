"""Distils the screen from the judge, on the judge's own training rows and on splices of them."""

import random
from pathlib import Path

import torch
from torch.nn import functional

from engine.detection.networks import SCREEN_LAYERS, SCREEN_WIDTH, Screen
from engine.detection.outputs import ALARMS
from engine.detection.windows import PairTokenizer, pad
from engine.models.files import load_part, save_part
from engine.training.augment import Augmenter
from engine.training.examples import Example
from engine.training.judge import Batch, label_loss, make_batches
from engine.training.loop import Schedule, fit, mixed_precision
from engine.training.tunable import Judge

_FLOOR = -9.0
_SHORT_CHARACTERS = 150
_LABEL_WEIGHT = 6
Taught = tuple[torch.Tensor, torch.Tensor]


def _splices(examples: list[Example]) -> list[Example]:
    """Pieces of rows and joins of two, so that the screen sees the judge on text that the judge never learned."""

    def piece(text: str) -> str:
        words = text.split()
        start = random.randrange(max(len(words) - 1, 1))
        return " ".join(words[start : start + random.randint(2, 14)])

    firsts, seconds = (random.sample(examples, len(examples) // 2) for _ in range(2))
    return [
        Example(piece(first.text) + (f" {piece(second.text)}" if index % 2 else ""), "" if index % 3 else second.post)
        for index, (first, second) in enumerate(zip(firsts, seconds, strict=True))
    ]


def _loss(screen: Screen, taught: Taught) -> torch.Tensor:
    """Match the judge's probabilities, and its logits too, since the gate works far down the scale."""
    tokens, teacher = taught
    logits = screen(tokens)
    weights = torch.tensor([1.0, 1.0, 0.5, 0.5, 0.3, 0.1], device=logits.device)
    matched = functional.binary_cross_entropy_with_logits(logits, teacher.sigmoid(), weights * (1 + teacher.sigmoid()))
    return matched + 0.02 * (weights * (logits - teacher.clamp(min=_FLOOR)) ** 2).mean()


def train_screen(
    judge: Judge,
    augmenter: Augmenter,
    tokenizer: PairTokenizer,
    schedule: Schedule,
    path: Path,
    start: Path | None = None,
) -> None:
    """The judge's verdicts are costly, so it reads one draw of short rows, which every epoch shows again. Each epoch
    adds a fresh draw under its own labels, for breadth."""
    device = judge.head.weight.device
    budget = 16384 if device.type == "cuda" else 2048
    screen = Screen(judge.words.float(), SCREEN_WIDTH, SCREEN_LAYERS).to(device)
    if start:
        screen.load_state_dict(load_part(start)[0])

    def draw() -> list[Example]:
        return [example for example in augmenter.epoch() if example.labels.keys() & set(ALARMS)]

    def teach(batch: Batch) -> Taught:
        tokens = pad(batch.rows, device)
        with torch.no_grad(), mixed_precision(device):
            return tokens, judge(tokens)[:, : len(ALARMS)].float()

    def batches() -> list[Taught | Batch]:
        both: list[Taught | Batch] = [*taught, *make_batches(draw(), tokenizer, budget)]
        return random.sample(both, len(both))

    def loss_of(batch: Taught | Batch) -> torch.Tensor:
        return label_loss(screen, batch) * _LABEL_WEIGHT / budget if isinstance(batch, Batch) else _loss(screen, batch)

    judge.eval()
    short = [example for example in (*draw(), *draw()) if len(example.text) + len(example.post) <= _SHORT_CHARACTERS]
    taught = [teach(batch) for batch in make_batches(short + _splices(short), tokenizer, budget)]
    dev = [taught.pop() for _ in range(len(taught) // 30 + 1)]
    fit(
        screen,
        schedule,
        batches,
        loss_of,
        lambda: -sum(_loss(screen, batch).item() for batch in dev) / len(dev),
        lambda: save_part(path, screen.state_dict(), {"width": SCREEN_WIDTH, "layers": SCREEN_LAYERS}),
    )
