"""The plain facts about a message that the policy judges."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict

from bot.rules.states import Source
from engine import Turn


class Line(TypedDict):
    """A message around a flagged one, as a card shows it."""

    message_id: int
    author_id: int
    name: str
    text: str


@dataclass(frozen=True)
class Context:
    guild_id: int
    message_id: int
    channel_id: int
    home_id: int
    """The channel itself or, for a thread, its parent."""
    author_id: int
    text: str
    author_name: str = ""
    role_ids: frozenset[int] = frozenset()
    lineage: tuple[int, ...] = ()
    private_thread: bool = False
    forwarded: bool = False
    post: str = ""
    post_author_id: int | None = None
    late: bool = False
    answers_parley: bool = False
    said_to_parley: str | None = None
    """The text without Parley's own mention, when it has one."""
    has_media: bool = False
    history: tuple[Turn, ...] = ()
    speaker: str = ""
    """How `history` names its author."""
    source: Source = Source.MESSAGE
    by_moderator: bool = False
    typed: str = ""
    """The text without that of its files."""
    edited: bool = False
    missed_at: datetime | None = None
    """When it was posted, if the catch-up found it."""

    @property
    def to_parley(self) -> bool:
        return bool(self.said_to_parley) or self.answers_parley
