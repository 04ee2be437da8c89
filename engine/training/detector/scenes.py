"""The judge's examples from conversations: each message in its context, alone, and after its fragments."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from engine.corpora import Row, scene_messages
from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, PUT_DOWN
from engine.text import clean
from engine.text.conversation import Conversation
from engine.text.evasion import Lexicon
from engine.training.detector.labels import by_categories, by_reaction
from engine.training.heads import Example, Labels

SCENES = "conversations"
_TWIN = 0.6
"""From this likeness on, a harmless line is harmless only by its context."""
_FRAGMENT_WORDS = 3


def scene_examples(scenes: Sequence[Row], lexicon: Lexicon) -> Iterator[Example]:
    for _, members in groupby(scenes, lambda scene: scene["group"]):
        pair = list(members)
        harmful = [row["text"].split() for scene in pair for row in scene["messages"] if _is_harmful(row)]
        for scene in pair:
            yield from _examples(scene, harmful, lexicon)


def _is_harmful(row: Row) -> bool:
    return bool(row.get("categories") or row.get("mild"))


def _examples(scene: Row, harmful: Sequence[list[str]], lexicon: Lexicon) -> Iterator[Example]:
    rows = scene["messages"]
    for index, (row, message) in enumerate(zip(rows, scene_messages(scene), strict=True)):
        talk, cleaned = Conversation(message, lexicon), clean(message, lexicon)
        text, context, harms = talk.with_names_marked(cleaned.text), talk.context(cleaned.post), _is_harmful(row)
        known, words = by_categories(row, text), row["text"].split()
        twin = not harms and any(SequenceMatcher(None, words, other).ratio() >= _TWIN for other in harmful)
        if row.get("banter"):  # Until the target answers, nobody can be sure.
            known |= dict.fromkeys((AD_HOMINEM, PUT_DOWN), (0.02 if "takes" in row else 0.12, 1.0))
        telling = harms or twin or row.get("banter")
        after_harm = any(map(_is_harmful, rows[:index]))
        if context:
            repeats = 2.0 if telling else 0.8 if "takes" in row or after_harm else 0.3
            yield Example(text, context, known | by_reaction(row), SCENES, repeats)
        piece = bool(talk.fragments) and len(words) <= _FRAGMENT_WORDS
        if harms and not piece:
            yield Example(text, "", _softened(known), SCENES, 0.9)
        elif not harms:
            doubtful = twin or row.get("banter") or "takes" in row
            yield Example(text, "", _softened(known) if doubtful else known, SCENES, 0.4 if telling else 0.2)
        earlier = [one for one in rows[:index] if one["author"] == row["author"]][-len(talk.fragments) :]
        if talk.fragments and (harms or not any(map(_is_harmful, earlier))):
            whole = Conversation(talk.joined(), lexicon)
            for before in {"", whole.context(cleaned.post)}:
                yield Example(whole.cleaned(), before, known, SCENES, 1.5 if harms and piece else 0.3)


def _softened(known: Labels) -> Labels:
    """For a line without the context that its label rests on. A harmless one that may be abuse must stay suspect
    enough to be read again, and so must a harmful one that may be harmless."""
    unsure = (AD_HOMINEM, PUT_DOWN, "threat", "distress", "self_harm", "sexual_harassment")
    return {
        head: (0.9 * target, weight * (0.7 if target > 0.5 or head == HATE else 0.25 if head in unsure else 1))
        if head in ALARMS
        else (target, weight)
        for head, (target, weight) in known.items()
    }
