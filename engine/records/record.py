"""One row of a user's file: its message, its conversation and its labels, however the columns are named."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from engine.categories import AD_HOMINEM_TYPES, HATE_TARGETS
from engine.types import MAX_TEXT_LENGTH, EngineError, Message, Turn

_TEXT_NAMES = (
    *("message", "content", "contents", "response", "comment", "msg"),
    *("message_content", "message_text", "message_body", "comment_text", "text_content"),
)
_ALIASES = {
    "adhominem": "ad_hominem",
    **dict.fromkeys(("author_name", "user", "username", "user_name", "sender"), "author"),
    **dict.fromkeys(("date", "time", "created_at"), "timestamp"),
    "channel_name": "channel",
}
_SPOKEN = re.compile(r"(?P<author>[^:\n]{1,32}): (?P<text>.*)", re.DOTALL)
_TRUTHS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), 1) | dict.fromkeys(
    ("0", "0.0", "0,0", "false", "no", "n"), 0
)
_CLASSES = {"ad_hominem": (1, 0), "hate": (None, 1), "none": (0, 0)}


@dataclass(frozen=True)
class Record:
    place: str
    """The file and line, for error messages."""
    fields: Mapping[str, Any]

    @property
    def message(self) -> Message:
        history, after, post, post_author = self._turns("history"), self._turns("after"), self.text("post"), ""
        if answered := self._answered(history):
            post, post_author = post or answered.text, answered.author
        post_author = self.text("post_author") or post_author
        post_author = post_author or next((turn.author for turn in reversed(history) if turn.text == post), "")
        return Message(self.text("text"), post, False, self.author, history, post_author, after)

    @property
    def author(self) -> str:
        """An export gives an object, in which the nickname is what members see."""
        if isinstance(author := self.fields.get("author"), dict):
            return str(author.get("nickname") or author.get("name") or author.get("username") or author.get("id") or "")
        return self.text("author")

    @property
    def time(self) -> str:
        return str(self.fields.get("timestamp") or "")

    def _turns(self, name: str) -> tuple[Turn, ...]:
        """From a list of objects or of texts, which in a spreadsheet's cell is JSON, or else lines of `name: text`."""
        value = self.fields.get(name) or []
        if isinstance(value, str):
            try:
                value = json.loads(value) if value.lstrip().startswith("[") else value.splitlines()
            except (ValueError, RecursionError):
                raise EngineError(f'{self.place}: "{name}" begins like JSON, but is not.') from None
        if not isinstance(value, list) or not all(isinstance(one, dict | str) for one in value):
            raise EngineError(f'{self.place}: "{name}" must be a list like [{{"author": "ivy", "text": "..."}}].')
        turns: list[Turn] = []
        for one in value:
            if isinstance(one, str):
                one = match.groupdict() if (match := _SPOKEN.fullmatch(one)) else {"text": one}
            turn = Record(f'{self.place}, in "{name}"', fields_of(list(one.items()), self.place))
            if "text" not in turn.fields:
                raise EngineError(f'{turn.place}: each message needs a "text".')
            answered = turn._answered(turns) if name == "history" else None
            turns.append(Turn(turn.author, turn.text("text"), turn.text("name"), answered.author if answered else ""))
        return tuple(turns)

    def _answered(self, history: Sequence[Turn]) -> Turn | None:
        """`reply_to` is the name of an earlier speaker, or a place in the history, from 0."""
        if not (given := self.text("reply_to").strip()) or not history:
            return None
        if turn := next((turn for turn in reversed(history) if turn.author == given), None):
            return turn
        if given.isascii() and given.isdigit() and len(given) < 9 and int(given) < len(history):
            return history[int(given)]
        raise EngineError(f'{self.place}: "reply_to" must be a speaker in the history, or a place in it from 0.')

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        if isinstance(value, list | dict):
            raise EngineError(f'{self.place}: "{name}" must be text.')
        text = "" if value is None else str(value)
        if len(text) > MAX_TEXT_LENGTH:
            raise EngineError(f'{self.place}: "{name}" is over the limit of {MAX_TEXT_LENGTH:,} characters.')
        return text

    def labelled(self) -> dict[str, Any]:
        """The row in the form of the model-written data. A label left empty is None."""
        attack, hate = self._truth("ad_hominem"), self._truth("hate")
        if name := key_of(self.text("label") or self.text("expect")):
            if name not in _CLASSES:
                raise EngineError(
                    f"{self.place}: a label must be ad_hominem, hate or none. "
                    'For 1 and 0, name the column "ad_hominem" or "hate".'
                )
            attack, hate = _CLASSES[name]
        if attack is None and hate is None:
            raise EngineError(f'{self.place} has no label. Give "ad_hominem" or "hate" as 1 or 0.')
        lists = {"types": self._names("types", AD_HOMINEM_TYPES), "targets": self._names("targets", HATE_TARGETS)}
        return {"text": self.message.text, "post": self.message.post, "ad_hominem": attack, "hate": hate, **lists}

    def _truth(self, name: str) -> int | None:
        value = self.text(name).strip().lower()
        if value and value not in _TRUTHS:
            raise EngineError(f'{self.place}: "{name}" must be 1 or 0 (or yes or no, true or false).')
        return _TRUTHS.get(value)

    def _names(self, name: str, known: tuple[str, ...]) -> list[str]:
        value = self.fields.get(name) or ""
        text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        names = text.lower().replace(",", " ").replace(";", " ").split()
        if not set(names) <= set(known):
            raise EngineError(f'{self.place}: "{name}" may hold only {", ".join(known)}.')
        return names


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    key = "_".join(re.sub(r"(?<=[a-z])(?=[A-Z])|-", " ", name).lower().split())
    return _ALIASES.get(key, key)


def may_be_text(name: str) -> bool:
    return key_of(name) in ("text", *_TEXT_NAMES)


def fields_of(pairs: Sequence[tuple[str, Any]], place: str) -> dict[str, Any]:
    """Names are matched in any case. `text` wins over the other names for it, of which two are ambiguous."""
    keys = [name.strip().lower() for name, _ in pairs]
    if twice := next((name for name in ("text", "post", "ad_hominem", "hate", "label") if keys.count(name) > 1), None):
        raise EngineError(f'{place}: "{twice}" appears twice. Keep one.')
    fields = {key_of(name): value for name, value in sorted(pairs, key=lambda pair: key_of(pair[0]) in keys)}
    if "text" not in fields and (others := [(name, value) for name, value in pairs if may_be_text(name)]):
        if len(others) > 1:
            names = " and ".join(f'"{name.strip()}"' for name, _ in others)
            raise EngineError(f'{place}: {names} could each be the text. Rename the right one to "text".')
        fields["text"] = others[0][1]
    return fields
