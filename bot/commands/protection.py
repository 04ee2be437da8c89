"""The `/settings` that protect members when no moderator is there: alerts, enforcement and watched phrases."""

from collections import defaultdict
from functools import partial
from zlib import crc32

import discord
from discord import app_commands
from discord.app_commands import Range
from discord.utils import utcnow

from bot.commands.common import ChannelOption, Interaction, change, explained, guild_of, reading, settings_of, writing
from bot.commands.phrases import WATCHED
from bot.commands.settings import group
from bot.guild import access
from bot.guild.messages import lineage
from bot.rules import policy
from bot.rules.settings import ENFORCEABLE, Alerts, Enforcement, Mode, Sanction
from bot.runtime.errors import Refusal
from bot.store import cases
from bot.views.controls import button, on_press, rows, tell
from bot.views.settings import ALERTED, SANCTIONS, describe_alerts, describe_enforcement
from bot.views.text import counted, fit_lines


@group.command()
@app_commands.describe(
    role="Who is pinged.", channel="Where, if not in the log channel. An alert quotes nothing.", on="False stops them."
)
async def alerts(
    interaction: Interaction,
    role: discord.Role | None = None,
    channel: discord.TextChannel | None = None,
    on: bool = True,
) -> None:
    """Ping a role for threats, members in danger, pile-ons and raids."""
    if not on:
        await change(interaction, lambda settings: settings.replace(alerts=None), "switched alerts off.")
        return
    now = settings_of(interaction).alerts
    if (role := role or guild_of(interaction).get_role(now.role_id if now else 0)) is None:
        raise Refusal(f"Choose the role to ping for {ALERTED}.")
    await set_alerts(interaction, role, channel)


async def set_alerts(interaction: Interaction, role: discord.Role, channel: discord.TextChannel | None) -> None:
    guild = guild_of(interaction)
    if role.is_default():
        raise Refusal("That would ping every member. Choose your moderators' role.")
    if channel and (problem := access.log_problem(guild, channel.id)):
        raise Refusal(problem)
    chosen = Alerts(role_id=role.id, channel_id=channel.id if channel else None)
    note = "\n".join(
        f"⚠️ {one}" for one in access.alert_problems(guild, settings_of(interaction).replace(alerts=chosen))
    )
    what = f"set alerts to {describe_alerts(chosen)} for {ALERTED}."
    await change(interaction, lambda settings: settings.replace(alerts=chosen), what, note)


@on_press("alert-role")
async def choose_alert_role(interaction: Interaction, role_id: str) -> None:
    access.require(interaction.permissions, "manage_guild")
    await interaction.response.defer(ephemeral=True, thinking=True)
    if (role := guild_of(interaction).get_role(int(role_id))) is None:
        raise Refusal("That role no longer exists.")
    await set_alerts(interaction, role, None)


@group.command()
@app_commands.describe(
    action="What Parley does by itself about a clear case.",
    after="It acts once a member has this many clear or confirmed incidents in 30 days. The usual is 2.",
    channel="Only in this channel or category.",
    attacks="True for only this and any other kind set to True. False leaves personal attacks out.",
    hate="The same for hate.",
    threats="The same for threats.",
    harassment="The same for sexual harassment.",
)
@app_commands.choices(action=explained(SANCTIONS))
async def enforce(
    interaction: Interaction,
    action: str,
    after: Range[int, 1, 20] = 2,
    channel: ChannelOption | None = None,
    attacks: bool | None = None,
    hate: bool | None = None,
    threats: bool | None = None,
    harassment: bool | None = None,
) -> None:
    """Have Parley delete clear abuse, or time its author out, by itself. This replaces the whole rule."""
    given = dict(zip(ENFORCEABLE, (attacks, hate, threats, harassment), strict=True))
    kinds = tuple(kind for kind, on in given.items() if on or (on is None and not any(given.values())))
    rule = Enforcement(action=Sanction(action), after=after, kinds=kinds, channel_id=channel.id if channel else None)
    if rule.is_on and not kinds:
        raise Refusal("That leaves out every kind. To stop it, choose `action:off`.")
    before = await _set_enforcement(interaction, rule := rule if rule.is_on else Enforcement())
    lines = [f"You set enforcement to {describe_enforcement(rule)}."]
    if rule.is_on:
        lines += [await _rehearsal(interaction), *(f"⚠️ {one}" for one in _obstacles(interaction))]
    mask = "".join(str(int(kind in before.kinds)) for kind in ENFORCEABLE)
    undo = button("Undo", "enforce-undo", before.action, before.after, mask, before.channel_id or "", _mark(rule))
    await tell(interaction, fit_lines(lines, 2000), view=rows([undo]))


@on_press("enforce-undo")
async def undo_enforcement(
    interaction: Interaction, action: str, after: str, mask: str, channel_id: str, mark: str
) -> None:
    access.require(interaction.permissions, "manage_guild")
    if mark != _mark(settings_of(interaction).enforce):
        raise Refusal("Enforcement has been changed since. `/settings show` says how it stands.")
    await interaction.response.defer()
    kinds = tuple(kind for kind, on in zip(ENFORCEABLE, mask, strict=True) if on == "1")
    rule = Enforcement(action=Sanction(action), after=int(after), kinds=kinds, channel_id=int(channel_id or 0) or None)
    await _set_enforcement(interaction, rule)
    await interaction.edit_original_response(content=f"Enforcement is back to {describe_enforcement(rule)}.", view=None)


def _mark(rule: Enforcement) -> str:
    return str(crc32(rule.model_dump_json().encode()))


async def _set_enforcement(interaction: Interaction, rule: Enforcement) -> Enforcement:
    """Gives the rule that it replaces. Nobody may have Parley do what they could not do themselves."""
    access.require(interaction.permissions, *rule.permissions)
    async with writing(interaction) as records:
        if (before := records.settings.enforce) == rule:
            raise Refusal("It is already set that way, so nothing changed.")
        what = f"set enforcement to {describe_enforcement(rule)}."
        await records.change_settings(records.settings.replace(enforce=rule), interaction.user.id, what)
    return before


async def _rehearsal(interaction: Interaction) -> str:
    since, settings = utcnow() - policy.RECORD_SPAN, settings_of(interaction)
    async with reading(interaction) as records:
        found = await cases.cases(records, since - policy.RECORD_SPAN, partial(lineage, guild_of(interaction)))
    by_author = defaultdict(list)
    for case in found:
        by_author[case.author_id].append(case)
    # It could not have known of a later dismissal, so those count here.
    acted = [
        case
        for case in found
        if case.at > since and policy.calls_for_sanction(case.unjudged(), by_author[case.author_id], settings)
    ]
    members, mistakes = len({case.author_id for case in acted}), sum(case.dismissed for case in acted)
    text = f"In the last 30 days it would have acted on **{counted(len(acted), 'message')}**"
    text += f" from {counted(members, 'member')}" * bool(acted)
    return text + (f", of which moderators dismissed **{mistakes}**." if acted else ".")


def _obstacles(interaction: Interaction) -> list[str]:
    settings, found = settings_of(interaction), []
    if missing := access.lacking(guild_of(interaction).me.guild_permissions, *settings.enforce.permissions):
        found.append(f"Parley's role lacks **{missing}**, so it cannot do that yet.")
    if settings.rules(filter(None, [settings.enforce.channel_id])).mode is not Mode.AUTO:
        found.append("It acts only where the mode is **auto**.")
    return found


@group.command()
@app_commands.describe(phrase="Words that should get a card here, whatever else is said.")
async def watch(interaction: Interaction, phrase: Range[str, 2, 100]) -> None:
    """Get a card, and no public reply, for a phrase. Disguised spellings count."""
    await WATCHED.add(interaction, phrase, "put a watch on the phrase")


@group.command()
@app_commands.describe(phrase="One of the watched phrases.")
async def unwatch(interaction: Interaction, phrase: Range[str, 1, 100]) -> None:
    """Stop watching for a phrase."""
    await WATCHED.remove(interaction, phrase, "ended the watch on the phrase")


@unwatch.autocomplete("phrase")
async def _watched_phrases(interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
    return WATCHED.choices(interaction, typed)


@group.command()
@app_commands.describe(checked="True checks them. Members can report them either way.")
async def webhooks(interaction: Interaction, checked: bool) -> None:
    """Check what webhooks post, such as a bridge or PluralKit."""
    what = f"switched the checking of webhooks' messages {'on' if checked else 'off'}."
    await change(interaction, lambda settings: settings.replace(webhooks=checked), what)
