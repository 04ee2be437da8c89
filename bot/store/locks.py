"""Keeps two processes from running one shard, and maintenance from starting under a running bot."""

from collections.abc import AsyncIterator, Collection
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import NullPool, func, select

from bot.config import Config
from bot.errors import StartupError
from bot.store.connection import create_engine, named_faults

SPACE = 0x5061726C
"""The first half of each advisory lock's key. The second is a shard's id, or `IN_USE`."""
IN_USE = -1
TAKEN = "Parley is already running on this database. Stop it first, or give each process its own `shard_ids`."


@asynccontextmanager
async def claim(config: Config, shard_ids: Collection[int] | None = None) -> AsyncIterator[None]:
    """Hold these shards, or with None the whole database. The hold ends with the process, however that ends."""
    engine = create_engine(config, poolclass=NullPool, isolation_level="AUTOCOMMIT")
    if engine.name == "sqlite":
        with _lock_files(Path(engine.url.database or ""), shard_ids):
            yield
        return
    use = func.pg_try_advisory_lock if shard_ids is None else func.pg_try_advisory_lock_shared
    locks = [use(SPACE, IN_USE), *(func.pg_try_advisory_lock(SPACE, shard_id) for shard_id in shard_ids or ())]
    with named_faults():
        connection = await engine.connect()
    try:
        if not all((await connection.execute(select(*locks))).one()):
            raise StartupError(TAKEN)
        yield
    finally:
        await connection.invalidate()  # Closes it even if the server has restarted since.


def _lock_files(database: Path, shard_ids: Collection[int] | None) -> ExitStack:
    folder = database.parent / "locks"
    names = {f"{database.name}.{shard_id}" for shard_id in shard_ids or [0]}
    if shard_ids is None:
        names |= {path.name for path in folder.glob(f"{database.name}.*")}
    with ExitStack() as stack:
        try:
            for name in names:
                stack.enter_context(FileLock(folder / name, blocking=False))
        except Timeout:
            raise StartupError(TAKEN) from None
        except OSError as error:
            raise StartupError(f"Cannot write to {folder}: {error.strerror}. Check `state_dir`.") from None
        return stack.pop_all()
