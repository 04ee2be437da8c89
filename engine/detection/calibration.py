"""Turns the judge's logits into calibrated scores and verdicts."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from engine.detection.outputs import AD_HOMINEM, HATE, INDEX, TARGETS, TYPES
from engine.models.files import FORMAT
from engine.types import Detection, EngineError, Risk, Scores, Sensitivity

_CLEAR_RISK = 2.5
_POSSIBLE_RISK = {Risk.MINOR_SEXUAL: -1.5, Risk.SELF_HARM: 0.0, Risk.THREAT: -1.5}
"""With a lower bar for threats, innocent chat in the dev rows loses its generated reply."""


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


def risks(logits: Sequence[float], clear: bool) -> tuple[Risk, ...]:
    """A card needs a `clear` sign. Withholding generated text needs only a possible one."""
    signs = {
        Risk.MINOR_SEXUAL: min(logits[INDEX["sexual"]], logits[INDEX["minor"]]),
        Risk.SELF_HARM: logits[INDEX["self_harm"]],
        Risk.THREAT: logits[INDEX["threat"]],
    }
    return tuple(risk for risk, logit in signs.items() if logit >= (_CLEAR_RISK if clear else _POSSIBLE_RISK[risk]))


@dataclass(frozen=True)
class Calibration:
    ad_hominem: Scale
    hate: Scale
    gates: dict[str, float]
    """The screen's logit, for each head, from which a row goes on to the judge."""

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            return cls(Scale(**stored[AD_HOMINEM]), Scale(**stored[HATE]), stored["gates"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise EngineError(f"Could not read {path}: {error}. Run `parley train calibration` again.") from error

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n", encoding="utf-8")

    def scores(self, logits: Sequence[float]) -> Scores:
        hate = self.hate.detection(logits[INDEX[HATE]], named(logits, TARGETS))
        found = risks(logits, clear=True)
        attack = logits[INDEX[AD_HOMINEM]]
        if Risk.THREAT in found and not hate.flagged(Sensitivity.MEDIUM):
            attack = max(attack, self.ad_hominem.thresholds[Sensitivity.MEDIUM])
        return Scores(self.ad_hominem.detection(attack, named(logits, TYPES)), hate, found)
