"""Shortens a member's text so that no padding, before or after it, hides what was flagged."""

import re
from collections.abc import Sequence

from bot.views.text import one_line, plain

_SYMBOL_RUN = re.compile(r"([\W_]{4})[\W_]{12,}")
_REPEATS = re.compile(r"(.{1,20}?)\1{7,}")
_GAP = " … "
_ESCAPED_GROWTH = 3
"""The most that escaping can multiply a length by."""


def whole(text: str) -> str:
    return plain(text, _ESCAPED_GROWTH * len(text) + 1)


def excerpt(text: str, limit: int, words: Sequence[str] = ()) -> str:
    """Escaped text of at most `limit` characters: all of it, or else its two ends and the part that has `words`."""
    if len(shown := whole(text)) <= limit:
        return shown
    text = _REPEATS.sub(r"\1\1\1…", _SYMBOL_RUN.sub(r"\1… ", one_line(text)))
    room = len(text)
    while len(shown := whole(_cut(text, room, words))) > limit and room > 0:
        room = min(room - 1, limit, room * limit // len(shown)) if room <= limit else limit
    return shown[:limit]


def _cut(text: str, room: int, words: Sequence[str]) -> str:
    if len(text) <= room:
        return text
    shown = [(0, room // 2), (len(text) - room // 2, len(text))]
    if (centre := _densest(text, words, room // 6)) is not None:
        shown = [(0, room // 6), (centre - room // 3, centre + room // 3), (len(text) - room // 6, len(text))]
    pieces, reached = [], 0
    for first, last in shown:
        if last > reached:
            pieces += [_GAP * (first > reached), text[max(first, reached) : last]]
            reached = last
    return "".join(pieces)


def _densest(text: str, words: Sequence[str], reach: int) -> int | None:
    """The place with the most of `words` within `reach`, if the text spells any of them plainly."""
    places = [[hit.start() for hit in re.finditer(rf"\b{re.escape(word)}\b", text, re.IGNORECASE)] for word in words]
    rarest = min(filter(None, places), key=len, default=[])
    return max(rarest, key=lambda at: sum(any(abs(at - near) < reach for near in one) for one in places), default=None)
