"""`/privacy`: what Parley keeps about a member, a copy of it, and its erasure."""

import asyncio
from contextlib import suppress

import discord
from discord import ButtonStyle, app_commands
from sqlalchemy import exists

from bot.commands.common import Interaction, guild_of, reading
from bot.moderation import retention
from bot.rules.states import ActionKind, ActionState, Redaction
from bot.store import reports
from bot.store.tables import Action, Card, Incident
from bot.views import exports
from bot.views.controls import button, on_press, rows, tell
from bot.views.text import counted

POLICY = """\
Parley reads messages in this server to look for personal attacks and hate. The models run on its operator's machines, \
and nothing that you write is used to train them.
- A message that is neither flagged nor reported is not stored, unless a flagged one answers it, \
comes just after it, or is part of the same pile-on. It is held in \
memory for about ten minutes, so that the next ones can be understood.
- Otherwise its text, your display name and the post it answers are stored encrypted, and shown to moderators, \
for **{days}**.
- Ids, scores and moderators' verdicts are kept for a year. Parley keeps no score or profile of any member. \
Where this server has switched it on, your clear and confirmed incidents of 30 days are counted to decide a sanction.
- A report that no moderator has confirmed is left out of what you see here, to protect whoever made it."""
ERASE = """\
This removes what you wrote from Parley's records and from the moderators' cards in this server, and cannot be undone. \
Moderators will still see that there was an incident, and that you erased its text, which may make an appeal harder \
to judge. Your messages in the channels stay as they are.
A safety incident, such as a threat or a call for help, keeps its text until a moderator has reviewed it, for seven \
days at most. So does a message that a member has reported."""
REPORTS = "If a report of a message of yours awaits review, its text goes with the verdict, and within seven days."
CARD_WAIT_SECONDS = 10
NOT_THEIRS = ("post", "reviewer_id", "reviewer_name", "conversation", "notes", "author_name", "channel_name")

group = app_commands.Group(name="privacy", description="What Parley keeps about you.")


@group.command()
async def show(interaction: Interaction) -> None:
    """See what Parley stores, and how much of it is about you."""
    bot, mine = interaction.client, (Incident.author_id == interaction.user.id) & reports.DISCLOSED
    async with reading(interaction) as records:
        incidents = await records.count(Incident, mine)
        texts = await records.count(Incident, mine, Incident.text.is_not(None))
        answered = Incident.id.in_(await retention.quoting(records, interaction.user.id))
        texts += await records.count(Incident, answered, reports.DISCLOSED)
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
@app_commands.describe(after="Only if your last file did not hold it all: the number that came with it.")
async def export(interaction: Interaction, after: app_commands.Range[int, 0, 2**31] = 0) -> None:
    """Download what Parley keeps about you in this server."""
    member_id, text = interaction.user.id, "Here is what Parley keeps about you in this server."
    own, posts, nearby, reported, size = [], list[str | None](), list[str](), [], 0
    async with reading(interaction) as records:
        answered = set(await retention.quoting(records, member_id))
        about = ((Incident.author_id == member_id) | Incident.id.in_(answered)) & reports.DISCLOSED
        async for incident in reports.stream(records, about | (Incident.reporter_id == member_id), after=after):
            if size > exports.MOST_BYTES * 0.75:  # The rest is for the last entry, and the indentation.
                text += f" It is too much for one file, so run `/privacy export after:{after}` for the next."
                break
            row = _own_part(incident)
            if incident.author_id == member_id:
                own.append(row)
            elif incident.id in answered:
                posts += [incident.post] * (incident.post_author == str(member_id))
                nearby += [line["text"] for line in incident.talk or () if line["author_id"] == member_id]
            if incident.reporter_id == member_id:
                reported.append(incident.jump_url)
            size, after = size + exports.size(row | {"post": incident.post, "talk": incident.talk}), incident.number
    data = {
        "server_id": str(records.guild_id),
        "member_id": str(member_id),
        "incidents": own,
        "posts_that_flagged_messages_answered": posts,
        "messages_kept_around_flagged_ones": list(dict.fromkeys(nearby)),
        "messages_you_reported": reported,
    }
    await tell(
        interaction, text, files=[discord.File(await asyncio.to_thread(exports.as_json, data), "parley-data.json")]
    )


@group.command()
async def erase(interaction: Interaction) -> None:
    """Remove the text of your messages from Parley's records and cards."""
    await tell(interaction, ERASE, view=rows([button("Erase my text", "erase", style=ButtonStyle.danger)]))


@on_press("erase")
async def erase_now(interaction: Interaction) -> None:
    await interaction.response.defer()
    bot, guild_id, member_id = interaction.client, guild_of(interaction).id, interaction.user.id
    bot.memory.forget(guild_id, lambda said: said.author_id == member_id)
    erased, waiting, answered = await retention.erase(bot.database, guild_id, member_id)
    with suppress(TimeoutError):
        await asyncio.wait_for(bot.delivery.wait(guild_id, [ActionKind.CARD]), CARD_WAIT_SECONDS)
    theirs = ((Incident.author_id == member_id) & (Incident.redaction == Redaction.ERASED)) | Incident.id.in_(answered)
    async with reading(interaction) as records:
        stale = await records.count(
            Card,
            Card.message_id.is_not(None),
            exists().where(Incident.card_id == Card.id, theirs, reports.DISCLOSED),
            exists().where(Action.card_id == Card.id, Action.state == ActionState.PENDING),
        )
    lines = [
        f"Erased your text from {counted(erased, 'incident')}{' in the database' * bool(stale)}." * bool(erased),
        f"{counted(waiting, 'safety incident')} must wait: the text goes once a moderator has reviewed it, and in "
        "seven days at the latest. You need not ask again." * bool(waiting),
        f"Parley could not yet edit {counted(stale, 'card')} in the moderators' log, which may still show your text. "
        "It will keep trying, and a moderator can delete a card." * bool(stale),
    ]
    text = "\n".join(filter(None, lines)) or "There was nothing to erase."
    text += f"\n-# {REPORTS}" * (records.saved_settings is not None)
    await interaction.edit_original_response(content=text, view=None)


def _own_part(incident: Incident) -> exports.Row:
    row = exports.row(incident, readable=True) | {"display_name": incident.author_name}
    if incident.reply_message_id is None:
        row["reply"] = None  # An unsent draft is the moderators'.
    return {name: value for name, value in row.items() if name not in NOT_THEIRS}
