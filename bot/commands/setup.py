"""`/setup`: choose the log channel, and find what would get in Parley's way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import discord
from discord import app_commands
from discord.abc import GuildChannel

from bot.commands.common import Interaction, guild_of, member_of, writing
from bot.guild import access
from bot.guild.messages import lineage
from bot.rules.settings import GuildSettings, Mode
from bot.runtime.errors import Refusal
from bot.views.controls import button, menu, on_press, rows, tell
from bot.views.settings import ALERTED
from bot.views.text import MODES, fit_lines, listed


@app_commands.command()
@app_commands.default_permissions(manage_guild=True)
@app_commands.describe(log_channel="Where Parley posts its cards. Only moderators should be able to read it.")
async def setup(interaction: Interaction, log_channel: discord.TextChannel) -> None:
    """Start Parley in this server."""
    guild = guild_of(interaction)
    if problem := access.log_problem(guild, log_channel.id):
        lines = [f"{problem} Then run `/setup` again.", *(f"⚠️ {each}" for each in _role_problems(guild))]
        raise Refusal("\n".join(lines))
    async with writing(interaction) as records:
        if records.saved_settings is None:
            await records.save_settings(GuildSettings(log_channel_id=log_channel.id))
            interaction.client.intake.cursors.whole.add(records.guild_id)  # Nothing can have been missed yet.
            records.audit(interaction.user.id, f"set Parley up, with cards in {log_channel.mention}.")
        elif records.settings.log_channel_id != log_channel.id:
            moved = records.settings.replace(log_channel_id=log_channel.id)
            await records.change_settings(moved, interaction.user.id, f"moved the log to {log_channel.mention}.")
    text, view = _overview(interaction, records.settings)
    await tell(interaction, text, view=view)


@on_press("mode")
async def choose_mode(interaction: Interaction, name: str) -> None:
    access.require(interaction.permissions, "manage_guild")
    await interaction.response.defer()
    mode = Mode(name)
    async with writing(interaction) as records:
        if records.settings.rules().mode is not mode:
            what = f"set the mode of the server to **{mode}**: {MODES[mode]}."
            await records.change_settings(records.settings.replace_in(None, mode=mode), interaction.user.id, what)
    text, view = _overview(interaction, records.settings)
    await interaction.edit_original_response(content=text, view=view)


def warnings(viewer: discord.Member, settings: GuildSettings) -> list[str]:
    """What is wrong with Parley's permissions and its log channel right now."""
    guild = viewer.guild
    found = [
        access.log_problem(guild, settings.log_channel_id),
        _exposure(guild.get_channel(settings.log_channel_id)),
        *_role_problems(guild),
        *access.alert_problems(guild, settings),
        *_channel_problems(_watched(viewer, settings)),
    ]
    return [f"⚠️ {warning}" for warning in found if warning]


def out_of_reach(guild: discord.Guild) -> list[str]:
    """What Parley's role keeps it from checking."""
    return [
        f"Without **{missing}**, Parley's role cannot check {what}."
        for flag, what in access.REACH_PERMISSIONS.items()
        if (missing := access.lacking(guild.me.guild_permissions, flag))
        if flag != "connect" or guild.voice_channels or guild.stage_channels
    ]


def _exposure(log: GuildChannel | None) -> str | None:
    if log is None:
        return None
    readers = [
        role
        for role in log.guild.roles
        if log.permissions_for(role).view_channel and not role.is_bot_managed()
        if not access.is_moderator(log.permissions_for(role))
    ]
    if not readers:
        return None
    who = "Every member" if readers[0].is_default() else f"Members with {listed([role.mention for role in readers])}"
    return f"{who} can read {log.mention}, and cards quote abuse. Make it private to moderators."


def _role_problems(guild: discord.Guild) -> Iterator[str]:
    for flag, purpose in access.FEATURE_PERMISSIONS.items():
        if missing := access.lacking(guild.me.guild_permissions, flag):
            yield f"Parley's role lacks **{missing}**, which it needs to {purpose}."


def _channel_problems(channels: Iterable[GuildChannel]) -> Iterator[str]:
    """What channels' own permissions take away from Parley. One in which members cannot write needs no reply."""
    lacks: defaultdict[str, list[str]] = defaultdict(list)
    for channel in channels:
        guild = channel.guild
        granted = channel.permissions_for(guild.me)
        needed = ["view_channel"]
        if granted.view_channel and any(channel.permissions_for(role).send_messages for role in _plain_roles(guild)):
            needed = ["send_messages_in_threads" if isinstance(channel, discord.ForumChannel) else "send_messages"]
            needed += ["read_message_history", *access.reading_flags(channel)]
        for flag in needed:
            if getattr(guild.me.guild_permissions, flag) and not getattr(granted, flag):
                lacks[flag].append(channel.mention)
    for flag, names in lacks.items():
        effect = "nothing is checked" if flag == "view_channel" else "it cannot reply"
        yield f"Parley lacks **{access.permission_name(flag)}** in {listed(names, 5)}, so {effect} there."


def _plain_roles(guild: discord.Guild) -> Iterator[discord.Role]:
    return (role for role in guild.roles if not role.managed and not access.is_moderator(role.permissions))


def _watched(viewer: discord.Member, settings: GuildSettings) -> list[GuildChannel]:
    """The channels that Parley is meant to check, of those that the viewer may know of."""
    return [
        channel
        for channel in viewer.guild.channels
        if not isinstance(channel, discord.CategoryChannel) and channel.id != settings.log_channel_id
        if channel.permissions_for(viewer).view_channel or access.is_hidden(channel)
        if not settings.rules(lineage(viewer.guild, channel.id)).exempt
    ]


def _hidden_text(viewer: discord.Member, settings: GuildSettings) -> Iterator[str]:
    """Say beforehand which cards will not quote their message, as that would otherwise look like a fault."""
    log = viewer.guild.get_channel(settings.log_channel_id)
    hidden = {
        channel.mention: outsider
        for channel in _watched(viewer, settings)
        if log and channel.permissions_for(viewer.guild.me).view_channel
        if (outsider := access.outsider(log, access.Channel(channel.id, channel.id)))
    }
    if hidden:
        yield (
            f"Cards from {listed(list(hidden), 5)} will keep their text behind a button, as "
            f"{listed(sorted(set(hidden.values())), 3)} can read the log without having **View Channel** there, "
            "or **Connect** in a voice channel."
        )


def _overview(interaction: Interaction, settings: GuildSettings) -> tuple[str, discord.ui.View]:
    current, viewer = settings.rules().mode, member_of(interaction)
    lines = [
        f"Parley is on, and posts its cards in <#{settings.log_channel_id}>.",
        f"The mode is **{current}**: {MODES[current]}. You can switch to:",
        *(f"- **{mode}**: {MODES[mode]}" for mode in Mode if mode is not current),
        *warnings(viewer, settings),
        *out_of_reach(viewer.guild),
        *_hidden_text(viewer, settings),
        *[interaction.client.tree.linked(f"To have a role pinged for {ALERTED}, use `/settings alerts`.")]
        * (settings.alerts is None),
        interaction.client.tree.linked("Try `/check` on a sentence, or see `/help`."),
    ]
    switches = [button(f"Switch to {mode}", "mode", mode) for mode in Mode if mode is not current]
    staff = [
        role for role in reversed(viewer.guild.roles) if not role.managed and access.is_moderator(role.permissions)
    ]
    roles = [discord.SelectOption(label=role.name, value=str(role.id)) for role in staff if not role.is_default()][:25]
    offer = [menu("Ping a role in an emergency", roles, "alert-role")] if roles and settings.alerts is None else []
    return fit_lines(lines, 2000), rows(switches, offer)
