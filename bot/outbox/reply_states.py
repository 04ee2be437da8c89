"""The life of an incident's public reply: drafted, sent, reworded, withdrawn."""

from datetime import timedelta

from discord.utils import utcnow

from bot.rules import policy
from bot.rules.states import ActionKind, Hold, ReplyState
from bot.runtime.errors import Refusal
from bot.store.records import Records
from bot.store.tables import Incident
from engine import CARING_LINE, Category, Reply

MAX_LENGTH = 500
_PUBLIC = (ReplyState.SENDING, ReplyState.SENT)


async def recent(records: Records) -> tuple[str, ...]:
    """The server's latest replies, which the engine should not repeat."""
    posted = records.select(
        Incident, Incident.reply_message_id.is_not(None), Incident.created_at > utcnow() - timedelta(1)
    )
    latest = await records.all(posted.order_by(Incident.number.desc()).limit(10))
    return tuple(incident.reply_text for incident in latest if incident.reply_text)


def comfort(records: Records, incident: Incident) -> None:
    """Send the caring line, which waits for neither the card nor the models."""
    incident.reply_text, incident.reply_fallback = records.settings.caring_line, Category.DISTRESS
    incident.reply_state = ReplyState.SENDING
    records.queue(ActionKind.REPLY, incident)


def discard(incident: Incident) -> None:
    incident.reply_text = None
    if incident.reply_state is ReplyState.DRAFT:
        incident.reply_state = ReplyState.NONE


def redraft(records: Records, incident: Incident) -> None:
    _require_unsent(incident)
    incident.reply_state = ReplyState.DRAFTING
    incident.hold = incident.hold or Hold.WITHDRAWN  # A draft that a moderator asked for waits for them.
    records.queue(ActionKind.DRAFT, incident)
    records.refresh_card(incident)


def drafted(records: Records, incident: Incident, reply: Reply, wait: timedelta) -> None:
    """The answer to an attack goes out only once its target has had `wait` to show that it is play."""
    if incident.reply_state is not ReplyState.DRAFTING:
        return
    if not policy.may_post(reply, incident.finding):
        withdraw(records, incident)
    else:
        incident.reply_text = records.settings.caring_line if reply.text == CARING_LINE else reply.text
        incident.reply_fallback = reply.reason if reply.fallback else None
        incident.reply_state = ReplyState.DRAFT if incident.hold else ReplyState.SENDING
    if incident.reply_state is ReplyState.SENDING:
        due_at = incident.created_at + wait * policy.may_be_play(incident.finding)
        records.queue(ActionKind.REPLY, incident, due_at=max(due_at, utcnow()))
    else:
        records.refresh_card(incident)


def send(records: Records, incident: Incident, moderator_id: int) -> None:
    _require_unsent(incident)
    if not incident.reply_text:
        raise Refusal("There is no draft to send yet.")
    incident.reply_state, incident.reply_sender_id = ReplyState.SENDING, moderator_id
    records.queue(ActionKind.REPLY, incident)
    records.note(incident, moderator_id, "sent the reply")


def sent(records: Records, incident: Incident, message_id: int, text: str | None) -> None:
    """Record a posted reply, and catch up with whatever happened while it was on its way."""
    wanted = incident.reply_state is ReplyState.SENDING
    incident.reply_state, incident.reply_message_id = ReplyState.SENT, message_id
    if not wanted:
        withdraw(records, incident)
    elif incident.reply_text != text:
        records.queue(ActionKind.EDIT_REPLY, incident)
    records.refresh_card(incident)


def reword(records: Records, incident: Incident, moderator_id: int, text: str) -> None:
    _require_answerable(incident)
    if not text.strip():
        raise Refusal("A reply cannot be empty.")
    incident.reply_text, incident.reply_fallback = " ".join(text.split())[:MAX_LENGTH], None
    if incident.reply_state is ReplyState.SENT:
        records.queue(ActionKind.EDIT_REPLY, incident)
    elif incident.reply_state is not ReplyState.SENDING:
        incident.reply_state, incident.hold = ReplyState.DRAFT, incident.hold or Hold.WITHDRAWN
    records.note(incident, moderator_id, "edited the reply")


def retract(records: Records, incident: Incident, moderator_id: int) -> None:
    if incident.reply_state not in _PUBLIC:
        raise Refusal("There is no public reply to retract.")
    withdraw(records, incident)
    records.note(incident, moderator_id, "retracted the reply")


def withdraw(records: Records, incident: Incident, hold: Hold = Hold.WITHDRAWN) -> None:
    """Take down a reply that is public, or stop one that is on its way."""
    if incident.reply_state is ReplyState.SENT:
        incident.reply_state = ReplyState.RETRACTED
        records.queue(ActionKind.RETRACT, incident, message_id=incident.reply_message_id)
    elif incident.reply_state in (ReplyState.DRAFTING, ReplyState.SENDING):
        incident.reply_state = ReplyState.DRAFT if incident.reply_text else ReplyState.NONE
        incident.hold = incident.hold or hold


def _require_answerable(incident: Incident) -> None:
    if not incident.answerable:
        raise Refusal("There is nothing left to answer: this was dismissed, or its message is gone or changed.")


def _require_unsent(incident: Incident) -> None:
    _require_answerable(incident)
    if incident.reply_state in _PUBLIC:
        raise Refusal("A reply has already been sent.")
    if incident.reply_state is ReplyState.DRAFTING:
        raise Refusal("A draft is being written. It will appear on the card in a moment.")
