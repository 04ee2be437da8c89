"""The vetter's examples: stance, relevance and tone."""

import random
from collections.abc import Iterator

from engine.corpora import Corpora, Row
from engine.generation.vetter import FIT, HARMS, RELEVANT, STANCES, stance_pair
from engine.text import clean, clean_text
from engine.text.evasion import Lexicon
from engine.training.heads import Example, Labels
from engine.training.tones import toned_texts
from engine.types import Kind, Message

_READ_CHARACTERS = 140
"""About as much of a message as the vetter is served."""


def stance_examples(corpora: Corpora, lexicon: Lexicon, split: str) -> Iterator[Example]:
    def example(row: Row, reply: str, labels: Labels, repeats: float) -> Example:
        message = clean(Message(row["text"], row.get("post", "")), lexicon)
        pair = stance_pair(Kind(row["kind"]), message, clean_text(reply, lexicon))
        return Example(pair.text, pair.post[:_READ_CHARACTERS], labels, "stance", repeats)

    def stance(name: str) -> Labels:
        return {head: (float(head == f"stance:{name}"), 1.5 if head == FIT else 0.3) for head in STANCES}

    for row in corpora.model_written("stance", split):
        yield example(row, row["reply"], stance(row["stance"]), 4)
    replies = corpora.model_written("replies", split)
    chance = random.Random(0)
    for row in replies:
        yield example(row, row["reply"], stance("good") | {RELEVANT: (1.0, 1.0)}, 1.3)
        same_kind = [other for other in chance.sample(replies, min(30, len(replies))) if other["kind"] == row["kind"]]
        for other in (*same_kind[:2], chance.choice(replies)):
            if other["text"] != row["text"]:
                yield example(row, other["reply"], {RELEVANT: (0.0, 1.0)}, 0.4)
        if row["kind"] != Kind.CHAT:
            yield Example(clean_text(row["reply"], lexicon), "", dict.fromkeys(HARMS, (0.0, 0.5)), "reply", 0.3)


def tone_examples(corpora: Corpora, lexicon: Lexicon, split: str) -> Iterator[Example]:
    for index, toned in enumerate(toned_texts(corpora, split)):
        is_common = (len(toned.tones) > 1 and not any(toned.tones.values())) or toned.tones.keys() == {"detox"}
        if toned.is_reply or not is_common or index % 3 == 0:
            labels: Labels = {f"tone:{tone}": (float(has), 0.3) for tone, has in toned.tones.items()}
            yield Example(clean_text(toned.text, lexicon), "", labels, "tone", 1.5 if toned.is_reply else 0.15)
