"""Tunes the judge's adapter and heads."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn import functional

from engine.detection import outputs
from engine.detection.windows import frame, length_batches, pad, split_windows
from engine.models.encoders.vocabulary import Vocabulary
from engine.tables import report
from engine.training.detector.augment import Augmenter, as_served
from engine.training.detector.examples import HEADS, Example
from engine.training.loop import Course, Outcome, fit
from engine.training.tunable_encoder import TunableEncoder

_MAX_WINDOWS = 6
_SMOOTHING = 0.004
_CPU_DEV_ROWS = 1800
_COLUMN = {head: index for index, head in enumerate(HEADS)}
_CHOSEN_ON = [
    ("hate/dynahate", outputs.HATE),
    ("hate/measuring_hate_speech", outputs.HATE),
    ("written", outputs.HATE),
    ("attack/cmv", outputs.AD_HOMINEM),
    ("attack/toxichat", outputs.AD_HOMINEM),
    ("attack/convabuse", outputs.AD_HOMINEM),
    ("written", outputs.AD_HOMINEM),
    ("stance", outputs.FIT),
]


@dataclass(frozen=True)
class Batch:
    rows: list[list[int]]
    """The same number of windows for each example, in order."""
    examples: list[Example]


def make_batches(examples: Sequence[Example], tokenizer: Vocabulary, budget: int) -> list[Batch]:
    texts = tokenizer.encode([example.text for example in examples])
    posts = tokenizer.encode([example.post for example in examples])
    framed = [
        [frame(window, post) for window in split_windows(text)[:_MAX_WINDOWS]]
        for text, post in zip(texts, posts, strict=True)
    ]
    order = random.sample(range(len(examples)), len(examples))
    groups = defaultdict(list)
    for index in order:
        groups[len(framed[index])].append(index)
    batches = []
    for windows, members in groups.items():
        # Rounded lengths keep the shuffle within each length, so that a batch mixes corpora.
        for picked in length_batches([(len(framed[index][0]) + 3) // 4 * 4 for index in members], budget // windows):
            chosen = [members[position] for position in picked]
            rows = [row for index in chosen for row in framed[index]]
            batches.append(Batch(rows, [examples[index] for index in chosen]))
    random.shuffle(batches)
    return batches


def _logits(network: nn.Module, batch: Batch) -> torch.Tensor:
    """As when serving, an example's logit is the highest among its windows."""
    logits = network(pad(batch.rows, next(network.parameters()).device)).float()
    return logits.unflatten(0, (len(batch.examples), -1)).amax(1)


def label_loss(network: nn.Module, batch: Batch) -> torch.Tensor:
    """Summed over the labels of the heads that the network has, which are the first of `HEADS`."""
    table = np.zeros((2, len(batch.examples), len(HEADS)), np.float32)
    for row, example in enumerate(batch.examples):
        for head, label in example.labels.items():
            table[:, row, _COLUMN[head]] = label
    logits = _logits(network, batch)
    targets, weights = torch.from_numpy(table[..., : logits.shape[1]]).to(logits.device)
    targets = targets.clamp(max=1 - _SMOOTHING)
    return functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")


def _dev_score(judge: TunableEncoder, batches: Sequence[Batch]) -> float:
    seen = defaultdict(list)
    for batch in batches:
        for example, logits in zip(batch.examples, _logits(judge, batch).tolist(), strict=True):
            for head, (target, _) in example.labels.items():
                seen[example.source, head].append((target > 0.5, logits[_COLUMN[head]]))
    both_classes = [key for key in _CHOSEN_ON if len({label for label, _ in seen[key]}) == 2]
    scores = {key: roc_auc_score(*zip(*seen[key], strict=True)) for key in both_classes}
    report("  dev AUC: " + ", ".join(f"{source} {head} {score:.3f}" for (source, head), score in scores.items()))
    return float(np.mean(list(scores.values())))


def train_judge(
    judge: TunableEncoder, tokenizer: Vocabulary, augmenter: Augmenter, dev: Sequence[Example], course: Course
) -> Outcome:
    budget, device = course.stage.batch_tokens, judge.head.weight.device
    sources = {source for source, _ in _CHOSEN_ON}
    dev_rows = [part for example in dev if example.source in sources for part in as_served(example)]
    if device.type != "cuda":
        dev_rows = random.Random(0).sample(dev_rows, min(len(dev_rows), _CPU_DEV_ROWS))
    dev_batches = make_batches(dev_rows, tokenizer, budget)
    return fit(
        judge,
        course,
        lambda: make_batches(augmenter.epoch(), tokenizer, budget),
        lambda batch: label_loss(judge, batch) * 24 / budget,
        lambda: _dev_score(judge, dev_batches),
    )
