"""Texts with and without each tone. The GeDi and the tone judges both learn from these, separately."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.corpora import Corpora
from engine.types import TONES, Kind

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
_ONE_CHAT_ROW_IN = 3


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
    yield from _toned_replies(corpora, split)


def _toned_replies(corpora: Corpora, split: str) -> Iterator[Toned]:
    """Only the replies that list all their tones: one label for each would teach that tones exclude each other."""
    rows = corpora.model_written("replies", split, "all_tones_*")
    rows += corpora.model_written("answers", name="all_tones_*") if split == "train" else []
    for index, row in enumerate(rows):
        if row["kind"] != Kind.CHAT or index % _ONE_CHAT_ROW_IN == 0:
            yield Toned(row["reply"], {tone: tone in (*row["tones"], "detox") for tone in TONES}, is_reply=True)
    for row in corpora.model_written("stance", split):
        if row["stance"] == "rude":
            yield Toned(row["reply"], {"detox": False}, is_reply=True)
