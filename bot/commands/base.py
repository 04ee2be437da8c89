"""What every command and button shares: the permission check, the prompt acknowledgement, and the server's records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, TypeVar

import discord
from discord import app_commands

from bot.errors import Refusal
from bot.moderation import access
from bot.moderation.context import lineage
from bot.settings import GuildSettings, Rules
from bot.store.records import NOT_SET_UP, Records
from bot.views.controls import Interaction, tell, tell_error

if TYPE_CHECKING:
    from bot.client import Parley

MODERATORS = discord.Permissions(manage_messages=True)
MANAGERS = discord.Permissions(manage_guild=True)

Name = TypeVar("Name", bound=str)


class Tree(app_commands.CommandTree["Parley"]):
    def __init__(self, bot: Parley) -> None:
        super().__init__(
            bot,
            allowed_contexts=app_commands.AppCommandContext(guild=True),
            allowed_installs=app_commands.AppInstallationType(guild=True),
        )

    async def interaction_check(self, interaction: Interaction, /) -> bool:
        """Enforce a command's default permissions, which a server can override, and acknowledge it at once."""
        completing = interaction.type is discord.InteractionType.autocomplete
        command = getattr(interaction.command, "root_parent", None) or interaction.command
        try:
            guild_of(interaction)
            if command and command.default_permissions == MANAGERS:
                access.require(interaction.permissions, "manage_guild")
            elif command and command.default_permissions == MODERATORS:
                require_moderator(interaction)
        except Refusal as refusal:
            await (interaction.response.autocomplete([]) if completing else tell_error(interaction, refusal))
            return False
        if not completing:
            await interaction.response.defer(ephemeral=True)
        return True

    async def on_error(self, interaction: Interaction, error: app_commands.AppCommandError, /) -> None:
        if isinstance(error, app_commands.TransformerError):
            error.__cause__ = Refusal("Parley cannot use that option's value. Please pick one from the list.")
        await tell_error(interaction, error.__cause__ or error)


def require_moderator(interaction: Interaction) -> None:
    if not access.is_moderator(interaction.permissions):
        raise Refusal("Only moderators can do that. It takes the Manage Messages permission.")


def guild_of(interaction: Interaction) -> discord.Guild:
    if interaction.guild is None:
        raise Refusal("Parley works only inside a server.")
    return interaction.guild


def member_of(interaction: Interaction) -> discord.Member:
    assert isinstance(interaction.user, discord.Member)
    return interaction.user


def settings_of(interaction: Interaction) -> GuildSettings:
    settings = interaction.client.database.settings(interaction.guild_id)
    if settings is None:
        raise Refusal(NOT_SET_UP)
    return settings


def rules_of(interaction: Interaction, channel_id: int | None) -> Rules:
    """The rules of a channel, or with None the server's."""
    return settings_of(interaction).rules(lineage(guild_of(interaction), channel_id) if channel_id else ())


def reading(interaction: Interaction) -> AbstractAsyncContextManager[Records]:
    return interaction.client.database.read(guild_of(interaction).id)


def writing(interaction: Interaction) -> AbstractAsyncContextManager[Records]:
    return interaction.client.database.write(guild_of(interaction).id)


async def change(
    interaction: Interaction, edit: Callable[[GuildSettings], GuildSettings], what: str, note: str = ""
) -> None:
    """Edit the settings and log it. `what` completes both "You …" and "@moderator …"."""
    async with writing(interaction) as records:
        edited = edit(records.settings)
        if edited == records.settings:
            raise Refusal("It is already set that way, so nothing changed.")
        await records.change_settings(edited, interaction.user.id, what)
    await tell(interaction, f"You {what}\n{note}".strip())


def explained(meanings: Mapping[Name, str]) -> list[app_commands.Choice[str]]:
    """Choices that say what they do, so that nobody needs the manual."""
    return [app_commands.Choice(name=f"{name}: {meaning}", value=str(name)) for name, meaning in meanings.items()]
