"""The engine, the database or the process itself gives way."""

import asyncio
import signal
import sqlite3
from contextlib import closing

import pytest
from cryptography.fernet import Fernet

from engine import EngineError
from tests.support.rig.deployment import Deployment
from tests.support.rig.loopback import Discord
from tests.support.rig.postgres import Postgres
from tests.support.rig.process import Process
from tests.support.rig.world import Json, Server

ATTACK = "You idiot."


async def assert_recovers(site: Deployment, bot: Process, server: Server, attack: Json) -> None:
    await bot.until(lambda: site.discord.replies(server, attack))
    await site.settle(bot)
    assert len(site.discord.cards(server, attack)) == len(site.discord.replies(server, attack)) == 1
    assert (await bot.get("/health"))[0] == 200
    assert await bot.metric("parley_messages_total", outcome="failed") == 0


async def test_a_failing_generator_leaves_detection_and_cards_working(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    site.engine.errors["reply"] = EngineError("The generator is out of memory.")
    await discord.say(server, ATTACK)
    await site.settle(bot, judged=1)
    assert (len(discord.cards(server)), discord.replies(server)) == (1, [])
    assert "out of memory" in await discord.command(server, "status")

    site.engine.gates["reply"] = asyncio.Event().wait
    await discord.say(server, ATTACK)
    await bot.until(lambda: len(site.engine.requests) == 2)
    await discord.say(server, ATTACK)
    await bot.until(lambda: len(discord.cards(server)) == 3)


async def test_a_dying_served_engine_loses_no_incident_and_no_reply(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    died = asyncio.Event()
    site.engine.gates["reply"] = died.wait
    being_answered = await discord.say(server, ATTACK)
    await bot.until(lambda: site.engine.requests)
    site.engine.dead = True
    died.set()
    being_judged = await discord.say(server, ATTACK)
    await bot.says("The engine failed on a message")
    await bot.says("could not draft a reply")

    assert await bot.get("/health") == (503, '{"gateway": true, "database": true, "judging": false}')
    assert "No engine answers" in await discord.command(server, "status")
    site.engine.dead = False
    await assert_recovers(site, bot, server, being_judged)
    await assert_recovers(site, bot, server, being_answered)


async def test_a_locked_database_is_named_and_loses_nothing(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    with closing(sqlite3.connect(site.folder / "data/parley.db", timeout=60)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        attack = await discord.say(server, ATTACK)
        await bot.says("database is locked by another program")
        assert (await bot.get("/health"))[0] == 503
        assert "locked by another program" in await discord.command(server, "status")
    await assert_recovers(site, bot, server, attack)


async def test_a_full_disk_is_named_and_loses_nothing(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("Only Linux can stop another process's files from growing.")
    earlier = await discord.say(server, ATTACK)
    await site.settle(bot, judged=1)

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(bot.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    attack = await discord.say(server, ATTACK)
    await bot.reaches(1, "parley_messages_waiting")
    await bot.says("disk is full. Free some space")
    resource.prlimit(bot.pid, resource.RLIMIT_FSIZE, before)

    await assert_recovers(site, bot, server, attack)
    await assert_recovers(site, bot, server, earlier)
    assert ATTACK in await discord.command(server, "incidents", options=[{"name": "list", "type": 1}])


async def test_a_postgres_restart_loses_nothing(site: Deployment, discord: Discord, postgres: Postgres) -> None:
    site.environment["PARLEY_DATABASE_URL"] = postgres.new_database()
    bot = await site.start()
    server = await discord.join()
    postgres.stop()
    try:
        attack = await discord.say(server, ATTACK)
        await bot.says("database is out of reach")
    finally:
        postgres.start()
    await assert_recovers(site, bot, server, attack)
    assert await bot.stop() == 0


async def test_sigterm_finishes_the_work_in_hand_and_a_wrong_key_then_touches_nothing(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    stopping = asyncio.Event()
    site.engine.gates["score"] = stopping.wait
    attack = await discord.say(server, ATTACK)
    await bot.until(lambda: site.engine.scored)
    bot.send(signal.SIGTERM)
    await bot.says("Stopping")
    stopping.set()

    assert await bot.exit_status() == 0
    assert len(discord.cards(server, attack)) == len(discord.replies(server, attack)) == 1
    assert "WARNING" not in bot.output.partition("Stopping")[2]

    stored = (site.folder / "data/parley.db").read_bytes()
    status, output = await site.finish("run", PARLEY_KEY=Fernet.generate_key().decode())
    assert status == 78 and "does not open this data" in output
    assert (site.folder / "data/parley.db").read_bytes() == stored


async def test_an_engine_that_keeps_failing_turns_health_to_503_until_it_works(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    site.engine.errors["score"] = EngineError("The judge is broken.")
    for _ in range(3):
        await discord.say(server, "Hello.")
    await bot.reaches(3, "parley_messages_total", outcome="failed")
    assert (await bot.get("/health"))[0] == 503

    site.engine.errors.clear()
    await discord.say(server, "Hello.")
    await site.settle(bot, judged=1)
    assert (await bot.get("/health"))[0] == 200
    site.engine.failing = True
    assert (await bot.get("/health"))[0] == 503
