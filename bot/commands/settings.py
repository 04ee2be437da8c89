"""`/settings`: what is checked, and how much Parley says. Each change is logged with who made it."""

from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Range

from bot.commands.common import (
    MANAGERS,
    ChannelOption,
    Interaction,
    change,
    exceptions,
    explained,
    guild_of,
    own_scopes,
    reading,
    rules_of,
    settings_of,
)
from bot.commands.phrases import ALLOWED
from bot.commands.tone import CHANNEL
from bot.rules.settings import CHECKS, GuildSettings, Mode, Scope
from bot.runtime.errors import Refusal
from bot.store.tables import AuditEntry
from bot.views.cards import history_line
from bot.views.controls import tell
from bot.views.settings import CHECK_NAMES, describe_caps, on_off, overview
from bot.views.text import MODES, SENSITIVITIES, counted, fit_lines, place
from engine import AD_HOMINEM_TYPES, Kind, Sensitivity

group = app_commands.Group(name="settings", description="Tune Parley for this server.", default_permissions=MANAGERS)


@group.command()
async def show(interaction: Interaction) -> None:
    """Show every setting."""
    settings = settings_of(interaction)
    roles = [role.mention for role in guild_of(interaction).roles if role.id in settings.exempt_roles]
    await tell(interaction, embed=overview(settings, roles, own_scopes(interaction)))


@group.command()
@app_commands.describe(mode="How much Parley does by itself.", channel=CHANNEL)
@app_commands.choices(mode=explained(MODES))
async def mode(interaction: Interaction, mode: str, channel: ChannelOption | None = None) -> None:
    """Choose whether Parley replies by itself, suggests replies, or only observes."""
    chosen, id_ = Mode(mode), channel.id if channel else None
    what = f"set the mode of {place(id_)} to **{chosen}**: {MODES[chosen]}."
    note = exceptions(interaction, "mode", id_)
    await change(interaction, lambda settings: settings.replace_in(id_, mode=chosen), what, note)


@group.command()
@app_commands.describe(level="At any level, only clear cases are answered in public.", channel=CHANNEL)
@app_commands.choices(level=explained(SENSITIVITIES))
async def sensitivity(interaction: Interaction, level: str, channel: ChannelOption | None = None) -> None:
    """Choose how readily a message gets a card."""
    chosen, id_ = Sensitivity(level), channel.id if channel else None
    what = f"set the sensitivity of {place(id_)} to **{chosen}**: {SENSITIVITIES[chosen]}."
    note = exceptions(interaction, "sensitivity", id_)
    await change(interaction, lambda settings: settings.replace_in(id_, sensitivity=chosen), what, note)


@group.command()
@app_commands.describe(name="A detector, or one type of personal attack.", on="False switches it off.", channel=CHANNEL)
@app_commands.choices(name=[app_commands.Choice(name=CHECK_NAMES[name], value=name) for name in CHECKS])
async def detector(interaction: Interaction, name: str, on: bool, channel: ChannelOption | None = None) -> None:
    """Switch a detector, or one type of personal attack, on or off."""
    id_ = channel.id if channel else None
    what = f"switched the detection of **{CHECK_NAMES[name]}** {on_off(on)} in {place(id_)}."
    all_off = Kind.AD_HOMINEM in rules_of(interaction, id_).checks_off
    note = "All personal attacks are still switched off there." * (on and all_off and name in AD_HOMINEM_TYPES)
    await change(interaction, lambda settings: _switch(settings, id_, {name: on}), what, note)


@group.command()
@app_commands.describe(channel="A channel where friends trade insults for fun.")
async def banter(interaction: Interaction, channel: ChannelOption) -> None:
    """Let rough talk pass in a channel, but still catch hate and threats."""
    what = (
        f"made {channel.mention} a banter channel: personal attacks pass, but hate, slurs and threats still get a card."
    )
    checks: dict[str, bool] = {Kind.AD_HOMINEM.value: False, Kind.HATE.value: True}
    await change(
        interaction, lambda settings: _switch(settings, channel.id, checks), what, "`/settings reset` undoes it."
    )


@group.command()
@app_commands.describe(
    role="Members with this role are never flagged.",
    channel="Nothing is read in this channel or category.",
    on="False ends the exemption.",
)
async def exempt(
    interaction: Interaction, role: discord.Role | None = None, channel: ChannelOption | None = None, on: bool = True
) -> None:
    """Leave a role or a channel unchecked."""
    if role is None and channel is None:
        raise Refusal("Choose a role or a channel to exempt.")
    if role is not None and role.is_default() and on:
        raise Refusal("That would switch Parley off for everyone. To silence it, use `/pause` or observe mode.")

    def edit(settings: GuildSettings) -> GuildSettings:
        if role is not None:
            roles = settings.exempt_roles | {role.id} if on else settings.exempt_roles - {role.id}
            settings = settings.replace(exempt_roles=roles)
        if channel is not None:
            inherited = settings.rules([channel.category_id or 0]).exempt
            settings = settings.replace_in(channel.id, exempt=None if on == inherited else on)
        return settings

    names = " and ".join(target.mention for target in (role, channel) if target)
    await change(interaction, edit, f"exempted {names}." if on else f"ended the exemption of {names}.")


@group.command()
@app_commands.describe(phrase="Words that are harmless here, such as a nickname or an in-joke.")
async def allow(interaction: Interaction, phrase: Range[str, 2, 100]) -> None:
    """Ignore a phrase. The rest of a message is still checked."""
    await ALLOWED.add(interaction, phrase, "allowed the phrase")


@group.command()
@app_commands.describe(phrase="One of the allowed phrases.")
async def disallow(interaction: Interaction, phrase: Range[str, 1, 100]) -> None:
    """Stop ignoring a phrase."""
    await ALLOWED.remove(interaction, phrase, "removed the allowed phrase")


@disallow.autocomplete("phrase")
async def _allowed_phrases(interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
    return ALLOWED.choices(interaction, typed)


@group.command()
@app_commands.describe(
    member="Replies an hour to one member.",
    channel="Replies an hour in one channel.",
    server="Replies an hour in the whole server.",
    cards="Cards an hour. Beyond this, incidents share summary cards.",
)
async def caps(
    interaction: Interaction,
    member: Range[int, 0, 60] | None = None,
    channel: Range[int, 0, 120] | None = None,
    server: Range[int, 0, 240] | None = None,
    cards: Range[int, 1, 600] | None = None,
) -> None:
    """Limit how many replies and cards Parley posts in an hour."""
    given = {"member": member, "channel": channel, "server": server, "cards": cards}
    changes = {name: value for name, value in given.items() if value is not None}
    new = settings_of(interaction).caps.model_copy(update=changes)
    if not changes:
        await tell(interaction, f"The caps are {describe_caps(new)}.")
        return
    await change(interaction, lambda settings: settings.replace(caps=new), f"set the caps to {describe_caps(new)}.")


@group.command()
@app_commands.describe(days="After this, text is removed from the database and from cards.")
async def retention(interaction: Interaction, days: Range[int, 1, 365]) -> None:
    """Choose how long the text of flagged messages is kept."""
    what = f"set the text of flagged messages to expire after **{counted(days, 'day')}**."
    note = "Anything older goes within the hour."
    await change(interaction, lambda settings: settings.replace(retention_days=days), what, note)


@group.command()
@app_commands.describe(on="False stops it.", every="How often. The usual is each week.")
async def digest(interaction: Interaction, on: bool = True, every: Literal["day", "week"] | None = None) -> None:
    """Get a daily or weekly summary in the log channel."""
    days = {"day": 1, "week": 7, None: settings_of(interaction).digest_days}[every]
    what = f"switched the {'daily' if days == 1 else 'weekly'} digest {on_off(on)}."
    await change(interaction, lambda settings: settings.replace(digest=on, digest_days=days), what)


@group.command()
@app_commands.describe(channel="It will follow its category and the server again.")
async def reset(interaction: Interaction, channel: ChannelOption) -> None:
    """Clear a channel's own mode, sensitivity, tone, switches and exemption."""
    what = f"cleared the settings of {channel.mention}."
    await change(interaction, lambda settings: settings.replace_in(channel.id, **dict(Scope())), what)


@group.command()
async def history(interaction: Interaction) -> None:
    """Show who changed which setting."""
    settings_of(interaction)
    async with reading(interaction) as records:
        changes = records.select(AuditEntry, AuditEntry.incident_id.is_(None))
        entries = await records.all(changes.order_by(AuditEntry.id.desc()).limit(20))
    text = fit_lines([history_line(entry) for entry in entries], 4096) or "Nothing has changed in the last year."
    await tell(interaction, embed=discord.Embed(title="Latest changes", description=text))


def _switch(settings: GuildSettings, channel_id: int | None, checks: dict[str, bool]) -> GuildSettings:
    return settings.replace_in(channel_id, checks=settings.scope(channel_id).checks | checks)
