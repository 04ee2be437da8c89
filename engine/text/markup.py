"""Reduces Discord markup to the words that a reader sees.

Discord's dialect is not CommonMark (quotes end at the line, `__` underlines, `||` hides), and a CommonMark parser
would also eat the stars of `f**k`, so the few rules that matter are spelled out here.
"""

import html
import re

_FENCE = re.compile(r"```(?:[\w+#-]{1,15}\n)?(.*?)```", re.DOTALL)
_INLINE_CODE = re.compile(r"`{1,2}([^`]+)`{1,2}")
_CODE_SIGNS = re.compile(r"[{}=;]|\w\(|\w\[|::|->|</|\s(?:--?|\$)[a-z]|[a-z]_[a-z]{2}|^\s*[$#/]", re.MULTILINE)
_QUOTE = re.compile(r"^ {0,3}>(?:>>)? ?(?![.<_:(])(.*)$")
_REPLACEMENTS = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"\[([^\[\]]*)\]\(<?(?:https?://[^\s()]*|URL)>?\)", r"\1"),
        (r"<?\b(?:https?://|www\.|discord\.gg/)[^\s|]+", " URL "),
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


def _code(match: re.Match[str]) -> str:
    """Keep prose that was only wrapped in backticks; drop real code."""
    body = match[1]
    return " code " if _CODE_SIGNS.search(body) else body


def split_markup(text: str) -> tuple[str, str]:
    """The writer's own words and the words that they quote, both without markup."""
    text = _INLINE_CODE.sub(_code, _FENCE.sub(_code, html.unescape(text)))
    own: list[str] = []
    quoted: list[str] = []
    rest_is_quoted = False
    for line in text.splitlines():
        rest_is_quoted = rest_is_quoted or line.startswith(">>> ")
        match = _QUOTE.match(line)
        (quoted if match or rest_is_quoted else own).append(match[1] if match else line)
    return _plain("\n".join(own)), _plain("\n".join(quoted))


def _plain(text: str) -> str:
    for pattern, replacement in _REPLACEMENTS:
        text = pattern.sub(replacement, text)
    return text.strip()
