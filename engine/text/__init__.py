"""One cleaner for training and serving: raw Discord text in, the plain lower-case words out."""

import re
from dataclasses import dataclass

from engine.text.characters import fold_characters
from engine.text.evasion import Lexicon
from engine.text.markup import split_markup
from engine.types import Message

_LONG_RUN = re.compile(r"([^a-z0-9 *])\1{3,}")
_WORD = re.compile("[a-z0-9]+")
_SHORT = 200


def _normalise(text: str, lexicon: Lexicon) -> str:
    if not text:
        return text
    return " ".join(_LONG_RUN.sub(r"\1\1\1", lexicon.restore(fold_characters(text))).split())


def clean_text(text: str, lexicon: Lexicon) -> str:
    return clean(Message(text), lexicon).text


def clean_whole(text: str, lexicon: Lexicon) -> str:
    """Every word that a reader sees, with quotes and code in their places."""
    return _normalise(split_markup(text).whole, lexicon)


def clean(message: Message, lexicon: Lexicon) -> Message:
    """The text and the post, as a reply or a training row needs them. A quote with nothing added is the text."""
    words = separate(message, lexicon)
    return Message(words.own or ("" if words.echoes else words.borrowed), words.post)


@dataclass(frozen=True)
class Words:
    """A cleaned message, by whose words they are."""

    own: str
    post: str
    """What the writer's own words answer: their quote, or else the message that they reply to."""
    borrowed: str
    """Words in code, or in a quote that is not the whole post. They may be the writer's or someone else's."""
    joined: str
    """The whole of a short message with borrowed words, as one sentence may straddle the markup."""
    echoes: bool
    """Whether the borrowed words are pieces of the post. Cut out of it, they may say what it did not."""


def separate(message: Message, lexicon: Lexicon) -> Words:
    parts = split_markup(message.text)
    own, quoted, coded = (_normalise(part, lexicon) for part in (parts.own, parts.quoted, parts.coded))
    post = clean_text(message.post, lexicon) if message.post else ""
    said = _bare(clean_whole(message.post, lexicon)) if quoted and message.post else ""
    quote = "" if _bare(quoted) == said else quoted
    # People trim a quote, and mark the gaps with dots.
    echoes = bool(quote and said and not coded) and all(_bare(piece) in said for piece in quote.split("...") if piece)
    borrowed = " ".join(filter(None, [quote, coded]))
    straddles = own and quote and not echoes and len(message.text) <= _SHORT
    joined = _normalise(parts.whole, lexicon) if straddles else ""
    return Words(own, (own and quoted) or post, borrowed, joined, echoes)


def _bare(text: str) -> str:
    return " ".join(["", *_WORD.findall(text), ""])
