"""Posts a message exactly once, however often the attempt is interrupted."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import discord
from discord.utils import utcnow
from sqlalchemy import update

from bot.store.database import Database
from bot.store.tables import Action, Card

NONCE_LIFE = timedelta(minutes=1)
"""Discord promises "a few minutes"."""
CLOCK_SKEW = timedelta(minutes=1)
LONGEST_ATTEMPT = timedelta(minutes=10)
"""Covers a nonce's life, discord.py's own retries and a request that hangs."""

Channel = discord.PartialMessageable | discord.DMChannel
Matcher = Callable[[discord.Message], bool]


async def find_posted(channel: Channel, row: Action | Card, matches: Matcher) -> int | None:
    """The id of the message that an interrupted attempt left in the channel, if it left one."""
    me = channel.me if isinstance(channel, discord.DMChannel) else channel.guild and channel.guild.me
    if row.attempted_at is None or me is None:
        return None
    start, end = row.attempted_at - CLOCK_SKEW, row.attempted_at + LONGEST_ATTEMPT
    with suppress(discord.NotFound):  # A deleted channel took the message with it.
        async for message in channel.history(after=start, before=end, limit=None):
            if message.author.id == me.id and matches(message):
                return message.id
    return None


async def post_once(database: Database, channel: Channel, row: Action | Card, matches: Matcher, **message: Any) -> int:
    """Post a row's message, or find the one already posted, and return its id."""
    if row.attempted_at is None or utcnow() - row.attempted_at > NONCE_LIFE:
        if found := await find_posted(channel, row, matches):
            return found
        async with database.write(row.guild_id) as records:
            table = type(row)
            await records.session.execute(update(table).where(table.id == row.id).values(attempted_at=utcnow()))
    return (await channel.send(nonce=row.nonce, **message)).id


def answering(message_id: int) -> Matcher:
    """A warning answers the same message, and is the only one of Parley's to begin with a mention."""

    def matches(message: discord.Message) -> bool:
        answers = message.reference is not None and message.reference.message_id == message_id
        return answers and not message.content.startswith("<@")

    return matches


async def answer_once(
    database: Database,
    channel: discord.PartialMessageable,
    action: Action,
    message_id: int,
    text: str,
    view: discord.ui.View | None = None,
) -> int | None:
    """Reply to a message. None if it was deleted before any attempt got through."""
    message = {"content": text, "reference": channel.get_partial_message(message_id), "view": view}
    quietly = {"mention_author": False, "suppress_embeds": True}
    try:
        return await post_once(database, channel, action, answering(message_id), **message, **quietly)
    except discord.HTTPException as error:
        if error.code == 10008 or (error.code == 50035 and "message_reference" in error.text):
            return await find_posted(channel, action, answering(message_id))
        raise
