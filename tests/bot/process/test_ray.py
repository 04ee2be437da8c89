"""The bot against `parley serve` on a real local Ray, with small random models that flag every message."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator
from dataclasses import asdict
from pathlib import Path

import psutil
import pytest

from engine.bench.synthetic import Shape, write_random_models
from engine.detection.calibration import Calibration, Scale
from engine.models.folders import open_model, write_manifest
from tests.support.rig.deployment import Deployment
from tests.support.rig.loopback import Discord
from tests.support.rig.process import Process, free_port

pytest.importorskip("ray.serve", reason="this needs the `ray` extra")

STAY_ON_LOOPBACK = """
import sys

def refuse(event, arguments):
    address = arguments[1] if event == "socket.connect" else arguments if event == "socket.getaddrinfo" else None
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost", None):
        with open(__file__ + ".refused", "a") as file:
            print(address, sys.argv[:1], file=file)
        raise ConnectionRefusedError(address[0])

sys.addaudithook(refuse)
"""


@pytest.fixture
async def served(tmp_path: Path) -> AsyncIterator[Process]:
    weights = write_random_models(tmp_path, Shape(600, 64, 2, 128, 2), Shape(600, 64, 2, 128, 4, 2))
    always, never = (Scale(1.0, 0.0, dict.fromkeys(("low", "medium", "high"), logit)) for logit in (-99.0, 99.0))
    thresholds = asdict(Calibration(never, always, {"hate": -99.0}))
    write_manifest(weights / "detector", open_model("detector", weights).manifest | {"thresholds": thresholds})
    (tmp_path / "sitecustomize.py").write_text(STAY_ON_LOOPBACK)
    port = free_port()
    process = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("parley"), "serve", "--port", str(port), "--replicas", "2"),
        cwd=tmp_path,
        env=os.environ | {"PARLEY_ENGINE_WEIGHTS": str(weights), "PYTHONPATH": str(tmp_path)},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    served = Process(process, port)
    try:
        await served.says("Serving.", 300)
        yield served
    finally:
        assert await served.stop() == 0
    assert "member says" not in served.output
    refused = tmp_path / "sitecustomize.py.refused"
    assert not refused.exists(), refused.read_text()


def replicas(served: Process) -> list:
    children = psutil.Process(served.pid).children(recursive=True)
    return [child for child in children if child.is_running() and "ServeReplica" in child.name() + str(child.cmdline())]


async def test_killing_a_replica_loses_no_incident(served: Process, site: Deployment, discord: Discord) -> None:
    bot = await site.start(PARLEY_ENGINE_URL=f"http://127.0.0.1:{served.port}")
    servers = [await discord.join() for _ in range(8)]
    sockets = [one for child in psutil.Process(served.pid).children(recursive=True) for one in child.net_connections()]
    assert {one.laddr.ip.removeprefix("::ffff:") for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
    victim, _ = replicas(served)
    victim.send_signal(signal.SIGSTOP)  # so that it dies with calls in hand
    said = [(server, await discord.say(server, f"A member says {turn}.")) for turn in range(2) for server in servers]
    await bot.reaches(1, "parley_messages_waiting")
    victim.kill()
    await site.settle(bot, judged=len(said))

    assert [len(discord.cards(server, message)) for server, message in said] == [1] * len(said)
    assert max(len(discord.replies(server, message)) for server, message in said) == 1
    assert await bot.metric("parley_messages_total", outcome="failed") == 0
