"""Reads a file row by row, in whichever shape it has. No more of it is in memory than one row."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from engine.records.record import Record, fields_of, may_be_text
from engine.types import EngineError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE, _LONGEST_LINE = 2**16, 2**22
_LINES_ABOVE_HEADER = 20
_HIGH = bytes(range(128, 256))
_FENCE = re.compile(r"\s*```\w*\s*")
_START = re.compile(r"\s*(?:```\w*\s*\n\s*)?")
_EXAMPLE = 'Each must be like {"text": "..."}.'
_JSON, _TABLES = (".jsonl", ".ndjson", ".json"), (".csv", ".tsv")


def rows(path: Path, name: str) -> Iterator[Record]:
    """`name` is what the user calls the file. Blank rows are skipped."""
    try:
        with path.open(encoding=_encoding(path, name), newline="") as file:
            yield from _rows(file, name)
    except UnicodeError:
        raise EngineError(f"{name} mixes encodings. Save it again, in UTF-8.") from None
    except OSError as error:
        raise EngineError(f"Could not read {name}: {error.strerror}.") from error


def _encoding(path: Path, name: str) -> str:
    """Judged by the first part of the file that is more than ASCII text."""
    from charset_normalizer import from_bytes  # The engine must import where there is only torch.

    with path.open("rb") as file:
        chunks = iter(partial(file.read, _SAMPLE), b"")
        sample = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
        if b"\0" not in sample:  # A chunk may begin or end inside a character.
            sample = sample.lstrip(_HIGH if file.tell() > _SAMPLE else b"").rstrip(_HIGH if file.read(1) else b"")
    match = from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=1e9, language_threshold=1e9, preemptive_behaviour=False
    )
    readings = {encoding: str(one) for one in match for encoding in one.could_be_from_charset}
    found = next((encoding for encoding in _ENCODINGS if "\0" not in readings.get(encoding, "\0")), None)
    if found is None or (found == "utf_16" and not sample.startswith((codecs.BOM_LE, codecs.BOM_BE))):
        cure = "Unpack it" if Path(name).suffix.lower() == ".zip" else "Save it as CSV or JSON Lines, in UTF-8"
        raise EngineError(f"{name} is not a text file, or mixes encodings. {cure}.")
    return "utf_8_sig" if found == "utf_8" else found


def _rows(file: TextIO, name: str) -> Iterator[Record]:
    head, suffix = file.read(_SAMPLE), Path(name).suffix.lower()
    start = len(_START.match(head)[0])  # type: ignore[index]
    body, fenced = head[start:], "```" in head[:start]
    file.seek(0)
    if re.match(r"<(!doctype )?html", body, re.IGNORECASE):
        raise EngineError(f"{name} is a web page. Export the chat as JSON or CSV instead.")
    first_line = body.partition("\n")[0].strip()
    is_export = re.search(r'"messages"\s*:\s*\[', body) and not _is_row(first_line)
    if re.match(r'\[\s*[{"\]]', body) or (body.startswith("[") and suffix == ".json"):
        file.read(start)
        return _document(file, name, "item", {}, fenced)
    if body.startswith("{") and (is_export or first_line == "{"):
        file.read(start)
        return _document(
            file, name, "messages.item" if is_export else "", _whereabouts(body) if is_export else {}, fenced
        )
    lines = _lines(file, name, fenced)
    return (
        _json_lines(lines, name)
        if suffix in _JSON or re.match(r"""\{\s*["'}]""", body)
        else _table(lines, name, suffix)
    )


def _is_row(line: str) -> bool:
    try:
        return any(map(may_be_text, json.loads(line)))
    except (ValueError, RecursionError, TypeError):
        return False


def _lines(file: TextIO, name: str, fenced: bool) -> Iterator[str]:
    """With markdown's fences as blank lines: the first line of a `fenced` file, and the last of any."""
    held: list[str] = []
    for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise EngineError(f"{name}, line {number} is over the limit of {_LONGEST_LINE:,} characters.")
        is_fence = _FENCE.fullmatch(line)
        if fenced and is_fence:
            line, fenced, is_fence = "\n", False, None
        if line.strip():
            yield from held
            held = []
        if is_fence or held:
            held.append(line)
        else:
            yield line


def _record(value: Any, place: str, shared: dict[str, Any]) -> Record:
    fields = fields_of([*value.items()], place) if isinstance(value, dict) else {}
    if isinstance(value, str):
        fields = {"text": value}
    if "text" not in fields:
        raise EngineError(f'{place} has no "text". {_EXAMPLE}')
    return Record(place, shared | fields)


def _json_lines(lines: Iterable[str], name: str) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or too deeply nested")
            raise EngineError(f"{name}, line {number} is not JSON ({cause}). {_EXAMPLE}") from error
        yield _record(row, f"{name}, line {number}", {})


class _Utf8:
    """Text as the bytes that ijson reads."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        return self._file.read(size).encode(errors="replace")


def _document(file: TextIO, name: str, prefix: str, shared: dict[str, Any], fenced: bool) -> Iterator[Record]:
    """The values under `prefix`: an array's items, an export's messages, or objects that follow one another."""
    import ijson  # The engine must import where there is only torch.

    number = 0
    try:
        for number, value in enumerate(ijson.items(_Utf8(file), prefix, multiple_values=True), 1):
            yield _record(value, f"{name}, message {number}", shared)
    except ijson.JSONError as error:
        if not (fenced and "```" in str(error)):
            cause = str(error).strip().partition("\n")[0]
            raise EngineError(f"{name} is not valid JSON after message {number} ({cause}).") from None


def _whereabouts(head: str) -> dict[str, Any]:
    """The server and the channel, which DiscordChatExporter gives before the messages."""
    found = {}
    for name in ("guild", "channel"):
        if match := re.search(rf'"{name}"\s*:\s*(?=\{{)', head):
            try:
                found[name] = json.JSONDecoder().raw_decode(head, match.end())[0]
            except (ValueError, RecursionError):
                break
    return found


def _table(lines: Iterator[str], name: str, suffix: str) -> Iterator[Record]:
    """The header is the first line with a column for the text, and it shows the separator.

    Without one, each line is a message.
    """
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    found = (
        (start, separator)
        for start, line in enumerate(top)
        for separator in ",;\t|"
        if _is_header(line.replace('"', "").split(separator), suffix, top[:start], top[start + 1 :])
    )
    start, separator = next(found, (0, ""))
    if separator:
        return _cells(chain(top[start:], lines), name, separator, start)
    if suffix in _TABLES and any(map(str.strip, top)):
        raise EngineError(f'{name} has no "text" column. Give it a header row, such as: text,post')
    numbered = enumerate(chain(top, lines), 1)
    return (Record(f"{name}, line {number}", {"text": line.strip()}) for number, line in numbered if line.strip())


def _is_header(cells: list[str], suffix: str, above: list[str], below: list[str]) -> bool:
    """Among plain lines, someone may well have said "message", or "text, don't call me after nine"."""
    if not any(map(may_be_text, cells)) or suffix in _TABLES:
        return any(map(may_be_text, cells))
    # One word is a header only at the top, under one title, or under a block that a blank line ends.
    written = [bool(line.strip()) for line in above]
    on_top = sum(written) <= 1 or (not written[-1] and all(written[: sum(written)]))
    stands_out = len(cells) > 1 or (on_top and (any(map(str.strip, below)) or not any(written)))
    return stands_out and (len(cells) > 2 or all(len(cell.split()) <= 4 for cell in cells))


def _cells(lines: Iterable[str], name: str, separator: str, skipped: int) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        header = next(reader, [])
        fields_of([(column, "") for column in header], f"{name}, line {skipped + 1}")
        for cells in reader:
            place = f"{name}, line {skipped + reader.line_num}"
            if any(cell.strip() for cell in cells[len(header) :]):
                raise EngineError(f"{place} has more cells than the header. Quote any text that holds {separator!r}.")
            if any(cell.strip() for cell in cells) and cells != header:
                if "text" not in (fields := fields_of(list(zip(header, cells, strict=False)), place)):
                    raise EngineError(f"{place} has fewer cells than the header, and none for the text.")
                yield Record(place, fields)
    except csv.Error as error:
        raise EngineError(
            f"{name}, line {skipped + reader.line_num} is not valid CSV: {error}. Check its quotes."
        ) from error
