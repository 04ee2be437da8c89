"""The engine's commands, mounted by bot/cli.py."""

import typer

app = typer.Typer()
