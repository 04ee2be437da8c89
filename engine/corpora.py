"""Reads the public corpora and the model-written data, with their splits."""

import gzip
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engine.types import EngineError, Message, Turn

Row = dict[str, Any]
WRITTEN = Path(__file__).parent / "training/data"
CHAT = ("chat/ubuntu_irc", "chat/topical_chat", "chat/chitchat")
HATECHECK = "hate/hatecheck_half"
RESERVED_ROWS = 15_000


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def split_of(key: str) -> str:
    """85% train, 7.5% dev and 7.5% test, by a hash that never changes."""
    bucket = int(text_key(key), 16) % 40
    return "dev" if bucket < 3 else "test" if bucket < 6 else "train"


def written_files(folder: str = "*", name: str = "*") -> list[Path]:
    return sorted(path for ending in ("jsonl", "jsonl.gz") for path in WRITTEN.glob(f"{folder}/{name}.{ending}"))


def model_written(folder: str, split: str | None = None, name: str = "*") -> list[Row]:
    rows = []
    for path in written_files(folder, name):
        stored = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for row in map(json.loads, stored.splitlines()):
            key = f"{path.name.partition('.')[0]}/{row['group']}" if "group" in row else row.get("text", "")
            if split in (None, split_of(key)):
                rows.append(row)
    return rows


class Corpora:
    """The model-written data, and a folder of gzipped JSON Lines laid out as docs/training.md describes."""

    def __init__(self, folder: Path | None, one_row_in: int = 1) -> None:
        self.folder = folder / "data" if folder and (folder / "data" / "hate").is_dir() else folder
        self._one_row_in = one_row_in
        self.hashes: dict[str, str] = {}
        """Of each file that has been read: the start of its SHA-256."""

    def model_written(self, folder: str, split: str | None = None, name: str = "*") -> list[Row]:
        for path in written_files(folder, name):
            self._note(f"{folder}/{path.name}", path)
        return model_written(folder, split, name)[:: self._one_row_in]

    def has(self, name: str) -> bool:
        return self.folder is not None and (self.folder / f"{name}.jsonl.gz").is_file()

    def present(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that the folder has, or else the first, so that reading it says what is missing."""
        return [name for name in names if self.has(name)] or list(names[:1])

    def _note(self, name: str, path: Path) -> None:
        if name not in self.hashes:
            self.hashes[name] = hashlib.sha256(path.read_bytes()).hexdigest()[:16]

    def rows(self, name: str, split: str) -> list[Row]:
        """One split. A chat corpus also has `reserve`: train rows that are kept back for setting thresholds."""
        path = (self.folder or Path()) / f"{name}.jsonl.gz"
        if not self.has(name):
            raise EngineError(f"{path} is missing. Point --data or PARLEY_DATA at the corpora (see docs/training.md).")
        self._note(f"{name}.jsonl.gz", path)
        wanted = "train" if split == "reserve" else split
        with gzip.open(path, "rt", encoding="utf-8") as file:
            rows = [row for row in map(json.loads, file) if row["split"] == wanted]
        if name not in CHAT or wanted != "train":
            return rows[:: self._one_row_in]
        rows.sort(key=lambda row: text_key(row.get("post", "") + row["text"]))
        return (rows[:RESERVED_ROWS] if split == "reserve" else rows[RESERVED_ROWS:])[:: self._one_row_in]


def open_corpora(folder: Path | None) -> Corpora:
    if folder is None:
        raise EngineError(
            "This needs the public corpora. Give their folder as --data or PARLEY_DATA (see docs/training.md)."
        )
    return Corpora(folder)


def message_of(row: Row) -> Message:
    history = tuple(Turn(turn["author"], turn["text"]) for turn in row.get("context") or ())
    if history:  # Its `post` is only the last of those, which it need not answer.
        return Message(row["text"], author=row["author"], history=history)
    return Message(row["text"], row.get("post") or "")


def scene_messages(scene: Row) -> list[Message]:
    """Each message of a conversation, with those before it."""
    rows, turns, messages = scene["messages"], list[Turn](), []
    for row in rows:
        post = rows[row["reply_to"]] if "reply_to" in row else {"author": "", "text": ""}
        messages.append(Message(row["text"], post["text"], False, row["author"], tuple(turns), post["author"]))
        turns.append(Turn(row["author"], row["text"], reply_to=post["author"]))
    return messages
