"""Draws the demo's server in the terminal: after each step, whatever is new or has changed."""

import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from textwrap import wrap

import discord
import simcord
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.text import Text
from simcord.results import to_discord_message

WIDTH = 100
_MARKUP = re.compile(
    r"\\(?P<escaped>.)|<(?P<sigil>@&|@|#)(?P<id>\d+)>|<t:(?P<time>\d+):\w>|\[(?P<link>[^\]]+)\]\(https[^)]+\)"
    r"|\*\*(?P<bold>.+?)\*\*|\*(?P<italic>.+?)\*|`(?P<cyan>.+?)`|(?P<quote>^> )|^-# (?P<dim>.+)"
    r"|<(?P<magenta>/[a-z ]+):\d+>",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Control:
    """A button, or one option of a menu."""

    message: discord.Message
    label: str
    custom_id: str
    value: str | None
    viewer: str | None
    """Who alone can see it, if it is on a private answer."""


class Screen:
    def __init__(self, env: simcord.Env, console: Console, folder: Path) -> None:
        self._env, self._console, self._folder = env, console, folder
        self._drawn: dict[int, tuple[object, discord.Message]] = {}
        self._controls: dict[str, Control] = {}

    def busy(self) -> AbstractContextManager[object]:
        return self._console.status("Parley is working") if self._console.is_terminal else nullcontext()

    def hint(self, text: str) -> None:
        self._console.print(Text(text, "yellow"))

    def echo(self, actor: simcord.MemberActor, text: str) -> None:
        self._console.print(Text(f"\n{actor.name} {text}", "dim"))

    def skip(self) -> None:
        self._drawn = self._look()

    def find(self, key: str) -> Control | None:
        """The control with this number, or the latest whose label starts this way and whose message remains."""
        live = (each for each in reversed(self._controls.values()) if each.message.id in self._drawn)
        return self._controls.get(key) or next((c for c in live if c.label.lower().startswith(key.lower())), None)

    def update_members(self) -> None:
        for id_, (look, message) in self._look().items():
            if id_ not in self._drawn and not message.author.bot:
                self._drawn[id_] = look, message
                self._draw(message, changed=False)

    def update(self) -> None:
        before, self._drawn = self._drawn, self._look()
        for id_, (_, message) in before.items():
            if id_ not in self._drawn:
                self._console.print(Text(f"#{message.channel}  a message from {message.author.name} is deleted", "dim"))
        for id_, (look, message) in self._drawn.items():
            if id_ not in before or before[id_][0] != look:
                self._draw(message, changed=id_ in before)

    def _look(self) -> dict[int, tuple[object, discord.Message]]:
        stored = sorted(
            (each for channel in self._env.backend.messages.values() for each in channel.values()), key=lambda m: m.id
        )
        return {
            each.id: (repr((each.content, each.embeds, each.components)), to_discord_message(self._env, each))
            for each in stored
        }

    def _draw(self, message: discord.Message, *, changed: bool) -> None:
        asker = message.interaction_metadata
        viewer = asker.user.name if asker and message.flags.ephemeral else None
        where = f"only {viewer} sees" if viewer else f"#{message.channel}"
        head = Text.assemble(
            (f"{where}  ", "dim"), (message.author.name, "bold green" if message.author.bot else "bold")
        )
        if message.reference and isinstance(answered := message.reference.resolved, discord.Message):
            head.append(f" ↩ {answered.author.name}", "dim")
        head.append(" (edited)" * changed + ": ", "dim")
        line = head + self._styled(message.content)
        line.rstrip()
        self._console.print(line)
        for embed in message.embeds:
            self._console.print(self._panel(embed), width=min(WIDTH, self._console.width))
        for attachment in message.attachments:
            path = self._folder / attachment.filename
            path.write_bytes(self._env.backend.cdn.get(attachment.url) or b"")
            self._console.print(Text(f"  attached, until the demo ends: {path}", "dim"))
        if controls := self._number_controls(message, viewer):
            # NUL stands in for the spaces within a label, so that lines break only between labels.
            for row in wrap("  ".join(each.replace(" ", "\0") for each in controls), self._console.width - 2):
                self._console.print(Text("  " + row.replace("\0", " "), "cyan"))

    def _panel(self, embed: discord.Embed) -> Panel:
        parts: list[RenderableType] = [self._styled(embed.description)] if embed.description else []
        parts += [Text.assemble((f"{field.name}: ", "bold"), self._styled(field.value or "")) for field in embed.fields]
        colour = str(embed.colour) if embed.colour else "dim"
        return Panel(Group(*parts), title=Text(embed.title or "", "bold"), title_align="left", border_style=colour)

    def _number_controls(self, message: discord.Message, viewer: str | None) -> list[str]:
        found = []
        for item in (item for row in message.components for item in getattr(row, "children", ())):
            if isinstance(item, discord.SelectMenu):
                found += [Control(message, each.label, item.custom_id, each.value, viewer) for each in item.options]
            elif not item.disabled:
                found.append(Control(message, item.label, item.custom_id, None, viewer))
        numbered = {str(number): control for number, control in enumerate(found, len(self._controls) + 1)}
        self._controls |= numbered
        return [f"[{number}] {control.label}" for number, control in numbered.items()]

    def _styled(self, markdown: str) -> Text:
        """The little of Discord's markdown that Parley writes."""
        text, end = Text(), 0
        for match in _MARKUP.finditer(markdown):
            text.append(markdown[end : match.start()])
            end, kind = match.end(), match.lastgroup or ""
            if kind == "id":
                text.append(match["sigil"][0] + self._name(int(match["id"])), "blue")
            elif kind == "time":
                text.append(f"{datetime.fromtimestamp(int(match['time']), UTC).astimezone():%d %b %H:%M}", "dim")
            elif kind == "quote":
                text.append("▎", "dim")
            else:
                text.append(match[kind], {"escaped": "", "link": "underline"}.get(kind, kind))
        return text.append(markdown[end:])

    def _name(self, id_: int) -> str:
        guild = self._env.bot.guilds[0]
        found = self._env.backend.users.get(id_) or guild.get_channel(id_) or guild.get_role(id_)
        return found.name if found else "unknown"
