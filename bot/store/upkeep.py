"""`parley backup`, `parley restore` and `parley rotate-key`. Each returns what to tell the operator."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.runtime.config import Config
from bot.runtime.errors import StartupError
from bot.store import backup, keys, schema
from bot.store.connection import database_url, maintenance
from bot.store.database import upgrade
from bot.store.locks import claim


async def back_up(config: Config, path: Path | None) -> str:
    async with _existing(config, write=False) as connection:
        path = await connection.run_sync(backup.back_up, path or backup.dated_path(config, "parley"))
    key = "PARLEY_KEY" if config.key else keys.key_path(config)
    return f"Backed up to {path}.\nIt is useless without {key}, so keep a copy of that too, in another place."


async def restore(config: Config, path: Path) -> str:
    async with claim(config), maintenance(config) as connection:
        safety = await connection.run_sync(backup.restore, config, path)
        backup.prune_drafts(config)
    return f"Restored {path}." + (f" What it replaced is in {safety}." if safety else "")


async def rotate_key(config: Config) -> str:
    async with claim(config), _existing(config, write=True) as connection:
        await connection.run_sync(upgrade, config)
        rows, damaged = await connection.run_sync(keys.rotate, config)
    place = "PARLEY_KEY" if config.key else keys.key_path(config)
    return (
        f"Encrypted {rows:,} row(s) under the first key in {place}. Save a copy of it.\n"
        "Only older backups need the other keys there: remove them once those backups are gone."
    ) + bool(damaged) * (
        f"\n{len(damaged):,} damaged value(s) open with no key, and were left as they are: {', '.join(damaged[:10])}. "
        "Set each to NULL, or restore a backup."
    )


@asynccontextmanager
async def _existing(config: Config, *, write: bool) -> AsyncIterator[AsyncConnection]:
    url = database_url(config)
    missing = StartupError(f"There is no Parley database at {url.database}. Run this in the folder where Parley runs.")
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").exists():  # noqa: ASYNC240
        raise missing
    async with maintenance(config, write=write) as connection:
        if await connection.run_sync(schema.revision_of) is None:
            raise missing
        yield connection
