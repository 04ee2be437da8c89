"""`/privacy`, expiry, and what is kept at rest."""

import json
import logging

import pytest
from sqlalchemy import select

from bot.moderation import retention
from bot.store.tables import Stored
from tests.support.server import Server, buttons, shown


async def stored(server: Server) -> str:
    """Every value in the database, decrypted."""
    async with server.bot.database.sessions() as session:
        return str([(await session.execute(select(table))).all() for table in Stored.metadata.sorted_tables])


async def erase(server: Server, member: object) -> str:
    question = await member.slash(server.general, "privacy erase")
    await server.press("Erase my text", member, question)
    return shown(question)


async def expire(server: Server) -> None:
    await server.run(lambda bot: retention.expire(bot.database, server.guild.id))
    await server.env.advance_time(60)
    await server.run(lambda bot: bot.delivery.resume())


async def test_show_states_the_policy_and_what_is_held(server: Server) -> None:
    server.bot.config = server.bot.config.model_copy(update={"privacy_url": "https://example.org/privacy"})
    await server.command("settings retention", days=7)
    await server.say("idiot")
    text = shown(await server.alice.slash(server.general, "privacy show"))
    for part in ("**7 days**", "**1 incident**", "**1 message**", "https://example.org/privacy"):
        assert part in text


async def test_privacy_works_before_setup(new_server: Server) -> None:
    assert "stores nothing here" in shown(await new_server.alice.slash(new_server.general, "privacy show"))
    assert await erase(new_server, new_server.alice) == "There was nothing to erase."


async def test_an_export_holds_a_member_s_own_words_and_nobody_else_s(server: Server) -> None:
    post = await server.say("Bob's post", server.bob)
    attack = await server.say("Alice's idiot", reply_to=post)
    await server.bob.context_menu(server.general, "Report message", attack)
    await server.press("Confirm")
    hers, his = [
        server.attached(await each.slash(server.general, "privacy export")) for each in (server.alice, server.bob)
    ]
    assert [incident["text"] for incident in json.loads(hers)["incidents"]] == ["Alice's idiot"]
    for secret in ("Bob's post", server.bob.id, server.mod.id):
        assert str(secret) not in hers.decode()
    assert json.loads(his)["posts_that_flagged_messages_answered"] == ["Bob's post"]
    assert json.loads(his)["messages_you_reported"] == [attack.jump_url]
    assert "Alice's idiot" not in his.decode()


async def test_erasing_clears_the_database_and_every_card_and_leaves_a_stub(server: Server) -> None:
    await server.command("settings caps", cards=2)
    post = await server.say("zebra post")
    await server.say("zebra idiot", reply_to=post)
    receipt = await server.press("This was a mistake", server.alice, server.replies()[0])
    await server.alice.submit_modal(await server.press("Add a reason", server.alice, receipt), {"text": "zebra plea"})
    await server.say("Bob's idiot", server.bob, reply_to=post)
    await server.say("zebra clueless")
    assert ["zebra" in shown(card) for card in server.cards] == [True] * 3
    assert "zebra" in await stored(server)

    assert (await erase(server, server.alice)).startswith("Erased your text from 3 incidents.\n-#")
    everything = await stored(server) + str([(shown(card), card.components) for card in server.cards])
    assert "zebra" not in everything
    assert "alice" not in everything
    assert "Erased at its author's request" in shown(server.cards[0])
    assert "Bob's idiot" in shown(server.cards[1])
    assert "Overturn" in buttons(server.cards[0])


async def test_an_unseen_threat_is_erased_only_with_its_verdict(server: Server) -> None:
    threat = await server.say("zebra, I will hurt you")
    await server.alice.edit(threat, "zebra clueless")
    await server.say("giraffe clueless")
    assert "seven days" in shown(await server.alice.slash(server.general, "privacy erase"))
    told = await erase(server, server.alice)
    assert told.startswith("Erased your text from 1 incident.\n1 safety incident must wait")
    assert "I will hurt you" in shown(server.cards[0]) and "asked to erase" in shown(server.cards[0])
    assert "giraffe" not in await stored(server)

    await server.press("Confirm", message=server.cards[0])
    assert "zebra" not in await stored(server) + shown(server.cards[0])


async def test_an_erasure_waits_seven_days_at_most(server: Server) -> None:
    await server.say("zebra, I will hurt you")
    await erase(server, server.alice)
    for days, kept in ((6, True), (1, False)):
        await server.env.advance_time(days * 86400)
        await erase(server, server.alice)  # Asking again does not put the day off.
        await expire(server)
        assert ("zebra" in await stored(server), "zebra" in shown(server.card)) == (kept, kept)
    assert "Erased at its author's request" in shown(server.card)


@pytest.mark.parametrize("text", ["zebra", "zebra idiot"])
async def test_a_report_stays_secret_from_its_subject_until_it_is_confirmed(server: Server, text: str) -> None:
    async def told() -> list[str]:
        export = server.attached(await server.alice.slash(server.general, "privacy export")).decode()
        commands = [await server.alice.slash(server.general, name) for name in ("privacy show", "appeal")]
        return [export, *map(shown, commands)]

    before, nothing_erased = await told(), await erase(server, server.alice)
    await server.command("settings exempt", channel=server.general, on=True)
    await server.bob.context_menu(server.general, "Report message", await server.say(text))
    assert await told() == before
    await server.press("Confirm")
    assert all(now != then for now, then in zip(await told(), before, strict=True))

    await server.press("Reopen")
    assert await erase(server, server.alice) == nothing_erased
    assert "zebra" in shown(server.card)
    await server.press("Dismiss")
    assert "zebra" not in await stored(server)


async def test_cards_in_a_closed_log_hold_up_no_new_one_and_an_erasure_owns_up_to_them(server: Server) -> None:
    for _ in range(4):
        await server.say("zebra clueless")
    old, server.log = server.log, server.private_channel("new-log", server.mods)
    await server.set_up()
    await server.overwrite(old, server.bot_role, view_channel=False)
    for _ in range(2):
        assert "could not yet edit 4 cards" in await erase(server, server.alice)
    await server.bob.send(server.general, "clueless")
    assert len(server.cards) == 1

    await server.overwrite(old, server.bot_role, view_channel=True)
    await expire(server)
    assert not any("zebra" in shown(card) for card in old.history())


async def test_a_large_export_comes_in_parts(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("bot.views.exports.MOST_BYTES", 2000)
    for number in range(3):
        await server.say(f"clueless {number} " + "x" * 300)
    first = await server.alice.slash(server.general, "privacy export")
    assert "/privacy export after:2" in shown(first)
    parts = [first, await server.alice.slash(server.general, "privacy export", after=2)]
    assert [[row["number"] for row in json.loads(server.attached(part))["incidents"]] for part in parts] == [
        [1, 2],
        [3],
    ]


async def test_a_draft_that_is_finished_after_an_erasure_is_dropped(server: Server) -> None:
    gate = server.hold("reply")
    await server.say("idiot")
    await erase(server, server.alice)
    await server.release(gate)
    assert server.replies() == []
    assert "Calm" not in await stored(server)


async def test_a_pin_does_not_bring_erased_text_back(server: Server) -> None:
    message = await server.say("clueless")
    await server.alice.edit(message, "zebra clueless")
    await erase(server, server.alice)
    await server.restart()
    await server.mod.set_pinned(message, True)
    assert "zebra" not in await stored(server)


async def test_text_expires_from_the_database_and_cards_and_the_record_after_a_year(server: Server) -> None:
    await server.command("settings retention", days=2)
    await server.say("zebra idiot")
    await server.say("zebra vermin")
    await server.env.advance_time(2 * 86400)
    await server.say("fresh idiot")
    await expire(server)
    assert ["The text has expired" in shown(card) for card in server.cards] == [True, True, False]
    assert "zebra" not in await stored(server)
    assert len(await server.incidents()) == 3

    await server.env.advance_time(366 * 86400)
    for _ in range(2):  # A record waits until its card has been redacted.
        await expire(server)
        await server.env.advance_time(3 * 86400)
    assert await server.incidents() == []
    assert "fresh" not in shown(server.card)
    assert "no such incident" in shown(await server.press("Confirm"))


async def test_no_text_reaches_the_disk_or_the_log_in_the_clear(
    server: Server, caplog: pytest.LogCaptureFixture
) -> None:
    caplog.set_level(logging.DEBUG, "bot")
    await server.say("zebra idiot", reply_to=await server.say("zebra post", server.bob))
    files = [path for path in server.bot.config.state_dir.rglob("*") if path.is_file()]
    assert "parley.db" in [path.name for path in files]
    for secret in ("zebra", "alice", "Calm ad hominem"):
        assert secret in await stored(server)
        assert secret not in caplog.text
        assert not any(secret.encode() in path.read_bytes() for path in files)
