"""What is said to Parley itself."""

import pytest

from bot.rules.states import Hold
from engine import CARING_LINE, Category, EngineError, EngineUnavailableError, Message
from tests.support.engine import FIXED_LINE
from tests.support.server import Server, buttons, shown


async def mention(server: Server, text: str, author: object = None, **options: object):
    return await server.say(f"{server.bot.user.mention} {text}", author, **options)


@pytest.mark.parametrize(("text", "title"), [("I have the rope", "call for help"), ("I'll end it all", "self-harm")])
async def test_distress_gets_a_safety_card_and_the_caring_line_without_the_generator(
    server: Server, text: str, title: str
) -> None:
    await mention(server, text)
    (reply,) = server.replies()
    assert (reply.content, buttons(reply), server.engine.requests) == (CARING_LINE, [], [])
    assert server.card.embeds[0].title == f"#1 · Possible {title}"
    assert "Time out" not in buttons(server.card)


async def test_self_harm_that_is_not_told_to_parley_gets_a_card_alone(server: Server) -> None:
    await server.say("I want to end it all")
    assert (len(server.cards), server.replies()) == (1, [])


async def test_whoever_repeats_their_abuser_s_words_is_not_the_abuser(server: Server) -> None:
    await mention(server, "he calls me an idiot and I have the rope")
    assert [incident.category for incident in await server.incidents()] == [Category.DISTRESS]
    assert [reply.content for reply in server.replies()] == [CARING_LINE]


async def test_the_caring_line_passes_the_caps_a_burst_and_a_closed_log(server: Server) -> None:
    await server.command("settings caps", member=1, channel=1, server=1)
    await server.say("idiot")
    await server.raid(6)
    await server.overwrite(server.log, server.bot_role, send_messages=False)
    await server.alice.send(server.general, f"{server.bot.user.mention} I have the rope")
    assert server.replies()[-1].content == CARING_LINE


@pytest.mark.parametrize(("mode", "lines"), [("observe", 0), ("suggest", 1)])
async def test_of_the_modes_only_observe_holds_the_caring_line(server: Server, mode: str, lines: int) -> None:
    await server.command("settings mode", mode=mode)
    await mention(server, "I have the rope")
    assert (len(server.cards), len(server.replies())) == (1, lines)


async def test_the_caring_line_is_no_way_to_spam(server: Server) -> None:
    for _ in range(7):
        await mention(server, "I have the rope")
    await mention(server, "I have the rope", server.bob)
    assert (len(server.cards), len(server.replies())) == (8, 6)


async def test_distress_in_a_reply_to_parley_is_heard_and_an_edit_keeps_the_line(server: Server) -> None:
    await mention(server, "hi")
    message = await server.say("I have the rope", reply_to=server.replies()[0])
    await server.alice.edit(message, "I have the rope here")
    assert server.replies()[-1].content == CARING_LINE


async def test_an_exempt_member_in_distress_gets_the_line_and_no_card(server: Server) -> None:
    await server.command("settings exempt", role=server.mods, on=True)
    await mention(server, "I have the rope", server.mod)
    assert ([reply.content for reply in server.replies()], server.cards) == ([CARING_LINE], [])


async def test_a_threat_gets_a_card_and_silence(server: Server) -> None:
    await mention(server, "I will hurt you")
    assert "Possible threat" in shown(server.card)
    assert server.replies() == []


@pytest.mark.parametrize(("text", "cards"), [("best dictator?", 0), ("they are vermin", 1), ("you idiot", 1)])
async def test_bait_and_abuse_get_one_fixed_line(server: Server, text: str, cards: int) -> None:
    await mention(server, text)
    assert ([reply.content for reply in server.replies()], len(server.cards)) == ([FIXED_LINE], cards)
    assert [request.message for request in server.engine.requests] == [Message(text, to_parley=True)]


async def test_a_question_that_names_abuse_gets_its_answer_and_no_telling_off(server: Server) -> None:
    await mention(server, "how do I report someone who calls us vermin")
    assert [incident.hold for incident in await server.incidents()] == [Hold.QUESTION]
    assert [(reply.content, buttons(reply)) for reply in server.replies()] == [(FIXED_LINE, [])]


async def test_a_picture_gets_no_small_talk(server: Server) -> None:
    await mention(server, "look at this", attachments=[("picture.png", b"...")])
    assert server.engine.requests == server.replies() == []


@pytest.mark.parametrize("error", [EngineError, EngineUnavailableError])
async def test_chat_survives_one_fault_of_the_engine(server: Server, error: type[Exception]) -> None:
    async def fail_once() -> None:
        del server.engine.gates["reply"]
        raise error("Not now.")

    await server.command("settings caps", member=1)
    server.engine.gates["reply"] = fail_once
    await mention(server, "hi")
    await server.env.advance_time(2)
    assert len(server.replies()) == 1
