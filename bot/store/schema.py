"""Which version of the schema a database has, and the way to a later one."""

from importlib.resources import files

import alembic.command
import alembic.config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, inspect

from bot.runtime.errors import StartupError

MIGRATIONS = str(files("migrations"))


def revisions() -> list[str]:
    """Every version that this code knows, the newest first."""
    return [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]


def revision_of(connection: Connection, name: str = "The database") -> str | None:
    """None for an empty database. One that belongs to another program is refused."""
    tables = set(inspect(connection).get_table_names())
    if tables and not tables >= {"alembic_version", "meta", "guilds", "incidents"}:
        raise StartupError(f"{name} holds another program's tables. Parley needs a database of its own.")
    return MigrationContext.configure(connection).get_current_revision()


def known_revision_of(connection: Connection, name: str = "The database") -> str | None:
    revision = revision_of(connection, name)
    if revision is not None and revision not in revisions():
        raise StartupError(
            f"{name} was made by a newer Parley (schema {revision}; this one knows up to {revisions()[0]}). "
            "Upgrade Parley, or use `parley restore` with a backup from before the upgrade."
        )
    return revision


def migrate(connection: Connection, revision: str = "head") -> None:
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", MIGRATIONS.replace("%", "%%"))
    alembic.command.upgrade(config, revision)
