"""Texts with and without each tone. The GeDi and the tone judges both learn from these, separately."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.training.corpora import Corpora, written
from engine.types import TONES

_EMOTIONS = {
    "joy": {"joy", "excitement", "love"},
    "sadness": {"sadness", "grief", "disappointment"},
    "anger": {"anger", "annoyance", "disgust"},
    "fear": {"fear", "nervousness"},
    "empathy": {"caring"},
    "hope": {"optimism"},
    "humour": {"amusement"},
}
_BROAD_JOY = ("joy", "hope", "humour")
_CLEAR_POLITENESS = 0.35


@dataclass(frozen=True)
class Toned:
    text: str
    tones: dict[str, bool]
    """Only the tones that are known to be there, or known not to be."""
    is_reply: bool = False


def toned_texts(corpora: Corpora, split: str) -> Iterator[Toned]:
    for row in corpora.rows("tone/politeness", split):
        if abs(row["score"]) > _CLEAR_POLITENESS:
            yield Toned(row["text"], {"polite": row["score"] > 0})
    for row in corpora.rows("tone/paradetox", split):
        yield Toned(row["text"], {"detox": False})
        yield Toned(row["neutral"], {"detox": True})
    for row in corpora.rows("tone/goemotions", split):
        tones = {tone: bool(names & set(row["emotions"])) for tone, names in _EMOTIONS.items()}
        # Praise and thanks count as joy in Ekman's scheme. They teach neither side: joy must never praise abuse.
        unsure = "joy" in row["ekman"] and not any(tones[tone] for tone in _BROAD_JOY)
        yield Toned(row["text"], {tone: has for tone, has in tones.items() if tone != "joy" or not unsure})
    for row in corpora.rows("tone/empathy", split):
        yield Toned(row["text"], {"empathy": bool(row["label"])})
    for row in written("replies", split):
        tones = {tone: tone == row["tone"] for tone in TONES if tone != "detox"}
        yield Toned(row["reply"], tones | {"detox": row["tone"] != "anger"}, is_reply=True)
