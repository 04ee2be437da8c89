"""The lists of phrases that a server keeps: those that it allows, and those that it watches for."""

from dataclasses import dataclass

from discord import app_commands

from bot.commands.common import Interaction, change
from bot.rules.settings import GuildSettings
from bot.runtime.errors import Refusal
from bot.views.text import plain

MAX_PHRASES = 100


@dataclass(frozen=True)
class PhraseList:
    setting: str
    verb: str
    shortest: int

    async def add(self, interaction: Interaction, typed: str, did: str) -> None:
        phrase = _tidy(typed)

        def edit(settings: GuildSettings) -> GuildSettings:
            phrases = tuple(dict.fromkeys([*getattr(settings, self.setting), phrase]))
            if not self.shortest <= len(phrase) <= 100 or len(phrases) > MAX_PHRASES:
                raise Refusal(f"A server can {self.verb} {MAX_PHRASES} phrases, each of 2 to 100 characters.")
            return settings.replace(**{self.setting: phrases})

        await change(interaction, edit, f"{did} “{plain(phrase, 200)}”.")

    async def remove(self, interaction: Interaction, typed: str, did: str) -> None:
        phrase = _tidy(typed)

        def edit(settings: GuildSettings) -> GuildSettings:
            if phrase not in (phrases := getattr(settings, self.setting)):
                raise Refusal(f"That is not one of the {self.verb}ed phrases.")
            return settings.replace(**{self.setting: tuple(kept for kept in phrases if kept != phrase)})

        await change(interaction, edit, f"{did} “{plain(phrase, 200)}”.")

    def choices(self, interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
        settings = interaction.client.database.settings(interaction.guild_id)
        phrases = getattr(settings, self.setting) if settings else ()
        return [app_commands.Choice(name=phrase, value=phrase) for phrase in phrases if typed.lower() in phrase][:25]


ALLOWED, WATCHED = PhraseList("allowed_phrases", "allow", 2), PhraseList("watched_phrases", "watch", 1)


def _tidy(phrase: str) -> str:
    return " ".join(phrase.lower().split())
