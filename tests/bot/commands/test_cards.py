"""What a card tells beyond its message: the talk around it, the member's record, notes and warnings."""

import json

from bot.moderation import retention
from tests.support.server import Server, buttons, shown


async def exported(server: Server) -> list[dict]:
    return json.loads(server.attached(await server.command("incidents export", format="json")))


async def test_a_card_shows_the_few_messages_before_as_text(server: Server) -> None:
    for text in ("zero", "one", "two", "**three** @everyone"):
        await server.say(text, server.bob)
    await server.say("idiot")
    assert "> **bob:** one\n> **bob:** two\n> **bob:** \\*\\*three" in shown(server.card)
    assert "zero" not in shown(server.card)
    assert b"three" not in b"".join(path.read_bytes() for path in server.bot.config.state_dir.glob("parley.db*"))


async def test_a_card_shows_all_of_a_pile_on_as_it_grows(server: Server) -> None:
    said = ["my drawing", "who asked 1", "hey", "who asked 2", "lunch?", "who asked 3", "stop it", "who asked 4"]
    for text in said:
        await server.say(text, server.alice if "asked" in text else server.bob)
    assert len(server.cards) == 1 and all(text in shown(server.card) for text in said)
    await server.press("Confirm")
    for _ in range(2):
        await server.say("who asked again")
    assert len(server.cards) == 2


async def test_each_author_can_export_and_erase_their_own_lines_and_all_expire(server: Server) -> None:
    await server.say("zebra", server.bob)
    await server.say("yak", server.mod)
    await server.say("idiot")
    assert "yak" not in (mine := server.attached(await server.bob.slash(server.general, "privacy export")).decode())
    assert "zebra" in mine
    assert b"zebra" not in server.attached(await server.alice.slash(server.general, "privacy export"))
    await server.press("Erase my text", server.bob, await server.bob.slash(server.general, "privacy erase"))
    assert "zebra" not in shown(server.card) and (await exported(server))[0]["conversation"] == ["mod: yak"]
    await server.env.advance_time(31 * 86_400)
    await server.run(lambda bot: retention.expire(bot.database, server.guild.id))
    assert "yak" not in shown(server.card) and (await exported(server))[0]["conversation"] == []


async def test_the_talk_is_hidden_with_the_text_and_never_shows_what_is_unfit(server: Server) -> None:
    secret = server.private_channel("secret", server.alice, server.bob)
    await server.say("zebra", server.bob, secret)
    await server.say("idiot", channel=secret)
    assert "zebra" not in shown(server.card) + shown(await server.press("Show text"))
    await server.say("underage", server.bob)
    await server.say("idiot")
    assert "underage" not in shown(server.card)


async def test_a_warning_is_posted_counted_and_taken_back_by_a_dismissal(server: Server) -> None:
    await server.command("settings rules", link="https://example.org/rules")
    await server.say("clueless")
    await server.press("Warn")
    (warning,) = server.replies()
    assert warning.content.startswith(server.alice.mention) and "example.org/rules" in warning.content
    assert "Warn" not in buttons(server.card) and "warned" in shown(await server.alice.slash(server.general, "appeal"))
    await server.mod.submit_modal(await server.press("Note"), {"text": "Said sorry by DM."})
    await server.say("still clueless")
    assert "1 other confirmed incident, 1 warning" in shown(server.card)
    assert "Said sorry by DM." in shown(await server.press("Record"))
    assert b"sorry" not in server.attached(await server.alice.slash(server.general, "privacy export"))
    await server.press("Reopen", message=server.cards[0])
    await server.press("Dismiss", message=server.cards[0])
    assert server.replies() == []


async def test_a_call_for_help_is_held_against_nobody(server: Server) -> None:
    await server.say("I want to end it all")
    assert {"Warn", "Record"}.isdisjoint(buttons(server.card))
    await server.press("Confirm")
    await server.say("idiot")
    assert "0 other confirmed incidents" in shown(server.card)


async def test_an_export_gives_names_and_certainty(server: Server) -> None:
    for text in ("idiot", "clueless", "maybe I will hurt you"):
        await server.say(text)
    await server.press("Confirm")
    rows = await exported(server)
    assert [row["certainty"] for row in rows] == ["clear", "likely", "possible"]
    assert [rows[2][f"{who}_name"] for who in ("author", "channel", "reviewer")] == ["alice", "general", "mod"]


async def test_a_dismissed_text_is_not_answered_again_until_it_is_reopened(server: Server) -> None:
    await server.say(f"{server.bob.mention} You idiot.")
    await server.press("Dismiss")
    await server.say("you  IDIOT", server.bob)
    assert server.replies() == [] and "dismissed the same text" in shown(server.card)
    await server.press("Reopen", message=server.cards[0])
    await server.say("you idiot", server.join("carol"))
    assert len(server.replies()) == 1


async def test_stats_recommend_what_the_verdicts_speak_for(server: Server) -> None:
    assert "verdicts" not in shown(await server.command("incidents stats"))
    for number in range(8):
        await server.say(f"clueless {number}")
        await server.press("Dismiss")
    advice = shown(await server.command("incidents stats"))
    assert f"attacks in {server.general.mention} were dismissed" in advice and "**low**" in advice
