"""What abuse inside a quote, or inside code, means for the message around it."""

from dataclasses import replace

from engine.categories import CATEGORIES
from engine.detection.calibration import in_order
from engine.types import Detection, Kind, Scores, Sensitivity


def is_alarming(scores: Scores) -> bool:
    """Whether any sensitivity would make a card of it."""
    return bool(scores.risks) or scores.kind(Sensitivity.HIGH) is not Kind.CHAT


def accuses(scores: Scores) -> bool:
    """Whether it is clear enough for a public reply or a sanction."""
    blamed = any(not CATEGORIES[risk].traits.needs_care for risk in scores.clear_risks)
    return blamed or scores.kind(Sensitivity.LOW) is not Kind.CHAT


def as_pasted(scores: Scores) -> Scores:
    """It keeps its card, as anyone can announce a paste."""
    return replace(
        scores, ad_hominem=_unclear(scores.ad_hominem), hate=_unclear(scores.hate), clear_risks=(), quoted=True
    )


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
    return _unclear(borrowed)


def _unclear(found: Detection) -> Detection:
    return replace(found, level=Sensitivity.MEDIUM) if found.level is Sensitivity.LOW else found
