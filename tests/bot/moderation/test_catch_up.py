"""What was posted while Parley was away, or shed in a flood."""

import pytest

from bot.rules.states import Hold
from tests.support.server import Server, shown

HOUR = 3600


async def unheard(server: Server, text: str, author=None, channel=None, wait: float = 31):
    await server.env.advance_time(wait)
    return server.env.backend.create_message(
        (channel or server.general).id, (author or server.alice).id, text, broadcast=False
    )


async def come_back(server: Server) -> None:
    await server.restart()
    for _ in range(2):
        await server.run(lambda bot: bot.read_on())


def judged(server: Server) -> list[str]:
    return [message.text for message in server.engine.scored]


async def test_each_missed_message_is_judged_once_with_its_conversation(server: Server) -> None:
    await server.say("before", server.bob)
    await server.run(lambda bot: bot.read_on())
    await unheard(server, "idiot")
    await unheard(server, "vermin", channel=server.thread(server.general, "plans"))
    await server.env.advance_time(HOUR)
    await come_back(server)
    await come_back(server)
    assert [judged(server).count(text) for text in ("before", "idiot", "vermin")] == [1, 1, 1]
    assert len(server.cards) == 2 and "**late**" in shown(server.cards[0]) and "before" in shown(server.cards[0])
    assert server.replies() == [] and "2 missed" not in shown(await server.command("status"))


@pytest.mark.parametrize(("age", "acts"), [(60, True), (601, False)])
async def test_only_a_fresh_one_gets_a_reply_or_a_sanction(server: Server, age: int, acts: bool) -> None:
    await server.command("settings enforce", action="timeout", after=1)
    await unheard(server, "idiot")
    await server.env.advance_time(age)
    await come_back(server)
    assert (len(server.cards), bool(server.replies()), server.timed_out(server.alice)) == (1, acts, acts)
    assert "1 missed message" in shown(await server.command("status"))


@pytest.mark.parametrize(("apart", "burst"), [(40, False), (1, True)])
async def test_a_replay_is_a_raid_only_if_it_was_one(server: Server, apart: int, burst: bool) -> None:
    for number in range(6):
        await unheard(server, "clueless", server.join(f"member{number}"), wait=apart)
    await come_back(server)
    assert [one.hold is Hold.BURST for one in await server.incidents()] == [False] * 4 + [burst] * 2


async def test_exemptions_hold_and_nothing_before_setup_or_past_a_day_is_read(new_server: Server) -> None:
    server = new_server
    await server.say("early idiot")
    await server.env.advance_time(1)
    await server.set_up()
    await come_back(server)
    await server.command("settings exempt", role=server.mods)
    await unheard(server, "old idiot")
    await unheard(server, "exempt idiot", server.mod, wait=25 * HOUR)
    await unheard(server, "new idiot")
    await come_back(server)
    assert [one.text for one in await server.incidents()] == ["new idiot"]


async def test_a_message_that_was_waiting_holds_the_cursor_back(server: Server) -> None:
    gate = server.hold("score")
    await server.say("idiot")
    del server.engine.gates["score"]
    await server.say("calm", server.bob)
    await server.run(lambda bot: bot.read_on())
    await server.run(lambda bot: bot.intake.close())
    gate.set()
    await come_back(server)
    assert [one.text for one in await server.incidents()] == ["idiot"]


async def test_what_a_flood_shed_is_read_once_there_is_room(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("bot.moderation.intake.SERVER_LIMIT", 1)
    gate = server.hold("score")
    await server.say("first")
    await server.say("idiot")
    await server.release(gate)
    await server.say("last")
    await server.run(lambda bot: bot.read_on())
    assert judged(server) == ["first", "last", "idiot"] and len(server.cards) == 1


async def test_a_channel_whose_history_is_closed_is_named(server: Server) -> None:
    await server.overwrite(server.general, server.bot_role, read_message_history=False)
    await unheard(server, "idiot")
    await come_back(server)
    assert "cannot catch up there" in shown(await server.command("status"))
