"""What Parley does by itself once a server has asked it to, and all that it must never do."""

from datetime import timedelta

import discord
import pytest

from bot.rules.states import Status
from bot.runtime.config import Config
from tests.support.server import Server, shown

DAY = 86_400


@pytest.fixture
def config(tmp_path, request) -> Config:
    return Config(state_dir=tmp_path / "data", banter_seconds=getattr(request, "param", 0))


@pytest.fixture
async def strict(server: Server) -> Server:
    await server.command("settings enforce", action="delete_and_timeout", after=1)
    return server


def stands(server: Server, message) -> bool:
    return message.id in server.env.backend.messages[message.channel.id]


async def test_nothing_is_enforced_unasked(server: Server) -> None:
    assert stands(server, await server.say("vermin")) and not server.timed_out(server.alice)


@pytest.mark.parametrize("text", ["idiot", "vermin", "I will hurt you", "send photos"])
async def test_a_clear_case_is_acted_on_and_stays_open_for_review(strict: Server, text: str) -> None:
    await strict.say(text)
    assert (strict.general.history()[-1:] and strict.general.history()[-1].content) != text
    assert strict.timed_out(strict.alice) and strict.replies() == []
    assert (await strict.incidents())[0].status is Status.OPEN and text in shown(strict.card)


@pytest.mark.parametrize(
    "text",
    ["clueless", "maybe I will hurt you", "end it all, idiot", "underage idiot", "> idiot", "shill", "free nitro"],
)
async def test_what_is_doubtful_or_needs_a_person_is_left(strict: Server, text: str) -> None:
    await strict.command("settings watch", phrase="free nitro")
    assert stands(strict, await strict.say(text)) and len(strict.cards) == 1 and not strict.timed_out(strict.alice)


@pytest.mark.parametrize("how", ["reply", "retort", "forward", "moderator", "report", "suggest", "pause", "dismissed"])
async def test_circumstances_that_rule_it_out(strict: Server, how: str) -> None:
    author, post = strict.mod if how == "moderator" else strict.alice, None
    if how in ("reply", "retort"):
        await strict.say("I like trains")
        post = await strict.say("clueless", strict.bob)
    elif how in ("suggest", "pause"):
        await (strict.command("pause") if how == "pause" else strict.command("settings mode", mode="suggest"))
    elif how == "dismissed":
        await strict.say("IDIOT!", strict.mod)
        await strict.press("Dismiss", strict.admin)
    if how == "forward":
        message = await author.forward(await strict.say("idiot", strict.mod), strict.general)
    elif how == "report":
        await strict.command("settings exempt", channel=strict.general)
        await strict.bob.context_menu(strict.general, "Report message", message := await strict.say("idiot"))
    else:
        message = await strict.say("idiot", author, reply_to=post if how == "reply" else None)
    assert (await strict.incidents())[-1].message_id == message.id
    assert stands(strict, message) and not strict.timed_out(author)


@pytest.mark.parametrize("config", [60], indirect=True)
@pytest.mark.parametrize("answer", ["haha fair", "ouch"])
async def test_it_waits_for_banter_and_a_restart_loses_nothing(strict: Server, answer: str) -> None:
    message = await strict.say("idiot")
    await strict.bob.send(strict.general, answer)
    assert stands(strict, message)
    await strict.restart()
    await strict.env.advance_time(61)
    await strict.run(lambda bot: bot.delivery.resume())
    assert stands(strict, message) == (answer == "haha fair") != strict.timed_out(strict.alice)


async def test_clear_and_confirmed_incidents_of_30_days_count_and_timeouts_grow(server: Server) -> None:
    await server.command("settings enforce", action="timeout", after=3)
    await server.say("idiot")
    await server.env.advance_time(31 * DAY)
    await server.say("clueless")
    await server.say("clueless too")
    await server.press("Confirm")
    for _ in range(3):
        await server.say("idiot")
        await server.env.advance_time(DAY)
    lengths = [one.timeout_until and one.timeout_until - one.enforced_at for one in await server.incidents()]
    assert lengths[:4] == [None] * 4
    assert lengths[4:] == pytest.approx([timedelta(minutes=10), timedelta(hours=1)], abs=timedelta(seconds=1))


async def test_a_victim_who_answers_a_deleted_insult_is_spared(strict: Server) -> None:
    await strict.say(f"{strict.bob.mention} you idiot")
    assert stands(strict, await strict.say("no, YOU idiot", strict.bob))
    assert (strict.timed_out(strict.alice), strict.timed_out(strict.bob), strict.replies()) == (True, False, [])


@pytest.mark.parametrize("how", ["file", "edit", "late edit"])
async def test_neither_a_file_nor_an_edit_dodges_it(strict: Server, how: str) -> None:
    if how == "file":
        await strict.say("vermin", attachments=[("a.txt", b".")])
    else:
        message = await strict.say("clueless" if how == "edit" else "hello")
        await strict.env.advance_time(700)
        await strict.alice.edit(message, "vermin")
    assert strict.timed_out(strict.alice)


async def test_a_moderator_can_lengthen_parleys_timeout(strict: Server) -> None:
    await strict.say("vermin")
    await strict.press("1 day", message=await strict.press("Time out"))
    (incident,) = await strict.incidents()
    assert incident.timeout_until - incident.enforced_at > timedelta(hours=23)


async def test_a_flood_is_one_timeout(strict: Server) -> None:
    for number in range(4):
        strict.env.backend.create_message(strict.general.id, strict.alice.id, f"idiot {number}")
    await strict.env.settle()
    assert len({one.timeout_until for one in await strict.incidents()}) == 1 and strict.general.history()[1:] == []


async def test_it_can_be_narrowed_to_a_kind_and_a_channel(server: Server) -> None:
    other = server.guild.create_text_channel("other")
    await server.command("settings enforce", action="delete", after=1, hate=True, channel=other)
    spared = [await server.say("idiot", channel=other), await server.say("vermin")]
    await server.say("vermin", channel=other)
    assert [one.enforced_at is not None for one in await server.incidents()] == [False, False, True]
    assert all(stands(server, one) for one in spared) and not server.timed_out(server.alice)


async def test_a_dismissal_lifts_the_timeout_and_three_switch_it_off(strict: Server) -> None:
    for number in range(3):
        await strict.say(f"idiot {number}")
        assert strict.timed_out(strict.alice)
        await strict.press("Dismiss")
        assert not strict.timed_out(strict.alice)
    assert "switched enforcement **off**" in strict.notices[-1].content
    assert stands(strict, await strict.say("vermin"))


async def test_the_command_says_what_it_would_have_done_and_can_be_undone(server: Server) -> None:
    for text in ("idiot", "vermin", "idiot again", "clueless"):
        await server.say(text)
    await server.press("Dismiss", message=server.cards[2])
    answer = await server.command("settings enforce", action="delete", after=2)
    assert "acted on **2 messages** from 1 member, of which moderators dismissed **1**" in shown(answer)
    newer = await server.command("settings enforce", action="timeout")
    assert "changed since" in shown(await server.press("Undo", server.admin, answer))
    await server.press("Undo", server.admin, newer)
    await server.press("Undo", server.admin, answer)
    assert "Enforcement: **off**" in shown(await server.command("settings show"))
    assert shown(await server.command("settings history")).count("set enforcement") == 4


async def test_nobody_can_grant_parley_a_power_that_they_lack(server: Server) -> None:
    manager = server.join("manager", server.guild.create_role("M", permissions=discord.Permissions(manage_guild=True)))
    assert "Timeout Members" in shown(await manager.slash(server.general, "settings enforce", action="timeout"))


async def test_a_right_that_parley_lacks_is_named_on_the_card(strict: Server) -> None:
    await strict.overwrite(strict.general, strict.bot_role, manage_messages=False)
    assert stands(strict, await strict.say("idiot")) and "Manage Messages" in shown(strict.card)
