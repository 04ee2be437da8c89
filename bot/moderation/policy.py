"""What to do about a message. Pure functions: no clock, database, model or Discord."""

from dataclasses import dataclass
from datetime import timedelta

from bot.moderation.context import Context
from bot.settings import Caps, Mode, Rules
from bot.states import Category, Hold
from engine import Kind, Risk, Scores, Sensitivity

BURST_SIZE = 5
BURST_WINDOW = timedelta(seconds=30)


@dataclass(frozen=True)
class Finding:
    """Why a message deserves a card."""

    category: Category
    level: Sensitivity | None = None
    score: float = 0.0
    labels: tuple[str, ...] = ()
    risks: tuple[Risk, ...] = ()


@dataclass(frozen=True)
class Usage:
    """Unasked replies in the last hour, to be held against `Caps`."""

    member: int = 0
    channel: int = 0
    server: int = 0


@dataclass(frozen=True)
class Situation:
    """The state of the server when a message arrives."""

    caps: Caps
    paused: bool = False
    usage: Usage = Usage()
    recent_incidents: int = 0
    """Within `BURST_WINDOW`, not counting this message."""
    cards: int = 0
    """Within the last hour."""


@dataclass(frozen=True)
class Decision:
    hold: Hold | None
    """None when Parley should reply by itself."""
    summary: bool = False
    """Whether the incident shares a summary card."""

    @property
    def draft(self) -> bool:
        return self.hold in (None, Hold.SUGGEST)


def assess(scores: Scores, rules: Rules) -> Finding | None:
    """Apply a channel's sensitivity and switches to the scores. None means calm talk."""
    hate, attack = scores.hate, scores.ad_hominem
    if hate.flagged(rules.sensitivity) and Kind.HATE not in rules.checks_off:
        return Finding(Category.HATE, hate.level, hate.score, hate.labels, scores.risks)
    types = tuple(label for label in attack.labels or ("other",) if label not in rules.checks_off)
    if attack.flagged(rules.sensitivity) and Kind.AD_HOMINEM not in rules.checks_off and types:
        return Finding(Category.AD_HOMINEM, attack.level, attack.score, types, scores.risks)
    return Finding(Category(scores.risks[0]), risks=scores.risks) if scores.risks else None


def decide(context: Context, finding: Finding, rules: Rules, situation: Situation, *, provoked: bool) -> Decision:
    """Choose an incident's card and reply. `provoked` says that the post it answers is itself flagged."""
    burst = situation.recent_incidents + 1 >= BURST_SIZE
    over_budget = situation.cards >= situation.caps.cards and not finding.risks
    attack = finding.category is Category.AD_HOMINEM
    # Someone who tells Parley itself about self-harm gets the engine's fixed line rather than silence.
    confiding = finding.category is Category.SELF_HARM and len(finding.risks) == 1 and bool(context.said_to_parley)
    holds = {
        Hold.BURST: burst,
        Hold.BUDGET: over_budget,
        Hold.RISK: bool(finding.risks) and not confiding,
        Hold.FORWARDED: context.forwarded,
        Hold.OBSERVE: rules.mode is Mode.OBSERVE,
        # Sheng et al. (2021) warn against policing the tone of those who object to abuse.
        Hold.PROVOKED: attack and provoked,
        Hold.BIAS_ONLY: attack and finding.labels == ("bias",),
        Hold.SUGGEST: rules.mode is Mode.SUGGEST,
        Hold.PAUSED: situation.paused,
        Hold.UNSURE: finding.level is not Sensitivity.LOW and not confiding,
        Hold.ANSWERS_PARLEY: context.answers_parley,
        Hold.LATE: context.late,
        Hold.CAPPED: _capped(situation.usage, situation.caps, situation.caps.server),
    }
    return Decision(next((hold for hold, applies in holds.items() if applies), None), summary=burst or over_budget)


def may_chat(context: Context, scores: Scores, rules: Rules, situation: Situation) -> bool:
    """Whether to answer a mention. Chat gets half of the server's cap, so that it cannot use up moderation's."""
    return (
        context.said_to_parley is not None
        and not (context.answers_parley or context.late)
        and scores.kind(rules.sensitivity) is Kind.CHAT
        and not scores.risks
        and rules.mode is Mode.AUTO
        and not situation.paused
        and situation.recent_incidents < BURST_SIZE
        and not _capped(situation.usage, situation.caps, (situation.caps.server + 1) // 2)
    )


def _capped(usage: Usage, caps: Caps, server_cap: int) -> bool:
    return usage.member >= caps.member or usage.channel >= caps.channel or usage.server >= server_cap
