"""Reduces Discord markup to the words that a reader sees.

Discord's dialect is not CommonMark (quotes end at the line, `__` underlines, `||` hides), and a CommonMark parser
would also eat the stars of `f**k`, so the few rules that matter are spelled out here.
"""

import html
import re
from dataclasses import dataclass
from urllib.parse import unquote

_ENTITY = re.compile(r"&#?\w{1,32};")
_FENCE = re.compile(r"```(?:[\w+#-]{1,15}\n(?=\s*[^\s`]))?(.*?)```", re.DOTALL)
_INLINE_CODE = re.compile(r"`{1,2}([^`]+)`{1,2}")
_CODE_SIGNS = re.compile(
    r"([{}])|(=)|(;)|(\w\()|(\w\[)|(::)|(->)|(</)|(\s--?[a-z])|(\s\$[a-z])|([a-z]_[a-z]{2})|(^\s*[$#/])", re.MULTILINE
)
_CODE_PUNCTUATION = re.compile(r"""[{}=;()\[\]_#/"]|::|->|</|(?<=\s)--?|(?<!\w)'|'(?!\w)""")
_PHRASE = re.compile(r"(?<![\w'-])[^\W\d_][\w']*(?:,? +[^\W\d_][\w']*)+")
_SNAKE_PHRASE = re.compile(r"(?<![^\W_])[^\W\d_]+(?:_[^\W\d_]+){2,}")
_LINK_PATH = re.compile(r"https?://[^\s/]+/([^\s/?#<>()]+)/?(?=[\s>]|$)")
_SLUG = re.compile(r"[a-z']+(?:[-_+ ][a-z']+){2,}", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_FEW_WORDS = 2
_QUOTE = re.compile(r"^ {0,3}>(?:>>)? ?(?![.<_:(])(.*)$")
_REPLACEMENTS = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"""\[([^\[\]]*)\]\(<?(?:https?://[^\s()]*|URL)>?(?: +["'][^()\n]{0,200})?\)""", r"\1"),
        (r"<?\b(?:https?://|www\.|discord\.gg/)[^\s|\u115f\u1160\u3164\uffa0\u2800]+", " URL "),
        (r"\b[\w.+-]{1,64}@[\w-]{1,64}\.(?:com|org|net|edu|gov|io|co)\b", "EMAIL"),
        (r"<@[!&]?\d+>|(?<![\w@])@(?:\[username\]|everyone\b|here\b)", "@user"),
        (r"<#\d+>|<id:\w+>", "#channel"),
        (r"</([\w -]{1,100}):\d+>", r"/\1"),
        (r"<t:-?\d+(?::\w)?>", "today"),
        # The member chose the picture, not its name, so the name is no evidence.
        (r"<a?:\w+:\d+>", " "),
        (r"^ {0,3}(?:#{1,3}|-#|[-*]) +", ""),
        (r"\\(?=[*_~|`>#])|\|\||~~|`", ""),
        (r"(?<![\w*])(\*{1,3}|_{1,3})(?=[^\s*_])(.{1,400}?)(?<=[^\s*])\1(?![^\W_]|\*)", r"\2"),
    )
]


@dataclass(frozen=True)
class Parts:
    """A message's words without markup, by where they stand."""

    own: str
    quoted: str
    coded: str
    """What reads as prose inside code, or in a link."""
    whole: str
    """All of those, in the order in which they were written."""


def _prose(code: str) -> str:
    """One kind of code sign does not make a sentence code, nor do several around a word or two that is no call.

    Past that, prose is words in a row.
    """
    kinds = {sign.lastindex for sign in _CODE_SIGNS.finditer(code)}
    if len(kinds) <= 1 or (len(_WORD.findall(code)) <= _FEW_WORDS and "(" not in code):
        return _CODE_PUNCTUATION.sub(" ", code)
    return ". ".join(_PHRASE.findall(_SNAKE_PHRASE.sub(lambda match: match[0].replace("_", " "), code)))


def split_markup(text: str) -> Parts:
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    # A link whose whole path is a sentence can be made up to carry it. Those to articles have more parts, or a number.
    coded = [re.sub("[-_+]", " ", path) for path in map(unquote, _LINK_PATH.findall(text)) if _SLUG.fullmatch(path)]
    has_words_outside = "`" in text and _WORD.search(_INLINE_CODE.sub("", _FENCE.sub("", text)))

    def set_aside(match: re.Match[str]) -> str:
        pasted = has_words_outside and len(match[1].split()) > _FEW_WORDS
        if not (pasted or _CODE_SIGNS.search(match[1])):
            return match[1]  # the writer's own words, only wrapped in backticks
        coded.append(_prose(match[1]))
        return " code "

    own: list[str] = []
    quoted: list[str] = []
    rest_is_quoted = False
    for line in _INLINE_CODE.sub(set_aside, _FENCE.sub(set_aside, text)).splitlines():
        rest_is_quoted = rest_is_quoted or line.startswith(">>> ")
        match = _QUOTE.match(line)
        (quoted if match or rest_is_quoted else own).append(match[1] if match else line)
    whole = [match[1] if (match := _QUOTE.match(line)) else line for line in text.splitlines()]
    plain = _plain(own)
    return Parts(plain, _plain(quoted), _plain(coded), plain if whole == own else _plain(whole))


def _plain(lines: list[str]) -> str:
    text = "\n".join(lines)
    for pattern, replacement in _REPLACEMENTS if text else ():
        text = pattern.sub(replacement, text)
    return text.strip()
