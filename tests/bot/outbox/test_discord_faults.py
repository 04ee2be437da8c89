"""Discord repeats itself, hangs up, refuses and forgets. No incident is lost, and nothing is posted twice."""

import asyncio
import math
from datetime import timedelta

import pytest
from sqlalchemy import select

from bot.store.tables import Action, Incident
from tests.support.rig.deployment import Deployment
from tests.support.rig.loopback import Discord
from tests.support.rig.process import Process
from tests.support.rig.rest import Call, Fault
from tests.support.rig.world import Json, Server

ATTACK = "You idiot."


def posted(discord: Discord, server: Server, attack: Json) -> tuple[int, int]:
    """How many cards and replies an attack has."""
    return len(discord.cards(server, attack)), len(discord.replies(server, attack))


async def test_repeated_events_and_a_resumed_session_double_nothing(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    repeated = await discord.say(server, ATTACK)
    await discord.gateway.dispatch(server, "MESSAGE_CREATE", repeated)
    await site.settle(bot, judged=2)

    discord.gateway.open, discord.gateway.overlap = False, 4
    await discord.gateway.disconnect()
    missed = await discord.say(server, ATTACK)
    assert (await bot.get("/health"))[0] == 503
    discord.gateway.open = True
    await site.settle(bot, judged=5)

    assert (len(discord.gateway.identified), discord.gateway.resumes) == (1, 1)
    assert posted(discord, server, repeated) == posted(discord, server, missed) == (1, 1)

    await discord.gateway.disconnect(resumable=False)
    await bot.until(lambda: bot.output.count("Ready as") == 2)
    await discord.gateway.dispatch(server, "MESSAGE_CREATE", missed)
    await site.settle(bot, judged=6)

    assert (len(discord.cards(server)), len(discord.replies(server)), discord.notices(server)) == (2, 2, [])
    assert sum(call.method == "PUT" for call in discord.rest.calls) == 1
    assert (await bot.get("/health"))[0] == 200


async def test_an_outage_longer_than_a_nonce_doubles_nothing_and_is_reported(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    other, stranded = await discord.join(), set[str]()
    await bot.runs_again("note_presence")

    async def never_answer(call: Call) -> None:
        if call.method == "POST" and call.path.split("/")[2] in (str(server.log), str(other.general)):
            stranded.add(call.path)
            await bot.exit_status()

    discord.rest.before_answering = never_answer
    carded, answered = await discord.say(server, ATTACK), await discord.say(other, ATTACK)
    await bot.until(lambda: len(stranded) == 2)
    await bot.kill()
    for _ in range(150):  # More than a page of history, on top of the reply.
        await discord.say(other, "Nice weather.")

    discord.skipped += timedelta(minutes=5)
    discord.rest.before_answering = None
    discord.fail("GET", server.log)
    discord.fail("GET", other.general)
    bot = await site.start()
    await bot.runs_again("note_presence")
    await site.settle(bot)

    assert posted(discord, server, carded) == posted(discord, other, answered) == (1, 1)
    assert len(discord.posts(other.general)) == 1
    replies = {int(reply["id"]) for guild in (server, other) for reply in discord.replies(guild)}
    assert {id_ for (id_,) in await site.query(select(Incident.reply_message_id))} == replies
    for guild in (server, other):
        (notice,) = discord.notices(guild)
        assert "was offline from" in notice


async def test_passing_faults_are_retried_and_shown_in_status(site: Deployment, discord: Discord, bot: Process) -> None:
    async def survive(shown: str, status: int, **details: object) -> None:
        server = await discord.join()
        faults = [discord.fail("POST", channel, status, **details) for channel in (server.log, server.general)]
        attack = await discord.say(server, ATTACK)
        await bot.until(lambda: not any(fault.times for fault in faults))
        await site.settle(bot)
        assert posted(discord, server, attack) == (1, 1)
        assert shown in await discord.command(server, "status")

    await asyncio.gather(
        survive("Faults: None", 429, retry_after=0.2),  # discord.py sits these two out by itself.
        survive("Faults: None", 502, applied=True),
        survive("answered 429", 429, retry_after=0.01, times=5),
        survive("answered 503", 503, times=2),
        survive("answered 503", 503, applied=True),
        survive("out of reach", 0, applied=True),
    )


async def test_a_long_rate_limit_is_heeded_by_every_card_and_holds_up_no_other_server(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    discord.fail("POST", server.log, 429, retry_after=3600)
    attacks = [await discord.say(server, ATTACK) for _ in range(3)]
    other = await discord.join()
    await discord.say(other, ATTACK)
    await bot.until(lambda: discord.replies(other))
    await bot.runs_again("resume_actions", times=3)

    assert len(discord.posts(server.log)) == 1
    assert "Discord is busy" in await discord.command(server, "status")

    await bot.stop()
    discord.skipped += timedelta(minutes=61)
    await site.settle(await site.start())
    assert [posted(discord, server, attack) for attack in attacks] == [(1, 0)] * 3  # Too late for a reply.


async def test_the_quota_on_editing_old_cards_holds_up_no_new_one(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    old = await discord.say(server, ATTACK)
    await site.settle(bot, judged=1)
    path = f"/channels/{server.log}/messages/{discord.cards(server)[0]['id']}"
    discord.rest.faults.append(Fault("PATCH", path, 429, code=30046, retry_after=3600))
    await discord.delete(server, old)
    await bot.says("could not post or update a card")

    new = await discord.say(server, ATTACK)
    await bot.until(lambda: discord.replies(server, new))
    assert posted(discord, server, new) == (1, 1)


@pytest.mark.parametrize(("status", "code"), [(400, 50035), (401, 0), (404, 10003)])
async def test_a_refusing_log_channel_is_asked_about_one_card_at_a_time(
    site: Deployment, discord: Discord, bot: Process, server: Server, status: int, code: int
) -> None:
    refusing = discord.fail("POST", server.log, status, code=code, times=math.inf)
    attacks = [await discord.say(server, ATTACK) for _ in range(4)]
    await bot.until(lambda: len(discord.posts(server.log)) >= 2)
    refusing.times = 0
    await site.settle(bot, judged=4)

    first, second = discord.posts(server.log)[:2]
    assert second.at - first.at >= 0.9  # The back-off, which a slow machine only lengthens.
    assert [len(discord.cards(server, attack)) for attack in attacks] == [1] * 4


async def test_cards_wait_for_a_lost_permission_without_asking_discord(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    await discord.deny(server, server.log, "embed_links")
    attacks = [await discord.say(server, ATTACK) for _ in range(2)]
    await bot.reaches(2, "parley_actions_total", kind="card", outcome="retried")

    assert "lacks **Embed Links**" in await discord.command(server, "status")
    assert discord.posts(server.log) == discord.posts(server.general) == []

    await discord.deny(server, server.log)
    await site.settle(bot, judged=2)
    assert [posted(discord, server, attack) for attack in attacks] == [(1, 1)] * 2


async def test_a_refused_reply_is_not_tried_again_and_a_refused_card_is(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    refusing = discord.fail("POST", server.log, 403, code=50013, times=math.inf)
    await discord.deny(server, server.general, "send_messages", announced=False)
    attack = await discord.say(server, ATTACK)
    await bot.says("could not post or update a card")
    refusing.times = 0
    await site.settle(bot, judged=1)

    assert posted(discord, server, attack) == (1, 0)
    assert [call.status for call in discord.posts(server.general)] == [403]
    assert "could not send the reply. Discord refused" in await discord.command(server, "status")
    assert "could not send the reply" in str(discord.cards(server))


async def test_cards_follow_setup_to_a_new_channel_when_the_log_is_deleted(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    await discord.delete_channel(server, server.log)
    attack = await discord.say(server, ATTACK)
    await bot.says("The log channel no longer exists")
    assert "Run `/setup` to choose another" in await discord.command(server, "status")

    server.log = discord.new_id()
    await discord.add_channel(server, server.log)
    await discord.set_up(server)
    await site.settle(bot, judged=1)
    assert posted(discord, server, attack) == (1, 1)


async def test_what_is_deleted_before_the_reply_gets_none_and_keeps_its_incident(
    site: Deployment, discord: Discord, bot: Process
) -> None:
    written = asyncio.Event()
    site.engine.gates["reply"] = written.wait
    servers = no_message, no_channel, no_card = [await discord.join() for _ in range(3)]
    attacks = [await discord.say(server, ATTACK) for server in servers]
    await bot.until(lambda: len(site.engine.requests) == 3)
    await discord.delete(no_message, attacks[0], announced=False)
    await discord.delete_channel(no_channel, no_channel.general)
    await discord.delete(no_card, discord.cards(no_card)[0])
    written.set()
    await site.settle(bot)

    assert [posted(discord, *pair) for pair in zip(servers, attacks, strict=True)] == [(1, 0), (1, 0), (0, 1)]
    assert len(await site.query(select(Incident.id))) == 3
    assert "That channel no longer exists" in await discord.command(no_channel, "status")
    assert await site.query(select(Action.id).where(Action.failures > 1)) == []

    await discord.delete(no_card, attacks[2])
    await bot.until(lambda: discord.replies(no_card) == [])


async def test_a_card_that_automod_blocks_goes_out_without_its_quote(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    discord.fail("POST", server.log, 400, code=200000)
    attack = await discord.say(server, ATTACK)
    await site.settle(bot, judged=1)

    blocked, accepted = (str(call.body) for call in discord.posts(server.log))
    assert ATTACK in blocked and ATTACK not in accepted
    assert posted(discord, server, attack) == (1, 1)
