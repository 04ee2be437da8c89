"""Keeps two processes from running one server, and maintenance from starting under a running bot."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import NullPool, exc, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.runtime.config import Config
from bot.runtime.errors import StartupError
from bot.store.connection import create_engine, database_url, named_faults

SHARDS, LAYOUTS = 0x5061726C, 0x5061726D
"""The first half of an advisory lock's key. The second is a shard's id, or the `shard_count` in use."""
MAINTENANCE = 0
"""Stands for the `shard_count` of a process that wants the whole database."""
OTHER_LAYOUTS = text(
    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND classid = :space AND objid != :own"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
TAKEN = (
    "Parley is already running on this database. Stop it first, "
    "or give every process the same `shard_count` and its own `shard_ids`."
)
RENEWAL_SECONDS = 10.0

log = logging.getLogger(__name__)


@asynccontextmanager
async def claim(config: Config, shard_ids: Collection[int] | None = None) -> AsyncIterator[None]:
    """Hold these shards, or with None the whole database. The hold ends with the process, however that ends.

    Under another `shard_count` any shard may carry one of the same servers, so two counts never run together.
    """
    layout, shard_ids = (MAINTENANCE, [0]) if shard_ids is None else (config.shard_count or 1, shard_ids)
    if (url := database_url(config)).get_backend_name() == "sqlite":
        with _lock_files(Path(url.database or ""), layout, shard_ids):
            yield
        return
    engine = create_engine(config, serving=True, poolclass=NullPool, isolation_level="AUTOCOMMIT")
    with named_faults():
        connection = await engine.connect()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(_release, connection)
        with named_faults():
            if not await _take(connection, layout, shard_ids):
                raise StartupError(TAKEN)
        keeper = asyncio.create_task(_keep(connection, layout, shard_ids))
        stack.push_async_callback(asyncio.wait, [keeper])
        stack.callback(keeper.cancel)
        yield


async def _take(connection: AsyncConnection, layout: int, shard_ids: Collection[int]) -> bool:
    """Taking a lock again on the connection that holds it succeeds."""
    locks = [func.pg_try_advisory_lock(SHARDS, shard_id) for shard_id in shard_ids]
    held = await connection.execute(select(func.pg_try_advisory_lock_shared(LAYOUTS, layout), *locks))
    return all(held.one()) and not await connection.scalar(OTHER_LAYOUTS, {"space": LAYOUTS, "own": layout})


async def _keep(connection: AsyncConnection, layout: int, shard_ids: Collection[int]) -> None:
    """PostgreSQL forgets a lock when its connection breaks, so reconnect and take it again."""
    while True:
        await asyncio.sleep(RENEWAL_SECONDS)
        with suppress(exc.SQLAlchemyError, OSError):  # The bot's own queries report an outage.
            await connection.rollback()
            if not await _take(connection, layout, shard_ids):
                log.error("Another process has claimed this one's servers on the database. Stop one of the two.")


async def _release(connection: AsyncConnection) -> None:
    with suppress(exc.SQLAlchemyError, OSError):
        await connection.execute(select(func.pg_advisory_unlock_all()))
    await connection.invalidate()  # Closes it even if the server has gone.
    await connection.close()


def _lock_files(database: Path, layout: int, shard_ids: Collection[int]) -> ExitStack:
    folder = database.parent / "locks"
    with ExitStack() as stack:
        try:
            database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for shard_id in shard_ids:
                stack.enter_context(FileLock(folder / f"{database.name}.{shard_id}.of-{layout}", blocking=False))
            for path in folder.glob(f"{database.name}.*.of-*"):
                if path.suffix != f".of-{layout}":
                    with FileLock(path, timeout=0.5):  # Another process may be making this same check.
                        pass
        except Timeout:
            raise StartupError(TAKEN) from None
        except OSError as error:
            raise StartupError(f"Cannot write to {folder}: {error.strerror}. Check `state_dir`.") from None
        return stack.pop_all()
