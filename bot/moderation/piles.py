"""Keeps a pile-on on one card."""

from collections.abc import Sequence

from bot.moderation.memory import Heard
from bot.rules.context import Line
from bot.rules.states import Status
from bot.store.database import Database
from bot.store.records import Records
from bot.store.tables import Incident

MOST_LINES = 40
"""Of the talk that one incident keeps."""


async def needs_incident(database: Database, guild_id: int, heard: Heard, places: Sequence[int]) -> bool:
    """Add a put-down to its pile-on's card. True if there is none yet, or if a moderator has dealt with that."""
    if heard.opens_pile(places):
        return True
    async with database.write(guild_id) as records:
        incident = await records.find(Incident, Incident.message_id == heard.said.pile_id)
        if incident and incident.status is not Status.CONFIRMED:
            extend(records, incident, [*heard.lines(places[-1:]), heard.said.line])
    if incident is None or incident.status is not Status.CONFIRMED:
        return False
    for said in (*heard.before, heard.said):
        said.pile_id = said.pile_id and heard.said.message_id
    return True


async def open_among(records: Records, talk: Sequence[Line]) -> Incident | None:
    """A pile-on from before a restart, of which the memory knows nothing."""
    among = records.select(Incident, Incident.message_id.in_([line["message_id"] for line in talk]))
    return next((one for one in await records.all(among) if one.finding.pile_on and one.status is Status.OPEN), None)


def extend(records: Records, incident: Incident, lines: Sequence[Line]) -> None:
    """Add what has been said since its card."""
    known = {incident.message_id, *(line["message_id"] for line in incident.talk or ())}
    new = [line for line in lines if line["message_id"] not in known]
    if new and incident.text is not None and len(known) <= MOST_LINES:
        incident.talk = sorted([*(incident.talk or ()), *new], key=lambda line: line["message_id"])
        records.refresh_card(incident)
