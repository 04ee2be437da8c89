"""Turns the judge's logits into calibrated scores and verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.categories import Category, Risk
from engine.detection.outputs import AD_HOMINEM, HATE, INDEX, TARGETS, TYPES
from engine.types import Detection, EngineError, Scores, Sensitivity

_JUDGED_RISKS = [category for category in reversed(Category) if category.traits.safety and category.traits.heads]
"""In the order in which `Scores.risks` gives them."""


@dataclass(frozen=True)
class Scale:
    slope: float
    intercept: float
    thresholds: dict[str, float]
    """The logit that each sensitivity flags from."""

    def detection(self, logit: float, labels: dict[str, float]) -> Detection:
        score = 1 / (1 + math.exp(-self.slope * logit - self.intercept))
        level = next((level for level in Sensitivity if logit >= self.thresholds[level]), None)
        return Detection(score, level, ranked(labels) if level else ())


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

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Calibration":
        try:
            return cls(Scale(**stored[AD_HOMINEM]), Scale(**stored[HATE]), stored["gates"], stored["risks"])
        except (KeyError, TypeError) as error:
            raise EngineError(f"The detector's thresholds are damaged ({error}). Train it again.") from error

    def found_risks(self, logits: Sequence[float], clear: bool) -> tuple[Risk, ...]:
        """A card needs a `clear` sign. Withholding generated text needs only a possible one."""
        bar = "clear" if clear else "possible"
        return tuple(
            Risk.__members__[category.name]
            for category in _JUDGED_RISKS
            if min(logits[INDEX[head]] for head in category.traits.heads)
            >= self.risks.get(category, {}).get(bar, getattr(category.traits.safety, bar))
        )

    def scores(self, logits: Sequence[float]) -> Scores:
        hate = self.hate.detection(logits[INDEX[HATE]], named(logits, TARGETS))
        found = self.found_risks(logits, clear=True)
        attack = logits[INDEX[AD_HOMINEM]]
        if Risk.THREAT in found and not hate.flagged(Sensitivity.MEDIUM):
            attack = max(attack, self.ad_hominem.thresholds[Sensitivity.MEDIUM])
        return Scores(self.ad_hominem.detection(attack, named(logits, TYPES)), hate, found)
