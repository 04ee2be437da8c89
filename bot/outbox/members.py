"""What Parley says to one member for a moderator: a warning in the channel, and an appeal's outcome in private."""

from contextlib import suppress

import discord

from bot.guild import access
from bot.outbox.errand import Errand
from bot.outbox.posting import find_posted, post_once
from bot.rules.states import ActionKind, Appeal
from bot.store.records import Records
from bot.store.tables import Action, Incident
from bot.views.text import plain

_OUTCOMES = {Appeal.UPHELD: "declined: the decision stands", Appeal.OVERTURNED: "accepted: it was a mistake"}


async def warn(errand: Errand) -> None:
    """It names no moderator, and repeats nothing that was said."""
    incident, action, settings = await errand.incident(), errand.action, errand.database.settings(errand.guild.id)
    start, channel = f"<@{incident.author_id}> A moderator has warned you", errand.channel(incident.channel_id)

    def matches(message: discord.Message) -> bool:
        return message.content.startswith(start) and f"#{incident.number} " in message.content

    if incident.warned_at and settings:
        access.require_can_reply(errand.guild.me, incident.channel_id, incident.home_id)
        rules = f" Please read the rules: <{settings.rules_url}>." * bool(settings.rules_url)
        message = {
            "content": f"{start} about a message here.{rules} To contest it, choose #{incident.number} in /appeal.",
            "reference": channel.get_partial_message(incident.message_id).to_reference(fail_if_not_exists=False),
            "allowed_mentions": discord.AllowedMentions.none(),
        }
        message["allowed_mentions"].users = [discord.Object(incident.author_id)]  # type: ignore[attr-defined]
        posted_id: int | None = await post_once(errand.database, channel, action, matches, **message)
    else:  # Withdrawn meanwhile, but an interrupted attempt may have posted it.
        posted_id = await find_posted(channel, action, matches)
    async with errand.write() as records:
        current = await records.incident(incident.id)
        if current.warned_at:
            current.warning_id = posted_id
        elif posted_id:
            records.queue(ActionKind.UNWARN, current, message_id=posted_id)


async def unwarn(errand: Errand) -> None:
    with suppress(discord.NotFound):
        await errand.message(await errand.incident(), errand.action.message_id).delete()


async def undo_warning(records: Records, incident: Incident, action: Action) -> None:
    incident.warned_at = None


async def tell_outcome(client: discord.Client, errand: Errand) -> None:
    """Only ever at the member's own request."""
    incident = await errand.incident()
    if incident.appeal not in _OUTCOMES:
        return
    private = await client.create_dm(discord.Object(incident.author_id))
    text = f"Your appeal of #{incident.number} in **{plain(errand.guild.name, 200)}** was {_OUTCOMES[incident.appeal]}."
    await post_once(errand.database, private, errand.action, lambda message: message.content == text, content=text)
