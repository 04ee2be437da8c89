"""The schema. Every row but `Meta` belongs to one server, and whatever a member wrote is `Encrypted`."""

import secrets
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from discord.utils import utcnow
from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Enum,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from bot.rules.context import Line
from bot.rules.policy import Finding
from bot.rules.states import (
    CARE,
    SAFETY,
    ActionKind,
    ActionState,
    Appeal,
    Hold,
    MessageState,
    Redaction,
    ReplyState,
    Source,
    Status,
)
from bot.store.crypto import Encrypted, EncryptedJson
from engine import Category, Sensitivity


class Instant(TypeDecorator[datetime]):
    """Aware in Python, and naive UTC in the database, since SQLite keeps no zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


# SQLite numbers rows only in a column declared INTEGER, which there has 64 bits.
Serial = Annotated[int, mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)]
GuildId = Annotated[int, mapped_column(ForeignKey("guilds.id", ondelete="CASCADE"))]
IncidentId = Annotated[int | None, mapped_column(ForeignKey("incidents.id", ondelete="CASCADE"), index=True)]
Secret = Annotated[str | None, mapped_column(Encrypted)]
Now = Annotated[datetime, mapped_column(default=utcnow)]
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}  # Old buttons hold these ids.


class Stored(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        int: BigInteger,
        str: Text,
        datetime: Instant,
        list[str]: JSON,
        dict[str, Any]: JSON,
        StrEnum: Enum(StrEnum, native_enum=False, length=20, values_callable=lambda kind: [m.value for m in kind]),
    }


class Meta(Stored):
    """Facts about the database itself."""

    __tablename__ = "meta"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Guild(Stored):
    """A server that has run `/setup`."""

    __tablename__ = "guilds"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    settings: Mapped[dict[str, Any]]
    last_number: Mapped[int] = mapped_column(default=0)
    digest_at: Mapped[Now]
    left_at: Mapped[datetime | None]
    watched_since: Mapped[datetime | None] = mapped_column(default=utcnow)
    """No catch-up reads further back."""
    secret: Mapped[Secret]
    """The key of its incidents' fingerprints."""


class Posting:
    """What it takes to post a message exactly once."""

    nonce: Mapped[str] = mapped_column(String(25), default=lambda: secrets.token_hex(12))
    attempted_at: Mapped[datetime | None]
    """Set before the first request: from then on the message may exist."""


class Card(Posting, Stored):
    """A message in the log channel, showing one incident or summarising several."""

    __tablename__ = "cards"
    __table_args__ = (Index(None, "guild_id", "created_at"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    guild_id: Mapped[GuildId]
    created_at: Mapped[Now]
    summary: Mapped[bool]
    channel_id: Mapped[int | None]
    message_id: Mapped[int | None]

    @property
    def jump_url(self) -> str:
        return f"https://discord.com/channels/{self.guild_id}/{self.channel_id}/{self.message_id}"


class Incident(Stored):
    """A flagged or reported message, and all that came of it."""

    __tablename__ = "incidents"
    __table_args__ = (
        UniqueConstraint("guild_id", "number"),
        Index(None, "guild_id", "created_at"),
        Index(None, "guild_id", "author_id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    guild_id: Mapped[GuildId]
    number: Mapped[int]
    """What moderators call it. Each server counts from 1."""
    created_at: Mapped[Now]
    card_id: Mapped[int] = mapped_column(ForeignKey("cards.id", ondelete="CASCADE"), index=True)

    message_id: Mapped[int] = mapped_column(unique=True)
    channel_id: Mapped[int]
    home_id: Mapped[int]
    """The channel whose permissions apply: for a thread, its parent."""
    private_thread: Mapped[bool]
    forwarded: Mapped[bool]
    missed: Mapped[bool | None]
    """Whether the catch-up found it. `created_at` is then when its message was posted."""
    source: Mapped[Source | None]
    """None in rows from before it was kept, which are all of plain messages."""
    author_id: Mapped[int]
    reporter_id: Mapped[int | None]
    message_state: Mapped[MessageState] = mapped_column(default=MessageState.POSTED)

    author_name: Mapped[Secret]
    text: Mapped[Secret]
    """Of an edited message, the gravest version."""
    versions: Mapped[list[dict[str, str]] | None] = mapped_column(EncryptedJson)
    """The `text` and `kind` of each flagged version, the newest last. None until an edit is flagged."""
    post: Mapped[Secret]
    post_author: Mapped[Secret]
    """An id, kept only so that the post can be erased. Encrypted, so that no query can map who answers whom."""
    talk: Mapped[list[Line] | None] = mapped_column(EncryptedJson)
    """The few messages before it, and all of a pile-on, the oldest first."""
    notes: Mapped[list[dict[str, Any]] | None] = mapped_column(EncryptedJson)
    """Moderators' notes: each one's `by`, `at` and `text`."""
    words: Mapped[Secret]
    """The words that drove the score, one to a line."""
    redaction: Mapped[Redaction | None]
    erase_at: Mapped[datetime | None]
    """When an erasure that waits for a review happens without one."""

    category: Mapped[Category]
    level: Mapped[Sensitivity | None]
    score: Mapped[float]
    labels: Mapped[list[str]]
    risks: Mapped[list[str]]

    status: Mapped[Status] = mapped_column(default=Status.OPEN)
    reviewer_id: Mapped[int | None]
    reviewed_at: Mapped[datetime | None]
    timeout_until: Mapped[datetime | None]
    grounds: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    """The kinds for which Parley may act by itself."""
    enforced_at: Mapped[datetime | None]
    warned_at: Mapped[datetime | None]
    warning_id: Mapped[int | None]
    fingerprint: Mapped[str | None] = mapped_column(String(32), index=True)
    """A keyed hash of the text, set when it is dismissed."""
    wants_outcome: Mapped[bool | None]
    """Whether its author has asked to be told the outcome of their appeal."""
    appeal: Mapped[Appeal | None]
    appeal_text: Mapped[Secret]

    hold: Mapped[Hold | None]
    reply_state: Mapped[ReplyState] = mapped_column(default=ReplyState.NONE)
    reply_text: Mapped[Secret]
    reply_fallback: Mapped[str | None]
    """Why the engine gave a fixed line, if it did."""
    reply_sender_id: Mapped[int | None]
    """The moderator who sent the reply. None when Parley sent it unasked."""
    reply_message_id: Mapped[int | None] = mapped_column(index=True)

    history: Mapped[list["AuditEntry"]] = relationship(order_by="AuditEntry.id", lazy="raise", viewonly=True)

    @property
    def jump_url(self) -> str:
        return f"https://discord.com/channels/{self.guild_id}/{self.channel_id}/{self.message_id}"

    @property
    def finding(self) -> Finding:
        return Finding(self.category, self.level, self.score, tuple(self.labels), tuple(self.risks))

    @property
    def kind(self) -> Category:
        """What to call it. A threat that is also an insult has the category of a personal attack."""
        graver = (risk for risk in SAFETY if risk in self.risks and self.category not in SAFETY)
        return next(graver, self.category)

    @property
    def other_versions(self) -> list[str]:
        return [version["text"] for version in self.versions or () if version["text"] != self.text]

    @property
    def newest_text(self) -> str | None:
        return self.versions[-1]["text"] if self.versions else self.text

    @property
    def comforted(self) -> bool:
        """Whether its reply is the caring line, which accuses nobody."""
        return self.reply_text is not None and self.reply_fallback in CARE

    @property
    def deletable(self) -> bool:
        return self.message_state is not MessageState.DELETED and self.source is not Source.THREAD_NAME

    @property
    def awaits_review(self) -> bool:
        return self.status is Status.OPEN or self.appeal is Appeal.OPEN

    @property
    def answerable(self) -> bool:
        """Whether there is still something for a reply to answer."""
        standing = self.message_state in (MessageState.POSTED, MessageState.EDITED)
        return standing and self.deletable and self.status is not Status.DISMISSED and self.text is not None

    @property
    def timed_out_by_moderator(self) -> bool:
        """A moderator's timeout confirms an incident, and one of Parley's own does not. That one can be lengthened."""
        return self.timed_out and not (self.enforced_at and self.status is Status.OPEN)

    @property
    def timed_out(self) -> bool:
        return self.timeout_until is not None and self.timeout_until > utcnow()


class Action(Posting, Stored):
    """Something Parley has decided to do. It is a row before it is a request, so a restart can finish it."""

    __tablename__ = "actions"
    __table_args__ = (Index(None, "state", "guild_id", "kind"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    guild_id: Mapped[GuildId]
    created_at: Mapped[Now]
    kind: Mapped[ActionKind]
    incident_id: Mapped[IncidentId]
    card_id: Mapped[int | None] = mapped_column(ForeignKey("cards.id", ondelete="CASCADE"), index=True)
    channel_id: Mapped[int | None]
    message_id: Mapped[int | None]
    text: Mapped[Secret]
    """What to post, or the reason for Discord's audit log. Cleared when the action ends."""
    until: Mapped[datetime | None]

    state: Mapped[ActionState] = mapped_column(default=ActionState.PENDING)
    due_at: Mapped[Now]
    failures: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]


class Answer(Stored):
    """A message that Parley chose to answer unasked. The caps count these."""

    __tablename__ = "answers"
    __table_args__ = (Index(None, "guild_id", "created_at"),)

    message_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    guild_id: Mapped[GuildId]
    created_at: Mapped[Now]
    home_id: Mapped[int]
    member_id: Mapped[int]
    chat: Mapped[bool]


class Cursor(Stored):
    """Every message of a channel or thread up to this one has been judged."""

    __tablename__ = "cursors"

    channel_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    guild_id: Mapped[GuildId] = mapped_column(index=True)
    message_id: Mapped[int]


class AuditEntry(Stored):
    """Who did what to an incident or, without one, to the settings."""

    __tablename__ = "audit_log"
    __table_args__ = (Index(None, "guild_id", "created_at"),)

    id: Mapped[Serial]
    guild_id: Mapped[GuildId]
    created_at: Mapped[Now]
    incident_id: Mapped[IncidentId]
    actor_id: Mapped[int | None]
    """None for Parley itself."""
    what: Mapped[str]
