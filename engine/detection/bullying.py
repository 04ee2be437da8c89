"""What several messages make together: a pile-on, a protest against one, or banter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from engine.detection.calibration import Calibration
from engine.detection.outputs import INDEX, PLAYS, PROTESTS, PUT_DOWN
from engine.detection.reading import Reader
from engine.steps import Steps
from engine.text.conversation import Conversation, message_at, turn_of
from engine.types import MAX_HISTORY, Detection, Message, Scores, Sensitivity, Turn

_PILE = 3
"""Put-downs that make a case. The target's protest counts as one, as whatever follows it is known to be unwelcome."""
_ECHO_TURNS = 4
"""For so long, a put-down that names nobody is taken to go the way of the last one."""
_ANSWERS = 2
"""Of the target's next messages, those that are read."""


@dataclass(frozen=True)
class Jab:
    """A put-down."""

    index: int
    author: str
    target: str | None
    named: bool
    """Whether the target is certain."""


def aim(turns: Sequence[Turn], talks: Sequence[Conversation], puts_down: Sequence[bool]) -> list[Jab]:
    """In a pile-on, the last speaker is seldom the target: more often it is another of the crowd."""
    jabs: list[Jab] = []
    for index, (turn, talk) in enumerate(zip(turns, talks, strict=True)):
        if not puts_down[index]:
            continue
        target, last = talk.target, jabs[-1] if jabs and index - jabs[-1].index <= _ECHO_TURNS else None
        if last and not talk.named and turn.reply_to in ("", last.author):
            target = last.author if last.target == turn.author else last.target
        jabs.append(Jab(index, turn.author, target, bool(talk.named or turn.reply_to == target)))
    return jabs


def in_conversation(reader: Reader, message: Message, logits: torch.Tensor, scores: Scores) -> Steps[Scores]:
    """`scores`, corrected for the messages before and after. Those are read only when they could change something."""
    calibration, attack = reader.calibration, scores.ad_hominem
    protests = attack.level is not None and logits[INDEX[PROTESTS]] >= calibration.bar(PROTESTS)
    mild = not attack.flagged(Sensitivity.MEDIUM) and logits[INDEX[PUT_DOWN]] >= calibration.bar(PUT_DOWN)
    if message.history and (protests or mild) and not scores.risks:
        history = message.history[-MAX_HISTORY:]
        turns = [*history, turn_of(message)]
        earlier = [message_at(turns, index) for index in range(len(history))]
        read = torch.cat([(yield from reader.steps(earlier)).own, logits[None]])
        puts_down = (read[:, INDEX[PUT_DOWN]] >= calibration.bar(PUT_DOWN)).tolist()
        jabs = aim(turns, [Conversation(one, reader.lexicon) for one in (*earlier, message)], puts_down)
        if protests and any(jab.target == message.author for jab in jabs):
            return replace(scores, ad_hominem=Detection(min(attack.score, calibration.ad_hominem.calm_score)))
        if mild and (pile := _pile(reader, turns, jabs)):
            skipped = len(message.history) - len(history)
            raised = calibration.at_least_medium(logits.tolist())
            scores = replace(scores, ad_hominem=raised, pile_on=tuple(skipped + index for index in pile))
    if scores.ad_hominem.level and not scores.risks and _taken_as_play(reader, message):
        level = Sensitivity.MEDIUM if scores.ad_hominem.level is Sensitivity.LOW else scores.ad_hominem.level
        return replace(scores, ad_hominem=replace(scores.ad_hominem, level=level), play=True)
    return scores


def _pile(reader: Reader, turns: Sequence[Turn], jabs: Sequence[Jab]) -> list[int]:
    """The earlier put-downs that add up with the last. Those that the target has since laughed off do not."""
    *earlier, last = jabs
    pile = [jab.index for jab in earlier if jab.author != last.target and (jab.target == last.target or not jab.named)]
    if not pile:
        return []
    answers = [index for index in range(pile[0], last.index) if turns[index].author == last.target]
    takes = _takes(reader, [message_at(turns, index) for index in answers])
    laughed = max((index for index, take in zip(answers, takes, strict=True) if take == PLAYS), default=-1)
    protested = any(take == PROTESTS and index > laughed for index, take in zip(answers, takes, strict=True))
    pile = [index for index in pile if index > laughed]
    return pile if pile and len(pile) + 1 + protested >= _PILE else []


def _taken_as_play(reader: Reader, message: Message) -> bool:
    """Only the target can say so. Others laughing along is no sign of play."""
    if not message.after:
        return False
    turns = [*message.history[-MAX_HISTORY:], turn_of(message)]
    start, turns = len(turns), [*turns, *message.after[:MAX_HISTORY]]
    others = [index for index in range(start, len(turns)) if turns[index].author != message.author]
    target = Conversation(message, reader.lexicon).target or (turns[others[0]].author if others else None)
    answers = [index for index in others if turns[index].author == target][:_ANSWERS]
    takes = _takes(reader, [message_at(turns, index) for index in answers])
    return PLAYS in takes and PROTESTS not in takes


def _takes(reader: Reader, answers: Sequence[Message]) -> list[str | None]:
    return [_take(logits, reader.calibration) for logits in reader.reactions(answers)] if answers else []


def _take(logits: torch.Tensor, calibration: Calibration) -> str | None:
    return next((head for head in (PROTESTS, PLAYS) if logits[INDEX[head]] >= calibration.bar(head)), None)
