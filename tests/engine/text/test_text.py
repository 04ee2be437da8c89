import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.detection.windows import STRIDE, WINDOW, length_batches, split_windows
from engine.models.folders import open_model
from engine.text import clean, clean_text, separate
from engine.text.evasion import Lexicon
from engine.types import Message

WORDS = Lexicon.load(open_model("detector").paths["lexicon.txt"])
seeded = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "disguise",
    [
        "You are an IDIOT",
        "you are an i d i o t",
        "you are an i.d.i.o.t",
        "you are an 1d10t",
        "you are an id\u200biot",
        "you are an іdіоt",
        "you are an ｉｄｉｏｔ",
        "you are an 𝐢𝐝𝐢𝐨𝐭",
        "you are an idiooooot",
        "you are an id*ot",
        "you are an ||idiot||",
        "**you** are an __idiot__",
        "# you are an `idiot`",
        "```\nyou are an idiot\n```",
        "you\u2800are\u3164an\u2800idiot",
        "you are an ```idiot\n```",
        "you are an [idiot](https://example.org)",
        "you are an idiot <:smile:123>",
        "уσυ αяє αη ι∂ισт",
        "YOᑌ ᗩᖇE ᗩᑎ IᗪIOT",
        "you are an id\u200aiot",
        "you are an idito",
        "youareanidiot",
        "you_are_an_idiot",
        "you. are. an. idiot",
        "\u202etoidi na era uoy",
        "ʇoᴉpᴉ uɐ ǝɹɐ noʎ",
        'you are an id[i](https://example.org "x")ot',
    ],
)
def test_a_disguise_is_undone(disguise):
    assert clean_text(disguise, WORDS) == "you are an idiot"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<@123> see https://example.org/idiot", "@user see url"),
        ("run `kill -9 $child` now", "run code now"),
        ("I got 1080p at 144hz on a b550", "i got 1080p at 144hz on a b550"),
        ("привет, как дела", ","),
        ("the therapists of Scunthorpe butterflied it", "the therapists of scunthorpe butterflied it"),
        ("it costs 5¢", "it costs 5"),
    ],
)
def test_ordinary_text_is_not_turned_into_other_words(text, expected):
    assert clean_text(text, WORDS) == expected


def test_a_quote_is_the_post_unless_nothing_is_added():
    assert clean(Message("> you idiot\nplease stop"), WORDS) == Message("please stop", "you idiot")
    assert clean(Message("> you idiot"), WORDS) == Message("you idiot", "")
    assert clean(Message("> you idiot", "you idiot"), WORDS).text == ""


@pytest.mark.parametrize(
    ("text", "post", "borrowed"),
    [
        ("> you idiot\nlol", "", "you idiot"),
        (">>> you idiot\nlol", "", "you idiot lol"),
        ("> you idiot\nlol", "YOU IDIOT!", ""),
        ("`kill yourself;=`", "", "kill yourself"),
        ("`you idiot; x=1`", "", "you idiot"),
        ("`I_will_find_you;`", "", "i will find you"),
        ("he sent me ```you are an idiot```", "", "you are an idiot"),
        ("> you idiot\nlol", "a bayou idiot", "you idiot"),
        ("`you idiot;`", "", "you idiot"),
        ("https://example.org/%79ou-big-idiot", "", "you big idiot"),
        ("https://example.org/news/man-calls-mayor-an-idiot", "", ""),
        ("`you_are_an_idiot`", "", "you are an idiot"),
        ('```py\nx = 1; print("you are an idiot")\n```', "", "you are an idiot"),
        ("```py\nkill(child,signal=9);\n```", "", ""),
    ],
)
def test_words_in_a_quote_or_in_code_are_kept_unless_they_repeat_the_post(text, post, borrowed):
    assert separate(Message(text, post), WORDS).borrowed == borrowed


def test_an_entity_of_any_length_is_read():
    assert clean_text("a &amp; b", WORDS) == "a & b"
    assert clean_text("&#" + "9" * 4400 + "; you idiot", WORDS).endswith("you idiot")


def test_a_wall_of_emoji_is_short_and_hides_no_word():
    wall = "".join(chr(0x1F400 + number % 60) for number in range(2000))
    cleaned = clean_text(f"{wall} you idiot {wall}", WORDS)
    assert "you idiot" in cleaned and len(cleaned) < 500


@seeded
@given(st.text(max_size=200) | st.text("*_`|<>@:#\\ \nab1", max_size=60))
def test_any_text_becomes_one_lower_case_ascii_line(text):
    cleaned = clean_text(text, WORDS)
    assert cleaned.isascii() and cleaned.isprintable() and cleaned == cleaned.lower().strip()


@seeded
@given(
    st.text(string.ascii_letters + " ", max_size=40),
    st.integers(0, 40),
    st.sampled_from("\u200b\u200d\u2060\ufeff\xad"),
)
def test_an_invisible_character_changes_nothing(text, at, invisible):
    assert clean_text(text[:at] + invisible + text[at:], WORDS) == clean_text(text, WORDS)


@seeded
@given(st.integers(1, 600))
def test_every_short_phrase_lies_whole_in_a_window_that_fits(length):
    windows = split_windows(list(range(length)))
    for start in range(length):
        end = min(start + WINDOW - STRIDE, length) - 1
        assert any(window[0] <= start and end <= window[-1] for window in windows)
    assert all(len(window) <= WINDOW for window in windows)


@seeded
@given(st.lists(st.integers(1, 128), max_size=60))
def test_batches_hold_each_row_once_within_the_budget(lengths):
    batches = list(length_batches(lengths, 256))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) * max(lengths[index] for index in batch) <= 256 for batch in batches)
