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
from engine.records.times import day_comes_first, read_time
from engine.types import EngineError

__all__ = ["FileMessage", "MessageFile", "Record", "open_messages", "read_records"]

MAX_FILE_BYTES = 4 * 2**30


class MessageFile:
    """Checked from end to end when it is opened, so that a bad row stops the work before it begins."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._count = 0
        self._day_first: bool | None = None
        times = list[str]()
        for record in rows(path, name):
            self._count += 1
            self._day_first = day_comes_first(record.time) if self._day_first is None else self._day_first
            if record.message.author and record.time:
                times[1:] = [record.time]
        first, last = ([read_time(time, self._day_first) for time in times] + [None, None])[:2]
        self.warning = ""
        """About a file that can be read, but not as well as it might be."""
        if first and last and first > last:
            self.warning = (
                f"{name} has its newest rows first, so they are judged without their conversation. Sort it by time."
            )

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[FileMessage]:
        return in_conversation(rows(self._path, self._name), self._day_first)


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
