"""`/settings` and `/tone`, judged by what then happens to messages."""

import pytest

from bot.commands.tone import PRESETS
from bot.moderation import digest
from bot.rules.states import Hold
from engine import DEFAULT_TONES, TONES, Category, Kind
from tests.support.engine import FIXED_LINE
from tests.support.server import Server, shown


async def flagged(server: Server, *texts: str, **where: object) -> list[str]:
    """Those of the texts that open an incident."""
    ids = [(await server.say(text, **where)).id for text in texts]
    return [incident.text or "" for incident in await server.incidents() if incident.message_id in ids]


async def test_a_change_is_logged_with_its_author_and_survives_a_restart(server: Server) -> None:
    await server.command("settings sensitivity", level="high")
    await server.restart()
    line = f"{server.admin.mention} set the sensitivity of the server to **high**"
    assert line in server.notices[-1].content
    assert line in shown(await server.command("settings history"))
    assert "Sensitivity: **high**" in shown(await server.command("settings show"))


async def test_a_change_that_changes_nothing_is_not_logged(server: Server) -> None:
    assert "nothing changed" in shown(await server.command("settings retention", days=30))
    assert server.notices == []


@pytest.mark.parametrize(("level", "count"), [("low", 1), ("medium", 2), ("high", 3)])
async def test_sensitivity_decides_the_cards_but_never_the_replies(server: Server, level: str, count: int) -> None:
    await server.command("settings sensitivity", level=level)
    texts = ["idiot", "clueless", "sweetie"]
    assert await flagged(server, *texts) == texts[:count]
    assert len(server.replies()) == 1


async def test_a_thread_follows_its_channel_then_the_category_then_the_server(server: Server) -> None:
    category = server.guild.create_category("games")
    channel = server.guild.create_text_channel("chess", category=category)
    thread = server.thread(channel)
    await server.command("settings mode", mode="observe", channel=category)
    await server.say("idiot", channel=thread)
    await server.command("settings mode", mode="suggest", channel=channel)
    await server.say("idiot", channel=thread)
    await server.command("settings reset", channel=channel)
    await server.command("settings reset", channel=category)
    await server.say("idiot", channel=thread)
    assert [incident.hold for incident in await server.incidents()] == [Hold.OBSERVE, Hold.SUGGEST, None]


async def test_a_server_wide_change_names_the_channels_that_it_does_not_reach(server: Server) -> None:
    gone = server.guild.create_text_channel("gone")
    for channel in (server.general, gone):
        await server.command("settings mode", mode="auto", channel=channel)
    server.env.backend.delete_channel(gone.id)
    assert f"own mode: {server.general.mention}." in shown(await server.command("settings mode", mode="observe"))
    assert gone.mention not in shown(await server.command("settings show"))


async def test_a_type_or_a_detector_can_be_switched_off_in_one_channel(server: Server) -> None:
    other = server.guild.create_text_channel("other")
    await server.command("settings detector", name="stupidity", on=False, channel=other)
    assert await flagged(server, "idiot", "clueless", channel=other) == ["clueless"]
    await server.command("settings detector", name="hate", on=False)
    await server.command("settings detector", name="hate", on=True, channel=other)
    assert await flagged(server, "idiot", "vermin") == ["idiot"]
    assert await flagged(server, "vermin", channel=other) == ["vermin"]
    assert f"{other.mention}: calling someone stupid off; hate on" in shown(await server.command("settings show"))


async def test_a_banter_channel_lets_attacks_pass_but_not_hate_or_threats(server: Server) -> None:
    await server.command("settings banter", channel=server.general)
    assert await flagged(server, "idiot", "vermin", "I will hurt you, idiot") == ["vermin", "I will hurt you, idiot"]
    assert (await server.incidents())[-1].category is Category.THREAT
    result = await server.command("settings detector", name="bias", on=True, channel=server.general)
    assert "still switched off" in shown(result)


async def test_exempt_roles_and_channels_are_not_even_scored(server: Server) -> None:
    other = server.guild.create_text_channel("other")
    await server.command("settings exempt", role=server.mods, channel=other)
    await server.say("idiot", server.mod)
    await server.say("idiot", channel=server.thread(other))
    assert server.engine.scored == []
    assert f"Exempt roles: {server.mods.mention}" in shown(await server.command("settings show"))
    await server.command("settings exempt", role=server.mods, channel=other, on=False)
    assert await flagged(server, "idiot", author=server.mod, channel=other) == ["idiot"]


async def test_one_channel_of_an_exempt_category_can_be_checked(server: Server) -> None:
    category = server.guild.create_category("staff")
    left, checked = (server.guild.create_text_channel(name, category=category) for name in ("left", "checked"))
    await server.command("settings exempt", channel=category)
    await server.command("settings exempt", channel=checked, on=False)
    assert await flagged(server, "idiot", channel=left) == []
    assert await flagged(server, "idiot", channel=checked) == ["idiot"]


async def test_exempting_nothing_or_everyone_is_refused(server: Server) -> None:
    assert "Choose a role or a channel" in shown(await server.command("settings exempt"))
    assert "off for everyone" in shown(await server.command("settings exempt", role=server.guild.default_role))
    assert server.notices == []


async def test_an_allowed_phrase_is_ignored_but_does_not_shield_the_rest(server: Server) -> None:
    await server.command("settings allow", phrase="American  Idiot")
    await server.command("settings allow", phrase="(a+)*")
    texts = ("I love AMERICAN\nidiot", "American Idiot, you idiot", "unamerican idiot")
    assert await flagged(server, *texts) == list(texts[1:])
    choices = await server.admin.autocomplete(server.general, "settings disallow", "phrase", "Amer")
    assert [choice["value"] for choice in choices] == ["american idiot"]
    await server.command("settings disallow", phrase="american idiot")
    assert await flagged(server, texts[0]) == [texts[0]]
    assert "not one of" in shown(await server.command("settings disallow", phrase="american idiot"))
    assert "2 to 100 characters" in shown(await server.command("settings allow", phrase="   "))


async def test_the_caps_on_a_channel_and_on_the_server(server: Server) -> None:
    assert "20 replies an hour" in shown(await server.command("settings caps"))
    await server.command("settings caps", channel=1, server=2)
    second, third = (server.guild.create_text_channel(name) for name in ("second", "third"))
    for channel in (server.general, server.thread(server.general), second, third):
        await server.say("idiot", channel=channel)
    assert [incident.hold for incident in await server.incidents()] == [None, Hold.CAPPED, None, Hold.CAPPED]


async def test_the_digest_comes_once_a_week_and_only_when_asked_for(server: Server) -> None:
    async def digests() -> list[str]:
        await server.run(lambda bot: digest.send_if_due(bot.database, server.guild.id))
        return [notice.content for notice in server.notices if "Parley's week" in notice.content]

    await server.say("vermin")
    await server.env.advance_time(8 * 86400)
    await server.say("idiot")
    assert await digests() == []
    await server.command("settings digest", on=True)
    (text,) = await digests()
    assert "1 incident, 1 public reply" in text
    assert "2 waiting for review" in text
    assert await digests() == [text]
    await server.env.advance_time(7 * 86400)
    assert len(await digests()) == 2


async def test_every_tone_can_be_set_and_reaches_the_engine(server: Server) -> None:
    for tone in TONES:
        await server.mod.slash(server.general, "tone set", tone=tone, strength=0.5)
    await server.mod.slash(server.general, "tone set", tone="fear", strength=0.0)
    await server.say("idiot")
    assert server.engine.requests[0].tones == {tone: 0.5 for tone in TONES if tone != "fear"}


async def test_a_channel_can_have_its_own_tone(server: Server) -> None:
    other = server.guild.create_text_channel("other")
    assert "can inflame" in shown(await server.command("tone set", tone="humour", channel=other))
    await server.say("idiot", channel=server.thread(other))
    await server.say("idiot")
    assert [request.tones for request in server.engine.requests] == [{**DEFAULT_TONES, "humour": 1.0}, DEFAULT_TONES]
    assert f"{other.mention}: **polite, detox, humour**" in shown(await server.command("tone show"))


async def test_a_preset_replaces_the_tones_and_none_is_inflammatory(server: Server) -> None:
    assert len(PRESETS) == 3
    for name, tones in PRESETS.items():
        await server.command("tone set", tone="anger")
        await server.command("tone preset", name=name)
        await server.command("tone preview")
        assert server.engine.requests[-1].tones == tones
        assert {"anger", "fear", "humour"}.isdisjoint(tones)


async def test_a_preview_answers_in_kind_and_posts_nothing(server: Server) -> None:
    assert "Calm ad hominem reply 1.\n-# Tone: polite, detox" in shown(await server.command("tone preview"))
    await server.command("tone preview", text="vermin")
    assert server.engine.requests[-1].kind is Kind.HATE
    assert f"{FIXED_LINE}\n-# A fixed line" in shown(await server.command("tone preview", text="I will hurt you"))
    assert (server.replies(), server.cards) == ([], [])
