"""Starts the bot, and turns each way that can fail into a cause and a cure."""

import logging
import os
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager

import aiohttp
import discord

from bot.client import create_client
from bot.config import Config
from bot.errors import StartupError
from bot.jobs import start_jobs
from bot.moderation.access import INVITE_PERMISSIONS
from bot.store.database import Database
from engine import open_engine

PORTAL = "https://discord.com/developers/applications"
NO_TOKEN = (
    f"DISCORD_TOKEN is not set. Create an application at {PORTAL}, copy the token from its Bot page, "
    "and export it as DISCORD_TOKEN. To try Parley without one, run `parley demo`."
)
BAD_TOKEN = f"Discord rejected DISCORD_TOKEN. Open {PORTAL}, choose Bot, then Reset Token, and use the new token."
NO_INTENT = f"Parley may not read messages. Open {PORTAL}, choose Bot, and switch on Message Content Intent."
CLOSE_CODES = {
    4004: BAD_TOKEN,
    4010: "Discord rejected the shard settings. Check shard_count and shard_ids.",
    4011: "This bot is in too many servers for one connection. Set shard_count in config.toml.",
    4014: NO_INTENT,
}

log = logging.getLogger(__name__)


async def run_bot(config: Config) -> None:
    token = os.environ.get("DISCORD_TOKEN", "").strip()
    if not token:
        raise StartupError(NO_TOKEN)
    _configure_logging(config)
    async with AsyncExitStack() as stack:
        database = await Database.open(config)
        stack.push_async_callback(database.close)
        bot = await stack.enter_async_context(create_client(config, database))
        # Logging in comes before the models, so that a wrong token costs no download.
        with _explained():
            await bot.login(token)
        invite = discord.utils.oauth_url(bot.application_id or 0, permissions=INVITE_PERMISSIONS)
        print(f"Invite Parley to a server, then run /setup there:\n{invite}", flush=True)
        log.info("Loading the models")
        bot.engine = await open_engine(config.engine)
        stack.push_async_callback(bot.engine.close)
        stack.push_async_callback(bot.close)
        stack.callback(start_jobs(bot).shutdown, wait=False)
        with _explained():
            await bot.connect()


def _configure_logging(config: Config) -> None:
    # Libraries stay at WARNING: at DEBUG, discord.py and the database drivers log message text.
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for package in ("bot", "engine"):
        logging.getLogger(package).setLevel(config.log_level.upper())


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
    except discord.HTTPException as error:
        raise StartupError(f"Discord answered {error.status} ({error.text}). Try again in a few minutes.") from None
    except (aiohttp.ClientError, OSError, discord.GatewayNotFound) as error:
        raise StartupError(f"Cannot reach Discord ({error}). Check this machine's network and proxy.") from None
