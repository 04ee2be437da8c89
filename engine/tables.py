"""Prints progress, and results as tables or as JSON Lines. Cells are never read as markup."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_PIPED_WIDTH = 220


def report(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _cell(value: Any) -> Text:
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return Text("".join(char if char.isprintable() else " " for char in text))


def print_table(title: str, rows: Sequence[Mapping[str, Any]], as_json: bool = False) -> None:
    if as_json:
        for row in rows:
            print(json.dumps({"table": title, **row}, default=vars), flush=True)
        return
    columns = list(dict.fromkeys(name for row in rows for name in row))
    table = Table(box=box.MARKDOWN, title=Text(title) or None, title_justify="left")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*(_cell(row.get(column)) for column in columns))
    console = Console()
    (console if console.is_terminal else Console(width=_PIPED_WIDTH)).print(table)
