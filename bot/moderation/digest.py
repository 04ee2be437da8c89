"""The optional daily or weekly summary in the log channel. It leads with what needs a person."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from discord.utils import utcnow
from sqlalchemy import func, select

from bot.rules import policy
from bot.rules.states import CARE, ActionKind, Appeal, Source, Status
from bot.store import reports
from bot.store.database import Database
from bot.store.records import Condition, Records
from bot.store.tables import Card, Incident
from bot.views.stats import describe_stats
from bot.views.text import listed

REPEATS = 3
"""Standing incidents of one member, within `RECORD_SPAN`, that make a repeat case."""
_EARLY = timedelta(minutes=30)
"""The job runs hourly, and would otherwise send each digest an hour later than the last."""
_LINKS = 3


async def send_if_due(database: Database, guild_id: int) -> None:
    settings = database.settings(guild_id)
    if settings is None or not settings.digest:
        return
    async with database.write(guild_id) as records:
        guild, now, period = await records.guild(), utcnow(), timedelta(days=settings.digest_days)
        if now - guild.digest_at < period - _EARLY:
            return
        guild.digest_at = now
        needs = {
            "Open emergencies": await _cards(records, Incident.status == Status.OPEN, reports.EMERGENCY),
            "Appeals": await _cards(records, Incident.appeal == Appeal.OPEN),
            "Repeat cases": await _cards(records, _repeats(records, now - period)),
        }
        lines = [f"**Parley's {'day' if settings.digest_days == 1 else 'week'}**", *_lines(needs)]
        if waiting := await records.count(Incident, reports.AWAITS_REVIEW):
            lines.append(f"{waiting} waiting for review: `/incidents queue`")
        lines.append(describe_stats(await reports.stats(records, Incident.created_at >= now - period)))
        records.queue(ActionKind.NOTICE, text="\n".join(lines))


def _lines(needs: dict[str, list[str]]) -> Iterator[str]:
    return (f"⚠️ **{title}**: {listed(links, _LINKS)}" for title, links in needs.items() if links)


def _repeats(records: Records, since: datetime) -> Condition:
    """The newest incident of each member who has had several, if that one is new."""
    standing = (Incident.status != Status.DISMISSED, Incident.category.not_in(CARE), reports.DISCLOSED)
    recent = (Incident.guild_id == records.guild_id, Incident.created_at > utcnow() - policy.RECORD_SPAN)
    newest = select(func.max(Incident.id)).where(*recent, *standing, Incident.source.is_distinct_from(Source.WEBHOOK))
    several = newest.group_by(Incident.author_id).having(func.count() >= REPEATS).correlate(None)
    return Incident.id.in_(several) & (Incident.created_at >= since)


async def _cards(records: Records, *where: Condition) -> list[str]:
    query = select(Incident.number, Card).join(Card).where(Incident.guild_id == records.guild_id, *where)
    rows = await records.session.execute(query.order_by(Incident.number.desc()))
    return [f"[#{number}]({card.jump_url})" if card.message_id else f"#{number}" for number, card in rows]
