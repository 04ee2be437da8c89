"""Bursts, the card budget, and the buttons on summary cards."""

import pytest

from bot.rules.policy import SUMMARY_SIZE
from bot.rules.states import Hold, Status
from tests.support.server import Server, buttons, options, shown


@pytest.fixture
async def summarised(server: Server) -> Server:
    """A server whose last card summarises incidents 2 to 4: Alice's, Bob's and Alice's again."""
    await server.command("settings caps", cards=1)
    await server.say("clueless", server.admin)
    for author in (server.alice, server.bob, server.alice):
        await server.say("idiot", author)
    return server


async def statuses(server: Server) -> list[Status]:
    return [incident.status for incident in (await server.incidents())[1:]]


async def test_in_a_raid_replies_stop_and_each_incident_is_on_exactly_one_card(server: Server) -> None:
    await server.raid(4 + SUMMARY_SIZE + 2, "idiot " + "_" * 200)
    await server.bob.send(server.general, f"{server.bot.user.mention} what is going on?")
    assert [card.embeds[0].title for card in server.cards[4:]] == [
        "Burst: 15 incidents, 15 to review",
        "Burst: 2 incidents, 2 to review",
    ]
    log = "\n".join(map(shown, server.cards))
    assert {log.count(f"({incident.jump_url})") for incident in await server.incidents()} == {1}
    assert len(server.replies()) == 4

    await server.say("idiot")
    assert len(server.replies()) == 5
    assert "Confirm" in buttons(server.card)


async def test_a_burst_stops_the_replies_that_were_being_written(server: Server) -> None:
    gate = server.hold("reply")
    await server.raid(5)
    await server.release(gate)
    assert server.replies() == []
    assert "0 of 20 replies used" in shown(await server.command("status"))


async def test_past_the_budget_incidents_share_a_card_but_a_threat_gets_its_own(summarised: Server) -> None:
    server = summarised
    assert server.card.embeds[0].title == "Over the hourly card budget: 3 incidents, 3 to review"
    await server.say("I will hurt you")
    await server.env.advance_time(3600)
    await server.say("idiot")
    assert len(server.cards) == 4
    assert [incident.hold for incident in await server.incidents()][-3:] == [Hold.BUDGET, Hold.RISK, None]


async def test_one_member_s_flood_costs_nobody_else_a_card_or_a_reply(server: Server) -> None:
    for _ in range(31):
        await server.say("clueless")
    gate = server.hold("reply")
    await server.bob.send(server.general, "idiot")
    for _ in range(6):
        await server.alice.send(server.general, "clueless")
    await server.release(gate)
    holds = [incident.hold for incident in await server.incidents()]
    assert holds[:31] == [Hold.UNSURE] * 10 + [Hold.BUDGET] * 21
    assert (holds[31], holds[-1], len(server.replies())) == (None, Hold.BURST, 1)


async def test_reports_make_no_burst_and_a_refused_or_repeated_one_is_not_scored(server: Server) -> None:
    calm = [await server.alice.send(server.general, f"hello {number}") for number in range(6)]
    server.engine.scored.clear()
    for message in (calm[0], *calm):
        told = shown(await server.bob.context_menu(server.general, "Report message", message))
    assert "5 messages an hour" in told and len(server.engine.scored) == 5
    await server.alice.send(server.general, "idiot")
    assert len(server.replies()) == 1


async def test_an_emergency_on_a_summary_card_gets_a_notice_that_links_to_it(server: Server) -> None:
    await server.raid(6)
    assert server.notices == []
    await server.raid(3, "I will hurt you")
    for author in (server.alice, server.alice, server.bob):
        await author.send(server.general, "I want to end it all")
    assert ["self-harm" in notice.content for notice in server.notices] == [False, True, True]
    assert all(server.card.jump_url in notice.content for notice in server.notices)


async def test_one_incident_can_be_opened_and_judged_from_a_summary(summarised: Server) -> None:
    server = summarised
    assert [option.description for option in options(server.card)] == ["alice", "bob", "alice"]
    copy = await server.mod.select(server.card, [options(server.card)[1].value])
    await server.press("Dismiss", message=copy)
    assert buttons(copy) == ["Reopen", "Record", "Note"]
    assert "2 to review" in shown(server.card)
    await server.press("Confirm all")
    assert await statuses(server) == [Status.CONFIRMED, Status.DISMISSED, Status.CONFIRMED]


async def test_a_bulk_verdict_shows_who_gave_it_and_can_be_reopened(summarised: Server) -> None:
    server = summarised
    await server.restart()
    await server.press("Dismiss all")
    assert await statuses(server) == [Status.DISMISSED] * 3
    assert f"{server.mod.mention} dismissed it" in shown(server.card)
    assert buttons(server.card) == ["Reopen all"]
    await server.press("Reopen all")
    assert await statuses(server) == [Status.OPEN] * 3


async def test_two_bulk_presses_at_once_act_once(summarised: Server) -> None:
    server = summarised
    results = await server.press_together(("Confirm all", server.mod), ("Dismiss all", server.admin))
    assert len(set(await statuses(server))) == 1
    assert [shown(result) for result in results if result.followups] == ["Nothing on this card is left for that."]


async def test_delete_all_asks_first_and_spares_what_came_later(summarised: Server) -> None:
    server = summarised
    question = await server.press("Delete all")
    late = await server.say("late idiot", server.bob)
    await server.press("Delete 3 messages", message=question)
    assert shown(question) == "Deleted 3 messages."
    assert "Delete all" in buttons(server.card)
    assert [message.content for message in server.general.history(viewer=server.bob)] == ["clueless", late.content]


async def test_time_out_all_skips_those_it_may_not_touch_and_says_so(summarised: Server) -> None:
    server = summarised
    peer = server.join("peer", server.mods)
    await server.say("idiot", peer)
    question = await server.press("Time out all")
    await server.press("1 hour", message=question)
    assert "Timed out 2 members" in shown(question)
    assert f"Skipped {peer.mention}: Your highest role" in shown(question)
    assert [server.timed_out(each) for each in (server.alice, server.bob, peer)] == [True, True, False]


async def test_a_timeout_for_several_incidents_lasts_until_the_last_is_dismissed(summarised: Server) -> None:
    server = summarised
    await server.press("1 hour", message=await server.press("Time out all"))
    for number, still_out in ((2, True), (4, False)):
        copy = await server.mod.slash(server.general, "incidents show", number=number)
        await server.press("Reopen", message=copy)
        await server.press("Dismiss", message=copy)
        assert server.timed_out(server.alice) is still_out


async def test_bulk_sanctions_spare_someone_who_wrote_of_self_harm(server: Server) -> None:
    raiders = await server.raid(5)
    confession = await server.bob.send(server.general, "I want to end it all")
    await server.press("1 hour", message=await server.press("Time out all"))
    await server.press("Delete 1 message", message=await server.press("Delete all"))
    assert (server.timed_out(raiders[-1]), server.timed_out(server.bob)) == (True, False)
    assert confession in server.general.history()
    assert buttons(server.card) == ["Confirm all", "Dismiss all"]
    assert "Skipped #6: It may be a call for help" in shown(await server.press("Dismiss all"))


async def test_a_summary_hides_and_skips_what_a_moderator_cannot_read(summarised: Server) -> None:
    server = summarised
    insider = server.join("insider")
    await server.say("secret idiot", insider, server.private_channel("secret", insider))
    assert "secret" not in shown(server.card)
    assert insider.mention not in shown(await server.press("Time out all"))
    assert "Confirmed 3 incidents.\nSkipped #5: You need the View Channel" in shown(await server.press("Confirm all"))
    assert "Dismissed 0 incidents.\nSkipped #5" in shown(await server.press("Dismiss all"))
    assert (await statuses(server))[-1] is Status.OPEN
