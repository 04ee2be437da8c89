"""Posts a line for the moderators. One about an incident links to its card, and an alert pings their role."""

import discord

from bot.guild import access
from bot.outbox.errand import Errand
from bot.outbox.posting import post_once
from bot.rules.settings import Alerts
from bot.rules.states import ActionKind, Status
from bot.store.tables import Card, Incident
from bot.views.cards import opener


async def post(errand: Errand, alerts: Alerts | None = None) -> None:
    action, view, pings = errand.action, None, discord.AllowedMentions.none()
    async with errand.read() as records:
        channel_id, text = records.settings.log_channel_id, action.text or ""
        # If the alerts' own channel cannot be used, the log channel is better than silence.
        if alerts and alerts.channel_id and not access.log_problem(errand.guild, alerts.channel_id):
            channel_id = alerts.channel_id
        if action.incident_id:
            incident = await records.incident(action.incident_id)
            card = await records.session.get_one(Card, incident.card_id)
            if channel_id != records.settings.log_channel_id and not access.is_private(errand.guild, channel_id):
                text = f"Please look at incident #{incident.number}{', now' * (action.kind is ActionKind.REMIND)}."
            text, view = f"{text} [Go to its card]({card.jump_url})", opener(action.incident_id)
    if alerts:
        text, pings.roles = f"<@&{alerts.role_id}> {text}", [discord.Object(alerts.role_id)]
    text = text[:2000].strip()  # As Discord will store it.
    message = {"content": text, "view": view, "allowed_mentions": pings}
    await post_once(errand.database, errand.log_channel(channel_id), action, lambda one: one.content == text, **message)


async def alert(errand: Errand) -> None:
    if (settings := errand.database.settings(errand.guild.id)) and settings.alerts:
        await post(errand, settings.alerts)


async def remind(errand: Errand) -> None:
    async with errand.read() as records:
        (incident,) = await records.incidents(Incident.id == errand.action.incident_id)
    members = (None, incident.author_id, incident.reporter_id)
    touched = any(
        one.actor_id not in members and one.created_at >= errand.action.created_at for one in incident.history
    )
    if incident.status is Status.OPEN and not touched:
        await alert(errand)
