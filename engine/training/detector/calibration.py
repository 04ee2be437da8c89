"""Sets the screen's gates, each sensitivity's threshold, and the scale that makes scores probabilities."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

from engine.categories import Category
from engine.corpora import CHAT, Corpora, Row, message_of
from engine.detection.calibration import Calibration, Scale
from engine.detection.detector import Detector
from engine.detection.outputs import AD_HOMINEM, HATE, INDEX
from engine.tables import report
from engine.types import Message, Sensitivity

BUDGETS = {Sensitivity.LOW: 1e-3, Sensitivity.MEDIUM: 3e-3, Sensitivity.HIGH: 10e-3}
"""Flags on ordinary messages, by both detectors together."""
_HATES_SHARE = 0.6
"""Hate may use this much of a budget, and attacks get whatever it leaves."""
# IRC and small talk are milder than most servers, so a threshold never falls below these logits, chosen on dev rows.
_FLOORS = {AD_HOMINEM: (2.0, 0.3, -1.8), HATE: (1.8, -0.5, -1.3)}
_DEV = {AD_HOMINEM: ("attack/cmv", "attack/toxichat", "attack/convabuse"), HATE: ("hate/dynahate", "hate/cad_identity")}
_DEV_ROWS = 200


def budget_threshold(logits: torch.Tensor, rate: float) -> float:
    """The lowest threshold at which the true flag rate is under `rate` with 95% confidence."""
    allowed = max(int(binom.ppf(0.05, len(logits), rate)) - 1, 0)
    return logits.topk(allowed + 1).values[-1].item() + 1e-3


def _gates(detector: Detector, messages: Sequence[Message]) -> dict[str, float]:
    _, windows = detector.cut(messages)
    pooled = windows.pool(detector.screen_logits(windows))
    return {
        head: round(
            min(pooled[:, INDEX[head]].quantile(1 - category.traits.passed_share).item(), category.traits.gate), 3
        )
        for category in Category
        for head in category.traits.heads[:1]
    }


def _dev_rows(corpora: Corpora, head: str) -> list[Row]:
    rows = [row | {"label": row[head]} for row in corpora.model_written("detection", "dev")]
    for name in _DEV[head]:
        public = corpora.rows(name, "dev")
        rows += random.Random(0).sample(public, min(_DEV_ROWS, len(public)))
    return rows


def _scale(detector: Detector, corpora: Corpora, head: str, needed: dict[Sensitivity, float]) -> Scale:
    thresholds = {}
    for (level, logit), floor in zip(needed.items(), _FLOORS[head], strict=True):
        thresholds[level.value] = round(max(logit, floor), 3)
        report(f"{head} at {level}: the budget needs {logit:.2f}, and the floor is {floor}")
    rows = _dev_rows(corpora, head)
    logits = detector.logits([message_of(row) for row in rows])[:, INDEX[head], None]
    fitted = LogisticRegression().fit(logits.numpy(), [row["label"] for row in rows])
    return Scale(round(fitted.coef_.item(), 4), round(fitted.intercept_.item(), 4), thresholds)


def calibrate(detector: Detector, corpora: Corpora) -> Calibration:
    """Measured as served: through the screen, in the served precision, with the highest logit among windows."""
    reserves = [[message_of(row) for row in corpora.rows(name, "reserve")] for name in CHAT]
    gates = _gates(detector, [message for messages in reserves for message in messages[::4]])
    detector = replace(detector, calibration=replace(detector.calibration, gates=gates))
    ordinary = [detector.logits(messages)[:, [INDEX[HATE], INDEX[AD_HOMINEM]]].T for messages in reserves]
    needed = {
        level: max(budget_threshold(hateful, rate * _HATES_SHARE) for hateful, _ in ordinary)
        for level, rate in BUDGETS.items()
    }
    hate = _scale(detector, corpora, HATE, needed)
    needed = {
        level: max(
            budget_threshold(attacks.masked_fill(hateful >= hate.thresholds[level], torch.inf), rate)
            for hateful, attacks in ordinary
        )
        for level, rate in BUDGETS.items()
    }
    risks = {
        category.value: detector.calibration.risks.get(category, {"clear": safety.clear, "possible": safety.possible})
        for category in Category
        if (safety := category.traits.safety) and category.traits.heads
    }
    return Calibration(_scale(detector, corpora, AD_HOMINEM, needed), hate, gates, risks)
