"""Tunes the intent model's adapter and heads."""

import random
from collections.abc import Sequence

import torch
from torch.nn import functional

from engine.detection.intents import CLASSES, HEADS, read_rows
from engine.detection.windows import length_batches, pad
from engine.models.checkpoint import Checkpoint
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import INTENTS, save_part
from engine.models.folders import select_heads
from engine.training.intents.rows import Labelled, one_pass, other_rows, own_rows
from engine.training.loop import Outcome, fit
from engine.training.tunable_encoder import TunableEncoder
from engine.training.workshop import Workshop

_SMOOTHING = 0.01
_GRAVE, _CAUTION = frozenset({"distress", "abuse", "threat", "hate", "bait"}), 2.0
"""Taking one of these for small talk is the worst mistake, so it costs this much more."""
Batch = list[tuple[list[int], Labelled]]


def _batches(rows: Sequence[Labelled], vocabulary: Vocabulary, budget: int) -> list[Batch]:
    framed = [(read_rows(row.text, vocabulary)[0], row) for row in random.sample(rows, len(rows))]
    # Rounded lengths keep the shuffle within each length.
    groups = length_batches([(len(tokens) + 3) // 4 * 4 for tokens, _ in framed], budget)
    batches = [[framed[index] for index in group] for group in groups]
    return random.sample(batches, len(batches))


def _loss(network: TunableEncoder, batch: Batch) -> torch.Tensor:
    """Summed over the batch."""
    device = network.head.weight.device
    logits = network(pad([tokens for tokens, _ in batch], device)).float()
    allowed = torch.tensor([[name in row.classes for name in CLASSES] for _, row in batch], device=device)
    mention = allowed.any(1)
    log_p = logits[mention, :-1].log_softmax(-1)
    right = log_p.masked_fill(~allowed[mention], -torch.inf).logsumexp(-1)
    disowns = torch.tensor([float(bool(row.disowns)) for _, row in batch], device=device)
    beside = functional.binary_cross_entropy_with_logits(logits[~mention, -1], disowns[~mention], reduction="sum")
    grave = torch.tensor([_GRAVE.issuperset(row.classes) for _, row in batch], device=device)[mention]
    not_light = log_p[grave][:, [name != "small_talk" for name in CLASSES]].logsumexp(-1)
    return beside - right.sum() - _SMOOTHING * log_p.mean(-1).sum() - _CAUTION * not_light.sum()


def train_intents(shop: Workshop) -> Outcome:
    base, lexicon, budget, manifest = (
        shop.base(shop.stage.kind),
        shop.lexicon(),
        shop.stage.batch_tokens,
        shop.draft.manifest,
    )
    start = (
        select_heads(shop.draft.tensors(INTENTS), "head", manifest["heads"], HEADS) if shop.stage.continues else None
    )
    network = TunableEncoder(base, len(HEADS), shop.stage, shop.device, start, mean=True)
    own, dev = (own_rows(shop.corpora, lexicon, split) for split in ("train", "dev"))
    pools, vocabulary = list(other_rows(shop.corpora, lexicon)), Vocabulary(Checkpoint(base.fetch()))
    dev_batches = _batches(dev, vocabulary, budget)
    outcome = fit(
        network,
        shop.course,
        lambda: _batches(one_pass(own, pools), vocabulary, budget),
        lambda batch: _loss(network, batch) * 16 / budget,
        lambda: -sum(_loss(network, batch).item() for batch in dev_batches) / len(dev),
    )
    save_part(shop.draft.paths[INTENTS], network.adapter())
    manifest["heads"] = list(HEADS)
    return outcome
