"""Where a server's past messages can be read, and what they lack when they come over REST."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import discord
from discord.abc import GuildChannel
from discord.utils import time_snowflake

from bot.guild import access
from bot.guild.authors import source_of
from bot.guild.messages import lineage
from bot.rules.settings import GuildSettings
from bot.rules.states import Source

Place = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


def is_checked(message: discord.Message, settings: GuildSettings) -> bool:
    source = source_of(message)
    return source is not None and (source is not Source.WEBHOOK or settings.webhooks)


def may_read(member: discord.Member, place: GuildChannel | discord.Thread) -> bool:
    """Its history, that is."""
    home = place.parent if isinstance(place, discord.Thread) else place
    if home is None or access.lacking(home.permissions_for(member), "read_message_history"):
        return False
    private = isinstance(place, discord.Thread) and place.is_private()
    # Parley is told of a private thread only if it may read that.
    return access.can_read(member, access.Channel(place.id, home.id, private and member != member.guild.me))


async def places(
    guild: discord.Guild,
    settings: GuildSettings,
    since: datetime,
    archives_of: Callable[[GuildChannel], bool] = lambda _: True,
) -> list[Place]:
    """The checked channels and threads that may have had a message `since`. Each archive costs a request."""

    def checked(place: GuildChannel | discord.Thread) -> bool:
        line = lineage(guild, place.id, getattr(place, "parent_id", None))
        private_log = settings.log_channel_id in line and access.is_private(guild, settings.log_channel_id)
        return not (private_log or settings.rules(line).exempt)

    threads = {thread.id: thread for thread in guild.threads}
    homes: list[discord.TextChannel | discord.ForumChannel] = [*guild.text_channels, *guild.forums]
    for home in homes:
        if archives_of(home) and checked(home) and may_read(guild.me, home):
            threads |= {thread.id: thread for thread in await _archived(home, since)}
    found: list[Place] = [*guild.text_channels, *guild.voice_channels, *guild.stage_channels, *threads.values()]
    first = time_snowflake(since)
    return [one for one in found if (one.last_message_id or first) >= first and checked(one) and not _unseen(one)]


def _unseen(place: Place) -> bool:
    return not isinstance(place, discord.Thread) and not place.permissions_for(place.guild.me).view_channel


async def _archived(home: discord.TextChannel | discord.ForumChannel, since: datetime) -> list[discord.Thread]:
    archives, found = [home.archived_threads(limit=None)], []
    if isinstance(home, discord.TextChannel) and home.permissions_for(home.guild.me).manage_threads:
        archives.append(home.archived_threads(limit=None, private=True))
    for archive in archives:
        with suppress(discord.Forbidden, discord.NotFound):
            async for thread in archive:
                if thread.archive_timestamp < since:
                    break
                found.append(thread)
    return found


class Roles:
    """Looks each author up once, and only where a role can exempt them."""

    def __init__(self) -> None:
        self._members: dict[int, discord.Member | None] = {}

    async def fill_in(self, message: discord.Message, settings: GuildSettings) -> None:
        author = message.author
        if not (settings.exempt_roles and message.guild) or author.bot or isinstance(author, discord.Member):
            return
        if author.id not in self._members:
            try:
                self._members[author.id] = await message.guild.fetch_member(author.id)
            except discord.NotFound:  # Whoever has left has no roles.
                self._members[author.id] = None
        message.author = self._members[author.id] or author
