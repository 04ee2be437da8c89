"""What abuse inside a quote, or inside code, means for the message around it."""

from dataclasses import replace

from engine.detection.calibration import in_order
from engine.types import Detection, Kind, Scores, Sensitivity


def is_alarming(scores: Scores) -> bool:
    """Whether any sensitivity would make a card of it."""
    return bool(scores.risks) or scores.kind(Sensitivity.HIGH) is not Kind.CHAT


def with_borrowed(own: Scores, borrowed: Scores, disowned: bool) -> Scores:
    """Borrowed words count as the writer's unless these are `disowned`, but never make a clear case."""
    if disowned:  # Whoever answers abuse in kind gets a card, and no telling-off.
        return replace(own, quoted=is_alarming(own))
    return replace(
        own,
        ad_hominem=_higher(own.ad_hominem, borrowed.ad_hominem),
        hate=_higher(own.hate, borrowed.hate),
        risks=in_order((*own.risks, *borrowed.risks)),
        quoted=True,
    )


def _higher(own: Detection, borrowed: Detection) -> Detection:
    if own.score >= borrowed.score or own.level is Sensitivity.LOW:
        return own
    return replace(borrowed, level=Sensitivity.MEDIUM) if borrowed.level is Sensitivity.LOW else borrowed
