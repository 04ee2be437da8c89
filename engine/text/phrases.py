"""Finds given phrases in raw text, through the disguises that the cleaner undoes. It needs no model."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from engine.text.characters import fold_characters, other_script_share
from engine.text.evasion import LEAST_SLIP, LEET
from engine.text.markup import split_markup

_GAP = r"(?:[^a-z0-9]{1,3}| +:[a-z -]{1,60}: +)"
"""Marks, spaces or the name of an emoji."""
_UNSPACED = "\u0e00"
"""The scripts from Thai on, which include Chinese and Japanese."""


def find_phrases(text: str, phrases: Sequence[str]) -> tuple[str, ...]:
    """Those of `phrases` that stand in `text` as whole words, quotes, code and links included."""
    if not phrases:
        return ()
    parts, typed = split_markup(text), text.casefold()
    shown = fold_characters(f"{parts.whole}\n\n{parts.coded}")
    return tuple(one for one in phrases if _as_typed(one).search(typed) or _in_disguise(one).search(shown))


@lru_cache(maxsize=4096)
def _as_typed(phrase: str) -> re.Pattern[str]:
    """Where a script puts no spaces between words, there are no bounds to look for."""
    pattern = r"\s+".join(map(re.escape, phrase.casefold().split()))
    bounds = ((r"(?<!\w)", phrase[:1]), (r"(?!\w)", phrase[-1:]))
    start, end = (bound * (char.isalnum() and char < _UNSPACED) for bound, char in bounds)
    return re.compile(f"{start}{pattern}{end}" if pattern else "(?!)")


@lru_cache(maxsize=4096)
def _in_disguise(phrase: str) -> re.Pattern[str]:
    words = re.findall("[a-z0-9]+", fold_characters(phrase).replace("'", ""))
    if not words or other_script_share(phrase) or not all(one.isalnum() or one in " '’-" for one in phrase):
        return re.compile("(?!)")  # Folding would leave only a part of it.
    # A number is no leetspeak.
    no_number = r"(?![0-9]+(?![a-z0-9]))" * (len(words) == 1 and not words[0].isdigit())
    return re.compile(rf"(?<![a-z0-9]){no_number}{f'{_GAP}?'.join(map(_word, words))}(?![a-z0-9])")


def _word(word: str) -> str:
    spellings = {word}
    if len(word) >= LEAST_SLIP:
        spellings |= {word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 2)}
    spaced = [_GAP.join(_letter(char) for char in word)] * (len(word) > 2)
    return f"(?:{'|'.join([*map(_run, sorted(spellings)), *spaced])})"


def _run(word: str) -> str:
    """Its letters side by side. Each may be stretched, and all but the first starred."""
    pieces: list[str] = []
    for char, same in groupby(word):
        pieces += [_letter(char, "*#" * bool(pieces)) + "'?" for _ in same]
        pieces[-1] += f"(?:{char}{{2,}}+)?" * char.isalpha()
    return "".join(pieces)


def _letter(char: str, others: str = "") -> str:
    return f"[{re.escape(char + others + ''.join(sign for sign, letters in LEET.items() if char in letters))}]"
