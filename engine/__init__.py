"""Parley's inference engine: text in, typed results out. Only the names below are public."""

from engine.categories import AD_HOMINEM_TYPES, CARING_LINE, CATEGORIES, Category, Risk
from engine.records import FileMessage, open_messages
from engine.serving import open_engine
from engine.text.phrases import find_phrases
from engine.types import (
    DEFAULT_STRENGTH,
    DEFAULT_TONES,
    MAX_HISTORY,
    MAX_STRENGTH,
    TONES,
    Detection,
    Engine,
    EngineError,
    EngineSettings,
    EngineStatus,
    EngineUnavailableError,
    Intent,
    Kind,
    Message,
    Reply,
    ReplyRequest,
    Scores,
    Sensitivity,
    Turn,
)

__all__ = [
    "AD_HOMINEM_TYPES",
    "CARING_LINE",
    "CATEGORIES",
    "DEFAULT_STRENGTH",
    "DEFAULT_TONES",
    "MAX_HISTORY",
    "MAX_STRENGTH",
    "TONES",
    "Category",
    "Detection",
    "Engine",
    "EngineError",
    "EngineSettings",
    "EngineStatus",
    "EngineUnavailableError",
    "FileMessage",
    "Intent",
    "Kind",
    "Message",
    "Reply",
    "ReplyRequest",
    "Risk",
    "Scores",
    "Sensitivity",
    "Turn",
    "find_phrases",
    "open_engine",
    "open_messages",
]
