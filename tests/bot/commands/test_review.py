"""The buttons on one incident's card."""

import pytest
from simcord.enums import ChannelType

from bot.rules.states import Hold, ReplyState, Status
from bot.views.text import plain
from tests.support.engine import FIXED_LINE
from tests.support.server import Server, buttons, shown


@pytest.fixture
async def suggesting(server: Server) -> Server:
    """A server whose last card holds a draft."""
    await server.command("settings mode", mode="suggest")
    await server.say("idiot")
    return server


async def test_a_verdict_shows_who_gave_it_and_can_be_reopened_across_restarts(server: Server) -> None:
    await server.say("idiot")
    await server.restart()
    await server.press("Confirm")
    assert f"{server.mod.mention} confirmed it" in shown(server.card)
    assert len(server.replies()) == 1
    await server.restart()
    await server.press("Reopen", server.admin)
    assert f"{server.admin.mention} reopened it" in shown(server.card)
    await server.press("Dismiss")
    assert (buttons(server.card), server.replies(), len(server.cards)) == (["Reopen", "Record", "Note"], [], 1)


async def test_a_draft_waits_until_it_is_sent(suggesting: Server) -> None:
    server = suggesting
    assert "Draft reply, not sent: > Calm ad hominem reply 1." in shown(server.card)
    assert server.replies() == []
    await server.press("Send reply")
    assert [reply.content for reply in server.replies()] == ["Calm ad hominem reply 1."]
    assert f"{server.mod.mention} sent the reply" in shown(server.card)


async def test_a_redraft_avoids_the_last_draft_and_is_not_sent_unasked(suggesting: Server) -> None:
    server = suggesting
    await server.command("settings mode", mode="auto")
    await server.press("Redraft")
    assert "Calm ad hominem reply 2." in shown(server.card)
    assert "Calm ad hominem reply 1." in server.engine.requests[1].recent
    assert server.replies() == []


async def test_a_moderator_s_own_words_are_sent_as_plain_text(suggesting: Server) -> None:
    server = suggesting
    await server.mod.submit_modal(await server.press("Edit reply"), {"text": "Be *kind*,\n@everyone"})
    assert server.replies() == []
    await server.press("Send reply")
    assert server.replies()[0].content == "Be \\*kind\\*, @\u200beveryone"


async def test_a_public_reply_can_be_edited_retracted_and_sent_again(server: Server) -> None:
    await server.say("idiot")
    await server.mod.submit_modal(await server.press("Edit reply"), {"text": "Be kind."})
    (reply,) = server.replies()
    assert (reply.content, buttons(reply)) == ("Be kind.", ["This was a mistake"])
    await server.press("Retract reply")
    assert server.replies() == []
    await server.press("Send reply")
    assert [reply.content for reply in server.replies()] == ["Be kind."]


async def test_an_edit_is_refused_if_empty_or_if_the_incident_fell_meanwhile(suggesting: Server) -> None:
    server = suggesting
    assert "cannot be empty" in shown(await server.mod.submit_modal(await server.press("Edit reply"), {"text": " "}))
    form = await server.press("Edit reply")
    await server.press("Dismiss", server.admin)
    assert "nothing left to answer" in shown(await server.mod.submit_modal(form, {"text": "Be kind."}))


async def test_a_card_without_a_reply_can_be_given_one(server: Server) -> None:
    await server.say("clueless")
    await server.press("Draft reply")
    assert "Calm ad hominem reply 1." in shown(server.card)
    await server.say("clueless")
    await server.mod.submit_modal(await server.press("Write reply"), {"text": "Easy now."})
    await server.press("Send reply")
    assert [reply.content for reply in server.replies()] == ["Easy now."]


async def test_a_threat_can_be_given_only_the_fixed_line(server: Server) -> None:
    await server.say("I will hurt you")
    await server.press("Draft reply")
    assert f"(a fixed line): > {plain(FIXED_LINE, 99)}" in shown(server.card)


async def test_nobody_speaks_through_parley_where_either_may_not(suggesting: Server) -> None:
    server = suggesting
    await server.overwrite(server.general, server.mods, send_messages=False)
    for label in ("Send reply", "Edit reply", "Redraft"):
        assert "You need the Send Messages permission" in shown(await server.press(label))
    await server.overwrite(server.general, server.bot_role, send_messages=False)
    assert "Parley needs the Send Messages permission" in shown(await server.press("Send reply", server.admin))
    assert server.replies() == []


async def test_deleting_the_message_confirms_the_incident_and_keeps_the_evidence(server: Server) -> None:
    await server.say("you idiot")
    await server.press("Delete message")
    assert server.general.history(viewer=server.bob) == []
    for part in ("confirmed", "you idiot", f"{server.mod.mention} deleted the message"):
        assert part in shown(server.card)


@pytest.mark.parametrize(("role", "who"), [("mods", "You need"), ("bot_role", "Parley needs")])
async def test_deleting_needs_the_permission_in_that_channel(server: Server, role: str, who: str) -> None:
    attack = await server.say("idiot")
    await server.overwrite(server.general, getattr(server, role), manage_messages=False)
    assert f"{who} the Manage Messages permission" in shown(await server.press("Delete message"))
    assert attack in server.general.history()
    assert (await server.incidents())[0].status is Status.OPEN


async def test_a_deletion_that_discord_refuses_is_reported_and_can_be_tried_again(server: Server) -> None:
    attack = await server.say("clueless")
    server.env.inject_error("DELETE", f"/channels/*/messages/{attack.id}", status=403, code=60003)
    assert "could not delete the message" in shown(await server.press("Delete message"))
    await server.press("Delete message")
    assert attack not in server.general.history()


async def test_a_timeout_is_given_once_and_lifted_by_dismissal(server: Server) -> None:
    await server.say("idiot")
    first, second = await server.press("Time out"), await server.press("Time out", server.admin)
    assert buttons(first) == ["10 minutes", "1 hour", "1 day", "1 week"]
    await server.press("1 hour", message=first)
    assert server.timed_out(server.alice)
    assert "is timed out until" in shown(first)
    assert f"{server.mod.mention} timed the author out" in shown(server.card)
    assert "already timed out" in shown(await server.press("1 day", server.admin, second))
    await server.press("Reopen")
    await server.press("Dismiss")
    assert not server.timed_out(server.alice)


async def test_a_timeout_needs_the_permission_to_give_and_to_lift(server: Server) -> None:
    await server.say("idiot")
    offer = await server.press("Time out")
    await server.grant(server.mods, moderate_members=False)
    for result in (await server.press("Time out"), await server.press("1 hour", message=offer)):
        assert "You need the Timeout Members permission" in shown(result)
    assert not server.timed_out(server.alice)
    await server.press("1 hour", server.admin, await server.press("Time out", server.admin))
    await server.press("Reopen")
    assert "would lift a timeout" in shown(await server.press("Dismiss"))
    assert server.timed_out(server.alice)


async def test_a_timeout_respects_rank_and_membership(server: Server) -> None:
    await server.say("idiot", server.join("peer", server.mods))
    assert "Your highest role must be above" in shown(await server.press("Time out"))
    await server.say("idiot", server.admin)
    assert "an administrator" in shown(await server.press("Time out"))
    await server.say("idiot")
    server.guild.remove_member(server.alice)
    assert "has left the server" in shown(await server.press("Time out"))
    await server.grant(server.bot_role, moderate_members=False)
    assert "Parley needs the Timeout Members permission" in shown(await server.press("Time out"))


async def test_dismissal_leaves_alone_a_timeout_that_someone_else_has_since_given(server: Server) -> None:
    await server.say("idiot")
    await server.press("1 hour", message=await server.press("Time out"))
    backend = server.env.backend
    backend.edit_member(server.guild.id, server.alice.id, {"timed_out_until": backend.iso_after(86400)})
    await server.press("Reopen")
    await server.press("Dismiss")
    assert server.timed_out(server.alice)


@pytest.mark.parametrize(
    ("labels", "refusal"),
    [
        (("Confirm", "Dismiss"), "has already"),
        (("Send reply", "Send reply"), "already been sent"),
        (("Delete message", "Delete message"), "already gone"),
    ],
)
async def test_two_moderators_pressing_at_once_act_once(
    suggesting: Server, labels: tuple[str, str], refusal: str
) -> None:
    server = suggesting
    results = await server.press_together(*zip(labels, (server.mod, server.admin), strict=True))
    (refused,) = (result for result in results if result.followups)
    assert refusal in shown(refused)
    assert len(server.card.embeds[0].fields[-1].value.splitlines()) == 1
    assert len(server.replies()) == ("Send reply" in labels)


async def test_three_dismissed_replies_in_a_day_drop_the_channel_to_suggest(server: Server) -> None:
    for number, wait in enumerate((86400, 0, 0, 0)):
        assert server.notices == []
        await server.say(f"idiot {number}")
        await server.press("Dismiss")
        await server.env.advance_time(wait)
    assert f"switched {server.general.mention} to **suggest**" in server.notices[0].content
    await server.say("idiot")
    last = (await server.incidents())[-1]
    assert (last.hold, last.reply_state) == (Hold.SUGGEST, ReplyState.DRAFT)


async def test_text_from_a_private_channel_stays_out_of_a_wider_log(server: Server) -> None:
    secret = server.private_channel("secret", server.alice)
    post = await server.say("the secret plan", server.admin, secret)
    await server.say("secret idiot", channel=secret, reply_to=post)
    receipt = await server.press("This was a mistake", server.alice, secret.last_message)
    await server.alice.submit_modal(await server.press("Add a reason", server.alice, receipt), {"text": "a secret"})
    logged = str([request.json for request in server.env.http_requests if f"/{server.log.id}/" in request.path])
    for private in ("secret", "idiot", "Calm"):
        assert private not in logged
    assert f"{server.mods.mention} can read this log but not that channel" in shown(server.card)

    assert "secret idiot" in shown(await server.press("Show text", server.admin))
    assert "secret" not in shown(await server.press("Show text"))
    assert "secret" not in shown(await server.mod.slash(server.general, "incidents list"))
    assert b"secret" not in server.attached(await server.mod.slash(server.general, "incidents export"))
    for label in ("Uphold", "Overturn", "Edit reply", "Retract reply", "Delete message", "Time out"):
        assert "You need the View Channel" in shown(await server.press(label))


async def test_a_private_channel_that_all_of_the_log_s_readers_share_is_quoted(server: Server) -> None:
    staff = server.private_channel("staff", server.mods)
    await server.say("staff idiot", server.mod, staff)
    assert "staff idiot" in shown(server.card)
    await server.overwrite(server.log, server.bob, view_channel=True)
    await server.say("staff idiot", server.mod, staff)
    assert f"{server.bob.mention} can read this log" in shown(server.card)


async def test_a_private_thread_is_for_those_who_manage_threads(server: Server) -> None:
    await server.say("quiet idiot", channel=server.thread(server.general, type=ChannelType.PRIVATE_THREAD))
    assert "quiet" not in shown(server.card)
    assert "Manage Threads" in shown(await server.press("Confirm"))
    await server.grant(server.mods, manage_threads=True)
    await server.press("Confirm")
    assert "quiet idiot" in shown(server.card)


async def test_an_incident_from_a_deleted_channel_can_still_be_closed(server: Server) -> None:
    channel = server.guild.create_text_channel("temporary")
    await server.say("idiot", channel=channel)
    server.env.backend.delete_channel(channel.id)
    assert "no longer exists" in shown(await server.press("Delete message"))
    await server.press("Dismiss")
    assert (await server.incidents())[0].status is Status.DISMISSED


async def test_the_fullest_card_fits_discord_s_limits(server: Server) -> None:
    post = await server.say("*" * 2000, server.bob)
    texts = ["idiot " + "".join(f"_{number}*" for number in range(start, start + 330)) for start in range(1000, 1006)]
    message = await server.say(texts[0], reply_to=post)
    for text in texts[1:]:
        await server.alice.edit(message, text)
    await server.mod.submit_modal(await server.press("Edit reply"), {"text": "*" * 500})
    receipt = await server.press("This was a mistake", server.alice, server.replies()[0])
    await server.alice.submit_modal(await server.press("Add a reason", server.alice, receipt), {"text": "*" * 500})
    await server.press("1 week", message=await server.press("Time out"))
    assert 5600 < len((await server.press("Show text")).response.embeds[0]) <= 6000
