"""Forgetting: text expires on a schedule, and is erased when its author asks."""

from datetime import timedelta
from typing import NamedTuple

from discord.utils import format_dt, time_snowflake, utcnow
from sqlalchemy import exists, or_, select, update

from bot.outbox import reply_states
from bot.rules import policy
from bot.rules.states import ActionState, Redaction, ReplyState
from bot.store import reports
from bot.store.database import Database
from bot.store.records import Records
from bot.store.tables import Action, Answer, AuditEntry, Card, Cursor, Incident

RECORD_LIFE = timedelta(days=365)
"""How long an incident's ids, scores and verdict are kept."""
BOOKKEEPING_LIFE = timedelta(days=2)
BATCH = 200
EDIT_SPACING = timedelta(seconds=2)
"""Between redactions of old cards, so that they never hold up a new one."""
HOLDS_TEXT = or_(Incident.text.is_not(None), Incident.post.is_not(None), Incident.appeal_text.is_not(None))


class Erasure(NamedTuple):
    """How many of the incidents that a member may know of lost their text, and how many keep it for now."""

    erased: int
    waiting: int
    quoting: list[int]
    """The ids of the other members' incidents that held their words."""


async def expire(database: Database, guild_id: int) -> None:
    now, done = utcnow(), 0
    while True:
        async with database.write(guild_id) as records:
            old = Incident.created_at <= now - timedelta(days=records.settings.retention_days)
            due = records.select(Incident, old | (Incident.erase_at <= now), HOLDS_TEXT)
            batch = await records.all(due.order_by(Incident.id).limit(BATCH))
            for incident in batch:
                erase_if_asked(records, incident)
                _redact(records, incident, incident.redaction or Redaction.EXPIRED)
            for incident in {incident.card_id: incident for incident in batch}.values():
                records.refresh_card(incident, now + done * EDIT_SPACING)
                done += 1
            if len(batch) < BATCH:
                await _prune(records)
                break
    await database.scrub()


async def erase(database: Database, guild_id: int, member_id: int) -> Erasure:
    """Remove all that a member wrote from a server's records and cards, bar what a moderator must see first."""
    async with database.write(guild_id) as records:
        theirs = (Incident.guild_id == guild_id, Incident.author_id == member_id)
        own, waiting = (Incident.author_id == member_id) & HOLDS_TEXT, []
        answered = Incident.id.in_(ids := await quoting(records, member_id))
        known = set(await records.all(records.select(Incident, own | answered, reports.DISCLOSED)))
        for incident in await records.all(records.select(Incident, own)):
            date = policy.erasure_date(incident.finding, incident.status, utcnow(), reported=bool(incident.reporter_id))
            if incident.text and date:
                waiting.append(incident)
                if incident.erase_at is None:
                    incident.erase_at, when = date, format_dt(date, "f")
                    what = f"asked to erase their text. It goes with your verdict, or on {when}"
                    records.note(incident, member_id, what)
            else:
                _redact(records, incident, Redaction.ERASED)
                records.note(incident, member_id, "erased their text")
        for incident in await records.all(records.select(Incident, answered)):
            if incident.post_author == str(member_id):
                incident.post = incident.post_author = None
            incident.talk = [line for line in incident.talk or () if line["author_id"] != member_id] or None
            records.note(incident, None, "erased another member's words from it at their request")
            records.erased = True
        await records.session.execute(update(Incident).where(*theirs).values(fingerprint=None))
    await database.scrub()
    # An incident that waits only because it was reported must not give the report away.
    return Erasure(len(known.difference(waiting)), sum(bool(one.risks) for one in known.intersection(waiting)), ids)


def erase_if_asked(records: Records, incident: Incident) -> None:
    """Carry out an erasure that was waiting. The caller refreshes the card."""
    if incident.erase_at:
        _redact(records, incident, Redaction.ERASED)
        records.audit(None, "erased the text at its author's request", incident)


async def quoting(records: Records, member_id: int) -> list[int]:
    """The ids of other members' incidents that keep this member's words: as the post answered, or in the talk."""
    holds = Incident.post_author.is_not(None) | Incident.talk.is_not(None)
    kept = (Incident.guild_id == records.guild_id, holds, Incident.author_id != member_id)
    rows = await records.session.execute(select(Incident.id, Incident.post_author, Incident.talk).where(*kept))
    return [
        id_
        for id_, author, talk in rows
        if author == str(member_id) or any(line["author_id"] == member_id for line in talk or ())
    ]


def _redact(records: Records, incident: Incident, why: Redaction) -> None:
    incident.text = incident.post = incident.post_author = incident.words = None
    incident.author_name = incident.reply_text = incident.appeal_text = None
    incident.versions = incident.erase_at = incident.talk = incident.notes = None
    incident.redaction, records.erased = why, True
    if incident.reply_state is ReplyState.DRAFT:
        incident.reply_state = ReplyState.NONE
    elif incident.reply_state is not ReplyState.SENT:
        reply_states.withdraw(records, incident)


async def _prune(records: Records) -> None:
    stale, ancient = utcnow() - BOOKKEEPING_LIFE, utcnow() - RECORD_LIFE
    await records.delete(Action, Action.state != ActionState.PENDING, Action.created_at < stale)
    await records.delete(Answer, Answer.created_at < stale)
    await records.delete(Cursor, Cursor.message_id < time_snowflake(stale))
    await records.delete(AuditEntry, AuditEntry.created_at < ancient)
    # A card takes its incidents with it, and waits until it has been redacted.
    await records.delete(Card, Card.created_at < ancient, ~exists().where(Action.card_id == Card.id))
