"""Reads a server's recent history for an audit, the newest first, so that whatever is read is a whole stretch."""

import heapq
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import discord
from discord.utils import time_snowflake

from bot.audit.auditor import Auditor, Entry
from bot.guild.history import Place, Roles, is_checked
from bot.guild.messages import build_context
from bot.moderation.asking import question
from bot.moderation.memory import Memory
from bot.rules import policy
from engine import MAX_HISTORY

_PAGE = 100


@dataclass(order=True)
class _Reading:
    """One channel, read back to `frontier`. The oldest messages of a page wait for those before them."""

    rank: int
    place: Place = field(compare=False)
    frontier: int = field(compare=False)
    held: list[discord.Message] = field(compare=False, default_factory=list)


@dataclass(frozen=True)
class Outcome:
    since: datetime
    """From when on all was read."""
    unread: list[Place]


async def read_back(
    auditor: Auditor,
    places: Sequence[Place],
    since: datetime,
    now: datetime,
    go_on: Callable[[datetime], Awaitable[bool]],
) -> Outcome:
    """`go_on` is asked before each page, and told how far back all has been read."""
    start, end, roles, unread = time_snowflake(since), time_snowflake(now, high=True), Roles(), list[Place]()
    heap = [_Reading(-min(place.last_message_id or end, end), place, end) for place in places]
    heapq.heapify(heap)
    while heap:
        reached = discord.utils.snowflake_time(-heap[0].rank)
        if not await go_on(reached):
            return Outcome(auditor.forget_before(reached), unread)
        reading = heapq.heappop(heap)
        try:
            page = [one async for one in reading.place.history(limit=_PAGE, before=discord.Object(reading.frontier))]
        except (discord.HTTPException, discord.RateLimited, OSError):
            unread.append(reading.place)
            page = []
        messages = [*reversed(page), *reading.held]
        more = len(page) == _PAGE and page[-1].id > start
        skipped = MAX_HISTORY if more else 0
        await auditor.read(
            await _entries(auditor, messages, max(start, messages[skipped].id) if more else start, roles)
        )
        if more:
            held = messages[:skipped]
            heapq.heappush(heap, _Reading(-held[-1].id, reading.place, page[-1].id, held))
    return Outcome(since, unread)


async def _entries(auditor: Auditor, messages: Sequence[discord.Message], first_id: int, roles: Roles) -> list[Entry]:
    """Those before `first_id` are only the others' history."""
    memory, settings, entries = Memory(), auditor.settings, []
    for message in (one for one in messages if is_checked(one, settings)):
        heard = memory.hear(message)
        if message.id < first_id:
            continue
        await roles.fill_in(message, settings)
        history = tuple(replace(one.turn, name=one.name) for one in heard.before)
        context = replace(await build_context(message, settings), history=history, said_to_parley=None)
        if context.text.strip() and policy.may_flag(context, settings):
            keys, name = [one.message_id for one in heard.before], getattr(message.channel, "name", "")
            asked = replace(question(settings, context), to_parley=False)
            entry = Entry(asked, context, name, message.created_at, message.jump_url, message.id, keys)
            entries.append(replace(entry, names={one.id: one.display_name for one in message.mentions}))
    return entries
