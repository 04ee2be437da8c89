"""`/appeal` and "This was a mistake"."""

import pytest
import simcord

from bot.rules.states import Appeal, Status
from tests.support.server import Server, answer, buttons, options, shown


async def own_list(server: Server) -> simcord.InteractionResult:
    return await server.alice.slash(server.general, "appeal")


async def appeal(server: Server, reason: str = "") -> simcord.InteractionResult:
    listing = await own_list(server)
    form = await server.alice.select(answer(listing), [options(listing)[0].value])
    return await server.alice.submit_modal(form, {"text": reason})


async def test_appeal_offers_only_the_member_s_own_incidents(server: Server) -> None:
    await server.say("Bob's idiot", server.bob)
    assert "nothing to appeal" in shown(await own_list(server))
    await server.say("first idiot")
    await server.press("Dismiss")
    await server.say("second idiot")
    listing = await own_list(server)
    assert [option.label for option in options(listing)] == ["#3 second idiot"]
    assert "dismissed as a mistake" in shown(listing)
    assert "Bob" not in shown(listing)


async def test_overturning_retracts_the_reply_and_lifts_the_timeout(server: Server) -> None:
    await server.say("idiot")
    assert "with the moderators" in shown(await appeal(server, "We are *friends*"))
    assert r"Appeal: > We are \*friends\*" in shown(server.card)
    await server.press("1 day", message=await server.press("Time out"))

    await server.press("Overturn", message=await server.press("Review", message=server.notices[-1]))
    assert (server.replies(), server.timed_out(server.alice)) == ([], False)
    assert f"{server.mod.mention} overturned it on appeal" in shown(server.card)
    assert f"{server.mod.mention} lifted the timeout" in shown(server.card)
    assert "overturned on your appeal" in shown(await own_list(server))


async def test_a_confirmed_incident_can_be_appealed_once(server: Server) -> None:
    await server.say("idiot")
    await server.press("Confirm")
    await appeal(server)
    assert "appealed" in shown(await server.command("incidents queue"))
    await server.press("Uphold")
    listing = await own_list(server)
    assert "appeal declined" in shown(listing)
    assert options(listing) == []
    assert "the decision stands" in shown(await server.press("This was a mistake", server.alice, server.replies()[0]))
    await server.press("Reopen")
    assert "Overturn" in buttons(server.card)


async def test_the_author_s_press_is_an_appeal_to_which_a_reason_can_be_added(server: Server) -> None:
    await server.say("idiot")
    await server.restart()
    receipt = await server.press("This was a mistake", server.alice, server.replies()[0])
    await server.press("This was a mistake", server.alice, server.replies()[0])
    await server.alice.submit_modal(await server.press("Add a reason", server.alice, receipt), {"text": "A quote"})
    assert "Appeal: > A quote" in shown(server.card)
    assert (len(server.notices), len(server.replies())) == (1, 1)


async def test_a_moderator_s_press_dismisses_unless_the_case_is_their_own(server: Server) -> None:
    await server.say("idiot", server.mod)
    (reply,) = server.replies()
    await server.press("This was a mistake", server.mod, reply)
    assert [(each.status, each.appeal) for each in await server.incidents()] == [(Status.OPEN, Appeal.OPEN)]
    assert "You dismissed incident #1" in shown(await server.press("This was a mistake", server.admin, reply))
    assert server.replies() == []


async def test_nobody_appeals_for_someone_else(server: Server) -> None:
    await server.say("idiot")
    (incident,) = await server.incidents()
    assert "Only the author" in shown(await server.press("This was a mistake", server.bob, server.replies()[0]))
    form = await server.press_stray(server.bob, "appeal", incident.id)
    assert "Only the author" in shown(await server.bob.submit_modal(form, {"text": "Let her off"}))
    assert (await server.incidents())[0].appeal is None


async def test_a_report_is_not_disclosed_until_a_moderator_confirms_it(server: Server) -> None:
    await server.bob.context_menu(server.general, "Report message", await server.say("something sly"))
    assert "nothing to appeal" in shown(await own_list(server))
    await server.press("Confirm")
    listing = await own_list(server)
    assert len(options(listing)) == 1
    assert str(server.bob.id) not in shown(listing)


async def test_an_edit_that_reopens_an_overturned_incident_can_be_appealed_afresh(server: Server) -> None:
    message = await server.say("clueless")
    await appeal(server)
    await server.press("Overturn")
    await server.alice.edit(message, "vermin")
    listing = await own_list(server)
    assert "not reviewed yet" in shown(listing)
    assert len(options(listing)) == 1


@pytest.mark.parametrize("asks", [True, False])
async def test_a_member_can_appeal_in_private_and_is_told_the_outcome_only_if_they_ask(server: Server, asks) -> None:
    await server.say("idiot")
    await server.say("vermin", server.bob)
    user = server.alice.user
    listed = await user.slash("appeal")
    assert "Test server" in shown(listed) and "vermin" not in shown(listed)
    form = await user.select(answer(listed), [options(listed)[0].value])
    lodged = await user.submit_modal(form, {"text": "It was a quote."})
    if asks:
        await user.click(answer(lodged), label="Tell me the outcome by direct message")
    await server.press("Overturn", message=server.cards[0])
    told = [one.content for one in user.dm_channel.history() if not one.flags.ephemeral]
    assert told == ["Your appeal of #1 in **Test server** was accepted: it was a mistake."] * asks
