"""What an edit to its message does to an incident. It can add evidence, and never takes any away."""

from bot.moderation import alerts, opening, review
from bot.outbox import reply_states
from bot.rules import policy
from bot.rules.context import Context
from bot.rules.policy import Finding
from bot.rules.states import ActionKind, MessageState, Status
from bot.store.records import Records
from bot.store.tables import Incident
from engine import CATEGORIES, Category

MOST_VERSIONS = 50
"""Past this, the oldest of the mildest gives way, but never the first."""


async def message_edited(records: Records, incident: Incident, context: Context, finding: Finding | None) -> None:
    if incident.message_state is MessageState.DELETED:
        return
    records.refresh_card(incident)
    if finding is None:
        incident.message_state = MessageState.CLEANED
        reply_states.withdraw(records, incident)
        return
    old = incident.finding
    effect = policy.edit_effect(old, finding, incident.status, incident.reply_state, comforted=incident.comforted)
    if effect.reopens:
        review.reopen(records, incident, None)
    if effect.withdraws_reply:
        reply_states.withdraw(records, incident)
    if effect.discards_draft:
        reply_states.discard(incident)
    _add_version(incident, context.text, finding.gravest)
    if effect.replaces:
        opening.describe(incident, context, finding)
    elif incident.text is None:  # The graver text is gone, but its kind stands.
        incident.text, incident.author_name, incident.redaction = context.text, context.author_name, None
    incident.risks = list(dict.fromkeys([*old.risks, *finding.risks]))
    incident.message_state = MessageState.EDITED
    records.queue(ActionKind.EXPLAIN, incident)
    new_emergency = policy.alert_kind(incident.finding) is not policy.alert_kind(old)
    if effect.notifies and not (new_emergency and await alerts.raise_for(records, incident)):
        opening.point_at(records, incident, "An edit made incident #{number} worse: possible {kind}.")


def reported_since_edited(records: Records, incident: Incident, context: Context) -> None:
    """A member reports words that the incident does not hold, as no detector flagged the edit."""
    if incident.text is None or context.text == incident.newest_text:
        return
    _add_version(incident, context.text, Category.REPORT)
    incident.message_state = MessageState.EDITED
    if incident.status is not Status.OPEN:
        review.reopen(records, incident, None)
        opening.point_at(records, incident, "Incident #{number} was reported after its message had been edited.")
    records.refresh_card(incident)


def _add_version(incident: Incident, text: str, kind: Category) -> None:
    if incident.text is None:
        return
    versions = incident.versions or [{"text": incident.text, "kind": incident.finding.gravest}]
    versions = [version for version in versions if version["text"] != text]
    if len(versions) >= MOST_VERSIONS:
        spare = (version for version in versions[1:] if version["text"] != incident.text)
        versions.remove(min(spare, key=lambda version: CATEGORIES[version["kind"]].traits.gravity))
    incident.versions = [*versions, {"text": text, "kind": kind}]
