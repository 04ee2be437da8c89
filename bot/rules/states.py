"""The vocabulary that the policy, the tables and the cards share. These values are stored, so never rename one."""

from enum import StrEnum, auto

from engine import Category

CARE = tuple(category for category in Category if category.traits.needs_care)
GRAVEST_FIRST = tuple(sorted(Category, key=lambda category: -category.traits.gravity))
SAFETY = tuple(category for category in GRAVEST_FIRST if category.traits.safety)
EMERGENCIES = tuple(category for category in SAFETY if category is not Category.SEXUAL_HARASSMENT)
"""What is worth waking a moderator for."""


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


class Source(StrEnum):
    """Where an incident's words stand."""

    MESSAGE = auto()
    APP = auto()
    """In the answer of an app that the member has installed for themselves."""
    WEBHOOK = auto()
    FILE = auto()
    """Partly or wholly in an attached text file."""
    THREAD_NAME = auto()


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
    WATCHED = auto()
    FORWARDED = auto()
    INDIRECT = auto()
    DISMISSED_BEFORE = auto()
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
    BANTER = auto()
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
    ALERT = auto()
    REMIND = auto()
    EXPLAIN = auto()
    DRAFT = auto()
    REPLY = auto()
    CHAT = auto()
    EDIT_REPLY = auto()
    RETRACT = auto()
    DELETE = auto()
    TIME_OUT = auto()
    LIFT_TIMEOUT = auto()
    ENFORCE = auto()
    WARN = auto()
    UNWARN = auto()
    TELL_OUTCOME = auto()


class ActionState(StrEnum):
    PENDING = auto()
    DONE = auto()
    FAILED = auto()
