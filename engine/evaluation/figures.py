"""Classification figures with 95% intervals: Wilson's for shares, and the bootstrap for the rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest, rankdata

_RESAMPLES = 300


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    digits: int = 3

    def __str__(self) -> str:
        return f"{self.value:.{self.digits}f} ({self.low:.{self.digits}f}-{self.high:.{self.digits}f})"


def share(hits: np.ndarray, per: int = 1) -> Estimate | None:
    if not len(hits):
        return None
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return Estimate(per * float(hits.mean()), per * low, per * high, 3 if per == 1 else 1)


def bootstrap(measure: Callable[..., float], *columns: np.ndarray) -> Estimate:
    draws = np.random.default_rng(0).integers(len(columns[0]), size=(_RESAMPLES, len(columns[0])))
    low, high = np.nanpercentile([measure(*(column[draw] for column in columns)) for draw in draws], [2.5, 97.5])
    return Estimate(measure(*columns), float(low), float(high))


def f1(truth: np.ndarray, flags: np.ndarray) -> float:
    return float(2 * (truth & flags).sum() / max(truth.sum() + flags.sum(), 1))


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    positives, negatives = truth.sum(), (~truth).sum()
    if not positives or not negatives:
        return float("nan")
    return float((rankdata(scores)[truth].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def at_equal_false_alarms(scores: np.ndarray, flags: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What `scores` flag from the lowest threshold that gives no more false alarms than `flags` has."""
    harmless = np.append(np.sort(scores[~truth])[::-1], 0.5 if truth.all() else -np.inf)
    return scores > harmless[flags[~truth].sum()]


def calibration_error(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean gap between score and frequency, over ten bins."""
    return float(np.abs(np.bincount(np.minimum(scores * 10, 9).astype(int), scores - truth)).sum() / len(truth))


def classification(truth: np.ndarray, scores: np.ndarray, flags: np.ndarray) -> dict[str, object]:
    both = bool(truth.any() and not truth.all())
    return {
        "Rows": len(truth),
        "Precision": share(truth[flags]),
        "Recall": share(flags[truth]),
        "F1": bootstrap(f1, truth, flags) if truth.any() else None,
        "Macro-F1": (f1(truth, flags) + f1(~truth, ~flags)) / 2 if both else None,
        "AUC": bootstrap(auc, truth, scores) if both else None,
        "Accuracy": float((truth == flags).mean()),
        "Flags per 1,000 harmless": share(flags[~truth], 1000),
        "Calibration error": calibration_error(truth, scores),
    }
