"""Logging that cannot repeat what a member wrote."""

import logging
import traceback
from asyncio import CancelledError
from typing import Any

from bot.runtime.config import Config

LONGEST_CHAIN = 5


class Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """Where each error in a chain arose, and its type. Its message is left out, as it may quote its input."""
        parts: list[str] = []
        error: BaseException | None = ei[1]
        while error is not None and len(parts) < LONGEST_CHAIN:
            parts.insert(0, "".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__)
            error = error.__cause__ or error.__context__
        return "Traceback (most recent call last):\n" + "\nwhich led to:\n".join(parts)


def configure_logging(config: Config) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    handler.addFilter(_shorten_reconnects)
    # Libraries stay at WARNING: at DEBUG, discord.py and the database drivers log message text.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)  # It warns whenever a job outlasts its interval.
    logging.getLogger("apscheduler.executors.default").addFilter(_is_no_shutdown)
    for package in ("bot", "engine"):
        logging.getLogger(package).setLevel(config.log_level.upper())


def _shorten_reconnects(record: logging.LogRecord) -> bool:
    """A lost connection is no bug, so it gets one line and no traceback."""
    if record.exc_info and str(record.msg).startswith(("Attempting a reconnect", "Failed to connect")):
        record.msg, record.exc_info = f"{record.msg} ({type(record.exc_info[1]).__name__})", None
    return True


def _is_no_shutdown(record: logging.LogRecord) -> bool:
    """The scheduler logs each job that a shutdown cancels as a fault, even one that had not begun."""
    return not (record.exc_info and isinstance(record.exc_info[1], CancelledError))
