"""Decides when the alert role is pinged. An alert is a notice that points to an incident's one card."""

from datetime import timedelta

from discord.utils import utcnow
from sqlalchemy import select

from bot.rules import policy
from bot.rules.states import ActionKind, Status
from bot.store.records import Records
from bot.store.tables import Action, Incident
from bot.views.text import TITLES

QUIET = timedelta(minutes=15)
"""After this, an emergency that nobody has touched is raised once more. Until then, more of the same pings nobody."""


async def raise_for(records: Records, incident: Incident) -> bool:
    """For a new incident, or one that an edit made worse. False if it gets no alert."""
    kind = policy.alert_kind(incident.finding)
    if not (records.settings.alerts and (kind or incident.finding.pile_on)) or await _already_raised(records, incident):
        return False
    what = f"incident #{incident.number} in <#{incident.channel_id}>: possible {TITLES[kind] if kind else 'pile-on'}."
    records.queue(ActionKind.ALERT, incident, text=f"Please look at {what}")
    if kind:
        records.queue(ActionKind.REMIND, incident, text=f"Nobody has looked yet at {what}", due_at=utcnow() + QUIET)
    return True


async def raise_for_raid(records: Records, incident: Incident) -> None:
    """Once, however long it lasts: the alert's `until` moves on with each incident."""
    if not records.settings.alerts:
        return
    if running := await records.find(Action, Action.kind == ActionKind.ALERT, Action.until > utcnow()):
        running.until = utcnow() + QUIET
    else:
        text = f"A raid may be under way in <#{incident.channel_id}>, from incident #{incident.number} on."
        records.queue(ActionKind.ALERT, incident, text=text, until=utcnow() + QUIET)


async def _already_raised(records: Records, incident: Incident) -> bool:
    """For the same kind, and not yet judged: of the same member or, for all but a call for help, on the same card."""
    recent = (Action.kind == ActionKind.ALERT, Action.until.is_(None), Action.created_at > utcnow() - QUIET)
    raised = Incident.id.in_(select(Action.incident_id).where(Action.guild_id == records.guild_id, *recent))
    kind = policy.alert_kind(incident.finding)
    return any(
        (other.author_id, other.author_name) == (incident.author_id, incident.author_name)  # A webhook's id is shared.
        or (other.card_id == incident.card_id and not (kind and kind.traits.needs_care))
        for other in await records.all(records.select(Incident, raised, Incident.status == Status.OPEN))
        if other.id != incident.id and policy.same_alert(policy.alert_kind(other.finding), kind)
    )
