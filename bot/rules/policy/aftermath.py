"""What follows from reports, edits, dismissals and requests for erasure."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.rules.policy.values import BURST_SIZE, Decision, Finding
from bot.rules.settings import Caps, Mode
from bot.rules.states import EMERGENCIES, Appeal, Hold, ReplyState, Status
from engine import CATEGORIES, Category, Sensitivity

MISTAKES_PER_DAY = 3
REPORTS_PER_HOUR = 5
ERASURE_WAIT = timedelta(days=7)
_LEVELS = [None, *reversed(Sensitivity)]


@dataclass(frozen=True)
class EditEffect:
    reopens: bool
    notifies: bool
    """The card may be far up the channel, where nobody would see it change."""
    replaces: bool
    """Whether the new version becomes the one that the incident shows."""
    withdraws_reply: bool
    discards_draft: bool


def edit_effect(old: Finding, new: Finding, status: Status, reply: ReplyState, *, comforted: bool) -> EditEffect:
    """An incident shows its gravest version: of equals the newest, unless a moderator has judged the other.

    Editing abuse into a call for help adds that risk, and does not make the abuse one.
    """
    new_risk = not set(new.risks) <= set(old.risks)
    now_hate = new.category is Category.HATE and old.category is not Category.HATE
    worse = now_hate or _LEVELS.index(new.level) > _LEVELS.index(old.level)
    # A verdict was about other words, so it covers no risk in these.
    reopens = status is not Status.OPEN and (bool(new.risks) or now_hate or (status is Status.DISMISSED and worse))
    shields = new.category.traits.needs_care and not old.category.traits.needs_care and old.level is not None
    was, now = ((one.gravest.traits.gravity, _LEVELS.index(one.level)) for one in (old, new))
    # A reply written for the earlier text no longer fits, and an unsent one needs a clear case.
    changed = new.category is not old.category or bool(new.risks) or new.quoted
    doubtful = new.level is not Sensitivity.LOW and reply is not ReplyState.SENT
    still_fits = comforted and new.category.traits.needs_care
    return EditEffect(
        reopens=reopens,
        notifies=reopens or new_risk,
        replaces=(now > was or (now == was and (status is Status.OPEN or reopens))) and not shields,
        withdraws_reply=(changed or doubtful) and not still_fits,
        discards_draft=changed and not still_fits,
    )


def decide_report(lately: int, this_hour: int, caps: Caps) -> Decision:
    """From the reports within `BURST_WINDOW` and within the hour. Reports crowd out only other reports."""
    return Decision(Hold.REPORTED, summary=lately + 1 >= BURST_SIZE or this_hour >= caps.cards)


def needs_notice(kind: Category, author_id: int, neighbours: Iterable[tuple[Category, int]]) -> bool:
    """For an incident on a summary card, given the kinds and authors of the other open ones there.

    A raid of threats is one notice for each summary. Each member in distress has their own.
    """
    authors = {author for other, author in neighbours if other is kind}
    return kind.traits.safety is not None and (author_id not in authors if kind.traits.needs_care else not authors)


def alert_kind(finding: Finding) -> Category | None:
    """Its gravest emergency, if it has one."""
    found = [CATEGORIES[risk] for risk in (*finding.risks, finding.category) if risk in EMERGENCIES]
    return max(found, key=lambda one: one.traits.gravity, default=None)


def same_alert(one: Category | None, other: Category | None) -> bool:
    return one is other or bool(one and other and one.traits.needs_care and other.traits.needs_care)


def burst_stops(decision: Decision, *, same_author: bool, comforted: bool) -> bool:
    """Whether a new incident stops another's reply that is still on its way."""
    return (decision.raid or (decision.hold is Hold.BURST and same_author)) and not comforted


def is_spared(category: Category) -> bool:
    """Whether an incident is kept from timeouts, and from whatever is done to a whole summary."""
    return category.traits.needs_care


def appeal_refusal(status: Status, appeal: Appeal | None, *, by_author: bool, adds_reason: bool) -> str | None:
    if not by_author:
        return "Only the author of that message, or a moderator, can contest this."
    if status is Status.DISMISSED:
        return "A moderator has already dismissed this, so there is nothing to appeal."
    if appeal is Appeal.OPEN and not adds_reason:
        return "Your appeal is with the moderators. `/appeal` will show their answer."
    return "A moderator has reviewed your appeal, and the decision stands." if appeal is Appeal.UPHELD else None


def is_mistake(category: Category, *, replied_unasked: bool) -> bool:
    """Whether dismissing an incident means that Parley wrongly told someone off."""
    return replied_unasked and not category.traits.needs_care


def steps_back(mode: Mode, mistakes_today: int) -> bool:
    """Whether a channel drops to `suggest`."""
    return mode is Mode.AUTO and mistakes_today >= MISTAKES_PER_DAY


def erasure_date(finding: Finding, status: Status, now: datetime, *, reported: bool) -> datetime | None:
    """The day until which an erasure waits for a verdict, if it must.

    A moderator has to see a safety concern, and a report may be one that the detectors missed.
    """
    return now + ERASURE_WAIT if (finding.risks or reported) and status is Status.OPEN else None
