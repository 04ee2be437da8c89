"""Tunes an encoder whose heads are independent logits, on rows that each teach only some of them."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn import functional

from engine.detection.windows import MAX_CONTEXT, frame, length_batches, pad, split_windows
from engine.models.encoders.vocabulary import Vocabulary
from engine.tables import report
from engine.training.loop import Course, Outcome, fit

Labels = dict[str, tuple[float, float]]
"""A target and a weight for each head that a row teaches."""
_MAX_WINDOWS, _ROW_TOKENS = 4, 24
_SMOOTHING = 0.004
_CPU_DEV_ROWS = 260
"""For each source that is scored."""


@dataclass(frozen=True)
class Example:
    """Cleaned text, with the context that is read before it."""

    text: str
    context: str = ""
    labels: Labels = field(default_factory=dict)
    source: str = ""
    repeats: float = 1.0
    """How often a whole draw of the data shows it, on average."""


@dataclass(frozen=True)
class Batch:
    rows: list[list[int]]
    """The same number of windows for each example, in order."""
    examples: list[Example]


def make_batches(examples: Sequence[Example], tokenizer: Vocabulary, budget: int) -> list[Batch]:
    texts = tokenizer.encode([example.text for example in examples])
    contexts = tokenizer.encode([example.context for example in examples])
    framed = [
        [frame(window, context[-MAX_CONTEXT:]) for window in split_windows(text)[:_MAX_WINDOWS]]
        for text, context in zip(texts, contexts, strict=True)
    ]
    order = random.sample(range(len(examples)), len(examples))
    groups = defaultdict(list)
    for index in order:
        groups[len(framed[index])].append(index)
    batches = []
    for windows, members in groups.items():
        for picked in length_batches([len(framed[index][0]) for index in members], budget // windows):
            chosen = [members[position] for position in picked]
            rows = [row for index in chosen for row in framed[index]]
            batches.append(Batch(rows, [examples[index] for index in chosen]))
    random.shuffle(batches)
    return batches


def banded(batches: Sequence[Batch], bands: int) -> list[list[Batch]]:
    """Steps that each hold a batch from every band of lengths. The few batches that are left over are dropped."""
    if not 1 < bands <= len(batches):
        return [[batch] for batch in batches]
    size = len(batches) // bands
    ordered = sorted(batches[: size * bands], key=lambda batch: -len(batch.examples))
    shuffled = [random.sample(ordered[at : at + size], size) for at in range(0, len(ordered), size)]
    return [list(step) for step in zip(*shuffled, strict=True)]


def batch_logits(network: nn.Module, batch: Batch) -> torch.Tensor:
    """As when serving, an example's logit is the highest among its windows."""
    logits = network(pad(batch.rows, next(network.parameters()).device)).float()
    return logits.unflatten(0, (len(batch.examples), -1)).amax(1)


def _label_loss(network: nn.Module, heads: Sequence[str], batch: Batch) -> torch.Tensor:
    labels = [[example.labels.get(head, (0.0, 0.0)) for head in heads] for example in batch.examples]
    logits = batch_logits(network, batch)
    targets, weights = torch.tensor(labels, dtype=torch.float32, device=logits.device).unbind(-1)
    targets = targets.clamp(max=1 - _SMOOTHING)
    return functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")


def step_loss(network: nn.Module, heads: Sequence[str], step: Sequence[Batch], budget: int) -> torch.Tensor:
    """Over the labels of `heads`, which are the network's, for about one row."""
    return torch.stack([_label_loss(network, heads, batch) for batch in step]).mean() * _ROW_TOKENS / budget


@dataclass(frozen=True)
class Syllabus:
    heads: Sequence[str]
    one_pass: Callable[[], Sequence[Example]]
    dev: Sequence[Example]
    chosen_on: Sequence[tuple[str, str]]
    """Sources of dev rows, each with a head. The weights with the best mean AUC are kept."""


def train_heads(network: nn.Module, tokenizer: Vocabulary, syllabus: Syllabus, course: Course) -> Outcome:
    budget, on_gpu, dev = course.stage.batch_tokens, next(network.parameters()).is_cuda, list[Example]()
    for source in dict(syllabus.chosen_on):
        heads = [head for name, head in syllabus.chosen_on if name == source]
        rows = [one for one in syllabus.dev if one.source == source and one.labels.keys() & heads]
        dev += rows if on_gpu else _balanced(rows, heads, _CPU_DEV_ROWS * len(heads) ** 0.5)
    dev_batches = make_batches(dev, tokenizer, budget)
    return fit(
        network,
        course,
        lambda: banded(make_batches(syllabus.one_pass(), tokenizer, budget), course.stage.bands),
        lambda step: step_loss(network, syllabus.heads, step, budget),
        lambda: _dev_score(network, syllabus, dev_batches),
    )


def _balanced(rows: Sequence[Example], heads: Sequence[str], count: float) -> list[Example]:
    """A fixed sample, of which half are positives if there are that many."""
    rows = random.Random(0).sample(rows, len(rows))
    positive = [any(one.labels.get(head, (0, 0))[0] > 0.5 for head in heads) for one in rows]
    sides = ([one for one, has in zip(rows, positive, strict=True) if has == side] for side in (True, False))
    return [one for side in sides for one in side[: int(count / 2)]]


def _dev_score(network: nn.Module, syllabus: Syllabus, batches: Sequence[Batch]) -> float:
    seen = defaultdict(list)
    for batch in batches:
        for example, logits in zip(batch.examples, batch_logits(network, batch).tolist(), strict=True):
            for head, logit in zip(syllabus.heads, logits, strict=True):
                if head in example.labels:
                    seen[example.source, head].append((example.labels[head][0] > 0.5, logit))
    both_classes = [key for key in syllabus.chosen_on if len({label for label, _ in seen[key]}) == 2]
    scores = {key: roc_auc_score(*zip(*seen[key], strict=True)) for key in both_classes}
    report("  dev AUC: " + ", ".join(f"{source} {head} {score:.3f}" for (source, head), score in scores.items()))
    return float(np.mean(list(scores.values())))
