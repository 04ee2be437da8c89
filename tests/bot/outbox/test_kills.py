"""SIGKILL at random moments. PARLEY_KILLS says how many times, and PARLEY_KILL_SEED picks other moments."""

import asyncio
import os
import random
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select

from bot.moderation.catch_up import BOUND
from bot.store.tables import Incident
from tests.support.rig.deployment import Deployment
from tests.support.rig.loopback import Discord
from tests.support.rig.process import Process
from tests.support.rig.rest import Call
from tests.support.rig.world import Server

KILLS = int(os.environ.get("PARLEY_KILLS", "4"))
SEED = int(os.environ.get("PARLEY_KILL_SEED", "0"))
OUTAGES = [timedelta(seconds=20), timedelta(seconds=20), timedelta(minutes=4), timedelta(hours=1)]
"""Within a nonce's life, past it, and past a reply's too."""
IN_A_ROW = BOUND // max(OUTAGES) - 4
"""Kills after which the bot is left to catch up. It lives for moments only, and reads back no further than `BOUND`."""


async def kill_at_work(discord: Discord, bot: Process, servers: list[Server], chance: random.Random) -> None:
    """Start some incidents, and strike during one of the requests that they lead to, or shortly after it."""
    due, aimed_at_a_reply = asyncio.Event(), chance.random() < 0.5
    remaining = chance.randint(1, 3 if aimed_at_a_reply else 20)

    async def answer_slowly(call: Call) -> None:
        nonlocal remaining
        remaining -= "message_reference" in str(call.body) if aimed_at_a_reply else "offline" not in str(call.body)
        if remaining <= 0:
            due.set()
        await asyncio.sleep(chance.uniform(0, 0.1))

    discord.rest.before_answering = answer_slowly
    raided, *others = servers
    # Seven make a burst, whose incidents share a card and get no reply.
    for server, attacks in [*((other, 2) for other in chance.sample(others, 3)), (raided, 7)]:
        for _ in range(attacks):
            await discord.say(server, chance.choice(["You idiot.", "They are vermin."]))
    with suppress(TimeoutError):
        await asyncio.wait_for(due.wait(), 5)
    await asyncio.sleep(chance.expovariate(1 / 0.04))
    await bot.kill()


async def catches_up(site: Deployment, bot: Process, servers: list[Server]) -> None:
    messages = [site.discord.messages[server.general] for server in servers]
    posted = {id_ for channel in messages for id_, one in channel.items() if not one["author"]["bot"]}

    async def differences() -> set[int]:
        return {id_ for (id_,) in await site.query(select(Incident.message_id))} ^ posted

    async def none_differ() -> bool:
        return not await differences()

    with suppress(TimeoutError):
        await bot.until(none_differ, 90)
    assert await differences() == set()


async def test_every_flagged_message_ends_on_one_card_and_at_most_one_reply(
    site: Deployment, discord: Discord, database_url: str
) -> None:
    site.environment["PARLEY_DATABASE_URL"] = database_url
    chance, bot = random.Random(SEED), await site.start()
    servers = [await discord.join() for _ in range(8)]
    for kill in range(KILLS):
        if kill % IN_A_ROW == IN_A_ROW - 1:
            await catches_up(site, bot, servers)
        if "Ready as" in bot.output:
            await kill_at_work(discord, bot, servers, chance)
        else:
            await asyncio.sleep(chance.uniform(0, 3))
            await bot.kill()
        await discord.say(chance.choice(servers), "You idiot.")  # While nothing is listening.
        discord.skipped += chance.choice(OUTAGES)
        bot = await (site.spawn("run") if chance.random() < 0.1 else site.start())
    await bot.says("Ready as")
    servers.append(await discord.join())
    await discord.say(servers[-1], "You idiot.")
    await catches_up(site, bot, servers)
    await site.settle(bot, judged=1, patience=60 + KILLS)

    incidents = await site.query(select(Incident.guild_id, Incident.message_id, Incident.reply_message_id))
    for guild_id, message_id, reply_id in incidents:
        server, attack = discord.servers[guild_id], {"id": str(message_id)}
        assert len(discord.cards(server, attack)) == 1
        assert [int(reply["id"]) for reply in discord.replies(server, attack)] == ([reply_id] if reply_id else [])
    replies = sum(len(discord.replies(server)) for server in servers)
    assert 0 < replies == sum(reply_id is not None for *_, reply_id in incidents)
    for server in servers:
        assert len(set(discord.notices(server))) == len(discord.notices(server))
    nonces = [call.body["nonce"] for call in discord.rest.calls if call.body and "nonce" in call.body]
    searches = sum(call.method == "GET" and call.path.endswith("/messages") for call in discord.rest.calls)
    print(f"{KILLS} kills, {len(incidents)} incidents, {replies} replies")
    print(f"{len(nonces) - len(set(nonces))} posts were sent again, and the history was searched {searches} times")
