"""Reads users' files of messages, as JSON Lines or as a spreadsheet's CSV, with or without labels."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from engine.categories import AD_HOMINEM_TYPES, HATE_TARGETS
from engine.types import MAX_TEXT_LENGTH, EngineError, Message, Turn

MAX_FILE_BYTES = 100 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LINES_ABOVE_HEADER = 20
_ALIASES = {"message": "text", "content": "text", "response": "text", "adhominem": "ad_hominem"}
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
        history, after, post, post_author = self._turns("history"), self._turns("after"), self._text("post"), ""
        if answered := self._answered(history):
            post, post_author = post or answered.text, answered.author
        post_author = self._text("post_author") or post_author
        post_author = post_author or next((turn.author for turn in reversed(history) if turn.text == post), "")
        return Message(self._text("text"), post, False, self._text("author"), history, post_author, after)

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
            turn = Record(f'{self.place}, in "{name}"', _fields(list(one.items()), self.place))
            if "text" not in turn.fields:
                raise EngineError(f'{turn.place}: each message needs a "text".')
            answered = turn._answered(turns) if name == "history" else None
            turns.append(
                Turn(turn._text("author"), turn._text("text"), turn._text("name"), answered.author if answered else "")
            )
        return tuple(turns)

    def _answered(self, history: Sequence[Turn]) -> Turn | None:
        """`reply_to` is the name of an earlier speaker, or a place in the history, from 0."""
        if not (given := self._text("reply_to").strip()) or not history:
            return None
        if turn := next((turn for turn in reversed(history) if turn.author == given), None):
            return turn
        if given.isascii() and given.isdigit() and len(given) < 9 and int(given) < len(history):
            return history[int(given)]
        raise EngineError(f'{self.place}: "reply_to" must be a speaker in the history, or a place in it from 0.')

    def _text(self, name: str) -> str:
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
        if name := _key(self._text("label") or self._text("expect")):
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
        value = self._text(name).strip().lower()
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


def _key(name: str) -> str:
    key = "_".join(name.lower().replace("-", " ").split())
    return _ALIASES.get(key, key)


def _fields(pairs: list[tuple[str, Any]], place: str) -> dict[str, Any]:
    """Names are matched in any case. An exact name wins over an alias, and two exact ones are ambiguous."""
    exact = [name.strip().lower() for name, _ in pairs]
    if twice := next((name for name in ("text", "post", "ad_hominem", "hate", "label") if exact.count(name) > 1), None):
        raise EngineError(f'{place}: "{twice}" appears twice. Keep one.')
    return {
        _key(name): value for name, value in sorted(pairs, key=lambda pair: pair[0].strip().lower() not in _ALIASES)
    }


def read_records(path: Path) -> list[Record]:
    """Every row of the file, or of standard input for `-`. Blank rows are skipped."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise EngineError(f"Could not read {path}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise EngineError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, language_threshold=1e9, preemptive_behaviour=False)
    readings = {encoding: str(one) for one in match for encoding in one.could_be_from_charset}
    text = next((readings[encoding] for encoding in _ENCODINGS if encoding in readings), "\0")
    if "\0" in text:
        raise EngineError(f"{path} is not a text file. Save it as CSV or JSON Lines, in UTF-8.")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    return list(_json_lines(text, path) if is_json else _table(text, path))


def _json_lines(text: str, path: Path) -> Iterator[Record]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        place = f"{path}, line {number}"
        if not line.strip():
            continue
        try:
            row = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or too deeply nested")
            raise EngineError(f'{place} is not JSON ({cause}). Each line must be like {{"text": "..."}}.') from error
        fields = _fields(list(row.items()), place) if isinstance(row, dict) else {}
        if "text" not in fields:
            raise EngineError(f'{place} has no "text". Each line must be like {{"text": "..."}}.')
        yield Record(place, fields)


def _table(text: str, path: Path) -> Iterator[Record]:
    """The header is the first line with a `text` column, and it shows the separator."""
    lines = list(io.StringIO(text, newline=""))
    found = (
        (start, separator)
        for start, line in enumerate(lines[:_LINES_ABOVE_HEADER])
        for separator in ",;\t|"
        if "text" in map(_key, line.replace('"', "").split(separator))
    )
    start, separator = next(found, (0, ""))
    if not separator and text.strip():
        raise EngineError(f'{path} has no "text" column. Give it a header row, such as: text,post')
    reader = csv.reader(lines[start:], delimiter=separator or ",", strict=True, skipinitialspace=True)
    try:
        header = next(reader, [])
        for cells in reader:
            place = f"{path}, line {start + reader.line_num}"
            if any(cell.strip() for cell in cells[len(header) :]):
                raise EngineError(f"{place} has more cells than the header. Quote any text that holds {separator!r}.")
            if any(cell.strip() for cell in cells) and cells != header:
                yield Record(place, _fields(list(zip(header, cells, strict=False)), place))
    except csv.Error as error:
        raise EngineError(
            f"{path}, line {start + reader.line_num} is not valid CSV: {error}. Check its quotes."
        ) from error
