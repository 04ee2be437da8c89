"""Deletes a message, and gives or lifts a timeout."""

from contextlib import suppress
from datetime import timedelta

import discord

from bot.outbox.errand import Errand
from bot.rules.states import MessageState
from bot.store.records import Records
from bot.store.tables import Action, Incident


async def delete(errand: Errand) -> None:
    incident = await errand.incident()
    with suppress(discord.NotFound):
        await errand.message(incident, incident.message_id).delete()


async def time_out(errand: Errand) -> None:
    incident = await errand.incident()
    if incident.timed_out:
        member = await errand.guild.fetch_member(incident.author_id)
        await member.timeout(incident.timeout_until, reason=errand.action.text)


async def lift_timeout(errand: Errand) -> None:
    incident, ours = await errand.incident(), errand.action.until
    with suppress(discord.NotFound):
        member = await errand.guild.fetch_member(incident.author_id)
        # A timeout that someone has since given for another reason is not ours to lift.
        if member.timed_out_until and ours and abs(member.timed_out_until - ours) < timedelta(seconds=2):
            await member.timeout(None, reason=errand.action.text)


async def undo_deletion(records: Records, incident: Incident, action: Action) -> None:
    incident.message_state = MessageState.POSTED


async def undo_timeout(records: Records, incident: Incident, action: Action) -> None:
    same = (Incident.author_id == incident.author_id, Incident.timeout_until == action.until)
    for other in await records.all(records.select(Incident, *same)):
        other.timeout_until = None
