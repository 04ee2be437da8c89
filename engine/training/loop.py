"""The one optimisation loop: time-boxed, and keeping the weights that do best on dev data."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import nn

from engine.models.device import fast_bfloat16

Batch = TypeVar("Batch")
_WARM_UP = 0.04


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    minutes: float = math.inf
    """The rate decays to zero by the last epoch or by this time, whichever comes first."""
    weight_decay: float = 0.01


def report(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_bfloat16(device))


def fit(
    model: nn.Module,
    schedule: Schedule,
    batches: Callable[[], Sequence[Batch]],
    loss_of: Callable[[Batch], torch.Tensor],
    dev_score: Callable[[], float],
    save: Callable[[], None],
) -> None:
    """Train on a fresh `batches()` each epoch. Calls `save` at each new best `dev_score`, and ends with the best."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    device = parameters[0].device
    optimiser = torch.optim.AdamW(parameters, weight_decay=schedule.weight_decay, betas=(0.9, 0.98), fused=True)
    started = reported = time.monotonic()
    best, best_values, progress = -math.inf, [], 0.0
    for epoch in range(schedule.epochs):
        model.train()
        epoch_batches = batches()
        losses = []
        for step, batch in enumerate(epoch_batches):
            now = time.monotonic()
            done = (epoch + (step + 0.5) / len(epoch_batches)) / schedule.epochs
            progress = max(done, (now - started) / 60 / schedule.minutes)
            if progress >= 1:
                break
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * min(progress / _WARM_UP, 1 - progress)
            with mixed_precision(device):
                loss = loss_of(batch)
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.detach())
            if now - reported > 60:
                report(f"  {progress:.0%} done, loss {torch.stack(losses[-50:]).mean():.4f}")
                reported = now
        model.eval()
        with torch.no_grad(), mixed_precision(device):
            score = dev_score()
        report(f"epoch {epoch + 1}: dev score {score:.4f} after {time.monotonic() - started:.0f} s")
        if score > best:
            best, best_values = score, [parameter.detach().clone() for parameter in parameters]
            save()
        if progress >= 1:
            break
    for parameter, value in zip(parameters, best_values, strict=True):
        parameter.data.copy_(value)
