import pytest

from engine import find_phrases


@pytest.mark.parametrize(
    "text",
    [
        "FREE  Nitro here",
        "fr33 n1tr0",
        "f r e e  n.i.t.r.o",
        "freenitro",
        "free nitrooooo",
        "fr*e ni\u200btro",
        "free ntiro",
        "ｆｒｅｅ ηιтяσ",
        "**free** ||nitro||",
        "free 👏 nitro",
        "> `free nitro`",
        "https://example.org/get-free-nitro",
    ],
)
def test_a_phrase_is_found_in_disguise(text):
    assert find_phrases(text, ["other", "free nitro"]) == ("free nitro",)


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("carefree nitrogen", "free nitro", False),
        ("my pen is blue", "penis", False),
        ("I got 455 points", "ass", False),
        ("🅵🆁🅴🅴", "free", True),
        ("I like c", "c++", False),
        ("I like C++.", "c++", True),
        ("join discord.gg/abc", "discord.gg", True),
        ("ну ты Дурак!", "дурак", True),
        ("你是笨蛋吗", "笨蛋", True),
        ("hi 🍆", "🍆", True),
        ("a" * 4000, "aaaab aaaa", False),
    ],
)
def test_only_the_phrase_itself_is_found(text, phrase, found):
    assert bool(find_phrases(text, [phrase])) == found
