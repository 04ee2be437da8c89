"""Undoes spacing, joining, leetspeak, stars, slips and stretched letters, but only where the result is a known word.

The lexicon restores spelling and judges nothing.
"""

import itertools
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

LEET = {"0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "7": "t", "@": "a", "$": "s", "!": "i", "|": "il"}
_SPACED = re.compile(r"(?<![\w'*@$])(?:[a-z0-9@$][ .\-_*/~,]{1,3}){2,}[a-z0-9](?![\w'*])")
_TOKEN = re.compile(r"[a-z0-9@$][a-z0-9@$!|*#._-]*[a-z0-9$*]")
_PIECE = re.compile(r"[^._-]+")
_STRETCH = re.compile(r"([a-z])\1{2,}")
_STRUNG = re.compile(r"(?<![\w'.-])[a-z']+,?(\. ?|[_+-]| +:[a-z][a-z -]*: +)[a-z']+(?:,?\1[a-z']+){2,}(?![\w'])")
"""Four words or more, with the same mark or emoji between them."""
_ENDING = re.compile("(e?s|e?d|ing|ly|ers?)$")
LEAST_SLIP, _LEAST_RUN, _LONGEST_RUN = 5, 9, 80
"""Letters in a word that is respelled, and in one that is split."""
_FAMILIAR_COST, _COMMON_COST = 12.0, 9.0
"""Negative log frequencies: of a word that a slip may stand for, and of one that is too common to be a name."""
_MAX_WORD = 20
_MAX_SPELLINGS = 64
_UNKNOWN_LETTER_COST = 14.0


class Lexicon:
    """Words of the training text, each with its count and its count in abusive rows."""

    def __init__(self, counts: Mapping[str, tuple[int, int]]) -> None:
        self.counts = counts
        total = sum(count for count, _ in counts.values())
        self._cost = {word: math.log(total / count) for word, (count, _) in counts.items()}
        # People star out rude words, so those are the only candidates for a star.
        rude = [word for word, (count, abusive) in counts.items() if abusive >= max(5, 0.35 * count)]
        self._rude = "\n".join(sorted(rude, key=lambda word: -counts[word][1]))
        self.rude_words = frozenset(rude)
        self._respell = lru_cache(maxsize=20_000)(self._respell_token)

    @classmethod
    def load(cls, path: Path) -> "Lexicon":
        rows = map(str.split, path.read_text(encoding="ascii").splitlines())
        return cls({word: (int(count), int(abusive)) for word, count, abusive in rows})

    def save(self, path: Path) -> None:
        lines = (f"{word} {count} {abusive}\n" for word, (count, abusive) in sorted(self.counts.items()))
        path.write_text("".join(lines), encoding="ascii")

    def restore(self, text: str) -> str:
        """`text`, which is lower-case ASCII, with its disguised words spelled plainly."""
        text = _STRUNG.sub(self._unstring, _SPACED.sub(self._join, text))
        return _TOKEN.sub(lambda match: self._respell(match[0]), text)

    def is_common(self, word: str) -> bool:
        return self._cost.get(word, math.inf) <= _COMMON_COST

    def _unstring(self, match: re.Match[str]) -> str:
        words = match[0].split(match[1])
        if not all(word.rstrip(",").partition("'")[0] in self._cost for word in words):
            return match[0]
        return " ".join(words) + (match[1] if ":" in match[1] else "")

    def _mend(self, token: str) -> str:
        """An unknown word as the known one that it is one slip from, or as the sentence that it runs together."""
        stem = _ENDING.sub("", token)
        if not LEAST_SLIP <= len(token) <= _LONGEST_RUN or (len(stem) > 3 and {stem, f"{stem}e"} & self._cost.keys()):
            return token
        cuts = [(token[:at], token[at:]) for at in range(1, len(token))] if len(token) < _MAX_WORD else []
        swapped = [start + end[1] + end[0] + end[2:] for start, end in cuts if len(end) > 1]
        dropped = [start + vowel + end for start, end in cuts for vowel in "aeiou"]
        if (word := self._commonest(swapped) or self._commonest(dropped)) and self._cost[word] <= _FAMILIAR_COST:
            return word
        words = self._segment(token) if len(token) >= _LEAST_RUN else []
        whole = all(self.is_common(word) if len(word) < 4 else word in self._cost for word in words)
        no_scraps = all(len(word) > 1 or word == "a" for word in words[1:]) and len(token) >= 2.5 * len(words)
        is_sentence = len(words) > 2 and sum(map(self.is_common, words)) >= len(words) / 2
        return " ".join(words) if whole and no_scraps and is_sentence else token

    def _join(self, match: re.Match[str]) -> str:
        letters = re.sub(r"[ .\-_*/~,]", "", match[0])
        if sum(map(str.isalpha, letters)) < 0.6 * len(letters):
            return match[0]
        words = self._segment("".join(LEET.get(char, char)[0] for char in letters))
        return " ".join(words) if len(letters) > 2 * len(words) else match[0]

    def _segment(self, letters: str) -> list[str]:
        """The likeliest split into words, by Viterbi over unigram costs."""
        best = [(0.0, 0)]
        for end in range(1, len(letters) + 1):
            options = [(best[end - 1][0] + _UNKNOWN_LETTER_COST, end - 1)]
            for start in range(max(0, end - _MAX_WORD), end):
                if (cost := self._cost.get(letters[start:end])) is not None:
                    options.append((best[start][0] + cost, start))
            best.append(min(options))
        words, end = [], len(letters)
        while end:
            words.append(letters[best[end][1] : end])
            end = best[end][1]
        return words[::-1]

    def _respell_token(self, token: str) -> str:
        if token in self._cost or token == "@user":
            return token
        if token.isalpha():
            doubled = _STRETCH.sub(r"\1\1", token)
            return self._commonest([_STRETCH.sub(r"\1", token), doubled]) or self._mend(doubled)
        if 4 <= len(token) <= _MAX_WORD and (word := self._decode(token)):
            return word
        return _PIECE.sub(lambda match: token if match[0] == token else self._respell(match[0]), token)

    def _decode(self, token: str) -> str | None:
        if sum(map(str.isalpha, token)) < (1 if "*" in token else 2):
            return None
        if "*" in token or "#" in token:
            pattern = "".join("." if char in "*#" else f"[{re.escape(LEET.get(char, char))}]" for char in token)
            if match := re.search(f"^{pattern}$", self._rude, re.MULTILINE):
                return match[0]
        options = [LEET.get(char, char) for char in token if char not in "*._-"]
        return self._commonest(
            ["".join(chars) for chars in itertools.islice(itertools.product(*options), _MAX_SPELLINGS)]
        )

    def _commonest(self, spellings: list[str]) -> str | None:
        return min((word for word in spellings if word in self._cost), key=self._cost.__getitem__, default=None)
