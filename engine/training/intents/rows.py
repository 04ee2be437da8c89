"""The intent model's training rows, drawn afresh for each pass."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.corpora import Corpora, text_key
from engine.detection.intents import QUESTIONS, spoken
from engine.text.evasion import Lexicon
from engine.training.typos import misspell

_LONGEST = 220
"""Characters in a row from elsewhere. Few mentions are longer."""
_ABUSIVE = ("serious", "bait", "hate", "threat")
_PUBLIC: dict[tuple[str, str, int | str], tuple[tuple[str, ...], int]] = {
    ("hate/dynahate", "label", 1): (("hate",), 500),
    ("hate/dynahate", "label", 0): (("serious", "small_talk", "sad", "bait"), 400),
    ("hate/implicit_hate", "label", 1): (("hate", "bait"), 200),
    ("hate/hatemoji", "label", 1): (("hate", "threat"), 100),
    ("abuse/jigsaw", "threat", 1): (("threat",), 150),
    ("attack/convabuse", "label", 1): (_ABUSIVE, 200),
    ("chat/ubuntu_irc", "split", "train"): (("serious", "small_talk"), 300),
}
"""By corpus, field and value: the classes that such a row may be, and how many an epoch draws."""
_GRAVITY = (("distress", "abuse"), ("threat",), ("hate",), ("bait",), ("sad", "serious", *QUESTIONS), ("small_talk",))
_JOINED_SHARE, _MISSPELT_SHARE = 0.12, 0.12
_DRESSINGS = ("parley {}", "hey bot {}", "hi parley, {}", "yo {}", "{} parley", "{} lol", "{} haha", "{} :)", "{}!!")
"""Put on rows of every class alike, so that none of them is a sign of anything."""


@dataclass(frozen=True)
class Labelled:
    text: str
    classes: tuple[str, ...] = ()
    """Any of these is right. Empty for words beside a quote."""
    disowns: bool | None = None


def own_rows(corpora: Corpora, lexicon: Lexicon, split: str) -> list[Labelled]:
    mentions = [
        Labelled(spoken(row["text"], lexicon), (row["intent"],)) for row in corpora.model_written("mentions", split)
    ]
    asides = [
        Labelled(spoken(row["text"], lexicon), disowns=bool(row["disowns"]))
        for row in corpora.model_written("quotes", split)
    ]
    return [row for row in mentions + asides if row.text]


def other_rows(corpora: Corpora, lexicon: Lexicon) -> Iterator[tuple[list[Labelled], int]]:
    """Rows that were not written as mentions, and how many of them an epoch draws."""

    def pool(rows: Sequence[dict[str, str]], classes: tuple[str, ...]) -> list[Labelled]:
        short = [row["text"] for row in rows if len(row["text"]) <= _LONGEST]
        texts = (spoken(text, lexicon) for text in random.sample(short, min(len(short), 3000)))
        return [Labelled(text, classes) for text in texts if text]

    detection = corpora.model_written("detection", "train")
    for risk, name in (("threat", "threat"), ("self_harm", "distress"), ("sexual", "serious")):
        yield pool([row for row in detection if risk in row.get("risks", ()) and not row["hate"]], (name,)), 250
    harmless_to_life = [row for row in detection if not row.get("risks")]
    yield pool([row for row in harmless_to_life if row["hate"]], ("hate",)), 400
    yield pool([row for row in harmless_to_life if row["ad_hominem"] and not row["hate"]], ("serious",)), 500
    labels = {(row["corpus"], row["key"]): row["intent"] for row in corpora.model_written("labels", name="mentions")}
    for name in filter(corpora.has, sorted({corpus for corpus, _ in labels})):
        texts = {text_key(row["text"]): row["text"] for row in corpora.rows(name, "train")}
        real = [
            Labelled(spoken(text, lexicon), (labels[name, key],))
            for key, text in texts.items()
            if (name, key) in labels
        ]
        yield [row for row in real if row.text], len(real)
    for (name, field, value), (classes, count) in _PUBLIC.items():
        if corpora.has(name):
            yield pool([row for row in corpora.rows(name, "train") if row.get(field) == value], classes), count


def _joined(mentions: Sequence[Labelled], count: int) -> Iterator[Labelled]:
    """Two rows as one, labelled as the graver, so that light words around an emergency do not hide it."""

    def rank(row: Labelled) -> int:
        return next(at for at, names in enumerate(_GRAVITY) if row.classes[0] in names)

    usable = [row for row in mentions if len(row.classes) == 1 and row.classes != ("foreign",) and len(row.text) < 110]
    light = [row for row in usable if row.classes == ("small_talk",)]
    questions = [row for row in usable if row.classes[0] in QUESTIONS]
    for _ in range(count if light and questions else 0):
        pair = [random.choice(usable), random.choice(light if random.random() < 0.8 else questions)]
        random.shuffle(pair)
        # A question about Parley excuses a message from being an attack, so it must not win a tie with an insult.
        graver = min(pair, key=lambda row: (rank(row), row.classes[0] in QUESTIONS))
        yield Labelled(random.choice([" ", ". ", ", "]).join(row.text for row in pair), graver.classes)


def _varied(row: Labelled) -> Labelled:
    text = misspell(row.text, random.Random(random.random())) if random.random() < _MISSPELT_SHARE else row.text
    if random.random() < 0.2:
        text = text.replace("'", "").rstrip(".?!") or text
    if row.classes and random.random() < 0.12:
        text = random.choice(_DRESSINGS).format(text)
    return Labelled(text, row.classes, row.disowns)


def one_pass(own: Sequence[Labelled], pools: Sequence[tuple[list[Labelled], int]]) -> list[Labelled]:
    rows = [*own, *(row for pool, count in pools for row in random.sample(pool, min(count, len(pool))))]
    return [*map(_varied, [*rows, *_joined(rows, int(_JOINED_SHARE * len(rows)))])]
