"""Lets the bot be wired, and log in, before its models have loaded."""

import asyncio
from collections.abc import Sequence

from engine import Engine, EngineStatus, Kind, Message, Reply, ReplyRequest, Scores


class LateEngine:
    """An `Engine` whose calls wait until the real one has arrived."""

    def __init__(self) -> None:
        self._engine: asyncio.Future[Engine] = asyncio.get_running_loop().create_future()

    def arrive(self, engine: Engine) -> None:
        self._engine.set_result(engine)

    async def score(self, messages: Sequence[Message]) -> list[Scores]:
        return await (await asyncio.shield(self._engine)).score(messages)

    async def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        return await (await asyncio.shield(self._engine)).explain(message, kind)

    async def reply(self, request: ReplyRequest) -> Reply:
        return await (await asyncio.shield(self._engine)).reply(request)

    async def status(self) -> EngineStatus:
        if not self._engine.done():
            return EngineStatus(device="loading", detector="loading", generator="loading")
        return await self._engine.result().status()

    async def close(self) -> None:
        if self._engine.done():
            await self._engine.result().close()
