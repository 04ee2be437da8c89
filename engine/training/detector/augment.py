"""Draws one epoch of examples, varied afresh each time."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, TYPES
from engine.training.detector.examples import ATTACK, Example
from engine.training.typos import misspell

_READS_PAIR = {AD_HOMINEM, *TYPES, *(f"corpus:{name}" for name in ATTACK)}
_NOT_DETECTION = ("stance", "tone")


def as_served(example: Example) -> Iterator[Example]:
    """Split an example with a post in two, since only the ad hominem heads read the post."""
    if not example.post or example.source in _NOT_DETECTION:
        yield example
        return
    if pair := {head: label for head, label in example.labels.items() if head in _READS_PAIR}:
        yield replace(example, labels=pair)
    if alone := {head: label for head, label in example.labels.items() if head not in _READS_PAIR}:
        yield replace(example, post="", labels=alone)


class Augmenter:
    """`swap_posts` is the paper's augmentation: a response keeps its label under a random post.

    An epoch holds `share` of a run, and successive epochs take turns through the rows.
    """

    def __init__(
        self, examples: Sequence[Example], swap_posts: bool = True, use_posts: bool = True, share: float = 1.0
    ) -> None:
        self._examples, self._swap_posts, self._use_posts = examples, swap_posts, use_posts
        self._chance = random.Random(random.random())
        self._share, self._owed = share, [self._chance.random() for _ in examples]
        detection = [example for example in examples if example.source not in _NOT_DETECTION]
        # Abusive posts are among them, so that a calm answer to abuse stays calm.
        self._posts = [example.post or example.text for example in detection]
        self._calm = [example.text for example in detection if example.source.startswith("chat/")] or [""]

    def epoch(self) -> list[Example]:
        drawn = []
        for index, example in enumerate(self._examples):
            times, self._owed[index] = divmod(self._owed[index] + example.repeats * self._share, 1)
            for _ in range(int(times)):
                varied = example if example.source in _NOT_DETECTION else self._vary(example)
                first, *second = as_served(varied)
                drawn += [first, *(part for part in second if self._worth_reading(part))]
        return drawn

    def _worth_reading(self, alone: Example) -> bool:
        """Reading a pair's response again by itself mostly teaches that calm text is calm, so most are skipped.
        Chat is spared, or the hate head would meet it mainly as the padding that `_vary` puts around hate."""
        chance = 0.8 if alone.source.startswith("chat/") else 0.5 if alone.source == "written" else 0.1
        return any(target for target, _ in alone.labels.values()) or self._chance.random() < chance

    def _vary(self, example: Example) -> Example:
        chance = self._chance
        text, post = example.text, example.post
        trusted = example.labels.get(AD_HOMINEM, (0, 0))[1] >= 0.4
        if self._swap_posts and trusted and chance.random() < 0.25:
            post = chance.choice(self._posts)
        if not self._use_posts or chance.random() < 0.2:
            post = ""
        if chance.random() < 0.15:
            text = misspell(text, chance)
        if chance.random() < 0.25:
            text = text.rstrip(".") if text.endswith(".") else f"{text}." if text[-1].isalpha() else text
        if chance.random() < 0.03:
            text = chance.choice([f"@user {text}", f"{text} @user", f"{text} url"])
        if len(text) < 160 and (example.source == "written" or HATE in example.labels) and chance.random() < 0.05:
            before, after = (" ".join(chance.choices(self._calm, k=chance.randint(0, 2))) for _ in range(2))
            labels = {head: label for head, label in example.labels.items() if head in ALARMS}
            return replace(example, text=f"{before} {text}. {after}".strip(), post=post, labels=labels)
        return replace(example, text=text, post=post)
