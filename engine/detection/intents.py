"""The intent model: two encoders that read what is said to Parley, and what is said beside a quote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from engine.categories import Risk
from engine.detection.calibration import in_order
from engine.detection.networks import run_rows
from engine.detection.windows import frame, split_windows
from engine.models.checkpoint import Checkpoint
from engine.models.encoders import load_encoder
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import INTENTS
from engine.models.folders import Model, open_model, select_heads
from engine.models.linear import Precision
from engine.text import clean_whole
from engine.text.characters import other_script_share
from engine.text.evasion import Lexicon
from engine.types import Detection, EngineError, Intent, Kind, Message, Scores, Sensitivity

QUESTIONS = tuple(intent.value for intent in Intent if intent.asks_about_parley)
CLASSES = ("small_talk", "distress", "abuse", "threat", "hate", "bait", *QUESTIONS, "sad", "serious", "foreign")
"""One softmax. The data's README defines each."""
HEADS = (*CLASSES, "disowns")
"""The last stands alone: whether a text objects to, or reports, the quote beside it."""

_FAINT_DISTRESS = 0.1
_THREAT_OVER_DISTRESS = 20
"""Words about means and plans can point either way, and the caring line does a threat's writer no harm."""
_MOST_WINDOWS, _MOST_TOKENS = 4, 96
_SMALL_TALK_TOKENS = 56
"""The generator reads no further."""
_OWN_NAME = re.compile(r"@parley\b[,:]?", re.IGNORECASE)
_UNSEEN = re.compile(r"\burl\b|@user")
"""A link or another member, of which Parley knows nothing."""

Chances = dict[str, float]


@dataclass(frozen=True)
class Bars:
    """The `thresholds` of the intent model's manifest: the chance that each reading needs."""

    small_talk: float
    emergency: float
    """Distress, abuse and threat together."""
    bait: float
    hateful: float
    question: float
    sure_question: float
    """From here on, a question about Parley is no attack, whatever the judge says."""
    disowns: float


def read_rows(text: str, vocabulary: Vocabulary) -> list[list[int]]:
    """Cleaned text as the encoder's rows. Of a very long one, the windows at its two ends."""
    windows = split_windows(vocabulary.encode([text])[0])
    del windows[_MOST_WINDOWS // 2 : -_MOST_WINDOWS // 2]
    return [*map(frame, windows)]


def spoken(text: str, lexicon: Lexicon) -> str:
    """What the model reads of a raw text."""
    return clean_whole(_OWN_NAME.sub("", text), lexicon)


@dataclass
class Opinion:
    vocabulary: Vocabulary
    network: Any
    device: torch.device

    @classmethod
    def of(cls, model: Model, precision: Precision) -> "Opinion":
        # It would take what it cannot name for something else.
        if missing := set(HEADS) - set(model.manifest["heads"]):
            raise EngineError(f"The intent model has no head for {', '.join(sorted(missing))}. Train it again.")
        adapter = select_heads(model.tensors(INTENTS), "head", model.manifest["heads"], HEADS)
        source = Checkpoint(model.base.fetch(), adapter)
        return cls(Vocabulary(source), load_encoder(source, precision, mean=True), precision.device)

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        rows = [frame(tokens[:_MOST_TOKENS]) for tokens in self.vocabulary.encode(texts)]
        return run_rows(self.network, rows, self.device, 768)


@dataclass
class IntentModel:
    readers: Sequence[Opinion]
    """Their logits are averaged. The first one's tokens decide the windows."""
    bars: Bars
    lexicon: Lexicon

    @classmethod
    def load(cls, weights: Path | None, lexicon: Lexicon, precision: Precision) -> "IntentModel":
        first, second = open_model("intents", weights), open_model("second_opinion", weights)
        return cls(
            [Opinion.of(one, precision) for one in (first, second)], Bars(**first.manifest["thresholds"]), lexicon
        )

    def disowns(self, text: str) -> bool:
        """Whether a writer's own cleaned words object to the quote beside them, or report it."""
        return bool(text) and self._logits(text)[:, -1].sigmoid().max().item() >= self.bars.disowns

    def chances(self, text: str) -> Chances:
        """Each class's chance for a raw text, in the window that bears it out best. A question must fill all."""
        words = spoken(text, self.lexicon)
        too_long = len(self.readers[0].vocabulary.encode([words])[0]) > _SMALL_TALK_TOKENS
        each = dict(zip(CLASSES, self._logits(words)[:, :-1].softmax(-1).T.tolist(), strict=True))
        found = {name: (min if name in QUESTIONS else max)(chances) for name, chances in each.items()}
        unread = other_script_share(text)
        if unread or too_long or _UNSEEN.search(words) or not re.search("[a-z]", words):
            found["small_talk"] = 0.0
        return dict.fromkeys(CLASSES, 0.0) | {"foreign": 1.0} if unread > 0.8 else found

    def understand(self, message: Message, scores: Scores) -> Scores:
        """The judge's `scores` for a message to Parley, with its intent and what follows from that."""
        chances = self.chances(message.text)
        intent = _intent(chances, scores, self.bars)
        # "Isn't this great?" is only as light as the post that it points at.
        if intent is Intent.SMALL_TALK and message.post and self.chances(message.post)["small_talk"] < 0.5:
            intent = Intent.OTHER
        scores = replace(scores, intent=intent)
        if intent is Intent.DISTRESS:
            scores = replace(scores, risks=in_order((Risk.DISTRESS, *scores.risks)))
        if (intent is Intent.THREAT or chances["threat"] >= self.bars.emergency) and Risk.THREAT not in scores.risks:
            return replace(scores, risks=in_order((*scores.risks, Risk.THREAT)))
        if (
            intent is Intent.BAIT
            and chances["hate"] >= self.bars.hateful
            and not scores.hate.flagged(Sensitivity.MEDIUM)
        ):
            return replace(scores, hate=Detection(chances["hate"], Sensitivity.MEDIUM, ("other",)))
        if intent.asks_about_parley and _total(chances, QUESTIONS) >= self.bars.sure_question and not scores.risks:
            return replace(scores, ad_hominem=Detection(min(scores.ad_hominem.score, chances["serious"])))
        return scores

    def _logits(self, text: str) -> torch.Tensor:
        """[windows, HEADS] for cleaned text."""
        vocabulary = self.readers[0].vocabulary
        rows = read_rows(text, vocabulary)
        texts = [text] if len(rows) == 1 else [vocabulary.decode(row[1:-1]) for row in rows]
        return torch.stack([reader.logits(texts) for reader in self.readers]).mean(0)


def _total(chances: Chances, names: Sequence[str]) -> float:
    return sum(chances[name] for name in names)


def _intent(chances: Chances, scores: Scores, bars: Bars) -> Intent:
    """The gravest reading that either model bears out. Small talk needs both to agree."""
    distress, threat = _total(chances, ("distress", "abuse")), chances["threat"]
    if distress + threat >= bars.emergency:
        return Intent.THREAT if threat > _THREAT_OVER_DISTRESS * distress else Intent.DISTRESS
    judged = Risk.SELF_HARM in scores.risks or Risk.DISTRESS in scores.risks
    if judged or (distress >= _FAINT_DISTRESS and distress + chances["sad"] >= 0.6):
        return Intent.DISTRESS
    if _total(chances, QUESTIONS) >= bars.question:
        return Intent(max(QUESTIONS, key=chances.__getitem__))
    if Risk.THREAT in scores.risks:
        return Intent.THREAT
    if _total(chances, ("hate", "bait")) >= bars.bait or scores.hate.flagged(Sensitivity.MEDIUM):
        return Intent.BAIT
    if chances["small_talk"] >= bars.small_talk and not scores.risks and scores.kind(Sensitivity.MEDIUM) is Kind.CHAT:
        return Intent.SMALL_TALK
    if chances["sad"] + distress >= 0.5 or distress >= _FAINT_DISTRESS:  # This line names a helpline too.
        return Intent.SAD
    return Intent.FOREIGN if chances["foreign"] >= 0.5 else Intent.OTHER
