"""Counts what has lately happened in a server, for the policy."""

from collections import Counter
from datetime import timedelta

from discord.utils import utcnow
from sqlalchemy import select

from bot.rules import policy
from bot.rules.context import Context
from bot.rules.policy import Answered, Situation
from bot.rules.states import Hold
from bot.store.records import Condition, Records
from bot.store.tables import Answer, Card, Incident
from engine import Category

HOUR = timedelta(hours=1)
_FOUND = Incident.hold.is_distinct_from(Hold.REPORTED)
"""Reports have counts of their own, as any member can report any message."""


async def read_situation(records: Records, context: Context, *, chat: bool = False) -> Situation:
    now = utcnow()
    others = records.select(Answer, Answer.created_at > now - HOUR, Answer.message_id != context.message_id)
    # A replay is no raid, so incidents are counted around the time when the message was posted.
    then = context.missed_at or now
    burst = Incident.created_at.between(then - policy.BURST_WINDOW, then + policy.BURST_WINDOW)
    hour = Incident.created_at.between(then - HOUR, then + policy.BURST_WINDOW)
    own = (Incident.author_id == context.author_id, Incident.created_at > now - HOUR)
    comforted = (*own, Incident.reply_fallback == Category.DISTRESS.value)
    return policy.situation(
        context,
        records.settings,
        now,
        answers=[Answered(one.member_id, one.home_id, one.chat) for one in await records.all(others)],
        incidents=await _by_author(records, burst),
        cards=await _by_author(records, hour, Card.summary.is_(False)),
        caring_lines=await records.count(Incident, *comforted) if context.to_parley else 0,
        chat=chat,
    )


async def count_answer(records: Records, context: Context, *, chat: bool) -> None:
    """Count a reply against the caps, once for a message."""
    if await records.find(Answer, Answer.message_id == context.message_id) is None:
        ids = {"message_id": context.message_id, "home_id": context.home_id, "member_id": context.author_id}
        records.session.add(Answer(guild_id=records.guild_id, chat=chat, **ids))


async def _by_author(records: Records, *where: Condition) -> Counter[int]:
    # Counted here, since asking SQLite to group can make it walk the index of authors over all incidents.
    query = select(Incident.author_id).join(Card).where(Incident.guild_id == records.guild_id, _FOUND, *where)
    return Counter(await records.session.scalars(query))
