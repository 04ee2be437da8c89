"""Plays an audit's findings through the policy, in the order of their posting, at each sensitivity."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.audit.auditor import MOST_SHOWN, Auditor, Found
from bot.rules import policy
from bot.rules.policy import Answered, Decision, Situation
from bot.rules.settings import GuildSettings, Mode
from bot.views.report import Rate, Report
from bot.views.text import counted
from engine import Sensitivity

_HOUR = timedelta(hours=1)


def report_of(auditor: Auditor, title: str, notes: Sequence[str], days: float | None = None) -> Report:
    """`days` is how long a stretch was read. Without it, that is from the first message's day to the last's."""
    span, found = auditor.span, sorted(auditor.found, key=lambda one: one.order)
    undated = auditor.ticks[None]
    days = days or (span and (span[1].date() - span[0].date()).days + 1) or None
    rates = [
        Rate(level, *_outcome(found, level, auditor.settings), None if undated > auditor.ticks.total() / 10 else days)
        for level in Sensitivity
    ]
    lines = [f"{counted(auditor.ticks.total(), 'message')}"]
    lines[0] += f", from {span[0]:%d %b %Y} to {span[1]:%d %b %Y} (UTC)." if span else "."
    if undated:
        lines.append(
            f"{counted(undated, 'message has', 'messages have')} no date, "
            "or one whose day and month are unclear. Dates like 2026-03-31 are safe."
        )
    if len(found) > MOST_SHOWN:
        lines.append(f"Only the first {MOST_SHOWN:,} findings are listed and charted. The table counts them all.")
    return Report(title, [*lines, *notes], auditor.items(), rates)


def _outcome(found: Sequence[Found], level: Sensitivity, settings: GuildSettings) -> tuple[int, int]:
    """Cards, of which a burst shares one, and the public replies that `auto` would have made within the caps."""
    hour: deque[tuple[datetime, Found, Decision]] = deque(maxlen=2000)
    cards = replies = 0
    summary: list[datetime] = []
    for one in (one for one in found if level in one.findings):
        situation = Situation(settings.caps)
        if one.at:
            while hour and one.at - hour[0][0] >= _HOUR:
                hour.popleft()
            situation = policy.situation(
                one.context,
                settings.replace(paused_until=None),
                one.at,
                [Answered(o.context.author_id, o.context.home_id, False) for _, o, made in hour if made.hold is None],
                Counter(o.context.author_id for at, o, _ in hour if one.at - at < policy.BURST_WINDOW),
                Counter(o.context.author_id for _, o, made in hour if not made.summary),
                caring_lines=0,
                chat=False,
            )
        rules = replace(settings.rules(one.context.lineage), mode=Mode.AUTO, sensitivity=level)
        decision = policy.decide(one.context, one.findings[level], rules, situation, provoked=one.provoked)
        hour.extend([(one.at, one, decision)] if one.at else [])
        replies += decision.hold is None
        if not (decision.summary and one.at):
            cards += 1
        elif summary and policy.joins_summary(one.at - summary[0], len(summary), still_open=len(summary)):
            summary.append(one.at)
        else:
            cards, summary = cards + 1, [one.at]
    return cards, replies
