"""`/setup`: choose the log channel, and find what would get in Parley's way."""

import discord
from discord import app_commands

from bot.commands.base import guild_of, member_of, writing
from bot.errors import Refusal
from bot.moderation import access
from bot.moderation.context import lineage
from bot.settings import GuildSettings, Mode
from bot.views.controls import Interaction, button, on_press, rows, tell
from bot.views.text import MODES, listed


@app_commands.command()
@app_commands.default_permissions(manage_guild=True)
@app_commands.describe(log_channel="Where Parley posts its cards. Only moderators should be able to read it.")
async def setup(interaction: Interaction, log_channel: discord.TextChannel) -> None:
    """Start Parley in this server."""
    guild = guild_of(interaction)
    if problem := access.log_problem(guild, log_channel.id):
        raise Refusal(f"{problem} Then run `/setup` again.")
    async with writing(interaction) as records:
        if records.saved_settings is None:
            await records.save_settings(GuildSettings(log_channel_id=log_channel.id))
            records.audit(interaction.user.id, f"set Parley up, with cards in {log_channel.mention}.")
        elif records.settings.log_channel_id != log_channel.id:
            moved = records.settings.replace(log_channel_id=log_channel.id)
            await records.change_settings(moved, interaction.user.id, f"moved the log to {log_channel.mention}.")
    text, view = _overview(member_of(interaction), records.settings)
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
    text, view = _overview(member_of(interaction), records.settings)
    await interaction.edit_original_response(content=text, view=view)


def warnings(viewer: discord.Member, settings: GuildSettings) -> list[str]:
    """What is wrong with Parley's permissions and its log channel right now."""
    guild = viewer.guild
    found = [problem] if (problem := access.log_problem(guild, settings.log_channel_id)) else []
    if log := guild.get_channel(settings.log_channel_id):
        readers = [
            "every member" if role.is_default() else role.mention
            for role in guild.roles
            if log.permissions_for(role).view_channel and not role.is_bot_managed()
            if not access.is_moderator(log.permissions_for(role))
        ]
        if readers:
            who = "Every member" if "every member" in readers else f"Members with {listed(readers)}"
            found.append(f"{who} can read {log.mention}, and cards quote abuse. Make it private to moderators.")
    for flag, purpose in access.FEATURE_PERMISSIONS.items():
        if missing := access.lacking(guild.me.guild_permissions, flag):
            found.append(f"Parley's role lacks **{missing}**, which it needs to {purpose}.")
    unseen = [
        channel.mention
        for channel in guild.channels
        if isinstance(channel, discord.TextChannel | discord.ForumChannel)
        if channel.id != settings.log_channel_id and not channel.permissions_for(guild.me).view_channel
        if channel.permissions_for(viewer).view_channel and not settings.rules(lineage(guild, channel.id)).exempt
    ]
    if unseen:
        found.append(f"Parley lacks **View Channel** in {listed(unseen)}, so nothing is checked there.")
    return [f"⚠️ {warning}" for warning in found]


def _overview(viewer: discord.Member, settings: GuildSettings) -> tuple[str, discord.ui.View]:
    current = settings.rules().mode
    lines = [
        f"Parley is on, and posts its cards in <#{settings.log_channel_id}>.",
        f"The mode is **{current}**: {MODES[current]}. You can switch to:",
        *(f"- **{mode}**: {MODES[mode]}" for mode in Mode if mode is not current),
        *warnings(viewer, settings),
        "Try `/check` on a sentence, or see `/help`.",
    ]
    return "\n".join(lines), rows([button(f"Switch to {mode}", "mode", mode) for mode in Mode if mode is not current])
