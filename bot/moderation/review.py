"""What moderators and members do to an incident. Each runs in a write transaction, and so acts once."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from discord.utils import format_dt, utcnow

from bot.moderation import opening, retention
from bot.moderation.situation import HOUR
from bot.outbox import reply_states
from bot.rules import policy
from bot.rules.context import Context, Line
from bot.rules.policy import REPORTS_PER_HOUR, Finding
from bot.rules.settings import ChannelSettings, Enforcement, Mode
from bot.rules.states import ActionKind, Appeal, Hold, MessageState, Source, Status
from bot.runtime.errors import Refusal
from bot.store import fingerprints
from bot.store.records import Records
from bot.store.tables import Incident
from engine import Category

MOST_NOTES = 10


def confirm(records: Records, incident: Incident, moderator_id: int) -> None:
    _close(records, incident, moderator_id, Status.CONFIRMED)


async def dismiss(records: Records, incident: Incident, moderator_id: int, rules: ChannelSettings) -> None:
    """Close an incident as a mistake, and undo what it led to."""
    _close(records, incident, moderator_id, Status.DISMISSED)
    reply_states.withdraw(records, incident)
    await fingerprints.remember(records, incident)
    if incident.warned_at:
        if incident.warning_id:
            records.queue(ActionKind.UNWARN, incident, message_id=incident.warning_id)
        incident.warned_at = incident.warning_id = None
        records.audit(moderator_id, "took the warning back", incident)
    if incident.enforced_at:
        await _stop_enforcing_after_mistakes(records)
    if incident.timed_out:
        until, incident.timeout_until = incident.timeout_until, None
        # A timeout given for several incidents lasts until the last of them falls.
        if not await records.count(Incident, Incident.author_id == incident.author_id, Incident.timeout_until == until):
            records.queue(ActionKind.LIFT_TIMEOUT, incident, until=until, text=_reason(incident, moderator_id))
            records.audit(moderator_id, "lifted the timeout", incident)
    if _was_mistake(incident):
        await _step_back_after_mistakes(records, incident.home_id, rules.mode)


def reopen(records: Records, incident: Incident, moderator_id: int | None) -> None:
    if incident.status is Status.OPEN:
        raise Refusal("This incident is already open.")
    incident.status, incident.reviewer_id, incident.reviewed_at = Status.OPEN, None, None
    if incident.appeal and moderator_id:
        incident.appeal = Appeal.OPEN
    elif incident.appeal:  # It was about the earlier text, and the author may appeal again.
        incident.appeal = incident.appeal_text = None
    records.note(incident, moderator_id, "reopened it" if moderator_id else "reopened it, as an edit made it worse")


def delete_message(records: Records, incident: Incident, moderator_id: int) -> None:
    _require_standing(incident)
    if incident.source is Source.THREAD_NAME:
        raise Refusal("That is a thread's name. Please rename or delete the thread yourself.")
    if incident.message_state is MessageState.DELETED:
        raise Refusal("That message is already gone.")
    _imply_verdict(records, incident, moderator_id)
    records.queue(ActionKind.DELETE, incident)
    records.audit(moderator_id, "deleted the message", incident)
    message_deleted(records, incident)


def time_out(records: Records, incidents: Sequence[Incident], moderator_id: int, until: datetime) -> None:
    """Give the one author of these incidents one timeout."""
    for incident in incidents:
        _require_standing(incident)
        if policy.is_spared(incident.category):
            raise Refusal(f"#{incident.number} may be a call for help, so Parley gives no timeout for it.")
        if incident.timed_out_by_moderator:
            raise Refusal(f"<@{incident.author_id}> is already timed out for this.")
    for incident in incidents:
        incident.timeout_until = until
        _imply_verdict(records, incident, moderator_id)
        records.note(incident, moderator_id, f"timed the author out until {format_dt(until, 'f')}")
    records.queue(ActionKind.TIME_OUT, incidents[0], until=until, text=_reason(incidents[0], moderator_id))


def warn(records: Records, incident: Incident, moderator_id: int) -> None:
    _require_standing(incident)
    if policy.is_spared(incident.category):
        raise Refusal(f"#{incident.number} may be a call for help, so Parley gives no warning for it.")
    if incident.warned_at:
        raise Refusal(f"<@{incident.author_id}> has already been warned for this.")
    incident.warned_at = utcnow()
    _imply_verdict(records, incident, moderator_id)
    records.queue(ActionKind.WARN, incident)
    records.note(incident, moderator_id, "warned the author")


def add_note(records: Records, incident: Incident, moderator_id: int, text: str) -> None:
    if incident.text is None:
        raise Refusal("A note goes when the incident's text does, and that is gone.")
    if not text or len(incident.notes or ()) >= MOST_NOTES:
        raise Refusal(f"A note cannot be empty, and an incident holds {MOST_NOTES}.")
    incident.notes = [*(incident.notes or ()), {"by": moderator_id, "at": int(utcnow().timestamp()), "text": text}]
    records.note(incident, moderator_id, "added a note")


def ask_for_outcome(records: Records, incident: Incident, member_id: int) -> None:
    if incident.author_id != member_id or incident.appeal is not Appeal.OPEN:
        raise Refusal("That appeal is not waiting for an answer. `/appeal` shows how it ended.")
    incident.wants_outcome = True


def appeal(records: Records, incident: Incident, member_id: int, reason: str = "") -> None:
    own, adds_reason = incident.author_id == member_id, bool(reason) and not incident.appeal_text
    if refusal := policy.appeal_refusal(incident.status, incident.appeal, by_author=own, adds_reason=adds_reason):
        raise Refusal(refusal)
    incident.appeal_text = reason or None
    if incident.appeal is Appeal.OPEN:
        records.refresh_card(incident)
        return
    incident.appeal = Appeal.OPEN
    records.note(incident, member_id, "appealed")
    # The card may be far up the channel, where nobody would see it change.
    records.queue(ActionKind.NOTICE, incident, text=f"<@{member_id}> appealed incident #{incident.number}.")


async def require_report_left(records: Records, reporter_id: int) -> None:
    theirs = (Incident.reporter_id == reporter_id, Incident.created_at > utcnow() - HOUR)
    if await records.count(Incident, *theirs) >= REPORTS_PER_HOUR:
        raise Refusal(f"You can report {REPORTS_PER_HOUR} messages an hour. For more, please contact a moderator.")


async def report(
    records: Records, context: Context, finding: Finding | None, reporter_id: int, talk: Sequence[Line]
) -> Incident:
    """Bring a message to the moderators, unless it is already with them."""
    incident = await records.find(Incident, Incident.message_id == context.message_id)
    if incident is None:
        lately, this_hour = [
            await records.count(Incident, Incident.hold == Hold.REPORTED, Incident.created_at > utcnow() - period)
            for period in (policy.BURST_WINDOW, HOUR)
        ]
        decision = policy.decide_report(lately, this_hour, records.settings.caps)
        incident = await opening.open_incident(records, context, finding or Finding(Category.REPORT), decision, talk)
    if incident.reporter_id is None:
        incident.reporter_id = reporter_id
        records.note(incident, reporter_id, "reported it")
    return incident


def message_deleted(records: Records, incident: Incident) -> None:
    if incident.message_state is not MessageState.DELETED:
        incident.message_state = MessageState.DELETED
        reply_states.withdraw(records, incident)
        records.refresh_card(incident)


def _close(records: Records, incident: Incident, moderator_id: int, status: Status) -> None:
    if not incident.awaits_review:
        raise Refusal(f"<@{incident.reviewer_id}> has already {incident.status} this. Reopen it to change that.")
    incident.status, incident.reviewer_id, incident.reviewed_at = status, moderator_id, utcnow()
    what = f"{status} it"
    if incident.appeal is Appeal.OPEN:
        stands = status is Status.CONFIRMED
        incident.appeal = Appeal.UPHELD if stands else Appeal.OVERTURNED
        what = "upheld it on appeal" if stands else "overturned it on appeal"
        if incident.wants_outcome:
            incident.wants_outcome = None
            records.queue(ActionKind.TELL_OUTCOME, incident)
    records.note(incident, moderator_id, what)
    retention.erase_if_asked(records, incident)


def _imply_verdict(records: Records, incident: Incident, moderator_id: int) -> None:
    """Acting on an incident confirms it, which saves a second press."""
    if incident.status is Status.OPEN:
        incident.status, incident.reviewer_id, incident.reviewed_at = Status.CONFIRMED, moderator_id, utcnow()
        retention.erase_if_asked(records, incident)


def _require_standing(incident: Incident) -> None:
    if incident.status is Status.DISMISSED:
        raise Refusal(f"<@{incident.reviewer_id}> has dismissed this. Reopen it first.")


def _reason(incident: Incident, moderator_id: int) -> str:
    return f"Parley incident #{incident.number}, by moderator {moderator_id}"


def _was_mistake(incident: Incident) -> bool:
    unasked = incident.reply_message_id is not None and incident.reply_sender_id is None
    return policy.is_mistake(incident.category, replied_unasked=unasked)


async def _stop_enforcing_after_mistakes(records: Records) -> None:
    dismissed = (Incident.status == Status.DISMISSED, Incident.reviewed_at > utcnow() - timedelta(days=1))
    mistakes = await records.count(Incident, *dismissed, Incident.enforced_at.is_not(None))
    if records.settings.enforce.is_on and mistakes >= policy.MISTAKES_PER_DAY:
        what = (
            f"switched enforcement **off**, as {mistakes} incidents that it had acted on were dismissed within a day. "
            "`/settings enforce` switches it back on."
        )
        await records.change_settings(records.settings.replace(enforce=Enforcement()), None, what)


async def _step_back_after_mistakes(records: Records, home_id: int, mode: Mode) -> None:
    dismissed = records.select(
        Incident,
        Incident.home_id == home_id,
        Incident.status == Status.DISMISSED,
        Incident.reviewed_at > utcnow() - timedelta(days=1),
        Incident.reply_message_id.is_not(None),
    )
    mistakes = sum(map(_was_mistake, await records.all(dismissed)))
    if policy.steps_back(mode, mistakes):
        what = (
            f"switched <#{home_id}> to **suggest**, as {mistakes} of its replies there were dismissed within a day. "
            "Replies there now wait for approval. `/settings mode` switches it back."
        )
        await records.change_settings(records.settings.replace_in(home_id, mode=Mode.SUGGEST), None, what)
