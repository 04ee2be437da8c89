"""Posts a line in the log channel. One about an incident links to its card."""

from bot.outbox.errand import Errand
from bot.outbox.posting import post_once
from bot.store.tables import Card
from bot.views.cards import opener


async def post(errand: Errand) -> None:
    action, view = errand.action, None
    async with errand.read() as records:
        channel, text = errand.log_channel(records.settings.log_channel_id), action.text or ""
        if action.incident_id:
            card = await records.session.get_one(Card, (await records.incident(action.incident_id)).card_id)
            text, view = f"{text} [Go to its card]({card.jump_url})", opener(action.incident_id)
    text = text[:2000].strip()  # As Discord will store it.
    await post_once(errand.database, channel, action, lambda message: message.content == text, content=text, view=view)
