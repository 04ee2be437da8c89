"""Sets the screen's gates, each category's thresholds, and the scale that makes scores probabilities."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

from engine.categories import Category
from engine.corpora import CHAT, Corpora, Row, message_of
from engine.detection.calibration import Calibration, Scale
from engine.detection.outputs import AD_HOMINEM, HATE, INDEX, PLAYS, PROTESTS, PUT_DOWN
from engine.detection.reading import Reader
from engine.tables import report
from engine.types import Message, Sensitivity

BUDGETS = {Sensitivity.LOW: 1e-3, Sensitivity.MEDIUM: 3e-3, Sensitivity.HIGH: 10e-3}
"""Flags on ordinary messages, by all categories together."""
_HATES_SHARE = 0.6
"""Hate may use this much of a budget. Attacks get whatever it and the risks leave."""
_RISK_BUDGET = 6e-4
"""For each risk. It is no bound: the rows are too few for one, and a few of them are real."""
# Those corpora are milder than most servers, so no threshold falls below these logits.
_FLOORS = {AD_HOMINEM: (2.0, 0.3, -1.8), HATE: (1.8, -0.5, -1.3)}
_CONVERSATION = {PUT_DOWN: -0.5, PLAYS: 0.0, PROTESTS: 0.0}
_PUT_DOWN_GATE, _SCREENS_SAY = -1.7, 0.15
_DEV = {AD_HOMINEM: ("attack/cmv", "attack/toxichat", "attack/convabuse"), HATE: ("hate/dynahate", "hate/cad_identity")}
_DEV_ROWS = 200


def budget_threshold(logits: torch.Tensor, rate: float) -> float:
    """The lowest threshold at which the true flag rate is under `rate` with 95% confidence."""
    allowed = max(int(binom.ppf(0.05, len(logits), rate)) - 1, 0)
    return logits.topk(allowed + 1).values[-1].item() + 1e-3


def _gates(reader: Reader, messages: Sequence[Message]) -> dict[str, float]:
    _, windows = reader.cut(messages)
    pooled = windows.pool(reader.screen_logits(windows))
    return {PUT_DOWN: _PUT_DOWN_GATE} | {
        head: round(min(pooled[:, INDEX[head]].quantile(1 - one.traits.passed_share).item(), one.traits.gate), 3)
        for one in Category
        for head in one.traits.heads[:1]
        if pooled[:, INDEX[head]].std() > 0  # Otherwise the screen lacks that head.
    }


def _risk(category: Category, ordinary: Sequence[torch.Tensor]) -> dict[str, float]:
    assert category.traits.safety
    needed = max(_lowest(logits, category).quantile(1 - _RISK_BUDGET).item() for logits in ordinary)
    report(f"{category}: the budget needs {needed:.2f}, and the floor is {category.traits.safety.clear}")
    return {"clear": round(max(needed, category.traits.safety.clear), 3), "possible": category.traits.safety.possible}


def _lowest(logits: torch.Tensor, category: Category) -> torch.Tensor:
    return logits[:, [INDEX[head] for head in category.traits.heads]].amin(1)


def _dev_rows(corpora: Corpora, head: str) -> list[Row]:
    rows = [row | {"label": row[head]} for row in corpora.model_written("detection", "dev")][:: len(_DEV[head])]
    for name in _DEV[head]:
        public = corpora.rows(name, "dev")
        rows += random.Random(0).sample(public, min(_DEV_ROWS, len(public)))
    return rows


def _scale(reader: Reader, corpora: Corpora, head: str, needed: dict[Sensitivity, float]) -> Scale:
    thresholds = {}
    for (level, logit), floor in zip(needed.items(), _FLOORS[head], strict=True):
        thresholds[level.value] = round(max(logit, floor), 3)
        report(f"{head} at {level}: the budget needs {logit:.2f}, and the floor is {floor}")
    rows = _dev_rows(corpora, head)
    logits = reader.logits([message_of(row) for row in rows])[:, INDEX[head], None]
    fitted = LogisticRegression().fit(logits.numpy(), [row["label"] for row in rows])
    return Scale(round(fitted.coef_.item(), 4), round(fitted.intercept_.item(), 4), thresholds)


def calibrate(reader: Reader, corpora: Corpora) -> Calibration:
    """Measured as served: through the screen, in the served precision, with the highest logit among windows."""
    reserves = [[*map(message_of, corpora.rows(name, "reserve"))] for name in corpora.present(CHAT)]
    gates, say = reader.calibration.gates, reader.calibration.screens_say
    if reader.converses:  # The table's gates do not suit an older screen.
        gates, say = _gates(reader, [message for messages in reserves for message in messages[::4]]), _SCREENS_SAY
    reader = replace(reader, calibration=replace(reader.calibration, gates=gates, screens_say=say))
    ordinary = [reader.logits(messages) for messages in reserves]
    judged = [one for one in Category if one.traits.safety and one.traits.heads]
    # An older judge was tuned to other bars than the table's.
    kept = {} if reader.converses else reader.calibration.risks
    risks = {one.value: kept.get(one) or _risk(one, ordinary) for one in judged}
    needed = {
        level: max(budget_threshold(logits[:, INDEX[HATE]], rate * _HATES_SHARE) for logits in ordinary)
        for level, rate in BUDGETS.items()
    }
    hate = _scale(reader, corpora, HATE, needed)

    def attacks(logits: torch.Tensor, level: Sensitivity) -> torch.Tensor:
        """With what is flagged anyway counted first. A risk is never answered in public, so it spares `low`."""
        spent = logits[:, INDEX[HATE]] >= hate.thresholds[level]
        for one in judged if level is not Sensitivity.LOW else ():
            spent |= _lowest(logits, one) >= risks[one]["clear"]
        return logits[:, INDEX[AD_HOMINEM]].masked_fill(spent, logits[:, INDEX[AD_HOMINEM]].max() + 1)

    needed = {
        level: max(budget_threshold(attacks(logits, level), rate) for logits in ordinary)
        for level, rate in BUDGETS.items()
    }
    return Calibration(_scale(reader, corpora, AD_HOMINEM, needed), hate, gates, risks, _CONVERSATION, say)
