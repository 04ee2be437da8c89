"""The path of a message: read it, weigh its quotes and its conversation, and understand what is said to Parley."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from engine.detection.bullying import in_conversation
from engine.detection.explaining import explain
from engine.detection.intents import IntentModel
from engine.detection.loading import lacks, load_reader
from engine.detection.outputs import ALARMS
from engine.detection.quotes import accuses, as_pasted, is_alarming, with_borrowed
from engine.detection.reading import SHORT, Reader
from engine.detection.windows import Origin
from engine.models.folders import open_model
from engine.models.linear import Precision
from engine.steps import Steps, finish
from engine.text import clean_text
from engine.text.conversation import Conversation
from engine.text.evasion import Lexicon
from engine.types import Kind, Message, Scores

_ANNOUNCING_TURNS = 4
_FRAGMENTS_GAIN = 2.0
"""How far the last fragment must raise a logit of those before it. A calm one adds nothing to an insult."""


@dataclass(frozen=True)
class Glance:
    """What the screen alone makes of a message."""

    scores: Scores | None
    """Its final scores, unless the judge must read it."""
    alarming: bool
    long: bool


@dataclass
class Detector:
    reader: Reader
    intents: IntentModel
    name: str = ""
    faults: tuple[str, ...] = ()

    @classmethod
    def load(cls, weights: Path | None, precision: Precision) -> "Detector":
        model = open_model("detector", weights)
        reader = load_reader(model, precision)
        intents = IntentModel.load(weights, reader.lexicon, precision)
        return cls(reader, intents, f"{model.base.name} ({precision})", lacks(model))

    @property
    def device(self) -> torch.device:
        return self.reader.device

    @property
    def lexicon(self) -> Lexicon:
        return self.reader.lexicon

    def score(self, messages: Sequence[Message], screened: bool = True) -> list[Scores]:
        return finish(self.score_steps(messages, screened))

    def score_steps(self, messages: Sequence[Message], screened: bool = True) -> Steps[list[Scores]]:
        reading, verdict, found = (yield from self.reader.steps(messages, screened)), self.reader.calibration.scores, []
        for index, (message, words) in enumerate(zip(messages, reading.words, strict=True)):
            logits = yield from self._with_fragments(message, reading.own[index], reading.joined[index])
            scores = verdict(logits.tolist(), reading.sure[index].tolist())
            if self.reader.converses:
                scores = yield from in_conversation(self.reader, message, logits, scores)
            if words.borrowed and is_alarming(borrowed := verdict(reading.borrowed[index].tolist())):
                disowned = self.intents.disowns(words.own)
                if words.echoes and not disowned:  # They are the post's words only if it is abusive too.
                    disowned = is_alarming((yield from self.score_steps([Message(message.post)], screened))[0])
                scores = with_borrowed(scores, borrowed, disowned)
            if accuses(scores) and not message.post and self._announced_a_paste(message):
                scores = as_pasted(scores)
            found.append(self.intents.understand(message, scores) if message.to_parley else scores)
        return found

    def _announced_a_paste(self, message: Message) -> bool:
        """A victim often says what is coming in one message, and pastes it in the next."""
        own = (turn.text for turn in message.history[-_ANNOUNCING_TURNS:] if turn.author == message.author)
        reports = [Message(text) for text in own if self.intents.disowns(clean_text(text, self.lexicon))]
        # The intent model takes a bare insult for an objection.
        return bool(reports) and not all(
            map(is_alarming, map(self.reader.calibration.scores, self.reader.logits(reports).tolist()))
        )

    def _with_fragments(self, message: Message, own: torch.Tensor, joined: torch.Tensor) -> Steps[torch.Tensor]:
        talk = Conversation(message, self.lexicon)
        if not (talk.fragments and is_alarming(self.reader.calibration.scores(joined.tolist()))):
            return own
        before = (yield from self.reader.steps([replace(talk.joined(whole=False), post="")], screened=False)).own[0]
        adds = (joined > own) & (joined >= before + _FRAGMENTS_GAIN)
        adds[len(ALARMS) :] = adds[: len(ALARMS)].any()  # Types and targets go with the finding.
        return joined.where(adds, own)

    def glance(self, messages: Sequence[Message]) -> list[Glance]:
        _, windows = self.reader.cut(messages)
        screened, sizes = self.reader.screen_logits(windows), Counter(one.owner for one in windows.passages)
        margins = self.reader.margins(windows.pool(screened)).tolist()
        glances = []
        for index, row in enumerate(windows.pool(screened, Origin.OWN, Origin.NAMED, Origin.BORROWED).tolist()):
            scores, doubtful = self.reader.calibration.scores(row), margins[index] >= 0 or messages[index].to_parley
            glances.append(Glance(None if doubtful else scores, is_alarming(scores), sizes[index] > SHORT))
        return glances

    def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        return explain(self.reader, message, kind)
