"""Scheduled work. Each job touches only the servers whose shards this process runs."""

from datetime import UTC, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from discord.utils import utcnow

from bot.client import Parley
from bot.moderation import digest, retention


def start_jobs(bot: Parley) -> AsyncIOScheduler:
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
    scheduler.add_job(bot.delivery.resume, "interval", seconds=3)
    for job in (expire_text, send_digests, purge_departed):
        scheduler.add_job(job, "interval", [bot], hours=1, next_run_time=utcnow() + timedelta(seconds=20))
    scheduler.start()
    return scheduler


async def expire_text(bot: Parley) -> None:
    for guild_id in filter(bot.owns, bot.database.guild_ids):
        await retention.expire(bot.database, guild_id)


async def send_digests(bot: Parley) -> None:
    for guild_id in filter(bot.get_guild, bot.database.guild_ids):
        await digest.send_if_due(bot.database, guild_id)


async def purge_departed(bot: Parley) -> None:
    """Delete the records of servers that removed Parley, once the grace period has passed."""
    # Under another application's token every server would look departed.
    if not bot.is_ready() or await bot.database.recall("application_id") != str(bot.application_id):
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
