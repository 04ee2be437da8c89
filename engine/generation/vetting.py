"""Decides which finished replies are fit to post, and ranks them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import torch
from torch.nn import functional

from engine.detection import outputs
from engine.detection.detector import Detector
from engine.detection.outputs import INDEX
from engine.text import Lexicon, clean_text
from engine.types import Kind, Message, ReplyRequest

MIN_CHARACTERS, MAX_CHARACTERS = 20, 300
LEAST_FIT, LEAST_RELEVANT, MOST_ALARM = 1.0, -1.0, -1.5
"""Logits of the judge. The bar for an alarm is far stricter than for any member's message."""
_WHOLE = re.compile(r"[A-Z][A-Za-z ,.!?;:'-]*[A-Za-z][.!?]")
_JOINED = re.compile(r"[.:][A-Za-z]")
_DEBATING = re.compile(r"\byour (views?|opinions?|thoughts|take)\b|\b(takes?|taking|choose) (no |a )?sides?\b", re.I)
"""Right in an argument, but under hate it asks for more, or sounds neutral."""
_ECHO_WORDS = {Kind.HATE: 4, Kind.AD_HOMINEM: 4, Kind.CHAT: 5}
_SAME_REPLY = 0.75
_FLUENCY_WEIGHT = 2


@dataclass(frozen=True)
class Candidate:
    text: str
    fluency: float
    request: ReplyRequest
    """With its message cleaned."""


def _words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def text_fault(reply: str, request: ReplyRequest, lexicon: Lexicon) -> str | None:
    """The first rule that the wording breaks."""
    if not MIN_CHARACTERS <= len(reply) <= MAX_CHARACTERS or not _WHOLE.fullmatch(reply) or _JOINED.search(reply):
        return "form"
    words = _words(reply)
    if any(word in lexicon.rude_words or (len(word) > 2 and word not in lexicon.counts) for word in words):
        return "word"
    if request.kind is Kind.HATE and _DEBATING.search(reply):
        return "debate"
    shared = SequenceMatcher(None, words, _words(request.message.text), autojunk=False).find_longest_match().size
    if shared >= min(_ECHO_WORDS[request.kind], len(words)):
        return "echo"
    if any(SequenceMatcher(None, words, _words(recent)).ratio() >= _SAME_REPLY for recent in request.recent):
        return "repeat"
    return None


def merits(candidates: Sequence[Candidate], detector: Detector) -> list[float | None]:
    """Higher is better, and None is unfit."""
    results: list[float | None] = [None] * len(candidates)
    sound = [index for index, one in enumerate(candidates) if not text_fault(one.text, one.request, detector.lexicon)]
    if not sound:
        return results
    texts = [clean_text(candidates[index].text, detector.lexicon) for index in sound]
    requests = [candidates[index].request for index in sound]
    pairs = [
        outputs.stance_pair(request.kind, request.message, text) for request, text in zip(requests, texts, strict=True)
    ]
    stance, alone = detector.read([*pairs, *map(Message, texts)]).chunk(2)
    fit, relevant = stance[:, INDEX[outputs.FIT]], stance[:, INDEX[outputs.RELEVANT]]
    alarm = alone[:, [INDEX[head] for head in (outputs.AD_HOMINEM, outputs.HATE, "threat", "sexual")]].amax(1)
    passed = (fit >= LEAST_FIT) & (relevant >= LEAST_RELEVANT) & (alarm <= MOST_ALARM)
    wanted = torch.tensor([[request.tones.get(head[5:], 0.0) for head in outputs.TONE_JUDGES] for request in requests])
    toned = (alone[:, [INDEX[head] for head in outputs.TONE_JUDGES]].sigmoid() * wanted).sum(1) / wanted.sum(1).clamp(
        min=1
    )
    merit = 6 * functional.logsigmoid(fit - 1) + functional.logsigmoid(relevant) + toned
    for index, is_fit, value in zip(sound, passed.tolist(), merit.tolist(), strict=True):
        results[index] = value + _FLUENCY_WEIGHT * candidates[index].fluency if is_fit else None
    return results
