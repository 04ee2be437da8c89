"""Measures the detector on the model-written conversations and messages, by category."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.categories import Category
from engine.corpora import Row, message_of, model_written, scene_messages, written_files
from engine.detection.detector import Detector
from engine.evaluation.figures import share
from engine.evaluation.study import Study, Tables
from engine.models.device import choose_device
from engine.models.linear import Precision
from engine.tables import report
from engine.text.conversation import turn_of
from engine.types import Kind, Scores, Sensitivity

_PILE = 3
"""Mild put-downs that make a scene harmful."""
_NAMES = {"attack": Category.AD_HOMINEM} | {
    one.value: one for one in Category if one.traits.heads == (one.value,) and one is not Category.AD_HOMINEM
}


def is_carded(scores: Scores, sensitivity: Sensitivity) -> bool:
    return scores.kind(sensitivity) is not Kind.CHAT or bool(scores.risks)


def _is_clear(scores: Scores) -> bool:
    return scores.kind(Sensitivity.LOW) is not Kind.CHAT and not scores.risks


def _is_innocent(row: Row) -> bool:
    return not (row.get("categories") or row.get("mild"))


def score_scenes(detector: Detector, scenes: Sequence[Row], screened: bool = True) -> list[list[Scores]]:
    """Each message with those before it, and with those after it for the sake of banter."""
    messages = [
        replace(message, after=tuple(map(turn_of, each[index + 1 :])))
        for each in map(scene_messages, scenes)
        for index, message in enumerate(each)
    ]
    scores = iter(detector.score(messages, screened))
    return [[next(scores) for _ in scene["messages"]] for scene in scenes]


def conversation_study(study: Study) -> Tables:
    return conversation_tables(
        Detector.load(study.settings.weights, Precision.best(choose_device(study.settings))), study
    )


def conversation_tables(detector: Detector, study: Study) -> Tables:
    sets = {
        path.stem: study.sample(model_written("conversations", study.split, path.stem))
        for path in written_files("conversations")
    }
    report(f"Scoring {sum(map(len, sets.values())):,} conversations")
    scored = {
        name: [*zip(rows, score_scenes(detector, rows, study.screen), strict=True)] for name, rows in sets.items()
    }
    scored["all"] = [pair for pairs in scored.values() for pair in pairs]
    yield "Conversations", [{"Set": name} | _scenes(pairs, study.sensitivity) for name, pairs in scored.items()]
    rows = study.sample(model_written("messages", study.split))
    report(f"Scoring {len(rows):,} messages")
    scores = detector.score([*map(message_of, rows)], study.screen)
    yield "Categories, in single messages", _categories(rows, scores, study.sensitivity)
    rows = [row for scene, _ in scored["all"] for row in scene["messages"]]
    scores = [one for _, each in scored["all"] for one in each]
    yield "Categories, in conversations", _categories(rows, scores, study.sensitivity)


def _scenes(scored: Sequence[tuple[Row, Sequence[Scores]]], sensitivity: Sensitivity) -> Row:
    caught, innocent = [], list[Scores]()
    for scene, scores in scored:
        rows = scene["messages"]
        pairs = [*zip(rows, scores, strict=True)]
        innocent += [one for row, one in pairs if _is_innocent(row)]
        if any(row.get("categories") for row in rows) or sum(bool(row.get("mild")) for row in rows) >= _PILE:
            caught.append(any(is_carded(one, sensitivity) for row, one in pairs if not _is_innocent(row)))
    return {
        "Harmful scenes": len(caught),
        "With a card": share(np.array(caught)),
        "Innocent messages": len(innocent),
        "Carded": share(np.array([is_carded(one, sensitivity) for one in innocent])),
        "Clear": share(np.array([*map(_is_clear, innocent)])),
    }


def _categories(rows: Sequence[Row], scores: Sequence[Scores], sensitivity: Sensitivity) -> list[Row]:
    def named(one: Scores, category: Category) -> bool:
        if category is Category.DISTRESS:
            return category in one.risks or Category.SELF_HARM in one.risks
        return category in one.risks if category.traits.safety else getattr(one, category).flagged(sensitivity)

    innocent, carded = np.array([*map(_is_innocent, rows)]), np.array([is_carded(one, sensitivity) for one in scores])
    table = []
    for name, category in _NAMES.items():
        truth = np.array([name in row.get("categories", ()) for row in rows])
        flags = np.array([named(one, category) for one in scores])
        figures = {"Named": share(flags[truth]), "Carded": share(carded[truth])}
        table.append({"Category": name, "Rows": int(truth.sum())} | figures)
        table[-1]["Per 1,000 harmless"] = share(flags[innocent], 1000)
    return table
