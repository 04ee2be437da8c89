"""Admits message events to the pipeline: in order for each message, fairly between servers, and within bounds."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import aiohttp
import discord
from discord.utils import utcnow

from bot.guild.history import is_checked
from bot.moderation.cursors import Cursors
from bot.moderation.pipeline import Pipeline
from bot.rules import policy
from bot.rules.settings import GuildSettings
from bot.rules.states import ActionKind
from bot.runtime import metrics
from bot.runtime.faults import Faults
from bot.store.connection import DatabaseUnavailableError
from bot.store.database import Database
from bot.views.text import counted
from engine import EngineError, EngineUnavailableError

Step = Callable[[GuildSettings], Awaitable[None]]

AT_ONCE = 64
"""A server's messages with the engine at one time, which is all that another server's can queue behind."""
SERVER_LIMIT = 2000
TOTAL_LIMIT = 20_000
RESERVE = 10
"""What each server may still have waiting once the process holds `TOTAL_LIMIT`."""
BACKLOG = 8
"""With more live messages waiting than this, the catch-up and an audit stand back."""
RETRY_SECONDS = (1, 2, 5, *[10] * 360)
"""The pauses while the engine or the database is away: about an hour in all."""
FAILING_AFTER = 3
"""Messages in a row that could not be judged."""

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, pipeline: Pipeline, database: Database, faults: Faults) -> None:
        self._pipeline, self._database, self._faults = pipeline, database, faults
        self._open = True
        self.cursors = Cursors()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._waiting: Counter[int] = Counter()
        self._missed: Counter[int] = Counter()
        self._failed_in_a_row = 0
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._shares: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()
        self.stalled: set[Step] = set()
        """What is waiting for the engine or the database to come back."""

    @property
    def failing(self) -> bool:
        return self._failed_in_a_row >= FAILING_AFTER

    def waiting(self, guild_id: int) -> int:
        """How many of a server's messages are yet to be judged."""
        return self._waiting[guild_id]

    async def posted(self, message: discord.Message) -> None:
        if not (message.guild and self._open and (now := self._database.settings(message.guild.id))):
            return
        track = self.cursors.tracks[message.guild.id][message.channel.id]
        if not is_checked(message, now):
            track.judged.add(message.id)
            return
        if self._is_full(message.guild.id):
            self._faults.note(message.guild.id, "Too many messages were waiting, so Parley reads some of them late.")
            metrics.MESSAGES.labels("shed").inc()
            track.gaps += 1
            return
        arrived, heard = utcnow(), self._pipeline.hear(message, now)

        async def judge(settings: GuildSettings) -> None:
            late = policy.is_late(arrived, utcnow())
            await self._pipeline.posted(message, heard, settings, chats=not late, late=late)

        track.waiting.add(message.id)  # If this is cancelled it stays there, and holds the cursor back.
        await self._admit(message, judge)
        track.waiting.discard(message.id)
        self.cursors.tracks[message.guild.id][message.channel.id].judged.add(message.id)

    async def missed(self, guild_id: int, judge: Step) -> None:
        """Judge a message for the catch-up, behind the live ones."""
        await self.lull()
        self._count(guild_id, "caught_up" if await self._persist(guild_id, judge) else "failed")

    async def thread_missed(self, thread: discord.Thread) -> None:
        if not isinstance(thread.parent, discord.ForumChannel):
            await self._persist(thread.guild.id, partial(self._pipeline.named, thread, missed=True))

    async def lull(self) -> None:
        """Return once live messages have no backlog."""
        while len(self._tasks) > BACKLOG:
            await asyncio.wait(self._tasks.copy())

    def _is_full(self, guild_id: int) -> bool:
        return self._waiting[guild_id] >= (SERVER_LIMIT if len(self._tasks) < TOTAL_LIMIT else RESERVE)

    async def edited(self, message: discord.Message, before: discord.Message | None) -> None:
        if (settings := self._database.settings(message.guild.id if message.guild else None)) and is_checked(
            message, settings
        ):
            await self._admit(message, partial(self._pipeline.edited, message, before))

    async def named(self, before: discord.Thread | None, after: discord.Thread) -> None:
        """A forum post's title is judged with its first message, so a new title is an edit of that message."""
        if (before and before.name == after.name) or self._database.settings(after.guild.id) is None:
            return
        if not isinstance(after.parent, discord.ForumChannel):
            await self._admit(after, partial(self._pipeline.named, after))
            return
        with suppress(discord.HTTPException, discord.RateLimited, OSError):  # The first message may be gone.
            message = await after.fetch_message(after.id)
            earlier = copy(message)
            earlier.channel = before or copy(after)
            earlier.channel.name = before.name if before else ""
            await self.edited(message, earlier)

    async def deleted(self, guild_id: int | None, message_ids: Collection[int]) -> None:
        """Never shed: a deletion holds only ids, and may have a reply to retract."""
        task = asyncio.current_task()
        if not (guild_id and task and self._database.settings(guild_id)):
            return
        self._tasks.add(task)
        try:
            for message_id in message_ids:
                if lock := self._turns.get(message_id):
                    async with lock:  # Its incident may be about to exist.
                        pass
            await self._persist(guild_id, lambda _: self._pipeline.deleted(guild_id, message_ids))
        finally:
            self._tasks.remove(task)

    async def report_missed(self) -> None:
        """Tell each log channel how many of its server's messages went unchecked since the last report."""
        for guild_id, count in list(self._missed.items()):
            log.warning("%s in server %d went unchecked", counted(count, "message"), guild_id)
            async with self._database.write(guild_id) as records:
                if records.saved_settings:
                    text = f"Parley could not check {counted(count, 'message')} just now. `/status` says why."
                    records.queue(ActionKind.NOTICE, text=text)
            self._missed -= Counter({guild_id: count})

    async def drain(self) -> None:
        """Admit nothing more, and return once every admitted message has been judged."""
        self._open = False
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.drain()

    async def _admit(self, message: discord.Message | discord.Thread, judge: Step) -> None:
        guild_id, task = message.guild.id if message.guild else 0, asyncio.current_task()
        if not (self._open and task and self._database.settings(guild_id)):
            return
        if self._is_full(guild_id):
            self._faults.note(guild_id, "Too many messages were waiting, so an edit went unchecked.")
            self._count(guild_id, "shed")
            return
        turn = self._turns.setdefault(message.id, asyncio.Lock())
        share = self._shares.setdefault(guild_id, asyncio.Semaphore(AT_ONCE))
        self._tasks.add(task)
        self._waiting[guild_id] += 1
        judged = False
        try:
            with metrics.WAITING.track_inprogress(), metrics.JUDGE_SECONDS.time():
                async with turn, share:
                    judged = await self._persist(guild_id, judge)
        finally:
            self._tasks.remove(task)
            self._waiting[guild_id] -= 1
            self._failed_in_a_row = 0 if judged else self._failed_in_a_row + 1
        self._count(guild_id, "judged" if judged else "failed")

    async def _persist(self, guild_id: int, step: Step) -> bool:
        """Run a step of the pipeline, again while it meets a fault that may pass. False if it never succeeds."""
        try:
            for pause in RETRY_SECONDS:
                try:
                    if settings := self._database.settings(guild_id):
                        await step(settings)
                    return True
                except DatabaseUnavailableError as error:
                    self._faults.note(guild_id, str(error))
                except EngineError as error:
                    passing = isinstance(error, EngineUnavailableError)
                    if not (passing and self.stalled):  # One line for an outage, not one for each message.
                        log.warning("The engine failed on a message in server %d: %s", guild_id, error)
                    self._faults.note(guild_id, f"The models failed on a message: {error}")
                    if not passing:
                        break
                except (discord.RateLimited, aiohttp.ClientError, OSError):
                    self._faults.note(guild_id, "Discord was busy or out of reach, so a message had to wait.")
                except Exception:
                    log.exception("A message in server %d could not be judged", guild_id)
                    self._faults.note(guild_id, "A message could not be judged. The operator's log says more.")
                    break
                self.stalled.add(step)
                await asyncio.sleep(pause)
            return False
        finally:
            self.stalled.discard(step)

    def _count(self, guild_id: int, outcome: str) -> None:
        metrics.MESSAGES.labels(outcome).inc()
        if outcome in ("shed", "failed"):
            self._missed[guild_id] += 1
