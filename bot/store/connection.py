"""Connects to SQLite or PostgreSQL, and names the ways in which that fails."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from sqlalchemy import URL, NullPool, event, exc, func, make_url, select, text
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.sql import Executable

from bot.runtime.config import Config
from bot.runtime.errors import Refusal, StartupError

DRIVERS = {"sqlite": "sqlite+aiosqlite", "postgres": "postgresql+asyncpg", "postgresql": "postgresql+asyncpg"}
# FULL, because a commit that a power cut undoes would post its message twice.
PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON")
NO_PRIVILEGE = "42501"
QUERY_SECONDS = 60
FAULTS = {
    (NO_PRIVILEGE,): "refuses its user. Make the user in `database_url` the database's owner.",
    ("SQLITE_BUSY", "SQLITE_LOCKED"): "is locked by another program. Close that program.",
    ("SQLITE_FULL", "SQLITE_IOERR", "53100"): "cannot be written, most likely as its disk is full. Free some space.",
    ("SQLITE_READONLY", "SQLITE_CANTOPEN"): "cannot be written. Check the owner and permissions of its folder.",
    ("SQLITE_CORRUPT", "SQLITE_NOTADB"): "is damaged. Move its files aside, and run `parley restore`.",
}
"""By SQLite's name for the error, or PostgreSQL's code."""


class DatabaseUnavailableError(Refusal):
    """The database cannot be used for now. The message is fit for members, and `detail` is for the operator."""

    def __init__(self, cause: BaseException) -> None:
        name = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
        known = (fault for names, fault in FAULTS.items() if name.startswith(names))
        super().__init__("Parley's database " + next(known, "is out of reach. Check its server and `database_url`."))
        self.detail = f"{self} ({str(cause) or type(cause).__name__})"


@contextmanager
def named_faults() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
        cause = getattr(error, "orig", error)
        rejected = isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError) and error.statement
        if rejected and getattr(cause, "sqlstate", None) != NO_PRIVILEGE:
            raise  # Parley's own mistake, which waiting does not cure.
        raise DatabaseUnavailableError(cause) from None


def database_url(config: Config) -> URL:
    if config.database_url is None:
        return URL.create(DRIVERS["sqlite"], database=str(config.state_dir / "parley.db"))
    try:
        url = make_url(config.database_url.get_secret_value())
        return url.set(drivername=DRIVERS[url.get_backend_name()])
    except (exc.ArgumentError, KeyError, ValueError):
        raise StartupError("`database_url` must look like postgresql://user:password@host/database.") from None


def create_engine(config: Config, *, serving: bool = False, **options: Any) -> AsyncEngine:
    """`serving` is for the running bot, as against maintenance: foreign keys hold, and no query may hang."""
    url = database_url(config)
    sqlite = url.get_backend_name() == "sqlite"
    if not sqlite:  # asyncpg reads libpq's options, such as sslmode, only from a whole URL.
        dsn = url.set(drivername="postgresql").render_as_string(hide_password=False)
        options["connect_args"] = {"dsn": dsn, "command_timeout": QUERY_SECONDS if serving else None}
        url = url.set(query={})
    try:
        config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Parameters would put members' text in error messages.
        engine = create_async_engine(url, hide_parameters=True, pool_pre_ping=not sqlite, **options)
    except OSError as error:
        raise StartupError(f"Cannot make the folder {config.state_dir}: {error.strerror}. Check `state_dir`.") from None
    except ImportError:
        raise StartupError("PostgreSQL needs an extra. In Parley's folder, run: pip install '.[postgres]'") from None

    def set_pragmas(connection: Any, _record: object) -> None:
        cursor = connection.cursor()
        for pragma in (*PRAGMAS, f"foreign_keys={serving}"):
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()

    if sqlite:
        event.listen(engine.sync_engine, "connect", set_pragmas)
    return engine


def write_lock(engine: AsyncEngine, guild_id: int) -> Executable:
    """The first statement of a transaction that no other writer for the server may overlap."""
    return text("BEGIN IMMEDIATE") if engine.name == "sqlite" else select(func.pg_advisory_xact_lock(guild_id))


@asynccontextmanager
async def maintenance(config: Config, *, write: bool = True) -> AsyncIterator[AsyncConnection]:
    """One transaction over the whole database, schema included. Without `write` it reads one moment's state.

    SQLite's foreign keys stay off here: it alters a table by dropping it, which would cascade.
    """
    engine = create_engine(config, poolclass=NullPool)
    snapshot = "BEGIN" if engine.name == "sqlite" else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    with named_faults():
        async with engine.begin() as connection:
            await connection.execute(write_lock(engine, 0) if write else text(snapshot))
            yield connection
