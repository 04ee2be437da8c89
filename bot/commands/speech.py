"""The `/settings` for what Parley says when it is spoken to."""

import re

from discord import app_commands
from discord.app_commands import Range

from bot.commands.common import Interaction, change
from bot.commands.settings import group
from bot.runtime.errors import Refusal
from bot.views.text import plain


@group.command()
@app_commands.describe(enabled="False stops it. Counterspeech, help and the crisis line stay.")
async def chat(interaction: Interaction, enabled: bool) -> None:
    """Choose whether Parley makes small talk when it is mentioned."""
    what = f"switched small talk {'on' if enabled else 'off'}."
    await change(interaction, lambda settings: settings.replace(chat=enabled), what)


@group.command()
@app_commands.describe(text="It is public, so name a helpline and nothing else. Leave it out for Parley's own.")
async def crisis(interaction: Interaction, text: Range[str, 10, 500] | None = None) -> None:
    """Set what Parley says to a member in distress."""
    line = " ".join((text or "").split())
    what = f"set the crisis text to “{plain(line, 600)}”" if line else "went back to Parley's own crisis text."
    await change(interaction, lambda settings: settings.replace(crisis_text=line), what)


@group.command()
@app_commands.describe(link="A web address, or a #channel. Leave it out for none.")
async def rules(interaction: Interaction, link: Range[str, 1, 300] | None = None) -> None:
    """Give Parley a link to this server's rules, for warnings and for members who ask."""
    url = (link or "").strip().strip("<>")
    if re.fullmatch(r"#\d+", url):
        url = f"https://discord.com/channels/{interaction.guild_id}/{url[1:]}"
    if url and not re.fullmatch(r"https?://[^\s<>]+", url):
        raise Refusal("Give a link that starts with https://, or pick a #channel.")
    what = f"set the link to the rules to <{url}>." if url else "removed the link to the rules."
    await change(interaction, lambda settings: settings.replace(rules_url=url), what)
