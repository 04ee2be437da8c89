"""Backups, restores, key rotation and upgrades, on SQLite and on PostgreSQL."""

import os
import shutil
import sqlite3
from base64 import urlsafe_b64encode
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from pydantic import SecretStr
from sqlalchemy import text

from bot.moderation import retention
from bot.runtime.config import Config
from bot.runtime.errors import StartupError
from bot.store import backup, keys, schema, upkeep
from bot.store.connection import maintenance
from bot.store.database import Database
from tests.bot.store.sample import SETTINGS, TEXT, contents, fill
from tests.support.rig.deployment import Deployment, config_for
from tests.support.rig.loopback import Discord
from tests.support.rig.postgres import Postgres
from tests.support.rig.process import Process
from tests.support.rig.world import Server

FIXTURES = Path(__file__).parent / "schemas"
"""A dump of `sample.fill` for each released schema, encrypted under a key of zeros. Never change one."""
FIXTURE_KEY = urlsafe_b64encode(bytes(32)).decode()
NEXT_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{previous}"

def upgrade():
    with op.batch_alter_table("cards", recreate="{recreate}") as cards:
        cards.add_column(sa.Column("added", sa.Integer()))
    {last_step}
"""


def with_keys(config: Config, *secrets: str) -> Config:
    return config.model_copy(update={"key": SecretStr(",".join(secrets))})


def release(config: Config, monkeypatch: pytest.MonkeyPatch, last_step: str = "") -> None:
    """Stand in for a newer Parley, which has one more migration."""
    folder, previous = config.state_dir / "migrations", schema.revisions()[0]
    shutil.copytree(schema.MIGRATIONS, folder)
    recreate = "auto" if config.database_url else "always"
    script = NEXT_REVISION.format(previous=previous, recreate=recreate, last_step=last_step)
    (folder / "versions/9999_next.py").write_text(script)
    monkeypatch.setattr(schema, "MIGRATIONS", str(folder))


async def test_the_commands_back_up_a_running_bot_and_change_only_a_stopped_one(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    await discord.say(server, "You idiot, the first.")
    await site.settle(bot, judged=1)
    assert (await site.finish("backup", "copy.db"))[0] == 0
    await discord.say(server, "You idiot, the second.")
    await site.settle(bot, judged=2)
    status, output = await site.finish("restore", "copy.db")
    assert status == 78 and "Stop it first" in output

    await bot.stop()
    assert (await site.finish("rotate-key"))[0] == 0
    assert (await site.finish("restore", "copy.db"))[0] == 0
    await site.settle(await site.start())
    listed = await discord.command(server, "incidents", options=[{"name": "list", "type": 1}])
    assert "the first" in listed and "the second" not in listed
    assert len(discord.cards(server)) == len(discord.replies(server)) == 2


async def test_a_restore_brings_back_the_backup_and_keeps_what_it_replaced(config: Config, tmp_path: Path) -> None:
    await fill(config, 3)
    earlier = await contents(config)
    await upkeep.back_up(config, tmp_path / "copy.db")
    lost = await fill(config, 2)
    later = await contents(config)

    await upkeep.restore(config, tmp_path / "copy.db")
    assert await contents(config) == earlier
    assert (await fill(config)).id > lost.id  # The lost incidents' buttons must not come to mean new ones.

    (safety,) = (config.state_dir / "backups").glob("before-restore-*.db")
    await upkeep.restore(config, safety)
    assert await contents(config) == later
    assert b"idiot" not in safety.read_bytes()
    assert safety.stat().st_mode & 0o077 == keys.key_path(config).stat().st_mode & 0o077 == 0


async def test_a_backup_moves_the_data_to_postgres_and_back(tmp_path: Path, postgres: Postgres) -> None:
    sqlite, served = Config(state_dir=tmp_path), config_for(tmp_path, postgres.new_database())
    for number, (source, target) in enumerate([(sqlite, served), (served, sqlite)]):
        await fill(source, 2)
        await upkeep.back_up(source, tmp_path / f"{number}.db")
        await upkeep.restore(target, tmp_path / f"{number}.db")
        assert await contents(target) == await contents(source)
    assert len((await contents(sqlite))["incidents"]) == 4


async def test_a_restore_of_the_wrong_file_changes_nothing(config: Config, tmp_path: Path) -> None:
    await fill(config)
    before, stranger = await contents(config), Config(state_dir=tmp_path / "stranger")
    await fill(stranger)
    await upkeep.back_up(stranger, tmp_path / "other-key.db")
    await upkeep.back_up(config, tmp_path / "whole.db")
    whole = (tmp_path / "whole.db").read_bytes()
    for name, data in {"cut.db": whole[: len(whole) // 2], "empty.db": b"", "notes.txt": b"Notes\n" * 99}.items():
        (tmp_path / name).write_bytes(data)

    causes = {"other-key.db": "does not open", "absent.db": "no file"}
    for name, cause in (causes | dict.fromkeys(("cut.db", "empty.db", "notes.txt"), "not a Parley backup")).items():
        with pytest.raises(StartupError, match=cause):
            await upkeep.restore(config, tmp_path / name)
    assert await contents(config) == before


async def test_a_backup_needs_a_database_and_overwrites_nothing(config: Config, tmp_path: Path) -> None:
    with pytest.raises(StartupError, match="no Parley database"):
        await upkeep.back_up(config, None)
    await fill(config)
    with pytest.raises(StartupError, match="already exists"):
        await upkeep.back_up(config, keys.key_path(config))
    with pytest.raises(StartupError, match="Cannot back up"):
        await upkeep.back_up(config, keys.key_path(config) / "copy.db")


async def test_only_old_safety_copies_are_pruned(tmp_path: Path) -> None:
    config = Config(state_dir=tmp_path)
    (tmp_path / "backups").mkdir()
    paths = old, asked_for, _ = [backup.dated_path(config, label) for label in ("before-a", "parley", "before-b")]
    for path in paths:
        path.touch()
    for path in (old, asked_for):
        os.utime(path, (0, 0))
    backup.prune_safety_copies(config)
    assert [path.exists() for path in paths] == [False, True, True]


async def test_what_a_killed_restore_or_backup_left_is_removed(tmp_path: Path) -> None:
    config = Config(state_dir=tmp_path)
    await fill(config)
    await upkeep.back_up(config, None)
    (whole,) = (tmp_path / "backups").iterdir()
    names = ("before-restore-1.db.part", "before-restore-1.db.part-journal", "parley-1.db.part", "parley-2.db.part")
    *_, stalled, running = paths = [tmp_path / "backups" / name for name in names]
    for path in paths:
        path.touch()
    os.utime(stalled, (0, 0))
    await upkeep.restore(config, whole)
    assert [path for path in paths if path.exists()] == [running]


async def test_a_rotation_names_a_damaged_value_and_moves_the_rest(config: Config) -> None:
    await fill(config, 2)
    before = await contents(config)

    async def set_words(value: bytes | None) -> None:
        async with maintenance(config) as connection:
            await connection.execute(text("UPDATE incidents SET words = :value WHERE id = 1"), {"value": value})

    await set_words(b"gAAAA\xff cut short")
    assert "incidents.words with id 1" in await upkeep.rotate_key(config)
    await set_words(None)
    before["incidents"][0]["words"] = None
    assert await contents(with_keys(config, keys.key_path(config).read_text().split()[0])) == before


async def test_text_erased_during_a_backup_leaves_the_files_once_that_has_finished(tmp_path: Path) -> None:
    config = Config(state_dir=tmp_path)
    incident, database = await fill(config), await Database.open(config)

    def holds(token: bytes) -> bool:
        return any(token in path.read_bytes() for path in tmp_path.glob("parley.db*"))

    with closing(sqlite3.connect(tmp_path / "parley.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        (token,) = reader.execute("SELECT text FROM incidents").fetchone()
        await retention.erase(database, incident.guild_id, incident.author_id)
        reader.execute("COMMIT")
        assert holds(token)
        await database.scrub()
        assert not holds(token)
    await database.close()


async def test_after_a_rotation_the_new_key_alone_opens_everything(
    config: Config, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(keys, "BATCH", 2)
    await fill(config, 5)
    before = await contents(config)
    await upkeep.rotate_key(config)
    new, old = keys.key_path(config).read_text().split()

    assert await contents(with_keys(config, new)) == before
    with pytest.raises(StartupError, match="does not open"):
        await contents(with_keys(config, old))


async def test_a_key_from_the_environment_is_needed_until_it_is_rotated_out(config: Config) -> None:
    old, new = (Fernet.generate_key().decode() for _ in range(2))
    await fill(with_keys(config, old))
    with pytest.raises(StartupError, match="a new key, a comma and the present key"):
        await upkeep.rotate_key(with_keys(config, old))
    await fill(with_keys(config, new, old))
    with pytest.raises(StartupError, match="does not open"):
        await contents(with_keys(config, new))
    with pytest.raises(StartupError, match=r"parley\.key is missing"):
        await contents(config)

    await upkeep.rotate_key(with_keys(config, new, old))
    assert [row["text"] for row in (await contents(with_keys(config, new)))["incidents"]] == [TEXT] * 2
    assert not keys.key_path(config).exists()


async def test_an_upgrade_backs_up_first_and_older_code_refuses_the_result(config: Config) -> None:
    await fill(config)
    before = await contents(config)
    with pytest.MonkeyPatch.context() as monkeypatch:
        release(config, monkeypatch)
        assert await contents(config) == before
    with pytest.raises(StartupError, match="made by a newer Parley"):
        await contents(config)

    (safety,) = (config.state_dir / "backups").glob("before-schema-9999-*.db")
    await upkeep.restore(config, safety)
    assert await contents(config) == before


async def test_a_failed_upgrade_changes_nothing(config: Config) -> None:
    await fill(config)
    before = await contents(config)
    with pytest.MonkeyPatch.context() as monkeypatch, pytest.raises(ZeroDivisionError):
        release(config, monkeypatch, last_step="1 / 0")
        await contents(config)

    assert await contents(config) == before
    async with maintenance(config, write=False) as connection:
        assert "added" not in (await connection.execute(text("SELECT * FROM cards"))).keys()  # noqa: SIM118


@pytest.mark.parametrize("revision", schema.revisions())
async def test_the_fixture_of_each_schema_opens_whole(config: Config, tmp_path: Path, revision: str) -> None:
    config, old = with_keys(config, FIXTURE_KEY), tmp_path / "data/parley.db"
    old.parent.mkdir()
    with closing(sqlite3.connect(old)) as file:
        file.executescript((FIXTURES / f"{revision}.sql").read_text(encoding="utf-8"))
    if config.database_url:
        await upkeep.restore(config, old)

    found = await contents(config)
    counts = {"guilds": 1, "incidents": 2, "cards": 2, "actions": 4, "answers": 2, "audit_log": 2}
    assert {name: len(found[name]) for name in counts} == counts
    assert SETTINGS.model_validate(found["guilds"][0]["settings"]) == SETTINGS
    assert {row[name] for row in found["incidents"] for name in ("text", "post", "reply_text")} == {TEXT}
    assert (await fill(config)).number == 3
