"""`parley demo`: the real bot and models in a simulated server, in the terminal."""

import io
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import simcord
from rich.console import Console

from bot.demo.stage import HELP, Stage
from bot.process.client import create_client
from bot.runtime.config import Config
from bot.store.database import Database
from engine import Engine, open_engine

SCENE = (
    "sam: I think the city should turn Main Street into a bike lane.",
    "alex: ^ I doubt it. The shops there depend on parking.",
    "sam: ^ Other towns tried it, and their shops did fine.",
    "alex: ^ You're an idiot. Only a moron would believe that.",
    "kim: Blame the immigrants. They are vermin and they ruin every town they move to.",
)
PATIENCE_SECONDS = 600


async def run_demo(config: Config) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal's encoding has the cards' symbols.
    console = Console(highlight=False)
    Console(stderr=True).print("Loading the models. The first run downloads them.", style="dim")
    engine = await open_engine(config.engine)
    # asyncio's own handler would leave Ctrl-C waiting until a line has been typed.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        await play(engine, console, _typed_lines(console))
    finally:
        await engine.close()


async def play(engine: Engine, console: Console, lines: Iterable[str]) -> None:
    """Play the opening scene, then act out `lines`. Nothing outlives the call."""
    with TemporaryDirectory(prefix="parley-demo-") as folder:
        # Built without validation, so that no PARLEY_* variable can point the demo at a real database.
        config = Config.model_construct(state_dir=Path(folder))
        bot = create_client(config, await Database.open(config), engine)
        try:
            async with simcord.run(bot, check_errors=False, settle_timeout=PATIENCE_SECONDS) as env:
                stage = Stage(env, console, Path(folder))
                await stage.prepare()
                console.print("A simulated server: members talk in #general, and moderators read #mod-log.\n")
                for line in SCENE:
                    await stage.act(line)
                console.print(f"\n{HELP}\n", markup=False, style="dim")
                for line in lines:
                    if line.strip() in (":quit", ":q", "quit", "exit"):
                        break
                    await stage.act(line)
        finally:
            await bot.database.close()


def _typed_lines(console: Console) -> Iterator[str]:
    if sys.stdin is None:
        return
    if interactive := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` a history and line editing.
    with suppress(EOFError, KeyboardInterrupt, OSError):
        while True:
            yield input("> ") if interactive else _piped_line()
    console.print("\nTo run Parley in a real server, set DISCORD_TOKEN and use `parley run`.", style="dim")


def _piped_line() -> str:
    if line := sys.stdin.buffer.readline():
        return line.decode(errors="replace")
    raise EOFError
