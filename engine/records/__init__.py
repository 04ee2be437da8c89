"""Reads users' files of messages: JSON Lines, CSV, a JSON array, Discord's exports, or plain lines."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.records.chat import FileMessage, in_conversation
from engine.records.formats import rows
from engine.records.record import Record
from engine.types import EngineError

__all__ = ["FileMessage", "MessageFile", "Record", "open_messages", "read_records"]

MAX_FILE_BYTES = 4 * 2**30


class MessageFile:
    """Checked from end to end when it is opened, so that a bad row stops the work before it begins."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._count = sum(record.message is not None for record in rows(path, name))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[FileMessage]:
        return in_conversation(rows(self._path, self._name))


@contextmanager
def _on_disk(path: Path) -> Iterator[Path]:
    """Standard input, given as `-`, and a pipe can be read only once."""
    with TemporaryDirectory(prefix="parley-") as folder:
        try:
            if str(path) == "-" or path.is_fifo():
                source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
                with source, (path := Path(folder, "rows")).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
            size = path.stat().st_size
        except OSError as error:
            raise EngineError(f"Could not read {path}: {error.strerror}.") from error
        if size > MAX_FILE_BYTES:
            raise EngineError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GB. Split it.")
        yield path


@contextmanager
def open_messages(path: Path) -> Iterator[MessageFile]:
    with _on_disk(path) as file:
        yield MessageFile(file, str(path))


def read_records(path: Path) -> list[Record]:
    with _on_disk(path) as file:
        return list(rows(file, str(path)))
