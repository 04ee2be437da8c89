"""Puts a file's rows in their conversation, as the bot would have met them."""

import re
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from dateutil import parser

from engine.records.record import Record
from engine.types import MAX_HISTORY, Message, Turn

_LIFE, _TURN_CHARACTERS = timedelta(minutes=10), 500
_ANSWERABLE, _CHANNELS = 2000, 500
"""How many recent messages a reply is looked up among, and how many channels' talk is held."""
_WRITTEN = ("", "default", "reply", "0", "19")
_DEFAULTS = (datetime(2001, 1, 1), datetime(2002, 2, 2))
_SIDE_BY_SIDE = re.compile(r"\s*\d{1,2}([./-])\d{1,2}\1")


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


def in_conversation(records: Iterable[Record]) -> Iterator[FileMessage]:
    """A row with an author and a time, and no `history` of its own, gets the last rows of its channel as that."""
    talks: OrderedDict[str, deque[tuple[datetime, Turn]]] = OrderedDict()
    answerable: OrderedDict[str, Turn] = OrderedDict()
    for row, record in enumerate(records, 1):
        fields, message, at = record.fields, record.message, _time(record.fields.get("timestamp"))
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


def _time(value: Any) -> datetime | None:
    """In UTC. None also for a date such as 03/04/2026, whose day and month could be either way round."""
    if not (text := "" if value is None else str(value).strip()[:100]):
        return None
    try:
        found = datetime.fromisoformat(text)
    except ValueError:
        try:
            # A part that the text lacks would come from `default`, and so differ between the two readings.
            found = parser.parse(text, default=_DEFAULTS[0], ignoretz=True)
            if found != parser.parse(
                text, default=_DEFAULTS[1], ignoretz=True, dayfirst=bool(_SIDE_BY_SIDE.match(text))
            ):
                return None
        except (ValueError, OverflowError):
            return None
    if not 2000 <= found.year <= 2200:
        return None
    return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
