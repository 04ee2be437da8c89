import importlib.util
import logging
import os
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bot.runtime.config import Config
from tests.support.rig.postgres import Postgres, find_programs
from tests.support.server import Server, simulate


@pytest.fixture(autouse=True)
def _no_inherited_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in list(os.environ):
        if name.startswith("PARLEY_") and name != "PARLEY_DATA":
            monkeypatch.delenv(name)


@pytest.fixture
def config(tmp_path: Path) -> Config:
    return Config(state_dir=tmp_path / "data", banter_seconds=0)


@pytest.fixture
async def new_server(config: Config, caplog: pytest.LogCaptureFixture) -> AsyncIterator[Server]:
    """A server before `/setup`. A logged error, a stray ping, or an answer that is missing or public fails it."""
    async with simulate(config) as server:
        yield server
    backend = server.env.backend
    for interaction in backend.interactions.values():
        assert interaction.responded
        assert not interaction.loading
    for message in (message for channel in backend.messages.values() for message in channel.values()):
        if message.author_id == backend.bot_user.id:
            pinged = [*(f"<@{id_}>" for id_ in message.ping_user_ids), *(f"<@&{id_}>" for id_ in message.ping_role_ids)]
            meant = re.match(r"<@&\d+>|<@\d+>(?= A moderator has warned)", message.content)
            assert set(pinged) <= {meant and meant[0]} and not message.mention_everyone
            assert message.is_ephemeral or message.interaction_metadata is None
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR or record.exc_info] == []


@pytest.fixture
async def server(new_server: Server) -> Server:
    await new_server.set_up()
    return new_server


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    programs = find_programs()
    if programs is None or importlib.util.find_spec("asyncpg") is None:
        missing = pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip
        missing("This needs the PostgreSQL server's programs, and the `postgres` extra.")
    assert programs
    with TemporaryDirectory(prefix="parley-postgres-") as folder:
        server = Postgres(programs, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request: pytest.FixtureRequest) -> str:
    """An empty database of each kind. SQLite is the default, and needs no URL."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else ""
