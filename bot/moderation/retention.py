"""Forgetting: text expires on a schedule, and is erased when its author asks."""

from collections.abc import Sequence
from datetime import timedelta

from discord.utils import utcnow
from sqlalchemy import exists, or_, select

from bot.moderation import replies
from bot.states import ActionState, Redaction, ReplyState
from bot.store.database import Database
from bot.store.records import Records
from bot.store.tables import Action, Answer, AuditEntry, Card, Incident

RECORD_LIFE = timedelta(days=365)
"""How long an incident's ids, scores and verdict are kept."""
BOOKKEEPING_LIFE = timedelta(days=2)
BATCH = 200
EDIT_SPACING = timedelta(seconds=2)
"""Between redactions of old cards, so that they never hold up a new one."""
HOLDS_TEXT = or_(Incident.text.is_not(None), Incident.post.is_not(None), Incident.appeal_text.is_not(None))


async def expire(database: Database, guild_id: int) -> None:
    now, done = utcnow(), 0
    while True:
        async with database.write(guild_id) as records:
            old = Incident.created_at <= now - timedelta(days=records.settings.retention_days)
            batch = await records.all(records.select(Incident, old, HOLDS_TEXT).order_by(Incident.id).limit(BATCH))
            for incident in batch:
                _redact(records, incident, incident.redaction or Redaction.EXPIRED)
            for incident in {incident.card_id: incident for incident in batch}.values():
                records.refresh_card(incident, now + done * EDIT_SPACING)
                done += 1
            if len(batch) < BATCH:
                await _prune(records)
                break
    if done:
        await database.scrub()


async def erase(database: Database, guild_id: int, member_id: int) -> int:
    """Remove all that a member wrote from a server's records and cards. Returns how many incidents held some."""
    async with database.write(guild_id) as records:
        own = await records.all(records.select(Incident, Incident.author_id == member_id, HOLDS_TEXT))
        for incident in own:
            _redact(records, incident, Redaction.ERASED)
            records.note(incident, member_id, "erased their text")
        answered = await quoting(records, member_id)
        for incident in answered:
            incident.post = incident.post_author = None
            records.note(incident, None, "erased the answered post at its author's request")
    await database.scrub()
    return len(own) + len(answered)


async def quoting(records: Records, member_id: int) -> Sequence[Incident]:
    """Other members' incidents that keep one of this member's messages as the post they answered."""
    kept = (Incident.guild_id == records.guild_id, Incident.post_author.is_not(None), Incident.author_id != member_id)
    authors = await records.session.execute(select(Incident.id, Incident.post_author).where(*kept))
    return await records.incidents(Incident.id.in_([id_ for id_, author in authors if author == str(member_id)]))


def _redact(records: Records, incident: Incident, why: Redaction) -> None:
    incident.text = incident.post = incident.post_author = incident.words = None
    incident.author_name = incident.reply_text = incident.appeal_text = None
    incident.redaction = why
    if incident.reply_state is ReplyState.DRAFT:
        incident.reply_state = ReplyState.NONE
    elif incident.reply_state is not ReplyState.SENT:
        replies.withdraw(records, incident)


async def _prune(records: Records) -> None:
    stale, ancient = utcnow() - BOOKKEEPING_LIFE, utcnow() - RECORD_LIFE
    await records.delete(Action, Action.state != ActionState.PENDING, Action.created_at < stale)
    await records.delete(Answer, Answer.created_at < stale)
    await records.delete(AuditEntry, AuditEntry.created_at < ancient)
    # A card takes its incidents with it, and waits until it has been redacted.
    await records.delete(Card, Card.created_at < ancient, ~exists().where(Action.card_id == Card.id))
