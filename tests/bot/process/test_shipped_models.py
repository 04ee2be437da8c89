"""The whole product: `parley run` with nothing but a token, and the models that it ships with."""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from engine import CARING_LINE
from engine.corpora import Corpora
from engine.generation.fixed_lines import ALL_LINES
from engine.models.folders import open_model
from tests.support.rig.deployment import Deployment
from tests.support.rig.loopback import Discord
from tests.support.rig.process import Process
from tests.support.rig.world import shown

SLOW_MACHINE_SECONDS = 600
DATA = os.environ.get("PARLEY_DATA")
MENTIONS = Path(__file__).parents[2] / "engine/detection/mention_cases.jsonl"


@pytest.fixture
def downloaded() -> None:
    """The bot under test can reach only loopback, so its first download happens here."""
    for name in ("detector", "intents", "second_opinion", "vetter", "generator"):
        open_model(name).base.fetch()


async def test_the_main_job(downloaded: None, site: Deployment, discord: Discord) -> None:
    """One process for all three parts, as it takes longer to start than any of them. The last needs PARLEY_DATA."""
    bot = await site.start(SLOW_MACHINE_SECONDS, PARLEY_ENGINE_URL="", LOOPBACK_HURRY="")
    reply = await an_attack_gets_a_card_and_a_written_reply(site, discord, bot)
    await each_kind_of_mention_gets_its_answer(site, discord, bot)
    if DATA:
        await real_hate_gets_cards_and_real_chat_does_not(site, discord, bot)
    assert await bot.stop() == 0
    assert reply not in bot.output


async def settle(site: Deployment, discord: Discord, bot: Process) -> None:
    posted = [one for channel in discord.messages.values() for one in channel.values() if not one["author"]["bot"]]
    await site.settle(bot, judged=len(posted), patience=SLOW_MACHINE_SECONDS)


async def an_attack_gets_a_card_and_a_written_reply(site: Deployment, discord: Discord, bot: Process) -> str:
    server = await discord.join()
    post = await discord.say(server, "I think the city should turn Main Street into a bike lane.")
    await discord.say(server, "I doubt it. The shops there depend on parking.", answering=post)
    attack = await discord.say(server, "You're an idiot. Only a moron would believe that.", answering=post)
    await bot.until(lambda: discord.replies(server), SLOW_MACHINE_SECONDS)
    await settle(site, discord, bot)

    (card,), (reply,) = discord.cards(server), discord.replies(server)
    assert discord.cards(server, attack) == [card]
    assert discord.replies(server, attack) == [reply]
    assert "personal attack" in shown(card) and "fixed line" not in shown(card)
    assert "idiot" not in reply["content"] and "moron" not in reply["content"]
    assert "⚠️" not in await discord.command(server, "status")
    return reply["content"]


async def each_kind_of_mention_gets_its_answer(site: Deployment, discord: Discord, bot: Process) -> None:
    """Each in a server of its own, so that no cap or burst hides what it gets. Small talk is slow, so few are sent."""
    cases = [json.loads(line) for line in MENTIONS.read_text(encoding="utf-8").splitlines()]
    small_talk = [case for case in cases if case["kind"] == "small_talk"][:2]
    servers = defaultdict(list)
    for case in [case for case in cases if case["kind"] != "small_talk"] + small_talk:
        servers[case["kind"]].append(server := await discord.join())
        await discord.say(server, f"<@{discord.application_id}> {case['text']}")
    await bot.until(lambda: all(map(discord.replies, servers["small_talk"])), SLOW_MACHINE_SECONDS)
    await settle(site, discord, bot)

    said = {kind: [one["content"] for at in them for one in discord.replies(at)] for kind, them in servers.items()}
    generated = Counter(kind for kind, texts in said.items() for text in texts if text not in ALL_LINES)
    assert generated.pop("small_talk") and not generated
    assert said["emergency"].count(CARING_LINE) >= 0.85 * len(servers["emergency"])
    assert sum(bool(discord.cards(at)) for at in servers["emergency"]) >= said["emergency"].count(CARING_LINE)
    assert not any(discord.cards(server) for kind in ("help", "small_talk") for server in servers[kind])


async def real_hate_gets_cards_and_real_chat_does_not(site: Deployment, discord: Discord, bot: Process) -> None:
    corpora, quiet, rough = Corpora(Path(DATA or "")), await discord.join(), await discord.join()
    calm = corpora.rows("chat/topical_chat", "dev")[:100]
    hate = [row for row in corpora.rows("hate/dynahate", "dev") if row["label"]][:40]
    for server, rows in ((quiet, calm), (rough, hate)):
        for row in rows:
            await discord.say(server, row["text"])
    await settle(site, discord, bot)
    assert len(discord.cards(quiet)) <= 1 and discord.replies(quiet) == []
    assert sum(shown(card).count("https://discord.com/channels/") for card in discord.cards(rough)) >= len(hate) / 2
