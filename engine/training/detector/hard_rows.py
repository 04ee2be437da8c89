"""Spends the judge's training time on the rows that it will meet, which are those that the screen cannot clear."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from engine.detection.networks import run_rows
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE
from engine.detection.windows import WINDOW, frame
from engine.models.encoders.vocabulary import Vocabulary
from engine.training.detector.examples import Example

_CLEARED, _ALARMING = -4.5, -2.5
_CLEARED_SHARE, _ALARMING_CHAT_REPEATS = 0.25, 2.0


def favour_hard_rows(examples: Sequence[Example], screen: nn.Module, tokenizer: Vocabulary) -> list[Example]:
    """Thin the harmless rows that the screen clears, and repeat the ordinary chat that alarms it."""
    rows = [frame(tokens[:WINDOW]) for tokens in tokenizer.encode([example.text for example in examples])]
    logits = run_rows(screen, rows, next(screen.parameters()).device, 4096)
    alarms = torch.maximum(logits[:, ALARMS.index(AD_HOMINEM)], logits[:, ALARMS.index(HATE)]).tolist()

    def repeats(example: Example, alarm: float) -> float:
        if not example.labels.keys() & set(ALARMS) or any(target > 0.5 for target, _ in example.labels.values()):
            return example.repeats
        if alarm > _ALARMING and example.source.startswith("chat/"):
            return max(example.repeats, _ALARMING_CHAT_REPEATS)
        return example.repeats * (_CLEARED_SHARE if alarm < _CLEARED else 1)

    return [replace(one, repeats=repeats(one, alarm)) for one, alarm in zip(examples, alarms, strict=True)]
