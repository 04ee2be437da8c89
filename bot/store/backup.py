"""Backups. Each is an SQLite file of plain tables, whichever database it came from and whichever it goes to.

Text stays encrypted in a backup, and the key is not in it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from discord.utils import utcnow
from sqlalchemy import URL, Column, Connection, MetaData, NullPool, Table, create_engine, exc, func, text, update

from bot.runtime.config import Config
from bot.runtime.errors import StartupError
from bot.store import keys, schema
from bot.store.tables import Action, Card, Guild, Stored

BATCH = 1000
SAFETY_COPY_LIFE = timedelta(days=30)
"""Copies that nobody asked for must not keep expired text for ever."""
DRAFT_LIFE = timedelta(hours=1)
"""A backup that has written nothing for this long was killed."""


def dated_path(config: Config, label: str) -> Path:
    return config.state_dir / "backups" / f"{label}-{utcnow():%Y%m%d-%H%M%S-%f}.db"


def back_up(connection: Connection, path: Path) -> Path:
    """Copy the database to a new file, which appears only once it is whole."""
    if path.exists():
        raise StartupError(f"{path} already exists. Name a new file.")
    source, copy, draft = _tables(connection), MetaData(), path.with_name(f"{path.name}.part")
    for table in source.sorted_tables:
        Table(table.name, copy, *(Column(column.name, column.type.as_generic()) for column in table.columns))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        try:
            with _file(draft) as file:
                copy.create_all(file)
                for table in source.sorted_tables:
                    _copy(connection, table, file, copy.tables[table.name])
            return draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, exc.OperationalError) as error:
        cause = getattr(error, "orig", error)
        raise StartupError(f"Cannot back up to {path}: {cause}. Check the folder and the free space.") from None


def restore(connection: Connection, config: Config, path: Path) -> Path | None:
    """Replace everything with a backup's contents. Returns the safety copy of what was there, if anything was."""
    if not path.is_file():
        raise StartupError(f"There is no file at {path}.")
    with _file(path) as file:
        revision = _check(file, config, path)
        safety = back_up(connection, dated_path(config, "before-restore")) if schema.revision_of(connection) else None
        _tables(connection).drop_all(connection)
        schema.migrate(connection, revision)
        source = _tables(file)
        for table in _tables(connection).sorted_tables:
            if table.name != "alembic_version":
                _copy(file, source.tables[table.name], connection, table)
    schema.migrate(connection)
    _skip_lost_ids(connection)
    for posting in (Card, Action):  # What was unsent then may have been sent since, so delivery must look first.
        connection.execute(update(posting).values(attempted_at=func.coalesce(posting.attempted_at, posting.created_at)))
    connection.execute(update(Guild).values(watched_since=utcnow()))  # What came since has had its cards already.
    return safety


def prune_safety_copies(config: Config) -> None:
    _prune(config, "before-*.db", SAFETY_COPY_LIFE)
    prune_drafts(config)


def prune_drafts(config: Config) -> None:
    """Remove what killed runs left. The caller holds a claim, so no safety copy is being written now."""
    _prune(config, "before-*.db.part*", None)
    _prune(config, "*.db.part*", DRAFT_LIFE)


def _prune(config: Config, pattern: str, life: timedelta | None) -> None:
    for path in (config.state_dir / "backups").glob(pattern):
        with suppress(FileNotFoundError):
            if life is None or path.stat().st_mtime < (utcnow() - life).timestamp():
                path.unlink()


def _check(file: Connection, config: Config, path: Path) -> str:
    try:
        sound = file.scalar(text("PRAGMA quick_check")) == "ok"
        revision = schema.known_revision_of(file, str(path)) if sound else None
    except exc.DatabaseError:
        revision = None
    if revision is None:
        raise StartupError(f"{path} is damaged, or is not a Parley backup. Nothing was changed.")
    keys.fitting_keys(file, config)
    return revision


def _skip_lost_ids(connection: Connection) -> None:
    """Cards posted after the backup hold ids in their buttons, and those must never come to mean other incidents."""
    for table in Stored.metadata.sorted_tables:
        values = {"name": table.name, "next": int(utcnow().timestamp() * 1000)}
        if table.autoincrement_column is None:
            continue
        if connection.dialect.name == "sqlite":
            connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
            connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :next)"), values)
        else:
            connection.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :next)"), values)


@contextmanager
def _file(path: Path) -> Iterator[Connection]:
    engine = create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool, hide_parameters=True)
    with engine.begin() as connection:
        yield connection


def _tables(connection: Connection) -> MetaData:
    """The tables as they are, whatever their version, with encrypted columns as plain bytes."""
    tables = MetaData()
    tables.reflect(connection)
    return tables


def _copy(source: Connection, original: Table, target: Connection, copy: Table) -> None:
    with source.execute(original.select().execution_options(yield_per=BATCH)) as result:
        for rows in result.mappings().partitions():
            target.execute(copy.insert(), [dict(row) for row in rows])
    if source.dialect.name == "postgresql":  # asyncpg leaves its cursor open, which would keep the table from changing.
        source.execute(text("CLOSE ALL"))
