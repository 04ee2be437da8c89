"""What guards against rare events, each provoked in process."""

import asyncio
import logging
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from discord.utils import utcnow
from yarl import URL

from bot.moderation import intake, retention
from bot.process import jobs, pacing, run
from bot.process.logs import Formatter, configure_logging
from bot.rules.states import Hold
from bot.runtime.config import Config
from bot.store.database import Database
from engine import EngineUnavailableError
from tests.support.server import Server, shown, simulate


@pytest.fixture
def pauses(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """Each sleep that is asked for, in place of taking it."""
    asked: list[float] = []

    async def sleep(seconds: float) -> None:
        asked.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return asked


def test_a_traceback_shows_where_and_never_what() -> None:
    quoted = "a member's words"
    try:
        try:
            int(quoted)
        except ValueError as error:
            raise KeyError(quoted) from error
    except KeyError as error:
        record = logging.makeLogRecord({"msg": "Failed", "exc_info": (KeyError, error, error.__traceback__)})
    logged = Formatter().format(record)
    assert "int(quoted)" in logged and "ValueError" in logged and "KeyError" in logged
    assert quoted not in logged


def test_a_job_that_a_shutdown_cancels_is_not_logged_but_one_that_fails_is(caplog: pytest.LogCaptureFixture) -> None:
    configure_logging(Config())
    for error in (asyncio.CancelledError(), ValueError()):
        logging.getLogger("apscheduler.executors.default").error(type(error).__name__, exc_info=error)
    assert caplog.messages == ["ValueError"]


@pytest.mark.parametrize(("shards", "share"), [({}, 45), ({"shard_count": 3, "shard_ids": [1]}, 15)])
async def test_requests_keep_to_the_processs_share_of_the_global_limit(
    shards: dict[str, Any], share: int, pauses: list[float], monkeypatch: pytest.MonkeyPatch
) -> None:
    wait: Any = pacing.paced(Config(**shards)).on_request_start[0]
    with monkeypatch.context() as frozen:
        frozen.setattr(asyncio.get_running_loop(), "time", lambda: 100.0)
        for path in ["channels/1/messages", "interactions/1/token/callback"] * 3 * share:
            await wait(None, None, SimpleNamespace(url=URL(f"http://127.0.0.1/api/v10/{path}")))
    assert pauses == [0] * share + [1] * share + [2] * share


async def test_a_crash_loop_is_slowed_before_discord_resets_the_token(tmp_path: Path, pauses: list[float]) -> None:
    config = Config(state_dir=tmp_path, shard_count=100)
    bot: Any = SimpleNamespace(config=config, database=await Database.open(config))
    for _ in range(3):
        await run._slow_a_crash_loop(bot)
    await bot.database.close()
    assert pauses == [100 * run.LOGIN_PAUSE_SECONDS]


async def test_a_message_that_outwaited_an_outage_gets_a_card_and_no_reply(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(intake, "RETRY_SECONDS", (0, 0))
    async with simulate(Config(state_dir=tmp_path)) as server:
        await server.set_up()

        async def stay_away_once() -> None:
            del server.engine.gates["score"]
            monkeypatch.setattr(intake, "utcnow", lambda: utcnow() + timedelta(minutes=11))
            raise EngineUnavailableError("No engine answers.")

        server.engine.gates["score"] = stay_away_once
        await server.say("You idiot.")
        assert [incident.hold for incident in await server.incidents()] == [Hold.LATE]
        assert (len(server.cards), server.replies()) == (1, [])


async def test_past_the_total_limit_each_server_keeps_its_reserve(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(intake, "TOTAL_LIMIT", 4)
    monkeypatch.setattr(intake, "RESERVE", 2)
    async with simulate(Config(state_dir=tmp_path)) as first:
        servers = [first, Server(first.env, "Second")]
        for server in servers:
            await server.set_up()
        gate = first.hold("score")
        for server in servers:
            for _ in range(6):
                await server.say("Hello.")
        assert [first.bot.intake.waiting(server.guild.id) for server in servers] == [4, 2]
        await first.release(gate)


async def test_a_bug_on_one_message_is_counted_and_reported(tmp_path: Path) -> None:
    async with simulate(Config(state_dir=tmp_path)) as server:
        await server.set_up()
        server.engine.errors["score"] = ZeroDivisionError()
        await server.say("Hello.")
        await server.run(lambda bot: bot.intake.report_missed())
        assert "could not check 1 message" in server.notices[-1].content
        assert "could not be judged" in shown(await server.command("status"))


async def test_a_job_that_fails_in_one_server_still_runs_in_the_next(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    visited: list[int] = []

    async def fail(_database: object, guild_id: int) -> None:
        visited.append(guild_id)
        raise ZeroDivisionError

    monkeypatch.setattr(retention, "expire", fail)
    async with simulate(Config(state_dir=tmp_path)) as first:
        servers = [first, Server(first.env, "Second")]
        for server in servers:
            await server.set_up()
        await first.run(jobs.expire_text)
    assert visited == [server.guild.id for server in servers]
