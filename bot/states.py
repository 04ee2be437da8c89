"""The vocabulary that the policy, the tables and the cards share. These values are stored, so never rename one."""

from enum import StrEnum, auto


class Category(StrEnum):
    """What an incident is about."""

    HATE = auto()
    AD_HOMINEM = auto()
    THREAT = auto()
    SELF_HARM = auto()
    MINOR_SEXUAL = auto()
    REPORT = auto()
    """Reported by a member, and flagged by no detector."""
    DISTRESS = auto()

    @property
    def needs_care(self) -> bool:
        """Whether the writer needs help, and no sanction."""
        return self in CARE


CARE = (Category.SELF_HARM, Category.DISTRESS)
SAFETY = (Category.MINOR_SEXUAL, Category.THREAT, *CARE)
GRAVEST_FIRST = (*SAFETY, Category.HATE, Category.AD_HOMINEM, Category.REPORT)


class Status(StrEnum):
    OPEN = auto()
    CONFIRMED = auto()
    DISMISSED = auto()


class Appeal(StrEnum):
    OPEN = auto()
    UPHELD = auto()
    """The incident stands."""
    OVERTURNED = auto()


class MessageState(StrEnum):
    POSTED = auto()
    EDITED = auto()
    CLEANED = auto()
    """Edited into something that is not flagged. The incident keeps the earlier text."""
    DELETED = auto()


class ReplyState(StrEnum):
    NONE = auto()
    DRAFTING = auto()
    DRAFT = auto()
    SENDING = auto()
    SENT = auto()
    RETRACTED = auto()


class Hold(StrEnum):
    """Why Parley does not answer an incident by itself."""

    REPORTED = auto()
    RISK = auto()
    FORWARDED = auto()
    QUOTED = auto()
    QUESTION = auto()
    BURST = auto()
    BUDGET = auto()
    OBSERVE = auto()
    PROVOKED = auto()
    BIAS_ONLY = auto()
    SUGGEST = auto()
    PAUSED = auto()
    UNSURE = auto()
    ANSWERS_PARLEY = auto()
    CAPPED = auto()
    LATE = auto()
    WITHDRAWN = auto()


class Redaction(StrEnum):
    EXPIRED = auto()
    ERASED = auto()


class ActionKind(StrEnum):
    CARD = auto()
    NOTICE = auto()
    EXPLAIN = auto()
    DRAFT = auto()
    REPLY = auto()
    CHAT = auto()
    EDIT_REPLY = auto()
    RETRACT = auto()
    DELETE = auto()
    TIME_OUT = auto()
    LIFT_TIMEOUT = auto()


class ActionState(StrEnum):
    PENDING = auto()
    DONE = auto()
    FAILED = auto()
