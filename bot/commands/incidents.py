"""`/incidents`: lists, the review queue, statistics and exports."""

import asyncio
import io
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from typing import Any, Literal

import discord
from discord import app_commands
from discord.utils import utcnow
from sqlalchemy import String, select

from bot.commands.common import (
    MODERATORS,
    ChannelOption,
    Interaction,
    guild_of,
    member_of,
    reading,
    require_moderator,
    settings_of,
)
from bot.commands.review import next_in_queue, private_card
from bot.guild import access
from bot.guild.messages import lineage
from bot.rules.states import Status
from bot.runtime.errors import Refusal
from bot.store import reports
from bot.store.records import NO_SUCH_INCIDENT, Condition, Records
from bot.store.reports import Filter
from bot.store.tables import Incident
from bot.views import cards, exports
from bot.views.controls import button, on_press, rows, tell
from bot.views.report import Item, Report, render
from bot.views.stats import advice, describe_stats, draw_chart
from bot.views.text import TITLES, counted, fit_lines
from engine import CATEGORIES

PAGE_SIZE = 8
EXPORT_ROWS = 10_000
MOST_NAMES = 50
MAX_NUMBER = 2**31
AGO = {"today": 0, "yesterday": 1, "7 days ago": 7, "30 days ago": 30, "90 days ago": 90}

group = app_commands.Group(name="incidents", description="Review what Parley found.", default_permissions=MODERATORS)


def parse_day(text: str | None) -> date | None:
    if not text:
        return None
    text = text.strip().lower()
    if ago := re.fullmatch(r"(\d{1,4}) ?d(ays?)?( ago)?", text):
        return utcnow().date() - timedelta(days=int(ago[1]))
    try:
        return utcnow().date() - timedelta(days=AGO[text]) if text in AGO else date.fromisoformat(text)
    except ValueError:
        raise Refusal("Write a date like `2026-03-31`, `today` or `7 days ago`.") from None


async def _days(interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
    names = [*AGO, utcnow().date().isoformat()]
    return [app_commands.Choice(name=name, value=name) for name in names if name.startswith(typed.lower())]


def _filter_options(command: Any) -> Any:
    """Describe the options that `list` and `export` share."""
    kinds = [app_commands.Choice(name=name, value=category.value) for category, name in TITLES.items()]
    command = app_commands.choices(kind=kinds)(app_commands.autocomplete(since=_days, until=_days)(command))
    return app_commands.describe(
        member="Only this member's messages.",
        channel="Only this channel and its threads.",
        kind="Only this kind.",
        status="Only those with this verdict.",
        since="From this day (UTC), such as 2026-03-31 or 7 days ago.",
        until="Up to and including this day.",
    )(command)


def _filter(
    member: discord.User | None,
    channel: ChannelOption | None,
    kind: str | None,
    status: str | None,
    since: str | None,
    until: str | None,
) -> Filter:
    return Filter(
        member.id if member else None,
        channel.id if channel else None,
        CATEGORIES[kind] if kind else None,
        Status(status) if status else None,
        parse_day(since),
        parse_day(until),
    )


@group.command(name="list")
@_filter_options
async def list_(
    interaction: Interaction,
    member: discord.User | None = None,
    channel: ChannelOption | None = None,
    kind: str | None = None,
    status: Literal["open", "confirmed", "dismissed"] | None = None,
    since: str | None = None,
    until: str | None = None,
) -> None:
    """List incidents, the newest first."""
    settings_of(interaction)
    await _show_page(interaction, _filter(member, channel, kind, status, since, until), 0)


@on_press("page")
async def turn_page(interaction: Interaction, page: str, *packed: str) -> None:
    require_moderator(interaction)
    await interaction.response.defer()
    await _show_page(interaction, Filter.unpack(packed), int(page))


@group.command()
@app_commands.describe(number="The number on its card.")
async def show(interaction: Interaction, number: app_commands.Range[int, 1, MAX_NUMBER]) -> None:
    """Show one incident in full, with its buttons."""
    async with reading(interaction) as records:
        incident = await records.find(Incident, Incident.number == number)
    if incident is None:
        raise Refusal(NO_SUCH_INCIDENT)
    await tell(interaction, **await private_card(interaction, incident.id))


@show.autocomplete("number")
async def _numbers(interaction: Interaction, typed: str) -> list[app_commands.Choice[int]]:
    digits = "".join(re.findall("[0-9]", str(typed)))
    async with reading(interaction) as records:
        found = await reports.newest(records, Incident.number.cast(String).startswith(digits), limit=25)
    return [app_commands.Choice(name=cards.label(incident), value=incident.number) for incident in found]


@group.command()
async def queue(interaction: Interaction) -> None:
    """Go through what awaits review, one at a time. Lives at risk come first, then other urgent cases."""
    settings_of(interaction)
    await interaction.edit_original_response(**await next_in_queue(interaction))


@group.command()
@app_commands.describe(days="How far back to look. The usual is 30.", channel="Only this channel and its threads.")
async def stats(
    interaction: Interaction,
    days: app_commands.Range[int, 1, 365] = 30,
    channel: ChannelOption | None = None,
) -> None:
    """Chart the incidents, and see how often moderators agreed with Parley."""
    settings_of(interaction)
    last = utcnow().date()
    first = last - timedelta(days=days - 1)
    async with reading(interaction) as records:
        found = await reports.stats(
            records, *Filter(channel_id=channel.id if channel else None, since=first).conditions()
        )
    embed = discord.Embed(title=f"The last {counted(days, 'day')}", description=describe_stats(found))
    if lines := advice(found, settings_of(interaction), partial(lineage, guild_of(interaction))):
        embed.add_field(name="From your verdicts", value=fit_lines([*map(interaction.client.tree.linked, lines)], 1024))
    files = []
    if found.by_day:
        files.append(discord.File(await asyncio.to_thread(draw_chart, found, first, last), "incidents.png"))
        embed.set_image(url="attachment://incidents.png")
    await tell(interaction, embed=embed, files=files)


@group.command()
@app_commands.describe(format="CSV for a spreadsheet, JSON for a program, HTML for a browser.")
@_filter_options
async def export(
    interaction: Interaction,
    format: Literal["csv", "json", "html"] = "csv",
    member: discord.User | None = None,
    channel: ChannelOption | None = None,
    kind: str | None = None,
    status: Literal["open", "confirmed", "dismissed"] | None = None,
    since: str | None = None,
    until: str | None = None,
) -> None:
    """Download incidents as a file."""
    settings_of(interaction)
    conditions = _filter(member, channel, kind, status, since, until).conditions()
    too_many = Refusal("That is too much for one file. Export it in parts, with `since` and `until`.")
    async with reading(interaction) as records:
        total = await records.count(Incident, *conditions)
        if not 0 < total <= EXPORT_ROWS:
            raise too_many if total else Refusal("No incidents match.")
        table, items = list[exports.Row](), list[Item]()
        size, names = 0, await _names(interaction, records, *conditions)
        async for incident in reports.stream(records, *conditions):
            table.append(exports.row(incident, readable=access.can_read(member_of(interaction), incident), names=names))
            if (size := size + exports.size(table[-1], format)) > exports.MOST_BYTES:
                raise too_many
            items += [exports.item(incident, table[-1])] if format == "html" else []
    if format == "html":
        report = Report(
            f"Incidents in {guild_of(interaction).name}", [f"{counted(total, 'incident')}. Times are UTC."], items
        )
        data = io.BytesIO(await asyncio.to_thread(render, report))
    else:
        data = await asyncio.to_thread(exports.as_csv if format == "csv" else exports.as_json, table)
    if len(data.getbuffer()) > exports.MOST_BYTES:
        raise too_many
    note = "This copy will not expire or be erased with Parley's, so delete it when you are done."
    await tell(interaction, f"{counted(total, 'incident')}. {note}", files=[discord.File(data, f"incidents.{format}")])


async def _names(interaction: Interaction, records: Records, *where: Condition) -> dict[int, str]:
    """Of channels, and of the reviewers who are still in the server. Parley keeps no list of members."""
    guild = guild_of(interaction)
    names = {channel.id: channel.name for channel in (*guild.channels, *guild.threads)}
    reviewers = select(Incident.reviewer_id).where(Incident.guild_id == guild.id, *where).distinct().limit(MOST_NAMES)
    for id_ in filter(None, (await records.session.scalars(reviewers)).all()):
        with suppress(discord.HTTPException):
            names[id_] = (guild.get_member(id_) or await guild.fetch_member(id_)).display_name
    return names


async def _show_page(interaction: Interaction, chosen: Filter, page: int) -> None:
    async with reading(interaction) as records:
        total = await records.count(Incident, *chosen.conditions())
        last = max(total - 1, 0) // PAGE_SIZE
        page = max(0, min(page, last))
        found = await reports.newest(records, *chosen.conditions(), limit=PAGE_SIZE, offset=page * PAGE_SIZE)
    if not found:
        text = "No incidents so far." if chosen == Filter() else "No incidents match."
        await interaction.edit_original_response(content=text, embed=None, view=None)
        return
    reader = member_of(interaction)
    entries = [cards.list_entry(incident, readable=access.can_read(reader, incident), dated=True) for incident in found]
    embed = discord.Embed(title=counted(total, "incident"), description="\n".join(entries))
    turners = []
    if last:
        embed.set_footer(text=f"Page {page + 1} of {last + 1}")
        turners = [
            button("Newer", "page", page - 1, *chosen.pack(), disabled=page == 0),
            button("Older", "page", page + 1, *chosen.pack(), disabled=page == last),
        ]
    await interaction.edit_original_response(embed=embed, view=rows([cards.picker(found)], turners))
