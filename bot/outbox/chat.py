"""Sends the answer to a mention."""

from discord.utils import utcnow

from bot.guild import access
from bot.guild.messages import lineage
from bot.outbox.errand import Errand
from bot.outbox.posting import answer_once
from bot.rules import policy
from engine import CARING_LINE


async def send(errand: Errand) -> None:
    action, guild, now = errand.action, errand.guild, utcnow()
    assert action.channel_id and action.message_id
    async with errand.read() as records:
        settings = records.settings
    mode, late = settings.rules(lineage(guild, action.channel_id)).mode, policy.is_late(action.created_at, now)
    if policy.hold_at_sending(mode, paused=settings.paused(now), late=late, caring=action.text == CARING_LINE):
        return
    thread = guild.get_thread(action.channel_id)
    access.require_can_reply(guild.me, action.channel_id, thread.parent_id if thread else action.channel_id)
    text = settings.caring_line if action.text == CARING_LINE else action.text or ""
    await answer_once(errand.database, errand.channel(action.channel_id), action, action.message_id, text)
