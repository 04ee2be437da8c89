"""The optional weekly summary in the log channel."""

from datetime import timedelta

from discord.utils import utcnow

from bot.rules.states import ActionKind
from bot.store import reports
from bot.store.database import Database
from bot.store.tables import Incident
from bot.views.stats import describe_stats

WEEK = timedelta(weeks=1)


async def send_if_due(database: Database, guild_id: int) -> None:
    settings = database.settings(guild_id)
    if settings is None or not settings.digest:
        return
    async with database.write(guild_id) as records:
        guild, now = await records.guild(), utcnow()
        if now - guild.digest_at < WEEK:
            return
        guild.digest_at = now
        text = "**Parley's week**\n" + describe_stats(await reports.stats(records, Incident.created_at >= now - WEEK))
        if waiting := await records.count(Incident, reports.AWAITS_REVIEW):
            text += f"\n{waiting} waiting for review: `/incidents queue`"
        records.queue(ActionKind.NOTICE, text=text)
