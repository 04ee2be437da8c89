"""What the policy is told, and what it answers."""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from bot.rules.settings import Caps
from bot.rules.states import Hold
from engine import CATEGORIES, Category, Intent, Sensitivity

PILE_ON = "pile_on"
"""A label, beside the types, of an attack that counts only with the put-downs before it."""
BURST_SIZE = 5
BURST_WINDOW = timedelta(seconds=30)


@dataclass(frozen=True)
class Finding:
    """Why a message deserves a card."""

    category: Category
    level: Sensitivity | None = None
    score: float = 0.0
    labels: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()
    quoted: bool = False
    intent: Intent | None = None
    clear_risks: tuple[str, ...] = ()
    watched: tuple[str, ...] = ()

    @property
    def pile_on(self) -> bool:
        return PILE_ON in self.labels

    @property
    def gravest(self) -> Category:
        return max((self.category, *(CATEGORIES[risk] for risk in self.risks)), key=lambda one: one.traits.gravity)


class Answered(NamedTuple):
    """A message that Parley chose to answer unasked."""

    member_id: int
    home_id: int
    chat: bool


@dataclass(frozen=True)
class Usage:
    """Unasked replies in the last hour, to be held against `Caps`."""

    member: int = 0
    channel: int = 0
    server: int = 0
    caring_lines: int = 0
    """To this member. They count against no cap."""


@dataclass(frozen=True)
class Situation:
    """The state of the server when a message arrives."""

    caps: Caps
    paused: bool = False
    usage: Usage = Usage()
    recent_incidents: int = 0
    """Other members', within `BURST_WINDOW`, and at most `BURST_SHARE` for each."""
    cards: int = 0
    """Within the last hour, and at most `card_share` for each member."""
    own_incidents: int = 0
    own_cards: int = 0
    """The same two for this member alone, in full, not counting this message."""


@dataclass(frozen=True)
class Decision:
    hold: Hold | None
    """None when Parley should reply by itself."""
    summary: bool = False
    """Whether the incident shares a summary card."""
    raid: bool = False
    """Whether a burst is more than one member's, and so stops the replies to everyone."""
    caring: bool = False
    """Whether the reply is the caring line, which needs no draft."""
    grounds: tuple[str, ...] = ()
    """The kinds for which Parley may act by itself."""

    @property
    def draft(self) -> bool:
        return self.hold in (None, Hold.SUGGEST)
