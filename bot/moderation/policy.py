"""What to do about a message. Pure functions: no clock, database, model or Discord."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from bot.moderation.context import Context
from bot.settings import Caps, Mode, Rules
from bot.states import Category, Hold
from engine import Intent, Kind, Risk, Scores, Sensitivity

BURST_SIZE = 5
BURST_WINDOW = timedelta(seconds=30)
BURST_SHARE = 3
"""The most that one member's incidents add to a burst that affects others."""
CARING_LINES = 5
"""An hour, for one member. They pass the caps, so this is what keeps them from being a way to spam."""


@dataclass(frozen=True)
class Finding:
    """Why a message deserves a card."""

    category: Category
    level: Sensitivity | None = None
    score: float = 0.0
    labels: tuple[str, ...] = ()
    risks: tuple[Risk, ...] = ()
    quoted: bool = False
    intent: Intent | None = None


@dataclass(frozen=True)
class Usage:
    """Unasked replies in the last hour, to be held against `Caps`."""

    member: int = 0
    channel: int = 0
    server: int = 0
    caring_lines: int = 0
    """To this member. They count against no cap."""


@dataclass(frozen=True)
class Situation:
    """The state of the server when a message arrives."""

    caps: Caps
    paused: bool = False
    usage: Usage = Usage()
    recent_incidents: int = 0
    """Other members', within `BURST_WINDOW`, and at most `BURST_SHARE` for each."""
    cards: int = 0
    """Within the last hour, and at most `card_share` for each member."""
    own_incidents: int = 0
    own_cards: int = 0
    """The same two for this member alone, in full, not counting this message."""


@dataclass(frozen=True)
class Decision:
    hold: Hold | None
    """None when Parley should reply by itself."""
    summary: bool = False
    """Whether the incident shares a summary card."""
    raid: bool = False
    """Whether a burst is more than one member's, and so stops the replies to everyone."""
    caring: bool = False
    """Whether the reply is the caring line, which needs no draft."""

    @property
    def draft(self) -> bool:
        return self.hold in (None, Hold.SUGGEST)


def card_share(caps: Caps) -> int:
    """How much of the hour's card budget one member can spend."""
    return -(-caps.cards // 3)


def assess(scores: Scores, rules: Rules) -> Finding | None:
    """Apply a channel's sensitivity and switches to the scores. None means calm talk."""
    found = partial(Finding, risks=scores.risks, quoted=scores.quoted, intent=scores.intent)
    if scores.intent is Intent.DISTRESS:  # Whatever abuse it describes or quotes is not the writer's.
        return found(Category.SELF_HARM if Risk.SELF_HARM in scores.risks else Category.DISTRESS)
    # Quoted abuse is never a clear case, and quoting must not be a way to hide it.
    sensitivity = Sensitivity.MEDIUM if scores.quoted and rules.sensitivity is Sensitivity.LOW else rules.sensitivity
    hate, attack = scores.hate, scores.ad_hominem
    if hate.flagged(sensitivity) and Kind.HATE not in rules.checks_off:
        return found(Category.HATE, hate.level, hate.score, hate.labels)
    types = tuple(label for label in attack.labels or ("other",) if label not in rules.checks_off)
    if attack.flagged(sensitivity) and Kind.AD_HOMINEM not in rules.checks_off and types:
        return found(Category.AD_HOMINEM, attack.level, attack.score, types)
    return found(Category(scores.risks[0])) if scores.risks else None


def decide(context: Context, finding: Finding, rules: Rules, situation: Situation, *, provoked: bool) -> Decision:
    """Choose an incident's card and reply. `provoked` says that the post it answers is itself flagged."""
    burst = situation.recent_incidents + situation.own_incidents + 1 >= BURST_SIZE
    raid = situation.recent_incidents + min(situation.own_incidents + 1, BURST_SHARE) >= BURST_SIZE
    if finding.intent is Intent.DISTRESS:
        return Decision(_caring_hold(context, rules, situation), burst, raid, caring=True)
    spent = situation.cards >= situation.caps.cards or situation.own_cards >= card_share(situation.caps)
    over_budget = spent and not finding.risks
    attack = finding.category is Category.AD_HOMINEM
    holds = {
        Hold.BURST: burst,
        Hold.BUDGET: over_budget,
        Hold.RISK: bool(finding.risks),
        Hold.FORWARDED: context.forwarded,
        Hold.QUESTION: finding.intent is not None and finding.intent.asks_about_parley,
        Hold.QUOTED: finding.quoted,
        Hold.OBSERVE: rules.mode is Mode.OBSERVE,
        # Sheng et al. (2021) warn against policing the tone of those who object to abuse.
        Hold.PROVOKED: attack and provoked,
        Hold.BIAS_ONLY: attack and finding.labels == ("bias",),
        Hold.SUGGEST: rules.mode is Mode.SUGGEST,
        Hold.PAUSED: situation.paused,
        # The line for bait accuses nobody, so it needs no clear case.
        Hold.UNSURE: finding.level is not Sensitivity.LOW and finding.intent is not Intent.BAIT,
        Hold.ANSWERS_PARLEY: context.answers_parley,
        Hold.LATE: context.late,
        Hold.CAPPED: _capped(situation.usage, situation.caps, situation.caps.server),
    }
    return Decision(_first(holds), burst or over_budget, raid)


def may_chat(context: Context, scores: Scores, rules: Rules, situation: Situation) -> bool:
    """Whether to answer a mention outside an incident.

    Chat gets half of the server's cap, so that it cannot use up moderation's.
    """
    if scores.intent is Intent.DISTRESS:
        return _caring_hold(context, rules, situation) is None
    calm = scores.kind(rules.sensitivity) is Kind.CHAT and not scores.risks
    asks = scores.intent is not None and scores.intent.asks_about_parley
    return (
        context.said_to_parley is not None
        and not (context.answers_parley or context.late)
        and (calm or asks or (scores.intent is Intent.BAIT and not scores.risks))
        and not (context.has_media and scores.intent is Intent.SMALL_TALK)  # The picture could be anything.
        and rules.mode is Mode.AUTO
        and not situation.paused
        and situation.recent_incidents < BURST_SIZE
        and not _capped(situation.usage, situation.caps, (situation.caps.server + 1) // 2)
    )


def mode_hold(mode: Mode, *, caring: bool) -> Hold | None:
    """Why a mode rules out an unasked reply. Someone in distress should not have to wait for an approval."""
    return None if mode is Mode.AUTO or (caring and mode is Mode.SUGGEST) else Hold(mode)


def _caring_hold(context: Context, rules: Rules, situation: Situation) -> Hold | None:
    enough = situation.usage.caring_lines >= max(CARING_LINES, situation.caps.member)
    holds = {Hold.PAUSED: situation.paused, Hold.LATE: context.late, Hold.CAPPED: enough}
    return mode_hold(rules.mode, caring=True) or _first(holds)


def _first(holds: dict[Hold, bool]) -> Hold | None:
    return next((hold for hold, applies in holds.items() if applies), None)


def _capped(usage: Usage, caps: Caps, server_cap: int) -> bool:
    return usage.member >= caps.member or usage.channel >= caps.channel or usage.server >= server_cap
