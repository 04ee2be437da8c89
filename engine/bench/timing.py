"""Clocks and memory."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

Item = TypeVar("Item")


@dataclass(frozen=True)
class Timing:
    seconds: list[float]
    """Of each call."""
    units: list[int]
    """The messages, tokens or replies of each call."""

    @property
    def rate(self) -> float:
        return sum(self.units) / sum(self.seconds)

    def row(self, per_unit: bool = False) -> dict[str, float]:
        times = torch.tensor(self.seconds) / (torch.tensor(self.units) if per_unit else 1) * 1000
        return {"Per second": self.rate, "p50 ms": times.quantile(0.5).item(), "p99 ms": times.quantile(0.99).item()}


def timed(work: Callable[[Item], int], items: Sequence[Item]) -> Timing:
    """`work` waits for its result and says how many units it did. It runs once more first, to warm up."""
    work(items[0])
    timing = Timing([], [])
    for item in items:
        started = time.perf_counter()
        timing.units.append(work(item))
        timing.seconds.append(time.perf_counter() - started)
    return timing


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def peak_memory(device: torch.device) -> dict[str, int]:
    """The process's highest use so far."""
    peaks = {"Peak GPU MB": torch.cuda.max_memory_allocated(device) >> 20} if device.type == "cuda" else {}
    if sys.platform != "win32":
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peaks["Peak MB"] = peak >> (20 if sys.platform == "darwin" else 10)
    return peaks
