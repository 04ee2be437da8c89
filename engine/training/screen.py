"""Distils the screen from the judge, on the judge's own training rows and on splices of them."""

import random
from collections.abc import Sequence
from dataclasses import replace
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
from engine.training.tunable import TunableEncoder

_FLOOR = -9.0
_SHORT_CHARACTERS, _TAUGHT_ROWS = 120, 8000
_SHARE, _LABEL_WEIGHT, _CHAT_WEIGHT = 0.5, 24, 5
Taught = tuple[torch.Tensor, torch.Tensor]


def _splices(examples: list[Example]) -> list[Example]:
    """Pieces of rows and joins of two, so that the screen sees the judge on text that the judge never learned."""

    def piece(text: str) -> str:
        words = text.split()
        start = random.randrange(max(len(words) - 1, 1))
        return " ".join(words[start : start + random.randint(2, 14)])

    firsts, seconds = (random.sample(examples, len(examples) // 2) for _ in range(2))
    return [
        Example(piece(first.text) + (f" {piece(second.text)}" if index % 2 else ""))
        for index, (first, second) in enumerate(zip(firsts, seconds, strict=True))
    ]


def _weighed(example: Example) -> Example:
    """Ordinary chat counts for more, since each line of it that alarms the screen costs the judge's time."""
    scale = _CHAT_WEIGHT if example.source.startswith("chat/") else 1
    labels = {head: (target, weight * scale) for head, (target, weight) in example.labels.items()}
    return replace(example, labels=labels, repeats=min(max(example.repeats, 1), 3))


def _loss(screen: Screen, taught: Taught) -> torch.Tensor:
    """Match the judge's probabilities, and its logits too, since the gate works far down the scale."""
    tokens, teacher = taught
    logits = screen(tokens)
    weights = torch.tensor([1.0, 1.0, 0.5, 0.5, 0.3, 0.1], device=logits.device)
    matched = functional.binary_cross_entropy_with_logits(logits, teacher.sigmoid(), weights * (1 + teacher.sigmoid()))
    return matched + 0.02 * (weights * (logits - teacher.clamp(min=_FLOOR)) ** 2).mean()


def train_screen(
    judge: TunableEncoder,
    examples: Sequence[Example],
    tokenizer: PairTokenizer,
    schedule: Schedule,
    path: Path,
    start: Path | None = None,
) -> Screen:
    """The judge's verdicts are costly, so it reads one draw of short rows, which every epoch shows again. Each epoch
    adds a fresh draw under its own labels, with none of the thinning that the judge needs."""
    device = judge.words.device
    budget = 16384 if device.type == "cuda" else 3072
    screen = Screen(judge.words.float(), SCREEN_WIDTH, SCREEN_LAYERS).to(device)
    if start:
        screen.load_state_dict(load_part(start)[0])
    useful = [example for example in examples if example.labels.keys() & set(ALARMS)]
    augmenter = Augmenter([*map(_weighed, useful)], False, False, _SHARE)

    def teach(batch: Batch) -> Taught:
        tokens = pad(batch.rows, device)
        with torch.no_grad(), mixed_precision(device):
            return tokens, judge(tokens)[:, : len(ALARMS)].float()

    def batches() -> list[Taught | Batch]:
        both: list[Taught | Batch] = [*taught, *make_batches(augmenter.epoch(), tokenizer, budget)]
        return random.sample(both, len(both))

    def loss_of(batch: Taught | Batch) -> torch.Tensor:
        return label_loss(screen, batch) * _LABEL_WEIGHT / budget if isinstance(batch, Batch) else _loss(screen, batch)

    judge.eval()
    short = [example for example in augmenter.epoch() if len(example.text) <= _SHORT_CHARACTERS]
    short = random.sample(short, min(len(short), _TAUGHT_ROWS))
    taught = [teach(batch) for batch in make_batches(short + _splices(short), tokenizer, budget // 4)]
    dev = [taught.pop() for _ in range(len(taught) // 30 + 1)]
    fit(
        screen,
        schedule,
        batches,
        loss_of,
        lambda: -sum(_loss(screen, batch).item() for batch in dev) / len(dev),
        lambda: save_part(path, screen.state_dict(), {"width": SCREEN_WIDTH, "layers": SCREEN_LAYERS}),
    )
    return screen
