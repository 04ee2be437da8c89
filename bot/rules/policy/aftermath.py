"""What follows from reports, edits, dismissals and requests for erasure."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.rules.policy.values import BURST_SIZE, Decision, Finding
from bot.rules.settings import Caps, Mode
from bot.rules.states import Hold, ReplyState, Status
from engine import Category, Sensitivity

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
    """An incident shows its gravest version: of equals the newest, unless a moderator has judged the other."""
    new_risk = not set(new.risks) <= set(old.risks)
    now_hate = new.category is Category.HATE and old.category is not Category.HATE
    worse = now_hate or _LEVELS.index(new.level) > _LEVELS.index(old.level)
    reopens = status is not Status.OPEN and (new_risk or (status is Status.DISMISSED and worse))
    was, now = ((one.gravest.traits.gravity, _LEVELS.index(one.level)) for one in (old, new))
    # A reply written for the earlier text no longer fits, and an unsent one needs a clear case.
    changed = new.category is not old.category or bool(new.risks) or new.quoted
    doubtful = new.level is not Sensitivity.LOW and reply is not ReplyState.SENT
    still_fits = comforted and new.category.traits.needs_care
    return EditEffect(
        reopens=reopens,
        notifies=reopens or new_risk,
        replaces=now > was or (now == was and (status is Status.OPEN or reopens)),
        withdraws_reply=(changed or doubtful) and not still_fits,
        discards_draft=changed and not still_fits,
    )


def decide_report(lately: int, this_hour: int, caps: Caps) -> Decision:
    """From the reports within `BURST_WINDOW` and within the hour. Reports crowd out only other reports."""
    return Decision(Hold.REPORTED, summary=lately + 1 >= BURST_SIZE or this_hour >= caps.cards)


def needs_notice(kind: Category, author_id: int, neighbours: Iterable[tuple[Category, int]]) -> bool:
    """For an incident on a summary card, given the kinds and authors of the others there.

    A raid of threats is one notice for each summary. Each member in distress has their own.
    """
    authors = {author for other, author in neighbours if other is kind}
    return kind.traits.safety is not None and (author_id not in authors if kind.traits.needs_care else not authors)


def is_mistake(category: Category, *, replied_unasked: bool) -> bool:
    """Whether dismissing an incident means that Parley wrongly told someone off."""
    return replied_unasked and not category.traits.needs_care


def steps_back(mode: Mode, mistakes_today: int) -> bool:
    """Whether a channel drops to `suggest`."""
    return mode is Mode.AUTO and mistakes_today >= MISTAKES_PER_DAY


def erasure_date(finding: Finding, status: Status, now: datetime) -> datetime | None:
    """The day until which an erasure waits for a verdict, if it must. A moderator has to see a safety concern."""
    return now + ERASURE_WAIT if finding.risks and status is Status.OPEN else None
