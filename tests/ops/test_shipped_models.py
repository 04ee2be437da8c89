"""The whole product: `parley run` with nothing but a token, and the models that it ships with."""

import pytest

from engine.models.hub import ROBERTA, SMOLLM
from tests.ops.rig.deployment import Deployment
from tests.ops.rig.loopback import Discord
from tests.ops.rig.world import shown

SLOW_MACHINE_SECONDS = 600


@pytest.fixture
def downloaded() -> None:
    """The bot under test can reach only loopback, so its first download happens here."""
    ROBERTA.fetch()
    SMOLLM.fetch()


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
