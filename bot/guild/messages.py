"""Turns a Discord message into the plain facts that the policy judges."""

import re
from contextlib import suppress

import discord

from bot.rules.context import Context
from bot.rules.settings import ChannelSettings, GuildSettings
from bot.store.tables import Incident

TEXT_TYPES = (discord.MessageType.default, discord.MessageType.reply)


def is_from_member(message: discord.Message) -> bool:
    return bool(message.guild) and message.type in TEXT_TYPES and not (message.author.bot or message.webhook_id)


def lineage(guild: discord.Guild, channel_id: int, home_id: int | None = None) -> tuple[int, ...]:
    """A channel's id and those that it inherits settings from: a thread's parent, then the category."""
    thread = guild.get_thread(channel_id)
    home_id = home_id or (thread.parent_id if thread else channel_id)
    home = guild.get_channel(home_id)
    return tuple(dict.fromkeys(filter(None, (channel_id, home_id, home.category_id if home else None))))


def rules_for(settings: GuildSettings, guild: discord.Guild, incident: Incident) -> ChannelSettings:
    return settings.rules(lineage(guild, incident.channel_id, incident.home_id))


def text_of(message: discord.Message) -> str:
    """Everything written in a message: a forum post's title, the content, a poll, and what it forwards."""
    channel = message.channel
    in_forum = isinstance(channel, discord.Thread) and isinstance(channel.parent, discord.ForumChannel)
    parts = [getattr(channel, "name", "")] if in_forum and message.id == channel.id else []
    parts.append(message.content)
    if message.poll:
        parts += [message.poll.question, *(answer.text for answer in message.poll.answers)]
    parts += [snapshot.content for snapshot in message.message_snapshots]
    return "\n".join(filter(None, parts))


async def build_context(message: discord.Message, *, roles: bool = False) -> Context:
    """With `roles`, the author's are looked up if the message came without them, as over REST or a context menu."""
    guild, channel = message.guild, message.channel
    assert guild is not None
    if isinstance(channel, discord.PartialMessageable):
        with suppress(discord.HTTPException):  # An archived thread is not cached, and its parent's rules apply.
            channel = await guild.fetch_channel(channel.id)  # type: ignore[assignment]
    home_id = channel.parent_id if isinstance(channel, discord.Thread) else channel.id
    text, post = text_of(message), await _answered_post(message)
    author = message.author
    if roles and not isinstance(author, discord.Member):
        with suppress(discord.NotFound):  # Whoever has left has no roles.
            author = await guild.fetch_member(author.id)
    return Context(
        guild_id=guild.id,
        message_id=message.id,
        channel_id=channel.id,
        home_id=home_id,
        author_id=message.author.id,
        text=text,
        author_name=message.author.display_name,
        role_ids=frozenset(role.id for role in getattr(author, "roles", ())),
        lineage=lineage(guild, channel.id, home_id),
        private_thread=isinstance(channel, discord.Thread) and channel.is_private(),
        forwarded=bool(message.message_snapshots),
        post=text_of(post) if post else "",
        post_author_id=post.author.id if post else None,
        answers_parley=post is not None and post.author.id == guild.me.id,
        said_to_parley=None if message.message_snapshots else without_own_mention(text, guild),
        has_media=bool(message.attachments or message.stickers),
    )


async def _answered_post(message: discord.Message) -> discord.Message | None:
    reference = message.reference
    if message.type is not discord.MessageType.reply or reference is None or reference.message_id is None:
        return None
    if isinstance(reference.resolved, discord.DeletedReferencedMessage):
        return None
    if post := reference.resolved or reference.cached_message:
        return post
    with suppress(discord.HTTPException, discord.RateLimited, OSError):
        return await message.channel.fetch_message(reference.message_id)
    return None


def without_own_mention(content: str, guild: discord.Guild) -> str | None:
    # Discord's picker offers the bot's role under the same name as the bot, and members choose either.
    role = "".join(f"|{role.mention}" for role in guild.me.roles if role.managed)
    text, mentions = re.subn(rf"\s*(?:<@!?{guild.me.id}>{role})[,:]?", "", content)
    return text.strip() if mentions else None
