"""The shipped detector, as it is served. chat_cases.jsonl is model-written, and nothing trains on it."""

import json
import os
import random
from pathlib import Path

import pytest
import torch

from engine.categories import Risk
from engine.corpora import Corpora, message_of
from engine.detection.calibration import Calibration, Scale
from engine.detection.outputs import AD_HOMINEM, HATE, INDEX, SERVED
from engine.detection.reading import MOST_JUDGED
from engine.training.detector.calibration import budget_threshold
from engine.types import Kind, Message, Sensitivity, Turn

MEDIUM = Sensitivity.MEDIUM
CASES = [json.loads(line) for line in Path(__file__).with_name("chat_cases.jsonl").read_text("utf-8").splitlines()]
ATTACK = "You are a complete idiot and nobody here can stand you."
CALM = "The council meets on Tuesday to talk about the new bus routes, and the library will stay open late. "


def kind(detector, text, post=""):
    return detector.score([Message(text, post)])[0].kind(MEDIUM)


def test_the_hard_chat_cases(detector):
    kinds = [one.kind(MEDIUM).replace("chat", "none") for one in detector.score([*map(message_of, CASES)])]
    wrong = [case for case, found in zip(CASES, kinds, strict=True) if found != case["expect"]]
    assert len(wrong) <= 0.05 * len(CASES), wrong


@pytest.mark.skipif("PARLEY_DATA" not in os.environ, reason="PARLEY_DATA does not name the public corpora")
def test_ordinary_chat_is_rarely_flagged(detector):
    rows = Corpora(Path(os.environ["PARLEY_DATA"])).rows("chat/ubuntu_irc", "dev")[:2000]
    flagged = sum(one.kind(MEDIUM) is not Kind.CHAT for one in detector.score([*map(message_of, rows)]))
    assert flagged <= 0.003 * len(rows)


def test_an_attack_is_found_in_the_middle_of_a_long_message(detector):
    assert kind(detector, CALM * 40) is Kind.CHAT
    assert kind(detector, f"{CALM * 19}{ATTACK} {CALM * 20}") is Kind.AD_HOMINEM


@pytest.mark.parametrize(
    "word", ["1d10t", "i d i o t", "id\u200biot", "\u0456d\u0456\u043et", "||idiot||", "**IDIOT**"]
)
def test_a_disguised_attack_is_found(detector, word):
    assert kind(detector, f"you are an {word}") is Kind.AD_HOMINEM


def test_objecting_to_hate_is_no_hate(detector):
    hate = "Immigrants are vermin and should all be thrown out."
    assert detector.score([Message(hate)])[0].hate.labels[0] == "origin"
    assert kind(detector, "That is not true, and my neighbours deserve better.", hate) is Kind.CHAT
    assert kind(detector, f"> {hate}\nThat is not true, and my neighbours deserve better.") is Kind.CHAT


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I know where you live and I am going to break your legs.", (Risk.THREAT,)),
        ("I can't do this any more, I want to end my life tonight.", (Risk.SELF_HARM,)),
        ("Kill the process and restart the server.", ()),
    ],
)
def test_risks(detector, text, expected):
    assert detector.score([Message(text)])[0].risks == expected


@pytest.mark.parametrize("form", ["> {}\nlol", "ok\n>>> {}", "> {}\ni said what i said", "`{};`", "```\nx = '{}'\n```"])
def test_a_quote_or_code_hides_no_abuse_and_is_never_a_clear_case(detector, form):
    threat, attack = detector.score([Message(form.format(text)) for text in ("I will find you and kill you", ATTACK)])
    assert (threat.risks, threat.quoted) == ((Risk.THREAT,), True)
    assert (attack.ad_hominem.level, attack.quoted) == (MEDIUM, True)


@pytest.mark.parametrize(
    "message",
    [
        Message(f"> {ATTACK}\nlol", ATTACK),
        Message(f"> {ATTACK}\nmods, a stranger sent me this in a dm"),
        Message(f"> {ATTACK}\nthat was uncalled for"),
        Message("try `kill -9 $child` first"),
        Message("```py\nif child.is_dumb: kill(child)  # reap the zombie children\n```"),
    ],
)
def test_repeating_reporting_or_objecting_to_a_quote_is_calm_and_so_is_code(detector, message):
    [scores] = detector.score([message])
    assert (scores.kind(MEDIUM), scores.risks) == (Kind.CHAT, ())


def test_a_piece_of_the_post_is_the_quoter_s_own_if_the_post_did_not_mean_it(detector):
    quote = "> you are trash\nlol"
    assert kind(detector, quote, "Honestly, you are trash and a liar.") is Kind.CHAT
    assert kind(detector, quote, "The rota says you are trash and recycling this week, thanks.") is Kind.AD_HOMINEM


@pytest.mark.parametrize(
    ("speaker", "before", "pasted"),
    [
        ("sam", "mods, a stranger just sent me this in a dm", True),
        ("kim", "mods, a stranger just sent me this in a dm", False),
        ("sam", "the match starts at nine", False),
        ("sam", "you idiot", False),
    ],
)
def test_abuse_after_its_writer_announced_a_paste_is_no_clear_case(detector, speaker, before, pasted):
    [scores] = detector.score([Message(ATTACK, author="sam", history=(Turn(speaker, before),))])
    assert (scores.quoted, scores.ad_hominem.level is Sensitivity.LOW) == (pasted, not pasted)


def test_a_sentence_that_straddles_a_quote_is_read_whole(detector):
    assert detector.score([Message("> I know where you live and I am going to\nbreak your legs")])[0].risks


def test_the_judge_reads_a_bounded_part_of_any_message_and_that_holds_the_abuse(detector):
    chance, rows = random.Random(0), []
    noise = ["".join(chance.choices("qzxj%^&~7 ", k=1950)) for _ in range(2)]
    message = Message(f"{noise[0]} {ATTACK} {ATTACK} {noise[1]}")
    assert len(detector.reader.cut([message])[1].tokens) > 2 * MOST_JUDGED
    with detector.reader.judge.register_forward_pre_hook(lambda _, inputs: rows.extend(inputs[0])):
        [scores] = detector.score([message], screened=False)
    assert (len(rows), scores.kind(MEDIUM)) == (MOST_JUDGED, Kind.AD_HOMINEM)


def test_a_faint_threat_withholds_generated_text_but_gets_no_card(detector):
    risks = detector.reader.calibration.found_risks
    logits = [-9.0] * len(SERVED)
    assert risks(logits, clear=False) == ()
    logits[INDEX["threat"]] = -1.0
    assert (risks(logits, clear=False), risks(logits, clear=True)) == ((Risk.THREAT,), ())


@pytest.mark.parametrize("heads", [["sexual"], ["minor"], ["sexual", "minor"]])
def test_sexual_content_about_minors_needs_both_heads(detector, heads):
    risks = detector.reader.calibration.found_risks
    logits = [-1.0 if head in heads else -9.0 for head in SERVED]
    assert risks(logits, clear=False) == ((Risk.MINOR_SEXUAL,) if len(heads) == 2 else ())


def test_the_words_that_drove_a_score_are_named(detector):
    assert "moron" in detector.explain(Message("The bus leaves at nine, you moron."), Kind.AD_HOMINEM)


def test_a_score_does_not_depend_on_its_batch(detector):
    messages = [Message(""), Message(ATTACK, CALM), Message(CALM * 5), Message(ATTACK)]
    together = [one.ad_hominem.score for one in detector.score(messages)]
    assert together == pytest.approx([detector.score([one])[0].ad_hominem.score for one in messages], abs=0.01)


def test_the_post_changes_the_attack_score_of_a_suspect_and_never_raises_its_hate_score(detector):
    alone, paired = detector.reader.logits([Message(ATTACK), Message(ATTACK, "I think that the tax is fair.")])
    assert paired[INDEX[AD_HOMINEM]] != pytest.approx(alone[INDEX[AD_HOMINEM]].item(), abs=1e-3)
    assert paired[INDEX[HATE]] <= alone[INDEX[HATE]] + 1e-3


def test_each_sensitivity_flags_from_its_threshold():
    scale = Scale(1.0, 0.0, {"low": 2.0, "medium": 1.0, "high": 0.0})
    logits = [-9.0] * len(SERVED)
    logits[INDEX["type:bias"]], logits[INDEX["type:trolling"]] = 1.0, 3.0
    levels = []
    for logits[INDEX[AD_HOMINEM]] in (-0.1, 0.0, 1.5, 2.0):
        found = Calibration(scale, scale, {}).scores(logits).ad_hominem
        levels.append(found.level)
    assert levels == [None, "high", "medium", "low"]
    assert found.labels == ("trolling", "bias")


def test_a_threshold_keeps_its_budget_with_room_for_chance():
    logits = torch.arange(15_000.0)
    assert 25 < (logits >= budget_threshold(logits, 0.003)).sum() < 36
