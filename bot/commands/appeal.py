"""`/appeal`, and the "This was a mistake" button under a public reply."""

import discord
from discord import app_commands
from sqlalchemy import select

from bot.commands.common import Interaction, is_moderator, reading, settings_of
from bot.commands.review import acting, dismiss_as_presser
from bot.moderation import review
from bot.rules.states import Appeal, Status
from bot.runtime.errors import Refusal
from bot.store import reports
from bot.store.tables import Guild, Incident
from bot.views.controls import Button, TextPrompt, button, menu, on_press, rows, tell
from bot.views.talk import sanctions
from bot.views.text import TITLES, clip, fit_lines, one_line, plain

SHOWN = 10
APPEALABLE = (Incident.status != Status.DISMISSED, Incident.appeal.is_(None))
OUTCOMES = {
    Appeal.OPEN: "appeal waiting for a moderator",
    Appeal.UPHELD: "appeal declined",
    Appeal.OVERTURNED: "overturned on your appeal",
}
STATUSES = {Status.OPEN: "not reviewed yet", Status.CONFIRMED: "confirmed", Status.DISMISSED: "dismissed as a mistake"}
RECEIVED = "Your appeal is with the moderators. `/appeal` will show their answer."


@app_commands.command()
@app_commands.allowed_contexts(guilds=True, dms=True)
async def appeal(interaction: Interaction) -> None:
    """Ask the moderators to look again at a message of yours that Parley flagged."""
    # A member who is timed out can run no command in the server, so in private this covers all of theirs.
    theirs = [Incident.author_id == interaction.user.id, reports.DISCLOSED]
    if interaction.guild_id:
        settings_of(interaction)
        theirs.append(Incident.guild_id == interaction.guild_id)
    else:
        theirs.append(Incident.guild_id.in_(select(Guild.id).where(Guild.left_at.is_(None))))
    newest = select(Incident).where(*theirs).order_by(Incident.id.desc())
    async with interaction.client.database.sessions() as session:
        own = (await session.scalars(newest.limit(SHOWN))).all()
        appealable = (await session.scalars(newest.where(*APPEALABLE).limit(25))).all()
    if not own:
        here = " here" * bool(interaction.guild_id)
        await tell(interaction, f"None of your messages{here} has been flagged, so there is nothing to appeal.")
        return
    options = [
        discord.SelectOption(label=clip(f"#{each.number} {one_line(each.text or '')}", 100), value=str(each.id))
        for each in appealable
    ]
    entries = [
        _entry(each, None if interaction.guild_id else interaction.client.get_guild(each.guild_id)) for each in own
    ]
    embed = discord.Embed(title="Your flagged messages", description=fit_lines(entries, 4096))
    await tell(
        interaction, embed=embed, view=rows([menu("Choose one to appeal", options, "appeal")] if options else [])
    )


@on_press("outcome", in_private=True)
async def ask_for_outcome(interaction: Interaction, incident_id: str) -> None:
    await interaction.response.defer(ephemeral=True, thinking=True)
    async with interaction.client.database.write(await _server_of(interaction, incident_id)) as records:
        review.ask_for_outcome(records, await records.incident(int(incident_id)), interaction.user.id)
    await tell(interaction, "Parley will send you the outcome, if you accept direct messages from that server.")


@on_press("appeal", in_private=True)
async def ask_for_reason(interaction: Interaction, incident_id: str) -> None:
    async def submit(submitted: Interaction, reason: str) -> None:
        await _lodge(submitted, incident_id, reason)
        await tell(submitted, RECEIVED, view=rows([_tell_me(incident_id)]))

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
        await tell(
            interaction, RECEIVED, view=rows([button("Add a reason", "appeal", incident_id), _tell_me(incident_id)])
        )


async def _lodge(interaction: Interaction, incident_id: str, reason: str = "") -> None:
    if not interaction.response.is_done():
        await interaction.response.defer(ephemeral=True, thinking=True)
    async with interaction.client.database.write(await _server_of(interaction, incident_id)) as records:
        review.appeal(records, await records.incident(int(incident_id)), interaction.user.id, reason)


async def _server_of(interaction: Interaction, incident_id: str) -> int:
    """The one that the press came from or, in private, that of the presser's own incident."""
    if interaction.guild_id:
        return interaction.guild_id
    theirs = (Incident.id == int(incident_id), Incident.author_id == interaction.user.id, reports.DISCLOSED)
    async with interaction.client.database.sessions() as session:
        if (guild_id := await session.scalar(select(Incident.guild_id).where(*theirs))) is None:
            raise Refusal("That is not one of your flagged messages.")
    return guild_id


def _tell_me(incident_id: str) -> Button:
    return button("Tell me the outcome by direct message", "outcome", incident_id)


def _entry(incident: Incident, server: discord.Guild | None) -> str:
    outcome = OUTCOMES[incident.appeal] if incident.appeal else STATUSES[incident.status]
    text = plain(incident.text, 120) if incident.text else f"*{incident.redaction}*"
    facts = [server and plain(server.name, 60), TITLES[incident.kind], sanctions(incident), f"**{outcome}**"]
    return f"[#{incident.number}]({incident.jump_url}) {' · '.join(map(str, filter(None, facts)))}\n> {text}"
