"""The store's promises, on SQLite and on PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import exc, text

from bot.moderation import retention
from bot.runtime.config import Config
from bot.runtime.errors import Refusal, StartupError
from bot.store import locks, reports, upkeep
from bot.store.connection import DatabaseUnavailableError, database_url, maintenance
from bot.store.database import Database
from bot.store.locks import claim
from bot.store.tables import Answer, Incident, Stored
from tests.bot.store.sample import GUILD_ID, SETTINGS, TEXT, add_incident, contents
from tests.support.rig.deployment import config_for
from tests.support.rig.postgres import Postgres
from tests.support.rig.process import free_port
from tests.support.rig.waiting import until

OTHER_GUILD_ID = 2**62 + 5000


@pytest.fixture
async def database(config: Config) -> AsyncIterator[Database]:
    database = await Database.open(config)
    yield database
    await database.close()


async def test_the_migrations_make_the_tables_that_the_code_expects(config: Config, database: Database) -> None:
    async with maintenance(config, write=False) as connection:
        differences = await connection.run_sync(
            lambda c: compare_metadata(MigrationContext.configure(c), Stored.metadata)
        )
    assert differences == []


async def test_values_come_back_whole_and_text_is_stored_encrypted(config: Config, database: Database) -> None:
    written = await add_incident(database)
    (read,) = (await contents(config))["incidents"]
    assert read == {name: getattr(written, name) for name in read}

    async with database.sessions() as session:
        raw = [(await session.execute(text(f"SELECT * FROM {name}"))).all() for name in Stored.metadata.tables]
    assert "idiot" not in str(raw)


async def test_concurrent_writers_lose_no_setting_and_no_number(config: Config, database: Database) -> None:
    async def allow(phrase: str) -> None:
        async with database.write(GUILD_ID) as records:
            phrases = (*records.settings.allowed_phrases, phrase)
            await records.save_settings(records.settings.replace(allowed_phrases=phrases))

    incidents = await asyncio.gather(*(add_incident(database) for _ in range(20)))
    await asyncio.gather(*(allow(str(number)) for number in range(20)))

    assert sorted(incident.number for incident in incidents) == list(range(1, 21))
    (stored,) = (await contents(config))["guilds"]
    assert len(stored["settings"]["allowed_phrases"]) == 21
    assert database.settings(GUILD_ID) == SETTINGS.model_validate(stored["settings"])


async def test_a_busy_server_takes_no_more_than_its_turn_at_writing(database: Database) -> None:
    order: list[int] = []

    async def write(guild_id: int) -> None:
        async with database.write(guild_id):
            order.append(guild_id)

    await asyncio.gather(*map(write, (1, 2)))  # Opens the connections.
    order.clear()
    await asyncio.gather(*map(write, [1] * 100 + [2]))
    assert order.index(2) < 100


async def test_a_failed_transaction_changes_neither_the_rows_nor_the_settings(
    config: Config, database: Database
) -> None:
    incident = await add_incident(database)
    before = await contents(config)
    with pytest.raises(exc.IntegrityError):
        async with database.write(GUILD_ID) as records:
            await records.change_settings(SETTINGS.replace(digest=True), None, "switched the digest on")
            again = {"message_id": incident.message_id, "home_id": 1, "member_id": 1, "chat": False}
            records.session.add(Answer(guild_id=GUILD_ID, **again))

    assert await contents(config) == before
    assert database.settings(GUILD_ID) == SETTINGS


async def test_no_server_can_read_erase_or_purge_anothers_records(config: Config, database: Database) -> None:
    theirs = await add_incident(database)
    before = await contents(config)
    ours = await add_incident(database, OTHER_GUILD_ID)

    async with database.read(OTHER_GUILD_ID) as records:
        assert [incident.id for incident in await records.incidents()] == [ours.id]
        assert await records.count(Incident, reports.AWAITS_REVIEW) == 1
        with pytest.raises(Refusal, match="no such incident"):
            await records.incident(theirs.id)
    assert await retention.erase(database, OTHER_GUILD_ID, theirs.author_id) == (1, 0, [])
    async with database.write(OTHER_GUILD_ID) as records:
        await records.purge()

    assert await contents(config) == before
    assert database.guild_ids == [GUILD_ID]
    assert before["incidents"][0]["text"] == TEXT


@pytest.mark.parametrize(
    ("count", "ids", "admitted"),
    [(4, [2, 3], True), (4, [1, 2], False), (8, [5], False), (None, [0], False), (None, None, False)],
)
async def test_a_second_process_starts_only_on_other_shards_of_the_same_count(
    config: Config, count: int | None, ids: list[int] | None, admitted: bool
) -> None:
    async def starts() -> bool:
        try:
            async with claim(config.model_copy(update={"shard_count": count}), ids):
                return True
        except StartupError as error:
            assert "already running" in str(error)
            return False

    async with claim(config.model_copy(update={"shard_count": 4}), [1]):
        assert await starts() is admitted
    assert await starts()


async def test_a_claim_outlasts_a_restart_of_postgres(
    tmp_path: Path, postgres: Postgres, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(locks, "RENEWAL_SECONDS", 0.05)
    config = config_for(tmp_path, postgres.new_database())

    async def renewed() -> bool:
        async with maintenance(config, write=False) as connection:
            return bool(await connection.scalar(locks.OTHER_LAYOUTS, {"space": locks.LAYOUTS, "own": 0}))

    async with claim(config, [0]):
        await asyncio.to_thread(postgres.stop)
        await asyncio.to_thread(postgres.start)
        await until(renewed)
        with pytest.raises(StartupError, match="already running"):
            await upkeep.rotate_key(config)


async def test_another_programs_database_is_left_alone(config: Config) -> None:
    async with maintenance(config) as connection:
        await connection.execute(text("CREATE TABLE invoices (id INTEGER)"))
    with pytest.raises(StartupError, match="another program's tables"):
        await Database.open(config)


async def test_a_damaged_file_is_named(tmp_path: Path) -> None:
    (tmp_path / "parley.db").write_text("Not a database. " * 100)
    with pytest.raises(DatabaseUnavailableError, match=r"is damaged.*parley restore"):
        await Database.open(Config(state_dir=tmp_path))


@pytest.mark.parametrize("mistake", ["database", "user", "port", "option", "sslmode"])
async def test_a_wrong_postgres_url_is_named_without_its_password(
    tmp_path: Path, postgres: Postgres, mistake: str
) -> None:
    url = database_url(config_for(tmp_path, postgres.new_database()))
    wrong = {
        "database": url.set(database="mistyped"),
        "user": url.set(username="mistyped"),
        "port": url.set(port=free_port()),
        "option": url.set(query={"mistyped": "on"}),
        "sslmode": url.set(query={"sslmode": "mistyped"}),
    }[mistake]
    config = config_for(tmp_path, wrong.render_as_string(hide_password=False))
    with pytest.raises((DatabaseUnavailableError, StartupError), match="`database_url`") as raised:
        async with claim(config, [0]):
            pass
    told = getattr(raised.value, "detail", str(raised.value))
    assert "database-password" not in told
    assert {"port": str(wrong.port), "sslmode": "sslmode"}.get(mistake, "mistyped") in told


async def test_a_postgres_user_who_may_not_make_tables_is_told_so(tmp_path: Path, postgres: Postgres) -> None:
    url = postgres.new_database()
    async with maintenance(config_for(tmp_path, url)) as connection:
        await connection.execute(text("CREATE ROLE guest LOGIN"))
        await connection.execute(text("REVOKE CREATE ON SCHEMA public FROM PUBLIC"))
    with pytest.raises(DatabaseUnavailableError, match="the database's owner"):
        await Database.open(config_for(tmp_path, url.replace("//parley:", "//guest:")))


async def test_a_url_from_a_hosting_provider_works_as_it_is(tmp_path: Path, postgres: Postgres) -> None:
    url = postgres.new_database().replace("postgresql:", "postgres:") + "?sslmode=prefer&application_name=parley"
    assert (await contents(config_for(tmp_path, url)))["guilds"] == []
