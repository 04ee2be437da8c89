"""Keeps requests under Discord's global limit, which discord.py heeds only once it has been refused."""

import asyncio
from collections import deque
from typing import Any

import aiohttp

from bot.runtime.config import Config

REQUESTS_PER_SECOND = 45
"""For all of a bot's processes together. Discord allows 50, and blocks an address that earns too many 429s."""
EXEMPT = ("interactions", "webhooks")


def paced(config: Config) -> aiohttp.TraceConfig:
    """A hook that holds each request until this process's share of the limit has room for it."""
    share = max(1, REQUESTS_PER_SECOND * len(config.shards) // (config.shard_count or 1))
    starts: deque[float] = deque(maxlen=share)

    async def wait(_session: Any, _context: Any, request: aiohttp.TraceRequestStartParams) -> None:
        if "api" in request.url.parts and set(EXEMPT).isdisjoint(request.url.parts):
            now = asyncio.get_running_loop().time()
            starts.append(max(now, starts[0] + 1) if len(starts) == share else now)
            await asyncio.sleep(starts[-1] - now)

    hook = aiohttp.TraceConfig()
    hook.on_request_start.append(wait)
    return hook
