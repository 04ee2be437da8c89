"""What a member has had lately. It is counted from the incidents each time, so no score of anyone is kept."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from discord.utils import utcnow
from sqlalchemy import func, select

from bot.rules.policy import RECORD_SPAN, Case
from bot.rules.states import CARE, Source, Status
from bot.store.records import Condition, Records
from bot.store.tables import Incident


class Lately(NamedTuple):
    confirmed: int
    warnings: int


def of_member(member_id: int) -> tuple[Condition, ...]:
    """Their incidents within `RECORD_SPAN` that stand. Calls for help are held against nobody."""
    standing = (Incident.status != Status.DISMISSED, Incident.category.not_in(CARE))
    return (Incident.author_id == member_id, Incident.created_at > utcnow() - RECORD_SPAN, *standing)


async def lately(records: Records, incident: Incident) -> Lately | None:
    """Apart from this incident. None where it makes no sense: for a call for help, or a webhook that many share."""
    if incident.category in CARE or incident.source is Source.WEBHOOK:
        return None
    counts = select(func.count().filter(Incident.status == Status.CONFIRMED), func.count(Incident.warned_at))
    others = (Incident.guild_id == records.guild_id, Incident.id != incident.id, *of_member(incident.author_id))
    return Lately(*(await records.session.execute(counts.where(*others))).one())


async def cases(
    records: Records, since: datetime, lineage: Callable[[int, int], tuple[int, ...]], *where: Condition
) -> list[Case]:
    """`lineage` takes a channel's id and its home's."""
    places, kinds = (Incident.channel_id, Incident.home_id), (Incident.category, Incident.risks, Incident.grounds)
    query = select(Incident.id, Incident.author_id, Incident.created_at, Incident.status, *places, *kinds)
    rows = await records.session.execute(
        query.where(Incident.guild_id == records.guild_id, Incident.created_at > since, *where).order_by(Incident.id)
    )
    return [
        Case(
            row.id,
            row.author_id,
            lineage(row.channel_id, row.home_id),
            row.created_at,
            row.status,
            frozenset([row.category.value, *row.risks]),
            frozenset(row.grounds or ()),
        )
        for row in rows
    ]
