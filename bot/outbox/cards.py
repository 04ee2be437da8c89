"""Posts a card in the log channel, or brings one up to date."""

from collections.abc import Callable
from contextlib import suppress

import discord
from sqlalchemy import update

from bot.outbox.errand import Errand
from bot.outbox.posting import post_once
from bot.rules.states import ActionState
from bot.store import cases
from bot.store.records import Records
from bot.store.tables import Action, Card, Incident
from bot.views.cards import for_log

BLOCKED = "Discord blocked the text."


async def show(errand: Errand, once_posted: Callable[[Records, Card, Incident], None]) -> None:
    """Make a card show the present state, which also serves every other refresh queued for it so far."""
    action = errand.action
    async with errand.read() as records:
        queued = records.select(Action, Action.card_id == action.card_id, Action.state == ActionState.PENDING)
        served = [other.id for other in await records.all(queued)]
        card = await records.session.get_one(Card, action.card_id)
        incidents = await records.incidents(Incident.card_id == card.id)
        lately = await cases.lately(records, incidents[0]) if incidents and not card.summary else None
        channel_id = card.channel_id or records.settings.log_channel_id
    log, posted_id = errand.guild.get_channel(channel_id), card.message_id
    if not incidents or (posted_id and log is None):
        return
    channel = errand.log_channel(channel_id)
    assert log is not None
    embed, view = for_log(card, incidents, log, lately)
    if action.error and BLOCKED in action.error:
        embed = _without_quotes(embed)
    if posted_id is None:
        link = f"({incidents[0].jump_url})"

        def matches(message: discord.Message) -> bool:
            return any(link in (shown.description or "") for shown in message.embeds)

        posted_id = await post_once(errand.database, channel, card, matches, embed=embed, view=view)
    if card.message_id or card.attempted_at:  # A card from an interrupted attempt may be out of date too.
        with suppress(discord.NotFound):  # A card that a moderator deleted stays deleted.
            await channel.get_partial_message(posted_id).edit(embed=embed, view=view)
    async with errand.write() as records:
        await records.session.execute(update(Action).where(Action.id.in_(served)).values(state=ActionState.DONE))
        if card.message_id is None:
            await records.session.execute(
                update(Card).where(Card.id == card.id).values(channel_id=channel_id, message_id=posted_id)
            )
            once_posted(records, card, incidents[0])


def _without_quotes(embed: discord.Embed) -> discord.Embed:
    """A card with only its title and links, for when AutoMod or the link filter objects to what it quotes."""
    lines = [line for line in (embed.description or "").splitlines() if not line.startswith(">")]
    return discord.Embed(title=embed.title, colour=embed.colour, description="\n".join([*lines, f"*{BLOCKED}*"]))
