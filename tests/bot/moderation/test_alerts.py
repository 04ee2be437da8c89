"""Who is woken, for what, and how often."""

import pytest

from bot.moderation import digest
from tests.support.server import Server, options, shown

MINUTE = 60


@pytest.fixture
async def night(server: Server) -> Server:
    await server.grant(server.bot_role, mention_everyone=True)
    await server.command("settings alerts", role=server.mods)
    return server


def pings(server: Server, channel=None) -> list[str]:
    messages = server.env.backend.messages[(channel or server.log).id].values()
    return [message.content for message in messages if server.mods.id in message.ping_role_ids]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("I will hurt you", 1),
        ("I want to end it all", 1),
        ("underage", 1),
        ("idiot", 0),
        ("vermin", 0),
        ("send photos", 0),
    ],
)
async def test_only_an_emergency_pings_and_it_points_to_the_one_card(night: Server, text: str, count: int) -> None:
    await night.say(text)
    assert (len(pings(night)), len(night.cards)) == (count, 1)
    assert all(night.card.jump_url in ping and text not in ping for ping in pings(night))


async def test_more_of_the_same_pings_once_but_another_member_in_danger_does_ping(night: Server) -> None:
    for author in (night.alice, night.alice, night.bob):
        await night.say("I want to end it all", author)
    assert len(pings(night)) == 2


async def test_a_pile_on_and_a_raid_ping_once_each(night: Server) -> None:
    for _ in range(5):
        await night.say("who asked")
    await night.raid(20)
    await night.env.advance_time(20 * MINUTE)
    assert ["raid" in ping for ping in pings(night)] == [False, True]


async def test_an_edit_into_a_threat_pings_in_place_of_its_notice(night: Server) -> None:
    await night.alice.edit(await night.say("idiot"), "I will hurt you")
    assert len(pings(night)) == len(night.notices) - 1 == 1


@pytest.mark.parametrize(("button", "count"), [(None, 2), ("Confirm", 1), ("Note", 1)])
async def test_an_untouched_emergency_is_raised_once_more_even_after_a_restart(night: Server, button, count) -> None:
    await night.say("I will hurt you")
    if button and (pressed := await night.press(button)).modal:
        await night.mod.submit_modal(pressed, {"text": "On it."})
    await night.restart()
    for minutes, expected in ((14, 1), (2, count), (60, count)):
        await night.env.advance_time(minutes * MINUTE)
        await night.run(lambda bot: bot.delivery.resume())
        assert len(pings(night)) == expected


async def test_alerts_go_to_their_own_channel_while_it_works(night: Server) -> None:
    alarm = night.private_channel("alarm", night.mods)
    await night.command("settings alerts", channel=alarm)
    await night.say("I will hurt you")
    await night.overwrite(alarm, night.bot_role, view_channel=False)
    await night.say("I will hurt you", night.bob)
    assert (len(pings(night, alarm)), len(pings(night))) == (1, 1)


async def test_an_alert_in_a_public_channel_does_not_say_what_it_is_about(night: Server) -> None:
    assert "Every member can read" in shown(await night.command("settings alerts", channel=night.general))
    await night.say("I want to end it all")
    (ping,) = pings(night, night.general)
    assert "#1" in ping and "self-harm" not in ping


async def test_setup_offers_alerts_and_says_why_a_ping_would_be_lost(new_server: Server) -> None:
    for role in (new_server.bot_role, new_server.guild.default_role):
        await new_server.grant(role, mention_everyone=False)
    offer = await new_server.set_up()
    assert [option.label for option in options(offer)] == ["Mods", "Admins"]
    chosen = await new_server.admin.select(offer.response.message, [str(new_server.mods.id)])
    assert "mentionable" in shown(chosen) and "mentionable" in shown(await new_server.command("status"))
    assert "set alerts" in shown(await new_server.command("settings history"))
    assert "every member" in shown(await new_server.command("settings alerts", role=new_server.guild.default_role))


async def test_a_daily_digest_leads_with_what_needs_a_person(server: Server) -> None:
    await server.command("settings digest", every="day")
    await server.env.advance_time(23 * 3600)
    await server.say("I want to end it all", server.bob)
    for _ in range(3):
        await server.say("idiot")
    await server.press("This was a mistake", server.alice, server.replies()[0])
    await server.env.advance_time(3600)
    await server.run(lambda bot: digest.send_if_due(bot.database, server.guild.id))
    title, *needs = server.notices[-1].content.splitlines()[:4]
    assert title == "**Parley's day**"
    assert [line.partition("](")[0] for line in needs] == [
        "⚠️ **Open emergencies**: [#1",
        "⚠️ **Appeals**: [#2",
        "⚠️ **Repeat cases**: [#4",
    ]
