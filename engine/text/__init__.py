"""One cleaner for training and serving: raw Discord text in, the plain lower-case words out."""

import re

from engine.text.characters import fold_characters
from engine.text.evasion import Lexicon
from engine.text.markup import split_markup
from engine.types import Message

_LONG_RUN = re.compile(r"([^a-z0-9 *])\1{3,}")


def _normalise(text: str, lexicon: Lexicon) -> str:
    return " ".join(_LONG_RUN.sub(r"\1\1\1", lexicon.restore(fold_characters(text))).split())


def clean_text(text: str, lexicon: Lexicon) -> str:
    return clean(Message(text), lexicon).text


def clean(message: Message, lexicon: Lexicon) -> Message:
    """A quote is someone else's words, so it becomes the post. A quote with nothing added is the writer's own."""
    own, quoted = (_normalise(part, lexicon) for part in split_markup(message.text))
    post = clean_text(message.post, lexicon) if message.post else ""
    if not own and quoted not in post:
        return Message(quoted, post)
    return Message(own, quoted or post)
