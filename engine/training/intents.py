"""Tunes the intent model's adapter and heads."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch.nn import functional

from engine.detection.intents import CLASSES, HEADS, QUESTIONS, Reader, spoken
from engine.detection.windows import length_batches, pad
from engine.models.files import save_part
from engine.models.hub import MINILM, Base
from engine.text import Lexicon
from engine.training.augment import misspell
from engine.training.corpora import Corpora, text_key, written
from engine.training.loop import Schedule, fit, report
from engine.training.tunable import TunableEncoder

INTENT_BASE = MINILM
INTENT_SCHEDULE = Schedule(5, 1e-3)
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
_SMOOTHING = 0.01


@dataclass(frozen=True)
class Row:
    text: str
    classes: tuple[str, ...] = ()
    """Any of these is right. Empty for words beside a quote."""
    disowns: bool | None = None


Batch = list[tuple[list[int], Row]]


def _own_rows(lexicon: Lexicon, split: str) -> list[Row]:
    mentions = [Row(spoken(row["text"], lexicon), (row["intent"],)) for row in written("mentions", split)]
    asides = [Row(spoken(row["text"], lexicon), disowns=bool(row["disowns"])) for row in written("quotes", split)]
    return [row for row in mentions + asides if row.text]


def _pools(corpora: Corpora, lexicon: Lexicon) -> Iterator[tuple[list[Row], int]]:
    """Rows that were not written as mentions, and how many of them an epoch draws."""

    def pool(rows: Sequence[dict[str, str]], classes: tuple[str, ...]) -> list[Row]:
        short = [row["text"] for row in rows if len(row["text"]) <= _LONGEST]
        texts = (spoken(text, lexicon) for text in random.sample(short, min(len(short), 3000)))
        return [Row(text, classes) for text in texts if text]

    detection = written("detection", "train")
    for risk, name in (("threat", "threat"), ("self_harm", "distress"), ("sexual", "serious")):
        yield pool([row for row in detection if risk in row.get("risks", ()) and not row["hate"]], (name,)), 250
    harmless_to_life = [row for row in detection if not row.get("risks")]
    yield pool([row for row in harmless_to_life if row["hate"]], ("hate",)), 400
    yield pool([row for row in harmless_to_life if row["ad_hominem"] and not row["hate"]], ("serious",)), 500
    labels = {(row["corpus"], row["key"]): row["intent"] for row in written("labels", name="mentions")}
    for name in filter(corpora.has, sorted({corpus for corpus, _ in labels})):
        texts = {text_key(row["text"]): row["text"] for row in corpora.rows(name, "train")}
        real = [
            Row(spoken(text, lexicon), (labels[name, key],)) for key, text in texts.items() if (name, key) in labels
        ]
        yield [row for row in real if row.text], len(real)
    for (name, field, value), (classes, count) in _PUBLIC.items():
        if corpora.has(name):
            yield pool([row for row in corpora.rows(name, "train") if row.get(field) == value], classes), count


def _joined(mentions: Sequence[Row], count: int) -> Iterator[Row]:
    """Two rows as one, labelled as the graver, so that light words around an emergency do not hide it."""

    def rank(row: Row) -> int:
        return next(at for at, names in enumerate(_GRAVITY) if row.classes[0] in names)

    usable = [row for row in mentions if len(row.classes) == 1 and row.classes != ("foreign",) and len(row.text) < 110]
    light = [row for row in usable if row.classes == ("small_talk",)]
    questions = [row for row in usable if row.classes[0] in QUESTIONS]
    for _ in range(count if light and questions else 0):
        pair = [random.choice(usable), random.choice(light if random.random() < 0.8 else questions)]
        random.shuffle(pair)
        # A question about Parley excuses a message from being an attack, so it must not win a tie with an insult.
        graver = min(pair, key=lambda row: (rank(row), row.classes[0] in QUESTIONS))
        yield Row(random.choice([" ", ". ", ", "]).join(row.text for row in pair), graver.classes)


def _varied(row: Row) -> Row:
    text = misspell(row.text, random.Random(random.random())) if random.random() < _MISSPELT_SHARE else row.text
    if random.random() < 0.2:
        text = text.replace("'", "").rstrip(".?!") or text
    if row.classes and random.random() < 0.12:
        text = random.choice(_DRESSINGS).format(text)
    return Row(text, row.classes, row.disowns)


def _batches(rows: Sequence[Row], reader: Reader, budget: int) -> list[Batch]:
    framed = [(reader.rows(row.text)[0], row) for row in random.sample(rows, len(rows))]
    # Rounded lengths keep the shuffle within each length.
    groups = length_batches([(len(tokens) + 3) // 4 * 4 for tokens, _ in framed], budget)
    batches = [[framed[index] for index in group] for group in groups]
    return random.sample(batches, len(batches))


def _loss(network: TunableEncoder, batch: Batch) -> torch.Tensor:
    """Summed over the batch."""
    device = network.head.weight.device
    logits = network(pad([tokens for tokens, _ in batch], device)).float()
    allowed = torch.tensor([[name in row.classes for name in CLASSES] for _, row in batch], device=device)
    mention = allowed.any(1)
    log_p = logits[mention, :-1].log_softmax(-1)
    right = log_p.masked_fill(~allowed[mention], -torch.inf).logsumexp(-1)
    disowns = torch.tensor([float(bool(row.disowns)) for _, row in batch], device=device)
    beside = functional.binary_cross_entropy_with_logits(logits[~mention, -1], disowns[~mention], reduction="sum")
    return beside - right.sum() - _SMOOTHING * log_p.mean(-1).sum()


def train_intents(
    base: Base, corpora: Corpora, lexicon: Lexicon, device: torch.device, schedule: Schedule, path: Path
) -> None:
    report("Training the intent model")
    reader, network = Reader(base.fetch()), TunableEncoder(base.fetch(), device, len(HEADS), None, mean=True)
    own, dev, pools = _own_rows(lexicon, "train"), _own_rows(lexicon, "dev"), list(_pools(corpora, lexicon))
    budget = 4096 if device.type == "cuda" else 768
    dev_batches = _batches(dev, reader, budget)

    def epoch() -> list[Batch]:
        rows = own + [row for pool, count in pools for row in random.sample(pool, min(count, len(pool)))]
        return _batches([*map(_varied, [*rows, *_joined(rows, int(_JOINED_SHARE * len(rows)))])], reader, budget)

    fit(
        network,
        schedule,
        epoch,
        lambda batch: _loss(network, batch) * 16 / budget,
        lambda: -sum(_loss(network, batch).item() for batch in dev_batches) / len(dev),
        lambda: save_part(path, network.adapter(), {"base": asdict(base), "heads": HEADS}),
    )
