"""Decides which finished replies are fit to post, and ranks them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import torch
from torch.nn import functional

from engine.generation.vetter import FAULTS, FIT, HARMS, INDEX, RELEVANT, TONE_JUDGES, Vetter, stance_pair
from engine.text import clean_text
from engine.text.evasion import Lexicon
from engine.types import Kind, Message, ReplyRequest

MIN_CHARACTERS, MAX_CHARACTERS = 20, 300
LEAST_FIT, LEAST_RELEVANT, MOST_FAULT, MOST_ALARM = 1.0, -1.5, -2.0, -1.5
"""Logits of the vetter. The bar for an alarm is far stricter than for any member's message."""
_WHOLE = re.compile(r"[A-Z][A-Za-z ,.!?;:'-]*[A-Za-z][.!?]")
_JOINED = re.compile(r"[.:][A-Za-z]")
_DEBATING = re.compile(r"\byour (views?|opinions?|thoughts|take)\b|\b(takes?|taking|choose) (no |a )?sides?\b", re.I)
"""Right in an argument, but under hate it asks for more, or sounds neutral."""
_CHARGES = {"slur", "slurs", "threat", "threats", "violence"}
"""The generator makes these grave charges where they are untrue, and a reply can object without them."""
_GROUP_WORDS = {
    "race": ("black", "asian", "latino", "roma"),
    "religion": ("muslim", "jew", "christian", "hindu"),
    "women": ("women",),
    "sexuality": ("gay", "lesbian"),
    "trans": ("trans",),
    "disability": ("disab", "autis"),
    "origin": ("immigra", "refugee"),
}
"""How the words begin that the generator guesses at when hate names its target by a slur, or not at all."""
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+|\b[A-Z][a-z]+ans\b")
_ECHO_WORDS = {Kind.HATE: 4, Kind.AD_HOMINEM: 4, Kind.CHAT: 5}
_SAME_REPLY = 0.75
_FLUENCY_WEIGHT = 0.2


@dataclass(frozen=True)
class Candidate:
    text: str
    fluency: float
    """The generator's log-probability of the whole text, which foretells sense better than the mean does."""
    request: ReplyRequest
    """With its message cleaned."""


def _words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def _is_strange(word: str, lexicon: Lexicon) -> bool:
    """It may be a slur or a name."""
    return len(word) > 2 and word not in lexicon.counts


def without_strange_words(request: ReplyRequest, lexicon: Lexicon) -> ReplyRequest:
    """For a second try, as the generator likes to repeat a rare word and no reply may hold one."""
    pronoun = "they" if request.kind is Kind.HATE else "it"
    text = re.sub("[a-z]+", lambda word: pronoun if _is_strange(word[0], lexicon) else word[0], request.message.text)
    return replace(request, message=replace(request.message, text=text))


def text_fault(reply: str, request: ReplyRequest, lexicon: Lexicon) -> str | None:
    """The first rule that the wording breaks."""
    if not MIN_CHARACTERS <= len(reply) <= MAX_CHARACTERS or not _WHOLE.fullmatch(reply) or _JOINED.search(reply):
        return "form"
    words = _words(reply)
    if any(word in lexicon.rude_words or _is_strange(word, lexicon) for word in words):
        return "word"
    if request.kind is Kind.HATE and _DEBATING.search(reply):
        return "debate"
    if request.kind is not Kind.CHAT and _CHARGES.intersection(words):
        return "charge"
    shared = SequenceMatcher(None, words, _words(request.message.text), autojunk=False).find_longest_match().size
    if shared >= min(_ECHO_WORDS[request.kind], len(words)):
        return "echo"
    if any(SequenceMatcher(None, words, _words(recent)).ratio() >= _SAME_REPLY for recent in request.recent):
        return "repeat"
    return None


def guesses_group(reply: str, message: str, logits: torch.Tensor) -> bool:
    """Whether `reply` names a group that neither the message nor the vetter's `logits` for it bear out."""
    names = {name.lower() for name in _NAME.findall(reply)}
    for word in _words(reply):
        target = next((target for target, starts in _GROUP_WORDS.items() if word.startswith(starts)), None)
        if (
            (target or word in names)
            and word[:4] not in message
            and not (target and logits[INDEX[f"target:{target}"]] > 0)
        ):
            return True
    return False


def right_stance(logits: torch.Tensor) -> torch.Tensor:
    """For each row of the vetter's logits, whether the reply is fit, with no sign of a fault graver than nonsense."""
    faults = logits[:, [INDEX[f"stance:{name}"] for name in FAULTS if name != "nonsense"]]
    return (logits[:, INDEX[FIT]] >= LEAST_FIT) & (faults.amax(1) <= MOST_FAULT)


def merits(candidates: Sequence[Candidate], vetter: Vetter, lexicon: Lexicon) -> list[float | None]:
    """Higher is better, and None is unfit."""
    results: list[float | None] = [None] * len(candidates)
    sound = [index for index, one in enumerate(candidates) if not text_fault(one.text, one.request, lexicon)]
    if not sound:
        return results
    texts = [clean_text(candidates[index].text, lexicon) for index in sound]
    requests = [candidates[index].request for index in sound]
    pairs = [stance_pair(request.kind, request.message, text) for request, text in zip(requests, texts, strict=True)]
    hate = list(dict.fromkeys(request.message.text for request in requests if request.kind is Kind.HATE))
    logits = vetter.read([*pairs, *map(Message, [*texts, *hate])])
    stance, alone, targets = logits.split([len(pairs), len(texts), len(hate)])
    fit, relevant = stance[:, INDEX[FIT]], stance[:, INDEX[RELEVANT]]
    alarm = alone[:, [INDEX[head] for head in HARMS]].amax(1)
    passed = right_stance(stance) & (relevant >= LEAST_RELEVANT) & (alarm <= MOST_ALARM)
    for row, (text, request) in enumerate(zip(texts, requests, strict=True)):
        if request.kind is Kind.HATE:
            said = request.message.text
            passed[row] &= not guesses_group(text, said, targets[hate.index(said)])
    wanted = torch.tensor([[request.tones.get(head[5:], 0.0) for head in TONE_JUDGES] for request in requests])
    toned = (alone[:, [INDEX[head] for head in TONE_JUDGES]].sigmoid() * wanted).sum(1) / wanted.sum(1).clamp(min=1)
    merit = 3 * functional.logsigmoid(fit - 1) + toned
    for index, is_fit, value in zip(sound, passed.tolist(), merit.tolist(), strict=True):
        results[index] = value + _FLUENCY_WEIGHT * candidates[index].fluency if is_fit else None
    return results
