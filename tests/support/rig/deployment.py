"""An operator's folder, with a loopback Discord and a served engine for the processes that run in it."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Executable, func, select

from bot.rules.states import ActionState
from bot.runtime.config import Config
from bot.store.connection import maintenance
from bot.store.tables import Action
from tests.support.rig.loopback import Discord, listening
from tests.support.rig.process import Process, free_port
from tests.support.rig.served_engine import ServedEngine
from tests.support.rig.waiting import PATIENCE_SECONDS
from tests.support.rig.world import TOKEN

ROOT = Path(__file__).parents[3]


def config_for(state_dir: Path, database_url: str) -> Config:
    return Config(state_dir=state_dir, database_url=SecretStr(database_url))


class Deployment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.discord = Discord()
        self.engine = ServedEngine()
        self.processes: list[Process] = []
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("PARLEY_")}
        self.environment |= {"DISCORD_TOKEN": TOKEN, "LOOPBACK_HURRY": "1", "PYTHONPATH": str(ROOT)}
        self.environment["PARLEY_BANTER_SECONDS"] = "0"

    @property
    def config(self) -> Config:
        return config_for(self.folder / "data", self.environment.get("PARLEY_DATABASE_URL", ""))

    async def spawn(self, *arguments: str, **variables: str) -> Process:
        """Start a `parley` command."""
        port = int(variables.get("PARLEY_METRICS_PORT") or free_port())
        own = {"PARLEY_METRICS_PORT": str(port), "LOOPBACK_SKIPPED": str(self.discord.skipped.total_seconds())}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.support.rig.launcher", *arguments),
            cwd=self.folder,
            env=self.environment | own | variables,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        self.processes.append(Process(process, port))
        return self.processes[-1]

    async def start(self, patience: float = PATIENCE_SECONDS, /, **variables: str) -> Process:
        """`parley run`, once it is ready."""
        bot = await self.spawn("run", **variables)
        await bot.says("Ready as", patience)
        return bot

    async def finish(self, *arguments: str, **variables: str) -> tuple[int, str]:
        """Run a command to its end, and give its exit status and output."""
        process = await self.spawn(*arguments, **variables)
        return await process.exit_status(), process.output

    async def query(self, statement: Executable) -> Sequence[Any]:
        async with maintenance(self.config, write=False) as connection:
            return (await connection.execute(statement)).all()

    async def settle(self, bot: Process, judged: int = 0, patience: float = PATIENCE_SECONDS) -> None:
        """Wait until the process has judged that many messages, and no action is left to carry out."""

        async def idle() -> bool:
            return await self.query(select(func.count()).where(Action.state == ActionState.PENDING)) == [(0,)]

        await bot.reaches(judged, "parley_messages_total", outcome="judged")
        await bot.until(idle, patience)


@asynccontextmanager
async def deploy(folder: Path) -> AsyncIterator[Deployment]:
    site = Deployment(folder)
    async with listening(site.discord.application()) as discord_url, listening(site.engine.application()) as engine_url:
        site.environment |= {"LOOPBACK_URL": discord_url, "PARLEY_ENGINE_URL": engine_url}
        try:
            yield site
        finally:
            for process in site.processes:
                await process.kill()
