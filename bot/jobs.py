"""Scheduled work. Each job touches only the servers on this process's shards, so each server's runs once."""

from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, timedelta
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from discord.utils import utcnow

from bot import gaps
from bot.client import Parley
from bot.moderation import digest, retention
from bot.store.backup import prune_safety_copies
from bot.store.connection import DatabaseUnavailableError

SECOND = timedelta(seconds=1)
"""The unit of the schedule."""


@contextmanager
def scheduled_jobs(bot: Parley) -> Iterator[None]:
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})

    def every(period: int, job: Callable[[], Awaitable[None]], first: int = 3) -> None:
        seconds, start = (period * SECOND).total_seconds(), utcnow() + first * SECOND
        scheduler.add_job(_run, "interval", [job], seconds=seconds, next_run_time=start)

    every(3, bot.delivery.resume)
    every(10, partial(gaps.note_presence, bot))
    every(60, bot.intake.report_missed)
    for hourly in (expire_text, send_digests, purge_departed):
        every(3600, partial(hourly, bot), first=20)
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


async def _run(job: Callable[[], Awaitable[None]]) -> None:
    # The database logs its own faults, the scheduler would log a shutdown as one, and the next run catches up.
    with suppress(DatabaseUnavailableError, CancelledError):
        await job()


async def expire_text(bot: Parley) -> None:
    for guild_id in filter(bot.owns, bot.database.guild_ids):
        await retention.expire(bot.database, guild_id)
    prune_safety_copies(bot.config)


async def send_digests(bot: Parley) -> None:
    for guild_id in filter(bot.get_guild, bot.database.guild_ids):
        await digest.send_if_due(bot.database, guild_id)


async def purge_departed(bot: Parley) -> None:
    """Delete the records of servers that removed Parley, once the grace period has passed."""
    # Under another application's token every server would look departed.
    if not bot.connected or await bot.database.recall("application_id") != str(bot.application_id):
        return
    for guild_id in filter(bot.owns, bot.database.guild_ids):
        async with bot.database.write(guild_id) as records:
            guild = await records.guild()
            if bot.get_guild(guild_id) is not None:  # A server in an outage is still in the cache.
                guild.left_at = None
            elif guild.left_at is None:
                guild.left_at = utcnow()
            elif utcnow() - guild.left_at >= timedelta(days=bot.config.purge_after_days):
                await records.purge()
