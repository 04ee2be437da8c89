"""Puts a file's rows in their conversation, as the bot would have met them."""

import re
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from engine.records.record import Record
from engine.records.times import read_time
from engine.types import MAX_HISTORY, Message, Turn

_LIFE, _TURN_CHARACTERS = timedelta(minutes=10), 500
_ANSWERABLE, _CHANNELS = 2000, 500
"""How many recent messages a reply is looked up among, and how many channels' talk is held."""
_WRITTEN = ("", "default", "reply", "0", "19")


@dataclass(frozen=True)
class FileMessage:
    message: Message
    row: int
    """From 1, counting messages alone."""
    at: datetime | None = None
    channel: str = ""
    link: str = ""
    """To the message in Discord, if the file says where that is."""
    by_member: bool = True
    """False for what an export marks as a bot's or as Discord's own."""


def in_conversation(records: Iterable[Record], day_first: bool | None) -> Iterator[FileMessage]:
    """A row with an author and a time, and no `history` of its own, gets the last rows of its channel as that."""
    talks: OrderedDict[str, deque[tuple[datetime, Turn]]] = OrderedDict()
    answerable: OrderedDict[str, Turn] = OrderedDict()
    for row, record in enumerate(records, 1):
        fields, message, at = record.fields, record.message, read_time(record.time, day_first)
        channel, bot = _part(fields.get("channel"), "name"), _part(fields.get("author"), "isBot", plain=False) == "True"
        by_member = not bot and (str(fields.get("type") or "").lower() in _WRITTEN or "guild" not in fields)
        if post := answerable.get(_part(fields.get("reference"), "messageId")):
            message = replace(message, post=message.post or post.text, post_author=post.author)
        turn = Turn(message.author, message.text[:_TURN_CHARACTERS], reply_to=message.post_author)
        if at and message.author and "history" not in fields:
            talk = talks[channel] = talks.pop(channel, deque(maxlen=MAX_HISTORY))
            message = replace(message, history=tuple(one for when, one in talk if timedelta(0) <= at - when < _LIFE))
            talk.extend([(at, turn)] * by_member)
        if id_ := _part(fields.get("id"), "id"):
            answerable[id_] = turn
        for held, most in ((talks, _CHANNELS), (answerable, _ANSWERABLE)):
            if len(held) > most:
                held.popitem(last=False)
        ids = "/".join([_part(fields.get("guild"), "id"), _part(fields.get("channel"), "id"), id_])
        link = f"https://discord.com/channels/{ids}" if re.fullmatch(r"\d+/\d+/\d+", ids, re.ASCII) else ""
        yield FileMessage(message, row, at, channel, link, by_member)


def _part(value: Any, name: str, plain: bool = True) -> str:
    """A field of an object or, if it may be `plain`, the value itself."""
    value = value.get(name) if isinstance(value, dict) else value if plain else None
    return "" if value is None else str(value)[:100]
