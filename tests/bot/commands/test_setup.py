"""`/setup`, `/status`, `/help`, `/pause` and `/resume`."""

import pytest

from bot.rules.states import Hold
from engine import EngineError
from tests.support.server import Server, buttons, shown


async def test_setup_names_the_mode_and_offers_the_others(new_server: Server) -> None:
    overview = await new_server.set_up()
    assert "The mode is **auto**" in shown(overview)
    assert "⚠️" not in shown(overview)
    assert buttons(overview) == ["Switch to observe", "Switch to suggest"]

    await new_server.press("Switch to observe", new_server.admin, overview)
    assert buttons(overview) == ["Switch to suggest", "Switch to auto"]
    assert f"{new_server.admin.mention} set the mode of the server to **observe**" in new_server.notices[-1].content
    await new_server.say("idiot")
    assert (len(new_server.cards), new_server.replies()) == (1, [])


async def test_setup_has_one_option(new_server: Server) -> None:
    command = new_server.env.backend.find_command("setup", None)
    assert [(option["name"], option["required"]) for option in command["options"]] == [("log_channel", True)]


async def test_setup_refuses_a_log_it_cannot_use_and_names_all_that_is_missing(new_server: Server) -> None:
    await new_server.overwrite(new_server.log, new_server.bot_role, view_channel=True, embed_links=False)
    await new_server.grant(new_server.bot_role, moderate_members=False)
    text = shown(await new_server.set_up())
    assert f"**Embed Links** in {new_server.log.mention}" in text
    assert "**Timeout Members**" in text
    assert new_server.bot.database.settings(new_server.guild.id) is None


async def test_setup_names_what_each_channel_denies(new_server: Server) -> None:
    guild, everyone = new_server.guild, new_server.guild.default_role
    unseen, muted, rules = (guild.create_text_channel(name) for name in ("unseen", "muted", "rules"))
    await new_server.overwrite(unseen, new_server.bot_role, view_channel=False)
    await new_server.overwrite(muted, new_server.bot_role, send_messages=False)
    await new_server.overwrite(rules, everyone, send_messages=False)
    text = shown(await new_server.set_up())
    assert f"**View Channel** in {unseen.mention}, so nothing is checked" in text
    assert f"**Send Messages** in {muted.mention}, so it cannot reply" in text
    assert rules.mention not in text


async def test_setup_warns_when_members_can_read_the_log(new_server: Server) -> None:
    assert "Every member can read" in shown(await new_server.command("setup", log_channel=new_server.general))
    regulars = new_server.guild.create_role("Regulars")
    log = new_server.private_channel("wide", regulars, new_server.mods)
    assert f"Members with {regulars.mention} can read" in shown(await new_server.command("setup", log_channel=log))


async def test_setup_says_which_cards_will_hide_their_text(new_server: Server) -> None:
    admins_only = new_server.private_channel("admins")
    assert f"Cards from {admins_only.mention} will keep their text behind a button" in shown(await new_server.set_up())


async def test_moving_the_log_keeps_the_settings_and_the_old_cards_work(server: Server) -> None:
    await server.command("settings mode", mode="suggest")
    await server.say("idiot")
    new_log = server.private_channel("new-log", server.mods)
    assert "The mode is **suggest**" in shown(await server.command("setup", log_channel=new_log))
    await server.say("vermin")
    await server.press("Confirm")
    assert server.card.embeds[0].title == "#1 · Clear personal attack · confirmed"
    assert "#2 · Clear hate" in shown(new_log.last_message)


async def test_status_shows_the_mode_the_models_and_the_queue(server: Server) -> None:
    await server.say("idiot")
    await server.command("settings mode", mode="observe", channel=server.general)
    text = shown(await server.command("status"))
    for part in ("**auto**", f"own mode: {server.general.mention}", "1 to review", "1 of 20 replies", "Faults: None."):
        assert part in text
    for part in ("Detector: keywords", "Generator: counter", "Device: cpu", "0 messages to judge"):
        assert part in text


async def test_status_shows_faults_even_when_the_models_are_away(server: Server) -> None:
    server.engine.errors["status"] = EngineError("The engine is not answering.")
    server.env.backend.delete_channel(server.log.id)
    text = shown(await server.command("status"))
    assert "The engine is not answering." in text
    assert "The log channel no longer exists" in text


async def test_help_says_what_is_not_checked_and_fits_its_reader(server: Server) -> None:
    for_member = shown(await server.alice.slash(server.general, "help"))
    for part in ("images", "speech", "other languages", "</appeal:"):
        assert part in for_member
    assert "incidents" not in for_member
    assert "</incidents queue:" in shown(await server.mod.slash(server.general, "help"))


async def test_help_before_setup_says_how_to_start(new_server: Server) -> None:
    assert shown(await new_server.command("help")).startswith("**Parley is not set up here yet.")


async def test_a_pause_silences_replies_and_chat_until_resumed_and_survives_a_restart(server: Server) -> None:
    await server.mod.slash(server.general, "pause")
    await server.restart()
    await server.env.advance_time(30 * 86400)
    await server.say("idiot")
    await server.say(f"{server.bot.user.mention} hi")
    assert (len(server.cards), server.replies()) == (1, [])
    assert "**Replies are paused** until `/resume`" in shown(await server.command("status"))
    await server.mod.slash(server.general, "resume")
    await server.say("idiot")
    assert len(server.replies()) == 1


async def test_a_timed_pause_ends_by_itself(server: Server) -> None:
    await server.command("pause", duration=15)
    await server.say("idiot")
    await server.env.advance_time(15 * 60)
    await server.say("idiot")
    assert [incident.hold for incident in await server.incidents()] == [Hold.PAUSED, None]
    assert "not paused" in shown(await server.command("resume"))


@pytest.mark.parametrize("name", ["status", "pause", "tone show", "settings show", "incidents list", "appeal"])
async def test_before_setup_commands_say_what_to_do(new_server: Server, name: str) -> None:
    assert "can run `/setup`" in shown(await new_server.command(name))
