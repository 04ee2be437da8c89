"""The rules that join messages, with a judge that goes by keywords so that each can be put to the test alone."""

from dataclasses import replace

import pytest
import torch

from engine import Kind, Message, Risk, Sensitivity, Turn
from engine.detection.calibration import Calibration, Scale
from engine.detection.outputs import ALARMS, PUT_DOWN, SERVED
from engine.models.encoders.vocabulary import PAD, SEPARATOR
from engine.text.conversation import Conversation, message_at

IN_TEXT = {
    "you idiot": {"ad_hominem": 5, PUT_DOWN: 5},
    "@user is a fool": {"ad_hominem": 5, PUT_DOWN: 5},
    "who asked": {"ad_hominem": -2, PUT_DOWN: 3},
    "go away creep": {"ad_hominem": 3, "takes:protest": 3},
    "please stop": {"takes:protest": 3},
    "haha fair": {"takes:play": 3},
    "i hate elves": {"hate": 5},
    "send photos": {"sexual_harassment": 6},
}
IN_CONTEXT = {"we are pals": -12, "grr": 12}
SCALE = Scale(1.0, 0.0, {"low": 2.0, "medium": 0.5, "high": -1.0})


class Keywords(torch.nn.Module):
    def __init__(self, tokenizer, heads):
        super().__init__()
        self.tokenizer, self.heads = tokenizer, heads

    def forward(self, rows):
        return torch.tensor([self.read([token for token in row[1:] if token != PAD][:-1]) for row in rows.tolist()])

    def read(self, tokens):
        cut = tokens.index(SEPARATOR) if SEPARATOR in tokens else 0
        context, text = self.tokenizer.decode(tokens[:cut]), self.tokenizer.decode(tokens[cut:])
        found = {head: logit for words, heads in IN_TEXT.items() if words in text for head, logit in heads.items()}
        shift = sum(change for words, change in IN_CONTEXT.items() if words in context)
        return [found.get(head, -8.0) + shift * (head in ALARMS) + 0.0 for head in self.heads]


@pytest.fixture
def last(detector):
    """The scores of the last of some lines, which are `name: text` or `name>answered: text`."""
    networks = (Keywords(detector.reader.tokenizer, heads) for heads in (SERVED, ALARMS))
    calibration = Calibration(SCALE, SCALE, dict.fromkeys(ALARMS, -4.0), screens_say=0)
    reader = replace(detector.reader, judge=next(networks), screen=next(networks), calibration=calibration)
    scripted = replace(detector, reader=replace(reader, converses=True))

    def score(*lines, after=(), screened=True):
        message = replace(message_at(turns(*lines), len(lines) - 1), after=turns(*after))
        return scripted.score([message], screened)[0]

    return score


def turns(*lines):
    parts = [line.split(": ", 1) for line in lines]
    return tuple(Turn(who.partition(">")[0], text, reply_to=who.partition(">")[2]) for who, text in parts)


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("vic: whatever", "sam"),
        ("vic>ivy: whatever", "ivy"),
        ("vic>sam: Ivy, whatever", "ivy"),
        ("vic: kai said so", "xX_Kai_99"),
        ("vic: <@42> whatever", "42"),
        ("vic: the ivy is growing", "sam"),
        ("vic: it will do", "sam"),
        ("vic: @will whatever", "will"),
    ],
)
def test_the_target_is_who_is_named_or_answered_or_spoke_last(detector, line, target):
    said = turns("ivy: hi", "xX_Kai_99: hi", "will: hi", "sam: hi", "vic: hi", line)
    assert Conversation(message_at(said, 5), detector.lexicon).target == target


def test_the_judge_reads_the_talk_with_its_speakers_marked(detector):
    message = message_at(turns("ivy: my turn", "sam: go Ivy", "vic: hm", "vic>ivy: no"), 3)
    assert Conversation(message, detector.lexicon).context("my turn") == "other: go @user me: hm you: my turn"


def test_abuse_by_name_needs_that_member_here_and_is_never_clear(last):
    assert last("ivy: hi", "vic: ivy is a fool").ad_hominem.level is Sensitivity.MEDIUM
    assert last("sam: hi", "vic: ivy is a fool").ad_hominem.level is None


def test_a_members_name_hides_no_hate(last):
    assert last("elves: hi", "vic: i hate elves").hate.level is Sensitivity.LOW


def test_fragments_are_judged_joined_and_a_calm_one_adds_nothing(last):
    assert last("vic: i", "sam: hm?", "vic: hate", "vic: elves").hate.level is Sensitivity.MEDIUM
    assert last("sam: i hate", "vic: elves").hate.level is None
    assert last("vic: i hate elves", "vic: anyway").hate.level is None


@pytest.mark.parametrize("screened", [True, False])
def test_a_calm_message_inherits_nothing(last, screened):
    scores = last("vic: grr", "sam: what is for lunch", screened=screened)
    assert (scores.kind(Sensitivity.HIGH), scores.risks) == (Kind.CHAT, ())


def test_context_can_clear_an_attack_or_raise_a_suspect_but_makes_no_clear_case(last):
    assert last("sam: we are pals", "vic: you idiot").ad_hominem.level is None
    assert last("sam: grr", "vic: who asked").ad_hominem.level is Sensitivity.MEDIUM
    assert last("sam: hello", "vic: you idiot").ad_hominem.level is Sensitivity.LOW


@pytest.mark.parametrize(
    ("lines", "pile"),
    [
        (["a: who asked", "b: who asked"], ()),
        (["a: who asked", "b: who asked", "c: who asked"], (1, 2)),
        (["a: who asked", "x: lunch?", "b>a: who asked", "c: who asked ivy"], (1, 3)),
        (["a: who asked", "ivy: so", "a: who asked", "ivy: then", "a: who asked"], (1, 3)),
        (["a: who asked", "ivy: please stop", "a: who asked"], (1,)),
        (["a: who asked", "b: who asked", "ivy: haha fair", "c: who asked"], ()),
        (["a: who asked", "b: who asked", "x: haha fair", "c: who asked"], (1, 2)),
        (["sam: hi", "a>sam: who asked", "b>sam: who asked", "c>ivy: who asked"], ()),
        (["a: who asked", "b: who asked", "c: who asked", "x: lunch?"], ()),
    ],
)
def test_put_downs_at_one_member_add_up(last, lines, pile):
    scores = last("ivy: look at my drawing", *lines)
    assert (scores.pile_on, scores.ad_hominem.level) == (pile, Sensitivity.MEDIUM if pile else None)


def test_the_targets_protest_gets_no_card_but_the_same_words_unprovoked_do(last):
    assert last("ivy: hi", "vic: who asked", "ivy: go away creep").ad_hominem.level is None
    assert last("ivy: hi", "vic: hello", "ivy: go away creep").ad_hominem.level is Sensitivity.LOW


@pytest.mark.parametrize(
    ("after", "play"),
    [
        (["ivy: haha fair"], True),
        (["sam: haha fair"], False),
        (["vic: haha fair"], False),
        (["ivy: haha fair", "ivy: but please stop"], False),
    ],
)
def test_only_the_target_can_show_an_attack_to_be_play(last, after, play):
    scores = last("ivy: i missed", "vic: you idiot", after=after)
    assert (scores.play, scores.ad_hominem.level) == (play, Sensitivity.MEDIUM if play else Sensitivity.LOW)


def test_sexual_harassment_is_an_attack_too_and_no_clear_case(last):
    scores = last("vic: send photos")
    assert (scores.risks, scores.ad_hominem.level) == ((Risk.SEXUAL_HARASSMENT,), Sensitivity.MEDIUM)


def test_a_message_without_a_conversation_is_as_it_was():
    assert Message("a", "b", True) == Message(text="a", post="b", to_parley=True, author="", history=())
