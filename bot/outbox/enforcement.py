"""Turns a clear case into a deletion or a timeout, where the server has asked for that."""

from contextlib import suppress
from datetime import datetime
from functools import partial

import discord
from discord.utils import format_dt, utcnow
from sqlalchemy import select

from bot.guild import access
from bot.guild.messages import lineage
from bot.outbox import reply_states
from bot.outbox.errand import Errand
from bot.rules import policy
from bot.rules.states import ActionKind, MessageState
from bot.runtime.errors import Refusal
from bot.store import cases
from bot.store.records import Records
from bot.store.tables import Incident


async def enforce(errand: Errand) -> None:
    """All is weighed again now, as the wait may have shown banter, or a moderator may have been quicker."""
    if policy.is_late(errand.action.created_at, utcnow()):
        return
    async with errand.read() as records:
        if not await _is_due(records, errand.guild, incident := await records.incident(errand.action.incident_id)):
            return
    member = None
    with suppress(discord.NotFound):  # Whoever has left can still have a message deleted.
        member = await errand.guild.fetch_member(incident.author_id)
    async with errand.write() as records:
        incident, rule = await records.incident(incident.id), records.settings.enforce
        staff = member is not None and access.is_staff(member, records.settings.log_channel_id)
        if staff or not await _is_due(records, errand.guild, incident):
            return
        incident.enforced_at = utcnow()
        if rule.deletes and incident.message_state in (MessageState.POSTED, MessageState.EDITED):
            _delete(records, incident, errand.guild.me)
        if rule.times_out and member:
            await _time_out(records, incident, member)


async def _is_due(records: Records, guild: discord.Guild, incident: Incident) -> bool:
    now = utcnow()
    if (
        incident.enforced_at
        or records.settings.paused(now)
        or (incident.missed and policy.is_late(incident.created_at, now))
    ):
        return False
    since, own = incident.created_at - policy.RECORD_SPAN, Incident.author_id == incident.author_id
    theirs = await cases.cases(records, since, partial(lineage, guild), own)
    case = next(one for one in theirs if one.id == incident.id)
    return policy.calls_for_sanction(case, theirs, records.settings)


def _delete(records: Records, incident: Incident, me: discord.Member) -> None:
    try:
        access.require_in(incident.home_id, me, "manage_messages")
    except Refusal as refusal:
        records.note(incident, None, f"could not delete the message. {refusal}")
        return
    incident.message_state = MessageState.DELETED
    reply_states.withdraw(records, incident)
    records.queue(ActionKind.DELETE, incident)
    records.note(incident, None, "deleted the message, as `/settings enforce` asks")


async def _time_out(records: Records, incident: Incident, member: discord.Member) -> None:
    earlier = await _timeouts(records, incident)
    if running := [until for until in earlier if until > utcnow()]:
        incident.timeout_until = incident.timeout_until or max(running)  # A flood is one offence, and one timeout.
        return
    if member.is_timed_out():
        return
    try:
        access.require(member.guild.me.guild_permissions, "moderate_members", who="Parley needs")
        access.require_can_time_out(member.guild.me, member)
    except Refusal as refusal:
        records.note(incident, None, f"could not time the author out. {refusal}")
        return
    until = incident.timeout_until = utcnow() + policy.timeout_length(len(earlier))
    records.queue(ActionKind.TIME_OUT, incident, until=until, text=f"Parley incident #{incident.number}, by itself")
    records.note(incident, None, f"timed the author out until {format_dt(until, 'f')}, as `/settings enforce` asks")


async def _timeouts(records: Records, incident: Incident) -> set[datetime]:
    """When each of its author's timeouts ends, of those that stand."""
    theirs = (Incident.guild_id == records.guild_id, *cases.of_member(incident.author_id))
    ends = await records.session.scalars(select(Incident.timeout_until).where(*theirs))
    return set(filter(None, ends))
