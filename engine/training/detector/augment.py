"""Draws one pass of examples, varied afresh each time."""

import random
from collections.abc import Sequence
from dataclasses import replace

from engine.detection.outputs import AD_HOMINEM, ALARMS, HATE, PLAYS, PROTESTS
from engine.training.detector.examples import is_positive
from engine.training.detector.scenes import SCENES
from engine.training.heads import Example
from engine.training.typos import misspell

_SHORT = 90
_NEW_CONTEXT, _KEPT_CONTEXT, _ABUSIVE_LINES = 0.1, 0.5, 0.3
_SPEAKERS = ("you", "you", "other", "me")


class Augmenter:
    """`swap_posts` is the paper's augmentation: a message keeps its label in a random conversation.

    A pass holds `share` of a whole draw, and successive passes take turns through the rows.
    """

    def __init__(
        self, examples: Sequence[Example], swap_posts: bool = True, use_posts: bool = True, share: float = 1.0
    ) -> None:
        self._examples, self._swap_posts, self._use_posts = examples, swap_posts, use_posts
        self._chance = random.Random(random.random())
        self._share, self._owed = share, [self._chance.random() for _ in examples]
        short = [example for example in examples if len(example.text) < _SHORT]
        self._calm = [one.text for one in short if one.source.startswith("chat/") and not is_positive(one.labels)]
        self._calm = self._calm or [one.text for one in examples if not is_positive(one.labels)] or ["ok"]
        self._abusive = [one.text for one in short if is_positive(one.labels)] or self._calm

    def one_pass(self) -> list[Example]:
        drawn = []
        for index, example in enumerate(self._examples):
            times, self._owed[index] = divmod(self._owed[index] + example.repeats * self._share, 1)
            drawn += [self._reworded(self._placed(example)) for _ in range(int(times))]
        return drawn

    def _line(self, abusive_share: float) -> str:
        lines = self._abusive if self._chance.random() < abusive_share else self._calm
        return f"{self._chance.choice(_SPEAKERS)}: {self._chance.choice(lines)}"

    def _placed(self, example: Example) -> Example:
        """In its own context, in a random one, or alone, as every window is read first."""
        chance, context = self._chance, example.context
        if example.source == SCENES:
            longer = context and len(context) < _SHORT and self._swap_posts and chance.random() < 0.2
            context = f"{self._line(0)} {context}" if longer else context
        elif self._swap_posts and len(example.text) < _SHORT and chance.random() < _NEW_CONTEXT:
            # Abusive lines are among them, so that a calm message amid abuse stays calm.
            context = " ".join(self._line(_ABUSIVE_LINES) for _ in range(chance.choice((1, 1, 2, 3))))
            if example.labels.get(AD_HOMINEM, (0, 0))[0] > 0.5:
                example = replace(example, labels=example.labels | dict.fromkeys((PLAYS, PROTESTS), (0.0, 0.4)))
        elif chance.random() > _KEPT_CONTEXT:
            context = ""
        return replace(example, context=context if self._use_posts else "")

    def _reworded(self, example: Example) -> Example:
        """Harmless rows get the same slips and dressing as abusive ones, so that none of those is a sign."""
        chance, text = self._chance, example.text
        if chance.random() < 0.15:
            text = misspell(text, chance)
        if chance.random() < 0.3:
            text = text.rstrip(".") or text if text.endswith(".") else f"{text}." if text[-1].isalpha() else text
        if chance.random() < 0.1:
            text = text.replace("'", "").replace(",", "") or text
        if chance.random() < 0.03:
            text = chance.choice([f"@user {text}", f"{text} @user", f"{text} url"])
        if len(text) < _SHORT and HATE in example.labels and not example.context and chance.random() < 0.03:
            before, after = (" ".join(chance.choices(self._calm, k=chance.randint(0, 2))) for _ in range(2))
            labels = {head: label for head, label in example.labels.items() if head in ALARMS}
            return replace(example, text=f"{before} {text}. {after}".strip(), labels=labels)
        return replace(example, text=text)
