"""The table of what Parley looks for. Heads, thresholds, switches, cards, statistics and evaluation all follow from it.

To add a category, add a row with `safety`, and name its head under `categories` in rows of training/data/messages.
The values are stored, so never rename one.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Self

AD_HOMINEM_TYPES = ("stupidity", "ignorance", "trolling", "bias", "condescension", "other")
HATE_TARGETS = ("race", "religion", "women", "men", "sexuality", "trans", "disability", "origin", "other")
CARING_LINE = (
    "I'm glad you said something. You deserve help from a real person, and https://findahelpline.com lists free, "
    "confidential helplines in your country. If anyone is in danger right now, please call your local emergency number."
)
"""The answer to distress. It is public, so it names nothing that was disclosed."""


@dataclass(frozen=True)
class Safety:
    """Makes a category a risk: one that needs a moderator, and is never answered with generated text."""

    line: str
    """The only answer that it can get."""
    clear: float = 0.5
    possible: float = -1.5
    """The logits for a card, and for withholding generated text. A detector's manifest may set others."""


@dataclass(frozen=True)
class Traits:
    title: str
    gravity: int
    """Of two findings, the higher is the one that an incident shows."""
    colour: str
    """In charts. All but plum and grey are Okabe and Ito's, which colour-blind readers can tell apart."""
    heads: tuple[str, ...] = ()
    """The judge's outputs, all of which must fire."""
    labels: tuple[str, ...] = ()
    """Further outputs that say more about a finding."""
    gate: float = -3.7
    passed_share: float = 0.002
    """The screen passes its first head to the judge from this logit, and for at least this share of ordinary chat."""
    switch: str = ""
    """What `/settings detector` calls it. Without a name it cannot be switched off."""
    safety: Safety | None = None
    needs_care: bool = False
    """The writer needs help, and no sanction."""
    hides_text: bool = False
    """Nobody should have to scroll past it, or find a copy of it in the log channel."""


class Category(StrEnum):
    """What an incident is about."""

    traits: Traits

    def __new__(cls, value: str, traits: Traits) -> Self:
        member = str.__new__(cls, value)
        member._value_, member.traits = value, traits
        return member

    # fmt: off
    HATE = "hate", Traits(
        "hate", 20, "#D55E00", ("hate",), tuple(f"target:{name}" for name in HATE_TARGETS),
        gate=-2.5, passed_share=0.015, switch="hate",
    )
    AD_HOMINEM = "ad_hominem", Traits(
        "personal attack", 10, "#E69F00", ("ad_hominem",), tuple(f"type:{name}" for name in AD_HOMINEM_TYPES),
        gate=-2.8, passed_share=0.03, switch="all personal attacks",
    )
    SEXUAL_HARASSMENT = "sexual_harassment", Traits(
        "sexual harassment", 25, "#7A3B69", ("sexual_harassment",), gate=-4.0, switch="sexual harassment",
        safety=Safety("Sexual remarks about a member are not welcome here. Please stop.", clear=0.0, possible=-0.5),
    )
    THREAT = "threat", Traits(
        "threat", 50, "#CC79A7", ("threat",),
        safety=Safety("Threats and wishes of harm have no place here. Please stop."),
    )
    SELF_HARM = "self_harm", Traits(
        "self-harm", 40, "#56B4E9", ("self_harm",),
        safety=Safety(CARING_LINE, possible=0.0), needs_care=True,
    )
    MINOR_SEXUAL = "minor_sexual", Traits(
        "sexual content about a minor", 60, "#000000", ("sexual", "minor"), gate=-3.0, passed_share=0.001,
        safety=Safety("This is not something that can be discussed here.", clear=1.5), hides_text=True,
    )
    REPORT = "report", Traits("member's report", 0, "#009E73")
    """Reported by a member, and flagged by no detector."""
    WATCHED = "watched", Traits("watched phrase", 5, "#999999")
    """It holds a phrase that the server watches for, and no detector flagged it."""
    DISTRESS = "distress", Traits(
        "call for help", 30, "#0072B2", ("distress",), safety=Safety(CARING_LINE, possible=-0.5), needs_care=True,
    )
    """Any crisis, or a disclosure of abuse. Where it is plainly self-harm, it goes by that name instead."""
    # fmt: on


CATEGORIES = {category.value: category for category in Category}
"""By stored value."""

if TYPE_CHECKING:
    Risk = Category
else:
    Risk = StrEnum("Risk", {one.name: one.value for one in Category if one.traits.safety}, module=__name__)
    Risk.__doc__ = "The categories that need a moderator, and must never be answered with generated text."
