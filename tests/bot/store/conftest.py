from pathlib import Path

import pytest

from bot.runtime.config import Config
from tests.support.rig.deployment import config_for
from tests.support.rig.fixtures import bot, discord, server, site

__all__ = ["bot", "discord", "server", "site"]


@pytest.fixture
def config(tmp_path: Path, database_url: str) -> Config:
    return config_for(tmp_path / "data", database_url)
