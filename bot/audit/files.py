"""`parley audit`: exported chat in, one page out."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from zlib import crc32

from rich.console import Console
from rich.progress import Progress

from bot.audit.auditor import Auditor, Entry
from bot.audit.rates import report_of
from bot.rules.context import Context
from bot.rules.settings import GuildSettings
from bot.runtime.errors import Refusal
from bot.views.report import render
from bot.views.text import counted
from engine import EngineSettings, FileMessage, open_engine, open_messages

_BATCH = 256


async def audit_files(paths: Sequence[Path], out: Path, settings: EngineSettings) -> str:
    """Gives a line that says what was written."""
    paths = list({path.resolve(): path for path in paths}.values())
    _check_writable(out, paths)
    console = Console(stderr=True)
    with ExitStack() as stack:
        files = [stack.enter_context(open_messages(path)) for path in paths]
        if not any(map(len, files)):
            raise Refusal("There is no message to audit in that.")
        auditor = Auditor(await open_engine(settings, replies=False), GuildSettings(log_channel_id=0))
        bar = stack.enter_context(Progress(console=console, transient=True, disable=not console.is_terminal))
        task = bar.add_task("Auditing", total=sum(map(len, files)))
        try:
            for number, (path, file) in enumerate(zip(paths, files, strict=True)):
                rows = iter(file)
                name = path.parent.name if path.stem == "messages" else path.stem  # As in Discord's data package.
                talks: dict[str, list[tuple[int, int]]] = {}
                while batch := list(islice(rows, _BATCH)):
                    await auditor.read(list(_entries(batch, number, name or path.stem, talks)))
                    bar.advance(task, len(batch))
            faults = (await auditor.engine.status()).faults
        finally:
            await auditor.engine.close()
    report = report_of(
        auditor,
        "What Parley would have done",
        ["With its default settings.", *faults, *(file.warning for file in files if file.warning)],
    )
    _write(out, render(report))
    return f"Wrote {out}: {counted(len(auditor.found), 'finding')} in {counted(auditor.ticks.total(), 'message')}."


def _entries(
    batch: Sequence[FileMessage], file: int, name: str, talks: dict[str, list[tuple[int, int]]]
) -> Iterator[Entry]:
    """`talks` holds the keys of each channel's last rows."""
    for row in (row for row in batch if row.by_member):
        message, channel, key = row.message, row.channel or name, (file, row.row)
        earlier = talks.setdefault(channel, [])
        # A row that brings a history of its own has no rows behind that.
        unknown = [(-file - 1, row.row * 10**6 + place) for place in range(len(message.history))]
        keys = [*unknown, *earlier][-len(message.history) :] if message.history else []
        earlier[:] = [*earlier[-len(keys) :] * bool(keys), key]
        # Without names, no two messages are taken to be one member's.
        author = _number(message.author) if message.author else -row.row
        context = Context(
            0,
            row.row,
            _number(channel),
            _number(channel),
            author,
            message.text,
            message.author,
            post=message.post,
            post_author_id=_number(message.post_author),
        )
        if message.text.strip():
            yield Entry(message, context, channel, row.at, row.link, key, keys, f"{name}, row {row.row}")


def _number(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def _check_writable(out: Path, paths: Sequence[Path]) -> None:
    if out.resolve() in [path.resolve() for path in paths]:
        raise Refusal(f"{out} is one of the files to read. Choose another --out.")
    if out.is_dir() or not out.parent.is_dir():
        raise Refusal(f"Cannot write {out}: give --out a file in a folder that exists.")


def _write(out: Path, page: bytes) -> None:
    try:
        out.write_bytes(page)
    except OSError as error:
        raise Refusal(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
