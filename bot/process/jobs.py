"""Scheduled work. Each job touches only the servers on this process's shards, so each server's runs once."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from discord.utils import utcnow

from bot.moderation import digest, retention
from bot.process import gaps
from bot.process.client import Parley
from bot.runtime import metrics
from bot.store.backup import prune_safety_copies
from bot.store.connection import DatabaseUnavailableError

Job = Callable[[], Awaitable[None]]

SECOND = timedelta(seconds=1)
"""The unit of the schedule."""

log = logging.getLogger(__name__)


@contextmanager
def scheduled_jobs(bot: Parley) -> Iterator[None]:
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})

    def every(period: int, name: str, job: Job, first: int = 3) -> None:
        seconds, start = (period * SECOND).total_seconds(), datetime.now(UTC) + first * SECOND
        scheduler.add_job(_run, "interval", [name, job], name=name, seconds=seconds, next_run_time=start)

    every(3, "resume_actions", bot.delivery.resume)
    every(5, "read_on", bot.read_on)
    every(10, "note_presence", partial(gaps.note_presence, bot))
    every(10, "scrub", bot.database.scrub)
    every(60, "forget_talk", bot.memory.expire)
    every(60, "report_missed", bot.intake.report_missed)
    for hourly in (expire_text, send_digests, purge_departed):
        every(3600, hourly.__name__, partial(hourly, bot), first=20)
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


async def _run(name: str, job: Job) -> None:
    with suppress(DatabaseUnavailableError):  # The database logs its own faults, and the next run catches up.
        await job()
        metrics.JOBS.labels(name).inc()


async def expire_text(bot: Parley) -> None:
    await _for_each_server(bot, partial(retention.expire, bot.database))
    prune_safety_copies(bot.config)


async def send_digests(bot: Parley) -> None:
    async def send(guild_id: int) -> None:
        if bot.get_guild(guild_id):
            await digest.send_if_due(bot.database, guild_id)

    await bot.wait_until_ready()
    await _for_each_server(bot, send)


async def purge_departed(bot: Parley) -> None:
    """Delete the records of servers that removed Parley, once the grace period has passed."""

    async def purge(guild_id: int) -> None:
        async with bot.database.write(guild_id) as records:
            guild = await records.guild()
            if bot.get_guild(guild_id) is not None:  # A server in an outage is still in the cache.
                guild.left_at = None
            elif guild.left_at is None:
                guild.left_at = utcnow()
            elif utcnow() - guild.left_at >= timedelta(days=bot.config.purge_after_days):
                await records.purge()
        if records.saved_settings is None:
            log.info("Deleted the records of server %d, which removed Parley", guild_id)
            await bot.database.scrub()

    await bot.wait_until_ready()
    # Under another application's token every server would look departed.
    if bot.connected and await bot.database.recall("application_id") == str(bot.application_id):
        await _for_each_server(bot, purge)


async def _for_each_server(bot: Parley, step: Callable[[int], Awaitable[None]]) -> None:
    """One server's trouble must not cost those after it their turn."""
    for guild_id in filter(bot.owns, bot.database.guild_ids):
        try:
            await step(guild_id)
        except DatabaseUnavailableError:
            raise
        except Exception:
            if bot.database.settings(guild_id):  # Otherwise it was purged meanwhile.
                log.exception("A scheduled job failed in server %d", guild_id)
