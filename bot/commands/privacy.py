"""`/privacy`: what Parley keeps about a member, a copy of it, and its erasure."""

import discord
from discord import ButtonStyle, app_commands

from bot.commands.base import guild_of, reading
from bot.moderation import retention
from bot.store.tables import Incident
from bot.views import exports
from bot.views.controls import Interaction, button, on_press, rows, tell
from bot.views.text import counted

POLICY = """\
Parley reads messages in this server to look for personal attacks and hate. The models run on its operator's machines, \
and nothing that you write is used to train them.
- A message that is neither flagged nor reported is not stored, unless a flagged message answers it.
- Otherwise its text, your display name and the post it answers are stored encrypted, and shown to moderators, \
for **{days}**.
- Ids, scores and moderators' verdicts are kept for a year. Parley keeps no score or profile of any member."""
ERASE = """\
This removes what you wrote from Parley's records and from the moderators' cards in this server, and cannot be undone. \
Moderators will still see that there was an incident, and that you erased its text, which may make an appeal harder \
to judge. Your messages in the channels stay as they are."""
NOT_THEIRS = ("post", "reviewer_id")

group = app_commands.Group(name="privacy", description="What Parley keeps about you.")


@group.command()
async def show(interaction: Interaction) -> None:
    """See what Parley stores, and how much of it is about you."""
    bot, mine = interaction.client, Incident.author_id == interaction.user.id
    async with reading(interaction) as records:
        incidents = await records.count(Incident, mine)
        texts = await records.count(Incident, mine, Incident.text.is_not(None))
        texts += len(await retention.quoting(records, interaction.user.id))
    if records.saved_settings is None:
        lines = ["Parley is not set up in this server, so it checks and stores nothing here."]
    else:
        lines = [
            POLICY.format(days=counted(records.settings.retention_days, "day")),
            f"About you, it has **{counted(incidents, 'incident')}** and the text of **{counted(texts, 'message')}**.",
            "`/privacy export` gives you a copy, and `/privacy erase` removes the text.",
        ]
    if bot.config.privacy_url:
        lines.append(f"The full policy: <{bot.config.privacy_url}>")
    await tell(interaction, "\n".join(lines))


@group.command()
async def export(interaction: Interaction) -> None:
    """Download what Parley keeps about you in this server."""
    member_id = interaction.user.id
    async with reading(interaction) as records:
        own = await records.incidents(Incident.author_id == member_id)
        reported = await records.incidents(Incident.reporter_id == member_id)
        answered = await retention.quoting(records, member_id)
    data = {
        "server_id": str(records.guild_id),
        "member_id": str(member_id),
        "incidents": [_own_part(incident) for incident in own],
        "posts_that_flagged_messages_answered": [incident.post for incident in answered],
        "messages_you_reported": [incident.jump_url for incident in reported],
    }
    file = discord.File(exports.as_json(data), "parley-data.json")
    await tell(interaction, "Here is what Parley keeps about you in this server.", files=[file])


@group.command()
async def erase(interaction: Interaction) -> None:
    """Remove the text of your messages from Parley's records and cards."""
    await tell(interaction, ERASE, view=rows([button("Erase my text", "erase", style=ButtonStyle.danger)]))


@on_press("erase")
async def erase_now(interaction: Interaction) -> None:
    await interaction.response.defer()
    count = await retention.erase(interaction.client.database, guild_of(interaction).id, interaction.user.id)
    text = f"Erased your text from {counted(count, 'incident')}." if count else "Parley holds no text of yours here."
    await interaction.edit_original_response(content=text, view=None)


def _own_part(incident: Incident) -> exports.Row:
    row = exports.row(incident, readable=True) | {"display_name": incident.author_name}
    if incident.reply_message_id is None:
        row["reply"] = None  # An unsent draft is the moderators'.
    return {name: value for name, value in row.items() if name not in NOT_THEIRS}
