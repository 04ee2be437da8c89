"""Turns a Discord message into the plain facts that the policy judges."""

import re
from contextlib import suppress

import discord

from bot.guild import access
from bot.guild.authors import source_of, speaker_of, writer_of
from bot.rules.context import Context
from bot.rules.settings import ChannelSettings, GuildSettings
from bot.rules.states import Source
from bot.store.tables import Incident

FILE_CHARACTERS = 4000
_MOST_FILES, _MOST_FILE_BYTES = 2, 2**20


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
    parts: list[str | None] = [getattr(channel, "name", "")] if in_forum and message.id == channel.id else []
    parts.append(message.content)
    if message.poll:
        parts += [message.poll.question, *(answer.text for answer in message.poll.answers)]
    parts += [snapshot.content for snapshot in message.message_snapshots]
    if message.author.bot:  # A member's own embeds are only the previews of links.
        rich = [embed for embed in message.embeds if embed.type == "rich"]
        parts += [text for one in rich for text in (one.title, one.description, *(field.value for field in one.fields))]
    return "\n".join(filter(None, parts))


async def _attached_text(message: discord.Message) -> str:
    """The start of its text files, since Discord turns a long paste into one."""
    files = [one for one in message.attachments if (one.content_type or "").startswith("text/plain")]
    starts = []
    for file in [one for one in files if one.size <= _MOST_FILE_BYTES][:_MOST_FILES]:
        with suppress(discord.HTTPException):  # It may be gone already.
            starts.append((await file.read()).decode("utf-8-sig", "replace")[: FILE_CHARACTERS // _MOST_FILES])
    return "\n".join(starts).strip()


def thread_context(thread: discord.Thread, owner: discord.Member | None, settings: GuildSettings) -> Context:
    """For its name. A thread's id is that of the message it grew from, so the next number stands in for one."""
    return Context(
        guild_id=thread.guild.id,
        message_id=thread.id + 1,
        channel_id=thread.id,
        home_id=thread.parent_id,
        author_id=thread.owner_id,
        text=thread.name,
        author_name=owner.display_name if owner else "",
        role_ids=frozenset(role.id for role in getattr(owner, "roles", ())),
        lineage=lineage(thread.guild, thread.id, thread.parent_id),
        private_thread=thread.is_private(),
        source=Source.THREAD_NAME,
        by_moderator=owner is not None and access.is_staff(owner, settings.log_channel_id),
    )


async def build_context(message: discord.Message, settings: GuildSettings, *, roles: bool = False) -> Context:
    """With `roles`, the author's are looked up if the message came without them, as over REST or a context menu."""
    guild, channel = message.guild, message.channel
    assert guild is not None
    if isinstance(channel, discord.PartialMessageable):
        with suppress(discord.HTTPException):  # An archived thread is not cached, and its parent's rules apply.
            channel = await guild.fetch_channel(channel.id)  # type: ignore[assignment]
    home_id = channel.parent_id if isinstance(channel, discord.Thread) else channel.id
    text, post = text_of(message), await _answered_post(message)
    author, source, attached = writer_of(message), source_of(message) or Source.MESSAGE, await _attached_text(message)
    if roles and source is not Source.WEBHOOK and not isinstance(author, discord.Member):
        with suppress(discord.NotFound):  # Whoever has left has no roles.
            author = await guild.fetch_member(author.id)
    return Context(
        guild_id=guild.id,
        message_id=message.id,
        channel_id=channel.id,
        home_id=home_id,
        author_id=author.id,
        text="\n".join(filter(None, [text, attached])),
        author_name=author.display_name,
        role_ids=frozenset(role.id for role in getattr(author, "roles", ())),
        lineage=lineage(guild, channel.id, home_id),
        private_thread=isinstance(channel, discord.Thread) and channel.is_private(),
        forwarded=bool(message.message_snapshots),
        post=text_of(post) if post else "",
        post_author_id=post.author.id if post else None,
        answers_parley=post is not None and post.author.id == guild.me.id,
        said_to_parley=None
        if message.message_snapshots or attached or source is Source.APP
        else without_own_mention(text, guild),
        has_media=bool(message.attachments or message.stickers),
        typed=text,
        speaker=speaker_of(message),
        source=Source.FILE if attached and source is Source.MESSAGE else source,
        by_moderator=isinstance(author, discord.Member) and access.is_staff(author, settings.log_channel_id),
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
