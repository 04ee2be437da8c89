"""A card's buttons about its member: a warning, a note, and the list of what they have had lately."""

import discord
from discord.utils import utcnow

from bot.commands.common import Interaction, guild_of, member_of, reading, require_moderator
from bot.commands.review import acting_on
from bot.guild import access
from bot.moderation import review
from bot.rules import policy
from bot.rules.states import CARE
from bot.store import reports
from bot.store.tables import Incident
from bot.views import cards, talk
from bot.views.controls import TextPrompt, on_press, rows, tell
from bot.views.text import fit_lines

SHOWN, NOTE_LENGTH = 10, 300


@on_press("warn")
async def warn(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin) as (records, incident):
        for speaker in (member_of(interaction), guild_of(interaction).me):
            access.require_can_reply(speaker, incident.channel_id, incident.home_id)
        review.warn(records, incident, interaction.user.id)


@on_press("note")
async def note(interaction: Interaction, incident_id: str, origin: str) -> None:
    require_moderator(interaction)

    async def save(submitted: Interaction, text: str) -> None:
        async with acting_on(submitted, incident_id, origin) as (records, incident):
            review.add_note(records, incident, submitted.user.id, text[:NOTE_LENGTH])

    await interaction.response.send_modal(TextPrompt("Note", "Only moderators see it", save, limit=NOTE_LENGTH))


@on_press("record")
async def record(interaction: Interaction, incident_id: str, origin: str) -> None:
    require_moderator(interaction)
    await interaction.response.defer(ephemeral=True, thinking=True)
    async with reading(interaction) as records:
        author_id = (await records.incident(int(incident_id))).author_id
        recent = (Incident.author_id == author_id, Incident.created_at > utcnow() - policy.RECORD_SPAN)
        found = await reports.newest(records, *recent, Incident.category.not_in(CARE), limit=SHOWN)
    entries = []
    for incident in found:
        readable = access.can_read(member_of(interaction), incident)
        notes = talk.notes(incident, 2, 150) if readable and author_id != interaction.user.id else []
        entry = [cards.list_entry(incident, readable=readable, dated=True), talk.sanctions(incident), *notes]
        entries.append("\n".join(filter(None, entry)))
    embed = discord.Embed(
        title="Their last 30 days", description=fit_lines(entries, 4096) or f"<@{author_id}> has had no incident."
    )
    if len(found) == SHOWN:
        embed.set_footer(text="/incidents list has the older ones.")
    await tell(interaction, embed=embed, view=rows([cards.picker(found)] if found else []))
