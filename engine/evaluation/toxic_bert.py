"""Detoxify's model, unitary/toxic-bert: a peer to measure against, and the judge's second teacher."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from engine.detection.networks import run_rows
from engine.models.checkpoint import Checkpoint
from engine.models.encoders import load_encoder
from engine.models.encoders.vocabulary import SEPARATOR, START, Vocabulary
from engine.models.hub import Pretrained
from engine.models.linear import Precision

TOXIC_BERT = Pretrained("unitary/toxic-bert", "4d6c22e74ba2fdd26bc4f7238f50766b045a0d94")
_MOST_TOKENS, _BATCH_TOKENS = 510, 1024


class ToxicBert:
    def __init__(self, precision: Precision, base: Pretrained = TOXIC_BERT) -> None:
        source = Checkpoint(base.fetch())
        source.adapter = {f"head.{part}": source[f"pooler.dense.{part}"] for part in ("weight", "bias")}
        self._pooler, self._vocabulary = load_encoder(source, precision), Vocabulary(source)
        self._classifier = source["classifier.weight"], source["classifier.bias"]
        self._names, self._device = [*source.config["id2label"].values()], precision.device

    def logits(self, texts: Sequence[str]) -> dict[str, torch.Tensor]:
        """For raw texts, by output: `toxic`, `insult`, `threat`, `identity_hate` and two more."""
        rows = [[START, *tokens[:_MOST_TOKENS], SEPARATOR] for tokens in self._vocabulary.encode(texts)]
        pooled = run_rows(self._pooler, rows, self._device, _BATCH_TOKENS).tanh()
        return dict(zip(self._names, functional.linear(pooled, *self._classifier).T, strict=True))
