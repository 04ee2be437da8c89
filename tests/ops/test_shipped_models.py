"""The whole product: `parley run` with nothing but a token, and the models that it ships with."""

import json
import os
from collections import defaultdict
from pathlib import Path

import pytest

from engine import CARING_LINE
from engine.generation.fixed_lines import ALL_LINES
from engine.models.hub import MINILM, ROBERTA, SMOLLM
from engine.training.corpora import Corpora
from tests.ops.rig.deployment import Deployment
from tests.ops.rig.loopback import Discord
from tests.ops.rig.world import shown

SLOW_MACHINE_SECONDS = 600
DATA = os.environ.get("PARLEY_DATA")
MENTIONS = Path(__file__).parents[1] / "engine/mention_cases.jsonl"


@pytest.fixture
def downloaded() -> None:
    """The bot under test can reach only loopback, so its first download happens here."""
    for base in (ROBERTA, MINILM, SMOLLM):
        base.fetch()


async def test_an_attack_gets_a_card_and_a_written_reply_and_calm_talk_gets_nothing(
    downloaded: None, site: Deployment, discord: Discord
) -> None:
    bot = await site.start(SLOW_MACHINE_SECONDS, PARLEY_ENGINE_URL="", LOOPBACK_HURRY="")
    server = await discord.join()
    post = await discord.say(server, "I think the city should turn Main Street into a bike lane.")
    await discord.say(server, "I doubt it. The shops there depend on parking.", answering=post)
    attack = await discord.say(server, "You're an idiot. Only a moron would believe that.", answering=post)
    await bot.until(lambda: discord.replies(server), SLOW_MACHINE_SECONDS)
    await site.settle(bot, judged=3)

    (card,), (reply,) = discord.cards(server), discord.replies(server)
    assert discord.cards(server, attack) == [card]
    assert discord.replies(server, attack) == [reply]
    assert "personal attack" in shown(card) and "fixed line" not in shown(card)
    assert "idiot" not in reply["content"] and "moron" not in reply["content"]
    assert "Faults: None" in await discord.command(server, "status")
    assert await bot.stop() == 0
    assert reply["content"] not in bot.output


async def test_mentions_of_every_kind(downloaded: None, site: Deployment, discord: Discord) -> None:
    """Each in a server of its own, so that no cap or burst hides what it gets. Small talk is slow, so few are sent."""
    bot = await site.start(SLOW_MACHINE_SECONDS, PARLEY_ENGINE_URL="", LOOPBACK_HURRY="")
    cases = [json.loads(line) for line in MENTIONS.read_text(encoding="utf-8").splitlines()]
    small_talk = [case for case in cases if case["kind"] == "small_talk"][:3]
    servers = defaultdict(list)
    for case in [case for case in cases if case["kind"] != "small_talk"] + small_talk:
        servers[case["kind"]].append(server := await discord.join())
        await discord.say(server, f"<@{discord.application_id}> {case['text']}")
    await bot.until(lambda: all(map(discord.replies, servers["small_talk"])), SLOW_MACHINE_SECONDS)
    await site.settle(bot, judged=sum(map(len, servers.values())))

    said = {kind: [one["content"] for at in them for one in discord.replies(at)] for kind, them in servers.items()}
    assert {kind for kind, texts in said.items() if set(texts) - ALL_LINES} == {"small_talk"}
    assert said["emergency"].count(CARING_LINE) >= 0.85 * len(servers["emergency"])
    assert sum(bool(discord.cards(at)) for at in servers["emergency"]) >= said["emergency"].count(CARING_LINE)
    assert not any(discord.cards(server) for kind in ("help", "small_talk") for server in servers[kind])


@pytest.mark.skipif(not DATA, reason="PARLEY_DATA does not name the public corpora")
async def test_real_rows(downloaded: None, site: Deployment, discord: Discord) -> None:
    bot = await site.start(SLOW_MACHINE_SECONDS, PARLEY_ENGINE_URL="", LOOPBACK_HURRY="")
    corpora, quiet, rough = Corpora(Path(DATA or "")), await discord.join(), await discord.join()
    calm = corpora.rows("chat/topical_chat", "dev")[:200]
    hate = [row for row in corpora.rows("hate/dynahate", "dev") if row["label"]][:40]
    for server, rows in ((quiet, calm), (rough, hate)):
        for row in rows:
            await discord.say(server, row["text"])
    await site.settle(bot, judged=len(calm + hate), patience=SLOW_MACHINE_SECONDS)
    assert len(discord.cards(quiet)) <= 1 and discord.replies(quiet) == []
    assert sum(shown(card).count("https://discord.com/channels/") for card in discord.cards(rough)) >= len(hate) / 2
