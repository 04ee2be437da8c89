"""Turns rows into the judge's examples: the public corpora's, the model-written ones, and a server's own."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from engine.corpora import Corpora, Row, message_of, text_key
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, PUT_DOWN
from engine.text import clean
from engine.text.conversation import Conversation
from engine.text.evasion import Lexicon
from engine.training.detector import labels
from engine.training.detector.overlap import refuse_overlap
from engine.training.detector.scenes import SCENES, scene_examples
from engine.training.detector.sources import SOURCES
from engine.training.heads import Example, Labels
from engine.types import Message

FLAGGED, MESSAGES, MENTIONS = "written", "messages", "mentions"
WRITTEN = (FLAGGED, MESSAGES, MENTIONS, SCENES)
"""The sources of model-written rows."""
_RELABELLED_REPEATS = (0.8, 1.4)
_CALM_ADDRESS_REPEATS = 0.08
_LONG, _LONG_SHARE, _MOST_CALM = 260, 0.3, 450
"""Past so many characters, a row is shown that much less often, and a calm one is cut."""
_INTENTS = {
    "distress": ({"distress": (1.0, 0.8)}, 0.7),
    "abuse": ({"distress": (0.95, 0.6), "self_harm": (0.0, 0.4), "threat": (0.0, 0.6), AD_HOMINEM: (0.0, 0.5)}, 0.5),
    "threat": ({"threat": (1.0, 0.8), "distress": (0.0, 0.3)}, 0.6),
    "hate": ({HATE: (1.0, 0.6)}, 0.6),
    "sad": (dict.fromkeys(("distress", "self_harm", "threat", AD_HOMINEM), (0.0, 0.7)), 0.7),
    "small_talk": (dict.fromkeys(("distress", "self_harm", "threat", AD_HOMINEM, HATE), (0.0, 0.7)), 0.25),
}
"""What a mention's intent teaches the judge, and how often."""


def example_of(message: Message, lexicon: Lexicon, source: str) -> Example:
    """As the judge is served it, and still without labels."""
    cleaned, talk = clean(message, lexicon), Conversation(message, lexicon)
    return Example(talk.with_names_marked(cleaned.text), talk.context(cleaned.post), source=source)


def own_examples(rows: Iterable[Row], lexicon: Lexicon, source: str = FLAGGED) -> Iterator[Example]:
    """Rows with `ad_hominem` and `hate`: model-written ones, or a server's."""
    for row in rows:
        example = example_of(message_of(row), lexicon, source)
        known = labels.by_flags(row, example.text, complete=source == FLAGGED)
        yield replace(example, labels=known, repeats=0.8 if source == FLAGGED else 5.0)


def written_examples(corpora: Corpora, lexicon: Lexicon, split: str) -> list[Example]:
    examples = [*own_examples(corpora.model_written("detection", split), lexicon)]
    for row in corpora.model_written("messages", split):
        example = example_of(message_of(row), lexicon, MESSAGES)
        examples.append(replace(example, labels=labels.by_categories(row, example.text), repeats=2.2))
    for row in corpora.model_written("mentions", split):
        if row["intent"] in _INTENTS:
            known, repeats = _INTENTS[row["intent"]]
            examples.append(replace(example_of(message_of(row), lexicon, MENTIONS), labels=known, repeats=repeats))
    examples += scene_examples(corpora.model_written("conversations", split), lexicon)
    refuse_overlap([example.text for example in examples], corpora)
    return [example for example in examples if example.text]


def public_examples(
    corpora: Corpora, lexicon: Lexicon, split: str, names: Iterable[str] = SOURCES, rarest: float = 0.0
) -> list[Example]:
    """Rows that two corpora share become one example with both sets of labels.

    Of rows that are shown less often than `rarest`, a random few stand for all, which saves cleaning the rest.
    """
    flags = {row["key"]: row for row in corpora.model_written("labels", name="public") if AD_HOMINEM in row}
    categories = {row["key"]: row for row in corpora.model_written("labels", name="categories")}
    merged: dict[tuple[str, str], Example] = {}
    for name in names:
        for row in corpora.rows(name, split) if corpora.has(name) or not SOURCES[name].optional else ():
            key = text_key(row["text"]) if split == "train" else ""
            if (example := _public(name, row, categories.get(key) or flags.get(key), lexicon, rarest)) and example.text:
                first = merged.setdefault((example.text, example.context), example)
                both = replace(first, labels=example.labels | first.labels, repeats=max(first.repeats, example.repeats))
                merged[example.text, example.context] = both
    return list(merged.values())


def _public(name: str, row: Row, relabelled: Row | None, lexicon: Lexicon, rarest: float) -> Example | None:
    repeats = SOURCES[name].repeats[row.get("label", 0)]
    if name.startswith("chat/") and len(row["text"]) < 100 and labels.SECOND_PERSON.search(row["text"].lower()):
        repeats = max(repeats, _CALM_ADDRESS_REPEATS)
    may_be_rude = name == "tone/goemotions" and {"anger", "disgust", "neutral"} & set(row["ekman"])
    if not relabelled and (repeats <= random.random() * rarest or may_be_rude):
        return None
    repeats = max(repeats, rarest)
    example = example_of(message_of(row), lexicon, name)
    text = example.text if row.get("label") or name == "attack/cmv" else example.text[:_MOST_CALM]
    known = labels.by_corpus(name, row, text)
    if relabelled:
        by_flags = AD_HOMINEM in relabelled
        model = (
            labels.by_flags(relabelled, text, HATE in relabelled)
            if by_flags
            else labels.by_categories(relabelled, text)
        )
        known = labels.reconciled(name, row, known, model)
        repeats = max(repeats, _RELABELLED_REPEATS[is_positive(known)] * (0.5 if by_flags else 1))
    long = len(text) > _LONG and name != "attack/cmv"
    return replace(example, text=text, labels=known, repeats=repeats * (_LONG_SHARE if long else 1))


def is_positive(known: Labels) -> bool:
    return any(known[head][0] > 0.5 for head in ALARMS if head in known)


def real_share(examples: Sequence[Example], heads: Sequence[str] = ()) -> float:
    """How much of the positive weight on `heads`, or on every alarm, comes from rows that people wrote."""
    weights = {False: 0.0, True: 0.0}
    for one in examples:
        taught = (one.labels[head] for head in heads or set(ALARMS) - {PUT_DOWN} if head in one.labels)
        weights[one.source not in WRITTEN] += one.repeats * sum(target * weight for target, weight in taught)
    return weights[True] / max(sum(weights.values()), 1e-9)
