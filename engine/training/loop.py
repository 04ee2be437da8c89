"""The one optimisation loop. It counts in steps, keeps the weights that do best on dev rows, and can be resumed."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from engine.models.device import fast_bfloat16
from engine.tables import report
from engine.training.recipe import Stage
from engine.types import EngineError

Batch = TypeVar("Batch")
CHECKPOINT_SECONDS = 120.0
_WARM_UP, _WEIGHT_DECAY = 0.04, 0.01


@dataclass(frozen=True)
class Outcome:
    steps: int = 0
    dev_score: float | None = None
    whole: bool = True
    """False if the time ran out first."""


@dataclass(frozen=True)
class Course:
    stage: Stage
    seed: int
    checkpoint: Path
    """A run that finds this file goes on from it."""
    minutes: float = math.inf


def training_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if fast_bfloat16(device) else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_bfloat16(device))


def fit(
    model: nn.Module,
    course: Course,
    batches: Callable[[], Sequence[Batch]],
    loss_of: Callable[[Batch], torch.Tensor],
    dev_score: Callable[[], float],
) -> Outcome:
    """Train on a fresh `batches()` for each pass, and leave `model` with its best weights.

    Each pass and each step is seeded by its number, so a resumed run sees what an unbroken one would.
    """
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    device, stage = parameters[0].device, course.stage
    optimiser = torch.optim.AdamW(parameters, weight_decay=_WEIGHT_DECAY, betas=(0.9, 0.98), fused=True)
    done, best, best_values = 0, -math.inf, list[torch.Tensor]()

    def values() -> list[torch.Tensor]:
        return [parameter.detach().clone() for parameter in parameters]

    def restore(saved: Sequence[torch.Tensor]) -> None:
        for parameter, value in zip(parameters, saved, strict=True):
            parameter.data.copy_(value)

    def save() -> None:
        torch.save(
            (done, values(), optimiser.state_dict(), best, best_values), draft := course.checkpoint.with_suffix(".part")
        )
        draft.replace(course.checkpoint)

    def check() -> tuple[float, list[torch.Tensor]]:
        model.eval()
        with torch.no_grad(), mixed_precision(device):
            score = dev_score()
        report(f"  step {done:,} of {total:,}: dev score {score:.4f}")
        return (score, values()) if score > best or not best_values else (best, best_values)

    def one_pass(number: int) -> Sequence[Batch]:
        random.seed(f"{course.seed}/{number}")
        if not (drawn := batches()):
            raise EngineError("A stage has no rows to learn from. Check its data.")
        return drawn

    if course.checkpoint.exists():
        done, saved, state, best, best_values = torch.load(course.checkpoint, device)
        restore(saved)
        optimiser.load_state_dict(state)
        report(f"  going on from step {done:,}")
    first = one_pass(0)
    total = stage.steps or stage.passes * len(first)
    stream = (batch for number in count() for batch in (one_pass(number) if number else first))
    started = saved_at = time.monotonic()
    for batch in islice(stream, done, total):
        progress = (done + 0.5) / total
        optimiser.param_groups[0]["lr"] = stage.rate * min(progress / _WARM_UP, 1 - progress)
        torch.manual_seed(course.seed * total + done)
        model.train()
        with mixed_precision(device):
            loss = loss_of(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        done += 1
        if done * stage.checks // total > (done - 1) * stage.checks // total:
            best, best_values = check()
        out_of_time = time.monotonic() - started > 60 * course.minutes
        if out_of_time or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            report(f"  step {done:,} of {total:,}: loss {loss.item():.4f}")
            save()
            saved_at = time.monotonic()
        if out_of_time and done < total:
            best, best_values = check()
            break
    restore(best_values)
    return Outcome(done, best, done == total)
