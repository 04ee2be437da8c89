"""From raw messages to logits: cut them into windows, screen each, and let the judge read the doubtful ones."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import nn

from engine.detection.calibration import Calibration
from engine.detection.networks import row_steps, run_rows
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, INDEX, PLAYS, PROTESTS, PUT_DOWN, SERVED, TYPES
from engine.detection.windows import MAX_CONTEXT, MAX_POST, Origin, Passage, Windows, frame, split_windows
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.folders import NOTHING
from engine.steps import Steps, finish
from engine.text import Words, separate
from engine.text.conversation import Conversation
from engine.text.evasion import Lexicon
from engine.types import Message

MOST_JUDGED = 12
"""Windows of one message that the judge reads, the most suspect first. 4,000 characters of prose make about 16."""
SHORT = 3
"""Windows in a message that is judged in one go."""
_BATCH_TOKENS = {"cpu": (768, 256), "cuda": (65536, 65536)}
"""In a batch, and in one with part of a long message, behind which another message may be waiting."""
_WORTH_THE_CONTEXT = -3.5
"""The logit, of a window read alone, from which the judge reads it again in its conversation. Below it, no
conversation can raise that head, so a calm message inherits nothing from the abuse around it."""
_ALONE_ONLY = ("sexual", "minor")
_CONTEXTS_SAY = {HATE: 0.5, PLAYS: 1.0, PROTESTS: 1.0} | dict.fromkeys(_ALONE_ONLY, 0.0)
_IN_CONVERSATION = torch.tensor([_CONTEXTS_SAY.get(head, 0.8) for head in SERVED])
_WITH_A_POST = torch.tensor([float(head in (AD_HOMINEM, *TYPES)) for head in SERVED])
"""How far each logit moves towards the second reading: for a judge that knows conversations, and one that does not."""
_GRADED = torch.tensor([head in (AD_HOMINEM, HATE) for head in SERVED])


@dataclass(frozen=True)
class Reading:
    """[messages, SERVED] each."""

    own: torch.Tensor
    sure: torch.Tensor
    """What holds both of the message alone and in its conversation. Only this makes a clear case."""
    borrowed: torch.Tensor
    joined: torch.Tensor
    """With the fragments before it."""
    words: list[Words]


@dataclass
class Reader:
    lexicon: Lexicon
    tokenizer: Vocabulary
    judge: nn.Module
    screen: nn.Module
    calibration: Calibration
    device: torch.device
    converses: bool = True
    """Whether the judge was trained on conversations. If not, it reads only the post."""

    def cut(self, messages: Sequence[Message]) -> tuple[list[Words], Windows]:
        """Raw messages, cleaned and in windows."""
        words, windows = [separate(message, self.lexicon) for message in messages], Windows(len(messages))
        passages = [
            passage
            for owner, (message, one) in enumerate(zip(messages, words, strict=True))
            for passage in self._passages(owner, message, one)
            if passage.text
        ]
        for passage, tokens in zip(passages, self.tokenizer.encode([one.text for one in passages]), strict=True):
            for window in split_windows(tokens):
                windows.tokens.append(window)
                windows.passages.append(passage)
        return words, windows

    def _passages(self, owner: int, message: Message, words: Words) -> Iterator[Passage]:
        talk = Conversation(message, self.lexicon)
        named = talk.with_names_marked(words.own)
        # The words as they stand are read too, or a member could hide a group's name by taking it as their own.
        yield Passage(owner, words.own, Origin.OWN, talk if named == words.own else None, words.post)
        if named != words.own:
            yield Passage(owner, named, Origin.NAMED, talk, words.post)
        yield Passage(owner, words.borrowed, Origin.BORROWED)
        yield Passage(owner, words.joined, Origin.BORROWED)
        if talk.fragments:
            whole = Conversation(talk.joined(), self.lexicon)
            yield Passage(owner, whole.cleaned(), Origin.JOINED, whole, words.post)

    def screen_logits(self, windows: Windows) -> torch.Tensor:
        """[windows, SERVED]. The screen reads no context, and has only the heads in `ALARMS`."""
        logits = torch.full((len(windows.tokens), len(SERVED)), NOTHING)
        if windows.tokens:
            logits[:, : len(ALARMS)] = self.run(self.screen, [*map(frame, windows.tokens)])
        return logits

    def margins(self, logits: torch.Tensor) -> torch.Tensor:
        """How far past a gate each row is. From zero on, the judge must read it."""
        return (logits - torch.tensor([self.calibration.gates.get(head, math.inf) for head in SERVED])).amax(1)

    def logits(self, messages: Sequence[Message], screened: bool = True) -> torch.Tensor:
        """[messages, SERVED] for all of raw messages' words. Unless `screened`, the screen clears no window."""
        reading = finish(self.steps(messages, screened))
        return torch.maximum(reading.own, reading.borrowed)

    def steps(self, messages: Sequence[Message], screened: bool = True) -> Steps[Reading]:
        words, windows = self.cut(messages)
        logits = self.screen_logits(windows)
        margins, picked, counts = self.margins(logits).tolist(), [], Counter[int]()
        for at in sorted(range(len(margins)), key=lambda at: -margins[at]):
            if margins[at] < 0 and screened:
                break
            counts[windows.passages[at].owner] += 1
            if counts[windows.passages[at].owner] <= MOST_JUDGED:
                picked.append(at)
            else:
                logits[at, _GRADED] = NOTHING  # The screen alone can raise only a risk.
        sure = logits.clone()
        if picked:
            budget = _BATCH_TOKENS[self.device.type][max(counts.values()) > SHORT]
            alone, judged = yield from self._judge(windows, picked, screened, budget)
            judged -= self.calibration.screens_say * _GRADED * (judged - logits[picked]).clamp(min=0)
            logits[picked], sure[picked] = judged, torch.minimum(alone, judged) if self.converses else judged
        # The marked reading of a name stands in for the plain one, which may have been read without its context.
        named = {one.owner for one in windows.passages if one.origin is Origin.NAMED}
        for at, passage in enumerate(windows.passages):
            if passage.origin is Origin.OWN and passage.owner in named:
                logits[at, [index for head, index in INDEX.items() if head != HATE and head in ALARMS]] = NOTHING
        own = windows.pool(logits, Origin.OWN, Origin.NAMED)
        borrowed, joined = (windows.pool(logits, origin) for origin in (Origin.BORROWED, Origin.JOINED))
        return Reading(own, torch.minimum(windows.pool(sure, Origin.OWN), own), borrowed, joined, words)

    def _judge(
        self, windows: Windows, picked: Sequence[int], screened: bool, budget: int
    ) -> Steps[tuple[torch.Tensor, torch.Tensor]]:
        """The logits of each window alone, and after its context has had its say."""
        alone = yield from row_steps(self.judge, [frame(windows.tokens[at]) for at in picked], self.device, budget)
        judged, say = alone.clone(), _IN_CONVERSATION if self.converses else _WITH_A_POST
        suspect = alone[:, : len(ALARMS)] >= (_WORTH_THE_CONTEXT if screened else -math.inf)
        contexts = {
            row: context
            for row, worth in enumerate((suspect & (say[: len(ALARMS)] > 0)).any(1).tolist())
            if worth and (context := self._context(windows.passages[picked[row]]))
        }
        if contexts:
            rows = [frame(windows.tokens[picked[row]], context) for row, context in contexts.items()]
            before = alone[list(contexts)]
            moved = say * ((yield from row_steps(self.judge, rows, self.device, budget)) - before)
            judged[list(contexts)] += moved.where(_may_rise(before) | (not self.converses), moved.clamp(max=0))
        return alone, judged

    def _context(self, passage: Passage) -> list[int]:
        if not self.converses:
            return self.tokenizer.encode([passage.post])[0][:MAX_POST]
        return self.tokenizer.encode([passage.talk.context(passage.post)])[0][-MAX_CONTEXT:] if passage.talk else []

    def reactions(self, messages: Sequence[Message]) -> torch.Tensor:
        """[messages, SERVED] for the start of each in its conversation, however calm it looks to the screen."""
        passages = [
            Passage(0, talk.cleaned(), Origin.OWN, talk, separate(message, self.lexicon).post)
            for message in messages
            for talk in [Conversation(message, self.lexicon)]
        ]
        texts = self.tokenizer.encode([passage.text for passage in passages])
        rows = [frame(split_windows(text)[0], self._context(one)) for text, one in zip(texts, passages, strict=True)]
        return self.run(self.judge, rows)

    def run(self, network: nn.Module, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return run_rows(network, rows, self.device, _BATCH_TOKENS[self.device.type][0])


def _may_rise(alone: torch.Tensor) -> torch.Tensor:
    """Hate never rises with its context, so that objecting to hate is not scored as hate."""
    may = alone >= _WORTH_THE_CONTEXT
    may[:, len(ALARMS) :] = True
    may[:, INDEX[AD_HOMINEM]] |= may[:, INDEX[PUT_DOWN]]
    may[:, INDEX[HATE]] = False
    return may
