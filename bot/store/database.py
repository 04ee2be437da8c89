"""Opens the database, and hands out transactions that each see one server."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, nullcontext
from typing import Self
from weakref import WeakValueDictionary

from sqlalchemy import Connection, select, text
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession

from bot.rules.settings import GuildSettings
from bot.runtime.config import Config
from bot.store import backup, keys, schema
from bot.store.connection import DatabaseUnavailableError, create_engine, maintenance, named_faults, write_lock
from bot.store.crypto import ciphers
from bot.store.records import Records
from bot.store.tables import Action, Guild, Meta

log = logging.getLogger(__name__)


class Database:
    def __init__(self, engine: AsyncEngine, settings: dict[int, GuildSettings]) -> None:
        self.engine = engine
        self.fault: str | None = None
        """What is wrong, from a failed query until the next commit."""
        self.on_queued: Callable[[int, Collection[Action]], None] = lambda guild_id, actions: None
        """Called after a transaction that queued actions has committed."""
        self._writers: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._sole_writer = asyncio.Lock() if engine.name == "sqlite" else nullcontext()
        # Only the process that runs a server's shard changes its settings, so this cannot go stale.
        self._settings = settings
        self._unscrubbed = engine.name == "sqlite"  # The last process may have been stopped before it could scrub.

    @classmethod
    async def open(cls, config: Config) -> Self:
        """Check the version and the key, and migrate. All of that happens, or none of it."""
        async with maintenance(config) as connection:
            await connection.run_sync(upgrade, config)
            cipher = await connection.run_sync(keys.unlock, config)
            rows = await connection.execute(select(Guild.id, Guild.settings))
            settings = {guild_id: GuildSettings.model_validate(saved) for guild_id, saved in rows}
        engine = create_engine(config, serving=True)
        ciphers[engine.dialect] = cipher
        return cls(engine, settings)

    async def close(self) -> None:
        await self.engine.dispose()

    @property
    def guild_ids(self) -> list[int]:
        return list(self._settings)

    def settings(self, guild_id: int | None) -> GuildSettings | None:
        """A server's settings, or None before `/setup`."""
        return self._settings.get(guild_id or 0)

    @asynccontextmanager
    async def sessions(self) -> AsyncIterator[AsyncSession]:
        """A session that sees every server. Raises `DatabaseUnavailableError` for faults that may pass."""
        try:
            with named_faults():
                async with AsyncSession(self.engine, expire_on_commit=False) as session:
                    yield session
        except DatabaseUnavailableError as error:
            if str(error) != self.fault:
                log.error("%s Work waits, and nothing stored is lost.", error.detail)
            self.fault = str(error)
            raise

    @asynccontextmanager
    async def read(self, guild_id: int) -> AsyncIterator[Records]:
        async with self.sessions() as session:
            yield Records(session, guild_id, self.settings(guild_id))

    @asynccontextmanager
    async def write(self, guild_id: int) -> AsyncIterator[Records]:
        """A transaction that no other for this server overlaps. Never wait for Discord or the engine inside one."""
        async with self._writer(guild_id), self.sessions() as session:
            await session.execute(write_lock(self.engine, guild_id))
            before = self.settings(guild_id)
            records = Records(session, guild_id, before)
            yield records
            await session.commit()
            self._unscrubbed |= records.erased and self.engine.name == "sqlite"
            if records.saved_settings is None:
                self._settings.pop(guild_id, None)
            elif records.saved_settings is not before:
                self._settings[guild_id] = records.saved_settings
        if self.fault:
            self.fault = None
            log.info("The database works again")
        if records.queued:
            self.on_queued(guild_id, records.queued)

    async def scrub(self) -> None:
        """Drop the old copies of erased rows from SQLite's files.

        A reader, such as a backup, still needs them. They then stay until a call after it has finished.
        """
        if self._unscrubbed:
            async with self._writer(0), self.sessions() as session:
                # The first kind never waits for a reader, and so holds up no writer.
                for kind in ("PASSIVE", "TRUNCATE"):
                    busy, pages, copied = (await session.execute(text(f"PRAGMA wal_checkpoint({kind})"))).one()
                    if busy or copied < pages:
                        return
                self._unscrubbed = False

    async def recall(self, name: str) -> str | None:
        async with self.sessions() as session:
            return await session.scalar(select(Meta.value).where(Meta.name == name))

    async def remember(self, name: str, value: str) -> str:
        """Store a fact about the database unless one of that name is already there, and return the one that stands."""
        async with self.write(0) as records:
            fact = await records.session.get(Meta, name) or Meta(name=name, value=value)
            records.session.add(fact)
        return fact.value

    @asynccontextmanager
    async def _writer(self, guild_id: int) -> AsyncIterator[None]:
        """Writers queue here without a connection. SQLite takes one at a time, and the servers take turns at it."""
        async with self._writers.setdefault(guild_id, asyncio.Lock()), self._sole_writer:
            yield


def upgrade(connection: Connection, config: Config) -> None:
    """Bring the schema up to date, after a backup if it holds anything."""
    found, newest = schema.known_revision_of(connection), schema.revisions()[0]
    if found not in (None, newest):
        keys.fitting_keys(connection, config)
        path = backup.back_up(connection, backup.dated_path(config, f"before-schema-{newest}"))
        log.warning("Upgrading the database from schema %s to %s. It is backed up in %s", found, newest, path)
    if found != newest:
        schema.migrate(connection)
