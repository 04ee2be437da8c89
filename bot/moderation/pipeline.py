"""Judges posted, edited and deleted messages, and records the outcome. Nothing here writes to Discord."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import discord
from discord.utils import utcnow
from sqlalchemy import select, union

from bot.moderation import access, claims, edits, policy, replies, review
from bot.moderation.context import Context, build_context, text_of
from bot.moderation.policy import Finding
from bot.settings import GuildSettings, Rules
from bot.states import ActionKind, Category, MessageState, ReplyState
from bot.store.tables import Action, Incident
from bot.views.text import plain
from engine import CARING_LINE, Engine, EngineError, EngineUnavailableError, Intent, Kind, Message, ReplyRequest, Scores

if TYPE_CHECKING:
    from bot.client import Parley

FRESH_EDIT = timedelta(minutes=10)
GREETING = "Hello! I'm Parley, a bot that helps keep this server civil. Use /help to see what I do."


async def score(engine: Engine, settings: GuildSettings, context: Context) -> Scores:
    text = settings.without_allowed(context.said_to_parley or context.text)
    (scores,) = await engine.score([Message(text, context.post, context.to_parley)])
    return scores


async def is_provoked(
    engine: Engine, context: Context, finding: Finding, rules: Rules, settings: GuildSettings
) -> bool:
    """Whether a personal attack answers another member's post that is itself flagged."""
    if finding.category is not Category.AD_HOMINEM or not context.post or context.post_author_id == context.author_id:
        return False
    (scores,) = await engine.score([Message(settings.without_allowed(context.post))])
    return scores.kind(rules.sensitivity) is not Kind.CHAT or bool(scores.risks)


async def posted(
    bot: Parley, message: discord.Message, settings: GuildSettings, *, chat: bool = True, late: bool = False
) -> None:
    """`late` says that the message has waited so long that it is worth a card but no reply."""
    context = replace(await build_context(message, roles=bool(settings.exempt_roles)), late=late)
    rules = settings.rules(context.lineage)
    exempt_author = not settings.exempt_roles.isdisjoint(context.role_ids)
    may_chat = chat and context.said_to_parley is not None
    if not context.text.strip() or rules.exempt or (exempt_author and not may_chat):
        return
    if (
        context.home_id == settings.log_channel_id
        and message.guild
        and access.is_private(message.guild, context.home_id)
    ):
        return  # Moderators quote abuse there.
    scores = await score(bot.engine, settings, context)
    finding = policy.assess(scores, rules)
    if finding and not exempt_author:
        await _open_incident(bot, context, finding, rules, settings)
        may_chat = may_chat and scores.intent is not None and scores.intent.asks_about_parley
    if may_chat:
        await _chat(bot, context, scores, rules)


async def edited(
    bot: Parley, message: discord.Message, before: discord.Message | None, settings: GuildSettings
) -> None:
    # Pins and link previews arrive as edits too.
    if message.guild is None or (text_of(before) == text_of(message) if before else message.edited_at is None):
        return
    async with bot.database.read(message.guild.id) as records:
        incident = await records.find(Incident, Incident.message_id == message.id)
    rewritten = before is not None or (message.edited_at is not None and utcnow() - message.edited_at < FRESH_EDIT)
    if incident is None:
        if rewritten:
            await posted(bot, message, settings, chat=False, late=utcnow() - message.created_at > replies.SHELF_LIFE)
        return
    unchanged = incident.newest_text == text_of(message) and incident.message_state is not MessageState.CLEANED
    if unchanged or (incident.text is None and not rewritten):
        return
    context = await build_context(message)
    scores = await score(bot.engine, settings, context)
    finding = policy.assess(scores, settings.rules(context.lineage))
    async with bot.database.write(context.guild_id) as records:
        edits.message_edited(records, await records.incident(incident.id), context, finding)


async def retitled(bot: Parley, before: discord.Thread, after: discord.Thread) -> None:
    """A forum post's title is judged with its first message, so a new title is an edit of that message."""
    is_post = isinstance(after.parent, discord.ForumChannel)
    if not is_post or before.name == after.name or bot.database.settings(after.guild.id) is None:
        return
    with suppress(discord.HTTPException, discord.RateLimited, OSError):  # The first message may be gone.
        message = await after.fetch_message(after.id)
        earlier = copy(message)
        earlier.channel = before
        await bot.intake.edited(message, earlier)


async def deleted(bot: Parley, guild_id: int, message_ids: Collection[int]) -> None:
    # As one OR, SQLite would read all of the server's incidents in place of the two indexes.
    columns = (Incident.message_id, Incident.reply_message_id)
    found = union(*(select(Incident.id).where(column.in_(message_ids)) for column in columns))
    async with bot.database.read(guild_id) as records:
        if not (ids := (await records.session.scalars(found)).all()):
            return
    async with bot.database.write(guild_id) as records:
        for incident in await records.all(records.select(Incident, Incident.id.in_(ids))):
            if incident.reply_message_id in message_ids and incident.reply_state is ReplyState.SENT:
                incident.reply_state = ReplyState.RETRACTED
                records.refresh_card(incident)
            if incident.message_id in message_ids:
                review.message_deleted(records, incident)


async def _open_incident(
    bot: Parley, context: Context, finding: Finding, rules: Rules, settings: GuildSettings
) -> None:
    provoked = await is_provoked(bot.engine, context, finding, rules, settings)
    async with bot.database.write(context.guild_id) as records:
        if await records.find(Incident, Incident.message_id == context.message_id) is None:
            situation = await claims.situation(records, context)
            decision = policy.decide(context, finding, rules, situation, provoked=provoked)
            await claims.claim_incident(records, context, finding, decision)


async def _chat(bot: Parley, context: Context, scores: Scores, rules: Rules) -> None:
    """It may run again for one message: after a fault, or for a repeated event."""
    caring = scores.intent is Intent.DISTRESS
    async with bot.database.write(context.guild_id) as records:
        situation = await claims.situation(records, context, chat=True)
        if not policy.may_chat(context, scores, rules, situation):
            return
        if await records.find(Action, Action.kind == ActionKind.CHAT, Action.message_id == context.message_id):
            return
        if not caring:
            await claims.claim_answer(records, context, chat=True)
        recent = await replies.recent(records)
    # A calm message is never stored, so a restart at this point costs its chat reply.
    text = CARING_LINE if caring else GREETING
    if context.said_to_parley and not caring:
        request = ReplyRequest(Message(context.said_to_parley, context.post, True), Kind.CHAT, rules.tones, recent)
        try:
            reply = await bot.engine.reply(request)
        except EngineUnavailableError:
            raise  # The intake waits for it to come back.
        except EngineError:
            reply = await bot.engine.reply(request)
        text = reply.text if reply.fallback else plain(reply.text, 2000)
    async with bot.database.write(context.guild_id) as records:
        records.queue(ActionKind.CHAT, channel_id=context.channel_id, message_id=context.message_id, text=text)
