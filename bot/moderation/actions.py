"""Carries out one recorded action. Any of these may run twice, so each starts from the present state."""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

import discord
from discord.utils import utcnow
from sqlalchemy import update

from bot.errors import Refusal
from bot.moderation import access, policy, replies
from bot.moderation.context import lineage, without_own_mention
from bot.moderation.posting import Matcher, find_posted, post_once
from bot.settings import Rules
from bot.states import ActionKind, ActionState, Category, Hold, MessageState, ReplyState
from bot.store.records import Records
from bot.store.tables import Action, Card, Incident
from bot.views import cards
from bot.views.text import plain
from engine import CARING_LINE, Kind, Message, Reply, ReplyRequest

if TYPE_CHECKING:
    from bot.client import Parley

PURPOSE = {
    ActionKind.CARD: "post or update a card",
    ActionKind.NOTICE: "post a notice",
    ActionKind.EXPLAIN: "find the words behind a score",
    ActionKind.DRAFT: "draft a reply",
    ActionKind.REPLY: "send the reply",
    ActionKind.CHAT: "answer a mention",
    ActionKind.EDIT_REPLY: "edit the reply",
    ActionKind.RETRACT: "retract the reply",
    ActionKind.DELETE: "delete the message",
    ActionKind.TIME_OUT: "time the author out",
    ActionKind.LIFT_TIMEOUT: "lift the timeout",
}
BLOCKED = "Discord blocked the text."


async def carry_out(bot: Parley, guild: discord.Guild, action: Action) -> None:
    if handler := {ActionKind.CARD: _card, ActionKind.NOTICE: _notice, ActionKind.CHAT: _chat}.get(action.kind):
        await handler(bot, guild, action)
        return
    async with bot.database.read(guild.id) as records:
        incident = await records.incident(action.incident_id)
    await INCIDENT_HANDLERS[action.kind](bot, guild, action, incident)


async def abandon(records: Records, action: Action, reason: str) -> None:
    """Undo what an incident took for granted about an action that has failed for good, and say so on its card."""
    if action.incident_id is None or action.kind in (ActionKind.NOTICE, ActionKind.EXPLAIN):
        return
    incident = await records.incident(action.incident_id)
    if action.kind in (ActionKind.DRAFT, ActionKind.REPLY) and incident.reply_state is not ReplyState.SENT:
        replies.withdraw(records, incident)
    elif action.kind is ActionKind.RETRACT and incident.reply_state is ReplyState.RETRACTED:
        incident.reply_state = ReplyState.SENT
    elif action.kind is ActionKind.DELETE:
        incident.message_state = MessageState.POSTED
    elif action.kind is ActionKind.TIME_OUT:
        same = (Incident.author_id == incident.author_id, Incident.timeout_until == action.until)
        for other in await records.all(records.select(Incident, *same)):
            other.timeout_until = None
    records.note(incident, None, reason)


def rules_for(records: Records, guild: discord.Guild, incident: Incident) -> Rules:
    return records.settings.rules(lineage(guild, incident.channel_id, incident.home_id))


async def _card(bot: Parley, guild: discord.Guild, action: Action) -> None:
    """Make a card show the present state, which also serves every other refresh queued for it so far."""
    async with bot.database.read(guild.id) as records:
        queued = records.select(Action, Action.card_id == action.card_id, Action.state == ActionState.PENDING)
        served = [other.id for other in await records.all(queued)]
        card = await records.session.get_one(Card, action.card_id)
        incidents = await records.incidents(Incident.card_id == card.id)
        channel_id = card.channel_id or records.settings.log_channel_id
    log, posted_id = guild.get_channel(channel_id), card.message_id
    if not incidents or (posted_id and log is None):
        return
    channel = _log_channel(bot, guild, channel_id)
    assert log is not None
    embed, view = cards.for_log(card, incidents, log)
    if action.error and BLOCKED in action.error:
        embed = _without_quotes(embed)
    if posted_id is None:
        link = f"({incidents[0].jump_url})"

        def matches(message: discord.Message) -> bool:
            return any(link in (shown.description or "") for shown in message.embeds)

        posted_id = await post_once(bot.database, channel, card, matches, embed=embed, view=view)
    if card.message_id or card.attempted_at:  # A card from an interrupted attempt may be out of date too.
        with suppress(discord.NotFound):  # A card that a moderator deleted stays deleted.
            await channel.get_partial_message(posted_id).edit(embed=embed, view=view)
    async with bot.database.write(guild.id) as records:
        await records.session.execute(update(Action).where(Action.id.in_(served)).values(state=ActionState.DONE))
        if card.message_id is None:
            await records.session.execute(
                update(Card).where(Card.id == card.id).values(channel_id=channel_id, message_id=posted_id)
            )
            # The models start only now: the card is not kept waiting, and Parley never speaks unseen by moderators.
            if not card.summary and (incidents[0].level or incidents[0].risks):
                records.queue(ActionKind.EXPLAIN, incidents[0])
            if incidents[0].reply_state is ReplyState.DRAFTING:
                records.queue(ActionKind.DRAFT, incidents[0])


async def _notice(bot: Parley, guild: discord.Guild, action: Action) -> None:
    async with bot.database.read(guild.id) as records:
        channel = _log_channel(bot, guild, records.settings.log_channel_id)
        text = action.text or ""
        if action.incident_id:
            card = await records.session.get_one(Card, (await records.incident(action.incident_id)).card_id)
            text += f" [Go to its card]({card.jump_url})"
    text = text[:2000].strip()  # As Discord will store it.
    view = cards.opener(action.incident_id) if action.incident_id else None
    await post_once(bot.database, channel, action, lambda message: message.content == text, content=text, view=view)


async def _chat(bot: Parley, guild: discord.Guild, action: Action) -> None:
    assert action.channel_id and action.message_id
    async with bot.database.read(guild.id) as records:
        settings = records.settings
    mode = settings.rules(lineage(guild, action.channel_id)).mode
    silenced = settings.paused(utcnow()) or policy.mode_hold(mode, caring=action.text == CARING_LINE)
    if silenced or utcnow() - action.created_at > replies.SHELF_LIFE:
        return
    thread = guild.get_thread(action.channel_id)
    access.require_can_reply(guild.me, action.channel_id, thread.parent_id if thread else action.channel_id)
    await _answer(bot, action, action.channel_id, action.message_id, action.text or "")


async def _explain(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    if incident.text is None or not (incident.level or incident.risks) or incident.words is not None:
        return
    settings = bot.database.settings(guild.id)
    text = settings.without_allowed(incident.text) if settings else incident.text
    kind = Kind.CHAT if incident.risks else Kind(incident.category)
    words = await bot.engine.explain(Message(text, incident.post or ""), kind)
    async with bot.database.write(guild.id) as records:
        current = await records.incident(incident.id)
        if words and current.text == incident.text:
            current.words = "\n".join(words)
            records.refresh_card(current)


async def _draft(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    if incident.reply_state is not ReplyState.DRAFTING or incident.text is None:
        return
    async with bot.database.read(guild.id) as records:
        tones = rules_for(records, guild, incident).tones
        recent = (*await replies.recent(records), *filter(None, [incident.reply_text]))
    reply = Reply(CARING_LINE, fallback=True, reason=incident.category)
    if not incident.category.needs_care:
        said = without_own_mention(incident.text, guild)
        message = Message(said or incident.text, incident.post or "", to_parley=bool(said))
        kind = Kind.HATE if incident.category is Category.HATE else Kind.AD_HOMINEM
        reply = await bot.engine.reply(ReplyRequest(message, kind, tones, recent))
    async with bot.database.write(guild.id) as records:
        replies.drafted(records, await records.incident(incident.id), reply)


async def _reply(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    if incident.reply_state is ReplyState.SENT:
        return
    async with bot.database.read(guild.id) as records:
        if incident.reply_sender_id is None:
            hold = replies.late_hold(records, incident, rules_for(records, guild, incident))
        else:
            hold = Hold.LATE if utcnow() - action.created_at > replies.SHELF_LIFE else None
    if incident.reply_state is ReplyState.SENDING and hold is None:
        access.require_can_reply(guild.me, incident.channel_id, incident.home_id)
        view = cards.mistake_button(incident)
        posted_id = await _answer(bot, action, incident.channel_id, incident.message_id, _public_text(incident), view)
    else:  # Too late to send, but an interrupted attempt may have done so already.
        channel = bot.get_partial_messageable(incident.channel_id, guild_id=guild.id)
        posted_id = await find_posted(channel, action, _answers(incident.message_id))
    async with bot.database.write(guild.id) as records:
        current = await records.incident(incident.id)
        if posted_id:
            replies.sent(records, current, posted_id, incident.reply_text)
        elif incident.reply_state is ReplyState.SENDING:
            replies.withdraw(records, current, hold or Hold.WITHDRAWN)
            records.refresh_card(current)


async def _edit_reply(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    if incident.reply_state is ReplyState.SENT and incident.reply_text:
        await _message(bot, incident, incident.reply_message_id).edit(content=_public_text(incident))


async def _retract(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    with suppress(discord.NotFound):
        await _message(bot, incident, action.message_id).delete()


async def _delete(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    with suppress(discord.NotFound):
        await _message(bot, incident, incident.message_id).delete()


async def _time_out(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    if incident.timed_out:
        member = await guild.fetch_member(incident.author_id)
        await member.timeout(incident.timeout_until, reason=action.text)


async def _lift_timeout(bot: Parley, guild: discord.Guild, action: Action, incident: Incident) -> None:
    with suppress(discord.NotFound):
        member = await guild.fetch_member(incident.author_id)
        # A timeout that someone has since given for another reason is not ours to lift.
        if (
            member.timed_out_until
            and action.until
            and abs(member.timed_out_until - action.until) < timedelta(seconds=2)
        ):
            await member.timeout(None, reason=action.text)


INCIDENT_HANDLERS = {
    ActionKind.EXPLAIN: _explain,
    ActionKind.DRAFT: _draft,
    ActionKind.REPLY: _reply,
    ActionKind.EDIT_REPLY: _edit_reply,
    ActionKind.RETRACT: _retract,
    ActionKind.DELETE: _delete,
    ActionKind.TIME_OUT: _time_out,
    ActionKind.LIFT_TIMEOUT: _lift_timeout,
}


def _log_channel(bot: Parley, guild: discord.Guild, channel_id: int) -> discord.PartialMessageable:
    if problem := access.log_problem(guild, channel_id):  # Asking anyway would count towards a ban for 403s.
        raise Refusal(problem)
    return bot.get_partial_messageable(channel_id, guild_id=guild.id)


def _without_quotes(embed: discord.Embed) -> discord.Embed:
    """A card with only its title and links, for when AutoMod or the link filter objects to what it quotes."""
    lines = [line for line in (embed.description or "").splitlines() if not line.startswith(">")]
    return discord.Embed(title=embed.title, colour=embed.colour, description="\n".join([*lines, f"*{BLOCKED}*"]))


def _message(bot: Parley, incident: Incident, message_id: int | None) -> discord.PartialMessage:
    assert message_id is not None
    return bot.get_partial_messageable(incident.channel_id, guild_id=incident.guild_id).get_partial_message(message_id)


def _public_text(incident: Incident) -> str:
    """A fixed line is Parley's own, so its link and its markdown stay live."""
    text = incident.reply_text or ""
    return plain(text, 2000) if incident.reply_fallback is None else text


def _answers(message_id: int) -> Matcher:
    return lambda message: message.reference is not None and message.reference.message_id == message_id


async def _answer(
    bot: Parley, action: Action, channel_id: int, message_id: int, text: str, view: discord.ui.View | None = None
) -> int | None:
    """Reply to a message. None if it was deleted before any attempt got through."""
    channel = bot.get_partial_messageable(channel_id, guild_id=action.guild_id)
    message = {"content": text, "reference": channel.get_partial_message(message_id), "view": view}
    message["suppress_embeds"] = True
    try:
        return await post_once(bot.database, channel, action, _answers(message_id), mention_author=False, **message)
    except discord.HTTPException as error:
        if error.code == 10008 or (error.code == 50035 and "message_reference" in error.text):
            return await find_posted(channel, action, _answers(message_id))
        raise
