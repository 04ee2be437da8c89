"""Opens and migrates the database, and hands out transactions that each see one server."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, nullcontext
from importlib.resources import files
from typing import Any, Self

import alembic.command
import alembic.config
from cryptography.fernet import InvalidToken
from sqlalchemy import URL, Connection, event, func, make_url, select, text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncEngine, async_sessionmaker, create_async_engine

from bot.config import Config
from bot.errors import StartupError
from bot.settings import GuildSettings
from bot.states import ActionKind
from bot.store.crypto import ciphers, load_cipher
from bot.store.records import Records
from bot.store.tables import Guild, Meta

DRIVERS = {"sqlite": "sqlite+aiosqlite", "postgres": "postgresql+asyncpg", "postgresql": "postgresql+asyncpg"}
PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON")


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self.engine = engine
        self.sessions = async_sessionmaker(engine, expire_on_commit=False)
        self.on_queued: Callable[[int, Collection[ActionKind]], None] = lambda guild_id, kinds: None
        """Called after a transaction that queued actions has committed."""
        self._sqlite = engine.dialect.name == "sqlite"
        self._writer = asyncio.Lock() if self._sqlite else nullcontext()
        # Only the process that runs a server's shard changes its settings, so this cannot go stale.
        self._settings: dict[int, GuildSettings] = {}

    @classmethod
    async def open(cls, config: Config) -> Self:
        database = None
        try:
            config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = cls(_create_engine(database_url(config)))
            await database._prepare(config)
        except BaseException as error:
            if database is not None:
                await database.close()
            if isinstance(error, SQLAlchemyError | OSError | ImportError):
                cause = getattr(error, "orig", error)
                raise StartupError(f"Cannot open the database: {cause}. Check state_dir and database_url.") from None
            raise
        return database

    async def close(self) -> None:
        await self.engine.dispose()

    @property
    def guild_ids(self) -> list[int]:
        return list(self._settings)

    def settings(self, guild_id: int | None) -> GuildSettings | None:
        """A server's settings, or None before `/setup`."""
        return self._settings.get(guild_id or 0)

    @asynccontextmanager
    async def read(self, guild_id: int) -> AsyncIterator[Records]:
        async with self.sessions() as session:
            yield Records(session, guild_id, self.settings(guild_id))

    @asynccontextmanager
    async def write(self, guild_id: int) -> AsyncIterator[Records]:
        """A transaction that no other for this server overlaps. Never wait for Discord or the engine inside one."""
        async with self._writer, self.sessions() as session:
            lock = text("BEGIN IMMEDIATE") if self._sqlite else select(func.pg_advisory_xact_lock(guild_id))
            await session.execute(lock)
            before = self.settings(guild_id)
            records = Records(session, guild_id, before)
            yield records
            await session.commit()
            if records.saved_settings is None:
                self._settings.pop(guild_id, None)
            elif records.saved_settings is not before:
                self._settings[guild_id] = records.saved_settings
        if records.queued:
            self.on_queued(guild_id, {action.kind for action in records.queued})

    async def scrub(self) -> None:
        """Drop the old copies of erased rows that SQLite's write-ahead log still holds."""
        if self._sqlite:
            async with self._writer, self.engine.connect() as connection:
                await connection.execute(text("PRAGMA wal_checkpoint(TRUNCATE)"))

    async def recall(self, name: str) -> str | None:
        async with self.sessions() as session:
            return await session.scalar(select(Meta.value).where(Meta.name == name))

    async def remember(self, name: str, value: str) -> None:
        """Store a fact about the database, unless one of that name is already there."""
        async with self.write(0) as records:
            if await records.session.get(Meta, name) is None:
                records.session.add(Meta(name=name, value=value))

    async def _prepare(self, config: Config) -> None:
        async with self.engine.begin() as connection:
            await connection.run_sync(_migrate)
        proof = await self.recall("key_check")
        cipher = ciphers[self.engine.dialect] = load_cipher(config, create=proof is None)
        if proof is None:
            await self.remember("key_check", cipher.encrypt(b"parley").decode())
        else:
            try:
                cipher.decrypt(proof)
            except InvalidToken:
                raise StartupError("This key does not open the database. Use the key that it was made with.") from None
        async with self.sessions() as session:
            guilds = await session.scalars(select(Guild))
            self._settings = {guild.id: GuildSettings.model_validate(guild.settings) for guild in guilds}


def database_url(config: Config) -> URL:
    if config.database_url is None:
        return URL.create(DRIVERS["sqlite"], database=str(config.state_dir / "parley.db"))
    url = make_url(config.database_url.get_secret_value())
    return url.set(drivername=DRIVERS.get(url.drivername, url.drivername))


def _create_engine(url: URL) -> AsyncEngine:
    engine = create_async_engine(url, hide_parameters=True)  # Parameters would put members' text in tracebacks.
    if engine.dialect.name == "sqlite":
        event.listen(engine.sync_engine, "connect", _set_pragmas)
    return engine


def _set_pragmas(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    for pragma in PRAGMAS:
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _migrate(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # The driver would commit each CREATE TABLE by itself.
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    alembic.command.upgrade(config, "head")
