"""Waiting for a condition, and never for a length of time."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

PATIENCE_SECONDS = 120
"""Only ends a test that would otherwise hang."""


async def until(condition: Callable[[], Any], patience: float = PATIENCE_SECONDS) -> Any:
    """Poll a plain or async condition until it holds, and return its value."""
    async with asyncio.timeout(patience):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.05)
