"""`/status`, `/help`, `/pause` and `/resume`."""

from datetime import timedelta

import discord
from discord import app_commands
from discord.utils import format_dt, utcnow

from bot.commands.common import Interaction, change, exceptions, guild_of, is_moderator, member_of, reading, settings_of
from bot.commands.setup import out_of_reach, warnings
from bot.rules.settings import UNTIL_RESUMED
from bot.rules.states import ActionKind, ActionState
from bot.runtime.errors import Refusal
from bot.store import reports
from bot.store.records import NOT_SET_UP
from bot.store.tables import Action, Answer, Incident
from bot.views.controls import tell
from bot.views.settings import describe_alerts, describe_enforcement, describe_pause
from bot.views.text import MODES, clip, counted, fit_lines
from engine import EngineError

ABOUT = """\
Parley is a bot that looks for personal attacks and hate, shows them to the moderators, and may answer with a calm, \
machine-written reply. It makes mistakes, so it deletes a message or times someone out by itself \
only where a server has switched that on, and it never kicks or bans.
**Not checked:** images, video, files other than text, stickers, speech, a voice channel's status, direct messages, \
what bots post, and webhooks unless this server has them checked. \
It understands English only, not other languages.

**For everyone**
- `/appeal`, or **This was a mistake** under a reply, asks a moderator to look again. If you are timed out, use \
`/appeal` in a direct message to Parley
- Hold or right-click a message, then **Apps**, then **Report message**
- `/privacy show` says what Parley keeps about you; also `/privacy export` and `/privacy erase`
- Mention Parley for small talk, or to ask how it works"""
FOR_MODERATORS = """

**For moderators**
- `/incidents queue` goes through what awaits review; also `/incidents list`, `/incidents stats` and `/incidents export`
- `/status` says how Parley is doing
- `/check`, or **Apps** then **Check message**, scores a text without acting
- `/pause` stops public replies at once, until `/resume`
- `/tone preset` chooses how replies sound, and `/tone preview` tries it

**With Manage Server**
- `/setup` chooses the log channel, and `/settings show` lists everything else
- `/audit` shows what Parley would have done with the last days, before or after `/setup`
- Too many cards? Try `/settings banter`, `/settings allow` or `/settings sensitivity`
- For the night: `/settings alerts` pings a role in an emergency, and `/settings enforce` lets Parley act by itself
- To approve each reply first, set `/settings mode` to suggest"""
PAUSES = {"15 minutes": 15, "1 hour": 60, "8 hours": 480, "1 day": 1440, "1 week": 10080}


@app_commands.command(name="help")
async def help_(interaction: Interaction) -> None:
    """What Parley does, and what it does not check."""
    text = ABOUT + FOR_MODERATORS * is_moderator(interaction)
    if interaction.client.database.settings(interaction.guild_id) is None:
        text = f"**{NOT_SET_UP}**\n\n{text}"
    await tell(interaction, embed=discord.Embed(description=interaction.client.tree.linked(text)))


@app_commands.command()
@app_commands.default_permissions(manage_messages=True)
async def status(interaction: Interaction) -> None:
    """Show the mode, the models, the queues and any faults."""
    bot, guild, settings = interaction.client, guild_of(interaction), settings_of(interaction)
    async with reading(interaction) as records:
        to_review = await records.count(Incident, reports.AWAITS_REVIEW)
        pending = await records.count(Action, Action.state == ActionState.PENDING, Action.kind != ActionKind.REMIND)
        answers = await records.count(Answer, Answer.created_at > utcnow() - timedelta(hours=1))
    faults = warnings(member_of(interaction), settings)
    recent = bot.faults.recent(guild.id)
    if bot.database.fault and all(fault.text != bot.database.fault for fault in recent):
        faults.append(f"⚠️ {clip(bot.database.fault, 250)}")  # Another server or a scheduled job met it first.
    faults += [
        f"⚠️ {clip(fault.text, 250)} ({counted(fault.count, 'time')}, last {format_dt(fault.last_at, 'R')})"
        for fault in recent
    ]
    queue = f"{counted(bot.intake.waiting(guild.id), 'message')} to judge, {counted(pending, 'action')} to carry out"
    try:
        engine = await bot.engine.status()
        models = f"Detector: {engine.detector}\nGenerator: {engine.generator}\nDevice: {engine.device}"
        queue += f", {engine.queued:,} with the models"
        faults += [f"⚠️ {clip(fault, 250)}" for fault in engine.faults]
    except EngineError as error:
        models = "Out of reach."
        faults.insert(0, f"⚠️ {clip(str(error), 250)}")
    mode = settings.rules().mode
    embed = discord.Embed(title="Parley's status", colour=discord.Colour.orange() if faults else discord.Colour.green())
    for name, value in {
        "Mode": f"**{mode}**: {MODES[mode]}. {exceptions(interaction, 'mode')}".strip() + describe_pause(settings),
        "Activity": f"{to_review:,} to review. {answers} of {settings.caps.server} replies used this hour.",
        "When you are away": f"Alerts: {describe_alerts(settings.alerts) if settings.alerts else 'off'}. "
        f"Enforcement: {describe_enforcement(settings.enforce)}.",
        "Models": clip(models, 1024),
        "Queue": queue,
        "Catch-up": _catch_up(interaction),
        "Not checked": "\n".join(out_of_reach(guild)),
        "Faults": fit_lines(faults, 1024) or "None.",
    }.items():
        if value:
            embed.add_field(name=name, value=value, inline=False)
    await tell(interaction, embed=embed)


def _catch_up(interaction: Interaction) -> str:
    bot, guild_id = interaction.client, guild_of(interaction).id
    tally = bot.catch_up.tallies.get(guild_id)
    done = (
        f"It has read {counted(tally.messages, 'missed message')}, the last {format_dt(tally.at, 'R')}."
        if tally and tally.at
        else ""
    )
    return (
        f"Parley is looking for messages that it missed. {done}".strip()
        if bot.intake.cursors.is_behind(guild_id)
        else done
    )


@app_commands.command()
@app_commands.default_permissions(manage_messages=True)
@app_commands.describe(duration="How long. Leave it out to pause until /resume.")
@app_commands.choices(duration=[app_commands.Choice(name=name, value=minutes) for name, minutes in PAUSES.items()])
async def pause(interaction: Interaction, duration: int | None = None) -> None:
    """Stop public replies, and enforcement, at once. Cards keep coming."""
    until = utcnow() + timedelta(minutes=duration) if duration else UNTIL_RESUMED
    what = f"paused replies until {format_dt(until, 'f') if duration else '`/resume`'}. Cards keep coming."
    await change(interaction, lambda settings: settings.replace(paused_until=until), what)


@app_commands.command()
@app_commands.default_permissions(manage_messages=True)
async def resume(interaction: Interaction) -> None:
    """End a pause."""
    if not settings_of(interaction).paused(utcnow()):
        raise Refusal("Replies are not paused. If Parley is quiet, `/status` and its cards say why.")
    await change(interaction, lambda settings: settings.replace(paused_until=None), "resumed replies.")
