"""Admits message events to the pipeline, keeping each message's events in order."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import discord

from bot.moderation import pipeline
from bot.moderation.context import is_from_member
from engine import EngineError

if TYPE_CHECKING:
    from bot.client import Parley

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, bot: Parley) -> None:
        self._bot = bot
        self._waiting: Counter[int] = Counter()
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def waiting(self, guild_id: int) -> int:
        """How many of a server's messages are yet to be judged."""
        return self._waiting[guild_id]

    async def posted(self, message: discord.Message) -> None:
        if message.guild and is_from_member(message) and (settings := self._bot.database.settings(message.guild.id)):
            async with self._turn(message.guild.id, message.id):
                await pipeline.posted(self._bot, message, settings)

    async def edited(self, message: discord.Message, before: discord.Message | None) -> None:
        if message.guild and is_from_member(message) and (settings := self._bot.database.settings(message.guild.id)):
            async with self._turn(message.guild.id, message.id):
                await pipeline.edited(self._bot, message, before, settings)

    async def deleted(self, guild_id: int | None, message_ids: Collection[int]) -> None:
        if guild_id is None or self._bot.database.settings(guild_id) is None:
            return
        for message_id in message_ids:
            if lock := self._turns.get(message_id):
                async with lock:  # Its incident may be about to exist.
                    pass
        await pipeline.deleted(self._bot, guild_id, message_ids)

    @asynccontextmanager
    async def _turn(self, guild_id: int, message_id: int) -> AsyncIterator[None]:
        lock = self._turns.setdefault(message_id, asyncio.Lock())
        self._waiting[guild_id] += 1
        try:
            async with lock:
                yield
        except EngineError as error:
            log.warning("The engine failed on message %d: %s", message_id, error)
            self._bot.faults.note(guild_id, f"The models failed on a message: {error}")
        finally:
            self._waiting[guild_id] -= 1
