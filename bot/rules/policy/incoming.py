"""Whether a message is read, whether it gets a card, and of which kind."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from bot.rules.context import Context
from bot.rules.policy.enforcement import grounds
from bot.rules.policy.speech import caring_hold, first_hold, is_capped
from bot.rules.policy.values import BURST_SIZE, PILE_ON, Answered, Decision, Finding, Situation, Usage
from bot.rules.settings import Caps, ChannelSettings, GuildSettings, Mode
from bot.rules.states import Hold, Source
from engine import CATEGORIES, Category, Intent, Kind, Risk, Scores, Sensitivity

BURST_SHARE = 3
"""The most that one member's incidents add to a burst that affects others."""
SUMMARY_SIZE = 15
SUMMARY_LIFE = timedelta(minutes=15)
FRESH_EDIT = timedelta(minutes=10)


def is_read(context: Context, settings: GuildSettings, *, chat: bool, private: bool) -> bool:
    """`chat` says that a mention may be answered, and `private` that ordinary members cannot see the channel."""
    in_log = context.home_id == settings.log_channel_id and private  # Moderators quote abuse there.
    wanted = may_flag(context, settings) or (chat and context.said_to_parley is not None)
    return bool(context.text.strip()) and wanted and not (in_log or settings.rules(context.lineage).exempt)


def may_flag(context: Context, settings: GuildSettings) -> bool:
    return settings.exempt_roles.isdisjoint(context.role_ids)


def is_fresh_edit(edited_at: datetime | None, now: datetime) -> bool:
    """For a message whose earlier text is unknown: a pin or a link preview repeats the time of its last real edit."""
    return edited_at is not None and now - edited_at < FRESH_EDIT


def may_be_provoked(context: Context, finding: Finding) -> bool:
    """Whether the post that it answers is worth scoring. Answering oneself is no excuse."""
    answers_another = bool(context.post) and context.post_author_id != context.author_id
    return finding.level is not None and answers_another


def may_be_play(finding: Finding) -> bool:
    """Whether the next messages can take a case's clearness away. No laugh excuses hate or a threat."""
    return finding.category is Category.AD_HOMINEM and finding.level is Sensitivity.LOW and not finding.risks


def is_provoked(post: Scores, rules: ChannelSettings) -> bool:
    return post.kind(rules.sensitivity) is not Kind.CHAT or bool(post.risks)


def situation(
    context: Context,
    settings: GuildSettings,
    now: datetime,
    answers: Sequence[Answered],
    incidents: Counter[int],
    cards: Counter[int],
    caring_lines: int,
    *,
    chat: bool,
) -> Situation:
    """From the hour's answers, and by author the incidents within `BURST_WINDOW` and the hour's single cards."""
    # Chatting with Parley must not buy a member silence about their attacks.
    counted = [answer for answer in answers if chat or not answer.chat]
    return Situation(
        caps=settings.caps,
        paused=settings.paused(now),
        usage=Usage(
            member=sum(answer.member_id == context.author_id for answer in counted),
            channel=sum(answer.home_id == context.home_id for answer in counted),
            server=len(answers),
            caring_lines=caring_lines,
        ),
        recent_incidents=sum(min(count, BURST_SHARE) for id_, count in incidents.items() if id_ != context.author_id),
        cards=sum(min(count, card_share(settings.caps)) for count in cards.values()),
        own_incidents=incidents[context.author_id],
        own_cards=cards[context.author_id],
    )


def joins_summary(age: timedelta, size: int, still_open: int) -> bool:
    """Nobody looks again at a summary that has scrolled out of sight, or that they have dealt with."""
    return age < SUMMARY_LIFE and size < SUMMARY_SIZE and still_open > 0


def card_share(caps: Caps) -> int:
    """How much of the hour's card budget one member can spend."""
    return -(-caps.cards // 3)


def assess(scores: Scores, rules: ChannelSettings, watched: tuple[str, ...] = ()) -> Finding | None:
    """Apply a channel's sensitivity and switches to the scores, given the `watched` phrases that the message holds.

    None means calm talk.
    """
    risks = tuple(risk for risk in scores.risks if risk not in rules.checks_off)
    clear = tuple(risk for risk in scores.clear_risks if risk in risks)
    found = partial(
        Finding, risks=risks, quoted=scores.quoted, intent=scores.intent, clear_risks=clear, watched=watched
    )
    if scores.intent is Intent.DISTRESS:  # Whatever abuse it describes or quotes is not the writer's.
        return found(Category.SELF_HARM if Risk.SELF_HARM in scores.risks else Category.DISTRESS)
    # Quoted abuse is never a clear case, and quoting must not be a way to hide it.
    sensitivity = Sensitivity.MEDIUM if scores.quoted and rules.sensitivity is Sensitivity.LOW else rules.sensitivity
    hate, attack = scores.hate, scores.ad_hominem
    if hate.flagged(sensitivity) and Kind.HATE not in rules.checks_off:
        return found(Category.HATE, hate.level, hate.score, hate.labels)
    types = tuple(label for label in attack.labels or ("other",) if label not in rules.checks_off)
    if attack.flagged(sensitivity) and Kind.AD_HOMINEM not in rules.checks_off and types:
        return found(Category.AD_HOMINEM, attack.level, attack.score, (*types, *[PILE_ON] * bool(scores.pile_on)))
    return found(CATEGORIES[risks[0]]) if risks else found(Category.WATCHED) if watched else None


def decide(
    context: Context,
    finding: Finding,
    rules: ChannelSettings,
    situation: Situation,
    *,
    provoked: bool,
    retort: bool = False,
    dismissed_before: bool = False,
) -> Decision:
    """Choose an incident's card and reply.

    `provoked` says that the post it answers is itself flagged, and `retort` that it may be answering abuse without
    being a reply to it.
    """
    burst = situation.recent_incidents + situation.own_incidents + 1 >= BURST_SIZE
    raid = situation.recent_incidents + min(situation.own_incidents + 1, BURST_SHARE) >= BURST_SIZE
    raid &= finding.category is not Category.WATCHED
    if finding.intent is Intent.DISTRESS:
        return Decision(caring_hold(context, rules, situation), burst, raid, caring=True)
    spent = situation.cards >= situation.caps.cards or situation.own_cards >= card_share(situation.caps)
    over_budget = spent and not finding.risks
    attack = finding.category is Category.AD_HOMINEM
    holds = {
        Hold.BURST: burst,
        Hold.BUDGET: over_budget,
        Hold.RISK: bool(finding.risks),
        Hold.WATCHED: bool(finding.watched),
        Hold.FORWARDED: context.forwarded,
        Hold.INDIRECT: context.source in (Source.APP, Source.FILE, Source.THREAD_NAME),
        Hold.DISMISSED_BEFORE: dismissed_before,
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
        Hold.CAPPED: is_capped(situation.usage, situation.caps, situation.caps.server),
    }
    may_act = grounds(context, finding, provoked=provoked or retort, dismissed_before=dismissed_before)
    return Decision(first_hold(holds), burst or over_budget, raid, grounds=may_act)
