"""Works through the recorded actions: in order, again after a passing fault, and from where a restart left off."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Collection
from datetime import timedelta
from typing import TYPE_CHECKING

import aiohttp
import discord
from discord.utils import utcnow
from sqlalchemy import select

from bot.errors import Refusal
from bot.moderation import actions
from bot.states import ActionKind, ActionState
from bot.store.tables import Action
from engine import EngineError, EngineUnavailableError

if TYPE_CHECKING:
    from bot.client import Parley

Lane = frozenset[ActionKind]
# Each server has a worker per lane, so that a slow model or a rate-limited log channel holds up nothing else.
LOG: Lane = frozenset({ActionKind.CARD, ActionKind.NOTICE})
MODELS: Lane = frozenset({ActionKind.EXPLAIN, ActionKind.DRAFT})
PUBLIC: Lane = frozenset(ActionKind) - LOG - MODELS

PASSING = (discord.DiscordServerError, discord.RateLimited, aiohttp.ClientError, OSError, EngineUnavailableError)
MAX_BACKOFF_SECONDS = 60
PATIENCE = timedelta(days=1)
"""How long anything but a card is retried. A card is retried until it is posted."""

log = logging.getLogger(__name__)


class Delivery:
    def __init__(self, bot: Parley) -> None:
        self._bot = bot
        self._workers: dict[tuple[int, Lane], asyncio.Task[None]] = {}
        self._woken: set[tuple[int, Lane]] = set()
        self._closed = False

    def wake(self, guild_id: int, kinds: Collection[ActionKind] = tuple(ActionKind)) -> None:
        for lane in (LOG, MODELS, PUBLIC):
            if not self._closed and not lane.isdisjoint(kinds):
                self._woken.add((guild_id, lane))
                if (guild_id, lane) not in self._workers:
                    self._workers[guild_id, lane] = asyncio.create_task(self._work(guild_id, lane))

    async def resume(self) -> None:
        """Pick up every action that is due: those left by a restart, and those waiting for a retry."""
        due = (Action.state == ActionState.PENDING, Action.due_at <= utcnow())
        async with self._bot.database.sessions() as session:
            rows = await session.execute(select(Action.guild_id, Action.kind).where(*due).distinct())
        for guild_id, kind in rows:
            if self._bot.get_guild(guild_id):
                self.wake(guild_id, [kind])

    async def wait(self, guild_id: int, kinds: Collection[ActionKind]) -> None:
        """Return once a server's due actions of these kinds have been attempted."""
        workers = [task for (id_, lane), task in self._workers.items() if id_ == guild_id and lane.intersection(kinds)]
        if workers:
            await asyncio.wait(workers)

    async def close(self) -> None:
        self._closed = True
        workers = list(self._workers.values())
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self, guild_id: int, lane: Lane) -> None:
        try:
            while (guild_id, lane) in self._woken:
                self._woken.discard((guild_id, lane))
                while (guild := self._bot.get_guild(guild_id)) and not guild.unavailable:
                    if (action := await self._next(guild_id, lane)) is None:
                        break
                    await self._attempt(guild, action)
        except Exception:
            log.exception("Delivery in server %d stopped, and will be resumed", guild_id)
        finally:
            del self._workers[guild_id, lane]

    async def _next(self, guild_id: int, lane: Lane) -> Action | None:
        due = (Action.state == ActionState.PENDING, Action.kind.in_(lane), Action.due_at <= utcnow())
        async with self._bot.database.read(guild_id) as records:
            return await records.session.scalar(records.select(Action, *due).order_by(Action.id).limit(1))

    async def _attempt(self, guild: discord.Guild, action: Action) -> None:
        try:
            await actions.carry_out(self._bot, guild, action)
        except Exception as error:
            await self._failed(action, error)
        else:
            async with self._bot.database.write(guild.id) as records:
                if row := await records.find(Action, Action.id == action.id):
                    row.state, row.text, row.error = ActionState.DONE, None, None

    async def _failed(self, action: Action, error: Exception) -> None:
        reason = f"could not {actions.PURPOSE[action.kind]}. {_cause(error)}"
        expected = isinstance(error, (Refusal, EngineError, discord.HTTPException, *PASSING))
        if reason != action.error:
            log.warning("Action %d in server %d %s", action.id, action.guild_id, reason, exc_info=not expected)
        self._bot.faults.note(action.guild_id, f"Parley {reason}")
        passing = isinstance(error, PASSING) or getattr(error, "status", None) == 429 or action.kind in LOG
        async with self._bot.database.write(action.guild_id) as records:
            if (row := await records.find(Action, Action.id == action.id)) is None:
                return
            row.failures, row.error = row.failures + 1, reason
            if row.kind is ActionKind.CARD or (passing and utcnow() - row.created_at < PATIENCE):
                backoff = min(2 ** min(row.failures - 1, 10), MAX_BACKOFF_SECONDS)
                row.due_at = utcnow() + timedelta(seconds=getattr(error, "retry_after", backoff))
            else:
                row.state, row.text = ActionState.FAILED, None
                await actions.abandon(records, row, reason)


def _cause(error: Exception) -> str:
    if isinstance(error, Refusal | EngineError):
        return str(error)
    if isinstance(error, discord.Forbidden):
        return f"Discord refused (code {error.code}). Check Parley's permissions and the place of its role."
    if isinstance(error, discord.HTTPException):
        return f"Discord answered {error.status} (code {error.code})."
    return "Discord is busy or out of reach." if isinstance(error, PASSING) else "The operator's log has the details."
