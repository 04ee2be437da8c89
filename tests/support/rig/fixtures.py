"""Fixtures for a real `parley` process against the loopback Discord. A folder's conftest imports them."""

from collections.abc import AsyncIterator
from pathlib import Path

import pytest

from tests.support.rig.deployment import Deployment, deploy
from tests.support.rig.loopback import Discord
from tests.support.rig.process import Process
from tests.support.rig.world import TOKEN, Server

PRIVATE = ("idiot", "vermin", "Calm ad hominem reply", "member-name", "interaction-secret", "database-password", TOKEN)
"""Parts of the tests' messages, replies, names and secrets."""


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
