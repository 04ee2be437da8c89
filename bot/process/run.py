"""Starts and stops the bot, and turns each way that starting can fail into a cause and a cure."""

import asyncio
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

import aiohttp
import discord
from discord.utils import utcnow

from bot.guild.access import INVITE_PERMISSIONS
from bot.process import gaps
from bot.process.client import Parley, create_client
from bot.process.jobs import scheduled_jobs
from bot.process.late_engine import LateEngine
from bot.process.logs import configure_logging
from bot.process.monitor import monitoring
from bot.runtime.config import Config
from bot.runtime.errors import StartupError
from bot.store.connection import DatabaseUnavailableError
from bot.store.database import Database
from bot.store.locks import claim
from bot.store.tables import Meta
from engine import open_engine

PORTAL = "https://discord.com/developers/applications"
NO_TOKEN = (
    f"DISCORD_TOKEN is not set. Create an application at {PORTAL}, copy the token from its Bot page, "
    "and export it as DISCORD_TOKEN. To try Parley without one, run `parley demo`."
)
BAD_TOKEN = f"Discord rejected DISCORD_TOKEN. Open {PORTAL}, choose Bot, then Reset Token, and use the new token."
NO_INTENT = f"Parley may not read messages. Open {PORTAL}, choose Bot, and switch on Message Content Intent."
PUBLIC_BOT = (
    "Anyone can add this bot to their server, and so use this machine. Unless you want that, "
    f"open {PORTAL}, choose Bot, and switch off Public Bot."
)
CLOSE_CODES = {
    4004: BAD_TOKEN,
    4010: "Discord rejected the shard settings. Check shard_count and shard_ids.",
    4011: "This bot is in too many servers for one connection. Set shard_count in config.toml.",
    4014: NO_INTENT,
}
UNREACHABLE = "Cannot reach Discord ({}). Check this machine's network and firewall."

DRAIN_SECONDS = 20
FREE_LOGINS = 250
LOGIN_PAUSE_SECONDS = 300
"""Discord resets a token after 1,000 gateway logins in 24 hours. These two keep a crash loop under 800."""

log = logging.getLogger(__name__)


async def run_bot(config: Config) -> None:
    token = os.environ.get("DISCORD_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise StartupError(BAD_TOKEN if token else NO_TOKEN)
    configure_logging(config)
    # Until Parley listens it has nothing to finish, and asyncio's own handler would wait for a download to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(claim(config, config.shards))
        database = await Database.open(config)
        stack.push_async_callback(database.close)
        never_used = await database.recall("application_id") is None
        engine = LateEngine()
        bot = await stack.enter_async_context(create_client(config, database, engine))
        # Logging in comes before the models, so that a wrong token costs no download.
        with _explained():
            await bot.login(token)
        if never_used:
            log.warning(
                "Starting on a new, empty database (%s). If Parley has run before, stop it and check the folder, "
                "`state_dir` and `database_url`.",
                database.engine.url.database,
            )
        if bot.application and bot.application.bot_public:
            log.warning(PUBLIC_BOT)
        await stack.enter_async_context(monitoring(bot))
        invite = discord.utils.oauth_url(bot.application_id or 0, permissions=INVITE_PERMISSIONS)
        print(f"Invite Parley to a server, then run /setup there:\n{invite}", flush=True)
        log.info("Loading the models")
        engine.arrive(await open_engine(config.engine))
        stack.push_async_callback(engine.close)
        await _slow_a_crash_loop(bot)
        await _serve(bot)


async def _serve(bot: Parley) -> None:
    """Listen until Discord refuses, or until a signal asks Parley to finish what it has begun and stop."""
    gateway, stop = asyncio.create_task(_listen(bot)), asyncio.create_task(_signalled())
    try:
        with scheduled_jobs(bot):
            await asyncio.wait([gateway, stop], return_when=asyncio.FIRST_COMPLETED)
            await (gateway if gateway.done() else _drain(bot))
    finally:
        stop.cancel()
        await bot.close()
        gateway.cancel()  # It may be asleep between two attempts to reconnect.
    log.info("Stopped")


async def _listen(bot: Parley) -> None:
    with _explained():
        try:
            await bot.connect()
        except AttributeError:
            if bot.session_starts:
                raise
            # After a first connection fails, discord.py tries to resume the one that it never had.
            raise ConnectionError("no answer from the gateway") from None


async def _signalled() -> None:
    loop, received = asyncio.get_running_loop(), asyncio.Event()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one stops Parley at once, which loses nothing stored.
        loop.call_soon_threadsafe(received.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    await received.wait()


async def _drain(bot: Parley) -> None:
    log.info("Stopping: finishing the work in hand, for at most %d seconds", DRAIN_SECONDS)
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_SECONDS):
            with suppress(DatabaseUnavailableError):
                await gaps.note_presence(bot)
            bot.online.clear()  # From here on no message is checked.
            await bot.catch_up.close()
            await bot.intake.drain()
            await bot.delivery.drain()
    await bot.intake.close()
    await bot.delivery.close()
    with suppress(DatabaseUnavailableError):
        await bot.intake.cursors.save(bot.database)
        await bot.intake.report_missed()


async def _slow_a_crash_loop(bot: Parley) -> None:
    today = str(utcnow().date())
    day, _, count = (await bot.database.recall("logins") or "").partition(" ")
    logins = len(bot.config.shards) + (int(count) if day == today else 0)
    async with bot.database.write(0) as records:
        await records.session.merge(Meta(name="logins", value=f"{today} {logins}"))
    if logins > FREE_LOGINS:
        pause = LOGIN_PAUSE_SECONDS * (bot.config.shard_count or 1)
        log.warning("Parley has connected %d times today. Waiting %d seconds, to protect its token.", logins, pause)
        await asyncio.sleep(pause)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise StartupError(BAD_TOKEN) from None
    except discord.PrivilegedIntentsRequired:
        raise StartupError(NO_INTENT) from None
    except discord.ConnectionClosed as error:
        unknown = f"Discord closed the connection with code {error.code}. Upgrade Parley and try again."
        raise StartupError(CLOSE_CODES.get(error.code, unknown)) from None
    except (discord.HTTPException, discord.RateLimited) as error:
        status = getattr(error, "status", 429)
        raise ConnectionError(f"Discord answered with status {status}. Try again in a few minutes.") from None
    except (aiohttp.ClientError, OSError, discord.GatewayNotFound) as error:
        raise ConnectionError(UNREACHABLE.format(str(error) or type(error).__name__)) from None
