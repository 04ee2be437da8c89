"""Turns the judge's logits into calibrated scores and verdicts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.categories import CATEGORIES, Category, Risk
from engine.detection.outputs import AD_HOMINEM, HATE, INDEX, TARGETS, TYPES
from engine.types import Detection, EngineError, Scores, Sensitivity

_FAR_PAST = 1.5
_JUDGED_RISKS = [category for category in Category if category.traits.safety and category.traits.heads]


def in_order(risks: Iterable[Risk]) -> tuple[Risk, ...]:
    """As `Scores.risks` gives them: each once, and self-harm in place of the distress that it is a kind of."""
    found = set(risks)
    return tuple(
        risk for risk in reversed(Risk) if risk in found - {Risk.DISTRESS if Risk.SELF_HARM in found else None}
    )


@dataclass(frozen=True)
class Scale:
    slope: float
    intercept: float
    thresholds: dict[str, float]
    """The logit that each sensitivity flags from."""

    def score(self, logit: float) -> float:
        return 1 / (1 + math.exp(-self.slope * logit - self.intercept))

    @property
    def calm_score(self) -> float:
        """The highest that no sensitivity flags."""
        return self.score(self.thresholds[Sensitivity.HIGH] - 0.01)

    def detection(self, logit: float, sure: float, labels: dict[str, float]) -> Detection:
        """A clear case needs `sure` to pass the strictest threshold too."""
        reached = {level: min(logit, sure) if level is Sensitivity.LOW else logit for level in Sensitivity}
        level = next((level for level in Sensitivity if reached[level] >= self.thresholds[level]), None)
        return Detection(self.score(logit), level, ranked(labels) if level else ())


def ranked(labels: dict[str, float]) -> tuple[str, ...]:
    """The likeliest label, then any other that is more likely than not."""
    first, *others = sorted(labels, key=lambda name: -labels[name])
    return (first, *(name for name in others if labels[name] > 0))


def named(logits: Sequence[float], heads: Sequence[str]) -> dict[str, float]:
    return {head.partition(":")[2]: logits[INDEX[head]] for head in heads}


@dataclass(frozen=True)
class Calibration:
    """The `thresholds` of the detector's manifest."""

    ad_hominem: Scale
    hate: Scale
    gates: dict[str, float]
    """The screen's logit, for each head, from which a row goes on to the judge."""
    risks: dict[str, dict[str, float]] = field(default_factory=dict)
    """The `clear` and the `possible` logit of each. One that is not here has those of the table of categories."""
    conversation: dict[str, float] = field(default_factory=dict)
    """The logits from which a message is a put-down, a protest, or play."""
    screens_say: float = 0.35
    """How far the screen may lower the judge's logit towards its own. It never raises it. The screen has learned from
    far more calm chat, and knows many of the judge's false alarms for what they are."""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Calibration":
        try:
            optional = {key: stored[key] for key in ("conversation", "screens_say") if key in stored}
            return cls(Scale(**stored[AD_HOMINEM]), Scale(**stored[HATE]), stored["gates"], stored["risks"], **optional)
        except (KeyError, TypeError) as error:
            raise EngineError(f"The detector's thresholds are damaged ({error}). Train it again.") from error

    def bar(self, head: str) -> float:
        return self.conversation.get(head, 0.0)

    def margin(self, category: Category, logits: Sequence[float], clear: bool = True) -> float:
        """How far past its bar a risk is. A card needs a `clear` sign, and a fixed line only a possible one."""
        bar = "clear" if clear else "possible"
        needed: float = self.risks.get(category, {}).get(bar, getattr(category.traits.safety, bar))
        return min(logits[INDEX[head]] for head in category.traits.heads) - needed

    def found_risks(self, logits: Sequence[float], clear: bool) -> tuple[Risk, ...]:
        return in_order(Risk.__members__[one.name] for one in _JUDGED_RISKS if self.margin(one, logits, clear) >= 0)

    def at_least_medium(self, logits: Sequence[float]) -> Detection:
        """An attack that gets a card, and is no clear case."""
        logit = max(logits[INDEX[AD_HOMINEM]], self.ad_hominem.thresholds[Sensitivity.MEDIUM])
        return self.ad_hominem.detection(logit, -math.inf, named(logits, TYPES))

    def scores(self, logits: Sequence[float], sure: Sequence[float] | None = None) -> Scores:
        sure, found = sure or logits, self.found_risks(logits, clear=True)
        hate = self.hate.detection(logits[INDEX[HATE]], sure[INDEX[HATE]], named(logits, TARGETS))
        # Sexual harassment and threats are attacks too. The first counts by degrees, from its bar on as `medium`.
        medium = self.ad_hominem.thresholds[Sensitivity.MEDIUM]
        attack = max(logits[INDEX[AD_HOMINEM]], medium + self.margin(Category.SEXUAL_HARASSMENT, logits))
        if Risk.THREAT in found and not hate.flagged(Sensitivity.MEDIUM):
            attack = max(attack, medium)
        attacks = self.ad_hominem.detection(attack, sure[INDEX[AD_HOMINEM]], named(logits, TYPES))
        clear = tuple(risk for risk in found if self.margin(CATEGORIES[risk], sure) >= _FAR_PAST)
        return Scores(attacks, hate, found, clear_risks=clear)
