"""Each channel's last messages, so that a new one is read in its conversation. They are held in memory only."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import discord
from discord.utils import utcnow

from bot.guild.messages import text_of
from engine import MAX_HISTORY, Message, Turn

LIFE = timedelta(minutes=10)
_TURN_CHARACTERS = 500
_KEPT = 2 * MAX_HISTORY
"""Enough that an edit, or a report, of a recent message finds the talk before it."""


@dataclass
class Said:
    message_id: int
    turn: Turn
    at: datetime = field(default_factory=utcnow)
    pile_id: int | None = None
    """The message whose incident stands for the pile-on that this one is part of."""
    attack: Message | None = None
    """What the engine was asked, if that made a clear attack which the next messages could yet show to be play."""
    answers_read: int = 0


@dataclass(frozen=True)
class Heard:
    """A message, and those before it when it arrived."""

    said: Said
    before: Sequence[Said] = ()

    @property
    def history(self) -> tuple[Turn, ...]:
        return tuple(one.turn for one in self.before)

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
            channel.append(Said(message.id, _turn(message)))
        return self.recall(message)

    def recall(self, message: discord.Message) -> Heard:
        """With no history if the message is not held. If it is, its text is brought up to date."""
        held = self.channel(message)
        for index, said in enumerate(held):
            if said.message_id == message.id:
                said.turn = replace(said.turn, text=_turn(message).text)
                return Heard(said, held[:index][-MAX_HISTORY:])
        return Heard(Said(message.id, _turn(message)))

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
    answered = str(post.author.id) if isinstance(post, discord.Message) else ""
    names = dict.fromkeys((message.author.display_name, message.author.name))
    return Turn(str(message.author.id), text_of(message)[:_TURN_CHARACTERS], " ".join(names), answered)
