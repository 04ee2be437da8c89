"""Reads on from each channel's cursor: after a start, a lost connection, or a flood in which messages were shed."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import aiohttp
import discord
from discord.utils import snowflake_time, time_snowflake, utcnow

from bot.guild import history
from bot.guild.history import Place, Roles
from bot.moderation.intake import Intake
from bot.moderation.memory import Heard, Memory
from bot.moderation.pipeline import Pipeline
from bot.rules import policy
from bot.rules.settings import GuildSettings
from bot.runtime.faults import Faults
from bot.store.connection import DatabaseUnavailableError
from bot.store.tables import Cursor

BOUND = timedelta(days=1)
"""How far back it reads."""
_LEAD_IN = timedelta(minutes=2)
"""Read again before a cursor, for the conversation."""
_SHORTEST_ARCHIVING = timedelta(hours=1)

log = logging.getLogger(__name__)


async def _judge(pipeline: Pipeline, message: discord.Message, heard: Heard, settings: GuildSettings) -> None:
    late = policy.is_late(message.created_at, utcnow())
    await pipeline.posted(message, heard, settings, chats=not late, late=late, missed=True)


@dataclass
class Tally:
    messages: int = 0
    at: datetime | None = None


class CatchUp:
    def __init__(self, pipeline: Pipeline, intake: Intake, faults: Faults) -> None:
        self._pipeline, self._database, self._intake, self._faults = pipeline, pipeline.database, intake, faults
        self._cursors = intake.cursors
        self._task: asyncio.Task[None] | None = None
        self._sessions: dict[int, int] = {}
        self.tallies: dict[int, Tally] = {}
        """By server: what was missed and has been read since this process began."""

    def lost(self, guild_ids: Iterable[int]) -> None:
        """A new session replays nothing, so no cursor of these may move until they have been read."""
        for guild_id in guild_ids:
            self._cursors.whole.discard(guild_id)
            self._sessions[guild_id] = self._sessions.get(guild_id, 0) + 1

    def start(self, guilds: Iterable[discord.Guild]) -> None:
        """One channel at a time, in the background. Whatever fails is tried again by the next call."""
        behind = [one for one in guilds if self._database.settings(one.id) and self._cursors.is_behind(one.id)]
        if behind and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._run(behind))

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self, guilds: Iterable[discord.Guild]) -> None:
        for guild in guilds:
            try:
                if (settings := self._database.settings(guild.id)) and not guild.unavailable:
                    await self._read_server(guild, settings)
            except (discord.HTTPException, discord.RateLimited, aiohttp.ClientError, OSError, DatabaseUnavailableError):
                self._faults.note(guild.id, "Parley could not yet read all that it missed, and will try again.")
            except Exception:
                log.exception("Catching up in server %d failed", guild.id)

    async def _read_server(self, guild: discord.Guild, settings: GuildSettings) -> None:
        session, tracks, now = self._sessions.get(guild.id), self._cursors.tracks[guild.id], utcnow()
        async with self._database.read(guild.id) as records:
            since = max((await records.guild()).watched_since or now, now - BOUND)
            stored = {one.channel_id: one.message_id for one in await records.all(records.select(Cursor))}
        whole, floor = guild.id in self._cursors.whole, time_snowflake(since)
        last_heard = snowflake_time(max([floor, *stored.values()]))
        archives = not whole and now - last_heard > _SHORTEST_ARCHIVING
        gaps = {id_: track.gaps for id_, track in tracks.items()}
        for place in await history.places(guild, settings, since, lambda _: archives):
            cursor = max(stored.get(place.id, 0), floor, tracks[place.id].read_to if place.id in tracks else 0)
            if (not whole or gaps.get(place.id)) and (place.last_message_id or cursor + 1) > cursor:
                await self._read(place, cursor)
            if not whole and isinstance(place, discord.Thread) and place.id > time_snowflake(last_heard):
                await self._intake.thread_missed(place)
        for id_, count in gaps.items():
            tracks[id_].gaps -= count
        if self._sessions.get(guild.id) == session:
            self._cursors.whole.add(guild.id)

    async def _read(self, place: Place, cursor: int) -> None:
        guild, pipeline, roles = place.guild, replace(self._pipeline, memory=Memory()), Roles()
        if not history.may_read(guild.me, place):
            self._faults.note(
                guild.id, f"Without Read Message History in {place.mention}, Parley cannot catch up there."
            )
            return
        with suppress(discord.Forbidden, discord.NotFound):  # It has just been closed to Parley, or deleted.
            async for message in place.history(limit=None, after=snowflake_time(cursor) - _LEAD_IN):
                if (settings := self._database.settings(guild.id)) is None:
                    return
                track = self._cursors.tracks[guild.id][place.id]
                if history.is_checked(message, settings):
                    heard = pipeline.hear(message, settings)
                    if message.id > cursor and message.id not in track.judged and message.id not in track.waiting:
                        await roles.fill_in(message, settings)
                        await self._intake.missed(guild.id, partial(_judge, pipeline, message, heard))
                        tally = self.tallies.setdefault(guild.id, Tally())
                        tally.messages, tally.at = tally.messages + 1, utcnow()
                track = self._cursors.tracks[guild.id][place.id]
                track.read_to = max(track.read_to, message.id)
