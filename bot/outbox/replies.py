"""Sends, edits and retracts an incident's public reply."""

from contextlib import suppress

import discord
from discord.utils import utcnow

from bot.guild import access
from bot.guild.messages import rules_for
from bot.outbox import reply_states
from bot.outbox.errand import Errand
from bot.outbox.posting import answer_once, answering, find_posted
from bot.rules import policy
from bot.rules.states import Hold, ReplyState
from bot.store.records import Records
from bot.store.tables import Action, Incident
from bot.views.cards import mistake_button
from bot.views.text import plain


async def send(errand: Errand) -> None:
    incident, action = await errand.incident(), errand.action
    if incident.reply_state is ReplyState.SENT:
        return
    channel, hold = errand.channel(incident.channel_id), await _hold(errand, incident)
    if incident.reply_state is ReplyState.SENDING and hold is None:
        access.require_can_reply(errand.guild.me, incident.channel_id, incident.home_id)
        text, view = _public_text(incident), mistake_button(incident)
        posted_id = await answer_once(errand.database, channel, action, incident.message_id, text, view)
    else:  # Too late to send, but an interrupted attempt may have done so already.
        posted_id = await find_posted(channel, action, answering(incident.message_id))
    async with errand.write() as records:
        current = await records.incident(incident.id)
        if posted_id:
            reply_states.sent(records, current, posted_id, incident.reply_text)
        elif incident.reply_state is ReplyState.SENDING:
            reply_states.withdraw(records, current, hold or Hold.WITHDRAWN)
            records.refresh_card(current)


async def edit(errand: Errand) -> None:
    incident = await errand.incident()
    if incident.reply_state is ReplyState.SENT and incident.reply_text:
        await errand.message(incident, incident.reply_message_id).edit(content=_public_text(incident))


async def retract(errand: Errand) -> None:
    with suppress(discord.NotFound):
        await errand.message(await errand.incident(), errand.action.message_id).delete()


async def undo_unsent(records: Records, incident: Incident, action: Action) -> None:
    if incident.reply_state is not ReplyState.SENT:
        reply_states.withdraw(records, incident)


async def undo_retraction(records: Records, incident: Incident, action: Action) -> None:
    if incident.reply_state is ReplyState.RETRACTED:
        incident.reply_state = ReplyState.SENT


async def _hold(errand: Errand, incident: Incident) -> Hold | None:
    approved, now = incident.reply_sender_id is not None, utcnow()
    if incident.hold and not approved:
        return incident.hold
    async with errand.read() as records:
        settings = records.settings
    return policy.hold_at_sending(
        rules_for(settings, errand.guild, incident).mode,
        paused=settings.paused(now),
        late=policy.is_late(errand.action.created_at if approved else incident.created_at, now),
        caring=incident.comforted,
        approved=approved,
    )


def _public_text(incident: Incident) -> str:
    """A fixed line is Parley's own, so its link and its markdown stay live."""
    text = incident.reply_text or ""
    return plain(text, 2000) if incident.reply_fallback is None else text
