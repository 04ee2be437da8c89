"""Channels and members that Discord shows only in part, and who may judge what."""

import discord

from bot.guild.access import INVITE_PERMISSIONS
from tests.support.server import HIDDEN, Server, shown


async def test_a_moderator_cannot_judge_their_own_incident(server: Server) -> None:
    await server.say("idiot", server.mod)
    for label in ("Dismiss", "Confirm", "Retract reply"):
        assert "another moderator" in shown(await server.press(label))
    assert "Nothing is waiting for your review" in shown(await server.mod.slash(server.general, "incidents queue"))
    await server.press("Dismiss", server.admin)
    assert "dismissed" in server.card.embeds[0].title


async def test_setup_names_a_channel_that_is_hidden_from_parley(new_server: Server) -> None:
    server = new_server
    managers = server.guild.create_role("Managers", permissions=discord.Permissions(manage_guild=True))
    manager = server.join("manager", managers, server.mods)
    hidden = server.guild.create_text_channel("___hidden___", overwrites={server.guild.default_role: HIDDEN})
    told = shown(await manager.slash(server.general, "setup", log_channel=server.log))
    assert f"lacks **View Channel** in {hidden.mention}" in told


async def test_an_incident_can_be_closed_after_its_channel_is_hidden_from_parley(server: Server) -> None:
    channel = server.guild.create_text_channel("other")
    await server.say("zebra clueless", channel=channel)
    await server.overwrite(channel, server.guild.default_role, view_channel=False)
    copy = await server.mod.slash(server.general, "incidents queue")
    assert "1 to review" in shown(copy) and "zebra" not in shown(copy)
    await server.press("Confirm")
    assert "confirmed" in server.card.embeds[0].title


async def test_a_locked_voice_room_is_not_quoted_to_those_who_cannot_connect(server: Server) -> None:
    room = server.guild.create_voice_channel("room")
    await server.overwrite(room, server.guild.default_role, connect=False)
    for target in (server.alice, server.bot_role):
        await server.overwrite(room, target, connect=True)
    await server.say("zebra clueless", channel=room)
    assert "zebra" not in shown(server.card) + shown(await server.press("Show text"))
    assert "Connect permission" in shown(await server.press("Confirm"))
    await server.overwrite(room, server.mods, connect=True)
    assert "zebra" in shown(await server.press("Show text"))


async def test_the_invite_covers_private_threads_and_their_lack_is_told(server: Server) -> None:
    assert INVITE_PERMISSIONS.manage_threads and INVITE_PERMISSIONS.connect
    for granted in (True, False):
        await server.grant(server.bot_role, manage_threads=granted)
        for told in (await server.set_up(), await server.command("status")):
            assert ("private threads" not in shown(told)) == granted


async def test_an_exempt_role_counts_on_a_message_that_comes_without_its_member(server: Server) -> None:
    role = server.guild.create_role("Trusted")
    await server.command("settings exempt", role=role, on=True)
    message = await server.say("idiot", server.join("trusted", role))
    fetched = []

    async def fetch_and_judge(bot) -> None:
        fetched.append(await bot.get_channel(server.general.id).fetch_message(message.id))
        await bot.on_message(fetched[0])

    await server.run(fetch_and_judge)
    assert not isinstance(fetched[0].author, discord.Member)
    assert server.cards == []
    assert "the author is exempt" in shown(await server.mod.context_menu(server.general, "Check message", message))
