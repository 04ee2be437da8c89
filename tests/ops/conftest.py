import importlib.util
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bot.config import Config
from tests.ops.rig.deployment import Deployment, config_for, deploy
from tests.ops.rig.loopback import Discord
from tests.ops.rig.postgres import Postgres, find_programs
from tests.ops.rig.process import Process
from tests.ops.rig.world import TOKEN, Server

PRIVATE = ("idiot", "vermin", "Calm ad hominem reply", "member-name", "interaction-secret", "database-password", TOKEN)
"""Parts of the tests' messages, replies, names and secrets."""


@pytest.fixture(autouse=True)
def _no_inherited_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in list(os.environ):
        if name.startswith("PARLEY_"):
            monkeypatch.delenv(name)


@pytest.fixture
async def site(tmp_path: Path) -> AsyncIterator[Deployment]:
    """Whatever else a test does, no process may print a traceback or a secret, and no message may ping."""
    async with deploy(tmp_path) as site:
        site.environment["PARLEY_LOG_LEVEL"] = "debug"
        yield site
    output = "\n".join(process.output for process in site.processes)
    print(output)
    keys = [key for path in tmp_path.glob("data/parley.key") for key in path.read_text().split()]  # noqa: ASYNC240
    assert [text for text in ("Traceback", *PRIVATE, *keys) if text in output] == []
    for call in site.discord.rest.calls:
        if call.method == "POST" and call.path.endswith("/messages"):
            assert call.body["allowed_mentions"]["parse"] == []
            assert not call.body["allowed_mentions"].get("replied_user")


@pytest.fixture
def discord(site: Deployment) -> Discord:
    return site.discord


@pytest.fixture
async def bot(site: Deployment) -> Process:
    return await site.start()


@pytest.fixture
async def server(discord: Discord, bot: Process) -> Server:
    return await discord.join()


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


@pytest.fixture
def config(tmp_path: Path, database_url: str) -> Config:
    return config_for(tmp_path / "data", database_url)
