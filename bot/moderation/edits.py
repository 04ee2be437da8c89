"""What an edit to its message does to an incident. It can add evidence, and never takes any away."""

from collections.abc import Iterable

from bot.moderation import claims, replies, review
from bot.moderation.context import Context
from bot.moderation.policy import Finding
from bot.states import GRAVEST_FIRST, ActionKind, Category, MessageState, ReplyState, Status
from bot.store.records import Records
from bot.store.tables import Incident
from engine import Sensitivity

MOST_VERSIONS = 50
"""Past this, the oldest of the mildest gives way."""
_LEVELS = [*Sensitivity, None]


def message_edited(records: Records, incident: Incident, context: Context, finding: Finding | None) -> None:
    if incident.message_state is MessageState.DELETED:
        return
    if finding is None:
        incident.message_state = MessageState.CLEANED
        replies.withdraw(records, incident)
    else:
        new_risk = not set(finding.risks) <= set(incident.risks)
        reopens = incident.status is not Status.OPEN and (
            new_risk or (incident.status is Status.DISMISSED and _is_worse(finding, incident))
        )
        if reopens:
            review.reopen(records, incident, None)
        _drop_unfitting_reply(records, incident, finding)
        _add_version(incident, context, finding)
        incident.message_state = MessageState.EDITED
        records.queue(ActionKind.EXPLAIN, incident)
        if reopens or new_risk:  # The card may be far up the channel, where nobody would see it change.
            claims.point_at(records, incident, "An edit made incident #{number} worse: possible {kind}.")
    records.refresh_card(incident)


def _drop_unfitting_reply(records: Records, incident: Incident, finding: Finding) -> None:
    """A reply written for the earlier text no longer fits, and an unsent one needs a clear case."""
    if incident.comforted and finding.category.needs_care:
        return
    changed = finding.category is not incident.category or bool(finding.risks) or finding.quoted
    if changed or (finding.level is not Sensitivity.LOW and incident.reply_state is not ReplyState.SENT):
        replies.withdraw(records, incident)
    if changed:
        incident.reply_text = None
        if incident.reply_state is ReplyState.DRAFT:
            incident.reply_state = ReplyState.NONE


def _add_version(incident: Incident, context: Context, finding: Finding) -> None:
    """The incident shows the gravest version: of equals the newest, unless a moderator has judged the other."""
    was, now = _mildness(incident.category, incident.risks), _mildness(finding.category, finding.risks)
    if incident.text is not None:
        versions = incident.versions or [{"text": incident.text, "kind": GRAVEST_FIRST[was]}]
        versions = [version for version in versions if version["text"] != context.text]
        if len(versions) >= MOST_VERSIONS:
            spare = (version for version in versions if version["text"] != incident.text)
            versions.remove(max(spare, key=lambda version: _mildness(version["kind"])))
        incident.versions = [*versions, {"text": context.text, "kind": GRAVEST_FIRST[now]}]
    risks = list(dict.fromkeys([*incident.risks, *finding.risks]))
    old, new = (was, _LEVELS.index(incident.level)), (now, _LEVELS.index(finding.level))
    if new < old or (new == old and incident.status is Status.OPEN):
        claims.describe(incident, context, finding)
    elif incident.text is None:  # The graver text is gone, but its kind stands.
        incident.text, incident.author_name, incident.redaction = context.text, context.author_name, None
    incident.risks = risks


def _mildness(category: str, risks: Iterable[str] = ()) -> int:
    return min(GRAVEST_FIRST.index(Category(kind)) for kind in (category, *risks))


def _is_worse(finding: Finding, incident: Incident) -> bool:
    now_hate = finding.category is Category.HATE and incident.category is not Category.HATE
    return now_hate or _LEVELS.index(finding.level) < _LEVELS.index(incident.level)
