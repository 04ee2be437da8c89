"""When Parley deletes a message or gives a timeout by itself."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.rules.context import Context
from bot.rules.policy.values import Finding
from bot.rules.settings import ENFORCEABLE, Enforcement, GuildSettings, Mode
from bot.rules.states import Source, Status
from engine import Category, Sensitivity

RECORD_SPAN = timedelta(days=30)
TIMEOUTS = (timedelta(minutes=10), timedelta(hours=1), timedelta(days=1), timedelta(weeks=1))


class Case(NamedTuple):
    """As much of an incident as counting takes."""

    id: int
    author_id: int
    lineage: tuple[int, ...]
    at: datetime
    status: Status
    kinds: frozenset[str]
    grounds: frozenset[str]

    @property
    def dismissed(self) -> bool:
        return self.status is Status.DISMISSED

    def unjudged(self) -> "Case":
        return self._replace(status=Status.OPEN)


def grounds(context: Context, finding: Finding, *, provoked: bool, dismissed_before: bool) -> tuple[str, ...]:
    """The kinds for which Parley may act by itself: those that are clear, in a member's own, unprovoked words."""
    borrowed = context.forwarded or finding.quoted or context.source is not Source.MESSAGE
    asks = finding.intent is not None and finding.intent.asks_about_parley
    if borrowed or asks or provoked or dismissed_before or context.by_moderator:
        return ()
    if not set(finding.risks) <= set(ENFORCEABLE):
        return ()
    graded = finding.level is Sensitivity.LOW and finding.labels != ("bias",)
    return (*[finding.category.value] * graded, *map(str, finding.clear_risks))


def _counts(case: Case, rule: Enforcement) -> bool:
    kinds = case.grounds | case.kinds if case.status is Status.CONFIRMED else case.grounds
    reported = Category.REPORT in kinds and set(rule.kinds) == set(ENFORCEABLE)
    cares = any(one.traits.needs_care and one in kinds for one in Category)
    there = rule.channel_id is None or rule.channel_id in case.lineage
    return (
        case.status is not Status.DISMISSED and there and not cares and (reported or not kinds.isdisjoint(rule.kinds))
    )


def calls_for_sanction(case: Case, others: Sequence[Case], settings: GuildSettings) -> bool:
    """`others` are at least its author's, and may include itself."""
    rule = settings.enforce
    if not (rule.is_on and settings.rules(case.lineage).mode is Mode.AUTO and _counts(case, rule)):
        return False
    earlier = [one for one in others if one.author_id == case.author_id and one.id < case.id]
    count = 1 + sum(_counts(one, rule) and case.at - one.at < RECORD_SPAN for one in earlier)
    return count >= rule.after and not case.grounds.isdisjoint(rule.kinds)


def timeout_length(earlier_timeouts: int) -> timedelta:
    return TIMEOUTS[min(earlier_timeouts, len(TIMEOUTS) - 1)]
