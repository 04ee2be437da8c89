"""The talk around a message: what is held of it, pile-ons, and the wait for banter."""

import pytest

from bot.runtime.config import Config
from engine import Turn
from tests.support.server import Server, shown

WAITS = pytest.mark.parametrize("config", [60], indirect=True)  # The simulation sits out a shorter wait by itself.


@pytest.fixture
def config(tmp_path, request) -> Config:
    return Config(state_dir=tmp_path / "data", banter_seconds=getattr(request, "param", 0))


def history(server: Server) -> list[str]:
    return [turn.text for turn in server.engine.scored[-1].history]


async def test_a_message_is_judged_with_its_own_channels_last_messages(server: Server) -> None:
    first = await server.say("hello", server.bob)
    await server.say("elsewhere", channel=server.guild.create_text_channel("other"))
    await server.say("hi", reply_to=first)
    await server.say("how are you")
    alice, bob, asked = str(server.alice.id), str(server.bob.id), server.engine.scored[-1]
    assert (asked.author, asked.history) == (alice, (Turn(bob, "hello", "bob"), Turn(alice, "hi", "alice", bob)))


async def test_what_is_edited_deleted_erased_or_old_leaves_the_history(server: Server) -> None:
    edited, deleted = await server.say("one"), await server.say("two")
    await server.say("three", server.bob)
    await server.alice.edit(edited, "uno")
    await server.alice.delete(deleted)
    await server.press("Erase my text", server.bob, await server.bob.slash(server.general, "privacy erase"))
    await server.say("four")
    assert history(server) == ["uno"]
    await server.env.advance_time(601)
    await server.run(lambda bot: bot.memory.expire())
    assert server.bot.memory._channels == {}


async def test_nothing_is_held_of_an_exempt_channel(server: Server) -> None:
    await server.command("settings exempt", channel=server.general)
    assert server.bot.memory.channel(await server.say("private")) == []


async def test_a_pile_on_is_one_incident_however_long_it_goes_on(server: Server) -> None:
    crowd = [server.join(f"crowd{number}") for number in range(3)]
    await server.say("my drawing", server.bob)
    said = [await server.say("who asked", crowd[number % 3]) for number in range(16)]
    assert [incident.message_id for incident in await server.incidents()] == [said[2].id]
    assert "pile-on" in shown(server.card) and server.replies() == []


@WAITS
async def test_the_reply_to_an_attack_waits_and_the_reply_to_hate_does_not(server: Server) -> None:
    await server.say("you idiot")
    await server.bob.send(server.general, "that hurt")
    assert (len(server.cards), server.replies()) == (1, [])
    await server.env.advance_time(61)
    assert len(server.replies()) == 1
    await server.say("they are vermin", server.bob)
    assert len(server.replies()) == 2


@WAITS
@pytest.mark.parametrize("seconds", [2, 70])
async def test_play_stops_the_reply_or_takes_it_back_and_the_card_stays(server: Server, seconds: int) -> None:
    await server.say("you idiot")
    await server.env.advance_time(seconds)
    assert len(server.replies()) == (seconds > 60)
    await server.bob.send(server.general, "haha fair")
    await server.env.advance_time(70)
    assert server.replies() == []
    assert server.card.embeds[0].title == "#1 · Likely personal attack" and "takes it as play" in shown(server.card)


async def test_no_laugh_excuses_hate_even_in_a_banter_channel(server: Server) -> None:
    await server.command("settings banter", channel=server.general)
    await server.say("you idiot vermin")
    await server.say("haha fair", server.bob)
    assert (server.card.embeds[0].title, len(server.replies())) == ("#1 · Clear hate", 1)
