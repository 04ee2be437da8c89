"""Works through the recorded actions: in order, again after a passing fault, and from where a restart left off."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

import aiohttp
import discord
from discord.utils import utcnow
from sqlalchemy import exists, func, select, update

from bot.outbox.cards import BLOCKED
from bot.outbox.errand import Errand
from bot.outbox.kinds import LOG, MODELS, PUBLIC, Handler, Lane
from bot.rules.states import ActionKind, ActionState
from bot.runtime import metrics
from bot.runtime.errors import Refusal
from bot.runtime.faults import Faults
from bot.store.connection import DatabaseUnavailableError
from bot.store.database import Database
from bot.store.tables import Action, Card, Incident
from engine import EngineError, EngineUnavailableError

PASSING = (discord.DiscordServerError, discord.RateLimited, aiohttp.ClientError, OSError, EngineUnavailableError)
CAUSES = {
    10003: "That channel no longer exists.",
    10007: "That member has left the server.",
    10008: "That message no longer exists.",
    50007: "That member accepts no direct messages from Parley.",
    50083: "That thread is archived.",
    60003: "This server requires two-factor authentication of moderators, so Parley's operator must switch it on.",
    160005: "That thread is locked.",
    200000: BLOCKED,
    240000: BLOCKED,
}
"""By Discord's error code."""
EDITS_A_CARD = exists().where(Card.id == Action.card_id, Card.message_id.is_not(None))
AWAITS_ITS_CARD = exists().where(
    Incident.id == Action.incident_id, Card.id == Incident.card_id, Card.message_id.is_(None)
)
CARDS_CHANNEL = select(Card.channel_id).where(Card.id == Action.card_id).scalar_subquery()
MAX_BACKOFF_SECONDS = 60
PATIENCE = timedelta(days=1)
"""How long anything but a card is retried. A card is retried until it is posted."""

log = logging.getLogger(__name__)


class Route(NamedTuple):
    """Edits rest apart from posts, as the quota on editing old cards must not hold up a new one."""

    channel_id: int
    edits: bool


class Rest(NamedTuple):
    refusals: int
    until: datetime
    action_id: int


class Delivery:
    def __init__(
        self, client: discord.Client, database: Database, faults: Faults, handlers: Mapping[ActionKind, Handler]
    ) -> None:
        self._client, self._database, self._faults, self._handlers = client, database, faults, handlers
        self._workers: dict[tuple[int, Lane], asyncio.Task[None]] = {}
        self._woken: set[tuple[int, Lane]] = set()
        self._closed = False
        self._resting: dict[int, dict[Route, Rest]] = {}
        """By server: how often in a row a log channel, old or new, has been refused, and when to ask again."""

    def queued(self, guild_id: int, actions: Collection[Action]) -> None:
        self.wake(guild_id, {action.kind for action in actions})
        for action in actions:
            if action.kind is not ActionKind.CARD and (wait := (action.due_at - utcnow()).total_seconds()) > 0:
                asyncio.get_running_loop().call_later(wait + 0.01, self.wake, guild_id, [action.kind])

    def wake(self, guild_id: int, kinds: Collection[ActionKind] = tuple(ActionKind)) -> None:
        for lane in (LOG, MODELS, PUBLIC):
            if not self._closed and not lane.isdisjoint(kinds):
                self._woken.add((guild_id, lane))
                if (guild_id, lane) not in self._workers:
                    self._workers[guild_id, lane] = asyncio.create_task(self._work(guild_id, lane))

    async def resume(self) -> None:
        """Pick up every action that is due: those left by a restart, and those waiting for a retry."""
        counts = select(Action.guild_id, Action.kind, func.min(Action.due_at), func.count())
        counts = counts.where(Action.state == ActionState.PENDING).group_by(Action.guild_id, Action.kind)
        async with self._database.sessions() as session:
            rows = [row for row in await session.execute(counts) if self._client.get_guild(row.guild_id)]
        metrics.PENDING.set(sum(count for *_, count in rows))
        for guild_id, kind, due_at, _ in rows:
            if due_at <= utcnow():
                self.wake(guild_id, [kind])

    async def wait(self, guild_id: int, kinds: Collection[ActionKind]) -> None:
        """Return once a server's due actions of these kinds have been attempted."""
        workers = [task for (id_, lane), task in self._workers.items() if id_ == guild_id and lane.intersection(kinds)]
        if workers:
            await asyncio.wait(workers)

    async def drain(self) -> None:
        """Return once nothing is due, which includes the actions that those in hand lead to."""
        while self._workers:
            await asyncio.wait(list(self._workers.values()))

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
                while (guild := self._client.get_guild(guild_id)) and not guild.unavailable:
                    if (found := await self._next(guild_id, lane)) is None:
                        break
                    action, route = found
                    error = await self._attempt(guild, action)
                    if lane is LOG:
                        self._rest(action, route, error)
                    if action.kind is ActionKind.CARD and self._enforces(guild_id):
                        self.wake(guild_id, [ActionKind.ENFORCE])
        except DatabaseUnavailableError as error:
            self._faults.note(guild_id, str(error))
        except Exception:
            log.exception("Delivery in server %d stopped, and will be resumed", guild_id)
        finally:
            del self._workers[guild_id, lane]

    def _enforces(self, guild_id: int) -> bool:
        return (settings := self._database.settings(guild_id)) is not None and settings.enforce.is_on

    async def _next(self, guild_id: int, lane: Lane) -> tuple[Action, Route] | None:
        """The action whose turn it is and, if it is for the log, where it goes."""
        settings = self._database.settings(guild_id)
        channel = func.coalesce(CARDS_CHANNEL, settings.log_channel_id if settings else 0)
        due = [Action.state == ActionState.PENDING, Action.kind.in_(lane), Action.due_at <= utcnow()]
        if lane is PUBLIC:  # Parley sanctions nobody unseen by moderators.
            due.append((Action.kind != ActionKind.ENFORCE) | ~AWAITS_ITS_CARD)
        if lane is LOG:
            due.append(~AWAITS_ITS_CARD)  # A notice links to it.
            for route, rest in self._resting.get(guild_id, {}).items():
                if utcnow() < rest.until:
                    due.append((channel != route.channel_id) | (~EDITS_A_CARD if route.edits else EDITS_A_CARD))
        async with self._database.read(guild_id) as records:
            # Those that keep failing go last, so that they hold up nothing.
            query = records.select(Action, *due).order_by(Action.failures, Action.id)
            row = (await records.session.execute(query.add_columns(channel, EDITS_A_CARD).limit(1))).first()
        return (row[0], Route(row[1], bool(row[2]))) if row else None

    def _rest(self, action: Action, route: Route, error: Exception | None) -> None:
        """However many cards wait, ask Discord once: it blocks an address that earns too many refusals."""
        resting = self._resting.setdefault(action.guild_id, {})
        last = resting.pop(route, None)
        if error is None or _cause(error) == BLOCKED:
            return
        # Parley's own refusal costs no request, and a 400 for the same card again may be that card's fault alone.
        local = isinstance(error, Refusal) or (
            getattr(error, "status", 0) == 400 and last and last.action_id == action.id
        )
        if local or _may_pass(error) or isinstance(error, discord.HTTPException):
            refusals = 1 if local or last is None else last.refusals + 1
            resting[route] = Rest(refusals, _retry_at(refusals, error), action.id)

    async def _attempt(self, guild: discord.Guild, action: Action) -> Exception | None:
        try:
            channel = partial(self._client.get_partial_messageable, guild_id=guild.id)
            await self._handlers[action.kind].carry_out(Errand(action, guild, self._database, channel))
        except DatabaseUnavailableError:
            raise  # No fault of the action's, which stays due.
        except Exception as error:
            await self._failed(action, error)
            return error
        async with self._database.write(guild.id) as records:
            done = update(Action).where(Action.id == action.id).values(state=ActionState.DONE, text=None, error=None)
            await records.session.execute(done)
        metrics.ACTIONS.labels(action.kind, "done").inc()
        metrics.ACTION_SECONDS.labels(action.kind).observe((utcnow() - action.due_at).total_seconds())
        return None

    async def _failed(self, action: Action, error: Exception) -> None:
        handler = self._handlers[action.kind]
        reason = f"could not {handler.purpose}. {_cause(error)}"
        expected = isinstance(error, (Refusal, EngineError, discord.HTTPException, *PASSING))
        if reason != action.error:
            log.warning("Action %d in server %d %s", action.id, action.guild_id, reason, exc_info=not expected)
        self._faults.note(action.guild_id, f"Parley {reason}")
        passing = _may_pass(error) or action.kind in LOG
        async with self._database.write(action.guild_id) as records:
            if (row := await records.find(Action, Action.id == action.id)) is None:
                return
            row.failures, row.error = row.failures + 1, reason
            if row.kind is ActionKind.CARD or (passing and utcnow() - row.created_at < PATIENCE):
                row.due_at = _retry_at(row.failures, error)
            else:
                row.state, row.text = ActionState.FAILED, None
                if row.incident_id and handler.noted:
                    incident = await records.incident(row.incident_id)
                    if handler.undo:
                        await handler.undo(records, incident, row)
                    records.note(incident, None, reason)
        metrics.ACTIONS.labels(row.kind, "failed" if row.state is ActionState.FAILED else "retried").inc()


def _may_pass(error: Exception) -> bool:
    return isinstance(error, PASSING) or getattr(error, "status", None) == 429


def _retry_at(failures: int, error: Exception) -> datetime:
    backoff = min(2 ** min(failures - 1, 10), MAX_BACKOFF_SECONDS)
    return utcnow() + timedelta(seconds=getattr(error, "retry_after", backoff))


def _cause(error: Exception) -> str:
    if isinstance(error, Refusal | EngineError):
        return str(error)
    if isinstance(error, discord.HTTPException) and error.code in CAUSES:
        return CAUSES[error.code]
    if isinstance(error, discord.Forbidden):
        return f"Discord refused (code {error.code}). Check Parley's permissions and the place of its role."
    if isinstance(error, discord.HTTPException):
        return f"Discord answered {error.status} (code {error.code})."
    return "Discord is busy or out of reach." if isinstance(error, PASSING) else "The operator's log has the details."
