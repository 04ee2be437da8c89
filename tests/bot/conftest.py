import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path

import pytest

from bot.config import Config
from tests.support.server import Server, simulate


@pytest.fixture
def config(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Config:
    for name in list(os.environ):
        if name.startswith("PARLEY_") and name != "PARLEY_DATA":
            monkeypatch.delenv(name)
    return Config(state_dir=tmp_path / "data")


@pytest.fixture
async def new_server(config: Config, caplog: pytest.LogCaptureFixture) -> AsyncIterator[Server]:
    """A server before `/setup`. A logged error, a ping, or an answer that is missing or public fails the test."""
    async with simulate(config) as server:
        yield server
    backend = server.env.backend
    for interaction in backend.interactions.values():
        assert interaction.responded
        assert not interaction.loading
    for message in (message for channel in backend.messages.values() for message in channel.values()):
        if message.author_id == backend.bot_user.id:
            assert not (message.ping_user_ids or message.ping_role_ids or message.mention_everyone)
            assert message.is_ephemeral or message.interaction_metadata is None
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR or record.exc_info] == []


@pytest.fixture
async def server(new_server: Server) -> Server:
    await new_server.set_up()
    return new_server
