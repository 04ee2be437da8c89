"""One server's records within one transaction. Every query here is confined to that server."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from discord.utils import utcnow
from sqlalchemy import ColumnElement, Select, delete, func, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import selectinload

from bot.rules.settings import GuildSettings
from bot.rules.states import ActionKind
from bot.runtime.errors import Refusal
from bot.store.tables import Action, Answer, AuditEntry, Card, Cursor, Guild, Incident

Row = TypeVar("Row", Action, Answer, AuditEntry, Card, Cursor, Incident)
Condition = ColumnElement[bool]

NOT_SET_UP = "Parley is not set up here yet. Someone with Manage Server can run `/setup`."
NO_SUCH_INCIDENT = "This server has no such incident."


class Records:
    def __init__(self, session: AsyncSession, guild_id: int, settings: GuildSettings | None) -> None:
        self.session = session
        self.guild_id = guild_id
        self.saved_settings = settings
        self.queued: list[Action] = []
        self.erased = False
        """Whether this transaction removed text, of which the database's files must then keep no copy."""

    @property
    def settings(self) -> GuildSettings:
        if self.saved_settings is None:
            raise Refusal(NOT_SET_UP)
        return self.saved_settings

    def select(self, table: type[Row], *where: Condition) -> Select[Row]:
        return select(table).where(table.guild_id == self.guild_id, *where)

    async def all(self, query: Select[Row]) -> Sequence[Row]:
        return (await self.session.scalars(query)).all()

    async def find(self, table: type[Row], *where: Condition) -> Row | None:
        return await self.session.scalar(self.select(table, *where).limit(1))

    async def count(self, table: type[Row], *where: Condition) -> int:
        query = select(func.count()).select_from(table).where(table.guild_id == self.guild_id, *where)
        return await self.session.scalar(query) or 0

    async def delete(self, table: type[Row], *where: Condition) -> None:
        await self.session.execute(delete(table).where(table.guild_id == self.guild_id, *where))

    async def guild(self) -> Guild:
        return await self.session.get_one(Guild, self.guild_id)

    async def incident(self, incident_id: int | None) -> Incident:
        incident = await self.find(Incident, Incident.id == incident_id)
        if incident is None:
            raise Refusal(NO_SUCH_INCIDENT)
        return incident

    async def incidents(self, *where: Condition) -> Sequence[Incident]:
        """The matching incidents with their histories, the oldest first."""
        return await self.all(
            self.select(Incident, *where).options(selectinload(Incident.history)).order_by(Incident.id)
        )

    async def save_settings(self, settings: GuildSettings) -> None:
        await self.session.merge(Guild(id=self.guild_id, settings=settings.model_dump(mode="json")))
        await self.session.flush()
        self.saved_settings = settings

    async def change_settings(self, settings: GuildSettings, actor_id: int | None, what: str) -> None:
        """Save new settings, and tell the audit log and the log channel who changed what."""
        await self.save_settings(settings)
        self.audit(actor_id, what)
        self.queue(ActionKind.NOTICE, text=f"<@{actor_id}> {what}" if actor_id else f"Parley {what}")

    async def purge(self) -> None:
        await self.session.execute(delete(Guild).where(Guild.id == self.guild_id))
        self.saved_settings, self.erased = None, True

    def queue(self, kind: ActionKind, incident: Incident | None = None, **details: Any) -> None:
        """Record an action, to be carried out once this transaction commits."""
        action = Action(guild_id=self.guild_id, kind=kind, incident_id=incident and incident.id, **details)
        self.session.add(action)
        self.queued.append(action)

    def audit(self, actor_id: int | None, what: str, incident: Incident | None = None) -> None:
        entry = AuditEntry(guild_id=self.guild_id, incident_id=incident and incident.id, actor_id=actor_id, what=what)
        self.session.add(entry)

    def refresh_card(self, incident: Incident, due_at: datetime | None = None) -> None:
        self.queue(ActionKind.CARD, card_id=incident.card_id, due_at=due_at or utcnow())

    def note(self, incident: Incident, actor_id: int | None, what: str) -> None:
        """Add a line to an incident's history, and show it on the card."""
        self.audit(actor_id, what, incident)
        self.refresh_card(incident)
