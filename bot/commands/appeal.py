"""`/appeal`, and the "This was a mistake" button under a public reply."""

import discord
from discord import app_commands

from bot.commands.common import Interaction, is_moderator, reading, settings_of, writing
from bot.commands.review import acting, dismiss_as_presser
from bot.moderation import review
from bot.rules.states import Appeal, Status
from bot.store import reports
from bot.store.tables import Incident
from bot.views.controls import TextPrompt, button, menu, on_press, rows, tell
from bot.views.text import TITLES, clip, one_line, plain

SHOWN = 10
APPEALABLE = (Incident.status != Status.DISMISSED, Incident.appeal.is_(None))
OUTCOMES = {
    Appeal.OPEN: "appeal waiting for a moderator",
    Appeal.UPHELD: "appeal declined",
    Appeal.OVERTURNED: "overturned on your appeal",
}
STATUSES = {Status.OPEN: "not reviewed yet", Status.CONFIRMED: "confirmed", Status.DISMISSED: "dismissed as a mistake"}
RECEIVED = "Your appeal is with the moderators. Parley sends no direct messages, so look at `/appeal` for their answer."


@app_commands.command()
async def appeal(interaction: Interaction) -> None:
    """Ask the moderators to look again at a message of yours that Parley flagged."""
    settings_of(interaction)
    own_incidents = (Incident.author_id == interaction.user.id, reports.DISCLOSED)
    async with reading(interaction) as records:
        own = await reports.newest(records, *own_incidents, limit=SHOWN)
        appealable = await reports.newest(records, *own_incidents, *APPEALABLE, limit=25)
    if not own:
        await tell(interaction, "None of your messages here has been flagged, so there is nothing to appeal.")
        return
    options = [
        discord.SelectOption(label=clip(f"#{each.number} {one_line(each.text or '')}", 100), value=str(each.id))
        for each in appealable
    ]
    embed = discord.Embed(title="Your flagged messages", description="\n".join(map(_entry, own)))
    await tell(
        interaction, embed=embed, view=rows([menu("Choose one to appeal", options, "appeal")] if options else [])
    )


@on_press("appeal")
async def ask_for_reason(interaction: Interaction, incident_id: str) -> None:
    async def submit(submitted: Interaction, reason: str) -> None:
        await _lodge(submitted, incident_id, reason)
        await tell(submitted, RECEIVED)

    prompt = TextPrompt("Appeal", "What should the moderators know? (optional)", submit, limit=500, required=False)
    await interaction.response.send_modal(prompt)


@on_press("mistake")
async def mistake(interaction: Interaction, incident_id: str) -> None:
    """A moderator's press dismisses the incident, and the author's appeals it. Nobody judges their own case."""
    await interaction.response.defer(ephemeral=True, thinking=True)
    async with reading(interaction) as records:
        incident = await records.incident(int(incident_id))
    if is_moderator(interaction) and incident.author_id != interaction.user.id:
        async with acting(interaction) as records:
            await dismiss_as_presser(interaction, records, await records.incident(incident.id))
        await tell(interaction, f"You dismissed incident #{incident.number}, and the reply is retracted.")
    else:
        await _lodge(interaction, incident_id)
        await tell(interaction, RECEIVED, view=rows([button("Add a reason", "appeal", incident_id)]))


async def _lodge(interaction: Interaction, incident_id: str, reason: str = "") -> None:
    if not interaction.response.is_done():
        await interaction.response.defer(ephemeral=True, thinking=True)
    async with writing(interaction) as records:
        review.appeal(records, await records.incident(int(incident_id)), interaction.user.id, reason)


def _entry(incident: Incident) -> str:
    outcome = OUTCOMES[incident.appeal] if incident.appeal else STATUSES[incident.status]
    text = plain(incident.text, 120) if incident.text else f"*{incident.redaction}*"
    return f"[#{incident.number}]({incident.jump_url}) {TITLES[incident.kind]} · **{outcome}**\n> {text}"
