"""`parley evaluate`. Needs the `train` extra."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.tables import print_table
from engine.types import EngineError, EngineSettings, Sensitivity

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

    def sample(self, rows: list[Any], default: int | None = None) -> list[Any]:
        limit = self.limit or default or len(rows)
        return rows if limit >= len(rows) else random.Random(0).sample(rows, limit)


def run_study(subject: str, study: Study, as_json: bool) -> None:
    if study.split not in ("dev", "test"):
        raise EngineError("--split must be dev or test.")
    if subject == "mentions":
        from engine.evaluation.mentions import mention_tables

        tables = mention_tables(study)
    elif study.file or subject == "detection":
        from engine.evaluation.detection import own_tables, public_tables

        tables = own_tables(study.file, study) if study.file else public_tables(study)
    else:
        from engine.evaluation.replies import reply_tables

        tables = reply_tables(study, subject)
    for title, rows in tables:
        print_table(title, rows, as_json)
