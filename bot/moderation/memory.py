"""Each channel's last messages, so that a new one is read in its conversation. They are held in memory only."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import takewhile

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
    at: datetime
    addressees: frozenset[str] = frozenset()
    flagged: bool = False
    unfit_to_show: bool = False
    pile_id: int | None = None
    """The message whose incident stands for the pile-on that this one is part of."""
    attack: Message | None = None
    """What the engine was asked, if that made a clear attack which the next messages could yet show to be play."""
    answers_read: int = 0

    @classmethod
    def of(cls, message: discord.Message) -> "Said":
        turn, writer = _turn(message), writer_of(message)
        addressees = frozenset([turn.reply_to, *map(str, message.raw_mentions)])
        return cls(message.id, turn, writer.id, writer.display_name, message.created_at, addressees)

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

    def _provocations(self) -> list[int]:
        """The places of others' flagged messages, up to its author's own first."""
        flagged = [at for at, one in enumerate(self.before) if one.flagged]
        return list(takewhile(lambda at: self.before[at].turn.author != self.said.turn.author, flagged))

    @property
    def answers_abuse(self) -> bool:
        """Whether a reply or a mention, either way, ties it to a flagged message that its author did not start."""
        others = [self.before[at] for at in self._provocations()]
        return any(self.said.turn.author in one.addressees or one.turn.author in self.said.addressees for one in others)

    @property
    def may_be_retort(self) -> bool:
        """Whether its author was in the talk when such a message came, and so may have been its target."""
        speakers = [one.turn.author for one in self.before]
        return any(self.said.turn.author in speakers[:at] for at in self._provocations())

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
        oldest = message.created_at - LIFE
        return [said for said in self._channels.get(_place(message), ()) if said.at > oldest]

    def forget(self, guild_id: int | None, unwanted: Callable[[Said], bool]) -> None:
        """In one server, or with None in all."""
        for place in [place for place in self._channels if guild_id in (None, place[0])]:
            kept = self._channels[place] = deque((one for one in self._channels[place] if not unwanted(one)), _KEPT)
            if not kept:
                del self._channels[place]

    def deleted(self, guild_id: int, message_ids: Collection[int]) -> None:
        """Of a flagged message the fact stays, without the text, so that an answer to it is known to be provoked."""

        def unwanted(said: Said) -> bool:
            if said.message_id in message_ids:
                said.turn, said.attack = replace(said.turn, text=""), None
            return said.message_id in message_ids and not said.flagged

        self.forget(guild_id, unwanted)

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
