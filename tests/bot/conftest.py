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
    """A server that has not run `/setup`. Any error that the bot logs fails the test."""
    async with simulate(config) as server:
        yield server
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR or record.exc_info] == []


@pytest.fixture
async def server(new_server: Server) -> Server:
    await new_server.set_up()
    return new_server
