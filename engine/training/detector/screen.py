"""Distils the screen from the judge, on the judge's own training rows and on splices of them."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn
from torch.nn import functional

from engine.detection.networks import Screen
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE
from engine.detection.windows import pad
from engine.models.encoders.vocabulary import Vocabulary
from engine.training.detector.augment import Augmenter
from engine.training.detector.scenes import SCENES
from engine.training.heads import Batch, Example, banded, make_batches, step_loss
from engine.training.loop import Course, Outcome, fit

_FLOOR = -9.0
_SHORT_CHARACTERS, _TAUGHT_ROWS = 120, 8000
_SHARE, _CHAT_WEIGHT = 0.5, 5
_HEAD_WEIGHTS = [{AD_HOMINEM: 1.0, HATE: 1.0, "sexual": 0.3, "minor": 0.1}.get(head, 0.5) for head in ALARMS]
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
    return replace(example, labels=labels, repeats=min(max(example.repeats, 0.4), 2))


def _loss(screen: Screen, taught: Taught) -> torch.Tensor:
    """Match the judge's probabilities, and its logits too, since the gate works far down the scale."""
    tokens, teacher = taught
    logits = screen(tokens)
    weights = torch.tensor(_HEAD_WEIGHTS, device=logits.device)
    matched = functional.binary_cross_entropy_with_logits(logits, teacher.sigmoid(), weights * (1 + teacher.sigmoid()))
    return matched + 0.02 * (weights * (logits - teacher.clamp(min=_FLOOR)) ** 2).mean()


def train_screen(
    screen: Screen, judge: nn.Module, tokenizer: Vocabulary, examples: Sequence[Example], course: Course
) -> Outcome:
    """The judge's verdicts are costly, so it reads one draw of short rows, which every epoch shows again. Each epoch
    adds a fresh draw under its own labels, with none of the thinning that the judge needs."""
    device, budget = screen.table.device, course.stage.batch_tokens
    # A scene's line is harmless or not by its context, which the screen does not read.
    useful = [one for one in examples if one.labels.keys() & set(ALARMS) and not (one.source == SCENES and one.context)]
    augmenter = Augmenter([*map(_weighed, useful)], False, False, _SHARE)

    def teach(batch: Batch) -> Taught:
        tokens = pad(batch.rows, device)
        with torch.no_grad():
            return tokens, judge(tokens)[:, : len(ALARMS)].float()

    def batches() -> list[Taught | list[Batch]]:
        labelled = banded(make_batches(augmenter.one_pass(), tokenizer, budget), course.stage.bands)
        both: list[Taught | list[Batch]] = [*taught, *labelled]
        return random.sample(both, len(both))

    def loss_of(step: Taught | list[Batch]) -> torch.Tensor:
        return step_loss(screen, ALARMS, step, budget) if isinstance(step, list) else _loss(screen, step)

    short = [example for example in augmenter.one_pass() if len(example.text) <= _SHORT_CHARACTERS]
    short = random.sample(short, min(len(short), _TAUGHT_ROWS))
    taught = [teach(batch) for batch in make_batches(short + _splices(short), tokenizer, budget * 3 // 4)]
    dev = [taught.pop() for _ in range(len(taught) // 30 + 1)]
    return fit(screen, course, batches, loss_of, lambda: -sum(_loss(screen, batch).item() for batch in dev) / len(dev))
