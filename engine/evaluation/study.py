"""The options of `parley evaluate`, and the shape of its results."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.types import EngineSettings, Sensitivity

Tables = Iterator[tuple[str, Sequence[dict[str, Any]]]]


@dataclass(frozen=True)
class Study:
    settings: EngineSettings
    file: Path | None = None
    data: Path | None = None
    split: str = "test"
    sensitivity: Sensitivity = Sensitivity.MEDIUM
    limit: int | None = None
    screen: bool = True
    peers: bool = True

    def sample(self, rows: list[Any], default: int | None = None) -> list[Any]:
        limit = self.limit or default or len(rows)
        return rows if limit >= len(rows) else random.Random(0).sample(rows, limit)
