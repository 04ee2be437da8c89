"""The engine behind `parley serve`. Every call is free of side effects, so a failed one is simply sent again."""

import asyncio
from collections.abc import Sequence
from typing import Any

import aiohttp

from engine.serving.wire import MESSAGES_PER_CALL, METHODS
from engine.types import (
    EngineError,
    EngineSettings,
    EngineStatus,
    EngineUnavailableError,
    Kind,
    Message,
    Reply,
    ReplyRequest,
    Scores,
    check_lengths,
)

_PAUSES = (0.0, 0.2, 1.0, 3.0)
_TIMEOUT = aiohttp.ClientTimeout(total=90, connect=5)


class RemoteEngine:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._session = aiohttp.ClientSession(timeout=_TIMEOUT)

    async def _call(self, method: str, argument: Any, pauses: Sequence[float] = _PAUSES) -> Any:
        sent, received = METHODS[method]
        for pause in pauses:
            await asyncio.sleep(pause)
            try:
                async with self._session.post(f"{self._url}/{method}", data=sent.dump_json(argument)) as response:
                    if response.status in (400, 413):
                        raise EngineError(await response.text())
                    response.raise_for_status()
                    return received.validate_json(await response.read())
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                cause = type(error).__name__
        raise EngineUnavailableError(
            f"No engine answers at `engine.url` ({cause}). Start `parley serve`, or correct it."
        )

    async def score(self, messages: Sequence[Message]) -> list[Scores]:
        check_lengths(messages)
        scores: list[Scores] = []
        for start in range(0, len(messages), MESSAGES_PER_CALL):
            scores += await self._call("score", list(messages[start : start + MESSAGES_PER_CALL]))
        return scores

    async def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        return tuple(await self._call("explain", (message, kind)))

    async def reply(self, request: ReplyRequest) -> Reply:
        reply: Reply = await self._call("reply", request)
        return reply

    async def status(self) -> EngineStatus:
        try:
            status: EngineStatus = await asyncio.wait_for(self._call("status", None, _PAUSES[:1]), 2)
        except (EngineUnavailableError, TimeoutError):
            faults = ("The served engine does not answer.",)
            return EngineStatus("served", "unreachable", "unreachable", faults=faults, failing=True)
        return status

    async def close(self) -> None:
        await self._session.close()


async def start(settings: EngineSettings) -> RemoteEngine:
    engine = RemoteEngine(settings.url)
    try:
        await engine._call("status", None)
    except EngineError:
        await engine.close()
        raise
    return engine
