"""`parley run` in an empty folder: the main job, and each way that starting fails."""

import asyncio
import json
import signal
import socket

import pytest
from aiohttp import web

from tests.support.rig.deployment import Deployment
from tests.support.rig.fixtures import PRIVATE
from tests.support.rig.loopback import Discord, listening
from tests.support.rig.process import Process, free_port
from tests.support.rig.rest import Fault
from tests.support.rig.world import Server, shown

NEEDS_OPERATOR, MAY_PASS = 78, 1


async def test_an_attack_gets_a_card_and_a_reply_and_calm_talk_gets_nothing(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    post = await discord.say(server, "Bike lanes would help the shops.")
    attack = await discord.say(server, "Only an idiot would think so.", answering=post)
    await site.settle(bot, judged=2)

    (card,), (reply,) = discord.cards(server), discord.replies(server)
    assert discord.cards(server, attack) == [card]
    assert discord.replies(server, attack) == [reply]
    assert reply["content"] in shown(card)
    assert [sent["intents"] for sent in discord.gateway.identified] == [33281]
    assert f"https://discord.com/oauth2/authorize?client_id={discord.application_id}&scope=bot" in bot.output

    status, health = await bot.get("/health")
    assert (status, json.loads(health)) == (200, {"gateway": True, "database": True, "judging": True})
    assert await bot.metric("parley_actions_total", kind="reply", outcome="done") == 1
    _, exposed = await bot.get("/metrics")
    stored = b"".join(path.read_bytes() for path in (site.folder / "data").glob("parley.db*"))
    assert [text for text in (*PRIVATE, str(server.id)) if text in exposed] == []
    assert [text for text in (*PRIVATE, "Bike lanes") if text.encode() in stored] == []


async def test_only_the_first_start_warns_of_an_empty_database_and_a_busy_port_stops_none(site: Deployment) -> None:
    first = await site.start()
    assert await first.stop() == 0
    with socket.create_server(("127.0.0.1", 0)) as taken:
        second = await site.start(PARLEY_METRICS_PORT=str(taken.getsockname()[1]))

    assert "new, empty database" in first.output
    assert "/metrics and /health on 127.0.0.1" in first.output
    assert "new, empty database" not in second.output
    assert "Choose another `metrics_port`" in second.output


@pytest.mark.parametrize(
    ("variables", "cause", "cure"),
    [
        ({"DISCORD_TOKEN": ""}, "DISCORD_TOKEN is not set", "copy the token"),
        ({"DISCORD_TOKEN": "mistyped"}, "rejected DISCORD_TOKEN", "Reset Token"),
        ({"PARLEY_KEY": "mistyped"}, "PARLEY_KEY does not hold a key", "32 bytes"),
        ({"PARLEY_DATABASE_URL": "mysql://parley:mistyped@localhost/parley"}, "`database_url`", "postgresql://"),
    ],
)
async def test_a_bad_secret_gives_one_line_that_does_not_repeat_it(
    site: Deployment, variables: dict[str, str], cause: str, cure: str
) -> None:
    status, output = await site.finish("run", **variables)

    assert (status, len(output.splitlines())) == (NEEDS_OPERATOR, 1)
    assert cause in output and cure in output and "mistyped" not in output


@pytest.mark.parametrize(
    ("code", "variables", "cure"),
    [
        (4014, {}, "switch on Message Content Intent"),
        (4014, {"PARLEY_SHARD_COUNT": "2"}, "switch on Message Content Intent"),
        (4011, {}, "Set shard_count"),
    ],
)
async def test_a_fatal_close_code_is_explained_and_not_retried(
    site: Deployment, discord: Discord, code: int, variables: dict[str, str], cure: str
) -> None:
    discord.gateway.close_code = code
    status, output = await site.finish("run", **variables)

    assert status == NEEDS_OPERATOR
    assert cure in output.splitlines()[-1]
    shards = [str(sent.get("shard")) for sent in discord.gateway.identified]
    assert len(shards) == len(set(shards))


async def test_a_bad_config_file_is_explained(site: Deployment) -> None:
    (site.folder / "config.toml").write_text('loglevel = "info"\n')
    status, output = await site.finish("run")

    assert status == NEEDS_OPERATOR
    assert "config.toml" in output and "Did you mean log_level?" in output


@pytest.mark.parametrize(("variable", "cure"), [("LOOPBACK_URL", "network"), ("PARLEY_ENGINE_URL", "parley serve")])
async def test_a_service_out_of_reach_is_named(site: Deployment, variable: str, cure: str) -> None:
    status, output = await site.finish("run", **{variable: f"http://127.0.0.1:{free_port()}"})

    assert status == MAY_PASS
    assert cure in output.splitlines()[-1]


async def test_an_outage_at_discord_is_named(site: Deployment, discord: Discord) -> None:
    discord.rest.faults.append(Fault("GET", "/users/@me", 503))
    status, output = await site.finish("run")
    assert (status, output) == (MAY_PASS, "parley: Discord answered with status 503. Try again in a few minutes.\n")

    discord.gateway.open = False
    status, output = await site.finish("run")
    assert status == MAY_PASS
    assert "Cannot reach Discord" in output.splitlines()[-1]


async def test_ctrl_c_while_the_models_load_stops_at_once(site: Deployment) -> None:
    site.engine.gates["status"] = asyncio.Event().wait
    bot = await site.spawn("run")
    await bot.says("Loading the models")
    assert await bot.stop(signal.SIGINT) == -signal.SIGINT


async def test_a_failed_download_is_explained(site: Deployment, discord: Discord) -> None:
    async with listening(web.Application()) as empty_hub:
        cache = str(site.folder / "hub")
        hub = {"HF_ENDPOINT": empty_hub, "HF_HUB_CACHE": cache, "HF_HOME": cache, "HF_HUB_OFFLINE": "0"}
        status, output = await site.finish("run", PARLEY_ENGINE_URL="", **hub)

    assert status == MAY_PASS
    assert "Could not download" in output and "then start again" in output
    assert discord.gateway.identified == []


@pytest.mark.parametrize("public", [False, True])
async def test_a_public_bot_gets_a_warning(site: Deployment, discord: Discord, public: bool) -> None:
    discord.public = public
    assert ("switch off Public Bot" in (await site.start()).output) == public
