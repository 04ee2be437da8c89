"""The intent model: a small encoder that reads what is said to Parley, and what is said beside a quote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import nn

from engine.detection.encoder import Encoder
from engine.detection.networks import run_rows
from engine.detection.windows import split_windows
from engine.models.checkpoint import Checkpoint
from engine.models.files import INTENTS, load_part, locate
from engine.models.hub import Base, open_tokenizer
from engine.models.linear import Precision
from engine.text import Lexicon, clean_whole
from engine.text.characters import other_script_share
from engine.types import Detection, EngineError, Intent, Kind, Message, Risk, Scores, Sensitivity

QUESTIONS = tuple(intent.value for intent in Intent if intent.asks_about_parley)
CLASSES = ("small_talk", "distress", "abuse", "threat", "hate", "bait", *QUESTIONS, "sad", "serious", "foreign")
"""One softmax. The data's README defines each."""
HEADS = (*CLASSES, "disowns")
"""The last stands alone: whether a text objects to, or reports, the quote beside it."""

SURE_SMALL_TALK = 0.95
_EMERGENCY, _THREAT_OVER_DISTRESS = 0.45, 1.5
_BAIT, _HATEFUL, _QUESTION, _SURE_QUESTION, _DISOWNS = 0.4, 0.7, 0.5, 0.8, 0.6
_MOST_WINDOWS = 6
_SMALL_TALK_TOKENS = 56
"""The generator reads no further."""
_OWN_NAME = re.compile(r"@parley\b[,:]?", re.IGNORECASE)
_UNSEEN = re.compile(r"\burl\b|@user")
"""A link or another member, of which Parley knows nothing."""

Chances = dict[str, float]


class Reader:
    """Turns cleaned text into the encoder's rows."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = open_tokenizer(folder)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def rows(self, text: str) -> list[list[int]]:
        """Of a very long text, the windows at its two ends."""
        start, *tokens, end = self._tokenizer.encode(text).ids
        windows = split_windows(tokens)
        del windows[_MOST_WINDOWS // 2 : -_MOST_WINDOWS // 2]
        return [[start, *window, end] for window in windows]


def spoken(text: str, lexicon: Lexicon) -> str:
    """What the model reads of a raw text."""
    return clean_whole(_OWN_NAME.sub("", text), lexicon)


@dataclass
class IntentModel:
    reader: Reader
    network: nn.Module
    lexicon: Lexicon
    device: torch.device

    @classmethod
    def load(cls, weights: Path | None, precision: Precision, lexicon: Lexicon) -> "IntentModel":
        adapter, about = load_part(path := locate(INTENTS, weights))
        if tuple(about["heads"]) != HEADS:
            raise EngineError(f"{path} has other heads than this Parley reads. Run `parley train intents` again.")
        source = Checkpoint(Base(**about["base"]).fetch(), adapter)
        return cls(Reader(source.folder), Encoder(source, precision, len(HEADS), True), lexicon, precision.device)

    def disowns(self, text: str) -> bool:
        """Whether a writer's own cleaned words object to the quote beside them, or report it."""
        return bool(text) and self._logits(self.reader.rows(text))[:, -1].sigmoid().max().item() >= _DISOWNS

    def chances(self, text: str) -> Chances:
        """Each class's chance for a raw text, in the window that bears it out best."""
        words = spoken(text, self.lexicon)
        rows = self.reader.rows(words)
        found = dict(zip(CLASSES, self._logits(rows)[:, :-1].softmax(-1).amax(0).tolist(), strict=True))
        unread = other_script_share(text)
        if unread or len(rows[0]) > _SMALL_TALK_TOKENS or _UNSEEN.search(words) or not re.search("[a-z]", words):
            found["small_talk"] = 0.0
        return dict.fromkeys(CLASSES, 0.0) | {"foreign": 1.0} if unread > 0.8 else found

    def understand(self, message: Message, scores: Scores) -> Scores:
        """The judge's `scores` for a message to Parley, with its intent and what follows from that."""
        chances = self.chances(message.text)
        intent = _intent(chances, scores)
        # "Isn't this great?" is only as light as the post that it points at.
        if intent is Intent.SMALL_TALK and message.post and self.chances(message.post)["small_talk"] < 0.5:
            intent = Intent.OTHER
        scores = replace(scores, intent=intent)
        if intent is Intent.DISTRESS and Risk.SELF_HARM not in scores.risks:
            return replace(scores, risks=(Risk.DISTRESS, *scores.risks))
        if intent is Intent.THREAT and Risk.THREAT not in scores.risks:
            return replace(scores, risks=(*scores.risks, Risk.THREAT))
        if intent is Intent.BAIT and chances["hate"] >= _HATEFUL and not scores.hate.flagged(Sensitivity.MEDIUM):
            return replace(scores, hate=Detection(chances["hate"], Sensitivity.MEDIUM, ("other",)))
        if intent.asks_about_parley and _total(chances, QUESTIONS) >= _SURE_QUESTION and not scores.risks:
            return replace(scores, ad_hominem=Detection(min(scores.ad_hominem.score, chances["serious"])))
        return scores

    def _logits(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return run_rows(self.network, rows, self.device, 768)


def _total(chances: Chances, names: Sequence[str]) -> float:
    return sum(chances[name] for name in names)


def _intent(chances: Chances, scores: Scores) -> Intent:
    """The gravest reading that either model bears out. Small talk needs both to agree."""
    distress, threat = _total(chances, ("distress", "abuse")), chances["threat"]
    if distress + threat >= _EMERGENCY:
        return Intent.THREAT if threat > _THREAT_OVER_DISTRESS * distress else Intent.DISTRESS
    if Risk.SELF_HARM in scores.risks:
        return Intent.DISTRESS
    if _total(chances, QUESTIONS) >= _QUESTION:
        return Intent(max(QUESTIONS, key=chances.__getitem__))
    if Risk.THREAT in scores.risks:
        return Intent.THREAT
    if _total(chances, ("hate", "bait")) >= _BAIT or scores.hate.flagged(Sensitivity.MEDIUM):
        return Intent.BAIT
    if chances["small_talk"] >= SURE_SMALL_TALK and not scores.risks and scores.kind(Sensitivity.MEDIUM) is Kind.CHAT:
        return Intent.SMALL_TALK
    if chances["sad"] + distress >= 0.5:
        return Intent.SAD
    return Intent.FOREIGN if chances["foreign"] >= 0.5 else Intent.OTHER
