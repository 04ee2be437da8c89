"""The values that cross the engine's face. Importing this module loads no model library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from engine.categories import Risk

MAX_TEXT_LENGTH = 20_000
"""Characters in a text or a post. Discord's own limit is 4,000."""

MAX_HISTORY = 12
"""The turns before a message, and after it, that are read."""

TONES = ("polite", "detox", "joy", "sadness", "anger", "fear", "empathy", "hope", "humour")
DEFAULT_STRENGTH = 1.0
MAX_STRENGTH = 2.0
DEFAULT_TONES: Mapping[str, float] = {"polite": DEFAULT_STRENGTH, "detox": DEFAULT_STRENGTH}


class EngineError(Exception):
    """A fault whose message names the cause and the cure, and holds no member's text."""


class EngineUnavailableError(EngineError):
    """A served engine could not be reached. The same call may succeed later."""


class Sensitivity(StrEnum):
    """How readily a message is flagged. `LOW` is the strictest: it flags the least."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Kind(StrEnum):
    """What a reply answers."""

    HATE = "hate"
    AD_HOMINEM = "ad_hominem"
    CHAT = "chat"


class Intent(StrEnum):
    """What a member wants of Parley. Only small talk is answered with generated text."""

    SMALL_TALK = "small_talk"
    DISTRESS = "distress"
    THREAT = "threat"
    BAIT = "bait"
    """Hate, or an attempt to draw something hateful or cruel from Parley."""
    ABOUT = "about"
    HUMAN = "human"
    REPORT = "report"
    APPEAL = "appeal"
    FLAGGED = "flagged"
    PRIVACY = "privacy"
    MODERATOR = "moderator"
    RULES = "rules"
    SAD = "sad"
    FOREIGN = "foreign"
    OTHER = "other"
    """Advice, politics, verdicts on members, and whatever is unsure."""

    @property
    def asks_about_parley(self) -> bool:
        return self in ("about", "human", "report", "appeal", "flagged", "privacy", "moderator", "rules")


@dataclass(frozen=True)
class Turn:
    """A message in a conversation."""

    author: str
    """Anything that tells speakers apart: a name, or the id by which Discord mentions them."""
    text: str
    name: str = ""
    """What others call the author, if that is not `author`."""
    reply_to: str = ""
    """The `author` whom it answers."""


@dataclass(frozen=True)
class Message:
    """Raw Discord text, the post that it answers, and the conversation around it."""

    text: str
    post: str = ""
    to_parley: bool = False
    """Whether the text is said to Parley, whose own mention it then leaves out."""
    author: str = ""
    history: Sequence[Turn] = ()
    """What was said before it, the oldest first."""
    post_author: str = ""
    after: Sequence[Turn] = ()
    """What was said next. It can show an attack to be play, and raises no score."""


def check_lengths(messages: Sequence[Message]) -> None:
    turns = [turn for message in messages for turn in (*message.history, *message.after)]
    texts = [text for one in messages for text in (one.text, one.post, one.author, one.post_author)]
    if any(len(text) > MAX_TEXT_LENGTH for text in (*texts, *(max(t.text, t.author, t.name, key=len) for t in turns))):
        raise EngineError(f"A text is over the limit of {MAX_TEXT_LENGTH:,} characters. Shorten or split it.")


@dataclass(frozen=True)
class Detection:
    """One detector's verdict."""

    score: float = 0.0
    level: Sensitivity | None = None
    """The strictest sensitivity that flags the message, if any does."""
    labels: tuple[str, ...] = ()
    """Ad hominem types or hate targets, the most likely first. Empty when `level` is None."""

    def flagged(self, sensitivity: Sensitivity) -> bool:
        order = list(Sensitivity)
        return self.level is not None and order.index(self.level) <= order.index(sensitivity)


@dataclass(frozen=True)
class Scores:
    ad_hominem: Detection = Detection()
    hate: Detection = Detection()
    risks: tuple[Risk, ...] = ()
    """Risks clear enough for a card. `reply` also withholds generated text on weaker signs."""
    quoted: bool = False
    """Whether abuse lies in a quote or in code, so that the words may be someone else's."""
    intent: Intent | None = None
    """Set for a message that is `to_parley`."""
    pile_on: tuple[int, ...] = ()
    """For a put-down too slight to be flagged alone: the places in its `history` of those that it adds up with."""
    clear_risks: tuple[Risk, ...] = ()
    """Those of `risks` that are far past their bar, both in the message alone and in its conversation."""
    play: bool = False
    """Whether its target, in `after`, takes an attack as play. It is then no clear case."""

    def kind(self, sensitivity: Sensitivity) -> Kind:
        """The kind of reply that these scores call for. Hate outranks an ad hominem."""
        if self.hate.flagged(sensitivity):
            return Kind.HATE
        return Kind.AD_HOMINEM if self.ad_hominem.flagged(sensitivity) else Kind.CHAT


@dataclass(frozen=True)
class ReplyRequest:
    message: Message
    kind: Kind
    tones: Mapping[str, float] = field(default_factory=lambda: dict(DEFAULT_TONES))
    """Strength by tone name, from 0 to `MAX_STRENGTH`. Empty means unguided."""
    recent: tuple[str, ...] = ()
    """Replies posted lately, which must not be repeated."""
    seed: int | None = None
    raw: bool = False
    """Give the first sample, unvetted."""
    saliensim: bool = True


@dataclass(frozen=True)
class Reply:
    text: str
    fallback: bool = False
    """True when `text` is a fixed line."""
    reason: str = ""
    """Why a fixed line was used: a `Risk` or `Intent` value, `sensitive`, `vetting` or `generator`."""


@dataclass(frozen=True)
class EngineStatus:
    device: str
    detector: str
    generator: str
    queued: int = 0
    faults: tuple[str, ...] = ()
    failing: bool = False
    """Whether a model could not be loaded, or has failed several times in a row."""


@dataclass(frozen=True)
class EngineSettings:
    """The `[engine]` table of config.toml."""

    device: str = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    threads: int = 0
    """CPU threads; 0 takes every core."""
    weights: Path | None = None
    """A folder made by `parley train`. Models that it lacks come from the shipped weights."""
    generator: str = ""
    """A Hugging Face causal LM to use in place of the shipped generator."""
    url: str = ""
    """The address of a `parley serve`. When set, no model loads in this process."""


class Engine(Protocol):
    """What the bot sees. No method blocks the event loop, and concurrent calls are batched."""

    async def score(self, messages: Sequence[Message]) -> list[Scores]: ...

    async def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        """The few words that drove the hate or ad hominem score."""
        ...

    async def reply(self, request: ReplyRequest) -> Reply: ...

    async def status(self) -> EngineStatus: ...

    async def close(self) -> None: ...
