"""What the code for an action is given. Any action may run twice, so each starts from the present state."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

import discord

from bot.guild import access
from bot.runtime.errors import Refusal
from bot.store.database import Database
from bot.store.records import Records
from bot.store.tables import Action, Incident


@dataclass(frozen=True)
class Errand:
    action: Action
    guild: discord.Guild
    database: Database
    channel: Callable[[int], discord.PartialMessageable]

    def read(self) -> AbstractAsyncContextManager[Records]:
        return self.database.read(self.guild.id)

    def write(self) -> AbstractAsyncContextManager[Records]:
        return self.database.write(self.guild.id)

    async def incident(self) -> Incident:
        async with self.read() as records:
            return await records.incident(self.action.incident_id)

    def message(self, incident: Incident, message_id: int | None) -> discord.PartialMessage:
        """A message in the incident's channel."""
        assert message_id is not None
        return self.channel(incident.channel_id).get_partial_message(message_id)

    def log_channel(self, channel_id: int) -> discord.PartialMessageable:
        if problem := access.log_problem(self.guild, channel_id):  # Asking anyway would count towards a ban for 403s.
            raise Refusal(problem)
        return self.channel(channel_id)
