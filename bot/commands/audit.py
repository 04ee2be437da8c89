"""`/audit`: what Parley would have done with a server's recent history."""

import asyncio
import io
from datetime import datetime, timedelta

import discord
from discord import app_commands
from discord.utils import format_dt, utcnow

from bot.audit.auditor import Auditor
from bot.audit.rates import report_of
from bot.audit.server import read_back
from bot.commands.common import ChannelOption, Interaction, guild_of, member_of
from bot.guild import history
from bot.guild.messages import lineage
from bot.rules.settings import GuildSettings
from bot.runtime.errors import Refusal
from bot.views.controls import tell
from bot.views.exports import MOST_BYTES
from bot.views.report import describe_rates, render_within
from bot.views.text import counted, listed

TIME_TO_READ = timedelta(minutes=13)
"""Of the 15 in which an interaction can be answered."""
PROGRESS_EVERY = timedelta(seconds=5)

_running = asyncio.Lock()


@app_commands.command()
@app_commands.default_permissions(manage_guild=True)
@app_commands.describe(days="How far back to read.", channel="Only this channel or category, with its threads.")
async def audit(
    interaction: Interaction, days: app_commands.Range[int, 1, 90] = 7, channel: ChannelOption | None = None
) -> None:
    """See what Parley would have flagged lately. It acts on nothing, and stores nothing."""
    if _running.locked():
        raise Refusal("Parley runs one audit at a time, and one is running. Try again in a few minutes.")
    async with _running:
        await _audit(interaction, days, channel.id if channel else None)


async def _audit(interaction: Interaction, days: int, channel_id: int | None) -> None:
    bot, guild, now = interaction.client, guild_of(interaction), utcnow()
    settings, since = bot.database.settings(guild.id) or GuildSettings(log_channel_id=0), now - timedelta(days=days)

    def wanted(place: discord.abc.GuildChannel | discord.Thread) -> bool:
        there = channel_id is None or channel_id in lineage(guild, place.id, getattr(place, "parent_id", None))
        return there and history.may_read(member_of(interaction), place)

    places = [place for place in await history.places(guild, settings, since, wanted) if wanted(place)]
    readable = [place for place in places if history.may_read(guild.me, place)]
    closed = [
        one for one in guild.text_channels if not history.may_read(guild.me, one) and channel_id in (None, one.id)
    ]
    notes = [
        f"Parley may not read {counted(len(closed), 'channel')}. It needs View Channel and Read Message History."
    ] * bool(closed)
    if not readable:
        raise Refusal(
            " ".join(["No channel that you and Parley may both read has had a message in that time.", *notes])
        )
    auditor, shown_at = Auditor(bot.engine, settings), now

    async def go_on(reached: datetime) -> bool:
        nonlocal shown_at
        await bot.intake.lull()
        if utcnow() - shown_at >= PROGRESS_EVERY:
            shown_at, read = utcnow(), counted(auditor.ticks.total(), "message")
            done = min((now - reached) / (now - since), 0.99)
            await tell(interaction, f"Reading: {done:.0%}. {read} so far, back to {format_dt(reached, 'f')}.")
        return utcnow() - now < TIME_TO_READ

    await tell(interaction, f"Reading {counted(len(readable), 'channel')}…")
    outcome = await read_back(auditor, readable, since, now, go_on)
    if outcome.since > since:
        notes.append(f"There was time only for the newest part, from {outcome.since:%d %b %Y, %H:%M} UTC on.")
    if unread := outcome.unread:
        notes.append(f"Parley could not read {listed([f'#{place.name}' for place in unread], 5)}.")
    stretch = max((now - outcome.since) / timedelta(days=1), 1 / 144)
    report = report_of(auditor, f"What Parley would have done in {guild.name}", notes, stretch)
    page = await asyncio.to_thread(render_within, report, MOST_BYTES)
    lines = [report.lines[0], *map(discord.utils.escape_markdown, notes), *describe_rates(report.rates)]
    lines.append("Open the file in a browser. It quotes members, so delete it when you are done.")
    await tell(interaction, "\n".join(lines), files=[discord.File(io.BytesIO(page), "audit.html")])
