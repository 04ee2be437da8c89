"""Whose words a Discord message holds. Not every member's message has that member as its author."""

import discord

from bot.rules.states import Source

_TEXT_TYPES = (discord.MessageType.default, discord.MessageType.reply)
_COMMAND_TYPES = (discord.MessageType.chat_input_command, discord.MessageType.context_menu_command)


def source_of(message: discord.Message) -> Source | None:
    """None for what no person wrote: a bot's own message, or Discord's."""
    if message.guild is None or message.author.id == message.guild.me.id:
        return None
    if used := message.interaction_metadata:
        # An app that a member has installed for themselves says whatever they ask, and no moderator let it in.
        theirs = used.is_user_integration() and not used.is_guild_integration()
        return Source.APP if theirs and message.type in (*_TEXT_TYPES, *_COMMAND_TYPES) else None
    if message.type not in _TEXT_TYPES:
        return None
    return Source.WEBHOOK if message.webhook_id else None if message.author.bot else Source.MESSAGE


def writer_of(message: discord.Message) -> discord.User | discord.Member:
    return message.interaction_metadata.user if message.interaction_metadata else message.author


def speaker_of(message: discord.Message) -> str:
    """Tells speakers apart. All who write through one webhook share its id."""
    shared = message.webhook_id and not message.interaction_metadata
    return f"{message.author.id}/{message.author.name}" if shared else str(writer_of(message).id)
