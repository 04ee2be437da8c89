"""Words that stand elsewhere than in a member's plain message, and phrases that a server watches for."""

import pytest

from engine import CARING_LINE
from tests.support.server import Server, buttons, shown


async def test_a_watched_phrase_gets_a_card_and_no_reply_until_it_is_unwatched(server: Server) -> None:
    await server.command("settings watch", phrase="Free Nitro")
    await server.say("get fr33 n i t r o")
    assert "watches for “free nitro”" in shown(server.card) and server.replies() == []
    await server.command("settings unwatch", phrase="free nitro")
    await server.say("free nitro")
    assert len(server.cards) == 1


@pytest.mark.parametrize("checked", [False, True])
async def test_a_webhooks_message_can_be_reported_and_is_checked_if_asked(server: Server, checked: bool) -> None:
    if checked:
        await server.command("settings webhooks", checked=True)
    message = await server.guild.create_webhook(server.general, "Bridge").send("clueless", username="irc_dave")
    assert len(server.cards) == checked
    await server.bob.context_menu(server.general, "Report message", message)
    assert len(server.cards) == 1 and "irc\\_dave in" in shown(server.card)
    assert "Delete message" in buttons(server.card) and {"Time out", "Warn"}.isdisjoint(buttons(server.card))


@pytest.mark.parametrize("own_app", [True, False])
async def test_what_a_members_own_app_says_is_theirs(server: Server, own_app: bool) -> None:
    app, user = server.env.create_user("SayBot", bot=True), {"id": str(server.alice.id), "username": "alice"}
    owners = {"1": str(server.alice.id)} if own_app else {"0": str(server.guild.id)}
    used = {"id": "1", "type": 2, "user": user | {"discriminator": "0", "avatar": None}}
    server.env.backend.create_message(
        server.general.id, app.id, "idiot", interaction_metadata=used | {"authorizing_integration_owners": owners}
    )
    await server.env.settle()
    assert [one.author_id for one in await server.incidents()] == [server.alice.id] * own_app
    assert server.replies() == []
    server.env.backend.messages[server.general.id].clear()


async def test_a_threads_name_is_checked_when_it_is_made_or_changed(server: Server) -> None:
    server.thread(server.general, "bob is an idiot")
    calm = server.thread(server.general, "plans")
    await server.env.settle()
    assert len(server.cards) == 1 and "name of their thread" in shown(server.card)
    assert "Delete message" not in buttons(server.card)
    server.env.backend.edit_channel(calm.id, {"name": "they are vermin"})
    await server.env.settle()
    assert [one.author_id for one in await server.incidents()] == [server.alice.id] * 2


async def test_the_start_of_a_text_file_is_checked_and_never_answered(server: Server) -> None:
    await server.say("", attachments=[("picture.png", b"idiot")])
    await server.say("look", attachments=[("message.txt", b"you idiot \xff" + b"la " * 5000)])
    assert len(server.cards) == 1 and "you idiot" in shown(server.card) and server.replies() == []


async def test_without_small_talk_help_and_the_servers_crisis_text_stay(server: Server) -> None:
    await server.command("settings chat", enabled=False)
    await server.command("settings crisis", text="Please call 116 123, @everyone.")
    await server.command("settings rules", link=server.general.mention)
    for text in ("how are you", "what are the rules", "I have the rope"):
        await server.say(f"{server.bot.user.mention} {text}")
    await server.say("idiot", server.bob)
    rules, crisis, counter = (one.content for one in server.replies())
    assert f"/{server.general.id}>" in rules and crisis.startswith("Please call 116 123") and "Calm" in counter
    await server.command("settings crisis")
    await server.say(f"{server.bot.user.mention} I have the rope", server.bob)
    assert server.replies()[-1].content == CARING_LINE
