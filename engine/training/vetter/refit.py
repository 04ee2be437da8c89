"""Refits the vetter's stance, relevance and tone heads on its encoder as that is, which takes minutes."""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from engine.generation.vetter import RELEVANT, STANCES, TONE_JUDGES, Vetter
from engine.models.files import load_part, save_part
from engine.tables import report
from engine.training.heads import Example
from engine.types import Message

VETTING_HEADS = (*STANCES, RELEVANT, *TONE_JUDGES)
_PULL = 30.0
"""How hard a head is held to its former weights."""


def draw(examples: Sequence[Example], count: int) -> list[Example]:
    """Those that teach a vetting head, without replacement, and the likelier the more `repeats` they have."""
    useful = [one for one in examples if one.text and one.labels.keys() & set(VETTING_HEADS)]
    return sorted(useful, key=lambda one: random.expovariate(one.repeats))[:count]


def read_features(vetter: Vetter, examples: Sequence[Example]) -> torch.Tensor:
    """What the heads see."""
    head, vetter.network.head = vetter.network.head, nn.Identity()
    try:
        return vetter.read([Message(one.text, one.context) for one in examples]).clone()
    finally:
        vetter.network.head = head


def refit(features: torch.Tensor, targets: torch.Tensor, start: torch.Tensor, pull: float = _PULL) -> torch.Tensor:
    """Logistic regression from the weights `start`, whose last is the bias."""
    rows = functional.pad(features, (0, 1), value=1.0)
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = functional.binary_cross_entropy_with_logits(rows @ weights, targets, reduction="sum")
        value = value + pull * (weights - start)[:-1].square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return weights.detach()


def refit_vetting(examples: Sequence[Example], features: torch.Tensor, path: Path, heads: Sequence[str]) -> None:
    """Rewrite the vetter at `path`, whose outputs are `heads`."""
    tensors, _ = load_part(path)
    for head in (head for head in VETTING_HEADS if head in heads):
        taught = [index for index, one in enumerate(examples) if head in one.labels]
        targets = torch.tensor([examples[index].labels[head][0] for index in taught])
        if len(targets.unique()) < 2:
            continue
        report(f"  {head}: {len(taught)} rows")
        row = heads.index(head)
        weights = refit(
            features[taught], targets, torch.cat([tensors["head.weight"][row], tensors["head.bias"][[row]]])
        )
        tensors["head.weight"][row], tensors["head.bias"][row] = weights[:-1], weights[-1]
    save_part(path, tensors)
