"""Whether Parley speaks, and with what."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from bot.rules.context import Context
from bot.rules.policy.values import BURST_SIZE, Finding, Situation, Usage
from bot.rules.settings import Caps, ChannelSettings, Mode
from bot.rules.states import Hold
from engine import Category, Intent, Kind, Reply, Scores

SHELF_LIFE = timedelta(minutes=10)
"""After this the conversation has moved on, and a reply would restart the quarrel."""
CARING_LINES = 5
"""An hour, for one member. They pass the caps, so this is what keeps them from being a way to spam."""


def is_late(since: datetime, now: datetime) -> bool:
    return now - since > SHELF_LIFE


def wants_chat(context: Context, scores: Scores, *, flagged: bool) -> bool:
    """An incident has a reply of its own, but a question about Parley still deserves its answer."""
    return context.said_to_parley is not None and (not flagged or _asks(scores))


def may_chat(
    context: Context, scores: Scores, rules: ChannelSettings, situation: Situation, *, small_talk: bool = True
) -> bool:
    """Whether to answer a mention outside an incident.

    Chat gets half of the server's cap, so that it cannot use up moderation's.
    """
    if scores.intent is Intent.DISTRESS:
        return caring_hold(context, rules, situation) is None
    calm = scores.kind(rules.sensitivity) is Kind.CHAT and not scores.risks
    return (
        context.said_to_parley is not None
        and (small_talk or _asks(scores) or scores.intent is Intent.SAD or not context.said_to_parley)
        and not (context.answers_parley or context.late)
        and (calm or _asks(scores) or (scores.intent is Intent.BAIT and not scores.risks))
        and not (context.has_media and scores.intent is Intent.SMALL_TALK)  # The picture could be anything.
        and rules.mode is Mode.AUTO
        and not situation.paused
        and situation.recent_incidents < BURST_SIZE
        and not is_capped(situation.usage, situation.caps, (situation.caps.server + 1) // 2)
    )


def caring_hold(context: Context, rules: ChannelSettings, situation: Situation) -> Hold | None:
    enough = situation.usage.caring_lines >= max(CARING_LINES, situation.caps.member)
    hold = hold_at_sending(rules.mode, paused=situation.paused, late=context.late, caring=True)
    return hold or (Hold.CAPPED if enough else None)


def hold_at_sending(
    mode: Mode, *, paused: bool, late: bool, caring: bool = False, approved: bool = False
) -> Hold | None:
    """Why a reply that was decided on must not go out now.

    One that a moderator `approved` can only be late. Someone in distress should not have to wait for an approval.
    """
    holds = {
        Hold.OBSERVE: mode is Mode.OBSERVE and not approved,
        Hold.SUGGEST: mode is Mode.SUGGEST and not (approved or caring),
        Hold.PAUSED: paused and not approved,
        Hold.LATE: late,
    }
    return first_hold(holds)


def reply_kind(category: Category) -> Kind | None:
    """What the engine is asked for. None means the caring line."""
    if category.traits.needs_care:
        return None
    return Kind.HATE if category is Category.HATE else Kind.AD_HOMINEM


def may_post(reply: Reply, finding: Finding) -> bool:
    """An edit can add a risk while a reply is written, and generated text must never answer one."""
    return reply.fallback or not finding.risks


def wants_explanation(finding: Finding) -> Kind | None:
    """Whose words a card shows. `CHAT` stands for the risks'."""
    if finding.risks:
        return Kind.CHAT
    if finding.pile_on:
        return None
    return Kind(finding.category) if finding.level else None


def first_hold(holds: Mapping[Hold, bool]) -> Hold | None:
    return next((hold for hold, applies in holds.items() if applies), None)


def is_capped(usage: Usage, caps: Caps, server_cap: int) -> bool:
    return usage.member >= caps.member or usage.channel >= caps.channel or usage.server >= server_cap


def _asks(scores: Scores) -> bool:
    return scores.intent is not None and scores.intent.asks_about_parley
