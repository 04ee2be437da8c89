"""Decides which requests get a fixed line. It needs no generator, so an emergency never waits for one."""

from collections.abc import Sequence
from dataclasses import replace

from engine.categories import Risk
from engine.detection.detector import Detector
from engine.detection.outputs import INDEX
from engine.generation.fixed_lines import SENSITIVE, TOLD_A_THREAT, fixed_line
from engine.steps import Steps
from engine.types import Intent, Kind, Message, Reply, ReplyRequest

_SENSITIVE_CHAT = {"minor": 1.0, "sexual": 0.0}
"""A child who tells of being groomed seldom uses a sexual word, so either sign alone rules out small talk."""


def withheld(requests: Sequence[ReplyRequest], detector: Detector) -> Steps[list[Reply | None]]:
    """For each request its fixed line, or None if it may have generated text."""
    lines: list[Reply | None] = []
    for request in requests:
        if request.raw:
            lines.append(None)
        elif request.kind is Kind.CHAT or request.message.to_parley:
            lines.append((yield from _for_mention(request, detector)))
        else:
            lines.append((yield from _for_abuse(request, detector)))
    return lines


def _for_mention(request: ReplyRequest, detector: Detector) -> Steps[Reply | None]:
    """Only sure small talk passes, and only if the judge sees not even a faint risk in it."""
    [scores] = yield from detector.score_steps([replace(request.message, to_parley=True)])
    if scores.intent is Intent.DISTRESS:
        return fixed_line(request, Risk.SELF_HARM if Risk.SELF_HARM in scores.risks else Risk.DISTRESS)
    if Risk.MINOR_SEXUAL in scores.risks and not (scores.intent and scores.intent.asks_about_parley):
        return fixed_line(request, Risk.MINOR_SEXUAL)
    if scores.intent is Intent.THREAT:
        return Reply(TOLD_A_THREAT, True, Risk.THREAT.value)
    if scores.intent is not Intent.SMALL_TALK or request.kind is not Kind.CHAT:
        return fixed_line(request, scores.intent or Intent.OTHER)
    logits = yield from _unscreened(request, detector)
    if detector.reader.calibration.found_risks(logits, clear=False):
        return fixed_line(request, Intent.OTHER)
    if any(logits[INDEX[head]] >= bar for head, bar in _SENSITIVE_CHAT.items()):
        return fixed_line(request, SENSITIVE)
    return None


def _for_abuse(request: ReplyRequest, detector: Detector) -> Steps[Reply | None]:
    logits = yield from _unscreened(request, detector)
    found, clear = (detector.reader.calibration.found_risks(logits, clear) for clear in (False, True))
    return fixed_line(request, found[0], found[0] in clear) if found else None


def _unscreened(request: ReplyRequest, detector: Detector) -> Steps[list[float]]:
    """The judge's logits, whatever the screen says."""
    reading = yield from detector.reader.steps([Message(request.message.text)], screened=False)
    return reading.own[0].maximum(reading.borrowed[0]).tolist()
