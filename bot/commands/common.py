"""What every command and button shares: the permission check, the prompt acknowledgement, and the server's records."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeAlias, TypeVar

import discord
from discord import app_commands
from discord.abc import GuildChannel

from bot.guild import access
from bot.guild.messages import lineage
from bot.moderation.catch_up import CatchUp
from bot.moderation.intake import Intake
from bot.moderation.memory import Memory
from bot.outbox.delivery import Delivery
from bot.rules.settings import ChannelSettings, GuildSettings, Scope
from bot.runtime.config import Config
from bot.runtime.errors import Refusal
from bot.runtime.faults import Faults
from bot.store.database import Database
from bot.store.records import NOT_SET_UP, Records
from bot.views.controls import tell, tell_error
from bot.views.text import listed
from engine import Engine

MODERATORS = discord.Permissions(manage_messages=True)
MANAGERS = discord.Permissions(manage_guild=True)

Name = TypeVar("Name", bound=str)


class Host(discord.Client):
    """What commands use of the client that runs them."""

    config: Config
    database: Database
    engine: Engine
    faults: Faults
    intake: Intake
    memory: Memory
    catch_up: CatchUp
    delivery: Delivery
    tree: "Tree"


Interaction = discord.Interaction[Host]


class _Channels(app_commands.Transformer[Host]):
    """discord.py's own list has media channels too, which Discord's specification does not allow in an option."""

    @property
    def type(self) -> discord.AppCommandOptionType:
        return discord.AppCommandOptionType.channel

    @property
    def channel_types(self) -> list[discord.ChannelType]:
        return [discord.ChannelType[name] for name in ("text", "news", "forum", "voice", "stage_voice", "category")]

    async def transform(self, interaction: Interaction, value: app_commands.AppCommandChannel, /) -> GuildChannel:
        if channel := value.resolve():
            return channel
        raise app_commands.TransformerError(value, self.type, self)


ChannelOption: TypeAlias = app_commands.Transform[GuildChannel, _Channels]


class Tree(app_commands.CommandTree[Host]):
    def __init__(self, bot: Host) -> None:
        super().__init__(
            bot,
            allowed_contexts=app_commands.AppCommandContext(guild=True),
            allowed_installs=app_commands.AppInstallationType(guild=True),
        )
        self._ids: dict[str, int] = {}

    async def sync(self, **scope: Any) -> list[app_commands.AppCommand]:
        synced = await super().sync(**scope)
        self._ids = {command.name: command.id for command in synced}
        return synced

    def linked(self, text: str) -> str:
        """Turn each `/command` in a text into one that can be tapped, if this process has learnt its id."""
        runnable = {each.qualified_name for each in self.walk_commands() if isinstance(each, app_commands.Command)}

        def link(match: re.Match[str]) -> str:
            id_ = self._ids.get(match[1].partition(" ")[0])
            return f"</{match[1]}:{id_}>" if id_ and match[1] in runnable else match[0]

        return re.sub(r"`/([a-z ]+)`", link, text)

    async def interaction_check(self, interaction: Interaction, /) -> bool:
        """Enforce a command's default permissions, which a server can override, and acknowledge it at once."""
        completing = interaction.type is discord.InteractionType.autocomplete
        command = getattr(interaction.command, "root_parent", None) or interaction.command
        try:
            if not (command and command.allowed_contexts and command.allowed_contexts.dm_channel):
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


def is_moderator(interaction: Interaction) -> bool:
    """Manage Messages counts across the server or in the log channel, not in a member's own voice room or the like."""
    member, settings = member_of(interaction), interaction.client.database.settings(interaction.guild_id)
    log = member.guild.get_channel(settings.log_channel_id) if settings else None
    return (
        not access.lacking(interaction.permissions, "manage_guild")
        or access.is_moderator(member.guild_permissions)
        or (log is not None and access.is_moderator(log.permissions_for(member)))
    )


def require_moderator(interaction: Interaction) -> None:
    if not is_moderator(interaction):
        raise Refusal("Only moderators can do that. It takes Manage Messages, server-wide or in the log channel.")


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


def rules_of(interaction: Interaction, channel_id: int | None) -> ChannelSettings:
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
    await tell(interaction, interaction.client.tree.linked(f"You {what}\n{note}".strip()))


def exceptions(interaction: Interaction, name: str, channel_id: int | None = None) -> str:
    """A reminder of the channels that a choice for the whole server does not reach."""
    own = [f"<#{id_}>" for id_, scope in own_scopes(interaction).items() if getattr(scope, name) is not None]
    return f"These keep their own {name}: {listed(own)}." if own and channel_id is None else ""


def own_scopes(interaction: Interaction) -> dict[int, Scope]:
    """The channels that have settings of their own, and still exist."""
    channels = settings_of(interaction).channels
    return {id_: scope for id_, scope in channels.items() if guild_of(interaction).get_channel(id_)}


def explained(meanings: Mapping[Name, str]) -> list[app_commands.Choice[str]]:
    """Choices that say what they do, so that nobody needs the manual."""
    return [app_commands.Choice(name=f"{name}: {meaning}", value=str(name)) for name, meaning in meanings.items()]
