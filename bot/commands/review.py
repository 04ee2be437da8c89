"""The buttons on an incident's card, whether in the log channel or in a private copy."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from typing import Any

import discord
from discord import ButtonStyle
from discord.utils import format_dt, utcnow
from sqlalchemy import case

from bot.commands.common import Interaction, guild_of, member_of, reading, require_moderator, writing
from bot.guild import access
from bot.guild.messages import rules_for
from bot.moderation import review
from bot.outbox import reply_states
from bot.outbox.kinds import MODELS, PUBLIC
from bot.rules.states import ActionKind, ActionState, ReplyState
from bot.runtime.errors import Refusal
from bot.store import cases, reports
from bot.store.records import NO_SUCH_INCIDENT, Records
from bot.store.tables import Action, Incident
from bot.views import cards
from bot.views.controls import Button, TextPrompt, button, on_press, rows, tell

QUEUE = ("care", "urgent", "queue")
"""The origin of a press inside `/incidents queue`: lives at risk, then the other urgent incidents, then the rest."""
MOST_PAGES = 6
TIMEOUTS = {"10 minutes": 10, "1 hour": 60, "1 day": 1440, "1 week": 10080}


@asynccontextmanager
async def acting(interaction: Interaction) -> AsyncIterator[Records]:
    """Acknowledge a moderator's press, run its transaction, then wait for its actions and report any that failed."""
    require_moderator(interaction)
    if not interaction.response.is_done():
        await interaction.response.defer()
    async with writing(interaction) as records:
        yield records
    if queued := [action for action in records.queued if action.kind in PUBLIC - {ActionKind.TELL_OUTCOME}]:
        await interaction.client.delivery.wait(records.guild_id, {action.kind for action in queued})
        async with reading(interaction) as records:
            failed = await records.find(
                Action, Action.id.in_([action.id for action in queued]), Action.error.is_not(None)
            )
        if failed:
            retry = " It will keep trying." * (failed.state is ActionState.PENDING)
            raise Refusal(f"Parley {failed.error}{retry}")


@asynccontextmanager
async def acting_on(
    interaction: Interaction, incident_id: str, origin: str, *, advance: bool = False
) -> AsyncIterator[tuple[Records, Incident]]:
    """`acting`, for one incident. A private copy of its card is redrawn, even after a refusal, as it may be stale."""
    require_moderator(interaction)
    refusal = None
    try:
        async with acting(interaction) as records:
            yield records, await _to_judge(interaction, records, incident_id)
    except Refusal as error:
        refusal = error
    if _is_private_copy(interaction):
        if advance and origin in QUEUE and refusal is None:
            await interaction.edit_original_response(**await next_in_queue(interaction, int(incident_id), origin))
        else:
            await interaction.edit_original_response(**await private_card(interaction, int(incident_id), origin))
    if refusal:
        raise refusal


async def private_card(interaction: Interaction, incident_id: int, origin: str = "") -> dict[str, Any]:
    async with reading(interaction) as records:
        found = await records.incidents(Incident.id == incident_id)
        lately = await cases.lately(records, found[0]) if found else None
    if not found:
        raise Refusal(NO_SUCH_INCIDENT)
    embed = cards.for_member(found[0], member_of(interaction), lately)
    cut = access.can_read(member_of(interaction), found[0]) and bool(cards.pages_beyond(found[0], embed))
    buttons = cards.controls(found[0], more=cut, origin=origin)
    if origin in QUEUE:
        buttons[0].append(button("Next", "next", incident_id, origin))
    return {"embed": embed, "view": rows(*buttons)}


async def next_in_queue(interaction: Interaction, after_id: int = 0, origin: str = QUEUE[0]) -> dict[str, Any]:
    """The incident after this one that awaits review, going round to the start if need be."""
    part = case((reports.LIFE_AT_RISK, 0), (reports.URGENT, 1), else_=2)
    passed = (part < QUEUE.index(origin)) | ((part == QUEUE.index(origin)) & (Incident.id <= after_id))
    theirs = (reports.AWAITS_REVIEW, access.judgeable(member_of(interaction)))
    async with reading(interaction) as records:
        waiting = await records.count(Incident, *theirs)
        others = await records.count(Incident, reports.AWAITS_REVIEW) - waiting
        query = records.select(Incident, *theirs).add_columns(part).order_by(passed, part, Incident.id)
        found = (await records.session.execute(query.limit(1))).first()
    text = f"{waiting:,} to review." if found else "Nothing is waiting for your review."
    text += f" {others:,} in channels that you cannot read, or about you." * (others > 0)
    card = await private_card(interaction, found[0].id, QUEUE[found[1]]) if found else {"embed": None, "view": None}
    return {"content": text, **card}


@on_press("open")
async def open_(interaction: Interaction, incident_id: str, origin: str = "") -> None:
    require_moderator(interaction)
    await interaction.response.defer(ephemeral=True, thinking=True)
    card = await private_card(interaction, int(incident_id))
    await tell(interaction, **card)
    async with reading(interaction) as records:
        incident = await records.incident(int(incident_id))
    pages = cards.pages_beyond(incident, card["embed"]) if access.can_read(member_of(interaction), incident) else []
    if len(pages) > MOST_PAGES:
        pages[MOST_PAGES - 1].set_footer(text="There is more. /incidents export has it all.")
    for page in pages[:MOST_PAGES]:
        await interaction.followup.send(embed=page, ephemeral=True)


@on_press("back")
async def back(interaction: Interaction, incident_id: str, origin: str) -> None:
    require_moderator(interaction)
    await interaction.response.defer()
    await interaction.edit_original_response(**await private_card(interaction, int(incident_id), origin))


@on_press("next")
async def next_(interaction: Interaction, incident_id: str, origin: str) -> None:
    require_moderator(interaction)
    await interaction.response.defer()
    await interaction.edit_original_response(**await next_in_queue(interaction, int(incident_id), origin))


@on_press("confirm")
async def confirm(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin, advance=True) as (records, incident):
        review.confirm(records, incident, interaction.user.id)


@on_press("dismiss")
async def dismiss(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin, advance=True) as (records, incident):
        await dismiss_as_presser(interaction, records, incident)


async def dismiss_as_presser(interaction: Interaction, records: Records, incident: Incident) -> None:
    access.require_can_judge(member_of(interaction), incident)
    if incident.timed_out and (missing := access.lacking(interaction.permissions, "moderate_members")):
        raise Refusal(f"Dismissing this would lift a timeout, and you need the {missing} permission for that.")
    await review.dismiss(
        records, incident, interaction.user.id, rules_for(records.settings, guild_of(interaction), incident)
    )


@on_press("reopen")
async def reopen(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin) as (records, incident):
        review.reopen(records, incident, interaction.user.id)


@on_press("send")
async def send(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin) as (records, incident):
        _require_voice(interaction, incident)
        access.require_can_reply(guild_of(interaction).me, incident.channel_id, incident.home_id)
        reply_states.send(records, incident, interaction.user.id)


@on_press("redraft")
async def redraft(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin) as (records, incident):
        _require_voice(interaction, incident)
        reply_states.redraft(records, incident)
    if _is_private_copy(interaction):
        # Without buttons meanwhile, or the draft could land on a copy that has moved on to another incident.
        await interaction.edit_original_response(view=None)
        await interaction.client.delivery.wait(records.guild_id, MODELS)
        await interaction.edit_original_response(**await private_card(interaction, int(incident_id), origin))


@on_press("retract")
async def retract(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin) as (records, incident):
        reply_states.retract(records, incident, interaction.user.id)


@on_press("edit")
async def edit(interaction: Interaction, incident_id: str, origin: str) -> None:
    require_moderator(interaction)
    async with reading(interaction) as records:  # A modal must be the first answer, so this cannot be deferred.
        shown = await _to_judge(interaction, records, incident_id)
    _require_voice(interaction, shown)

    async def save(submitted: Interaction, text: str) -> None:
        async with acting_on(submitted, incident_id, origin) as (records, incident):
            _require_voice(submitted, incident)
            reply_states.reword(records, incident, submitted.user.id, text)

    hint = "Changes the public reply at once" if shown.reply_state is ReplyState.SENT else "Saved as a draft to send"
    prompt = TextPrompt(
        f"Reply to #{shown.number}", hint, save, default=shown.reply_text, limit=reply_states.MAX_LENGTH
    )
    await interaction.response.send_modal(prompt)


@on_press("delete")
async def delete(interaction: Interaction, incident_id: str, origin: str) -> None:
    async with acting_on(interaction, incident_id, origin) as (records, incident):
        delete_as_presser(interaction, records, incident)


def delete_as_presser(interaction: Interaction, records: Records, incident: Incident) -> None:
    access.require_can_judge(member_of(interaction), incident)
    for member in (member_of(interaction), guild_of(interaction).me):
        access.require_in(incident.home_id, member, "manage_messages")
    review.delete_message(records, incident, interaction.user.id)


@on_press("timeout")
async def offer_timeouts(interaction: Interaction, incident_id: str, origin: str) -> None:
    require_timeouts(interaction)
    in_place = _is_private_copy(interaction)
    await interaction.response.defer(ephemeral=True, thinking=not in_place)
    async with reading(interaction) as records:
        incident = await _to_judge(interaction, records, incident_id)
    await require_can_time_out(interaction, incident.author_id)
    choices = durations("timeout-for", incident.id, origin)
    if in_place:
        await interaction.edit_original_response(view=rows(choices, [button("Cancel", "back", incident.id, origin)]))
    else:
        await tell(interaction, f"Time <@{incident.author_id}> out for how long?", view=rows(choices))


@on_press("timeout-for")
async def time_out(interaction: Interaction, incident_id: str, origin: str, minutes: str) -> None:
    require_timeouts(interaction)
    await interaction.response.defer()
    async with reading(interaction) as records:
        author_id = (await records.incident(int(incident_id))).author_id
    until = utcnow() + timedelta(minutes=int(minutes))
    await require_can_time_out(interaction, author_id, until)
    async with acting_on(interaction, incident_id, origin) as (records, incident):
        review.time_out(records, [incident], interaction.user.id, until)
    if not _is_private_copy(interaction):
        text = f"<@{author_id}> is timed out until {format_dt(until, 'f')}. Reopening and dismissing it lifts that."
        await interaction.edit_original_response(content=text, view=None)


def durations(*call: object) -> list[Button]:
    return [button(name, *call, minutes, style=ButtonStyle.danger) for name, minutes in TIMEOUTS.items()]


def require_timeouts(interaction: Interaction) -> None:
    require_moderator(interaction)
    access.require(interaction.permissions, "moderate_members")
    access.require(guild_of(interaction).me.guild_permissions, "moderate_members", who="Parley needs")


async def require_can_time_out(interaction: Interaction, member_id: int, until: datetime | None = None) -> None:
    guild = guild_of(interaction)
    try:
        target = await guild.fetch_member(member_id)
    except discord.NotFound:
        raise Refusal(f"<@{member_id}> has left the server.") from None
    for actor in (member_of(interaction), guild.me):
        access.require_can_time_out(actor, target)
    if until and target.timed_out_until and target.timed_out_until >= until:
        raise Refusal(f"{target.mention} is already timed out until {format_dt(target.timed_out_until, 'f')}.")


def _require_voice(interaction: Interaction, incident: Incident) -> None:
    """Nobody may speak through Parley where they could not speak themselves."""
    access.require_can_reply(member_of(interaction), incident.channel_id, incident.home_id)


async def _to_judge(interaction: Interaction, records: Records, incident_id: str) -> Incident:
    incident = await records.incident(int(incident_id))
    access.require_can_judge(member_of(interaction), incident)
    return incident


def _is_private_copy(interaction: Interaction) -> bool:
    """Whether the press came from a card that only the presser sees."""
    message = interaction.message
    return message is not None and message.flags.ephemeral and bool(message.embeds)
