"""The buttons on a summary card. Each skips what the presser may not do, and says so."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from discord import ButtonStyle
from discord.utils import format_dt, utcnow

from bot.commands.common import Interaction, member_of, reading, require_moderator
from bot.commands.review import (
    acting,
    delete_as_presser,
    dismiss_as_presser,
    durations,
    require_can_time_out,
    require_timeouts,
)
from bot.guild import access
from bot.moderation import review
from bot.rules import policy
from bot.rules.states import MessageState, Status
from bot.runtime.errors import Refusal
from bot.store.records import Condition, Records
from bot.store.tables import Incident
from bot.views.controls import button, on_press, rows, tell
from bot.views.text import counted, fit_lines, listed
from engine import Category

UNREVIEWED = (Incident.status == Status.OPEN, Incident.appeal.is_(None))  # An appeal deserves a look of its own.
PUNISHABLE = (Incident.status != Status.DISMISSED, Incident.category.not_in([*filter(policy.is_spared, Category)]))
DELETABLE = (*PUNISHABLE, Incident.message_state.in_((MessageState.POSTED, MessageState.EDITED)))


class Tally:
    """Counts the parts of a bulk action that were done, and keeps the reasons for those that were not."""

    def __init__(self) -> None:
        self.done = 0
        self._skipped: list[str] = []

    @contextmanager
    def attempt(self, what: str, *, counts: bool = True) -> Iterator[None]:
        try:
            yield
            self.done += counts
        except Refusal as refusal:
            self._skipped.append(f"Skipped {what}: {refusal}")

    def report(self, headline: str) -> str:
        return fit_lines([headline, *self._skipped], 2000)

    async def tell_if_partial(self, interaction: Interaction, verb: str) -> None:
        """When all went well, the card itself shows it."""
        if self._skipped:
            await tell(interaction, self.report(f"{verb} {counted(self.done, 'incident')}."))


@on_press("confirm-all")
async def confirm_all(interaction: Interaction, card_id: str, last_id: str) -> None:
    tally = Tally()
    async with acting(interaction) as records:
        for incident in await _shown(records, card_id, last_id, *UNREVIEWED):
            with tally.attempt(f"#{incident.number}"):
                _require_routine(incident)
                access.require_can_judge(member_of(interaction), incident)
                review.confirm(records, incident, interaction.user.id)
    await tally.tell_if_partial(interaction, "Confirmed")


@on_press("dismiss-all")
async def dismiss_all(interaction: Interaction, card_id: str, last_id: str) -> None:
    tally = Tally()
    async with acting(interaction) as records:
        for incident in await _shown(records, card_id, last_id, Incident.status == Status.OPEN):
            with tally.attempt(f"#{incident.number}"):
                _require_routine(incident)
                await dismiss_as_presser(interaction, records, incident)
    await tally.tell_if_partial(interaction, "Dismissed")


@on_press("reopen-all")
async def reopen_all(interaction: Interaction, card_id: str, last_id: str) -> None:
    tally = Tally()
    async with acting(interaction) as records:
        for incident in await _shown(records, card_id, last_id, Incident.status != Status.OPEN):
            with tally.attempt(f"#{incident.number}"):
                access.require_can_judge(member_of(interaction), incident)
                review.reopen(records, incident, interaction.user.id)
    await tally.tell_if_partial(interaction, "Reopened")


@on_press("delete-all")
async def offer_deletion(interaction: Interaction, card_id: str, last_id: str) -> None:
    require_moderator(interaction)
    await interaction.response.defer(ephemeral=True, thinking=True)
    async with reading(interaction) as records:
        messages = counted(len(await _shown(records, card_id, last_id, *DELETABLE)), "message")
    view = rows([button(f"Delete {messages}", "delete-all-now", card_id, last_id, style=ButtonStyle.danger)])
    await tell(interaction, f"Delete {messages}? This cannot be undone. To spare one, dismiss it first.", view=view)


@on_press("delete-all-now")
async def delete_all(interaction: Interaction, card_id: str, last_id: str) -> None:
    tally = Tally()
    async with acting(interaction) as records:
        for incident in await _shown(records, card_id, last_id, *DELETABLE):
            with tally.attempt(f"#{incident.number}"):
                delete_as_presser(interaction, records, incident)
    await interaction.edit_original_response(
        content=tally.report(f"Deleted {counted(tally.done, 'message')}."), view=None
    )


@on_press("timeout-all")
async def offer_timeouts(interaction: Interaction, card_id: str, last_id: str) -> None:
    require_timeouts(interaction)
    await interaction.response.defer(ephemeral=True, thinking=True)
    authors = listed([f"<@{author_id}>" for author_id in await _authors(interaction, card_id, last_id)], 20)
    text = f"Time out {authors} for how long? To spare someone, dismiss their incidents first."
    await tell(interaction, text, view=rows(durations("timeout-all-for", card_id, last_id)))


@on_press("timeout-all-for")
async def time_out_all(interaction: Interaction, card_id: str, last_id: str, minutes: str) -> None:
    require_timeouts(interaction)
    await interaction.response.defer()
    tally, allowed, until = Tally(), [], utcnow() + timedelta(minutes=int(minutes))
    for author_id in await _authors(interaction, card_id, last_id):
        with tally.attempt(f"<@{author_id}>", counts=False):
            await require_can_time_out(interaction, author_id, until)
            allowed.append(author_id)
    async with acting(interaction) as records:
        for author_id in allowed:
            with tally.attempt(f"<@{author_id}>"):
                theirs = await _punishable(interaction, records, card_id, last_id, Incident.author_id == author_id)
                review.time_out(records, theirs, interaction.user.id, until)
    text = tally.report(f"Timed out {counted(tally.done, 'member')} until {format_dt(until, 'f')}.")
    await interaction.edit_original_response(content=text, view=None)


def _require_routine(incident: Incident) -> None:
    if policy.is_spared(incident.category):
        raise Refusal("It may be a call for help, so please open it from the menu.")


async def _authors(interaction: Interaction, card_id: str, last_id: str) -> list[int]:
    async with reading(interaction) as records:
        return list(dict.fromkeys(each.author_id for each in await _punishable(interaction, records, card_id, last_id)))


async def _punishable(
    interaction: Interaction, records: Records, card_id: str, last_id: str, *where: Condition
) -> Sequence[Incident]:
    return await _shown(records, card_id, last_id, *PUNISHABLE, access.judgeable(member_of(interaction)), *where)


async def _shown(records: Records, card_id: str, last_id: str, *where: Condition) -> Sequence[Incident]:
    """Those of the incidents that were on the card when it was pressed which match."""
    incidents = await records.incidents(Incident.card_id == int(card_id), Incident.id <= int(last_id), *where)
    if not incidents:
        raise Refusal("Nothing on this card is left for that.")
    return incidents
