"""Posts a message exactly once, however often the attempt is interrupted."""

from collections.abc import Callable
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
SEARCH_DEPTH = 500

Matcher = Callable[[discord.Message], bool]


async def find_posted(channel: discord.PartialMessageable, row: Action | Card, matches: Matcher) -> int | None:
    """The id of the message that an interrupted attempt left in the channel, if it left one."""
    if row.attempted_at is None or channel.guild is None:
        return None
    async for message in channel.history(after=row.attempted_at - CLOCK_SKEW, limit=SEARCH_DEPTH):
        if message.author.id == channel.guild.me.id and matches(message):
            return message.id
    return None


async def post_once(
    database: Database, channel: discord.PartialMessageable, row: Action | Card, matches: Matcher, **message: Any
) -> int:
    """Post a row's message, or find the one already posted, and return its id."""
    if row.attempted_at is None:
        async with database.write(row.guild_id) as records:
            table = type(row)
            await records.session.execute(update(table).where(table.id == row.id).values(attempted_at=utcnow()))
    elif utcnow() - row.attempted_at > NONCE_LIFE and (found := await find_posted(channel, row, matches)):
        return found
    return (await channel.send(nonce=row.nonce, **message)).id
