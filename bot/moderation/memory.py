"""Each channel's last messages, so that a new one is read in its conversation. They are held in memory only."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import discord
from discord.utils import utcnow

from bot.guild.authors import speaker_of, writer_of
from bot.guild.messages import text_of
from bot.rules.context import Line
from engine import MAX_HISTORY, Message, Turn

LIFE = timedelta(minutes=10)
_TURN_CHARACTERS, _SHOWN = 500, 3
_KEPT = 2 * MAX_HISTORY
"""Enough that an edit, or a report, of a recent message finds the talk before it."""


@dataclass
class Said:
    message_id: int
    turn: Turn
    author_id: int
    name: str
    at: datetime = field(default_factory=utcnow)
    flagged: bool = False
    unfit_to_show: bool = False
    pile_id: int | None = None
    """The message whose incident stands for the pile-on that this one is part of."""
    attack: Message | None = None
    """What the engine was asked, if that made a clear attack which the next messages could yet show to be play."""
    answers_read: int = 0

    @classmethod
    def of(cls, message: discord.Message) -> "Said":
        return cls(message.id, _turn(message), writer_of(message).id, writer_of(message).display_name)

    @property
    def line(self) -> Line:
        return Line(message_id=self.message_id, author_id=self.author_id, name=self.name, text=self.turn.text)


@dataclass(frozen=True)
class Heard:
    """A message, and those before it when it arrived."""

    said: Said
    before: Sequence[Said] = ()

    @property
    def history(self) -> tuple[Turn, ...]:
        return tuple(one.turn for one in self.before)

    def lines(self, pile: Sequence[int] = ()) -> list[Line]:
        """What a card shows: the last few, or from the message that set off a `pile`."""
        shown = self.before[max(min([len(self.before) - _SHOWN, *(place - 1 for place in pile)]), 0) :]
        return [one.line for one in shown if one.turn.text.strip() and not one.unfit_to_show]

    @property
    def may_be_retort(self) -> bool:
        """Whether its author, who had done no wrong, was in the talk when another's message there was flagged."""
        own = [at for at, one in enumerate(self.before) if one.turn.author == self.said.turn.author]
        others = [one for one in self.before[own[0] if own else len(self.before) :] if one.flagged]
        return bool(others) and others[0].turn.author != self.said.turn.author

    def opens_pile(self, places: Sequence[int]) -> bool:
        """Add it to a pile-on of these `places` in its history. False if another message already stands for that."""
        pile = [*(self.before[place] for place in places), self.said]
        pile_id = next((one.pile_id for one in pile if one.pile_id), self.said.message_id)
        for one in pile:
            one.pile_id = pile_id
        return pile_id == self.said.message_id


class Memory:
    def __init__(self) -> None:
        self._channels: dict[tuple[int, int], deque[Said]] = {}

    def hear(self, message: discord.Message) -> Heard:
        channel = self._channels.setdefault(_place(message), deque(maxlen=_KEPT))
        if all(one.message_id != message.id for one in channel):  # Discord may repeat an event.
            channel.append(Said.of(message))
        return self.recall(message)

    def recall(self, message: discord.Message) -> Heard:
        """With no history if the message is not held. If it is, its text is brought up to date."""
        held = self.channel(message)
        for index, said in enumerate(held):
            if said.message_id == message.id:
                said.turn = replace(said.turn, text=_turn(message).text)
                return Heard(said, held[:index][-MAX_HISTORY:])
        return Heard(Said.of(message))

    def channel(self, message: discord.Message) -> list[Said]:
        oldest = utcnow() - LIFE
        return [said for said in self._channels.get(_place(message), ()) if said.at > oldest]

    def forget(self, guild_id: int | None, unwanted: Callable[[Said], bool]) -> None:
        """In one server, or with None in all."""
        for place in [place for place in self._channels if guild_id in (None, place[0])]:
            kept = self._channels[place] = deque((one for one in self._channels[place] if not unwanted(one)), _KEPT)
            if not kept:
                del self._channels[place]

    async def expire(self) -> None:
        oldest = utcnow() - LIFE
        self.forget(None, lambda said: said.at <= oldest)


def _place(message: discord.Message) -> tuple[int, int]:
    return message.guild.id if message.guild else 0, message.channel.id


def _turn(message: discord.Message) -> Turn:
    post = message.reference and (message.reference.resolved or message.reference.cached_message)
    answered = speaker_of(post) if isinstance(post, discord.Message) else ""
    names = dict.fromkeys((writer_of(message).display_name, writer_of(message).name))
    return Turn(speaker_of(message), text_of(message)[:_TURN_CHARACTERS], " ".join(names), answered)
