"""Several processes on one database, and the jobs that each runs for its own servers."""

import asyncio
from datetime import timedelta

from sqlalchemy import select

from bot.store.tables import Guild, Incident
from tests.support.rig.deployment import Deployment
from tests.support.rig.loopback import Discord
from tests.support.rig.postgres import Postgres
from tests.support.rig.process import Process

HALVES = [{"PARLEY_SHARD_COUNT": "4", "PARLEY_SHARD_IDS": ids} for ids in ("[0, 1]", "[2, 3]")]


async def run_hourly_jobs(site: Deployment, **variables: str) -> Process:
    bot = await site.start(**variables)
    for job in ("expire_text", "send_digests", "purge_departed", "note_presence"):
        await bot.reaches(1, "parley_jobs_total", job=job)
    return bot


async def test_two_processes_share_the_servers_and_run_each_job_once(
    site: Deployment, discord: Discord, postgres: Postgres
) -> None:
    site.environment["PARLEY_DATABASE_URL"] = postgres.new_database()
    bots = await asyncio.gather(*(site.start(**half) for half in HALVES))  # Both find the database empty.
    servers = [await discord.join() for _ in range(4)]
    digest = {"name": "digest", "type": 1, "options": [{"name": "on", "type": 5, "value": True}]}
    for server in servers:
        await discord.command(server, "settings", options=[digest])
        await discord.say(server, "You idiot.")
    for bot in bots:
        await site.settle(bot, judged=2)
        await bot.runs_again("note_presence")
        assert await bot.metric("parley_servers") == 2
    assert [(len(discord.cards(server)), len(discord.replies(server))) for server in servers] == [(1, 1)] * 4
    assert sum(call.method == "PUT" for call in discord.rest.calls) == 1
    assert [await bot.stop() for bot in bots] == [0, 0]

    discord.skipped += timedelta(days=31)
    first = await run_hourly_jobs(site, **HALVES[0])
    expired = await site.query(select(Incident.guild_id).where(Incident.text.is_(None)))
    assert sorted(discord.servers[guild_id].shard(4) for (guild_id,) in expired) == [0, 1]
    assert await site.query(select(Guild.id).where(Guild.left_at.is_not(None))) == []

    await run_hourly_jobs(site, **HALVES[1])
    await first.runs_again("note_presence")
    await site.settle(first)
    for server in servers:
        notices = "\n".join(discord.notices(server))
        assert (notices.count("Parley's week"), notices.count("was offline")) == (1, 1)
        assert "idiot" not in str(discord.cards(server))


async def test_a_departed_server_is_purged_after_the_grace_period_and_never_under_another_token(
    site: Deployment, discord: Discord, bot: Process
) -> None:
    staying, departed, in_outage, returning = servers = [await discord.join() for _ in range(4)]
    for server in servers:
        await discord.say(server, "You idiot.")
    await site.settle(bot, judged=4)
    await bot.stop()

    async def kept_after(days: int) -> set[int]:
        discord.skipped += timedelta(days=days)
        await (await run_hourly_jobs(site)).stop()
        kept = {guild_id for (guild_id,) in await site.query(select(Guild.id))}
        assert kept == {guild_id for (guild_id,) in await site.query(select(Incident.guild_id))}
        return kept

    del discord.servers[departed.id], discord.servers[returning.id]
    in_outage.channels.clear()
    assert len(await kept_after(days=20)) == 4  # The grace period starts when Parley notices.

    discord.application_id += 1
    assert len(await kept_after(days=20)) == 4
    assert "made by another application" in site.processes[-1].output

    discord.application_id -= 1
    discord.servers[returning.id] = returning
    assert await kept_after(days=0) == {staying.id, in_outage.id, returning.id}
