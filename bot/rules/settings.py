"""What a server's moderators have chosen, and how that resolves for one channel."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any, Self

from pydantic import BaseModel

from engine import AD_HOMINEM_TYPES, CARING_LINE, DEFAULT_TONES, Category, Sensitivity

CHECKS = (*(category.value for category in Category if category.traits.switch), *AD_HOMINEM_TYPES)
"""What can be switched off."""

ENFORCEABLE = (Category.AD_HOMINEM, Category.HATE, Category.THREAT, Category.SEXUAL_HARASSMENT)
UNTIL_RESUMED = datetime(9999, 1, 1, tzinfo=UTC)


class Mode(StrEnum):
    OBSERVE = "observe"
    SUGGEST = "suggest"
    AUTO = "auto"


@dataclass(frozen=True)
class ChannelSettings:
    """The settings in force in one channel."""

    mode: Mode
    sensitivity: Sensitivity
    tones: Mapping[str, float]
    checks_off: frozenset[str]
    exempt: bool


class Scope(BaseModel, frozen=True):
    """Choices for a whole server, a category or a channel. What is unset is inherited."""

    mode: Mode | None = None
    sensitivity: Sensitivity | None = None
    tones: dict[str, float] | None = None
    checks: dict[str, bool] = {}
    exempt: bool | None = None


class Caps(BaseModel, frozen=True):
    """The most in any hour."""

    member: int = 4
    channel: int = 10
    server: int = 20
    cards: int = 30


class Alerts(BaseModel, frozen=True):
    role_id: int
    channel_id: int | None = None
    """None means the log channel."""


class Sanction(StrEnum):
    OFF = "off"
    DELETE = "delete"
    TIMEOUT = "timeout"
    DELETE_AND_TIMEOUT = "delete_and_timeout"


class Enforcement(BaseModel, frozen=True):
    """What Parley does by itself, from a member's `after`-th incident of these kinds in this place."""

    action: Sanction = Sanction.OFF
    after: int = 2
    kinds: tuple[Category, ...] = ENFORCEABLE
    channel_id: int | None = None

    @property
    def is_on(self) -> bool:
        return self.action is not Sanction.OFF

    @property
    def deletes(self) -> bool:
        return self.action in (Sanction.DELETE, Sanction.DELETE_AND_TIMEOUT)

    @property
    def times_out(self) -> bool:
        return self.action in (Sanction.TIMEOUT, Sanction.DELETE_AND_TIMEOUT)

    @property
    def permissions(self) -> list[str]:
        return ["manage_messages"] * self.deletes + ["moderate_members"] * self.times_out


class GuildSettings(BaseModel, frozen=True):
    log_channel_id: int
    server: Scope = Scope()
    channels: dict[int, Scope] = {}
    exempt_roles: frozenset[int] = frozenset()
    allowed_phrases: tuple[str, ...] = ()
    caps: Caps = Caps()
    retention_days: int = 30
    paused_until: datetime | None = None
    digest: bool = False
    digest_days: int = 7
    alerts: Alerts | None = None
    enforce: Enforcement = Enforcement()
    watched_phrases: tuple[str, ...] = ()
    webhooks: bool = False
    chat: bool = True
    crisis_text: str = ""
    rules_url: str = ""

    @property
    def caring_line(self) -> str:
        return self.crisis_text or CARING_LINE

    def rules(self, lineage: Iterable[int] = ()) -> ChannelSettings:
        """Resolve for a channel, given its id and those of its ancestors, the nearest first."""
        scopes = [*(self.channels[id_] for id_ in lineage if id_ in self.channels), self.server]

        def nearest(name: str, default: Any) -> Any:
            return next((value for scope in scopes if (value := getattr(scope, name)) is not None), default)

        checks = {name: on for scope in reversed(scopes) for name, on in scope.checks.items()}
        return ChannelSettings(
            mode=nearest("mode", Mode.AUTO),
            sensitivity=nearest("sensitivity", Sensitivity.MEDIUM),
            tones=nearest("tones", DEFAULT_TONES),
            checks_off=frozenset(name for name, on in checks.items() if not on),
            exempt=nearest("exempt", False),
        )

    def paused(self, now: datetime) -> bool:
        return self.paused_until is not None and now < self.paused_until

    def without_allowed(self, text: str) -> str:
        """Cut out the allowed phrases, so that the rest of a message is still judged."""
        return _any_of(self.allowed_phrases).sub("", text) if self.allowed_phrases else text

    def scope(self, channel_id: int | None) -> Scope:
        """A channel's own choices, or with None the server's."""
        return self.server if channel_id is None else self.channels.get(channel_id, Scope())

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def replace_in(self, channel_id: int | None, **changes: Any) -> Self:
        scope = self.scope(channel_id).model_copy(update=changes)
        if channel_id is None:
            return self.replace(server=scope)
        channels = self.channels | {channel_id: scope}
        return self.replace(channels={id_: scope for id_, scope in channels.items() if scope != Scope()})


@lru_cache(maxsize=4096)
def _any_of(phrases: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted(phrases, key=len, reverse=True)
    patterns = (r"\s+".join(map(re.escape, phrase.split())) for phrase in longest_first)
    return re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)", re.IGNORECASE)
