"""Runs the `parley` command against the Discord at LOOPBACK_URL, and lets it connect to nothing but loopback.

LOOPBACK_SKIPPED puts its clock ahead by that many seconds. LOOPBACK_HURRY shortens the waits that prove nothing.
"""

import asyncio
import os
import sys
from datetime import UTC, datetime, timedelta
from typing import Any

import discord
import yarl


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    address = arguments[1] if event == "socket.connect" else arguments if event == "socket.getaddrinfo" else None
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost", None):
        raise ConnectionRefusedError(f"{address[0]} is not loopback")


def hurry() -> None:
    import bot.process.jobs

    start = discord.Client.__init__
    discord.Client.__init__ = lambda self, **options: start(self, guild_ready_timeout=0.05, **options)  # type: ignore
    discord.Client.before_identify_hook = lambda *_, **__: asyncio.sleep(0)  # type: ignore
    bot.process.jobs.SECOND = timedelta(seconds=0.05)


def launch() -> None:
    sys.addaudithook(stay_on_loopback)
    url, skipped = yarl.URL(os.environ["LOOPBACK_URL"]), timedelta(seconds=float(os.environ["LOOPBACK_SKIPPED"]))
    discord.http.Route.BASE = f"{url}/api/v10"
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = url.with_scheme("ws")
    discord.utils.utcnow = lambda: datetime.now(UTC) + skipped  # Before the bot imports it.
    if os.environ.get("LOOPBACK_HURRY"):
        hurry()
    from bot.cli import main

    main()


if __name__ == "__main__":
    launch()
