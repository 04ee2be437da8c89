"""Slash commands, message menus and button handlers, one group to a file."""

from typing import Any

from bot.commands import (
    appeal,
    audit,
    bulk,
    check,
    incidents,
    privacy,
    protection,
    record,
    review,
    settings,
    setup,
    speech,
    status,
    tone,
)
from bot.commands.common import Host, Tree

__all__ = [
    "build_tree",
    "bulk",
    "protection",
    "record",
    "review",
    "speech",
]  # Importing these registers what they hold.

COMMANDS: tuple[Any, ...] = (
    setup.setup,
    status.help_,
    status.status,
    status.pause,
    status.resume,
    tone.group,
    settings.group,
    check.check,
    check.check_message,
    check.report_message,
    incidents.group,
    audit.audit,
    appeal.appeal,
    privacy.group,
)


def build_tree(bot: Host) -> Tree:
    tree = Tree(bot)
    for command in COMMANDS:
        tree.add_command(command)
    return tree
