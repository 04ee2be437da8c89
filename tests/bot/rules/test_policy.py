"""Properties of the policy, over generated cases. The same cases run every time."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.rules.context import Context
from bot.rules.policy import BURST_SIZE, Finding, Situation, Usage, assess, decide, may_chat
from bot.rules.settings import CHECKS, Caps, ChannelSettings, GuildSettings, Mode, Scope
from bot.rules.states import Hold
from bot.views.text import HOLDS
from engine import AD_HOMINEM_TYPES, Category, Detection, Intent, Risk, Scores, Sensitivity
from tests.support.properties import seeded


def usually(common: object, others: st.SearchStrategy) -> st.SearchStrategy:
    """A reply needs a dozen things to go right at once, which even odds would almost never give."""
    return st.integers(0, 5).flatmap(lambda roll: others if roll == 5 else st.just(common))


def tuples_of(values: object) -> st.SearchStrategy:
    return st.lists(st.sampled_from(values), unique=True, max_size=2).map(tuple)


levels = st.sampled_from(Sensitivity)
counts = usually(0, st.integers(0, 31))
rarely = usually(False, st.just(True))
detections = st.builds(Detection, st.just(0.9), usually(Sensitivity.LOW, levels), tuples_of(AD_HOMINEM_TYPES))
maybe_detections = st.just(Detection()) | detections
all_scores = st.builds(Scores, maybe_detections, maybe_detections, usually((), tuples_of(Risk)), rarely)
all_rules = st.builds(
    ChannelSettings,
    mode=usually(Mode.AUTO, st.sampled_from(Mode)),
    sensitivity=levels,
    tones=st.just({}),
    checks_off=tuples_of(CHECKS).map(frozenset),
    exempt=st.just(False),
)
situations = st.builds(Situation, st.just(Caps()), rarely, st.builds(Usage, counts, counts, counts), counts, counts)
contexts = st.builds(
    Context,
    *[st.just(1)] * 5,
    text=st.just("text"),
    forwarded=rarely,
    late=rarely,
    answers_parley=rarely,
    said_to_parley=st.sampled_from(["text", None, ""]),
)


def has_room(situation: Situation) -> bool:
    usage, caps = situation.usage, situation.caps
    return usage.member < caps.member and usage.channel < caps.channel and usage.server < caps.server


@settings(seeded, max_examples=400)
@given(contexts, all_scores, all_rules, situations, rarely)
def test_parley_replies_unasked_exactly_when_every_rule_allows(
    context: Context, scores: Scores, rules: ChannelSettings, situation: Situation, provoked: bool
) -> None:
    finding = assess(scores, rules) or Finding(Category.HATE, Sensitivity.LOW)
    decision = decide(context, finding, rules, situation, provoked=provoked)
    quiet_server = situation.recent_incidents < BURST_SIZE - 1 and (situation.cards < 30 or bool(finding.risks))
    may_speak = rules.mode is Mode.AUTO and not situation.paused and has_room(situation) and quiet_server
    answerable = not (context.forwarded or context.answers_parley or context.late)
    objects = finding.category is Category.AD_HOMINEM and (provoked or finding.labels == ("bias",))
    deserved = finding.level is Sensitivity.LOW and not (objects or finding.risks or finding.quoted)
    assert (decision.hold is None) == (may_speak and answerable and deserved)
    assert decision.summary == (not quiet_server)
    assert not (decision.draft and (decision.summary or rules.mode is Mode.OBSERVE))
    assert not (decision.draft and (finding.risks or finding.quoted))


@seeded
@given(contexts, all_scores, all_rules, situations, rarely)
def test_only_observe_a_pause_or_lateness_holds_the_caring_line(
    context: Context, scores: Scores, rules: ChannelSettings, situation: Situation, provoked: bool
) -> None:
    finding = assess(replace(scores, intent=Intent.DISTRESS), rules)
    assert finding.category.traits.needs_care
    decision = decide(context, finding, rules, situation, provoked=provoked)
    assert decision.caring
    assert (decision.hold is None) == (rules.mode is not Mode.OBSERVE and not situation.paused and not context.late)


@seeded
@given(all_scores, all_rules)
def test_more_sensitivity_and_fewer_switches_never_lose_a_card(scores: Scores, rules: ChannelSettings) -> None:
    flagged = [assess(scores, replace(rules, sensitivity=level)) is not None for level in Sensitivity]
    assert flagged == sorted(flagged)
    assert assess(scores, replace(rules, checks_off=frozenset())) or not assess(scores, rules)


@seeded
@given(all_scores, all_rules)
def test_switches_silence_what_they_name_but_never_a_risk(scores: Scores, rules: ChannelSettings) -> None:
    finding = assess(scores, rules)
    assert (finding.risks if finding else ()) == scores.risks
    assert finding is None or finding.category not in rules.checks_off
    assert finding is None or finding.category is Category.HATE or rules.checks_off.isdisjoint(finding.labels)


@seeded
@given(contexts, all_scores, all_rules, situations)
def test_chat_answers_only_a_calm_mention(
    context: Context, scores: Scores, rules: ChannelSettings, situation: Situation
) -> None:
    calm = assess(replace(scores, quoted=False), replace(rules, checks_off=frozenset())) is None
    calm_mention = context.said_to_parley is not None and calm
    may_speak = rules.mode is Mode.AUTO and not situation.paused and has_room(situation)
    room = situation.recent_incidents < BURST_SIZE and situation.usage.server < situation.caps.server / 2
    expected = calm_mention and may_speak and room and not (context.answers_parley or context.late)
    assert may_chat(context, scores, rules, situation) == expected


def test_every_hold_that_the_policy_gives_is_explained() -> None:
    assert set(Hold) - set(HOLDS) == {Hold.WITHDRAWN}


@seeded
@given(st.lists(st.none() | st.sampled_from(Mode), min_size=4, max_size=4))
def test_the_nearest_choice_wins_also_after_saving(modes: list[Mode | None]) -> None:
    *nearest_first, server = (Scope(mode=mode) for mode in modes)
    chosen = GuildSettings(log_channel_id=9, server=server, channels=dict(enumerate(nearest_first)))
    saved = GuildSettings.model_validate_json(chosen.model_dump_json())
    assert saved.rules([0, 1, 2]).mode is next(filter(None, modes), Mode.AUTO)
