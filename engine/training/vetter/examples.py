"""The judge's examples for vetting replies: stance, relevance and tone."""

import random
from collections.abc import Iterator

from engine.corpora import Corpora, Row
from engine.detection import outputs
from engine.text import clean, clean_text
from engine.text.evasion import Lexicon
from engine.training.detector.examples import Example, Labels
from engine.training.tones import toned_texts
from engine.types import Kind, Message


def stance_examples(corpora: Corpora, lexicon: Lexicon, split: str) -> Iterator[Example]:
    def example(row: Row, reply: str, labels: Labels, repeats: float) -> Example:
        message = clean(Message(row["text"], row.get("post", "")), lexicon)
        pair = outputs.stance_pair(Kind(row["kind"]), message, clean_text(reply, lexicon))
        return Example(pair.text, pair.post, labels, "stance", repeats)

    def stance(name: str) -> Labels:
        return {
            head: (float(head == f"stance:{name}"), 1.5 if head == outputs.FIT else 0.3) for head in outputs.STANCES
        }

    for row in corpora.model_written("stance", split):
        yield example(row, row["reply"], stance(row["stance"]), 4)
    replies = corpora.model_written("replies", split)
    chance = random.Random(0)
    for row in replies:
        yield example(row, row["reply"], stance("good") | {outputs.RELEVANT: (1.0, 1.0)}, 1.3)
        same_kind = [other for other in chance.sample(replies, min(30, len(replies))) if other["kind"] == row["kind"]]
        for other in (*same_kind[:2], chance.choice(replies)):
            if other["text"] != row["text"]:
                yield example(row, other["reply"], {outputs.RELEVANT: (0.0, 1.0)}, 0.4)
        if row["kind"] != Kind.CHAT:
            calm = clean(Message(row["reply"], row["text"]), lexicon)
            yield Example(
                calm.text, calm.post, {outputs.AD_HOMINEM: (0.0, 0.5), outputs.HATE: (0.0, 0.5)}, "reply", 0.5
            )


def tone_examples(corpora: Corpora, lexicon: Lexicon, split: str) -> Iterator[Example]:
    for index, toned in enumerate(toned_texts(corpora, split)):
        is_common = (len(toned.tones) > 1 and not any(toned.tones.values())) or toned.tones.keys() == {"detox"}
        if toned.is_reply or not is_common or index % 3 == 0:
            labels: Labels = {f"tone:{tone}": (float(has), 0.3) for tone, has in toned.tones.items()}
            yield Example(clean_text(toned.text, lexicon), "", labels, "tone", 1.5 if toned.is_reply else 0.15)
