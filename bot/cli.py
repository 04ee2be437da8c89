"""The `parley` command. Heavy imports wait for the subcommand that needs them."""

import asyncio
import gc
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.runtime.errors import Refusal, StartupError
from engine import EngineError
from engine.cli import app as engine_app

if TYPE_CHECKING:
    from bot.runtime.config import Config

NEEDS_OPERATOR = 78
"""The exit status when starting again cannot help (EX_CONFIG). A fault that may pass gives 1."""

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(engine_app)


@app.callback()
def root(
    ctx: typer.Context,
    config: Annotated[
        Path | None, typer.Option(envvar="PARLEY_CONFIG", help="Settings file, if not ./config.toml.")
    ] = None,
) -> None:
    """Parley spots personal attacks and hate on Discord, and answers them calmly."""
    ctx.meta["config"] = config
    ctx.obj = lambda: _config(ctx).engine


@app.command()
def run(ctx: typer.Context) -> None:
    """Join Discord with the token in DISCORD_TOKEN."""
    config = _config(ctx)
    from bot.process.run import run_bot

    asyncio.run(run_bot(config))


@app.command()
def demo(ctx: typer.Context) -> None:
    """Try the real bot and models in a simulated server. Needs no token."""
    config = _config(ctx)
    if importlib.util.find_spec("simcord") is None:
        raise StartupError('The demo needs the `demo` extra. In Parley\'s folder, run: pip install ".[demo]"')
    from bot.demo import run_demo

    asyncio.run(run_demo(config))


@app.command()
def audit(
    ctx: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="Exported chat: JSON, CSV or plain lines.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
) -> None:
    """Report what Parley would have done with exported chat. Needs no token."""
    from bot.audit.files import audit_files

    print(asyncio.run(audit_files(files, out, _config(ctx).engine)))


@app.command()
def backup(
    ctx: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="The file to make; by default, one in data/backups.")] = None,
) -> None:
    """Copy the database to one file. The bot may keep running."""
    from bot.store import upkeep

    print(asyncio.run(upkeep.back_up(_config(ctx), file)))


@app.command()
def restore(ctx: typer.Context, file: Annotated[Path, typer.Argument(help="A file made by `parley backup`.")]) -> None:
    """Replace the database with a backup, keeping a copy of what was there. Stop the bot first."""
    from bot.store import upkeep

    print(asyncio.run(upkeep.restore(_config(ctx), file)))


@app.command()
def rotate_key(ctx: typer.Context) -> None:
    """Encrypt the stored text under a new key. Stop the bot first."""
    from bot.store import upkeep

    print(asyncio.run(upkeep.rotate_key(_config(ctx))))


def _config(ctx: typer.Context) -> "Config":
    from bot.runtime.config import load_config

    return load_config(ctx.meta["config"])


def main() -> None:
    # At the default of 700, a burst of messages sets off full collections, which halt the models and the gateway alike.
    gc.set_threshold(50_000)
    try:
        app()
    except (StartupError, EngineError, Refusal, ConnectionError) as error:
        print(f"parley: {getattr(error, 'detail', error)}", file=sys.stderr)
        sys.exit(NEEDS_OPERATOR if isinstance(error, StartupError) else 1)
